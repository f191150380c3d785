"""Tasks in a `prd.json`: a list of objects, bare or under a name such as `userStories`."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from ralph.errors import UsageError
from ralph.system.text import clip, encodable, one_line
from ralph.tasks.commands import command_in
from ralph.tasks.order import ordered
from ralph.tasks.task import LONGEST_BODY, LONGEST_TITLE, LocatedTask, Mark, Progress, Reading, Task, check_count

_LISTS = ("userstories", "features", "stories", "tasks")
_TITLES = ("title", "name", "description", "task", "story", "summary", "text")
_MARKS = ("passes", "passed", "done", "completed", "complete", "status")
_NEEDS = ("dependencies", "dependson", "blockedby", "deps")
_PROGRESS: dict[str, Progress] = {
    **dict.fromkeys(("true", "yes", "1", "done", "completed", "complete", "passed", "passing", "closed"), "done"),
    **dict.fromkeys(("false", "no", "0", "none", "", "open", "pending", "todo", "notstarted", "inprogress"), "open"),
    **dict.fromkeys(("failing", "failed", "blocked", "review", "ready", "new"), "open"),
    **dict.fromkeys(("cancelled", "canceled", "skipped", "deferred", "wontfix"), "cancelled"),
}
_PRIORITIES = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}
_DEEPEST_INDENTED = 5
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class _Value:
    key: str
    value: Any
    start: int
    end: int


def read_prd(text: str, source: str) -> Reading:
    try:
        root = _Value("", _DECODER.decode(text), len(text) - len(text.lstrip()), len(text))
        fields = _fields(text, root, source) if isinstance(root.value, dict) else {"tasks": root}
        lists = [fields[name] for name in _LISTS if name in fields and isinstance(fields[name].value, list)]
        if len(lists := [found for found in lists if found.value]) != 1:
            problem = f"has several lists ({', '.join(found.key for found in lists)})" if lists else "has no tasks"
            raise UsageError(f"{source} {problem}. Give one list, named userStories, features, stories or tasks.")
        check_count(len(lists[0].value), source)
        placed = [_task(text, item, source) for item in _members(text, lists[0])]
    except json.JSONDecodeError as error:
        raise UsageError(f"{source}, line {error.lineno}: not valid JSON ({error.msg}). Put that right.") from None
    except (RecursionError, ValueError, OverflowError):
        raise UsageError(f"{source} is nested too deeply or holds too long a number. Simplify it.") from None
    ordered([place.task for place in placed], [None] * len(placed), source)
    branch = fields["branchname"].value if "branchname" in fields else None
    return Reading(placed, (branch.strip() or None) if isinstance(branch, str) else None)


def _members(text: str, parent: _Value) -> Iterator[_Value]:
    """The values in an object or list that is known to be valid, each with its place."""
    position = parent.start + 1
    for index in count():
        if text[position := _skip(text, position)] in "]}":
            return
        key = ""
        if isinstance(parent.value, dict):
            key, position = _DECODER.raw_decode(text, position)
        end = _DECODER.raw_decode(text, position := _skip(text, position))[1]
        # The parent's copy of the value, so that a large one is not held once for each level.
        yield _Value(key, parent.value[key if isinstance(parent.value, dict) else index], position, end)
        position = end


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _fields(text: str, parent: _Value, source: str) -> dict[str, _Value]:
    fields: dict[str, _Value] = {}
    for member in _members(text, parent):
        if (name := _plain(member.key)) in fields and name in (*_LISTS, *_MARKS, *_NEEDS, "id", "priority", "verify"):
            raise _wrong(text, member, source, f"`{one_line(member.key)}` is given twice. Keep one of them")
        fields[name] = member
    return fields


def _task(text: str, item: _Value, source: str) -> LocatedTask:
    if not isinstance(item.value, dict):
        raise _wrong(text, item, source, 'a task must be an object, such as {"title": "...", "passes": false}')
    fields = _fields(text, item, source)

    def first(*names: str) -> _Value | None:
        return next((fields[name] for name in names if name in fields and fields[name].value not in (None, "")), None)

    def texts(found: _Value | None) -> tuple[str, ...]:
        values = [] if found is None else found.value if isinstance(found.value, list) else [found.value]
        if found and not all(type(value) in (str, int, float) and "\0" not in str(value) for value in values):
            raise _wrong(text, found, source, f"`{one_line(found.key)}` must be text, or a list of texts")
        return tuple(filter(None, (encodable(str(value)).strip() for value in values)))

    named, mark = first(*_TITLES, "id"), next((fields[name] for name in _MARKS if name in fields), None)
    if named is None:
        raise _wrong(text, item, source, "this task has no title, description or id. Give it one")
    if mark and _plain(str(mark.value)) not in _PROGRESS:
        raise _wrong(
            text, mark, source, f"cannot tell if {text[mark.start : mark.end][:40]} is done. Use true or false"
        )
    rest = {found.key: found.value for found in fields.values() if found is not mark and found.value not in ("", [])}
    # Indenting takes the square of the depth.
    is_simple = item.end - item.start <= 10 * LONGEST_BODY and _depth_at_most(rest, _DEEPEST_INDENTED)
    verify = first("verify")
    commands = list(map(command_in, texts(verify)))
    task = Task(
        id=" ".join(texts(first("id"))),
        title=one_line(str(named.value), LONGEST_TITLE),
        body=clip(encodable(json.dumps(rest, indent=2 if is_simple else None, ensure_ascii=False)), LONGEST_BODY),
        progress=_PROGRESS[_plain(str(mark.value))] if mark else "open",
        mark=text[mark.start : mark.end] if mark else "",
        optional="optional" in fields and fields["optional"].value is True,
        priority=_priority(text, first("priority"), source),
        needs=texts(first(*_NEEDS)),
        verify=tuple(filter(None, commands)),
    )
    prose = []
    if verify and None in commands:
        entries = _members(text, verify) if isinstance(verify.value, list) else [verify]
        filled = (entry.start for entry in entries if str(entry.value).strip())
        prose = [start for start, command in zip(filled, commands, strict=True) if command is None]
    if mark is None:
        return LocatedTask(task, [Mark(item.start + 1, item.start + 1, "open", '"passes": true, ', "")], prose)
    if _plain(mark.key) == "status":
        return LocatedTask(task, [Mark(mark.start, mark.end, task.progress, '"done"', '"pending"')], prose)
    return LocatedTask(task, [Mark(mark.start, mark.end, task.progress, "true", "false")], prose)


def _depth_at_most(value: Any, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(depth > 0 and _depth_at_most(member, depth - 1) for member in inner)


def _priority(text: str, found: _Value | None, source: str) -> float | None:
    """Lower comes first."""
    if found is None:
        return None
    word = str(found.value).strip().lower()
    if word in _PRIORITIES:
        return float(_PRIORITIES[word])
    if re.fullmatch(r"p?-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", word) and math.isfinite(number := float(word.lstrip("p"))):
        return number
    raise _wrong(text, found, source, f"cannot rank the priority {one_line(word, 40)}. Use a number; 1 comes first")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _wrong(text: str, found: _Value, source: str, problem: str) -> UsageError:
    line = text.count("\n", 0, found.start) + 1
    return UsageError(f"{source}, line {line}: {problem}.")
