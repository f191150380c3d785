"""Small pieces that the plain-text views share."""

import shlex
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ralph.protocol import Usage
from ralph.store.home import Home
from ralph.store.records import Event
from ralph.system.text import one_line


def shell_path(path: Path) -> str:
    """Short and ready to paste."""
    here = Path.cwd()
    return shlex.quote(str(path.relative_to(here) if path.is_relative_to(here) and path != here else path))


def command_for(command: str, run: Path) -> str:
    """A ralph command for this run that works from here."""
    at_home = run.parent == Home.locate().runs.resolve()
    return f"ralph {command} {run.name if at_home else shell_path(run)}"


def usage_text(usage: Usage) -> str:
    parts = [f"{usage.tokens:,} tokens"] if usage.tokens else []
    if usage.cost_usd is not None:
        parts.append(f"{'about ' if usage.estimated else ''}${usage.cost_usd:.{4 if 0 < usage.cost_usd < 1 else 2}f}")
    return ", ".join(parts)


def event_line(event: Event) -> str:
    line = " ".join(filter(None, (f"round {event.round}:", event.verdict, event.score, event.summary)))
    return one_line(f"{line} [{', '.join(event.violations)}]" if event.violations else line)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns, without those that are empty. Each cell is forced onto one line."""
    used = [index for index in range(len(header)) if any(row[index] not in ("", None) for row in rows)]
    cells = [[one_line("" if row[i] is None else str(row[i])) for i in used] for row in (header, *rows)]
    widths = [max(_width(row[column]) for row in cells) for column in range(len(used))]
    padded = (
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)) for row in cells
    )
    return "\n".join(line.rstrip() for line in padded)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else not unicodedata.combining(char) for char in text)
