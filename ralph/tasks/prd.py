"""Tasks in a `prd.json` or in YAML: a list of objects, bare or under a name such as `userStories`."""

import json
import math
import re
from collections.abc import Container, Iterator
from typing import Any

from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.system.text import clip, encodable, one_line
from ralph.tasks.commands import command_in
from ralph.tasks.order import ordered
from ralph.tasks.task import LONGEST_BODY, LONGEST_TITLE, UNDER, LocatedTask, Mark, Progress, Reading, Task, check_count
from ralph.tasks.values import Value, json_root, yaml_root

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
_DEEPEST_UNREAD = 6
_YAML_MARK = re.compile(r"""(["']?)[\w -]*\1""")

Fields = dict[str, Value]


def read_prd(text: str, source: str, reader: int, *, is_yaml: bool = False) -> Reading:
    try:
        return _Prd(text, source, reader, is_yaml).read(yaml_root(text, source) if is_yaml else json_root(text))
    except json.JSONDecodeError as error:
        raise UsageError(f"{source}, line {error.lineno}: not valid JSON ({error.msg}). Fix the syntax.") from None
    except (RecursionError, ValueError, OverflowError):
        raise UsageError(f"{source} is nested too deeply or holds too long a number. Simplify it.") from None


class _Prd:
    def __init__(self, text: str, source: str, reader: int, is_yaml: bool) -> None:
        self._text, self._source, self._is_first_reader, self._is_yaml = text, source, reader == 1, is_yaml
        self._placed: list[LocatedTask] = []
        self._groups: list[float | None] = []
        self._starts: list[int] = []
        self._keys: set[str] = set()
        self._unread: list[tuple[int, str]] = []
        self._remarks: list[tuple[int, str]] = []

    def read(self, root: Value) -> Reading:
        fields = self._fields(root) if isinstance(root.value, dict) else {"tasks": root}
        lists = self._lists_to_read(fields)
        check_count(sum(len(listed.value) for listed in lists), self._source)
        for listed in lists:
            for item in listed.members():
                self._add(item, None, listed.key if len(lists) > 1 else "")
        if not self._is_first_reader:
            self._unread += _unread(root, {listed.start for listed in lists}, ())
        linked = [self._linked(place.task, at) for place, at in zip(self._placed, self._starts, strict=True)]
        tasks = ordered(linked, self._groups, self._source)
        branch = fields["branchname"].value if "branchname" in fields else None
        return Reading(
            [place.holding(task) for place, task in zip(self._placed, tasks, strict=True)],
            (branch.strip() or None) if isinstance(branch, str) else None,
            unread=sorted(self._unread),
            remarks=self._remarks,
        )

    def _lists_to_read(self, fields: Fields) -> list[Value]:
        lists = _lists(fields)
        if not (lists or self._is_first_reader) and (categories := _categories(fields)):
            return categories
        if not lists and not self._is_first_reader:  # Taskmaster has a list under each tag
            tags = sorted(fields.values(), key=lambda tag: tag.key != "master")
            lists = next(filter(None, (_lists(self._fields(tag)) for tag in tags if isinstance(tag.value, dict))), [])
        if len(lists) != 1:
            problem = f"has several lists ({', '.join(found.key for found in lists)})" if lists else "has no tasks"
            raise UsageError(f"{self._source} {problem}. Give one list, named userStories, features, stories or tasks.")
        return lists

    def _fields(self, parent: Value) -> Fields:
        fields: Fields = {}
        for member in parent.members():
            name = _plain(member.key)
            if name in fields and name in (*_LISTS, *_MARKS, *_NEEDS, "id", "priority", "verify"):
                raise self._wrong(member, f"`{one_line(member.key)}` is given twice. Keep one of them")
            fields[name] = member
        return fields

    def _add(self, item: Value, parent: Task | None, category: str) -> None:
        if not isinstance(item.value, dict):
            example = "- title: ..." if self._is_yaml else '{"title": "...", "passes": false}'
            raise self._wrong(item, f"a task must be an object, such as {example}")
        fields = self._fields(item)
        parts = None if self._is_first_reader else _sub_tasks(fields)
        place = self._task(item, fields, parts)
        task = self._as_part(place.task, parent, item.start) if parent else place.task
        if category:
            task = replace(task, body=f"{UNDER}{one_line(category, 120)}\n{task.body}")
        if not (task.key or self._is_first_reader):
            is_taken = task.title in self._keys
            task = replace(task, label=f"{task.title} ({len(self._placed) + 1})" if is_taken else task.title)
        self._placed.append(place.holding(task))
        self._starts.append(item.start)
        self._keys.add(task.key)
        self._groups.append(None if self._is_first_reader else self._group(_first(fields, "parallelgroup")))
        check_count(len(self._placed), self._source)
        for part in parts.members() if parts else ():
            self._add(part, task, category)

    def _as_part(self, task: Task, parent: Task, start: int) -> Task:
        """Taskmaster may give siblings one id, and leaves a sub-task pending when its parent is set to done."""
        name = task.id
        if name and not re.match(rf"{re.escape(parent.key)}[^\d]", name):
            name = f"{parent.key}.{name}"
        is_left = parent.progress == "done" and task.progress == "open" and not task.optional
        if is_left:
            why = f"it is a part of {one_line(parent.key, 60)}, which is done"
            self._unread.append((start, f"{why}. Reopen that task, or mark this one done"))
        is_taken = name in self._keys
        name, label = ("", f"{name} ({len(self._placed) + 1})") if is_taken else (name, "")
        return replace(task, id=name, label=label, parent=parent.key, optional=task.optional or is_left)

    def _task(self, item: Value, fields: Fields, parts: Value | None) -> LocatedTask:
        named, status = _first(fields, *_TITLES, "id"), next((fields[name] for name in _MARKS if name in fields), None)
        if named is None:
            raise self._wrong(item, "this task has no title, description or id. Give it one")
        mark = self._mark(item, status) if status else self._place_for_a_mark(item)
        others = (found for found in fields.values() if found is not status and found.value not in ("", []))
        rest = {found.key: list(map(_title, found.value)) if found is parts else found.value for found in others}
        # Indenting takes the square of the depth.
        is_simple = item.end - item.start <= 10 * LONGEST_BODY and _depth_at_most(rest, _DEEPEST_INDENTED)
        verify, optional = _first(fields, "verify"), fields["optional"].value if "optional" in fields else None
        commands = list(map(command_in, self._texts(verify)))
        task = Task(
            id=" ".join(self._texts(_first(fields, "id"))),
            title=one_line(str(named.value), LONGEST_TITLE),
            body=clip(encodable(json.dumps(rest, indent=2 if is_simple else None, ensure_ascii=False)), LONGEST_BODY),
            progress=mark.progress,
            mark=self._text[mark.start : mark.end],
            optional=str(optional).lower() in ("true", "yes") if self._is_yaml else optional is True,
            priority=self._priority(_first(fields, "priority")),
            needs=self._texts(_first(fields, *_NEEDS)),
            verify=tuple(filter(None, commands)),
        )
        prose = []
        if verify and None in commands:
            entries = verify.members() if isinstance(verify.value, list) else [verify]
            filled = (entry.start for entry in entries if str(entry.value).strip())
            prose = [start for start, command in zip(filled, commands, strict=True) if command is None]
        return LocatedTask(task, [mark], prose)

    def _mark(self, item: Value, status: Value) -> Mark:
        typed = self._text[status.start : status.end]
        if (progress := _progress(status.value)) is None:
            raise self._wrong(status, f"cannot tell whether {typed[:40]} means done. Use true or false")
        if self._is_yaml and not (_YAML_MARK.fullmatch(typed) and item.start < status.start <= item.end):
            problem = f"cannot tick `{status.key}`, because its value is shared or is not a plain word"
            raise self._wrong(status, f"{problem}. Give each task its own true or false")
        ticked, unticked = "true", "false"
        if _plain(status.key) == "status":
            quote = '"' if not self._is_yaml or typed.startswith('"') else "'" if typed.startswith("'") else ""
            ticked, unticked = f"{quote}done{quote}", f"{quote}pending{quote}"
        return Mark(status.start, status.end, progress, ticked, unticked, "{}" if typed else " {}")

    def _place_for_a_mark(self, item: Value) -> Mark:
        text, start = self._text, item.start
        if text[start] == "{":
            form = "completed: {}, " if self._is_yaml else '"passes": {}, '
            return Mark(start + 1, start + 1, "open", "true", "false", form)
        if text[start] in "&!":
            raise self._wrong(item, "cannot add a mark to a task with an anchor or tag. Add `completed: false`")
        above = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
        newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        return Mark(start, start, "open", "true", "false", f"completed: {{}}{newline}{' ' * (start - above)}")

    def _linked(self, task: Task, start: int) -> Task:
        """Taskmaster's sub-task 3.2 calls its sibling `1` or `3.1`. Its plans often name one that is long gone."""
        if not task.parent:
            return task
        needs = [sibling if (sibling := f"{task.parent}.{need}") in self._keys else need for need in task.needs]
        for need in needs if task.progress == "open" else ():
            if need not in self._keys:
                self._remarks.append(
                    (start, f"{task.key} depends on {need}, but no task has that id, so this is ignored")
                )
        return replace(task, needs=tuple(need for need in needs if need in self._keys and need != task.key))

    def _texts(self, found: Value | None) -> tuple[str, ...]:
        values = [] if found is None else found.value if isinstance(found.value, list) else [found.value]
        if found and not all(type(value) in (str, int, float) and "\0" not in str(value) for value in values):
            raise self._wrong(found, f"`{one_line(found.key)}` must be text, or a list of texts")
        if found and not self._is_first_reader and float in map(type, values):
            values = list(map(self._as_typed, found.members() if isinstance(found.value, list) else [found]))
        return tuple(filter(None, (encodable(str(value)).strip() for value in values)))

    def _as_typed(self, found: Value) -> object:
        """As an id, 3.10 is not 3.1, but 3.0 is 3."""
        return self._text[found.start : found.end].removesuffix(".0") if type(found.value) is float else found.value

    def _priority(self, found: Value | None) -> float | None:
        """Lower comes first."""
        if found is None:
            return None
        word = str(found.value).strip().lower()
        if word in _PRIORITIES:
            return float(_PRIORITIES[word])
        if (number := _number(word.removeprefix("p"))) is None:
            raise self._wrong(found, f"cannot rank the priority {one_line(word, 40)}. Use a number; 1 comes first")
        return number

    def _group(self, found: Value | None) -> float | None:
        """As in ralphy, 0 stands for none."""
        number = _number(str(found.value).strip()) if found else 0
        if found and number is None:
            raise self._wrong(
                found, f"cannot order the group {one_line(str(found.value), 40)}. Use a number; 1 comes first"
            )
        return number or None

    def _wrong(self, found: Value, problem: str) -> UsageError:
        line = self._text.count("\n", 0, found.start) + 1
        return UsageError(f"{self._source}, line {line}: {problem}.")


