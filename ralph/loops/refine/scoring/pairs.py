"""What paired readings of two versions show. Pure rules.

A pair is read back to back, so drift cancels. Its winner counts and its size does not, so a spike costs one pair. That
is a sequential sign test, whose error rate holds however often it is looked at. Beside it, a t-test on the first pairs
accepts a large, steady gain sooner.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ralph.loops.refine.criteria.model import Metric
from ralph.loops.refine.scoring.scores import Standing, reaches

CHEAP_SECONDS = 120.0
"""Readings beyond those that `repeats` asks for are taken only within this time."""
MOST_PAIRS = 40

# The odds of "it wins 85% of the pairs" against "it wins half", and what each pair multiplies them by.
_WIN, _LOSS, _TIE = 1.7, 0.3, 0.75
_CONVINCING, _HOPELESS = 800.0, 0.05
_SWEEP = 9
"""Winning all of so many pairs is enough when no more can be read."""
_T_CONVINCING, _T_TELLING = 0.0001, 0.05
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Interval:
    """The change from the old version to the new."""

    middle: float
    low: float
    high: float
    confidence: float
    relative: bool
    """As a share of the old figure, or else in its unit."""


@dataclass(frozen=True)
class Pairs:
    metric: Metric
    old: Sequence[float]
    new: Sequence[float]

    @cached_property
    def gains(self) -> list[float]:
        return [self.metric.gain(old, new) for old, new in zip(self.old, self.new, strict=True)]

    @property
    def wins(self) -> int:
        return sum(gain > 0 for gain in self.gains)

    @property
    def losses(self) -> int:
        return sum(gain < 0 for gain in self.gains)

    def standing(self, left: int, min_delta: float = 0.0) -> Standing | None:
        """That of the new version, with `left` pairs still to be had. `None` asks for one of them."""
        total, wins, losses = len(self.gains), self.wins, self.losses
        odds = wins * math.log(_WIN) + losses * math.log(_LOSS)
        is_early = max(self.metric.repeats, 3) <= total <= least_pairs(self.metric)
        if (
            odds >= math.log(_CONVINCING)
            or (is_early and self._chance(1) < _T_CONVINCING)
            or (not left and wins == total >= _SWEEP)
        ):
            return "better" if reaches(statistics.median(self.gains), min_delta) else "level"
        hope = odds + (total - wins - losses) * math.log(_TIE)
        out_of_reach = losses > 1 and odds + left * math.log(_WIN) < math.log(_CONVINCING)
        if left and hope > math.log(_HOPELESS) and not out_of_reach:
            return None
        if hope > 0:
            return "undecided"
        return "worse" if total > 1 and self._chance(-1) < _T_TELLING else "level"

    def interval(self) -> Interval:
        """Round the median change. It assumes nothing about the noise, so under six pairs cannot reach 95%."""
        relative, total = min(*self.old, *self.new) > 0, len(self.old)
        changes = sorted(new / old - 1 if relative else new - old for old, new in zip(self.old, self.new, strict=True))
        outside = list(itertools.accumulate(2 * math.comb(total, k) / 2**total for k in range(total)))
        cut = max(sum(share <= 1 - _CONFIDENCE for share in outside) - 1, 0)
        return Interval(statistics.median(changes), changes[cut], changes[-1 - cut], 1 - outside[cut], relative)

    def _chance(self, sign: int) -> float:
        """That noise alone gives so large a mean gain, or with a `sign` of -1, loss."""
        old, new, rounding = comparable(self.old, self.new)
        gains = [sign * self.metric.gain(*pair) for pair in zip(old, new, strict=True)]
        error = math.sqrt(max(variance(gains), 2 * rounding, 1e-300) / len(gains))
        return t_tail(statistics.fmean(gains) / error, len(gains) - 1)


def least_pairs(metric: Metric) -> int:
    """How many a comparison may take, whatever they cost."""
    return 3 * metric.repeats


def pairs_left(metric: Metric, taken: int, seconds: float) -> int:
    """After `taken` pairs in so many seconds."""
    affordable = int(min(CHEAP_SECONDS * taken / max(seconds, 1e-9), MOST_PAIRS))
    return max(least_pairs(metric) - taken, affordable - taken, 0)


def comparable(old: Sequence[float], new: Sequence[float]) -> tuple[list[float], list[float], float]:
    """The readings on a scale fit for a t-test, and the variance of their rounding, by which they may agree."""
    if min(*old, *new) > 0:  # timings and losses vary by a factor
        old, new = [math.log(value) for value in old], [math.log(value) for value in new]
    scale = max(map(abs, (*old, *new))) or 1.0  # so that no square overflows
    old, new = [value / scale for value in old], [value / scale for value in new]
    step = min((b - a for a, b in itertools.pairwise(sorted({*old, *new}))), default=0.0)
    return old, new, step**2 / 12


def variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def t_tail(t: float, freedom: int) -> float:
    """The chance that Student's t exceeds `t`, in closed form."""
    angle, odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for k in range(2 + odd, freedom + 1, 2):
        total += term
        term *= (k - 1) / k * math.cos(angle) ** 2
    within = 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total
    return (1 - within) / 2
