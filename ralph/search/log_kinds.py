"""A log's kinds of line: counted in bounded memory, and told with the most telling first. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ralph.search.kind_cache import KindCache
from ralph.search.line_kinds import code_pattern, codes_in, time_in, wording_of
from ralph.search.records import Batch
from ralph.system.text import count

_MOST_KINDS = 5000
_MOST_SEARCHES = 60_000
"""Past this many searches for a kind, they are made only for entries that look like errors, and a sample."""
_LONGEST = 2000
_VARIETY = 8
"""More different words than this in one place make it a variable, such as a user's name."""
_ANY = "*"
_ERROR, _WARNING, _ROUTINE = range(3)
_WORD = re.compile(r"""(?!:)[^\s,;"'=|()\[\]{}]+""")
_LEVEL = re.compile(
    r"""\b(?:(?:level|severity|lvl)\w*"?[=:]\ ?"?(?i:([a-z]+))
    | (TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|ERR|SEVERE|CRIT|CRITICAL|FATAL|PANIC)\b)""",
    re.X,
)
_TROUBLE = re.compile(
    r"""(?:(?<!no\ )(?<!\#\ )(?<![/_-])\b(?:errors?|exception|fail(?:ed|ure|ing)?|fatal|panic|traceback|segfault|killed
    | denied|refused|timed\ out|out\ of\ memory|deadlock|emerg|crit|cannot|could\ not|unable\ to)|[a-z]{3}exception
    | [a-z]{2}error:)(?![\w-]|"?[=:]\ ?(?:null|false|""|nil|\#))""",
    re.X,
)
_DOUBT = re.compile(r"\b(?:warn|retry|timeout|slow|deprecat|invalid|exceed|exhaust)")
_ALARM = re.compile("error|fatal|panic|exception")

Words = tuple[str, ...]
Key = tuple[int, Words, Words]
"""Severity, codes and words."""


@dataclass(slots=True, eq=False)
class Kind:
    severity: int
    first: int
    first_text: str
    last: int = 0
    last_text: str = ""
    count: int = 0
    is_mixed: bool = False
    """Whether its lines differ in a word."""

    @property
    def gap(self) -> float:
        """Lines from one to the next."""
        return (self.last - self.first + 1) / self.count


class _Member(NamedTuple):
    words: Words
    """Those that it is compared by."""
    own_words: Words
    kind: Kind


