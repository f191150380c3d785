"""Warnings about a run's result, for its summary and its report alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile

from ralph.system.text import one_line
from ralph.views.text import Tone

_LONGEST_NAME = 60
_MOST_CHARACTERS, _MOST_SENTENCES = 400, 3
"""Of one flag's items in a summary."""


@dataclass(frozen=True)
class Flag:
    """Something that the user should review."""

    tone: Tone
    title: str
    """A sentence without its full stop."""
    text: str = ""
    items: Sequence[str] = ()
    command: str = ""


def flag_lines(flags: Iterable[Flag]) -> list[str]:
    """For the terminal: a line for each, and then its first items."""
    lines = []
    for flag in flags:
        lines.append(one_line(f"{flag.title}. {flag.text}"))
        lines += [f"  {line}" for line in (*item_lines(flag.items), flag.command) if line]
    return lines


def item_lines(items: Sequence[str], rest_in: str = "the report") -> list[str]:
    """The first few. Names share a line, and sentences do not."""
    lines = [one_line(item, _MOST_CHARACTERS) for item in items]
    are_names = all(len(line) <= _LONGEST_NAME and not line.endswith((".", "?", ")")) for line in lines)
    fitting = sum(1 for _ in takewhile(lambda total: total <= _MOST_CHARACTERS, accumulate(map(len, lines))))
    shown = lines[: fitting if are_names else min(fitting, _MOST_SENTENCES)]
    more = [f"and {len(lines) - len(shown):,} more in {rest_in}"] if len(lines) > len(shown) else []
    return [", ".join([*shown, *more])] if are_names and shown else [*shown, *more]
