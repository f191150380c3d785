"""A log's kinds of line: counted in bounded memory, and told with the most telling first. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from ralph.search.line_kinds import codes_in, time_in, wording_of
from ralph.search.records import Batch
from ralph.system.text import count

_MOST_KINDS = 5000
_MOST_CACHED = 20_000
_LONGEST = 2000
_VARIETY = 8
"""More different words than this in one place make it a variable, such as a user's name."""
_ANY = "*"
_ERROR, _WARNING, _ROUTINE = range(3)
_WORD = re.compile(r"""[^\s,;"'=:|()\[\]{}]+""")
_LEVEL = re.compile(
    r"""\b(?:(?:level|severity|lvl)\w*"?[=:]\ ?"?(?i:([a-z]+))
    | (TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|ERR|SEVERE|CRIT|CRITICAL|FATAL|PANIC)\b)""",
    re.X,
)
_TROUBLE = re.compile(
    r"(?<!no )(?<!# )(?:error|exception|fail(?:ed|ure|ing)?|fatal|panic|traceback|segfault|killed|denied|refused"
    r"""|timed out|out of memory|deadlock|\bemerg|\bcrit|\bcannot|could not|unable to)\b"""
    r"""(?!"?[=:] ?(?:null|false|""|nil))""",
    re.I,
)
_DOUBT = re.compile(r"\b(?:warn|retry|timeout|slow|deprecat|invalid|exceed|exhaust)", re.I)

Key = tuple[int, tuple[str, ...], tuple[str, ...]]
"""Severity, codes and words."""


@dataclass(slots=True)
class Kind:
    severity: int
    first: int
    first_text: str
    last: int = 0
    last_text: str = ""
    count: int = 0
    is_mixed: bool = False
    """Whether its lines differ in a word."""


