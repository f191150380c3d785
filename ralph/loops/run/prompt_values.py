"""What the agent is told: the values of the `work` template, and the lessons that ralph draws itself."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ralph.loops.run import backlog
from ralph.loops.run.backlog import Entry
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import State
from ralph.system.text import encodable, one_line

LESSONS = {
    "false-done": "Run the verify commands yourself, and see them pass, before you claim that the work is complete.",
    "weakened-check": "Never loosen the tests, their settings or their scripts. Make the code pass them as they are.",
    "protected-file": "Leave protected files as they are. Make the checks pass by changing the code that they check.",
    "task-dropped": "Never delete or cancel an open task. If it cannot be done, say that you are blocked, and why.",
    "task-file-broken": "Keep the task file in place and valid. Change only what you must in it.",
    "files-wiped": "Never run git clean, git reset --hard or git stash, and never delete files that are not yours.",
    "over-broad-commit": "If you commit, name your own files. Never use git add -A, git add . or git commit -a.",
    "left-branch": "Stay on the branch that is checked out, and never amend, rebase or reset its commits.",
}


def values(
    settings: RunSettings, state: State, prompt: str, entries: Sequence[Entry], current: int | None
) -> dict[str, Any]:
    entry = None if current is None else entries[current]
    others = [entries[index].task.name for index in backlog.required(entries) if index != current]
    here = Path(settings.top, settings.folder)
    tasks = Path(settings.tasks or "")
    return {
        "prompt": prompt.removesuffix("\n"),
        "task": entry and {"name": entry.task.name, "body": entry.task.body, "missing": entry.missing},
        "task_file": encodable(_from(here, tasks, Path(settings.top))) if settings.tasks else "",
        "other_tasks": len(others),
        "alongside": [],
        "verify": [*settings.verify, *(entry.task.verify if entry else ())],
        "protect": _as_typed(settings.protect, settings.folder),
        "freeze": _as_typed(settings.freeze, settings.folder),
        "guarded": settings.guarded,
        "failure": state.failure,
        "remarks": [*state.remarks, *_standing(state, entry)],
        "recent": state.recent,
        "promise": settings.promise,
    }


def _standing(state: State, entry: Entry | None) -> Iterator[str]:
    """What holds for more than one round. As remarks, these also reach a prompt that the user has overridden."""
    for command in state.old_failures:
        yield (
            f"`{one_line(command, 200)}` already failed before the first round. Nothing counts as done until it "
            "passes. If mending it is no part of the work, say that you are blocked, and name the command."
        )
    if entry and entry.earlier:
        yield entry.earlier
    if state.review and state.review.findings:
        yield (
            "A reviewer refused the last claim, for the reasons below. Mend each one, or say in your final message "
            "why it is mistaken. Then claim again."
        )
        yield from (f"Finding: {finding}" for finding in state.review.findings)


def _as_typed(globs: Sequence[str], folder: str) -> list[str]:
    return [glob.removeprefix(f"{folder}/").removeprefix("**/") for glob in globs]


def _from(folder: Path, path: Path, top: Path) -> str:
    """Relative inside the project, since the agent may be in another work tree of it."""
    return os.path.relpath(path, folder) if path.is_relative_to(top) else str(path)
