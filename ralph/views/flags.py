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
    """For the terminal: a line for each, and then its items. Names share a line, and sentences do not."""
    lines = []
    for flag in flags:
        lines.append(one_line(f"{flag.title}. {flag.text}"))
        if flag.items:
            more = f" and {len(flag.items) - _MOST_ITEMS} more" if len(flag.items) > _MOST_ITEMS else ""
            items = [one_line(item, 400) for item in flag.items[:_MOST_ITEMS]]
            between = "\n" if any(" " in item for item in items) else ", "
            lines += [f"  {line}" for line in (between.join(items) + more).split("\n")]
        lines += [f"  {flag.command}"] if flag.command else []
    return lines
