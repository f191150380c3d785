"""The passages of a prompt: what the claim names, what the chain has cited, then the best matches, each one whole."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ralph.looks import Passage
from ralph.search.file_kinds import Role
from ralph.search.line_kinds import kind_of
from ralph.search.names import definitions_of, frames_in, names_in
from ralph.search.passages import cost, words
from ralph.search.ranking import Ranker, telling_words
from ralph.search.store import Store
from ralph.search.structure import Region, size

_Span = tuple[int, int]
_MOST_NAMES = 12
_MOST_FRAMES = 6
_MOST_NAMESAKES = 3
_MOST_MISSES = 12
"""Matches that did not fit. Each takes a parse of its file, so the last few bytes of the budget stay unused."""
_MOST_LOOKED_AT = 300
_REPEATS = {"log": (2, 6), "json": (2, 6), "table": (10, 30)}
"""How many records of one kind are shown at first, and how many if there is room left."""
_MOST_ROUTINE = 6
_LICENCE_TEXT = re.compile(
    r"Permission is hereby granted|Licensed under the |Redistribution and use in|WITHOUT (?:ANY )?WARRANT|[\"`]AS IS"
)


def select(
    store: Store,
    chain: Sequence[str],
    hints: Sequence[str],
    budget: int,
    cited: Sequence[tuple[str, int]],
    shown: Sequence[Passage],
) -> list[Passage]:
    """`budget` is in bytes, which follow tokens better than characters do."""
    picks = _Picks(store, budget, shown)
    claim, hinted = chain[-1], "\n".join(hints)
    picks.add_places(frames_in(store, claim)[:_MOST_FRAMES], budget)
    picks.add_definitions(names_in(claim), budget, budget * 3 // 4)
    picks.add_places(frames_in(store, hinted)[:_MOST_FRAMES], min(picks.left, budget // 2))
    places = [(path, line) for path, line in cited if 1 <= line <= store.line_counts.get(path, 0)]
    picks.add_places(places, min(picks.left, budget // 2), hints)
    spare = picks.left // 3
    picks.add_definitions(names_in("\n".join([*reversed(chain[:-1]), hinted])), spare, spare)
    leading = picks.starts()
    _Matches(store, picks, f"{claim} {hinted}").add(Ranker(store).best(chain, hints))
    return picks.passages(leading)


class _Picks:
    """Stretches of files, by offset. None overlaps another, or what was shown before."""

    def __init__(self, store: Store, budget: int, shown: Sequence[Passage]) -> None:
        self._store, self.budget, self.left = store, budget, budget
        self._picked: dict[str, list[_Span]] = {}
        self._shown: dict[str, list[_Span]] = {}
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
            if self._store.line_counts[path] == 1:  # the line says nothing of the place, but a quote does
                at = next((found for quote in quotes if quote and (found := self._store.find(path, quote))), at)
            region = self._store.region(path, at)
            at -= region.offset
            unit = region.whole(at, room)
            if not (unit and self.add_span(region, unit.start, unit.end, room)):
                share = room if number == len(places) - 1 else room // 2
                lines = (12, 12) if self._store.kinds[path] == "code" else (2, 4)
                self.add_span(region, *region.grown(at, at, lines, min(share, 1500) - cost(Passage(path, 0, ""))))

    def add_definitions(self, names: Sequence[str], first_room: int, room: int) -> None:
        """The first may take `first_room` by itself. One that does not fit gives its beginning, after the rest."""
        before, too_long = self.left, []
        each = [definitions_of(self._store, name) for name in names[:_MOST_NAMES]]
        found = [one for some in each if len(some) <= _MOST_NAMESAKES for one in some]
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
        return [Passage(path, line, text) for _, path, (line, text) in sorted(found)]


class _Matches:
    """Adds ranked passages to the picks, as whole functions and records, and without repeats."""

    def __init__(self, store: Store, picks: _Picks, query: str) -> None:
        self._store, self._picks = store, picks
        self._words = set(telling_words([query]))
        self._values = {word for word in self._words if re.search(r"\d", word) and len(word) > 2}
        self._on_licences = bool(re.search(r"licen[cs]|copyright|\b[AL]?GPL", query, re.I))
        self._texts = {"", *(passage.text.strip() for passage in picks.earlier)}
        self._counts: Counter[object] = Counter()
        for passage in picks.earlier:
            if store.kinds[passage.path] in _REPEATS:
                self._counts.update(map(self._kind, passage.text.splitlines()))
        self._folded: list[tuple[str, int, str]] = []
        self._misses = 0

    def add(self, ranked: Sequence[tuple[int, bool]]) -> None:
        store, picks = self._store, self._picks
        wanted = [name for name in store.files if store.role(name) < Role.GENERATED] if len(store.files) < 200 else []
        if wanted and sum(store.lengths[name] + cost(Passage(name, 0, "")) for name in wanted) <= picks.left:
            for name in wanted:
                picks.add(name, 0, store.stretch(name, 0, store.lengths[name])[1])
        for number, is_routine in ranked[:_MOST_LOOKED_AT]:
            if picks.left < 100:
                break
            path, _, start, text = store.passage(number)
            if text.strip() not in self._texts and self._is_wanted(path, text, is_routine=is_routine):
                self._texts.add(text.strip())
                left = picks.left
                self._add(path, start, text)
                self._counts[path, is_routine] += picks.left < left
        for path, start, text in self._folded:
            self._add_record(path, start, text, _REPEATS[store.kinds[path]][1])

    def _is_wanted(self, path: str, text: str, *, is_routine: bool) -> bool:
        role = self._store.role(path)
        if role == Role.LICENCE or _LICENCE_TEXT.search(text):
            return self._on_licences
        most = 2 if role == Role.GENERATED else _MOST_ROUTINE
        return not is_routine or self._counts[path, True] < most

    def _add(self, path: str, start: int, text: str) -> None:
        kind = self._store.kinds[path]
        if kind in ("prose", "settings"):
            self._picks.add(path, start, text)
        elif self._misses < _MOST_MISSES or kind != "code":
            region = self._store.region(path, start)
            parts = list(self._parts(region, start - region.offset, start - region.offset + len(text)))
            matches = {part: len(self._words.intersection(words(region.text[slice(*part)]))) for part in parts}
            if kind == "code" and any(matches.values()):
                parts = sorted((part for part in parts if matches[part]), key=lambda part: -matches[part])
            for low, high in parts:
                record = path, region.offset + low, region.text[low:high]
                if kind == "code":
                    self._misses += not self._picks.add(*record)
                elif not self._add_record(*record, _REPEATS[kind][0]):
                    self._folded.append(record)

    def _parts(self, region: Region, start: int, end: int) -> Iterator[_Span]:
        """The functions or records that a stretch touches, and what lies between them."""
        room, at, loose = max(self._picks.budget * 2 // 3, 1000), start, start
        while at < end:
            if unit := region.whole(at, room):
                if re.search(r"\w", region.text[loose : unit.start]):
                    yield loose, unit.start
                yield unit.start, unit.end
                at = loose = unit.end
            else:
                at = next((unit.start for unit in region.units if unit.start > at), end)
        if re.search(r"\w", region.text[loose:end]):
            yield loose, end

    def _add_record(self, path: str, start: int, text: str, most: int) -> bool:
        kind, left = self._kind(text), self._picks.left
        if self._counts[kind] >= most:
            return False
        self._picks.add(path, start, text)
        self._counts[kind] += self._picks.left < left
        return True

    def _kind(self, record: str) -> object:
        """A record that holds a number or an id from the claim is not folded among those that do not."""
        held = self._values.intersection(words(record)) if self._values else ()
        return "\n".join(map(kind_of, record.strip().split("\n"))), frozenset(held)


def _merged(spans: Sequence[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _without(span: _Span, others: Sequence[_Span]) -> Iterator[_Span]:
    start, end = span
    for low, high in [*_merged(others), (end, end)]:
        if start < min(low, end):
            yield start, min(low, end)
        start = max(start, high)
