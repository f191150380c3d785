"""Finds the lines that hold a text, whatever its case, in one pass of bounded time and memory."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ralph.search.file_kinds import suffix_of
from ralph.search.passages import folded
from ralph.search.ranking import matches, terms
from ralph.search.repeats import shapes
from ralph.search.source_code import head_of
from ralph.search.store import ROUTINE, Store
from ralph.search.structure import first_part, size

MOST_HITS = 60
WIDTH = 400
"""Bytes of a line."""
_LONG_LINE = 2000
"""A longer line may give several hits."""
_MOST_KEPT = 8000
"""After this many, only one line of each block is kept."""
_MOST_WORK = 15_000_000
"""About a second's, where 1 is the work of seeking one text in one line."""
_MOST_CHOICES = 8
_RECORDS = ("log", "json", "table")
LONGEST_QUERY = 500


@dataclass(slots=True)
class Hit:
    path: str
    line: int
    text: str
    rank: int = 2
    """0 for a definition, 1 for a whole word, 2 for part of one, 3 for the last of many."""
    alike: int = 1
    """How many lines of its kind it stands for."""
    last: int = 0
    """The last of those."""


def scanned(store: Store, names: Sequence[str], query: str) -> "Scan":
    """The hits of the strictest reading of the query that has any."""
    scans = [Scan(store, choices) for choices in _readings(query)]
    for path in sorted(names, key=store.roles.__getitem__):
        for first, block in _whole_lines(store, path):
            lower = folded(block)
            for number, scan in enumerate(scans):
                if not scan.is_full:
                    scan.add(path, first, block, lower)
                if scan.hits:
                    del scans[number + 1 :]
            if scans[0].is_full:
                break
        if scans[0].is_full:
            break
    scan = scans[0] if scans[0].is_full else scans[-1]
    if scan.is_full or len(scan.hits) >= _MOST_KEPT:
        scan.add_unusual(set(names))
    return scan


def _readings(query: str) -> Iterator[list[list[str]]]:
    """Ways to take a query, as choices, each with the texts that a line must hold. It is never run as a pattern."""
    line = folded(max(query.split("\n"), key=len).strip())
    plain = [[line]]
    loose = []
    for choice in re.split(r"\\?\|", re.sub(r"^\((?:\?:)?(.*\|.*)\)$", r"\1", line.removeprefix("(?i)"))):
        choice = re.sub(r"\\b|^\^|\$$", "", choice.strip().strip("`\"'"))
        parts = [re.sub(r"\\(\W)", r"\1", part).strip() for part in re.split(r"\.[*+]\??|\\[sdw][*+]?", choice)]
        if parts := sorted(filter(None, parts), key=len, reverse=True):
            loose.append(parts[:_MOST_CHOICES])
    if not (len(loose) > 1 and re.search(r"[^\s|]\|[^\s|]", line)):
        yield plain
        if loose == plain or not loose or "||" in line:
            return
    yield loose[:_MOST_CHOICES]


