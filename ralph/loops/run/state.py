"""What a coding run stores: its state between rounds, and the details of each round."""

from enum import StrEnum

import msgspec

from ralph.loops.run.left_out import Kind
from ralph.loops.run.tasks.backlog import Entry

DIFF = "changes.diff"
"""In a round's folder: what the round committed in the project."""


class Verdict(StrEnum):
    START = "START"
    PASS = "PASS"
    FAIL = "FAIL"
    UNCHECKED = "UNCHECKED"
    IDLE = "IDLE"
    ERROR = "ERROR"


class State(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    round: int = 0
    branch: str
    base: str = ""
    """The project's commit at the start, if it had one."""
    tip: str = ""
    """The project's commit after this round."""
    change: str = ""
    """Names the latest change that still stands, in the project's git directory."""
    forked_at: str | None = None
    """In a fork that has not played yet: the latest change of the run that it came from."""
    worktree: str = ""
    idle: int = 0
    """Rounds in a row that changed nothing."""
    checked: int | None = None
    """The last round in which verify commands ran."""
    failure: str = ""
    """The end of the output of the verify commands that failed last time."""
    remarks: list[str] = []
    """What the next prompt says about the last round."""
    recent: list[str] = []
    tasks: list[Entry] = []
    tests_changed: list[str] = []
    left_out: dict[str, Kind] = {}
    changed_by_others: list[str] = []
    """Protected files that came changed with commits which are not the agent's."""
    done: str = ""
    """Why the goal is met, if it is."""
    verified: bool = False


class VerifyResult(msgspec.Struct, frozen=True, kw_only=True):
    """A verify command that was run. Its output is `<name>.output.txt` in the round's folder."""

    name: str
    command: str
    ok: bool
    code: int
    timed_out: bool
    seconds: float


class Details(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The `details` of a round's `round.json`. Lists of paths are cut at 100."""

    task: str = ""
    message: str = ""
    """The end of the agent's final message."""
    claimed: bool = False
    blocked: str = ""
    denied: list[str] = []
    checks: list[VerifyResult] = []
    commit: str = ""
    changed: list[str] = []
    ticked: list[str] = []
    unticked: list[str] = []
    parked: str = ""
    protected: list[str] = []
    restored: list[str] = []
    reverted: bool = False
    set_aside: list[str] = []
    """Refs in the project that hold work which was undone."""
