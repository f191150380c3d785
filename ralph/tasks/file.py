"""A task file: reading it, and changing marks in it and no other byte."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.text import Decoded, count, decode, newlines, one_line, read_bytes
from ralph.tasks.checkboxes import read_checkboxes
from ralph.tasks.matching import pair
from ralph.tasks.prd import read_prd
from ralph.tasks.task import LocatedTask, Task

READER = 2
"""The version of the rules by which a file is read. A stored run keeps the one that it began with."""
_MOST_WARNINGS = 20


@dataclass(frozen=True)
class TaskFile:
    decoded: Decoded
    placed: Sequence[LocatedTask]
    branch: str | None
    warnings: Sequence[str]
    """About each `verify` that is taken for prose, and so checks nothing."""
    unread: Sequence[int] = ()
    """The numbers of the lines that look like open tasks, and are not read as tasks. Each is among the warnings."""
    validation: Sequence[str] = ()
    """The commands that the plan names for checking all of the work."""

    @property
    def tasks(self) -> list[Task]:
        return [place.task for place in self.placed]

    def marked(self, known: Sequence[Task], wanted: Mapping[int, Task]) -> bytes:
        """The file, with each of the `known` tasks that is `wanted` otherwise marked so, wherever it is now."""
        text, parts, position = self.decoded.raw, [], 0
        for now, then in sorted(pair(known, self.tasks).items()):
            place, task = self.placed[now], wanted.get(then)
            if task and task.progress != place.task.progress:
                mark = place.ticked if task.progress == "done" else task.mark or place.unticked
                parts += [text[position : place.start], mark]
                position = place.end
        return replace(self.decoded, raw="".join([*parts, text[position:]])).data


def read_task_file(path: Path, reader: int = READER) -> TaskFile:
    return parse_tasks(read_bytes(path), str(path), reader)


@lru_cache(maxsize=1)  # a round reads the file several times
def parse_tasks(data: bytes, source: str, reader: int = READER) -> TaskFile:
    decoded, branch = decode(data, source), None
    if source.lower().endswith(".json") or re.match(r"\s*(\[\s*)?\{\s*\"", decoded.text):
        placed, branch = read_prd(decoded.text, source)
    else:
        placed = read_checkboxes(decoded.text, source)
    if not placed:
        raise UsageError(f"{source} has no tasks. Write each as a line such as `- [ ] Add a test`, or give a prd.json.")
    return TaskFile(decoded, placed, branch, _warnings(decoded.text, placed, source))


def _warnings(text: str, placed: Sequence[LocatedTask], source: str) -> list[str]:
    prose = [(start, place.task) for place in placed if place.task.progress != "cancelled" for start in place.prose]
    prose.sort(key=lambda found: found[1].progress != "open")
    warnings = []
    for start, task in prose[:_MOST_WARNINGS]:
        line = newlines(text[:start]).count("\n") + 1
        warnings.append(
            f"{source}, line {line}: this `verify` is read as prose, so it is not run and does not check "
            f"“{one_line(task.name, 60)}”. If it is a command, put it in backticks, with nothing around them."
        )
    if rest := prose[_MOST_WARNINGS:]:
        warnings.append(f"{source}: the same goes for {count(len(rest), 'more line')}. --dry-run lists what is run.")
    return warnings
