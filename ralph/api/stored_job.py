"""The built-in loops, made again from a run's stored settings."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, runtime_checkable

from ralph import registry
from ralph.api.launch import Job
from ralph.errors import UsageError
from ralph.protocol import Loop, rules_version_of
from ralph.store.folder import RunFolder
from ralph.store.records import AgentSpecs
from ralph.system.text import one_line

Files = Mapping[str, bytes]


@runtime_checkable
class Revertible(Protocol):
    """A loop whose state reaches outside the run folder, so that `revert` and `fork` need its help.

    `now` and `then` are the state files as they are and as they were after the chosen round.
    """

    def revert(self, run: str, to: int, now: Files, then: Files, *, force: bool) -> AbstractContextManager[Files]:
        """Put the user's side back. Yields the state files to commit, with any edit that `force` had to save.

        The commit is made inside the context, so whatever must be saved first is overwritten only on leaving it.
        """

    def fork(self, run: str, new_run: str, at: int, now: Files, then: Files) -> Files:
        """The state files that the new run starts from."""


@runtime_checkable
class RevertibleByRound(Protocol):
    def revert_round(
        self, run: str, number: int, now: Files, then: Files, rounds: Mapping[int, object], *, force: bool
    ) -> AbstractContextManager[tuple[Files, list[str]]]:
        """As `Revertible.revert`, for that round alone. `rounds` are their details. Also yields the reopened tasks."""


def stored_job(folder: RunFolder, custom: Loop | None = None) -> Job:
    """The job of a run that today's rules can continue. Nothing but the run folder is read."""
    info = folder.info
    if custom and custom.name != info.loop:
        raise UsageError(f"Run {info.id} belongs to the loop {info.loop!r}, not {custom.name!r}. Name another run.")
    if custom:
        job = Job(loop=custom, title=info.title, defaults=info.limits)
    elif info.loop in registry.LOOPS:
        job = registry.module(info.loop, "api").job_of(folder)
    else:
        raise UsageError(f"Run {info.id} belongs to the custom loop {info.loop!r}. Pass that loop to ralph.resume().")
    if (stored := folder.rules_version()) > (known := rules_version_of(job.loop)):
        raise UsageError(
            f"Run {info.id} uses version {stored} of its loop's rules, but version {known} is installed. "
            f"Upgrade {'that loop' if custom else 'ralph'}."
        )
    return job


def require_own_project(folder: RunFolder, job: Job, agents: AgentSpecs | None = None) -> None:
    """A command that is typed in a copy of a project never changes the original. A resume passes `agents`."""
    target, move, run = job.target, folder.move, folder.info.id
    if target is None:
        return
    if target.has_copy_in(Path.cwd()) or move.is_left_behind(target.path.resolve()):
        raise UsageError(
            f"This is a copy of the project, and run {run} would change the original: {target.path.resolve()}. "
            "Go there to use that run, or start a new one here."
        )
    specs = [agents.agent, agents.judge, agents.fallback or "", *agents.roles.values()] if agents else []
    for command in [*target.commands, *specs] if agents and move.old.exists() else []:
        if move.names_original(command):
            advice = "Name its agents again with --agent and --judge" if command in specs else "Start a new run here"
            raise UsageError(
                f"This is a copy of {move.old}, and run {run} would reach the original through "
                f"`{one_line(command, 200)}`. {advice}, or resume it there."
            )
