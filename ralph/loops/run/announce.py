"""What the user is told before a coding run starts: notices, and the outline of a dry run."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ralph.loops.run import backlog, holdout
from ralph.loops.run.settings import RunSettings
from ralph.system.globs import matches
from ralph.system.text import count, some_of
from ralph.tasks.file import TaskFile
from ralph.tasks.task import Task
from ralph.workspace.project.layout import Layout


def about_the_setup(settings: RunSettings, tasks: Sequence[Task], layout: Layout) -> list[str]:
    globs = [*(("--protect", glob) for glob in settings.protect), *(("--freeze", glob) for glob in settings.freeze)]
    files = layout.files() if globs else []
    idle = [(flag, glob) for flag, glob in globs if not any(matches(path, [glob]) for path in files)]
    notices = [f"{flag} {glob.removeprefix('**/')} matches no file yet. Check its spelling." for flag, glob in idle]
    if any(task.progress == "open" for task in tasks) and not backlog.required(list(map(backlog.Entry, tasks))):
        notices.append(
            "Every open task is optional, so none will be worked on. Make those that you want done required."
        )
    if not settings.has_commands(tasks):
        notices.append('There is no verify command, so nothing checks the work. Add one: --verify "make test"')
    return notices


def unused_validation(listed: TaskFile | None, settings: RunSettings) -> list[str]:
    """A plan may come from anyone, so its validation commands run only once the user has named them."""
    unused = [command for command in (listed.validation if listed else ()) if command not in settings.verify]
    flags = " ".join(f"--verify {shlex.quote(command)}" for command in unused)
    return [f"The plan names validation commands, which ralph runs only if you add them: {flags}"] if unused else []


def exposed_checks(hidden: Sequence[str], settings: RunSettings) -> list[str]:
    top = Path(settings.top)
    paths = [str(path.relative_to(top)) for path in holdout.in_sight(hidden, top / settings.folder, top)]
    return [f"The agent can read what --holdout runs: {some_of(paths)}. Keep it outside the project."] if paths else []


def outline(settings: RunSettings, tasks: Sequence[Task]) -> list[str]:
    lines = [f"branch: {settings.branch or 'ralph/<id>'}{', in a new worktree' if settings.worktree else ''}"]
    lines += [f"verify: {command}" for command in settings.verify]
    lines += [f"protect: {glob}" for glob in settings.protect]
    for name, values in (("freeze", settings.freeze), ("copy", settings.copy), ("setup", settings.setup)):
        lines += [f"{name}: {value}" for value in values]
    lines += [f"holdout: {count(len(settings.holdout), 'hidden check')}"] if settings.holdout else []
    lines += ["review: each finished task, and the whole branch at the end"] if settings.review else []
    lines += [f"jobs: up to {settings.jobs} tasks at once"] if settings.jobs > 1 else []
    lines += [f"on fail: {settings.on_fail}"]
    first = backlog.choose([backlog.Entry(task) for task in tasks])
    for index, task in enumerate(tasks):
        facts = [task.progress, "optional" if task.optional else "", "first" if index == first else ""]
        facts += [f"priority {task.priority:g}"] if task.priority is not None else []
        facts += [f"after {need}" for need in task.needs] + [f"verify: {command}" for command in task.verify]
        lines.append(f"task: {task.name} [{', '.join(filter(None, facts))}]")
    return lines
