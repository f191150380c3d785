"""A run that is to go on with a branch that exists, and so with that branch's task file."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ralph.errors import UsageError
from ralph.loops.run.changes import tasks_committed
from ralph.loops.run.settings import RunSettings
from ralph.system.text import some_of
from ralph.tasks.matching import pair
from ralph.tasks.task import Task
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.repository import Repository


def require_its_tasks(settings: RunSettings, tasks: Sequence[Task], layout: Layout) -> None:
    """Open tasks that the branch has never had would go with the switch, and the run would end as done."""
    repo = Repository(layout)
    there = settings.branch and repo.resolve(f"refs/heads/{settings.branch}")
    if not (there and settings.tasks and (here := repo.resolve("HEAD"))):
        return
    theirs = tasks_committed(repo, here, there, Path(settings.tasks), settings.task_reader)
    known = pair(theirs, tasks)
    if theirs and (lost := [one.name for at, one in enumerate(tasks) if one.progress == "open" and at not in known]):
        update = f"git switch {shlex.quote(settings.branch or '')} && git merge {shlex.quote(settings.origin or here)}"
        raise UsageError(
            f"The branch {settings.branch} already exists, and its task file lacks these tasks: {some_of(lost, 3)}. "
            f"Name a new branch with --branch, or bring that one up to date: {update}"
        )
