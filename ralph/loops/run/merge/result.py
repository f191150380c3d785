"""How a merge ended."""

from enum import StrEnum

import msgspec


class Status(StrEnum):
    MERGED = "merged"
    UP_TO_DATE = "up-to-date"
    READY = "ready"
    """A dry run found nothing in the way."""
    FAILED = "failed"
    CONFLICT = "conflict"
    BLOCKED = "blocked"

    @property
    def exit_code(self) -> int:
        return {Status.FAILED: 1, Status.CONFLICT: 4, Status.BLOCKED: 4}.get(self, 0)


class NewCommit(msgspec.Struct, frozen=True):
    id: str | None
    """None unless it has landed."""
    message: str


class Check(msgspec.Struct, frozen=True):
    command: str
    ok: bool
    old: bool = False
    """It fails in no way that it did not before the run."""
    output: str = ""
    """The end of that of a failure."""


class Result(msgspec.Struct, kw_only=True):
    """What `--json` prints."""

    format: int = 1
    run: str
    status: Status = Status.MERGED
    reason: str = ""
    branch: str
    into: str
    commits: list[NewCommit] = []
    verified: bool = False
    checks: list[Check] = []
    paths: list[str] = []
    """Those that conflict, or that hold uncommitted work."""
    left_out: list[str] = []
    notes: list[str] = []


class Refusal(Exception):
    """Ends a merge that has changed nothing."""

    def __init__(self, status: Status, reason: str, paths: list[str] | None = None) -> None:
        super().__init__(reason)
        self.status, self.reason, self.paths = status, reason, paths or []
