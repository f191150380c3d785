"""Where a series of numbers changes its level: steps, ramps and spikes. No I/O."""

from itertools import groupby, pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

FEWEST = 8
"""Values that it takes to tell a shift from noise."""
_SURE = 5.0
"""Standard deviations of a sum of ranks. Ranks make it hold for noise of any distribution."""
_MOST_CUTS = 12


class Shift(NamedTuple):
    shape: Literal["step", "ramp", "spike"]
    start: int
    """The first point that differs."""
    end: int
    """The first point at the new level, or a spike's peak."""
    before: float
    after: float

    @property
    def strength(self) -> float:
        """From 0 to 1."""
        return abs(self.after - self.before) / (abs(self.after) + abs(self.before) or 1)


def find_shifts(values: Numbers, lows: Numbers, highs: Numbers) -> list[Shift]:
    """In order. A point may be the mean of many values, of which `lows` and `highs` are the extremes."""
    if len(values) < FEWEST:
        return []
    edges = _edges(values)
    levels = [_level(values[a:b]) for a, b in pairwise(edges)]
    has_means = bool(np.any(lows < highs))
    shifts = []
    for _, run in groupby(range(1, len(levels)), key=lambda at: levels[at] > levels[at - 1]):
        cuts = list(run)
        shifts += _explain(values, edges[cuts[0] - 1 : cuts[-1] + 2])
    for a, b in pairwise(edges):
        spikes = _spikes(values[a:b], lows[a:b], highs[a:b], a)
        shifts += [spike for spike in spikes if not any(_is_part(spike, shift, has_means) for shift in shifts)]
    shifts.sort(key=lambda shift: shift.start)
    for at, (one, following) in enumerate(pairwise(shifts), 1):
        if one.shape == "ramp" and following.shape != "spike":
            shifts[at] = following._replace(before=one.after)
    return shifts


def _is_part(spike: Shift, shift: Shift, has_means: bool) -> bool:
    """A point on the way from one level to the other is no spike."""
    is_near = shift.start - 2 <= spike.end <= shift.end + 1
    is_between = (spike.after - shift.before) * (spike.after - shift.after) <= 0
    return is_near and (shift.shape == "ramp" or has_means or is_between)


def _level(values: Numbers) -> float:
    """The median, unless most values are the same, as in a count of errors."""
    median = float(np.median(values))
    return float(values.mean()) if 0.5 <= np.mean(values == median) < 0.9 else median


def _noise(values: Numbers) -> float:
    """A standard deviation that neither a trend nor a spike adds to."""
    return float(np.median(np.abs(np.diff(values)))) * 1.05 if len(values) > 1 else 0.0


def _edges(values: Numbers) -> list[int]:
    """Cut out the stretch that differs most from the rest, and go on in each part. Then undo the cuts that are idle."""
    edges, waiting = {0, len(values)}, [(0, len(values))]
    while waiting and len(edges) < _MOST_CUTS:
        start, end = waiting.pop(0)
        if end - start >= FEWEST and (found := _odd_stretch(values[start:end])):
            cuts = sorted({start, start + found[0], start + found[1], end})
            edges.update(cuts)
            waiting += pairwise(cuts)
    kept = sorted(edges)
    while len(kept) > 2:
        weights = [_weight(values[a:b], values[b:c]) for a, b, c in zip(kept, kept[1:], kept[2:], strict=False)]
        if min(weights) >= 1:
            break
        del kept[1 + weights.index(min(weights))]
    for cut in kept[1:-1]:  # the far end of a stretch may have come along by chance
        start, end = kept[kept.index(cut) - 1], kept[kept.index(cut) + 1]
        if end - start >= 2 * FEWEST and len(kept) > 3 and not _odd_stretch(values[start:end]):
            kept.remove(cut)
    for at in range(1, len(kept) - 1):
        start, cut, end = kept[at - 1 : at + 2]
        kept[at] = start + best_cut(values[start:end], _level(values[start:cut]), _level(values[cut:end]))
    return kept


