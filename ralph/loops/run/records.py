"""What a coding round's effects record in its journal, and how an effect reads that journal back."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import msgspec

from ralph.protocol import Failure, Reply
from ralph.tasks.task import Task
from ralph.workspace.project.starting_point import StartingPoint

T = TypeVar("T")

Call = tuple[int, int]
"""The round and the slot of a call for work."""
JOIN = "join"
"""The effect that brings work from a job's work tree into the run's."""


class Records(Protocol):
    """What the run folder holds of a round, even one that is not recorded yet."""

    def effect(self, run: str, number: int, name: str, kind: type[T]) -> T | None: ...

    def prompt(self, run: str, number: int, slot: int = 1) -> str | None:
        """What the agent was sent, if it was called."""

    def reply(self, run: str, number: int, slot: int = 1) -> Reply | Failure | None: ...

    def most_rounds(self, run: str) -> int: ...

    def began(self, run: str) -> float: ...

    def message(
        self, run: str, number: int, call: Call, verdict: str, score: str | None, summary: str, caveats: Sequence[str]
    ) -> str:
        """The round's commit message."""


class StartingState(msgspec.Struct, frozen=True):
    base: str
    worktree: str
    tasks: list[Task]


class Start(msgspec.Struct, frozen=True):
    mark: StartingPoint
    prompt: str
    tasks: list[Task]
    checks: str = ""
    """The record of the changed checks, without those that the user has edited since."""
    hidden: str = ""
    """A fingerprint of the hidden checks' files."""
    joins: Call | None = None
    """With `--jobs`, the call whose work the round brings in."""


class Committed(msgspec.Struct, frozen=True):
    commit: str = ""
    change: str = ""
    edited: list[str] = []
    """Changed paths that are left out, since the user may have edited them after a crash or a stop."""
