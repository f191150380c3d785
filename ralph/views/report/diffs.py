"""Diffs for a page: by line, with the changed words marked, and bounded in time and size."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice
from typing import Literal

from ralph.system.text import newlines, shared_ends

Kind = Literal["same", "added", "removed", "gap", "file"]

_SIGNS: dict[Kind, str] = {"same": "  ", "added": "+ ", "removed": "- ", "gap": "", "file": ""}
_CONTEXT = 2
_MOST_PAIRS = 4_000_000
"""Matching is quadratic. Past this, the changed stretch is shown as removed and added whole."""
_MOST_WORDS = 400
_LONGEST_LINE = 4000


@dataclass(frozen=True)
class Line:
    kind: Kind
    parts: Sequence[tuple[str, bool]]
    """Its text, in pieces that are marked as changed or not."""

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.parts)


def diff_lines(before: str, after: str, most: int = 400) -> list[Line]:
    old, new = (newlines(text).removesuffix("\n").split("\n") for text in (before, after))
    return _at_most(most, _compare(old, new))


def patch_lines(patch: str, most: int) -> list[Line]:
    """The output of `git diff`."""
    return _at_most(most, _read_patch(patch))


def _read_patch(patch: str) -> Iterator[Line]:
    in_hunk = False
    for text in patch.split("\n"):
        if text.startswith("diff --git "):
            in_hunk = False
            yield _line("file", text.rpartition(" b/")[2] if " b/" in text else text.removeprefix("diff --git "))
        elif text.startswith("@@"):
            in_hunk = True
            yield _line("gap", text)
        elif in_hunk and text.startswith(("+", "-", " ")):
            yield _line("added" if text[0] == "+" else "removed" if text[0] == "-" else "same", text[1:].rstrip("\r"))
        elif text and not text.startswith(("index ", "--- ", "+++ ")):
            yield _line("gap", text)


def _at_most(most: int, found: Iterator[Line]) -> list[Line]:
    lines = list(islice(found, most + 1))
    return lines if len(lines) <= most else [*lines[:most], _line("gap", "⋯ the rest is in the git trail")]


def _compare(old: list[str], new: list[str]) -> Iterator[Line]:
    head, tail = shared_ends(old, new)
    head, tail = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) > _MOST_PAIRS:
        yield from _changed(old, new)
        return
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        yield _line("gap", f"@@ line {head + group[0][1] + 1:,}")
        for action, a, b, c, d in group:
            yield from (_line("same", text) for text in old[a:b]) if action == "equal" else _changed(old[a:b], new[c:d])


def _changed(old: list[str], new: list[str]) -> Iterator[Line]:
    """Lines that were replaced one for one get their changed words marked."""
    pairs = [_marked(*pair) for pair in zip(old, new, strict=True)] if len(old) == len(new) <= 20 else None
    yield from (pair[0] for pair in pairs) if pairs else (_line("removed", text) for text in old)
    yield from (pair[1] for pair in pairs) if pairs else (_line("added", text) for text in new)


def _marked(old: str, new: str) -> tuple[Line, Line]:
    before, after = (re.findall(r"\w+(?:\.\d+)*\s*|\W\s*", text) for text in (old, new))
    small = max(len(before), len(after)) <= _MOST_WORDS and max(len(old), len(new)) <= _LONGEST_LINE
    if not small or (matcher := SequenceMatcher(None, before, after)).ratio() < 0.4:
        return _line("removed", old), _line("added", new)
    steps = matcher.get_opcodes()
    gone = [("".join(before[a:b]), action != "equal") for action, a, b, _, _ in steps if a < b]
    come = [("".join(after[c:d]), action != "equal") for action, _, _, c, d in steps if c < d]
    return Line("removed", [(_SIGNS["removed"], False), *gone]), Line("added", [(_SIGNS["added"], False), *come])


def _line(kind: Kind, text: str) -> Line:
    return Line(kind, [(_SIGNS[kind] + (text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"), False)])
