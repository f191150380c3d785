"""A model's edits to a text: pairs of an old passage, which must stand exactly once, and a new one."""

import itertools
from collections.abc import Sequence

from ralph.system.text import newlines, one_line


class NoSinglePlaceError(Exception):
    """The message says what is wrong with the old passage of pair `number`, counted from 1."""

    def __init__(self, number: int, problem: str) -> None:
        super().__init__(problem)
        self.number = number


def replaced(text: str, edits: Sequence[tuple[str, str]]) -> str:
    """Edits refer to the text as it was. Where that cannot be so, each may build on the one before."""
    pairs = [(newlines(old), newlines(new)) for old, new in edits]
    spans = sorted((start, start + len(old), new) for old, new in pairs if (start := _only(text, old)) is not None)
    if len(spans) == len(pairs) and all(a[1] <= b[0] for a, b in itertools.pairwise(spans)):
        parts, position = [], 0
        for start, end, new in spans:
            parts += [text[position:start], new]
            position = end
        return "".join([*parts, text[position:]])
    for number, (old, new) in enumerate(pairs, 1):
        if _only(text, old) is None:
            problem = "is empty" if not old else "occurs more than once" if old in text else "is not in the text"
            raise NoSinglePlaceError(number, f"{problem}: {one_line(old, 80)}")
        text = text.replace(old, new)
    return text


def _only(text: str, old: str) -> int | None:
    start = text.find(old)
    return start if old and start >= 0 and text.find(old, start + 1) < 0 else None
