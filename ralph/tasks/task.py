"""A task, whatever kind of file it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from ralph.errors import UsageError

Progress = Literal["open", "done", "cancelled"]

LONGEST_TITLE = 300
LONGEST_BODY = 8000
_MOST_TASKS = 5000


def check_count(tasks: int, source: str) -> None:
    if tasks > _MOST_TASKS:
        raise UsageError(f"{source} has more than the limit of {_MOST_TASKS:,} tasks. Split it.")


class Task(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str = ""
    title: str
    body: str = ""
    """The rest of what the file says about it."""
    progress: Progress = "open"
    mark: str = " "
    """What stands for its progress in the file, as typed."""
    optional: bool = False
    priority: float | None = None
    needs: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.id}: {self.title}" if self.id and self.id != self.title else self.title


@dataclass(frozen=True)
class LocatedTask:
    """A task, with the place of its mark in the file's text and what to write there."""

    task: Task
    start: int
    end: int
    ticked: str
    unticked: str
    prose: Sequence[int] = ()
    """Where a `verify` stands that is taken for prose."""
