"""A task file: reading it, and changing marks in it and no other byte."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.text import Decoded, count, decode, one_line, read_bytes
from ralph.tasks.checkboxes import read_checkboxes
from ralph.tasks.markdown import LINE_END, Markdown
from ralph.tasks.matching import pair
from ralph.tasks.plan import read_plan
from ralph.tasks.prd import read_prd
from ralph.tasks.task import LocatedTask, Reading, Task

READER = 2
"""The version of the rules by which a file is read. A stored run keeps the one that it began with."""
_MOST_WARNINGS = 20


@dataclass(frozen=True)
class TaskFile:
    decoded: Decoded
    placed: Sequence[LocatedTask]
    branch: str | None
    warnings: Sequence[str]
    """About what may not be read as it is meant, such as a `verify` that is taken for prose."""
    unread: Sequence[int] = ()
    """The numbers of the lines that look like open tasks, and are not read as tasks. Each is among the warnings."""
    validation: Sequence[str] = ()
    """The commands that the plan names for checking all of the work."""

    @property
    def tasks(self) -> list[Task]:
        return [place.task for place in self.placed]

    def marked(self, known: Sequence[Task], wanted: Mapping[int, Task]) -> bytes:
        """The file, with each of the `known` tasks that is `wanted` otherwise marked so, wherever it is now."""
        places = ((self.placed[now], wanted.get(then)) for now, then in pair(known, self.tasks).items())
        edits = [edit for place, task in places if task for edit in place.edits(task)]
        text, parts, position = self.decoded.raw, [], 0
        for mark, typed in sorted(edits, key=lambda edit: edit[0].start):
            parts += [text[position : mark.start], mark.form.format(typed)]
            position = mark.end
        return replace(self.decoded, raw="".join([*parts, text[position:]])).data


def read_task_file(path: Path, reader: int = READER) -> TaskFile:
    return parse_tasks(read_bytes(path), str(path), reader)


@lru_cache(maxsize=1)  # a round reads the file several times
def parse_tasks(data: bytes, source: str, reader: int = READER) -> TaskFile:
    decoded = decode(data, source)
    found = _read(decoded.text, source, reader)
    line_at = _line_finder(decoded.text)
    unread = {
        line_at(start): f"this looks like an open task, but is not read as one: {why}" for start, why in found.unread
    }
    warnings = [
        *_listed(list(unread.items()), source, "--dry-run lists the tasks"),
        *_listed([(line_at(start), remark) for start, remark in found.remarks], source, "--dry-run shows the order"),
        *_listed(
            [(line_at(start), text) for start, text in _prose(found.placed)], source, "--dry-run lists what is run"
        ),
    ]
    if not found.placed:
        advice = "Write each as a line such as `- [ ] Add a test`, or give a prd.json."
        raise UsageError(f"{source} has no tasks. {warnings[0] if warnings else advice}")
    return TaskFile(decoded, found.placed, found.branch, warnings, list(unread), found.validation)


def _read(text: str, source: str, reader: int) -> Reading:
    if source.lower().endswith(".json") or re.match(r"\s*(\[\s*)?\{\s*\"", text):
        return read_prd(text, source, reader)
    if reader > 1 and source.lower().endswith((".yaml", ".yml")):
        return read_prd(text, source, reader, is_yaml=True)
    page = Markdown(text, source, reader)
    return read_plan(page) if reader > 1 else Reading(read_checkboxes(page))


def _line_finder(text: str) -> Callable[[int], int]:
    ends = array("l", (end.end() for end in LINE_END.finditer(text)))
    return lambda start: bisect_right(ends, start) + 1


def _prose(placed: Sequence[LocatedTask]) -> Iterator[tuple[int, str]]:
    for place in sorted(placed, key=lambda place: place.task.progress != "open"):
        for start in place.prose if place.task.progress != "cancelled" else ():
            name = one_line(place.task.name, 60)
            problem = f"this `verify` is read as prose, so it is not run and does not check “{name}”"
            yield start, f"{problem}. If it is a command, put it in backticks, with nothing around them"


def _listed(problems: Sequence[tuple[int, str]], source: str, advice: str) -> list[str]:
    warnings = [f"{source}, line {line}: {problem}." for line, problem in problems[:_MOST_WARNINGS]]
    if rest := problems[_MOST_WARNINGS:]:
        warnings.append(f"{source}: the same goes for {count(len(rest), 'more line')}. {advice}.")
    return warnings
