"""The look `search`: the lines that hold a text, the most telling first."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ralph.looks import Look, Passage, Seen
from ralph.search.file_kinds import Role, suffix_of
from ralph.search.line_kinds import kind_of
from ralph.search.names import definitions_of
from ralph.search.passages import cost, folded, tidy, words
from ralph.search.ranking import matches, telling_words, terms
from ralph.search.reading import bare_name
from ralph.search.repeats import shapes
from ralph.search.source_code import head_of
from ralph.search.store import Store
from ralph.search.structure import first_part, size
from ralph.system.text import count, one_line

_MOST_HITS = 60
_WIDTH = 400
"""Bytes of a line."""
_LONG_LINE = 2000
"""A longer line may give several hits."""
_FEW = 5
"""More lines of one kind than this are folded."""
_MOST_KEPT = 15_000
"""After this many, only one line of each block is kept."""
_MOST_COUNTED = 1_500_000
_MOST_CHOICES = 8
_LONGEST_QUERY = 500


@dataclass(slots=True)
class _Hit:
    path: str
    line: int
    text: str
    rank: int = 2
    """0 for a definition, 1 for a whole word, 2 for part of one."""
    alike: int = 1
    """How many lines of its kind it stands for."""
    last: int = 0
    """The last of those."""


def search(store: Store, names: Sequence[str], look: Look, budget: int) -> Seen:
    query = tidy(look.query or "").strip()[:_LONGEST_QUERY]
    name = bare_name(query)
    hits = [
        _Hit(one.region.path, one.region.line_at(at), first_part(one.region.text[at:].partition("\n")[0], _WIDTH), 0)
        for one in (definitions_of(store, name, set(names)) if name else [])
        if (at := one.unit.head) >= 0
    ]
    for choices in _readings(query):
        scan = _Scan(store, choices)
        for path in sorted(names, key=store.role):
            scan.add(path)
        if scan.hits:
            break
    if hits or scan.hits:
        defined, lines = {(hit.path, hit.line) for hit in hits}, {(hit.path, hit.line) for hit in scan.hits}
        scan.counts.update(path for path, _ in defined - lines)
        hits += _ordered(store, _folded(store, [hit for hit in scan.hits if (hit.path, hit.line) not in defined]))
        return _exact(look, hits, scan.counts, budget)
    asked = f"No line holds `{one_line(query, 80)}`"
    if not (hits := _by_words(store, names, query)):
        return Seen(look, note=f"{asked}, or any of its words. Try another word, or `list` the files.")
    shown = _fitting(hits[: _MOST_HITS // 3], budget - min(250, budget // 3))
    return Seen(look, _passages(shown), f"{asked}. These hold the most of its words.")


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


class _Scan:
    """One pass over the text."""

    def __init__(self, store: Store, choices: list[list[str]]) -> None:
        self._store, self._choices = store, choices
        self._word = re.compile("|".join(rf"(?<!\w){re.escape(parts[0])}(?!\w)" for parts in choices))
        self.hits: list[_Hit] = []
        self.counts: Counter[str] = Counter()
        self._total = 0

    def add(self, path: str) -> None:
        groups: dict[bytes, list[_Hit]] = {}
        for first, block in _whole_lines(self._store, path):
            lower = folded(block)
            choices = [parts for parts in self._choices if all(part in lower for part in parts)]
            if not choices or self._total > _MOST_COUNTED:
                continue
            lines, numbers = lower.split("\n"), set[int]()
            for longest, *others in choices:
                found = [number for number, line in enumerate(lines) if longest in line]
                numbers.update((n for n in found if all(part in lines[n] for part in others)) if others else found)
            if numbers:
                self.counts[path] += len(numbers)
                self._total += len(numbers)
                self._keep(path, first, block, sorted(numbers), groups)

    def _keep(self, path: str, first: int, block: str, numbers: list[int], groups: dict[bytes, list[_Hit]]) -> None:
        lines, room = block.split("\n"), max(_MOST_KEPT - len(self.hits), 1)
        if self._store.kinds[path] not in ("log", "json", "table"):
            for number in numbers[: min(room, 500)]:
                self.hits += self._hits(path, first + number, lines[number])
            return
        alike: dict[bytes, list[int]] = {}
        shaped = shapes(block)
        for number in numbers:
            alike.setdefault(shaped[number], []).append(number)
        # Rare lines first, since there may be no room for all.
        for shape, some in sorted(alike.items(), key=lambda pair: len(pair[1])):
            if shape not in groups and (room := room - 1) < 0:
                continue
            group = groups.setdefault(shape, [])
            free = max((_MOST_HITS if len(self.hits) < _MOST_KEPT // 10 else 1) - len(group), 0)
            for number in some[:free]:
                group += (hits := self._hits(path, first + number, lines[number]))
                self.hits += hits
            if rest := some[free:]:
                group[-1].alike, group[-1].last = group[-1].alike + len(rest), first + rest[-1]

    def _hits(self, path: str, number: int, line: str) -> list[_Hit]:
        lower, found = folded(line), list[_Hit]()
        most = _MOST_HITS if len(line) > _LONG_LINE and len(self.hits) < _MOST_KEPT else 1
        end = 0
        while len(found) < most:
            places = [(at, parts[0]) for parts in self._choices if (at := lower.find(parts[0], end)) >= 0]
            if not places:
                break
            at, needle = min(places)
            text, end = _clipped(line, at, at + len(needle))
            found.append(_Hit(path, number, text, self._rank(path, text)))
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
            end = len(first_part(text, size(text) - 1))
            end = end if end > len(text) - 200 else len(text)
            start = end - _LONGEST_QUERY
        yield line, text[:end]
        line, carried = line + text.count("\n", 0, start), text[start:]


def _clipped(line: str, start: int, end: int) -> tuple[str, int]:
    """A line, or its words around a hit. Also where they end."""
    if len(line) <= _WIDTH:
        return line.rstrip(), len(line)
    before = first_part(line[max(start - _WIDTH, 0) : start][::-1], _WIDTH // 3)[::-1]
    after = first_part(line[end : end + _WIDTH + 1], _WIDTH - len(before))
    return f"{before}{line[start:end]}{after}".strip(), end + len(after)


def _folded(store: Store, hits: list[_Hit]) -> list[_Hit]:
    """Many records of one kind become their first. The rows of a table differ in what matters, so they stay."""
    kinds: dict[object, list[_Hit]] = {}
    few_rows = len(hits) <= _MOST_HITS
    for number, hit in enumerate(hits):
        kind = store.kinds[hit.path]
        folds = kind in ("log", "json") or (kind == "table" and (not few_rows or hit.alike > 1))
        kinds.setdefault((hit.path, kind_of(hit.text)) if folds else number, []).append(hit)
    kept = []
    for some in kinds.values():
        if (alike := sum(hit.alike for hit in some)) > _FEW:
            first = min(some, key=lambda hit: hit.line)
            first.alike, first.last = alike, max(max(hit.line, hit.last) for hit in some)
            some = [first]
        kept += some
    return kept


def _ordered(store: Store, hits: list[_Hit]) -> list[_Hit]:
    """Each further hit in one file counts for less, so that a test or a page is seen before a source's tenth use."""
    roles = {path: store.role(path) for path in {hit.path for hit in hits}}
    seen: Counter[str] = Counter()
    keyed = []
    for hit in sorted(hits, key=lambda hit: (hit.rank, hit.alike > 1, hit.line)):
        role = roles[hit.path]
        late = seen[hit.path] + 4 * role + (6 if hit.rank == 2 else 0)
        keyed.append(((role >= Role.GENERATED, hit.rank > 0, late), hit))
        seen[hit.path] += 1
    return [hit for _, hit in sorted(keyed, key=lambda pair: pair[0])]


