"""What a coding run stores: its state between rounds, and the details of each round."""

from enum import StrEnum

import msgspec

from ralph.loops.run.backlog import Entry
from ralph.loops.run.left_out import Kind
from ralph.loops.run.old_failures import OldFailure
from ralph.loops.run.settings import RunSettings
from ralph.tasks.task import Task

DIFF = "changes.diff"
"""In a round's folder: what the round committed in the project."""


class Verdict(StrEnum):
    START = "START"
    PASS = "PASS"
    FAIL = "FAIL"
    UNCHECKED = "UNCHECKED"
    IDLE = "IDLE"
    ERROR = "ERROR"


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """A reviewer's objection. A `quote` has been found in the file, at `line`, or else in the diff."""

    path: str
    problem: str
    quote: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return " ".join(filter(None, [place and f"{place}:", self.quote and f"“{self.quote}”", self.problem]))


class OpenReview(msgspec.Struct, frozen=True, omit_defaults=True):
    """The reviews of a claim that has not been accepted yet."""

    task: str = ""
    findings: list[Finding] = []
    refusals: int = 0
    failures: int = 0


class Attempt(msgspec.Struct, frozen=True, omit_defaults=True):
    """The run as it stood when the work on its current task began."""

    task: str
    tip: str
    change: str = ""
    checks: str = ""
    failure: str = ""
    old_failures: dict[str, OldFailure] = {}
    flagged: dict[str, list[str]] = {}
    tests_changed: list[str] = []
    worked: bool = False
    """Whether a round has changed more than the task file since."""


class Waiting(msgspec.Struct, frozen=True, omit_defaults=True):
    """An agent's work in a work tree of its own, until it has had its round."""

    round: int
    slot: int
    """With `round`, it names the call."""
    changed: bool = False
    ticked: bool = False
    marked: list[str] = []
    """Files in which the agent left conflict markers."""
    unfit: str = ""
    """Names the record of the new files that no commit may hold, in the project's git directory."""
    nested: list[str] = []
    """The absolute paths of repositories within that tree which hold changes."""


class Job(msgspec.Struct, frozen=True, omit_defaults=True):
    """With `--jobs`, a task that has been begun and is not done. None of its work is on the branch."""

    task: Task
    base: str = ""
    commit: str = ""
    """Its work so far is the change from `base` to this."""
    waiting: Waiting | None = None
    conflicts: list[str] = []
    must_also_pass: list[str] = []
    """The commands of the tasks that were done since it was begun."""
    failure: str = ""
    remarks: list[str] = []
    review: OpenReview | None = None


class Correction(msgspec.Struct, frozen=True, omit_defaults=True):
    """Commands that the user gave on a resume, in place of those before."""

    after: int
    verify: list[str] = []
    holdout: list[str] = []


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
    old_failures: dict[str, OldFailure] = {}
    """By command."""
    test_counts: dict[str, int] = {}
    """How many tests each command ran at first, where it said so."""
    corrections: list[Correction] = []
    untried: list[str] = []
    """Commands that have not run yet, so that a failure of theirs is not the agent's."""
    recheck: bool = False
    """The run was done before its commands were corrected, and may still be."""
    checks: str = ""
    """Names the record of the checks that the run has changed, in the project's git directory."""
    attempt: Attempt | None = None
    review: OpenReview | None = None
    reviewed: bool = False
    """Whether the whole branch has been."""
    flagged: dict[str, list[str]] = {}
    """What the user should review, by the key that `result.flags` gives it."""
    unread: list[int] = []
    """When the run was done, the lines of the task file that looked like open tasks and were not read as any."""
    jobs: list[Job] = []
    most_jobs: int = 0
    """What a resume gave as `--jobs`, if one did."""
    taken_back: list[int] = []
    """The rounds that the user has reverted one by one."""

    def corrected(self, settings: RunSettings) -> RunSettings:
        for one in self.corrections[-1:]:
            return msgspec.structs.replace(settings, verify=one.verify, holdout=one.holdout)
        return settings

    def commands(self, settings: RunSettings) -> list[str]:
        """All that the agent is shown, in this round or another."""
        return [*self.corrected(settings).verify, *(command for entry in self.tasks for command in entry.task.verify)]


class VerifyResult(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A verify command that was run. Its output is `<name>.output.txt` in the round's folder."""

    name: str
    command: str
    ok: bool
    code: int
    timed_out: bool
    seconds: float
    original: bool = False
    """It passed, and this is how it went with the user's original checks."""
    hidden: bool = False
    old: bool = False
    """It fails in no way that it did not before the run."""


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
    caveats: list[str] = []
    review: str = ""
    """`approved`, `refused` or `failed`."""
    findings: list[Finding] = []
