"""Diffs for a page: by line, with the changed words marked, and bounded in time and size."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from ralph.system.diffs import compare, hunks
from ralph.system.text import newlines

Kind = Literal["same", "added", "removed", "gap", "file"]

_SIGNS: dict[Kind, str] = {"same": "  ", "added": "+ ", "removed": "- ", "gap": "", "file": ""}
_CONTEXT = 2
_MOST_WORDS = 400
_LEAST_SHARED = 0.4
_LONGEST_LINE = 4000
_PLAIN_HEADING = re.compile(r'^--- .*\n\+\+\+ "?b/(.*?)"?\t?\n(?=@@)', re.M)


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
    """The output of `git diff`, or a plain unified diff."""
    if patch.startswith("--- "):
        patch = _PLAIN_HEADING.sub(r"diff --git a/\1 b/\1\n", patch)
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
    return lines if len(lines) <= most else [*lines[:most], _line("gap", "⋯ the rest is in the run's git history")]


def _compare(old: list[str], new: list[str]) -> Iterator[Line]:
    for hunk in hunks(old, new, _CONTEXT):
        yield _line("gap", f"@@ line {hunk[0].old.start + 1:,}")
        for same, before, after in hunk:
            yield from (_line("same", text) for text in old[before]) if same else _changed(old[before], new[after])


def _changed(old: list[str], new: list[str]) -> Iterator[Line]:
    """Lines that were replaced one for one get their changed words marked."""
    pairs = [_marked(*pair) for pair in zip(old, new, strict=True)] if len(old) == len(new) <= 20 else None
    yield from (pair[0] for pair in pairs) if pairs else (_line("removed", text) for text in old)
    yield from (pair[1] for pair in pairs) if pairs else (_line("added", text) for text in new)


def _marked(old: str, new: str) -> tuple[Line, Line]:
    if max(len(old), len(new)) > _LONGEST_LINE:
        return _line("removed", old), _line("added", new)
    before, after = (re.findall(r"\w+(?:\.\d+)*\s*|\W\s*", text) for text in (old, new))
    steps = list(compare(before, after)) if max(len(before), len(after)) <= _MOST_WORDS else []
    if 2 * sum(len(before[step.old]) for step in steps if step.same) < _LEAST_SHARED * (len(before) + len(after)):
        return _line("removed", old), _line("added", new)
    gone = [("".join(before[step.old]), not step.same) for step in steps if before[step.old]]
    come = [("".join(after[step.new]), not step.same) for step in steps if after[step.new]]
    return Line("removed", [(_SIGNS["removed"], False), *gone]), Line("added", [(_SIGNS["added"], False), *come])


def _line(kind: Kind, text: str) -> Line:
    return Line(kind, [(_SIGNS[kind] + (text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"), False)])
