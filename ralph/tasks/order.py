"""What a plan says about order, whatever its format: dependencies, sub-tasks and parallel groups."""

import graphlib
import math
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.system.text import clip
from ralph.tasks.task import PART_OF, Task

_LONGEST_CONTEXT = 3000


def ordered(tasks: Sequence[Task], groups: Sequence[float | None], source: str) -> list[Task]:
    """With what sub-tasks take from their parents, which must come first. `groups` has each task's parallel group."""
    given = _by_key(tasks, source)
    found: dict[str, Task] = {}
    result = []
    for task, stage in zip(tasks, _stages(groups), strict=True):
        task = replace(task, stage=stage, needs=tuple(need for need in task.needs if not _in_line(task, need, given)))
        if task.parent:
            task = _within(task, found[task.parent], given[task.parent].body)
        found[task.key] = task
        result.append(task)
    _check_cycles(result, source)
    return result


def parents(task: Task, tasks: Mapping[str, Task]) -> Iterator[str]:
    """Their keys, from the nearest."""
    seen = set()
    while task.parent in tasks and task.parent not in seen:
        seen.add(task.parent)
        yield task.parent
        task = tasks[task.parent]


def _by_key(tasks: Sequence[Task], source: str) -> dict[str, Task]:
    found: dict[str, Task] = {}
    for task in (task for task in tasks if task.key):
        if task.key in found:
            raise UsageError(f"{source}: two tasks have the id {task.key}. Give each its own.")
        found[task.key] = task
    for task in tasks:
        if unknown := [need for need in task.needs if need not in found]:
            problem = f"{task.key or task.title} depends on {unknown[0]}, but no task has that id"
            raise UsageError(f"{source}: {problem}. Correct the id, or add the task.")
    return found


def _in_line(task: Task, other: str, tasks: Mapping[str, Task]) -> bool:
    """Whether one is a part of the other. That settles their order."""
    return other in parents(task, tasks) or task.key in parents(tasks[other], tasks)


def _within(task: Task, parent: Task, about: str) -> Task:
    context = f"{PART_OF}{parent.name}\n{clip(about, _LONGEST_CONTEXT)}".rstrip()
    return replace(
        task,
        body=f"{task.body}\n\n{context}".lstrip("\n"),
        needs=tuple(dict.fromkeys(parent.needs + task.needs)),
        priority=parent.priority if task.priority is None else task.priority,
        optional=task.optional or parent.optional or parent.progress == "cancelled",
    )


def _stages(groups: Sequence[float | None]) -> list[int]:
    """Groups go by their number. A task in none goes alone, after the groups above it."""
    if all(group is None for group in groups):
        return [0] * len(groups)
    places, highest = [], -math.inf
    for position, group in enumerate(groups, 1):
        highest = highest if group is None else max(highest, group)
        places.append((highest, position) if group is None else (group, 0))
    stages = {place: stage for stage, place in enumerate(sorted(set(places)), 1)}
    return [stages[place] for place in places]


def _check_cycles(tasks: Sequence[Task], source: str) -> None:
    graph = graphlib.TopologicalSorter({task.key: task.needs for task in tasks if task.key})
    for task in tasks:
        if task.parent:
            graph.add(task.parent, task.key)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        raise UsageError(f"{source}: {' → '.join(error.args[1])} depend on each other. Break the cycle.") from None
