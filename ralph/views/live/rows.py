"""What a loop has made so far, as rows for the live view."""

from collections.abc import Sequence
from dataclasses import dataclass

from ralph import registry
from ralph.errors import RalphError
from ralph.store.folder import RunFolder
from ralph.views.text import Tone


@dataclass(frozen=True)
class Row:
    mark: str
    text: str
    tone: Tone = "plain"
    tag: str = ""
    """A word or two at the right edge."""
    indent: str = ""
    current: bool = False
    """The work is here, so this row stays in sight."""


@dataclass(frozen=True)
class Board:
    headline: str = ""
    rows: Sequence[Row] = ()


@dataclass(frozen=True)
class Message:
    """A line that scrolls away above the rows."""

    text: str
    warning: bool


def read_board(folder: RunFolder) -> Board | None:
    """None while the state cannot be read, as in the middle of a hand edit."""
    try:
        loop = folder.info.loop
        return registry.module(loop, "views.live").board(folder) if loop in registry.LOOPS else Board()
    except (RalphError, OSError):
        return None