def _by_words(store: Store, names: Sequence[str], query: str) -> list[_Hit]:
    wanted, within = [word[: max(4, len(word) - 3)] for word in telling_words([query])], set(names)
    ids = range(min(store.files[name][0] for name in names), max(store.files[name][-1] for name in names) + 1)
    found = []
    for number, _ in matches(store, terms([query]), ids)[0][:300]:
        path, first, _, text = store.passage(number)
        if path in within:
            lines = text.split("\n")
            held = [[stem for stem in wanted if f" {stem}" in f" {' '.join(words(line))}"] for line in lines]
            best = max(range(len(lines)), key=lambda n: len(held[n]))
            if held[best]:
                at = max(folded(lines[best]).find(held[best][0]), 0)
                found.append(_Hit(path, first + best, _clipped(lines[best], at, at)[0], -len(held[best])))
    once: dict[tuple[str, str], _Hit] = {}
    for hit in found:
        once.setdefault((hit.path, kind_of(hit.text)), hit)
    return sorted(once.values(), key=lambda hit: (store.role(hit.path) >= Role.GENERATED, hit.rank))


def _fitting(hits: Sequence[_Hit], budget: int) -> list[_Hit]:
    shown = []
    for hit in hits[:_MOST_HITS]:
        price = cost(Passage(hit.path, 0, hit.text)) + (size(_repeated(hit)) + 1 if hit.alike > 1 else 0)
        if price <= budget:
            shown.append(hit)
            budget -= price
    return shown


def _repeated(hit: _Hit) -> str:
    return f"{one_line(hit.path)}:{hit.line} is the first of {hit.alike:,} like it, up to line {hit.last}."


def _passages(hits: Sequence[_Hit]) -> tuple[Passage, ...]:
    """Definitions first, and the rest by file."""
    order = {path: number for number, path in enumerate(dict.fromkeys(hit.path for hit in hits))}
    ordered = sorted(hits, key=lambda hit: (hit.rank != 0, order[hit.path], hit.line))
    return tuple(Passage(hit.path, hit.line, hit.text) for hit in ordered)


def _exact(look: Look, hits: list[_Hit], counts: Counter[str], budget: int) -> Seen:
    shown = _fitting(hits, budget - min(400, budget // 4))
    least = "At least " if counts.total() > _MOST_COUNTED else ""
    notes = [f"{least}{count(counts.total(), 'matching line')} in {count(len(counts), 'file')}."]
    rest = counts - Counter(path for path, _ in {(hit.path, hit.line) for hit in shown})
    if rest:
        notes[0] += f" {rest.total():,} more are not shown."
    elif len(shown) < len(hits):
        notes[0] += " Long lines hold more hits than are shown."
    notes += [_repeated(hit) for hit in shown if hit.alike > 1]
    for hit in shown:
        rest[hit.path] -= hit.alike - 1
    if rest := +rest:
        most = ", ".join(f"{one_line(path, 80)} ({number:,})" for path, number in rest.most_common(4))
        notes.append(f"Give a `path` or a longer `query` for the rest. Most are in {most}.")
    return Seen(look, _passages(shown), "\n".join(notes))
