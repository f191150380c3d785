"""The score by round, placed in percent of the plot, so that it fits any width without scaling its labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

Series = Sequence[tuple[int, float]]
"""Figures by round."""


@dataclass(frozen=True)
class Point:
    round: int
    verdict: str
    value: float | None
    """None for a candidate that got no score. It is marked under the axis."""
    label: str


class Chart:
    def __init__(
        self,
        points: Sequence[Point],
        kept: Series,
        goal: float | None,
        most: int | None,
        held_out: Mapping[str, Series] = {},
    ) -> None:
        """`kept` is the kept version's score after each round. `most` is the full score, or None for a metric."""
        self.points, self.goal, self.held_out = points, goal, held_out
        self.last = max([1, *(point.round for point in points), *(number for number, _ in kept)])
        self._kept = kept
        low, high = (0.0, float(most)) if most else self._range()
        step = _step(high - low, 4, whole=bool(most))
        self.low = math.floor(low / step) * step
        self.high = most or math.ceil(high / step) * step
        ticks = [self.low + step * index for index in range(int((self.high - self.low) / step + 1e-6) + 1)]
        digits = max(-math.floor(math.log10(step)), 0)
        largest = max(-self.low, self.high)
        form = (
            f"z,.{digits}f" if step > 1e-7 and largest < 1e10 else f"z.{max(int(math.log10(largest / step)), 0) + 2}g"
        )
        self.y_ticks = [(tick, format(tick, form)) for tick in ticks]
        self.widest_label = max(len(label) for _, label in self.y_ticks)
        self.x_ticks = range(0, self.last + 1, int(_step(self.last, 6, whole=True)))

    def x(self, number: int) -> str:
        return f"{100 * number / self.last:.2f}%"

    def y(self, value: float) -> str:
        return f"{100 * min(max((self.high - value) / (self.high - self.low), 0), 1):.2f}%"

    @property
    def pinned(self) -> int:
        slack = (self.high - self.low) / 1000
        return sum(p.value is not None and not self.low - slack <= p.value <= self.high + slack for p in self.points)

    def stairs(self, series: Series | None = None) -> list[tuple[str, str, str, str]]:
        """The line of the kept score, or of another series, as straight pieces from x1, y1 to x2, y2."""
        series = self._kept if series is None else series
        turns = [*series[:1], *(now for before, now in pairwise(series) if now[1] != before[1])]
        corners = [(number, value) for (_, old), (number, new) in pairwise(turns) for value in (old, new)]
        path = [*turns[:1], *corners, *((self.last, value) for _, value in turns[-1:])]
        return [(self.x(a), self.y(b), self.x(c), self.y(d)) for (a, b), (c, d) in pairwise(path)]

    def _range(self) -> tuple[float, float]:
        """One wild attempt must not flatten the gains, so far-off values are pinned to the edge."""
        core = [value for series in (self._kept, *self.held_out.values()) for _, value in series]
        core += [] if self.goal is None else [self.goal]
        tried = [point.value for point in self.points if point.value is not None]
        low, high = min(core or tried or [0.0]), max(core or tried or [0.0])
        near = [value for value in tried if low == high or 2 * low - high <= value <= 2 * high - low]
        low, high = min([low, *near]), max([high, *near])
        low, high = (min(max(value, -1e300), 1e300) for value in (low, high))  # so that their difference is finite
        margin = abs(high) / 10 if abs(high) > 1e-200 else 1.0
        return (low, high) if high - low > margin * 1e-9 else (low - margin, high + margin)


def _step(span: float, parts: int, *, whole: bool) -> float:
    """A round number that cuts the span into at most about so many parts."""
    power = 10.0 ** math.floor(math.log10(span / parts))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * (parts + 2) >= span)
    return max(step, 1) if whole else step
