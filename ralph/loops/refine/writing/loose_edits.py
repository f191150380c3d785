"""Edits whose `old` differs from the text as an honest quote may: in typography, spacing, escapes or emphasis."""

import re
from bisect import bisect_left
from collections import Counter

from ralph.system.diffs import compare
from ralph.system.replacements import Place, Replacement, exact_places

_TOKEN = re.compile(r"[^\W_]+|\s+|.", re.S)
_MARKS = re.compile(r"[*_`~]+|[\[\]<>]")
_CUT_SHORT = re.compile(r"\A\W?(?:\.\.\.|…)|(?:\.\.\.|…)\W?\Z")
_MOST_PLACES = 10_000


def loose_places(text: str, edit: Replacement) -> list[Place]:
    """The exact ones if there are any. Where all are meant, also those that differ only in typography."""
    exact = exact_places(text, edit)
    if (exact and (not edit.everywhere or (text + edit.old).isascii())) or not (old := edit.old.strip()):
        return exact
    from ralph.search.matching import Quote  # slow to load

    places = sorted(exact)
    lead, trail = edit.old.split(old)
    for start, end in Quote(old).spans(text):
        found, at = text[start:end], bisect_left(places, (end,))
        is_taken = at and places[at - 1].end > start
        if is_taken or (exact and (found + old).isascii()) or (_CUT_SHORT.search(old) and not _CUT_SHORT.search(found)):
            continue
        start -= min(len(lead), _spaces(text[max(start - len(lead), 0) : start][::-1]))
        end += min(len(trail), _spaces(text[end : end + len(trail)]))
        if (new := _merged(edit.old, edit.new, text[start:end])) is not None and not (
            at and places[at - 1].end > start
        ):
            places.insert(at, Place(start, end, new))
        if len(places) > (_MOST_PLACES if edit.everywhere else 1):
            break
    return places


def _spaces(text: str) -> int:
    return len(text) - len(text.lstrip())


def _merged(old: str, new: str, found: str) -> str | None:
    """`new`, with what it leaves as it was in the text's own spelling. `None` if that would break markup."""
    olds, news, founds = (_TOKEN.findall(text) for text in (old, new, found))
    spelt, before = list(olds), [""] * (len(olds) + 1)
    for same, mine, theirs in compare(olds, founds):
        if same:
            continue
        spelt[mine] = ([*founds[theirs][: mine.stop - mine.start], *[""] * len(olds)])[: mine.stop - mine.start]
        before[mine.stop] = "".join(founds[theirs][mine.stop - mine.start :])
    parts, dropped, last = [], Counter[str](), -1
    for same, mine, theirs in compare(olds, news):
        parts.append(before[mine.start] if mine.start > last else "")
        inside = "".join(before[at] * (at > mine.start) + spelt[at] for at in range(mine.start, mine.stop))
        parts.append(inside if same else "".join(news[theirs]))
        if not same:
            dropped += Counter(_MARKS.findall(inside)) - Counter(_MARKS.findall("".join(olds[mine])))
        last = mine.start
    if any(number % 2 for number in dropped.values()):
        return None
    return "".join(parts) + (before[-1] if last < len(olds) else "")
