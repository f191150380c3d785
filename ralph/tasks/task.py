"""A task, whatever kind of file it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from ralph.errors import UsageError

Progress = Literal["open", "done", "cancelled"]

LONGEST_TITLE = 300
LONGEST_BODY = 8000
BETWEEN_MARKS = "|"
UNDER, PART_OF = "Under: ", "It is a part of this larger task: "
"""These start the lines of a task's body that give its headings, and its parent."""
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
    """What stands for its progress in the file, as typed. A section has one for each step."""
    optional: bool = False
    priority: float | None = None
    needs: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()

    label: str = ""
    """What other tasks call one that has no id, such as `Task 2`. Unlike an id, it may change with an edit."""
    parent: str = ""
    """The key of the task that it is a part of."""
    stage: int = 0
    """Where a plan has parallel groups, tasks of a lower stage go first."""

    @property
    def key(self) -> str:
        """What stands for it in `needs` and `parent`."""
        return self.id or self.label

    @property
    def name(self) -> str:
        return f"{self.id}: {self.title}" if self.id and self.id != self.title else self.title


@dataclass(frozen=True)
class Mark:
    """A place in the file's text that shows progress, and what to write there."""

    start: int
    end: int
    progress: Progress
    ticked: str
    unticked: str
    form: str = "{}"
    """What goes around it, where the file has no mark yet."""


@dataclass(frozen=True)
class LocatedTask:
    task: Task
    marks: Sequence[Mark]
    prose: Sequence[int] = ()
    """Where a `verify` stands that is taken for prose."""

    def holding(self, task: Task) -> "LocatedTask":
        return replace(self, task=task)

    def edits(self, wanted: Task) -> list[tuple[Mark, str]]:
        """What to write where, so that it has the progress of `wanted`."""
        if wanted.progress == self.task.progress:
            return []
        if wanted.progress == "done":
            return [(mark, mark.ticked) for mark in self.marks if mark.progress in ("open", self.task.progress)]
        earlier = wanted.mark.split(BETWEEN_MARKS)
        if len(earlier) != len(self.marks):
            earlier = [""] * len(self.marks)
        return [(mark, typed or mark.unticked) for mark, typed in zip(self.marks, earlier, strict=True)]


@dataclass(frozen=True)
class Reading:
    """What a reader found. Places count the characters of the file's text."""

    placed: Sequence[LocatedTask]
    branch: str | None = None
    unread: Sequence[tuple[int, str]] = ()
    """The place of each thing that looks like an open task, with why it is none and what to do."""
    remarks: Sequence[tuple[int, str]] = ()
    validation: Sequence[str] = ()
