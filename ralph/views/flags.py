"""Warnings about a run's result, for its summary and its report alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ralph.system.text import one_line
from ralph.views.text import Tone

_MOST_ITEMS = 100


@dataclass(frozen=True)
class Flag:
    """Something that needs a person's eye."""

    tone: Tone
    title: str
    """A sentence without its full stop."""
    text: str = ""
    items: Sequence[str] = ()
    command: str = ""


def flag_lines(flags: Iterable[Flag]) -> list[str]:
    """For the terminal: a line for each, with its items on the next."""
    lines = []
    for flag in flags:
        lines.append(one_line(f"{flag.title}. {flag.text}"))
        if flag.items:
            more = f" and {len(flag.items) - _MOST_ITEMS} more" if len(flag.items) > _MOST_ITEMS else ""
            lines.append(f"  {', '.join(one_line(item, 120) for item in flag.items[:_MOST_ITEMS])}{more}")
        lines += [f"  {flag.command}"] if flag.command else []
    return lines
