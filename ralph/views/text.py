"""Small pieces that the plain-text views share."""

import math
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ralph.protocol import Usage
from ralph.store.home import Home
from ralph.store.records import Event, Flight, Limits
from ralph.system.durations import format_duration
from ralph.system.text import count, one_line
from ralph.system.wrapping import hanging

Tone = Literal["good", "step", "warn", "bad", "plain"]

_TONES: dict[Tone, tuple[str, ...]] = {
    "good": ("BEDROCK", "KEEP", "PASS", "done"),
    "step": ("DESCEND", "BRANCH", "UNCHECKED", "running", "ready"),
    "warn": ("REFUTED", "RETRACT", "SPIN", "STOP", "NEEDS", "FAIL", "limit", "stalled", "blocked", "stopped"),
    "bad": ("ERROR", "CRASH", "failed", "interrupted"),
}


def tone_of(word: str) -> Tone:
    """How a verdict or a run's state is coloured, in the terminal and in reports alike."""
    return next((tone for tone, words in _TONES.items() if word in words), "plain")


def shell_path(path: Path) -> str:
    """Short and ready to paste."""
    here = Path.cwd()
    return shlex.quote(str(path.relative_to(here) if path.is_relative_to(here) and path != here else path))


def short_path(run: Path) -> Path:
    """`latest`, while that leads to this run."""
    latest = run.with_name("latest")
    return latest if latest.resolve() == run else run


def command_for(command: str, run: Path, program: str = "") -> str:
    """A ralph command for this run that works from here. A report, which is read elsewhere, names the `program`."""
    at_home = run.parent == Home.locate().runs.resolve()
    return f"{program or program_name()} {command} {run.name if at_home else shell_path(run)}"


def program_name() -> str:
    """This ralph, as it was started: it may not be on PATH, and other tools install a `ralph` too."""
    started, on_path = Path(sys.argv[0] if sys.argv else ""), shutil.which("ralph")
    as_module = started.parts[-2:] == ("ralph", "__main__.py")
    script = Path(sys.executable).with_name("ralph") if as_module else started
    if script.name != "ralph" or (on_path and Path(on_path).resolve() == script.resolve()):
        return "ralph"
    if as_module:
        python = Path(sys.executable)
        return f"{python.name if shutil.which(python.name) == str(python) else shell_path(python)} -m ralph"
    typed = shell_path(script.absolute())
    return typed if "/" in typed else f"./{typed}"


def limits_reached(limits: Limits, rounds: int, seconds: float, usage: Usage) -> set[str]:
    """The flags of the limits that these figures have used up."""
    reached = {
        "--max-cost": limits.max_cost and (usage.cost_usd or 0) >= limits.max_cost,
        "--max-tokens": limits.max_tokens and usage.tokens >= limits.max_tokens,
        "--time-box": seconds >= limits.time_box,
        "--max-rounds": rounds >= limits.max_rounds,
    }
    return {flag for flag, used_up in reached.items() if used_up}


def doubled_limits(flags: set[str], rounds: int, seconds: float, usage: Usage) -> str:
    """For a resume command: each of these limits, at twice what was used."""
    doubled = {
        "--max-cost": f"{2 * (usage.cost_usd or 0):.3g}",
        "--max-tokens": str(2 * usage.tokens),
        "--time-box": format_duration(2 * seconds),
        "--max-rounds": str(2 * rounds),
    }
    return "".join(f" {flag} {value}" for flag, value in doubled.items() if flag in flags)


def usage_text(usage: Usage | None) -> str:
    usage = usage or Usage()
    parts = [f"{usage.tokens:,} tokens"] if usage.tokens else []
    if usage.cost_usd is not None:
        parts.append(f"{'about ' if usage.estimated else ''}{dollars(usage.cost_usd)}")
    return ", ".join(parts)


def status_lines(status: str, reason: str, *spent: str) -> str:
    """How a run or a batch stands, and below that what it has used."""
    return f"{status}: {reason}\n{', '.join(filter(None, spent))}"


def passed_text(commands: Sequence[str]) -> str:
    """The commands that passed, or their number if they would fill more than a line."""
    names = one_line(", ".join(commands))
    return names if len(names) <= 80 else f"{count(len(commands), 'command')} passed"


def dollars(amount: float) -> str:
    return f"${amount:.{4 if 0 < amount < 1 else 2}f}"


def flight_state(flight: Flight, now: float) -> str:
    """What a call under way is doing, with a countdown while it waits out an outage."""
    if flight.waiting_until is None:
        return one_line(flight.activity)
    return (
        f"trying again in {format_duration(math.ceil(max(flight.waiting_until - now, 0)))}: {one_line(flight.activity)}"
    )


def event_line(event: Event) -> str:
    line = " ".join(filter(None, (f"round {event.round}:", event.verdict, event.score, event.summary)))
    return one_line(f"{line} [violated: {', '.join(event.violations)}]" if event.violations else line)


def wrapped(text: str, width: int) -> str:
    """Prose broken between words. What follows a break hangs under its line's start, inside any tree lines."""
    lines = []
    for line in text.split("\n"):
        words = line.lstrip(" │├└")
        lead = line[: len(line) - len(words)]
        hang = lead.replace("├", "│").replace("└", " ") + "  "
        lines.append(hanging(words, width, lead, hang) if len(lead) < width // 2 else line)
    return "\n".join(lines)


def filled_columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[list[str]]:
    """The header and the rows as one-line cells, without the columns that are empty."""
    used = [index for index in range(len(header)) if any(row[index] not in ("", None) for row in rows)]
    return [[one_line("" if row[i] is None else str(row[i])) for i in used] for row in (header, *rows)]


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns, never cut or folded. rich's `Table` would take half a second for 1,000 rounds."""
    from rich.cells import cell_len, set_cell_size

    cells = filled_columns(header, rows)
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)
