"""Typed readers of what a coding run stores."""

import posixpath

import msgspec
from msgspec.structs import replace

from ralph.errors import RalphError
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Details, State
from ralph.state_file import STATE, load_state
from ralph.store.folder import RunFolder


def settings_of(folder: RunFolder) -> RunSettings:
    """With the paths as they are now, if the project has moved."""
    stored, follow = folder.settings(RunSettings), folder.move.follow
    top, start = follow(stored.top), follow(posixpath.join(stored.top, stored.folder))
    return replace(
        stored,
        top=top,
        folder=posixpath.relpath(start, top),
        prompt=follow(stored.prompt),
        tasks=stored.tasks and follow(stored.tasks),
    )


def state_of(folder: RunFolder) -> State:
    state = load_state(folder.read(STATE), State)
    return replace(state, worktree=folder.move.follow(state.worktree))


def details_of(folder: RunFolder, number: int) -> Details:
    record = folder.round(number)
    try:
        return msgspec.convert(record.details, Details) if record and record.details else Details()
    except msgspec.ValidationError as error:
        raise RalphError(f"Round {number} of {folder.path} is damaged ({error}). Restore it with git.") from None
