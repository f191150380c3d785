"""The tasks as ralph counts them. Edits between rounds are the user's and are believed; those in a round are not."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from ralph.tasks.matching import pair
from ralph.tasks.order import parents
from ralph.tasks.task import Task

MOST_FAILURES = 3
_UNTICKED = "This task was ticked, and the user has unticked it. Find out what is wrong or missing, and do it again."


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    task: Task
    """With the progress, the commands and the `optional` that count."""
    seen: Task | None = None
    """As the file last had it, if an agent changed what it may not."""
    missing: bool = False
    failures: int = 0
    parked: str = ""
    """Why, if it is."""
    earlier: str = ""
    """What the agent should know of an earlier try at it."""

    @property
    def is_open(self) -> bool:
        return self.task.progress == "open"


@dataclass(frozen=True)
class Observed:
    """The backlog after an agent's turn, before any tick is believed. Tasks in the file come first, in its order."""

    entries: list[Entry]
    current: int | None
    ticked: list[int]
    dropped: list[str]
    """Open tasks that the agent deleted or cancelled."""
    unheeded: list[str]
    """Tasks whose verify command the agent wrote or changed."""


def adopt(entries: Sequence[Entry], tasks: Sequence[Task], *, tell: bool = False) -> list[Entry]:
    """Take on the file as the user left it. With `tell`, the agent hears of a task that they have unticked."""
    pairs, adopted = pair([entry.seen or entry.task for entry in entries], tasks), []
    for index, task in enumerate(tasks):
        old = entries[pairs[index]] if index in pairs else Entry(task)
        seen = old.seen or old.task
        kept = {
            name: getattr(old.task, name)
            for name in ("verify", "optional")
            if getattr(task, name) == getattr(seen, name)
        }
        if tell and old.task.progress == "done" and task.progress == "open":
            old = replace(old, failures=0, earlier=_UNTICKED)
        adopted.append(_entry(old, replace(task, **kept), task))
    paired = set(pairs.values())
    return adopted + [entry for index, entry in enumerate(entries) if entry.missing and index not in paired]


def observe(entries: Sequence[Entry], tasks: Sequence[Task], current: int | None) -> Observed:
    pairs = pair([entry.seen or entry.task for entry in entries], tasks)
    after, ticked, dropped, unheeded = [], [], [], []
    for index, task in enumerate(tasks):
        new = Entry(replace(task, verify=(), **({"progress": "open", "mark": ""} if task.progress == "done" else {})))
        old = entries[pairs[index]] if index in pairs else new
        counted = replace(task, verify=old.task.verify, optional=old.task.optional)
        if task.progress != "open" and task.progress != old.task.progress:
            counted = replace(counted, progress=old.task.progress, mark=old.task.mark)
            if task.progress == "done":
                ticked.append(index)
            elif old.is_open:
                dropped.append(task.name)
        if task.verify != (old.seen or old.task).verify:
            unheeded.append(task.name)
        after.append(_entry(old, counted, task))
    moved = {old_index: index for index, old_index in pairs.items()}
    for index, entry in enumerate(entries):
        if index not in moved:
            moved[index] = len(after)
            after.append(replace(entry, missing=True))
            dropped += [entry.task.name] if entry.is_open and not entry.missing else []
    return Observed(after, None if current is None else moved[current], ticked, dropped, unheeded)


def required(entries: Sequence[Entry]) -> list[int]:
    """The open tasks that block completion, with any optional ones that they depend on."""
    by_id = {entry.task.key: index for index, entry in enumerate(entries) if entry.is_open}
    found = [index for index, entry in enumerate(entries) if entry.is_open and not entry.task.optional]
    known = set(found)
    for index in found:
        for need in entries[index].task.needs:
            if need in by_id and by_id[need] not in known:
                known.add(by_id[need])
                found.append(by_id[need])
    return sorted(found)


def ready(entries: Sequence[Entry]) -> list[int]:
    """The tasks that wait for no dependency, sub-task or earlier stage: by priority, then file order."""
    tasks = {entry.task.key: entry.task for entry in entries if entry.task.key}
    waiting, needed = {entry.task.key for entry in entries if entry.is_open}, required(entries)
    unfinished = {parent for index in needed for parent in parents(entries[index].task, tasks)}
    free = [i for i in needed if not entries[i].parked and waiting.isdisjoint(entries[i].task.needs)]
    free = [index for index in free if entries[index].task.key not in unfinished]
    stage = min((entries[index].task.stage for index in free), default=0)
    found = [index for index in free if entries[index].task.stage == stage]
    return sorted(found, key=lambda i: (entries[i].task.priority is None, entries[i].task.priority or 0))


def choose(entries: Sequence[Entry]) -> int | None:
    return next(iter(ready(entries)), None)


def unpark(entries: Sequence[Entry]) -> list[Entry]:
    return [replace(entry, parked="", failures=0) for entry in entries]


def counts(entries: Sequence[Entry]) -> dict[str, int]:
    """Optional tasks count only once they are done."""
    parked = [bool(entries[index].parked) for index in required(entries)]
    done = sum(entry.task.progress == "done" for entry in entries)
    return {"done": done, "open": parked.count(False), "parked": parked.count(True)}


def _entry(old: Entry, counted: Task, in_file: Task) -> Entry:
    differs = (counted.verify, counted.optional) != (in_file.verify, in_file.optional)
    parked = old.parked if counted.progress == "open" else ""
    return Entry(
        counted,
        in_file if differs else None,
        False,
        old.failures,
        parked,
        old.earlier if counted.progress == "open" else "",
    )
