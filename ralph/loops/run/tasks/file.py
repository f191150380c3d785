"""A task file: reading it, and changing marks in it and no other byte."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ralph.errors import UsageError
from ralph.loops.run.tasks.backlog import pair
from ralph.loops.run.tasks.checkboxes import read_checkboxes
from ralph.loops.run.tasks.prd import read_prd
from ralph.loops.run.tasks.task import LocatedTask, Task
from ralph.system.text import Decoded, decode, read_bytes


@dataclass(frozen=True)
class TaskFile:
    decoded: Decoded
    placed: Sequence[LocatedTask]
    branch: str | None

    @property
    def tasks(self) -> list[Task]:
        return [place.task for place in self.placed]

    def marked(self, known: Sequence[Task], wanted: Mapping[int, Task]) -> bytes:
        """The file, with each of the `known` tasks that is `wanted` otherwise marked so, wherever it is now."""
        text = self.decoded.raw
        for now, then in sorted(pair(known, self.tasks).items(), reverse=True):
            place, task = self.placed[now], wanted.get(then)
            if task and task.progress != place.task.progress:
                mark = place.ticked if task.progress == "done" else task.mark or place.unticked
                text = text[: place.start] + mark + text[place.end :]
        return replace(self.decoded, raw=text).data


def read_task_file(path: Path) -> TaskFile:
    return parse_tasks(read_bytes(path), str(path))


def parse_tasks(data: bytes, source: str) -> TaskFile:
    decoded, branch = decode(data, source), None
    if source.lower().endswith(".json") or re.match(r"\s*(\[\s*)?\{\s*\"", decoded.text):
        placed, branch = read_prd(decoded.text, source)
    else:
        placed = read_checkboxes(decoded.text, source)
    if not placed:
        raise UsageError(f"{source} has no tasks. Write each as a line such as `- [ ] Add a test`, or give a prd.json.")
    return TaskFile(decoded, placed, branch)
