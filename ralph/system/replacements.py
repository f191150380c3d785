"""A model's edits to a text: an old passage, which must stand exactly once unless all are meant, and a new one."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ralph.system.text import newlines, one_line


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


class Place(NamedTuple):
    start: int
    end: int
    new: str


class NoSinglePlaceError(Exception):
    """The message says what is wrong with the old passage of edit `number`, counted from 1."""

    def __init__(self, number: int, problem: str) -> None:
        super().__init__(problem)
        self.number = number


def exact_places(text: str, edit: Replacement) -> list[Place]:
    """Unless all are meant, two tell enough, and may overlap."""
    if edit.everywhere:
        return [Place(*found.span(), edit.new) for found in re.finditer(re.escape(edit.old), text)]
    first = text.find(edit.old)
    starts = (first, text.find(edit.old, first + 1))
    return [Place(start, start + len(edit.old), edit.new) for start in starts if start >= 0]


def replaced(
    text: str, edits: Sequence[Replacement], find: Callable[[str, Replacement], list[Place]] = exact_places
) -> str:
    """Edits refer to the text as it was. Where that cannot be so, each may build on the one before."""

    def places(number: int, edit: Replacement, within: str) -> list[Place]:
        found = find(within, edit._replace(old=newlines(edit.old), new=newlines(edit.new))) if edit.old else []
        if not found or (len(found) > 1 and not edit.everywhere):
            problem = "is empty" if not edit.old else "occurs more than once" if found else "is not in the text"
            raise NoSinglePlaceError(number, f"{problem}: {one_line(edit.old, 80)}")
        return found

    try:
        together = sorted(place for number, edit in enumerate(edits, 1) for place in places(number, edit, text))
        if all(a.end <= b.start for a, b in itertools.pairwise(together)):
            return _applied(text, together)
    except NoSinglePlaceError:
        pass
    for number, edit in enumerate(edits, 1):
        text = _applied(text, places(number, edit, text))
    return text


def _applied(text: str, places: Sequence[Place]) -> str:
    parts, position = [], 0
    for start, end, new in sorted(places):
        parts += [text[position:start], new]
        position = end
    return "".join([*parts, text[position:]])