def best_cut(values: Numbers, before: float, after: float) -> int:
    """The first point of the second level."""
    pull = np.clip((values - before) / (after - before or 1), 0, 1) - 0.4
    return int(np.argmin(np.cumsum(pull)[:-1])) + 1


def _weight(left: Numbers, right: Numbers) -> float:
    """At least 1 if the difference is more than chance, and large against either the noise or the level."""
    before, after = _level(left), _level(right)
    if min(len(left), len(right)) < 2 or not (change := abs(after - before)):
        return 0
    noise = _noise(max(left, right, key=len)) or change / 1e6
    if min(len(left), len(right)) >= FEWEST:
        noise = min(_noise(left), _noise(right)) or change / 1e6
    chance = 5 * noise * (1 / len(left) + 1 / len(right)) ** 0.5
    return float(change / max(chance, min(3 * noise, 0.1 * max(abs(before), abs(after)))))


def _odd_stretch(values: Numbers) -> tuple[int, int] | None:
    size = len(values)
    _, where, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts + size) / 2)[where]
    start, end, score = _most_unlike(ranks)
    score /= size / 12**0.5
    if score >= _SURE:
        inside = np.zeros(size, bool)
        inside[start:end] = True
        rest = ranks - np.where(inside, ranks[inside].mean(), ranks[~inside].mean())
        # Noise that wanders has fewer independent values than it seems to.
        memory = min(max(float(rest[1:] @ rest[:-1] / (rest @ rest or 1)), 0), 0.99)
        is_apart = (
            abs(ranks[inside].mean() - ranks[~inside].mean()) >= 0.45 * size and size / 5 < end - start < size * 0.8
        )
        if is_apart or score * ((1 - memory) / (1 + memory)) ** 0.5 >= _SURE - 1:
            return start, end
    # Too few points for ranks to prove it, so it takes a wide gap.
    for a, b in ((start, end), _most_unlike(values - values.mean())[:2]):
        parts = values[a:b], np.concatenate([values[:a], values[b:]])
        if _is_far(*parts) or _is_far(*parts[::-1]):
            return a, b
    return None


def _most_unlike(centred: Numbers) -> tuple[int, int, float]:
    """The stretch whose sum is furthest from zero for its length, and how far that is."""
    size, sums = len(centred), np.concatenate([[0], np.cumsum(centred)])
    widths = np.arange(1, size)
    ahead = np.lib.stride_tricks.sliding_window_view(np.concatenate([sums, np.full(size, np.nan)]), size)[:size, 1:]
    scores = np.abs(ahead - sums[:size, None])
    best = np.fmax.reduce(scores) / np.sqrt(widths * (size - widths) / size)
    width = int(np.argmax(best)) + 1
    start = int(np.nanargmax(scores[:, width - 1]))
    return start, start + width, float(best[width - 1])


def _is_far(odd: Numbers, usual: Numbers) -> bool:
    if len(odd) < 3 or len(usual) < 5:
        return False
    size = len(odd) + len(usual)
    low, middle, high = np.percentile(usual, [2, 50, 98])
    ordered, few = np.sort(odd), len(odd) // 4
    # Rounded values often repeat, so a few equal ones do not show that there is no noise.
    grain = 9 * np.diff(np.unique(np.concatenate([odd, usual]))).min(initial=np.inf) / (len(odd) * len(usual))
    if max(ordered[few] - middle, middle - ordered[-1 - few]) > (1.5 + 20 / len(usual)) * max(high - low, grain):
        return True
    spread = max(np.sqrt((odd.var() * len(odd) + usual.var() * len(usual)) / (size - 2)), grain)
    needed = spread * max((6 + 30 / size) * (1 / len(odd) + 1 / len(usual)) ** 0.5, 3.5)
    return bool((ordered[0] > high or ordered[-1] < low) and abs(odd.mean() - usual.mean()) > needed)


