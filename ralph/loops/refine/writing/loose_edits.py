"""Edits whose `old` differs from the text as an honest quote may: in typography, spacing or emphasis."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter

from ralph.system.diffs import compare
from ralph.system.replacements import Place, Replacement, exact_places

_TOKEN = re.compile(r"[A-Za-z0-9]+|\s+|.", re.S)
_QUOTES = str.maketrans("‘’‚‛“”„‟«»\u00a0", '\'\'\'\'"""""" ')
_MARKS = re.compile(r"[*_`]+")
_LAYOUT = re.compile(r"[\s*_`\u00ad\u200b]+")
_DASHES = re.compile("[-‐-―−]+")
_INDENT = re.compile(r"(?:\A|\n)([ \t]+)")
_MOST_PLACES = 10_000


def loose_places(text: str, edit: Replacement) -> list[Place]:
    """The exact ones if there are any. Where all are meant, also those with another style of quotation marks."""
    exact, old = exact_places(text, edit), edit.old.strip()
    if not any(map(str.isalnum, old)) or (exact and not edit.everywhere):
        return exact
    if exact:
        styled = exact_places(text.translate(_QUOTES), edit._replace(old=edit.old.translate(_QUOTES)))
        return [Place(start, end, _merged(edit, text[start:end]) or edit.new) for start, end, _ in styled]
    from ralph.search.matching import Quote  # slow to load

    places: list[Place] = []
    lead, trail = edit.old.split(old)
    for start, end in Quote(old).spans(text):
        start -= _spaces(text[max(start - len(lead), 0) : start][::-1])
        end += _spaces(text[end : end + len(trail)])
        found, at = text[start:end], bisect_left(places, (end,))
        is_free = not at or places[at - 1].end <= start
        if is_free and _plain(found) == _plain(old) and (new := _merged(edit, found)) is not None:
            places.insert(at, Place(start, end, new))
        if len(places) > (_MOST_PLACES if edit.everywhere else 1):
            break
    return places


def _spaces(text: str) -> int:
    return len(text) - len(text.lstrip())


def _plain(text: str) -> str:
    return _DASHES.sub("-", _LAYOUT.sub("", unicodedata.normalize("NFKC", text).translate(_QUOTES)))


def _merged(edit: Replacement, found: str) -> str | None:
    """The new passage, with all that it leaves unchanged as `found` spells it.

    `None` if that would leave half of an emphasis, or write lines whose indentation was copied wrongly.
    """
    olds, news, founds = (_TOKEN.findall(text) for text in (edit.old, edit.new, found))
    changes = [(mine, "".join(news[theirs])) for same, mine, theirs in compare(olds, news) if not same]
    if _INDENT.findall(edit.old) != _INDENT.findall(found) and any("\n" in new for _, new in changes):
        return None
    dropped = Counter[str]()
    spellings = []
    for same, mine, theirs in compare(olds, founds):
        if same:
            continue
        if any(mine.start < change.stop and change.start < mine.stop for change, _ in changes):
            dropped += Counter(_MARKS.findall("".join(founds[theirs]))) - Counter(_MARKS.findall("".join(olds[mine])))
        else:
            spellings.append((mine, "".join(founds[theirs])))
    for place, new in sorted([*spellings, *changes], key=lambda pair: (pair[0].start, pair[0].stop), reverse=True):
        olds[place] = [new]
    if any(number % 2 for number in dropped.values()):
        return None
    merged = "".join(olds)
    return merged if _plain(merged) == _plain(edit.new) else edit.new  # runs of marks can be lined up wrongly
