"""A coding run's own settings, as stored in `run.json`."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from ralph.tasks.task import Task

OnFail = Literal["keep", "revert"]

# Defaults of the flags, and of a stored run that omits the field. To change a flag's, leave the old value in the field.
PROMISE = "COMPLETE"
ON_FAIL: OnFail = "keep"


class RunSettings(msgspec.Struct, frozen=True, kw_only=True):
    top: str
    """The top of the work tree in which ralph was started. Like `prompt` and `tasks`, an absolute path."""
    folder: str
    """Where the agent and the commands run, from `top`."""
    prompt: str
    tasks: str | None = None
    verify: list[str] = []
    promise: str = PROMISE
    until_verified: bool = False
    protect: list[str] = []
    """Globs, from `top`."""
    on_fail: OnFail = ON_FAIL
    branch: str | None = None
    worktree: bool = False
    origin: str = ""
    """The branch that was checked out at the start. Empty for a detached HEAD."""
    guarded: bool = False
    """Whether round 0 runs the commands, and changes to the checks are watched. False in runs of rules version 1."""
    freeze: list[str] = []
    holdout: list[str] = []
    """The names under which the commands are kept, outside the project."""
    review: bool = False
    setup: list[str] = []
    copy: list[str] = []
    task: str = ""
    """The text of `--task`. With that or a task file, `prompt` need not exist."""
    jobs: int = 1
    task_reader: int = 1
    """The version of the rules by which the task file is read."""

    def has_commands(self, tasks: Sequence[Task]) -> bool:
        return bool(self.verify or self.holdout or any(task.verify for task in tasks))