def _lists(fields: Fields) -> list[Value]:
    named = (fields[name] for name in _LISTS if name in fields)
    return [found for found in named if isinstance(found.value, list) and found.value]


def _categories(fields: Fields) -> list[Value]:
    """ralphy's `tasks` may hold a list under each name, such as `setup` and `testing`."""
    named = (fields[name] for name in _LISTS if name in fields and isinstance(fields[name].value, dict))
    lists = (member for found in named for member in found.members() if isinstance(member.value, list))
    return [found for found in lists if found.value]


def _first(fields: Fields, *names: str) -> Value | None:
    return next((fields[name] for name in names if name in fields and fields[name].value not in (None, "")), None)


def _sub_tasks(fields: Fields) -> Value | None:
    """Unless each has a title and a mark, they are steps, and stay in the task's text."""
    found = _first(fields, "subtasks", "tasks")
    return found if found and isinstance(found.value, list) and found.value and all(map(_state, found.value)) else None


def _unread(parent: Value, read: Container[int], path: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The open tasks in every list but those that start at one of these places."""
    if parent.start in read or not isinstance(parent.value, dict | list) or len(path) > _DEEPEST_UNREAD:
        return
    for member in parent.members():
        if isinstance(parent.value, list) and _state(member.value) == "open":
            where = one_line(".".join(filter(None, path)), 60)
            yield (
                member.start,
                f"it is in `{where}`, and a run reads only one list. Move that list to a file of its own",
            )
        else:
            yield from _unread(member, read, (*path, member.key))


def _title(item: Any) -> Any:
    fields = {_plain(key): value for key, value in item.items()} if isinstance(item, dict) else {}
    return next((fields[name] for name in (*_TITLES, "id") if fields.get(name) not in (None, "")), None)


def _state(item: Any) -> Progress | None:
    """None for what does not look like a task. A mark that says nothing known counts as open."""
    marks = [value for key, value in item.items() if _plain(key) in _MARKS] if _title(item) is not None else []
    return (_progress(marks[0]) or "open") if marks else None


def _progress(mark: Any) -> Progress | None:
    return _PROGRESS.get(_plain(str(mark)))


def _number(word: str) -> float | None:
    is_number = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", word) and math.isfinite(float(word))
    return float(word) if is_number else None


def _depth_at_most(value: Any, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(depth > 0 and _depth_at_most(member, depth - 1) for member in inner)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())