class Tally:
    def __init__(self, batches: Iterable[Batch]) -> None:
        self.kinds: dict[Key, Kind] = {}
        self.dropped = 0
        """Entries whose kinds there was no room for."""
        self._by_outline: dict[object, Kind] = {}
        self._coded: set[bytes] = set()
        for batch in batches:
            self._add(batch)
            if len(self.kinds) > _MOST_KINDS:
                self._shrink()
            if len(self._by_outline) + len(self._coded) > _MOST_CACHED:
                self._by_outline.clear()
                self._coded.clear()

    def _add(self, batch: Batch) -> None:
        """Finding a kind is slow, so it is done once for all entries that differ only in hexadecimal digits."""
        numbers, texts = batch
        outlines = "\0".join(texts).encode().translate(None, b"0123456789abcdef").split(b"\0")
        known, coded = self._by_outline, self._coded
        for number, text, outline in zip(numbers, texts, outlines, strict=False):
            kind = known.get((outline, codes_in(text)) if outline in coded else outline)
            if kind is None:
                if not text.strip():
                    continue
                kind = self._kind(number, text, outline)
            kind.count += 1
            kind.last, kind.last_text = number, text[:_LONGEST]

    def _kind(self, number: int, text: str, outline: bytes) -> Kind:
        parts = text.split("\n")
        wording = " ".join(dict.fromkeys(map(wording_of, parts if len(parts) < 12 else parts[:6] + parts[-6:])))
        codes = codes_in(text)
        key = (_severity(wording, codes), codes, tuple(_WORD.findall(wording)[:200]))
        if key not in self.kinds:
            self.kinds[key] = Kind(key[0], number, _shortened(text, _LONGEST))
        if len(outline) < _LONGEST:
            if codes:
                self._coded.add(outline)
            self._by_outline[(outline, codes) if outline in self._coded else outline] = self.kinds[key]
        return self.kinds[key]

    def merge(self) -> None:
        """Make one of kinds that differ only in names, paths and the like."""
        groups = defaultdict(list)
        for key in self.kinds:
            groups[key[0], key[1], len(key[2])].append(key)
        merged = {}
        for keys in groups.values():
            for words, alike in _alike(keys):
                kinds = [self.kinds[key] for key in alike]
                first, last = min(kinds, key=lambda kind: kind.first), max(kinds, key=lambda kind: kind.last)
                first.count, first.last, first.last_text = sum(kind.count for kind in kinds), last.last, last.last_text
                first.is_mixed |= len(kinds) > 1
                merged[keys[0][0], keys[0][1], words] = first
        self.kinds = merged
        self._by_outline.clear()

    def _shrink(self) -> None:
        self.merge()
        ranked = sorted(self.kinds.items(), key=lambda item: (item[1].count == 1, item[1].severity, item[1].first))
        self.kinds = dict(ranked[: _MOST_KINDS // 2])
        self.dropped += sum(kind.count for _, kind in ranked[_MOST_KINDS // 2 :])


def _alike(keys: list[Key]) -> Iterator[tuple[tuple[str, ...], list[Key]]]:
    """Split by the place with the fewest different words, until only lone places with many are left."""
    waiting = [keys]
    while waiting:
        keys = waiting.pop()
        places = [set(words) for words in zip(*(key[2] for key in keys), strict=True)]
        variety = {at: len(words) + _VARIETY * (_ANY in words) for at, words in enumerate(places) if len(words) > 1}
        are_lone = 3 * len(variety) <= len(places) and all(b - a > 1 for a, b in pairwise(variety))
        if not variety or (are_lone and min(variety.values()) > _VARIETY):
            yield tuple(_ANY if at in variety else word for at, word in enumerate(keys[0][2])), keys
            continue
        place, parts = min(variety, key=variety.__getitem__), defaultdict(list)
        for key in keys:
            parts[key[2][place]].append(key)
        waiting += parts.values()


def _severity(wording: str, codes: tuple[str, ...]) -> int:
    level = (found[1] or found[2]).lower() if (found := _LEVEL.search(wording)) else ""
    if level.startswith(("err", "sev", "crit", "fatal", "panic", "emerg", "alert")):
        return _ERROR
    if any(re.fullmatch(r"5\d\d|[56]0", code) for code in codes):
        return _ERROR
    if _TROUBLE.search(wording):
        return _WARNING if level else _ERROR
    is_doubtful = level.startswith("warn") or any(re.fullmatch(r"4\d\d?", code) for code in codes)
    return _WARNING if is_doubtful or (not level and _DOUBT.search(wording)) else _ROUTINE


def describe(batches: Iterable[Batch], budget: int) -> tuple[str, str]:
    """The summary, in `budget` bytes, and what it leaves out."""
    tally = Tally(batches)
    if not tally.kinds:
        return "", ""
    if tally.dropped or any(_ANY in key[2] for key in tally.kinds) or len(tally.kinds) > budget // 300:
        tally.merge()
    kinds = sorted(tally.kinds.values(), key=lambda kind: kind.first)
    total = sum(kind.count for kind in kinds) + tally.dropped
    heading = f"{count(total, 'record')} of {count(len(kinds), 'kind')}, in the order of their first lines:\n"
    room = budget - len(heading)
    for width in (1200, 600, 300):
        texts = {kind.first: _told(kind, width) for kind in kinds}
        if sum(len(text.encode()) for text in texts.values()) <= room:
            break
    shown = set()
    for kind in _ranked(kinds):
        if (size := len(texts[kind.first].encode())) <= room:
            room -= size
            shown.add(kind.first)
    notes = []
    if rest := [kind for kind in kinds if kind.first not in shown]:
        errors = sum(kind.severity == _ERROR for kind in rest)
        notes.append(
            f"Left out: {count(len(rest), 'kind')} ({errors:,} of errors) with "
            f"{count(sum(kind.count for kind in rest), 'record')}. Narrow it with `query`."
        )
    if tally.dropped:
        notes.append(f"{count(tally.dropped, 'record')} were too varied to group, so counts may be low.")
    return heading + "".join(texts[first] for first in sorted(shown)), " ".join(notes)


def _ranked(kinds: list[Kind]) -> list[Kind]:
    """Each class gets turns, so that a flood of errors cannot hide the one deploy that came before it."""
    start, end = kinds[0].first, max(kind.last for kind in kinds)
    classes: list[list[Kind]] = [[], [], [], []]
    for kind in kinds:
        # Had it been there all along, it would have come up within a few of its usual gaps.
        gap = (kind.last - kind.first + 1) / kind.count
        is_new = kind.first - start > max(5 * gap, (end - start) / 20)
        is_unusual = is_new or kind.count <= 3 or end - kind.last > max(10 * gap, (end - start) / 20)
        classes[kind.severity if kind.severity < _ROUTINE or is_unusual else 3].append(kind)
    onsets = [kind for kind in classes[_ERROR] + classes[_WARNING] if kind.first - start > (end - start) / 20]
    onset = max(onsets, key=lambda kind: (-kind.severity, kind.count)).first if onsets else end
    turns: dict[int, int] = {}
    for members, wait in zip(classes, (1, 3, 2, 12), strict=True):
        by_count = sorted(members, key=lambda kind: -kind.count)
        by_nearness = sorted(members, key=lambda kind: abs(kind.first - onset))
        order = dict.fromkeys(kind.first for pair in zip(by_nearness, by_count, strict=True) for kind in pair)
        turns |= {first: (place + 1) * wait for place, first in enumerate(order)}
    return sorted(kinds, key=lambda kind: (turns[kind.first], kind.severity))


def _told(kind: Kind, width: int) -> str:
    where = _where(kind.first, kind.first_text)
    if kind.count > 1:
        where = f"first {where}, last {_where(kind.last, kind.last_text)}"
    mixed = ", with other words in places" if kind.is_mixed else ""
    return f"\n{kind.count:,}x, {where}{mixed}:\n{_shortened(kind.first_text, width)}\n"


def _where(line: int, text: str) -> str:
    return f"line {line} ({time})" if (time := time_in(text)) else f"line {line}"


def _shortened(text: str, width: int) -> str:
    """Its start and its end, where a stack trace names its cause. No word or number is cut."""
    if len(text) <= width:
        return text
    head, tail = text[: width * 3 // 5], text[-(width * 2 // 5) :]
    return " [...] ".join([re.sub(r"[\w.]{1,40}$", "", head), re.sub(r"^[\w.]{1,40}", "", tail)])
