"""The coding runs of a home, and the branch of the user's that each leads back to."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ralph.errors import RalphError, UsageError
from ralph.loops.run.changes import shown
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import State
from ralph.loops.run.stored import settings_of, state_of
from ralph.store.folder import RunFolder, round_folder
from ralph.store.home import Home
from ralph.system.git import Git
from ralph.workspace.backups import Backups
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.revert import taken_in

_MADE_BY_RALPH = re.compile(r"ralph/\d{8}-\d{6}-run-[0-9a-f]{4}")


@dataclass(frozen=True)
class CodingRun:
    folder: RunFolder

    @property
    def id(self) -> str:
        return self.folder.info.id

    @cached_property
    def settings(self) -> RunSettings:
        return settings_of(self.folder)

    @cached_property
    def state(self) -> State:
        return state_of(self.folder)

    @property
    def branch(self) -> str:
        return (not self.folder.info.forked_from and self.settings.branch) or f"ralph/{self.id}"

    @property
    def made_its_branch(self) -> bool:
        return _may_be_made_by_a_run(self.settings.top, self.branch)

    def users_files(self, repo: Repository, commits: Collection[str]) -> list[str]:
        """Those whose uncommitted work went into one of these commits with the agent's changes."""
        with suppress(RalphError):  # the user may have deleted the copies
            backups = Backups(repo.layout.backups, self.id)
            return shown(sorted(taken_in(backups, self.state.change, commits) - set(self.inputs)))
        return []

    @property
    def is_done(self) -> bool:
        """`ready` is what a revert to its last round leaves."""
        return self.folder.state() in ("done", "ready") and bool(self.state.done)

    @property
    def is_mid_round(self) -> bool:
        """Whether a resume may have an edit in the work tree to finish, or to take back."""
        calls = self.folder.calls(round_folder(self.state.round + 1))
        return self.folder.state() == "interrupted" or any(name.startswith("work-") for name in calls)

    @property
    def inputs(self) -> list[str]:
        """The prompt and the task file, from the top of the work tree."""
        paths = map(Path, filter(None, (self.settings.prompt, self.settings.tasks)))
        return [str(path.relative_to(self.settings.top)) for path in paths if path.is_relative_to(self.settings.top)]


def coding_runs(home: Home) -> list[CodingRun]:
    """The oldest first."""
    found = []
    for folder in home.all_runs():
        with suppress(RalphError):  # a damaged run is told of when it is named
            found += [CodingRun(folder)] if folder.info.loop == "run" else []
    return sorted(found, key=_age)


def latest_coding_run(home: Home) -> RunFolder:
    if not (runs := coding_runs(home)):
        raise UsageError(f"There is no coding run in {home.runs}. Start one with `ralph run`, or use --home.")
    return runs[-1].folder


def is_ralphs(branch: str) -> bool:
    return bool(_MADE_BY_RALPH.fullmatch(branch))


def _may_be_made_by_a_run(top: str, branch: str) -> bool:
    """`--branch` may also name one that the user had, which its reflog then tells."""
    asked = ("log", "-g", "--no-show-signature", "--format=%gs", f"refs/heads/{branch}", "--")
    with suppress(RalphError):  # a run can be shown without git
        return is_ralphs(branch) or Git(Path(top)).attempt(*asked).stdout.splitlines()[-1:] in ([], [b"ralph"])
    return True


class Family:
    """A run, and the others in its project. Those are opened only when they are needed."""

    def __init__(self, run: CodingRun) -> None:
        self.run = run

    @cached_property
    def _all(self) -> list[CodingRun]:
        found = [self.run]
        for one in coding_runs(Home.of(self.run.folder)):
            with suppress(RalphError):  # another run's damage is not this one's
                found += [one] if one.id != self.run.id and one.settings.top == self.run.settings.top else []
        return sorted(found, key=_age)

    def named(self, name: str) -> CodingRun | None:
        return next((run for run in self._all if run.id == name), None)

    @cached_property
    def first(self) -> CodingRun:
        """The run that began the work: one that starts on an earlier run's branch continues it."""
        first, settings = self.run, self.run.settings
        if not (settings.origin and _may_be_made_by_a_run(settings.top, settings.origin)):
            return first
        for run in reversed(self._all[: self._all.index(self.run)]):
            if run.branch == first.settings.origin != run.settings.origin and run.made_its_branch:
                first = run
        return first

    @property
    def base_branch(self) -> str:
        """Empty for a detached HEAD, or if the run that would tell is gone."""
        return "" if is_ralphs(origin := self.first.settings.origin) else origin

    @property
    def start(self) -> str:
        """The user's commit that the work began at. Empty if its branch had work of its own before."""
        first = self.first
        return first.state.base if first.made_its_branch and not is_ralphs(first.settings.origin) else ""

    def successor(self) -> CodingRun | None:
        """The last run that continued on the same branch."""
        later = self._all[self._all.index(self.run) + 1 :]
        return next((run for run in reversed(later) if run.branch == self.run.branch), None)


def _age(run: CodingRun) -> datetime:
    return datetime.fromisoformat(run.folder.info.created)
