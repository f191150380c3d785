"""What is known about one version of the text: a mark for each criterion, and readings of the metric."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from ralph.loops.refine.criteria.model import Checklist, Criterion

LEAD = 3
"""A judged answer is settled once it is this many votes ahead of the other."""
MOST_VOTES = 15

Standing = Literal["better", "worse", "level", "undecided"]
"""Of a candidate, beside the kept version."""


class CriterionScore(msgspec.Struct, frozen=True, omit_defaults=True):
    """The votes on one criterion. A measured criterion has one, which is exact."""

    yes: int = 0
    no: int = 0
    exact: bool = False
    reason: str = ""
    """Why it fails, or else what shows that it passes."""

    @property
    def passed(self) -> bool:
        """A judge that cannot make up its mind has not said yes."""
        return self.yes - self.no >= (LEAD if self.yes + self.no >= MOST_VOTES else 1)

    @property
    def wavers(self) -> bool:
        return bool(self.yes and self.no)

    def lacks(self, lead: int = LEAD) -> int:
        """The fewest further votes that could settle it."""
        return 0 if self.exact else max(min(lead - abs(self.yes - self.no), MOST_VOTES - self.yes - self.no), 0)

    def plus(self, vote: "CriterionScore") -> "CriterionScore":
        total = CriterionScore(self.yes + vote.yes, self.no + vote.no)
        keeps_reason = self.reason and self.passed == total.passed
        return CriterionScore(total.yes, total.no, reason=self.reason if keeps_reason else vote.reason)


def measured(passed: bool, reason: str = "") -> CriterionScore:
    return CriterionScore(int(passed), int(not passed), exact=True, reason=reason)


class Scorecard(msgspec.Struct, frozen=True, omit_defaults=True):
    size: int = 0
    """Characters, whitespace aside."""
    marks: dict[str, CriterionScore] = {}
    """By criterion id. One that was skipped is missing."""
    readings: tuple[float, ...] = ()
    varies: bool = False
    """Whether readings of one text have been seen to differ."""
    unit: str = ""
    """Of the readings: that of the run's first one."""
    pairs: tuple[tuple[float, float], ...] = ()
    """The kept version's reading and this one's, taken in turns."""
    standing: Standing | None = None
    """What those showed."""
    validate: tuple[float, ...] = ()
    """Readings of the metric's `validate` command."""

    @property
    def value(self) -> float | None:
        return median(self.readings)

    def passes(self, criterion: Criterion) -> bool:
        return criterion.id in self.marks and self.marks[criterion.id].passed

    def fails(self, criterion: Criterion) -> bool:
        return criterion.id in self.marks and not self.marks[criterion.id].passed

    def points(self, checklist: Checklist) -> int:
        return sum(self.passes(criterion) for criterion in checklist.scored)

    def most_points(self, checklist: Checklist) -> int:
        """If every criterion that was skipped were to pass."""
        return sum(not self.fails(criterion) for criterion in checklist.scored)

    def is_bound(self, checklist: Checklist) -> bool:
        """Whether criteria were skipped, so that only the most it could score is known."""
        return not checklist.metric and self.most_points(checklist) > self.points(checklist)

    def score(self, checklist: Checklist) -> float | None:
        return self.value if checklist.metric else self.points(checklist)

    def marked(self, marks: Mapping[str, CriterionScore]) -> "Scorecard":
        return msgspec.structs.replace(self, marks={**self.marks, **marks})

    def read_as(self, readings: tuple[float, ...]) -> "Scorecard":
        return msgspec.structs.replace(self, readings=readings, varies=self.varies or len(set(readings)) > 1)


def median(readings: Sequence[float]) -> float | None:
    return statistics.median(readings) if readings else None


def size_of(text: str) -> int:
    return sum(map(len, text.split()))


def figure(value: float, sign: str = "") -> str:
    """Six significant digits, or all those before the point."""
    return f"{value:{sign}.0f}" if 1e6 <= abs(value) < 1e15 else f"{value + 0.0:{sign}.6g}"


def amount(value: float, unit: str) -> str:
    return f"{figure(value)} {unit}".rstrip()


def score_text(checklist: Checklist, card: Scorecard) -> str:
    """Such as `4/6` or `0.95`, or `≤4/6` when the judge was skipped. Empty when there is no score."""
    if checklist.metric:
        return "" if card.value is None else figure(card.value)
    best = card.most_points(checklist)
    return f"{'≤' if card.is_bound(checklist) else ''}{best}/{len(checklist.scored)}"


def delta_text(checklist: Checklist, old: Scorecard, new: Scorecard) -> str:
    before, after = old.score(checklist), new.score(checklist)
    if before is None or after is None or new.is_bound(checklist):
        return ""
    return figure(after - before, "+")


def with_delta(score: str, delta: str) -> str:
    return f"{score} ({delta})" if delta else score


def reaches(gain: float, min_delta: float) -> bool:
    return gain >= min_delta * (1 - 1e-9)  # 1.0 - 0.9 is a little under 0.1