def _explain(values: Numbers, edges: list[int]) -> list[Shift]:
    """Changes of level in one direction: as steps, or as one ramp if that fits about as well."""
    levels = [_level(values[a:b]) for a, b in pairwise(edges)]
    span, stairs = values[edges[0] : edges[-1]], np.repeat(levels, np.diff(edges))
    start, end, fitted = _ramp(span, edges[1] - edges[0] - 1, edges[-2] - edges[0])
    as_ramp, as_steps = np.abs(span - fitted).sum(), np.abs(span - stairs).sum()
    if end - start >= 3 and as_ramp <= as_steps * (1.2 if len(levels) > 2 else 1 - 5 / len(span)):
        before, after = _level(span[: start + 1]), _level(span[end:])
        return [Shift("ramp", edges[0] + _onset(span[: end + 1], start + 1, after), edges[0] + end, before, after)]
    shifts: list[Shift] = []
    for (first, cut), (before, after) in zip(pairwise(edges), pairwise(levels), strict=False):
        if shifts and cut - first <= 3:
            shifts[-1] = shifts[-1]._replace(shape="ramp", end=cut, after=after)
        else:
            shifts.append(
                Shift("step", first + _onset(values[first : cut + 1], cut - first, after), cut, before, after)
            )
    return shifts


def _onset(values: Numbers, start: int, after: float) -> int:
    """Where the values leave their level for good. A curve does that at another point than the line that fits it."""
    if start < 5:
        return start
    level = float(np.median(values[:start]))
    spread = 1.5 * np.median(np.abs(values[:start] - level))
    away = (values - level) * np.sign(after - level)
    while start > 1 and away[start - 1] > max(3.5 * spread, abs(after - level) / 1000):
        start -= 1
    return start + int(np.argmax(away[start:] > 1.5 * spread)) if abs(after - level) > 40 * spread else start


def _ramp(values: Numbers, start: int, end: int) -> tuple[int, int, Numbers]:
    """The least-squares fit of a level, a slope and a level. Each end is moved in turn to its best place."""
    places, centred = np.arange(len(values)), values - values.mean()

    def shapes(starts: NDArray[np.int_], ends: NDArray[np.int_]) -> Numbers:
        rising: Numbers = np.clip((places - starts[:, None]) / (ends - starts)[:, None], 0, 1)
        rising -= rising.mean(axis=1, keepdims=True)
        rising /= np.linalg.norm(rising, axis=1, keepdims=True)
        return rising

    for _ in range(8):
        was = start, end
        start = int(np.argmax(np.abs(shapes(places[:end], np.array([end])) @ centred)))
        end = start + 1 + int(np.argmax(np.abs(shapes(np.array([start]), places[start + 1 :]) @ centred)))
        if was == (start, end):
            break
    shape = shapes(np.array([start]), np.array([end]))[0]
    return start, end, shape * float(shape @ centred) + values.mean()


def _spikes(values: Numbers, lows: Numbers, highs: Numbers, offset: int) -> list[Shift]:
    """The few points that are several times further from the level than all the others."""
    if len(values) < FEWEST:
        return []
    level = float(np.median(values))
    peaks = np.where(highs - level >= level - lows, highs, lows)
    distances = np.abs(peaks - level)
    is_count = bool(np.all(peaks == np.round(peaks)) and level == 0)
    ordered = np.sort(distances)[::-1][: 3 + len(values) // 20]
    usual = np.maximum(ordered[1:], 0.5 if is_count else abs(level) / 20)
    needed = (2 + 40 / len(values)) * usual
    if level > 0:  # times and sizes have a long tail, which is even on a logarithmic scale
        needed = np.where(usual > level / 2, np.maximum(needed, level * (1 + usual / level) ** 2.2 - level), needed)
    gaps = np.flatnonzero(ordered[:-1] > needed)
    odd = np.flatnonzero(distances >= ordered[gaps[-1]]) if len(gaps) else gaps
    spikes = []
    for run in np.split(odd, np.flatnonzero(np.diff(odd) > 1) + 1) if len(odd) else []:
        peak = int(run[np.argmax(distances[run])])
        spikes.append(Shift("spike", offset + int(run[0]), offset + peak, level, float(peaks[peak])))
    return spikes
