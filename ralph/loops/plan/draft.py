"""A plan as the agent gives it, and the rules that it must keep."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from pathlib import PurePosixPath

import msgspec

from ralph.system.text import one_line

MOST_TASKS = 40
_LONGEST_TITLE = 120
_LONGEST_COMMAND = 1000
_ALWAYS_PASSES = re.compile(r"(?:.*(?:\|\||;) *)?(?:true|:|exit 0)|echo\b[^|&;]*")


class DraftTask(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    title: str
    summary: str = ""
    files: list[str]
    description: str
    depends_on: list[int]
    criteria: list[str]
    verify: str

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(str(PurePosixPath(name.strip())) for name in self.files))


class Draft(msgspec.Struct, frozen=True, kw_only=True):
    title: str
    goal: str
    assumptions: list[str] = []
    validation: list[str]
    tasks: list[DraftTask]

    @property
    def commands(self) -> list[str]:
        """The validation commands, each once."""
        return list(dict.fromkeys(command.strip() for command in self.validation))


def faults_of(draft: Draft, new_files: Collection[str], *, has_tests: bool) -> list[str]:
    """Each says what to change. `new_files` are those that the tasks name and the project lacks."""
    if not 0 < len(draft.tasks) <= MOST_TASKS:
        return [f"A plan needs 1 to {MOST_TASKS} tasks, not {len(draft.tasks)}."]
    if [task.number for task in draft.tasks] != list(range(1, len(draft.tasks) + 1)):
        return ["Number the tasks 1, 2, 3 and so on, in the order of the list."]
    faults = [*_title_faults(draft.title, "The plan")]
    if not one_line(draft.goal):
        faults.append("The plan's `goal` is empty.")
    if has_tests and not draft.validation:
        faults.append("The project has tests, so `validation` needs the command that runs them.")
    for command in draft.commands:
        faults += _command_faults(command, "A validation command")
    for task in draft.tasks:
        faults += _task_faults(task, draft)
    return [*faults, *_clashes(draft.tasks, new_files)]


def _task_faults(task: DraftTask, draft: Draft) -> Iterator[str]:
    name, earlier, verify = f"Task {task.number}", draft.tasks[: task.number - 1], task.verify.strip()
    yield from _title_faults(task.title, name)
    for field, texts in (("description", [task.description]), ("files", task.files), ("criteria", task.criteria)):
        if not (texts and all(map(one_line, texts))):
            yield f"{name} has nothing in `{field}`, or a blank entry there."
    for path in map(PurePosixPath, task.paths):
        if path.is_absolute() or ".." in path.parts:
            yield f"{name} changes {one_line(str(path), 200)}. Give a path inside the project, from its top."
    for needed in dict.fromkeys(task.depends_on):
        if not 0 < needed < task.number:
            yield f"{name} depends on task {needed}, which does not come before it. Name only earlier tasks."
    if twin := next((one for one in earlier if one_line(one.title) == one_line(task.title)), None):
        yield f"{name} has the title of task {twin.number}. Give each task its own."
    yield from _command_faults(verify, f"The `verify` of task {task.number}")
    if verify and verify in [*draft.commands, *(one.verify.strip() for one in earlier)]:
        yield (
            f"The `verify` of task {task.number} is also a validation command or that of an earlier task, so it "
            "passes before the task is done. Give one that only this task's work can make pass."
        )


def _title_faults(title: str, owner: str) -> Iterator[str]:
    if not 0 < len(one_line(title)) <= _LONGEST_TITLE:
        yield f"{owner} needs a `title` of 1 to {_LONGEST_TITLE} characters."


def _command_faults(command: str, what: str) -> Iterator[str]:
    """The user approves a command by reading it, so it may hold nothing that cannot be seen."""
    if not (0 < len(command) <= _LONGEST_COMMAND and command.isprintable()):
        yield f"{what} must be one line of 1 to {_LONGEST_COMMAND:,} characters, with no tab or control character."
    elif command.startswith("`"):
        yield f"{what} starts with a backtick. Give the bare command."
    elif _ALWAYS_PASSES.fullmatch(command):
        yield f"{what} cannot fail: {command}. Give one that exits non-zero when the work is wrong."


def _clashes(tasks: Sequence[DraftTask], new_files: Collection[str]) -> Iterator[str]:
    """Two tasks that create one file side by side are sure to conflict. One fault for each such file."""
    before: dict[int, set[int]] = {}
    for task in tasks:
        before[task.number] = {*task.depends_on, *(n for needed in task.depends_on for n in before.get(needed, ()))}
    named = Counter(path for task in tasks for path in task.paths if path in new_files)
    for path in (path for path, times in named.items() if times > 1):
        for first, second in combinations([task.number for task in tasks if path in task.paths], 2):
            if first not in before[second]:
                yield (
                    f"Tasks {first} and {second} both write the new file {one_line(path, 200)}, and may run at the "
                    "same time. Give each a file of its own, or make the later depend on the earlier."
                )
                break
