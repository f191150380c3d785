"""`refinement_log.md`: one row a round in the run folder, and the part that is appended beside the file."""

import re

from ralph.loops.refine.settings import RefineSettings
from ralph.system.text import one_line

_HEADER = "Iteration | Score | Delta | Verdict | Description\n--- | --- | --- | --- | ---\n"
_ROW = re.compile(r"^(\d{1,12}) \|.*\n", re.M)
_MARKUP = re.compile(r"[\\|<>\[\]`*&~]|(?<![^\W_])_|_(?![^\W_])")


def with_row(log: bytes | None, settings: RefineSettings, number: int, *cells: str) -> bytes:
    start = log or f"# Refinement of {_inert(settings.name)}\n\n{_preface(settings)}{_HEADER}".encode()
    return start + (" | ".join([str(number), *(_inert(cell) or "-" for cell in cells)]) + "\n").encode()


def addition(log: bytes | None, settings: RefineSettings, run: str, beside: str) -> str:
    """The rows that the log `beside` the file still lacks, under a heading that tells a later call so."""
    told = re.findall(rf"^## .*, run {re.escape(run)}, rounds \d+ to (\d{{1,12}})\s*$", beside, re.M)
    last = max(map(int, told), default=-1)
    rows = [row for row in _ROW.finditer((log or b"").decode(errors="replace")) if int(row[1]) > last]
    if not rows:
        return ""
    heading = f"## {_inert(settings.name)}, run {run}, rounds {rows[0][1]} to {rows[-1][1]}"
    return f"{heading}\n\n{_preface(settings)}{_HEADER}{''.join(row[0] for row in rows)}"


def _preface(settings: RefineSettings) -> str:
    if settings.may_self_judge:
        return "Run with --allow-self-judge: the writer's model may have judged its own work.\n\n"
    return ""


def _inert(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, 300))