class Scan:
    """One pass over the text."""

    def __init__(self, store: Store, choices: list[list[str]]) -> None:
        self._store, self._choices = store, choices
        self._word = re.compile("|".join(rf"(?<!\w){re.escape(parts[0])}(?!\w)" for parts in choices))
        self.hits: list[Hit] = []
        self.counts: Counter[str] = Counter()
        self._groups: dict[bytes, list[Hit]] = {}
        """The hits in the present file, by shape."""
        self._last, self._work = ("", 0), 0

    @property
    def is_full(self) -> bool:
        return self._work > _MOST_WORK

    def add(self, path: str, first: int, block: str, lower: str) -> None:
        if not (choices := [parts for parts in self._choices if all(part in lower for part in parts)]):
            return
        lines, found = lower.split("\n"), set[int]()
        for longest, *others in choices:
            some = [number for number, line in enumerate(lines) if longest in line]
            for part in others:
                some = [number for number in some if part in lines[number]]
            found.update(some)
            self._work += len(lines) + 4 * len(some)
        if numbers := sorted(found):
            if self._last[0] != path:
                self._groups.clear()
            self.counts[path] += len(numbers) - (self._last == (path, first + numbers[0]))
            self._last = path, first + numbers[-1]
            self._keep(path, first, block, numbers)

    def add_unusual(self, names: set[str]) -> None:
        """Where there were too many lines to keep, the index knows which passages of a log say something new."""
        again, known = Scan(self._store, self._choices), {(hit.path, hit.line) for hit in self.hits}
        found, routine = matches(self._store, terms(parts[0] for parts in self._choices), range(ROUTINE))
        for number in sorted({number for number, _ in found} - routine):
            path, line, _, text = self._store.passage(number)
            if path in names and self._store.kinds[path] in _RECORDS:
                again.add(path, line, text, folded(text))
        kinds = {shapes(hit.text)[0] for hit in self.hits}
        self.hits += [h for h in again.hits if (h.path, h.line) not in known and shapes(h.text)[0] not in kinds]

    def _keep(self, path: str, first: int, block: str, numbers: list[int]) -> None:
        lines, room = block.split("\n"), max(_MOST_KEPT - len(self.hits), 1)
        if self._store.kinds[path] not in _RECORDS:
            for number in numbers[: min(room, 500)]:
                self.hits += self._hits(path, first + number, lines[number])
            return
        alike: dict[bytes, list[int]] = {}
        shaped = shapes(block)
        for number in numbers:
            alike.setdefault(shaped[number], []).append(number)
        self._work += 40 * len(alike)
        # Rare lines first, since there may be no room for all.
        for shape, some in sorted(alike.items(), key=lambda pair: len(pair[1])):
            if shape not in self._groups and (room := room - 1) < 0:
                continue
            group = self._groups.setdefault(shape, [])
            free = max((MOST_HITS if len(self.hits) < _MOST_KEPT // 10 else 1) - len(group), 0)
            for number in some[:free]:
                group += (hits := self._hits(path, first + number, lines[number]))
                self.hits += hits
            if rest := some[free:]:
                group[-1].alike, group[-1].last = group[-1].alike + len(rest), first + rest[-1]

    def _hits(self, path: str, number: int, line: str) -> list[Hit]:
        lower, found = folded(line), list[Hit]()
        most = MOST_HITS if len(line) > _LONG_LINE and len(self.hits) < 5 * MOST_HITS else 1
        end = 0
        while len(found) < most:
            places = [(at, parts[0]) for parts in self._choices if (at := lower.find(parts[0], end)) >= 0]
            if not places:
                break
            at, needle = min(places)
            text, end = clipped(line, at, at + len(needle))
            found.append(Hit(path, number, text, self._rank(path, text)))
        return found

    def _rank(self, path: str, text: str) -> int:
        if len(self.hits) > _MOST_KEPT:
            return 2
        rank = 1 if self._word.search(folded(text)) else 2
        head = head_of(text, suffix_of(path)) if self._store.kinds[path] == "code" else None
        if head and not (head.end and text.rstrip().endswith(",")) and self._word.search(folded(head.name)):
            return 0
        return 1 if head and any(parts[0] in folded(head.name) for parts in self._choices) else rank


def _whole_lines(store: Store, path: str) -> Iterator[tuple[int, str]]:
    """Blocks with their first lines. A line that is longer than a block is cut after a word, with an overlap."""
    line, carried, left = 1, "", store.lengths[path]
    for block in store.blocks(path):
        text, left = carried + block, left - len(block)
        end = start = text.rfind("\n") + 1 if left else len(text)
        if len(text) - end > 100_000:
            end = len(text) - 200 + len(first_part(text[-200:], size(text[-200:]) - 1))
            start = end - LONGEST_QUERY
        yield line, text[:end]
        line, carried = line + text.count("\n", 0, start), text[start:]


def clipped(line: str, start: int, end: int) -> tuple[str, int]:
    """A line, or its words around a hit. Also where they end."""
    if len(line) <= WIDTH:
        return line.rstrip(), len(line)
    before = first_part(line[max(start - WIDTH, 0) : start][::-1], WIDTH // 3)[::-1]
    after = first_part(line[end : end + WIDTH + 1], WIDTH - len(before))
    return f"{before}{line[start:end]}{after}".strip(), end + len(after)
