"""Whether two sets of noisy readings really differ."""

import itertools
import math
import statistics
from collections.abc import Sequence

from ralph.loops.refine.criteria.model import Metric

ALPHA = 0.0005
"""For each look at the readings. A run takes many looks, so each has to be strict."""


def evidence(metric: Metric, old: Sequence[float], new: Sequence[float]) -> float:
    """Student's t for the gain from `old` to `new`, two samples of the same size, at least 2."""
    if min(*old, *new) > 0:  # timings and losses vary by a factor, and one slow reading must not hide a gain
        old, new = [math.log(value) for value in old], [math.log(value) for value in new]
    scale = max(map(abs, (*old, *new))) or 1.0  # so that no square overflows
    old, new = [value / scale for value in old], [value / scale for value in new]
    distinct = sorted({*old, *new})
    if len(distinct) == 1:
        return 0.0
    # Rounded readings can agree by chance, so the noise is never taken for less than the rounding.
    rounding = min(b - a for a, b in itertools.pairwise(distinct)) ** 2 / 12
    variance = max((_variance(old) + _variance(new)) / 2, rounding, 1e-300)
    return metric.gain(statistics.fmean(old), statistics.fmean(new)) / math.sqrt(2 * variance / len(new))


def is_gain(metric: Metric, old: Sequence[float], new: Sequence[float]) -> bool:
    return len(old) == len(new) > 1 and tail(evidence(metric, old, new), 2 * len(new) - 2) < ALPHA


def is_hopeless(metric: Metric, old: Sequence[float], new: Sequence[float]) -> bool:
    """Whether more readings would be wasted. The bar rises with their number."""
    return len(new) > 1 and evidence(metric, old, new) <= 2.0 * (len(new) - 2) / (most_pairs(metric) - 2)


def most_pairs(metric: Metric) -> int:
    return 3 * metric.repeats


def tail(t: float, freedom: int) -> float:
    """The chance that Student's t exceeds `t`, in the closed form for even degrees of freedom."""
    angle = math.atan(t / math.sqrt(freedom))
    term = total = 1.0
    for k in range(2, freedom, 2):
        term *= (k - 1) / k * math.cos(angle) ** 2
        total += term
    return (1 - math.sin(angle) * total) / 2


def _variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)
