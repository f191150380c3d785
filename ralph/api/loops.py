"""The built-in loops, made again from a run's stored settings."""

import importlib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from ralph.api.launch import Job
from ralph.errors import UsageError
from ralph.loops import BUILT_IN
from ralph.store.folder import RunFolder

Files = Mapping[str, bytes]


@runtime_checkable
class Rewindable(Protocol):
    """A loop whose state reaches outside the run folder, so that `revert` and `fork` need its help.

    `now` and `then` are the state files as they are and as they were after the chosen round.
    """

    def revert(self, run: str, to: int, now: Files, then: Files, *, force: bool) -> AbstractContextManager[Files]:
        """Put the user's side back. Yields the state files to commit, with any edit that `force` had to save.

        The commit is made inside the context, so whatever must be saved first is overwritten only on leaving it.
        """

    def fork(self, run: str, new_run: str, at: int, now: Files, then: Files) -> Files:
        """The state files that the new run starts from."""


def stored_job(folder: RunFolder) -> Job:
    """Each loop's module has a `job_of(folder)`, which reads nothing but the run folder."""
    name = folder.info.loop
    if name not in BUILT_IN:
        raise UsageError(f"Run {folder.info.id} is of the custom loop {name!r}. Pass that loop to ralph.resume().")
    job: Job = importlib.import_module(f"ralph.api.{name}").job_of(folder)
    return job
