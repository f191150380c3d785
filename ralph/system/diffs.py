"""Which lines differ between two texts, in time close to linear in their length.

rapidfuzz finds the shortest diff, but in quadratic time. So long texts are first cut into pieces, where they agree.
Their diff is always a true one, though it may not be the shortest.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, pairwise, repeat
from typing import NamedTuple

from ralph.system.text import shared_ends

_MOST_PAIRS = 2000 * 2000
_MOST_SHOWN = 20_000
_PROBES = 7
_PROBE_LENGTHS = (1, 4, 16, 64)
_ONLY_OLD, _ONLY_NEW, _BLANK = "\0\1\2"
_TELLING = re.compile(f"[^{_ONLY_OLD}{_BLANK}]")

_Run = tuple[int, int, int]
"""Lines that stay: where they start in the old text and in the new, and how many they are."""


class Stretch(NamedTuple):
    """Lines that are the same on both sides, or else old lines and the new ones that take their place."""

    same: bool
    old: slice
    new: slice


def compare(old: list[str], new: list[str]) -> Iterator[Stretch]:
    """Both texts from start to end, in stretches that are the same and changed by turns."""
    head, tail = shared_ends(old, new)
    middle = _common_runs(*_as_letters(old[head : len(old) - tail], new[head : len(new) - tail]), head, head)
    old_start = new_start = 0
    old_end = new_end = head
    for i, j, size in chain((run for run in middle if run[2]), [(len(old) - tail, len(new) - tail, tail)]):
        if i > old_end or j > new_end:
            if old_end > old_start:
                yield Stretch(True, slice(old_start, old_end), slice(new_start, new_end))
            yield Stretch(False, slice(old_end, i), slice(new_end, j))
            old_start, new_start = i, j
        old_end, new_end = i + size, j + size
    if old_end > old_start:
        yield Stretch(True, slice(old_start, old_end), slice(new_start, new_end))


def marked_lines(hunk: list[Stretch], old: list[str], new: list[str]) -> Iterator[str]:
    """A hunk's lines, each after a space, a minus or a plus."""
    for same, gone, come in hunk:
        yield from (f"{' ' if same else '-'}{line}" for line in old[gone])
        if not same:
            yield from (f"+{line}" for line in new[come])


def hunks(old: list[str], new: list[str], context: int) -> Iterator[list[Stretch]]:
    """The changes, in groups with `context` lines around each. Past more than anyone reads, the rest is one change."""
    stretches = list(islice(compare(old, new), _MOST_SHOWN + 1))
    if len(stretches) > _MOST_SHOWN:
        rest = stretches.pop()
        stretches.append(Stretch(False, slice(rest.old.start, len(old)), slice(rest.new.start, len(new))))
    hunk: list[Stretch] = []
    for stretch in stretches:
        if not stretch.same and hunk and hunk[-1].same:
            between = hunk.pop()
            if hunk and between.old.stop - between.old.start <= 2 * context:
                hunk.append(between)
            else:
                if hunk:
                    yield [*hunk, _part(between, slice(context))]
                hunk = [_part(between, slice(-context, None))]
        hunk.append(stretch)
    if hunk and not hunk[-1].same:
        yield hunk
    elif len(hunk) > 1:
        yield [*hunk[:-1], _part(hunk[-1], slice(context))]


def _part(same: Stretch, part: slice) -> Stretch:
    old, new = (range(side.start, side.stop)[part] for side in (same.old, same.new))
    return Stretch(True, slice(old.start, old.stop), slice(new.start, new.stop))


def _as_letters(old: list[str], new: list[str]) -> tuple[str, str]:
    """One character for each line, which is fast to search. Past a million different lines, the rest match nothing."""
    unused = chain(map(chr, range(ord(_BLANK) + 1, sys.maxunicode)), repeat(_ONLY_NEW))
    letters = defaultdict(unused.__next__, {"": _BLANK})
    after = "".join(map(letters.__getitem__, new))
    return "".join(map(letters.get, old, repeat(_ONLY_OLD))).replace(_ONLY_NEW, _ONLY_OLD), after


def _common_runs(old: str, new: str, old_start: int, new_start: int) -> Iterator[_Run]:
    from rapidfuzz.distance import Postfix, Prefix  # slow to load

    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    yield old_start, new_start, head
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    old_start, new_start = old_start + head, new_start + head
    if len(old) * len(new) <= _MOST_PAIRS:
        yield from ((old_start + i, new_start + j, size) for i, j, size in _shortest_diff(old, new))
    else:
        i, j = _cut(old, new)
        yield from _common_runs(old[:i], new[:j], old_start, new_start)
        yield from _common_runs(old[i:], new[j:], old_start + i, new_start + j)
    yield old_start + len(old), new_start + len(new), tail


def _shortest_diff(old: str, new: str) -> list[_Run]:
    """Of diffs that are equally short, one that changes lines in place and leaves a deleted block whole."""
    from rapidfuzz.distance import Indel, Levenshtein

    diffs = (measure.opcodes(old, new).as_matching_blocks() for measure in (Levenshtein, Indel))
    runs = [(len(old), len(new), 0)]
    for run in reversed(max(diffs, key=lambda diff: sum(run.size for run in diff))):
        i, j, size = runs[-1]
        if old[i - run.size : i] == new[j - run.size : j]:
            runs[-1] = i - run.size, j - run.size, size + run.size
        else:
            runs.append((run.a, run.b, run.size))
    return runs[::-1]


def _cut(old: str, new: str) -> tuple[int, int]:
    """A place that both texts have just once, or else their middles. One that has moved is outvoted by the others."""
    places = []
    marks = [len(old) * step // (_PROBES + 2) for step in range(1, _PROBES + 2)]
    for i in (found.start() for start, end in pairwise(marks) if (found := _TELLING.search(old, start, end))):
        for probe in (old[i : i + length] for length in _PROBE_LENGTHS):
            if (j := new.find(probe)) < 0:
                break
            if new.find(probe, j + 1) < 0 and old.find(probe) == i and old.find(probe, i + 1) < 0:
                places.append((i, j))
                break

    def merit(place: tuple[int, int]) -> tuple[int, int]:
        return sum((i < place[0]) == (j < place[1]) for i, j in places), -abs(2 * place[0] - len(old))

    return max(places, key=merit, default=(len(old) // 2, len(new) // 2))
