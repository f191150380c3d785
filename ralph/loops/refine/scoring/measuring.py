"""What scores a version, and the ways to read a metric through it: again and again, in pairs, and on held-out data."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Protocol, TypeVar

from msgspec.structs import replace

from ralph.loops.refine.criteria.model import Criterion, Metric, Split
from ralph.loops.refine.scoring.pairs import Pairs, pairs_left
from ralph.loops.refine.scoring.scores import CriterionScore, Standing

T = TypeVar("T")
Readings = tuple[float, ...]

KEPT = "kept"
"""The tag of the version to beat."""


class Scorer(Protocol):
    """Scores versions of the text, which are known by tags. Each method may raise `Rejection`."""

    @property
    def seconds(self) -> float:
        """What its readings have taken so far."""

    def measure(self, tag: str, criteria: Sequence[Criterion]) -> dict[str, CriterionScore]: ...

    def votes(self, asks: Sequence[tuple[str, Criterion]]) -> list[CriterionScore]:
        """One fresh answer from the judge for each."""

    def reading(self, tag: str, *, paired: bool = True, split: Split = "command") -> float:
        """One fresh reading of the metric. Paired ones are taken on the same machine."""

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]: ...


def read(scorer: Scorer, tag: str, times: int, split: Split = "command") -> Readings:
    return tuple(scorer.reading(tag, split=split) for _ in range(times))


def read_test(scorer: Scorer, metric: Metric | None, tag: str, *, varies: bool) -> Readings:
    """Once is enough where the metric has never varied."""
    return read(scorer, tag, metric.repeats if varies else 1, "test") if metric and metric.test else ()


def read_alternately(scorer: Scorer, old: str, new: str, split: Split = "command") -> Iterator[tuple[float, float]]:
    """Pairs without end. The two versions take turns to go first, so that drift favours neither."""
    for number in count():
        found = {tag: scorer.reading(tag, split=split) for tag in ((new, old) if number % 2 else (old, new))}
        yield found[old], found[new]


def compare(scorer: Scorer, found: Pairs, tag: str, min_delta: float, split: Split) -> tuple[Pairs, Standing]:
    """Add pairs of the kept version and `tag` to those `found` earlier, until they tell or cost too much."""
    started, pairs, taken, standing = scorer.seconds, read_alternately(scorer, KEPT, tag, split), 0, None
    while standing is None:
        (old, new), taken = next(pairs), taken + 1
        found = Pairs(found.metric, (*found.old, old), (*found.new, new))
        standing = found.standing(pairs_left(found.metric, taken, scorer.seconds - started), min_delta)
    return found, standing


def validate(scorer: Scorer, metric: Metric, tag: str, old: Readings) -> tuple[Readings, Readings, bool]:
    """The readings of `validate` for the kept version and for `tag`, and whether the latter is worse."""
    new = read(scorer, tag, 1, "validate") if len(set(old)) == 1 else ()
    if is_worse := bool(new) and metric.gain(old[0], new[0]) < 0:
        new += read(scorer, tag, min(metric.repeats - 1, 1), "validate")
    if len(set(new)) == 1:
        return old, new, is_worse
    reverse = replace(metric, direction="higher" if metric.direction == "lower" else "lower")
    found, standing = compare(scorer, Pairs(reverse, (), ()), tag, 0.0, "validate")
    return tuple(found.old), tuple(found.new), standing in ("better", "undecided")
