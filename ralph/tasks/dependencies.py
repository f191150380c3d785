"""`Depends on:` in a Markdown plan. It names tasks by label or title, or a heading with all the tasks under it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ralph.errors import UsageError
from ralph.system.text import one_line
from ralph.tasks.labels import Label, label_of
from ralph.tasks.markdown import BULLET, ITEM, Markdown

_WORDS = r"depends(?:[ _-]?(?:on|upon))?|blocked[ _-]by"
_LINE = re.compile(
    rf"[\s>]*+(?:{BULLET}\s++)?[*_]*+(?:{_WORDS}|(?P<noun>dependenc(?:y|ies)))[*_]*+\s?:(?P<text>.*)", re.I
)
_IN_TITLE = re.compile(rf"[(\[,;–—] ?[*_]*+(?:{_WORDS})\b:?([^()\[\]]*+)", re.I)
_REMARK = re.compile(r"\([^()]*+\)|[*`]")
_AND = re.compile(r"[,;&+，、]|\band\b")
_RANGE = re.compile(r" ?(?:[-–]|\.\.\.?|to |through ) ?(?=\w)")
_NOTHING = re.compile(r"[\W_]*+(?:$|(?:none|nothing|no|n/?a)\b)", re.I)


def stated(page: Markdown, first: int, below: Sequence[int]) -> Iterator[tuple[int, str, bool]]:
    """The line, what a task says there that it depends on, and whether that surely means tasks, not libraries."""
    for found in _IN_TITLE.finditer(page.lines[first]):
        yield first, found[1], False
    for number in below:
        if not page.is_hidden(number) and (line := _LINE.match(page.lines[number])):
            yield number, line["text"], not line["noun"]
            while not line["text"].strip(" *_") and _is_plain_item(page, number := number + 1):
                yield number, page.title(number), not line["noun"]


def _is_plain_item(page: Markdown, number: int) -> bool:
    line = page.lines[number] if number < len(page.lines) else ""
    return bool(ITEM.match(line)) and number not in page.boxes and not _LINE.match(line)


class Directory:
    """Finds the line of the task or heading that a text names."""

    def __init__(self, page: Markdown, tasks: Sequence[int], headings: Sequence[int]) -> None:
        self._page, self._tasks = page, tasks
        self._lines: dict[object, list[int]] = defaultdict(list)
        self._kinds: set[str] = set()
        for numbers in (tasks, headings):
            taken = set(self._lines)
            for number in numbers:
                label = label_of(title := page.title(number)) or _list_number(page.lines[number])
                names = {_plain(title), *((label.name, _plain(label.rest)) if label else ())}
                for name in names - taken - {""}:
                    self._lines[name].append(number)
                self._kinds |= {label.kind} if label and numbers is tasks else set()

    def named(self, text: str, task: int, line: int) -> list[int] | None:
        """None if the text is prose that names no task."""
        text = one_line(text)
        if whole := self._nearest(_plain(text), task):
            return whole
        if _NOTHING.match(text):
            return []
        found: list[int] = []
        kind = ""
        for part in _AND.split(_REMARK.sub("", text)):
            label = label_of(part)
            if titled := self._nearest(_plain(part), task):
                found += titled
            elif label and (found or not _is_amount(label)):
                kind = kind if label.typed[0].isdigit() else label.kind
                found += self._labelled(label._replace(kind=kind), task, line)
        return found or None

    def _labelled(self, label: Label, task: int, line: int) -> list[int]:
        found = self._nearest(label.name, task)
        is_elsewhere = len(self._tasks) == 1 or f"#{label.typed}" in self._page.lines[line]  # another file, or an issue
        if not found and label.kind in self._kinds and not (is_elsewhere or _is_amount(label)):
            raise UsageError(
                f"{self._page.source}, line {line + 1}: “{one_line(self._page.title(task), 60)}” depends on "
                f"{label.typed}, which is not in the plan. Correct that, or add the task."
            )
        if found and (dash := _RANGE.match(label.rest)) and (last := label_of(label.rest[dash.end() :])):
            for end in self._nearest((label.kind, last.number), task):
                between = self._tasks[bisect_left(self._tasks, found[0]) : bisect_left(self._tasks, end)]
                found += [number for number in (*between, end) if number != task]
        return found

    def _nearest(self, name: object, task: int) -> list[int]:
        """Where numbers start anew in each phase, the last one above the task is meant."""
        lines = self._lines.get(name, [])
        return lines[max(bisect_left(lines, task) - 1, 0) :][:1]


def _list_number(line: str) -> Label | None:
    """The 2 of `2. [ ] Export rows`."""
    item = ITEM.match(line)
    return label_of(item[0]) if item else None


def _is_amount(label: Label) -> bool:
    """As in "2 libraries"."""
    return label.typed[0].isdigit() and bool(re.match(r" +[a-z]", label.rest)) and not _RANGE.match(label.rest)


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
