"""The stretches of text chosen for a prompt, within its budget."""

import re
from collections.abc import Iterator, Sequence

from ralph.looks import Passage
from ralph.search.names import Definition, definitions_of
from ralph.search.passages import Span, cost, trimmed
from ralph.search.store import Store
from ralph.search.structure import Region, size

_MOST_NAMES = 12
_MOST_NAMESAKES = 3


class Picks:
    """Stretches of files, by offset. None overlaps another, or what was shown before."""

    def __init__(self, store: Store, budget: int, shown: Sequence[Passage]) -> None:
        self._store, self.budget, self.left = store, budget, budget
        self._picked: dict[str, list[Span]] = {}
        self._shown: dict[str, list[Span]] = {}
        self.earlier = [p for p in shown if p.text and 1 <= p.line <= store.line_counts.get(p.path, 0)]
        for passage in self.earlier:
            if (start := store.find(passage.path, passage.text, passage.line)) is not None:
                self._shown.setdefault(passage.path, []).append((start, start + len(passage.text)))

    def add(self, path: str, start: int, text: str, room: int | None = None) -> bool:
        """All that is new of a stretch, or else nothing."""
        picked, price, parts = self._picked.get(path, []), 0, []
        for low, high in _without((start, start + len(text)), [*picked, *self._shown.get(path, [])]):
            part = text[low - start : high - start]
            joins = any(low == end or high == begin for begin, end in picked)
            if joins or part.strip():
                price += size(part) if joins else cost(Passage(path, 0, part))
                parts.append((low, high))
        if price > min(self.left, self.left if room is None else room):
            return False
        self._picked[path], self.left = [*picked, *parts], self.left - price
        return True

    def add_span(self, region: Region, start: int, end: int, room: int | None = None) -> bool:
        return self.add(region.path, region.offset + start, region.text[start:end], room)

    def add_places(self, places: Sequence[tuple[str, int]], room: int, quotes: Sequence[str] = ()) -> None:
        """The whole function or record around each line, or else the lines next to it."""
        floor = self.left - room
        for number, (path, line) in enumerate(places):
            if (room := self.left - floor) < 150:
                return
            at = self._store.offset(path, line)
            if (length := self._store.line_length(path, line)) > room:  # a quote tells the place within the line
                found = (self._store.find(path, quote, line) for quote in quotes if quote)
                at = next((place for place in found if place and place < at + length), at)
            region = self._store.region(path, at)
            at -= region.offset
            unit = region.whole(at, room)
            if not (unit and self.add_span(region, unit.start, unit.end, room)):
                share = room if number == len(places) - 1 else room // 2
                lines = (12, 12) if self._store.kinds[path] == "code" else (2, 4)
                share = min(share, 1500) - cost(Passage(path, 0, ""))
                self.add_span(region, *region.grown_whole(at, at, lines, share))

    def add_definitions(self, names: Sequence[str], first_room: int, room: int) -> None:
        """The first may take `first_room` by itself. One that does not fit gives its beginning, after the rest."""
        before, too_long = self.left, []
        found: list[Definition] = []
        for name in names[:_MOST_NAMES]:
            if sum(one.unit.end - one.unit.start for one in found if one.unit.kind != "type") > 2 * first_room:
                break
            some = definitions_of(self._store, name, most_files=_MOST_NAMESAKES)
            if not some and (owner := re.match(r"([A-Z]\w+)\.", name)):  # a field, or an inherited method
                some = definitions_of(self._store, owner[1], most_files=_MOST_NAMESAKES)
            if len({one.identity for one in some}) <= _MOST_NAMESAKES:
                found += some
        for one in sorted(found, key=lambda one: one.unit.kind == "type"):
            spent = before - self.left
            if not self.add_span(one.region, one.unit.start, one.unit.end, room - spent if spent else first_room):
                too_long.append(one)
        for one in too_long:
            region, unit = one.region, one.unit
            share = min(room - (before - self.left), self.budget // (8 if unit.kind == "type" else 2))
            start, end = region.grown(unit.head, unit.head, (0, 200), share - cost(Passage(region.path, 0, "")))
            cut = region.whole(end, self.budget) if unit.kind == "type" else None
            if share > 300:
                self.add_span(region, start, max(cut.start, start) if cut else end)

    def starts(self) -> list[tuple[str, int]]:
        return [(path, start) for path, spans in self._picked.items() for start, _ in spans]

    def passages(self, leading: list[tuple[str, int]]) -> list[Passage]:
        """Those that hold the `leading` places come first, and the rest in the order of the files."""
        found = []
        for path, spans in self._picked.items():
            for start, end in _merged(spans):
                rank = next((n for n, (p, at) in enumerate(leading) if p == path and start <= at < end), len(leading))
                found.append(((rank, self._store.files[path][0], start), path, self._store.stretch(path, start, end)))
        return [trimmed(Passage(path, line, text)) for _, path, (line, text) in sorted(found)]


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _without(span: Span, others: Sequence[Span]) -> Iterator[Span]:
    start, end = span
    for low, high in [*_merged(others), (end, end)]:
        if start < min(low, end):
            yield start, min(low, end)
        start = max(start, high)