class Tally:
    def __init__(self, batches: Iterable[Batch], code: re.Pattern[str]) -> None:
        self._code = code
        self.kinds: dict[Key, Kind] = {}
        self.dropped = 0
        """Entries whose kinds there was no room for."""
        self._cache: KindCache[Kind] = KindCache(code)
        self._searches = 0
        for batch in batches:
            self._add(batch)
            if len(self.kinds) > _MOST_KINDS:
                self._shrink()

    def _add(self, batch: Batch) -> None:
        exact, keyed = self._cache.exact.get, self._cache.get
        for number, text, outline in zip(*batch, self._cache.outlines(batch[1]), strict=True):
            if kind := exact(outline) or keyed(outline, text) or self._search(number, text, outline):
                kind.count += 1
                kind.last, kind.last_text = number, text[:_LONGEST]

    def _search(self, number: int, text: str, outline: bytes) -> Kind | None:
        if not text.strip():
            return None
        self._searches += 1
        if self._searches > _MOST_SEARCHES and self._searches % 50 and not _ALARM.search(text[:200].lower()):
            self.dropped += 1
            return None
        parts = text.split("\n")
        wording = " ".join(dict.fromkeys(map(wording_of, parts if len(parts) < 12 else parts[:6] + parts[-6:])))
        codes = codes_in(text, self._code)
        key = (_severity(wording, codes), codes, tuple(_WORD.findall(wording)[:200]))
        if key not in self.kinds:
            self.kinds[key] = Kind(key[0], number, _shortened(text, _LONGEST))
        self._cache.put(outline, text, self.kinds[key])
        return self.kinds[key]

    def merge(self, *, roughly: bool = False) -> None:
        """Make one of kinds that differ only in names, paths and the like. `roughly` leaves out words with digits."""
        groups = defaultdict(list)
        for (severity, codes, words), kind in self.kinds.items():
            taken = tuple(word for word in words if "#" not in word) if roughly else words
            groups[severity, codes, len(taken)].append(_Member(taken, words, kind))
        self.kinds = {}
        for (severity, codes, _), members in groups.items():
            for words, alike in _alike(members):
                apart = _standing_out(alike)
                for member in alike:
                    self._join((severity, codes, member.own_words if member in apart else words), member.kind)
        self._cache.clear()

    def _join(self, key: Key, kind: Kind) -> None:
        if (other := self.kinds.setdefault(key, kind)) is not kind:
            first, last = (kind, other)[other.first < kind.first], (kind, other)[other.last > kind.last]
            first.count, first.last, first.last_text = kind.count + other.count, last.last, last.last_text
            first.is_mixed, self.kinds[key] = True, first

    def _shrink(self) -> None:
        self.merge()
        ranked = sorted(self.kinds.items(), key=lambda item: (item[1].count == 1, item[1].severity, item[1].first))
        self.kinds = dict(ranked[: _MOST_KINDS // 2])
        self.dropped += sum(kind.count for _, kind in ranked[_MOST_KINDS // 2 :])


def _alike(members: list[_Member]) -> Iterator[tuple[Words, list[_Member]]]:
    """Split by the place with the fewest different words, until only lone places with many are left."""
    waiting = [members]
    while waiting:
        members = waiting.pop()
        places = [set(words) for words in zip(*(member.words for member in members), strict=True)]
        variety = {at: len(words) + _VARIETY * (_ANY in words) for at, words in enumerate(places) if len(words) > 1}
        are_lone = 3 * len(variety) <= len(places) and all(b - a > 1 for a, b in pairwise(variety))
        if not variety or (are_lone and min(variety.values()) > _VARIETY):
            yield tuple(_ANY if at in variety else word for at, word in enumerate(members[0].words)), members
            continue
        place, parts = min(variety, key=variety.__getitem__), defaultdict(list)
        for member in members:
            parts[member.words[place]].append(member)
        waiting += parts.values()


def _standing_out(members: list[_Member]) -> list[_Member]:
    """The few that are rare where the others are common, or that start late and then are common."""
    kinds = [member.kind for member in members]
    usual, start = median(kind.count for kind in kinds), min(kind.first for kind in kinds)
    odd = [
        member
        for member, kind in zip(members, kinds, strict=True)
        if kind.count <= usual / 10 or (kind.count >= 10 and kind.first - start > 20 * kind.gap)
    ]
    return odd if len(odd) <= min(5, len(members) / 4) else []


def _severity(wording: str, codes: tuple[str, ...]) -> int:
    level = (found[1] or found[2]).lower() if (found := _LEVEL.search(wording)) else ""
    if level.startswith(("err", "sev", "crit", "fatal", "panic", "emerg", "alert")):
        return _ERROR
    if any(re.fullmatch(r"5\d\d|[56]0", code) for code in codes):
        return _ERROR
    if _TROUBLE.search(wording := wording.lower()):
        return _WARNING if level else _ERROR
    is_doubtful = level.startswith("warn") or any(re.fullmatch(r"4\d\d?", code) for code in codes)
    return _WARNING if is_doubtful or (not level and _DOUBT.search(wording)) else _ROUTINE


def describe(batches: Iterable[Batch], first_line: str, budget: int) -> tuple[str, str]:
    """The summary, in `budget` bytes, and what it leaves out."""
    tally = Tally(batches, code_pattern(first_line))
    if not tally.kinds:
        return "", ""
    if tally.dropped or any(_ANY in key[2] for key in tally.kinds) or len(tally.kinds) > budget // 300:
        tally.merge()
    if len(tally.kinds) > budget // 100:
        tally.merge(roughly=True)
    kinds = sorted(tally.kinds.values(), key=lambda kind: kind.first)
    total = sum(kind.count for kind in kinds) + tally.dropped
    heading = f"{count(total, 'record')} of {count(len(kinds), 'kind')}, in the order of their first lines:\n"
    room = budget - len(heading)
    for width in (1200, 600, 300):
        texts = {kind: _told(kind, width) for kind in kinds}
        if sum(len(text.encode()) for text in texts.values()) <= room:
            break
    shown = set()
    for kind in _ranked(kinds):
        if (size := len(texts[kind].encode())) <= room:
            room -= size
            shown.add(kind)
    notes = []
    if rest := [kind for kind in kinds if kind not in shown]:
        errors = sum(kind.severity == _ERROR for kind in rest)
        notes.append(
            f"Left out: {count(len(rest), 'kind')} ({errors:,} of errors) with "
            f"{count(sum(kind.count for kind in rest), 'record')}. Narrow it with `query`."
        )
    if tally.dropped:
        notes.append(f"{count(tally.dropped, 'record')} were too varied to group, so counts may be low.")
    return heading + "".join(texts[kind] for kind in kinds if kind in shown), " ".join(notes)


def _ranked(kinds: list[Kind]) -> list[Kind]:
    """Each class gets turns, so that a flood of errors cannot hide the one deploy that came before it."""
    start, end = kinds[0].first, max(kind.last for kind in kinds)
    classes: list[list[Kind]] = [[], [], [], []]
    for kind in kinds:
        # Had it been there all along, it would have come up within a few of its usual gaps.
        is_new = kind.first - start > max(5 * kind.gap, (end - start) / 20)
        is_unusual = is_new or kind.count <= 3 or end - kind.last > max(10 * kind.gap, (end - start) / 20)
        classes[kind.severity if kind.severity < _ROUTINE or is_unusual else 3].append(kind)
    onsets = [kind for kind in classes[_ERROR] + classes[_WARNING] if kind.first - start > (end - start) / 20]
    onset = max(onsets, key=lambda kind: (-kind.severity, kind.count)).first if onsets else end
    turns: dict[Kind, int] = {}
    for members, wait in zip(classes, (1, 3, 2, 12), strict=True):
        by_count = sorted(members, key=lambda kind: -kind.count)
        by_nearness = sorted(members, key=lambda kind: abs(kind.first - onset))
        order = dict.fromkeys(kind for pair in zip(by_nearness, by_count, strict=True) for kind in pair)
        turns |= {kind: (place + 1) * wait for place, kind in enumerate(order)}
    return sorted(kinds, key=lambda kind: (turns[kind], kind.severity))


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
