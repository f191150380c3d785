"""A table's series: gathered in bounded memory, and told by where they shift. No I/O."""

import re
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ralph.search.records import Batch
from ralph.search.shifts import FEWEST, Numbers, Shift, best_cut, find_shifts
from ralph.search.tables import Table
from ralph.system.text import count, one_line

_MOST_SERIES = 2000
_MOST_POINTS = 512
_MOST_SHIFTS = 4
_LARGEST = 1e100
_LINE, _COUNT, _SUM, _LOW, _HIGH = range(5)

Key = tuple[tuple[str, ...], int]
"""The labels of its rows, and its column."""


class Series:
    """Its values as a few hundred points, each of which stands for the same number of them."""

    def __init__(self, name: str) -> None:
        self.name, self.points, self.last_line = name, np.empty((5, 0)), 0
        self._lines, self._values = array("d"), array("d")

    def add(self, lines: Numbers, values: Numbers) -> None:
        self._lines.frombytes(lines.tobytes())
        self._values.frombytes(values.tobytes())
        if len(self._values) > 2 * _MOST_POINTS:
            self.settle()

    def settle(self) -> None:
        lines, values = np.array(self._lines), np.array(self._values)
        self._lines, self._values = array("d"), array("d")
        known = np.abs(values) < _LARGEST
        if not known.any():
            return
        lines, values = lines[known], values[known]
        self.last_line = int(lines[-1])
        points = np.hstack([self.points, [lines, np.ones(len(values)), values, values, values]])
        before = (np.cumsum(points[_COUNT]) - points[_COUNT]).astype(int)
        width = 1 << (int(before[-1]) // _MOST_POINTS).bit_length()
        starts = np.flatnonzero(before % width == 0)
        joins = (np.minimum, np.add, np.add, np.minimum, np.maximum)
        self.points = np.array([join.reduceat(row, starts) for join, row in zip(joins, points, strict=True)])

    def lines_of(self, first: int, last: int) -> range:
        """Of these points, both included."""
        lines = self.points[_LINE]
        return range(int(lines[max(first, 0)]), int(lines[last + 1]) if last + 1 < len(lines) else self.last_line + 1)


@dataclass
class Place:
    """A row that is known to be among some lines, until a second reading finds it."""

    key: Key
    among: range
    pick: Callable[[Numbers], int] = lambda _: 0
    seen: list[tuple[int, float, str]] = field(default_factory=list)

    @property
    def row(self) -> tuple[int, float, str]:
        return self.seen[self.pick(np.array([value for _, value, _ in self.seen]))]

    def __str__(self) -> str:
        line, _, time = self.row
        return f"{one_line(time, 40)} (line {line})" if time else f"line {line}"


@dataclass
class Event:
    strength: float
    progress: float
    """How far into its series it is."""
    words: list[str | Place]

    @property
    def places(self) -> list[Place]:
        return [word for word in self.words if isinstance(word, Place)]


def describe(
    table: Table, batches: Callable[[], Iterable[Batch]], query: str, budget: int, check: Callable[[], None]
) -> tuple[str, str]:
    """The summary, in `budget` bytes, and what it leaves out."""
    series, notes, is_backwards = _gather(table, batches(), query)
    if not series:
        return "", ""
    found = {}
    for key, one in series.items():
        check()
        found[key] = list(_events(key, one, is_backwards))
    for key, event in _gaps(series, is_backwards):
        found[key].append(event)
    # Every series gets its strongest shift told before any gets a second.
    ranked = sorted(
        (
            (place, event)
            for events in found.values()
            for place, event in enumerate(sorted(events, key=lambda event: -event.strength)[:_MOST_SHIFTS])
        ),
        key=lambda pair: (pair[0] > 0) / 2 - pair[1].strength,
    )
    events = [event for _, event in ranked[: max(budget, 0) // 60]]
    _locate(table, batches(), [place for event in events for place in event.places])
    steady = [_steady(one) for key, one in series.items() if not found[key]]
    heading = f"{len(series):,} series. " + ("Shifts, earliest first:\n" if ranked else "No shift was found.\n")
    room = budget - len(heading) - min(sum(len(text.encode()) + 2 for text in steady) + 30, budget // 5)
    told = []
    for event in events:
        text = "".join(map(str, event.words)) + "\n"
        if len(text.encode()) <= room:
            room -= len(text.encode())
            told.append((_order(event.places[0].row[2]), event.progress, text))
    text = heading + "".join(text for *_, text in sorted(told))
    room, listed = budget - len(text.encode()) - 30, []
    for words in steady:
        if (room := room - len(words.encode()) - 2) >= 0:
            listed.append(words)
    left_out = sum(map(len, found.values())) - len(told), len(steady) - len(listed)
    if any(left_out):
        notes.insert(0, f"Left out: {count(left_out[0], 'shift')} and {left_out[1]:,} steady series. Use `query`.")
    return text + (f"Steady, lowest to highest: {'; '.join(listed)}\n" if listed else ""), " ".join(notes)


def _gather(table: Table, batches: Iterable[Batch], query: str) -> tuple[dict[Key, Series], list[str], bool]:
    """The series whose names hold every word of the query, what was left out, and whether the newest row is first."""
    series: dict[Key, Series] = {}
    odd_lines = too_many = 0
    order: Counter[int] = Counter()
    for batch in batches:
        numbers, columns = table.columns(batch)
        if len(numbers) < len(batch[0]):
            odd_lines += sum(n >= table.first_line and bool(text.strip()) for n, text in zip(*batch, strict=True))
            odd_lines -= len(numbers)
        lines, values = np.array(numbers, float), {at: _numbers(table, at, columns[at]) for at in table.measures}
        groups = defaultdict(list)
        for at, labels in enumerate(table.keys(columns)):
            groups[labels].append(at)
        for labels, members in groups.items():
            chosen = np.array(members)
            for column, cells in values.items():
                if (key := (labels, column)) not in series:
                    name = _name(table, key)
                    if not all(word in name.casefold() for word in query.split()):
                        continue
                    if len(series) == _MOST_SERIES:
                        too_many += len(members)
                        continue
                    series[key] = Series(one_line(name, 150))
                series[key].add(lines[chosen], cells[chosen])
        times = [_order(table.time(columns, at)) for at in max(groups.values(), key=len, default=[])[:100]]
        order.update((a < b) - (a > b) for a, b in pairwise(times))
    for one in series.values():
        one.settle()
    notes = [f"{count(odd_lines, 'line')} did not fit the columns."] if odd_lines else []
    if too_many:
        notes.append(f"Only the first {_MOST_SERIES:,} series were read, not {count(too_many, 'value')} of others.")
    if min(order[1], order[-1]) > order.total() / 4:
        notes.append("The rows are not in the order of their times, so shifts may be missed.")
    return {key: one for key, one in series.items() if one.last_line}, notes, order[-1] > 3 * order[1]


def _name(table: Table, key: Key) -> str:
    cells, column = key
    labels = [(table.names[at], cell) for at, cell in zip(table.labels, cells, strict=True)]
    words = [text if re.match(r"[^\W\d]|/", text) else f"{name}={text}" for name, text in labels if text]
    is_implied = words and len(table.measures) == 1 and table.names[column].lower() == "value"
    return " ".join(words if is_implied else [*words, table.names[column] or f"column {column + 1}"])


def _numbers(table: Table, column: int, cells: Sequence[Any]) -> Numbers:
    try:
        if table.is_plain:
            return np.fromiter(map(float, cells), float, len(cells))
    except (ValueError, TypeError, OverflowError):
        pass
    read = {cell: table.measures[column](cell) for cell in set(cells)}
    return np.array([read[cell] for cell in cells])


def _events(key: Key, series: Series, is_backwards: bool) -> Iterator[Event]:
    points = series.points[:, ::-1] if is_backwards else series.points
    size, is_exact = points.shape[1], points[_COUNT].max() == 1
    values, lows, highs, name = points[_SUM] / points[_COUNT], points[_LOW], points[_HIGH], series.name
    rises = np.diff(values)
    if is_counter := size > FEWEST and rises.min() >= 0 and np.mean(rises > 0) > 0.9:
        rises /= (points[_COUNT, 1:] + points[_COUNT, :-1]) / 2
        rises = np.round(np.concatenate([rises[:1], rises]) / rises.max(), 6) * rises.max()
        if shifts := find_shifts(rises, rises, rises):
            name += " (only grows), its growth per row"
    if not (is_counter and shifts):
        shifts, is_counter = find_shifts(values, lows, highs), False

    def place(first: int, last: int, pick: Callable[[Numbers], int] = lambda _: 0) -> Place:
        if not is_backwards:
            return Place(key, series.lines_of(first, last), pick)
        return Place(key, series.lines_of(size - 1 - last, size - 1 - first), lambda seen: -1 - pick(seen[::-1]))

    def words(shift: Shift) -> list[str | Place]:
        _, start, end, before, after = shift
        way, levels = "up" if after > before else "down", f"from {_figure(before)} to {_figure(after)}"
        if shift.shape == "ramp":
            until = ", the last row" if end == size - 1 else ""
            return [
                place(start - (start == 1), start),
                f": {name} ramps {way} {levels}, until ",
                place(end, end),
                until,
            ]
        if shift.shape == "spike":
            peak = place(end, end, lambda seen: int(np.argmax(np.abs(seen - before))))
            return [peak, f": {name} {'spikes' if after > before else 'dips'} {levels}"]
        if is_exact or is_counter:
            return [place(start, start), f": {name} steps {way} {levels}"]
        around = place(start - 2, min(start + 1, size - 1), lambda seen: best_cut(seen, before, after))
        return [around, f": {name} steps {way} {levels}"]

    for shift in shifts:
        yield Event(shift.strength, shift.start / size, words(shift))


def _gaps(series: dict[Key, Series], is_backwards: bool) -> Iterator[tuple[Key, Event]]:
    """The series that start late or stop early, where most run all through the file."""
    spans = {key: (int(one.points[_LINE, 0]), one.last_line) for key, one in series.items()}
    top, bottom = min(first for first, _ in spans.values()), max(last for _, last in spans.values())
    if sum(last - first > 0.8 * (bottom - top) for first, last in spans.values()) < len(spans) / 2:
        return
    for key, (first, last) in spans.items():
        number = series[key].points[_COUNT].sum()
        for line, gap, is_end in ((first, first - top, is_backwards), (last, bottom - last, not is_backwards)):
            if number >= FEWEST and gap > max(12 * (last - first) / number, (bottom - top) / 50):
                progress = abs(is_backwards - (line - top) / (bottom - top))
                words = f": {series[key].name} has its {'last' if is_end else 'first'} value"
                yield key, Event(0.5, progress, [Place(key, range(line, line + 1)), words])


def _locate(table: Table, batches: Iterable[Batch], places: list[Place]) -> None:
    last = max((place.among.stop for place in places), default=0)
    for numbers, texts in batches:
        if not numbers:
            continue
        if numbers[0] >= last:
            return
        for place in places:
            if place.among.start <= numbers[-1] and place.among.stop > numbers[0]:
                start, end = bisect_left(numbers, place.among.start), bisect_left(numbers, place.among.stop)
                lines, columns = table.columns((numbers[start:end], texts[start:end]))
                rows = [at for at, labels in enumerate(table.keys(columns)) if labels == place.key[0]]
                values = _numbers(table, place.key[1], [columns[place.key[1]][at] for at in rows])
                for at, value in zip(rows, values, strict=True):
                    if abs(value) < _LARGEST:
                        place.seen.append((lines[at], value, table.time(columns, at)))


def _order(time: str) -> tuple[float, ...]:
    """Nothing for a time whose order is in doubt, such as 01/02/2026."""
    if re.fullmatch(r"\d+(?:\.\d+)?", time):
        return (float(time),)
    return tuple(map(float, re.findall(r"\d+(?:\.\d+$)?", time))) if re.match(r"\d{4}\D", time) else ()


def _steady(series: Series) -> str:
    points = series.points
    low, high = points[_LOW].min(), points[_HIGH].max()
    few = f" (only {count(points.shape[1], 'value')})" if points.shape[1] < FEWEST else ""
    return f"{series.name} {_figure(low)}" + (f" to {_figure(high)}" if high > low else "") + few


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0:.4g}"
