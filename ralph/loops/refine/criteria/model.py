"""What a text is scored against, as it is frozen in a run's settings."""

import math
import re
from fractions import Fraction
from hashlib import sha256
from typing import Literal

import msgspec
from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.loops.refine.criteria.readings import read_amount
from ralph.loops.refine.criteria.units import convert

Kind = Literal["contains", "keyword", "equals", "starts_with", "regex", "is_json", "min_words", "max_words"]
Split = Literal["command", "validate", "test"]
"""A metric's commands, by their fields."""

MOST_CRITERIA = 500

_VERBS = {
    "contains": ("Contains", "Does not contain"),
    "keyword": ("Uses the word", "Does not use the word"),
    "equals": ("Is exactly", "Is not exactly"),
    "starts_with": ("Starts with", "Does not start with"),
    "regex": ("Matches the regular expression", "Does not match the regular expression"),
    "is_json": ("Is valid JSON", "Is not valid JSON"),
}
_GOAL = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,6})?) *(?:(%)|(?:/|of|out of) *([0-9]{1,6}))?")


class TextCheck(msgspec.Struct, frozen=True, omit_defaults=True):
    """A test of the text that needs no model and no command."""

    kind: Kind
    values: tuple[str, ...] = ()
    needs: Literal["all", "any"] = "all"
    negated: bool = False
    any_case: bool = False

    @property
    def wording(self) -> str:
        if self.kind in ("min_words", "max_words"):
            return f"Has at {'least' if self.kind == 'min_words' else 'most'} {self.values[0]} words"
        values = (" and " if self.needs == "all" else " or ").join(f"`{value}`" for value in self.values)
        case = ", in any letter case" if self.any_case else ""
        return f"{_VERBS[self.kind][self.negated]} {values}".strip() + case


class Criterion(msgspec.Struct, frozen=True, omit_defaults=True):
    """One point. It is measured if it has checks or a command, all of which must pass, and judged otherwise."""

    id: str
    question: str = ""
    guidance: str = ""
    """What failing looks like, for the judge."""
    inverted: bool = False
    """It passes when the judge says no."""
    checks: tuple[TextCheck, ...] = ()
    command: str = ""
    required: bool = False
    hidden: bool = False

    @property
    def judged(self) -> bool:
        return not (self.checks or self.command)

    @property
    def wording(self) -> str:
        if self.judged:
            return f"This must not hold: {self.question}" if self.inverted else self.question
        parts = [check.wording for check in self.checks]
        if self.command:
            parts.append(f"`{self.command}` exits with 0")
        return f"{self.question} ({'; '.join(parts)})" if self.question else "; ".join(parts)


class Metric(msgspec.Struct, frozen=True, kw_only=True):
    """A number that a command prints."""

    command: str
    direction: Literal["lower", "higher"]
    name: str | None = None
    pattern: str | None = None
    goal: float | None = None
    goal_unit: str = ""
    """Without one, the goal is in the unit of the first reading. So is `min_delta`."""
    repeats: int = 3
    min_delta: float = 0.0
    min_delta_unit: str = ""
    timeout: float | None = None
    jobs: int = 1
    """How many metric commands may run at once on one machine."""
    resources: dict[str, float] = {}
    validate: str = ""
    """Prints the figure on held-out data, on which a kept version may not do worse."""
    test: str = ""
    """The same for data that decides nothing: only the original and the final version are read."""
    show_output: bool = True
    """Whether the writer sees what `command` prints."""

    @property
    def held_out(self) -> dict[Split, str]:
        commands: dict[Split, str] = {"validate": self.validate, "test": self.test}
        return {split: command for split, command in commands.items() if command}

    def gain(self, before: float, after: float) -> float:
        return before - after if self.direction == "lower" else after - before

    def goal_in(self, unit: str) -> float | None:
        return None if self.goal is None else convert(self.goal, self.goal_unit or unit, unit)

    def min_delta_in(self, unit: str) -> float:
        return convert(self.min_delta, self.min_delta_unit or unit, unit)


class Checklist(msgspec.Struct, frozen=True, kw_only=True):
    criteria: tuple[Criterion, ...] = ()
    goal: int = 0
    """In points. A metric has a goal of its own."""
    metric: Metric | None = None
    protect: tuple[str, ...] = ()

    @property
    def scored(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if not criterion.hidden]

    @property
    def hidden(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if criterion.hidden]

    @property
    def judged(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if criterion.judged]

    @property
    def gates(self) -> list[Criterion]:
        """Those that may not be broken."""
        return [criterion for criterion in self.scored if criterion.required or self.metric]

    @property
    def commands(self) -> list[str]:
        of_metric = [self.metric.command, *self.metric.held_out.values()] if self.metric else []
        return [criterion.command for criterion in self.criteria if criterion.command] + of_metric

    @property
    def fingerprint(self) -> str:
        """The same for the same criteria, whatever their file, order or goal."""
        metric = self.metric and [self.metric.command, self.metric.name, self.metric.direction]
        if metric and self.metric and self.metric.pattern:
            metric.append(self.metric.pattern)
        return sha256(msgspec.json.encode([sorted(c.wording for c in self.criteria), metric])).hexdigest()[:8]

    def with_goal(self, goal: str, where: str) -> "Checklist":
        if self.metric:
            value, unit = read_amount(goal, where)
            return replace(self, metric=replace(self.metric, goal=value, goal_unit=unit))
        return replace(self, goal=_points(goal, len(self.scored), where))


def _points(goal: str, total: int, where: str) -> int:
    if goal.strip().lower() == "all":
        return total
    points = Fraction(0)
    if found := _GOAL.fullmatch(goal.strip().lower()):
        whole = 100 if found[2] else int(found[3] or total)
        if whole and (found[2] or "." not in found[1]):
            points = Fraction(found[1]) * total / whole
    if not 0 < points <= total:
        raise UsageError(
            f"{where} must be a count, a share or a percentage of the {total} scored criteria, "
            f"such as {total}, {total}/{total} or 85%, not {goal!r}."
        )
    return math.ceil(points)
