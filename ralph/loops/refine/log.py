"""`refinement_log.md`: one row a round in the run folder, and the part that is appended beside the file."""

import re
from collections.abc import Sequence

from ralph.loops.refine.settings import RefineSettings
from ralph.system.text import one_line

_HEADER = "Iteration | Score | Delta | Verdict | Description\n--- | --- | --- | --- | ---\n"
_REMOVED = "\nKept versions removed or changed:\n\n"
_ROW = re.compile(r"^(\d{1,12}) \|.*\n", re.M)
_MARKUP = re.compile(r"[\\|<>\[\]`*&~]|(?<![^\W_])_|_(?![^\W_])")


def with_row(log: bytes | None, settings: RefineSettings, number: int, *cells: str) -> bytes:
    start = _split(log)[0] or f"# Refinement of {_inert(settings.name)}\n\n{_preface(settings)}{_HEADER}".encode()
    return start + (" | ".join([str(number), *(_inert(cell) or "-" for cell in cells)]) + "\n").encode()


def with_removed(log: bytes, removed: Sequence[str]) -> bytes:
    """The list stands below the rows, in place of an earlier one."""
    items = "".join(f"- {_inert(label, 400)}\n" for label in removed)
    return _split(log)[0] + (f"{_REMOVED}{items}".encode() if items else b"")


def addition(log: bytes | None, settings: RefineSettings, run: str, beside: str) -> str:
    """The rows that the log `beside` the file still lacks, under a heading that tells a later call so."""
    told = re.findall(rf"^## .*, run {re.escape(run)}, rounds \d+ to (\d{{1,12}})\s*$", beside, re.M)
    last = max(map(int, told), default=-1)
    rows = [row for row in _ROW.finditer((log or b"").decode(errors="replace")) if int(row[1]) > last]
    if not rows:
        return ""
    removed = _split(log)[1].decode(errors="replace")
    heading = f"## {_inert(settings.name)}, run {run}, rounds {rows[0][1]} to {rows[-1][1]}"
    return f"{heading}\n\n{_preface(settings)}{_HEADER}{''.join(row[0] for row in rows)}{removed}"


def _split(log: bytes | None) -> tuple[bytes, bytes]:
    """The table, and the list of what was removed."""
    table, heading, items = (log or b"").partition(_REMOVED.encode())
    return table, heading + items


def _preface(settings: RefineSettings) -> str:
    if settings.may_self_judge:
        return "Run with --allow-self-judge: the writer's model may have judged its own work.\n\n"
    return ""


def _inert(text: str, width: int = 300) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, width))
