"""A Markdown plan as a whole: which sections and checkboxes are its tasks, and how they stand to each other."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from ralph.system.text import one_line
from ralph.tasks.checkboxes import checkbox, lines_below, optional_lines, verify_lines
from ralph.tasks.dependencies import Directory, stated
from ralph.tasks.labels import label_of
from ralph.tasks.legends import defined_marks, sample_boxes
from ralph.tasks.markdown import CAPTION, ITEM, Markdown, indent
from ralph.tasks.order import ordered
from ralph.tasks.phases import NOT_WORK, Phases
from ralph.tasks.sections import (
    Section,
    find_sections,
    has_boxes,
    is_starred,
    section_task,
    section_text,
    task_headings,
    tasks_without_boxes,
)
from ralph.tasks.task import UNDER, LocatedTask, Reading, Task
from ralph.tasks.unread import unread_lines
from ralph.tasks.validation import validation_commands

_OUTSIDE = "it is outside the plan's Task sections. Move it into one, or tick it yourself"
_NO_BOX = "it has no checkbox, though other phases do. Start each line of work in it with `- [ ]`"
_PARALLEL = re.compile(r".{0,40}\[P\]")
_DEEPEST = 12


def read_plan(page: Markdown) -> Reading:
    return _Plan(page).read()


class _Plan:
    """It knows each task by the number of its first line."""

    def __init__(self, page: Markdown) -> None:
        for number in sample_boxes(page):
            del page.boxes[number]
        page.meanings |= defined_marks(page)
        named = task_headings(page)
        phases = Phases(page, find_sections(page, named))
        numbered = phases.as_tasks()
        self._page, self._optional, self._sections = page, optional_lines(page), find_sections(page, named | numbered)
        self._above = _ancestors(page, {*page.boxes, *(section.first for section in self._sections)})
        self._without_boxes = list(tasks_without_boxes(page, self._sections))
        self._placed: dict[int, LocatedTask] = {}
        self._below: dict[int, Sequence[int]] = {}
        self._unread = dict(unread_lines(page)) | dict.fromkeys(() if numbered else phases.without_boxes(), _NO_BOX)
        self._remarks: list[tuple[int, str]] = []

    def read(self) -> Reading:
        page = self._page
        in_sections = self._read_sections()
        self._read_boxes([number for number in page.boxes if number not in in_sections])
        in_sections |= self._read_sections_without_boxes()
        numbers = sorted(self._placed)
        tasks = ordered(list(self._linked(numbers)), self._groups(numbers), page.source)
        placed = [self._placed[n].holding(self._with_headings(n, task)) for n, task in zip(numbers, tasks, strict=True)]
        unread = list(self._missed(tasks))
        validation = validation_commands(page, in_sections)
        return Reading(placed, unread=sorted(unread), remarks=self._remarks, validation=validation)

    def _missed(self, tasks: Sequence[Task]) -> Iterator[tuple[int, str]]:
        """But for what is optional, and for a mention of a task that is read."""
        page, names = self._page, {label.name for task in tasks if (label := label_of(task.title))}
        for number, why in self._unread.items():
            is_mention = (
                page.level(number) == CAPTION and (label := label_of(page.title(number))) and label.name in names
            )
            if not (self._optional[number] or is_mention):
                yield page.starts[number], why

    def _read_sections(self) -> set[int]:
        """Returns their lines."""
        for section in self._sections:
            if has_boxes(self._page, section):
                self._add_section(section)
        return {number for first, lines in self._below.items() for number in (first, *lines)}

    def _read_boxes(self, numbers: Sequence[int]) -> None:
        page = self._page
        has_sections = bool(self._placed or self._without_boxes)
        for number in numbers:
            below, title = lines_below(page, number), page.title(number)
            if starred := is_starred(page, number):
                title = title.partition(" ")[2]
            title = title or next((page.title(line) for line, _ in page.visible(below)), "")
            if title and has_sections and self._is_no_work(number):
                self._unread |= {number: _OUTSIDE} if page.mark(number).progress == "open" else {}
            elif title:
                self._placed[number] = checkbox(page, number, title, optional=starred or bool(self._optional[number]))
                self._below[number] = below

    def _is_no_work(self, number: int) -> bool:
        headings = [line for line in self._above[number] if self._page.level(line) > 1]
        return any(NOT_WORK.search(self._page.lines[line]) for line in headings)

    def _read_sections_without_boxes(self) -> set[int]:
        """One with the label of a checkbox holds the details of that task. Returns their lines."""
        page = self._page
        boxes = {label.typed: n for n in self._placed if not page.kinds[n] and (label := label_of(page.title(n)))}
        for section in self._without_boxes:
            label = label_of(page.title(section.first))
            if label and label.typed in boxes:
                self._add_details(boxes.pop(label.typed), section)
            else:
                self._add_section(section)
        return {number for section in self._without_boxes for number in section.lines}

    def _add_section(self, section: Section) -> None:
        self._placed[section.first] = section_task(self._page, section, optional=bool(self._optional[section.first]))
        self._below[section.first] = section.lines

    def _add_details(self, number: int, section: Section) -> None:
        page, place = self._page, self._placed[number]
        self._below[number] = [*self._below[number], *section.lines]
        commands, prose = verify_lines(page, self._below[number])
        body = "\n".join(filter(None, [place.task.body, page.lines[section.first], section_text(page, section)]))
        self._placed[number] = LocatedTask(replace(place.task, body=body, verify=commands), place.marks, prose)

    def _linked(self, numbers: Sequence[int]) -> Iterator[Task]:
        """The tasks, with their labels, parents and dependencies."""
        page, keys, parents = self._page, self._keys(numbers), self._parents(numbers)
        under: dict[int, list[int]] = defaultdict(list)
        for number in numbers:
            for line in self._above[number]:
                under[line].append(number)
        said = {number: list(stated(page, number, self._below[number])) for number in numbers}
        directory = Directory(page, numbers, sorted(under.keys() - keys.keys())) if any(said.values()) else None
        for number in numbers:
            needs: list[int] = []
            for line, text, is_order in said[number]:
                named = directory.named(text, number, line) if directory else []
                if named is None and is_order and self._placed[number].task.progress == "open":
                    remark = f"“{one_line(text.strip('*_ '), 60)}” names no task, so this dependency is ignored"
                    self._remarks.append((page.starts[line], f"{remark}. Name a task by its number or whole title"))
                for other in named or ():
                    needs += [other] if other in keys else [task for task in under[other] if task < number]
            yield replace(
                self._placed[number].task,
                label=keys[number],
                parent=keys[parents[number]] if number in parents else "",
                needs=tuple(keys[need] for need in dict.fromkeys(needs)),
            )

    def _keys(self, numbers: Sequence[int]) -> dict[int, str]:
        keys, used = {}, Counter[str]()
        for number in numbers:
            label = label_of(title := self._placed[number].task.title)
            used[key := label.typed if label else one_line(title, 60)] += 1
            keys[number] = key if used[key] == 1 else f"{key}  ({used[key]})"  # no title has two spaces
        return keys

    def _parents(self, numbers: Sequence[int]) -> dict[int, int]:
        """A task is a part of the one that it is nested in, and `2.1` is a part of a `2` above it."""
        found: dict[int, int] = {}
        labelled: dict[tuple[str, str], int] = {}
        for number in numbers:
            around = [line for line in self._above[number] if line in self._placed]
            if label := label_of(self._placed[number].task.title):
                whole = labelled.get((label.kind, label.number.rpartition(".")[0]))
                if whole is not None and not around and self._above[whole] == self._above[number]:
                    around = [whole]
                labelled[label.name] = number
            found |= {number: around[-1]} if around else {}
        return found

    def _groups(self, numbers: Sequence[int]) -> list[float | None]:
        """spec-kit's tasks run in order, but for neighbours under one heading that are marked `[P]`."""
        groups: list[float | None] = []
        for position, number in enumerate(numbers):
            is_neighbour = position and self._above[numbers[position - 1]] == self._above[number]
            shared = groups[-1] if is_neighbour else None
            groups.append((shared or position + 1) if _PARALLEL.match(self._placed[number].task.title) else None)
        return groups

    def _with_headings(self, number: int, task: Task) -> Task:
        titles = (one_line(self._page.title(line), 120).strip("*_:") for line in self._above[number])
        path = " > ".join(filter(None, titles))
        return replace(task, body=f"{UNDER}{path}\n{task.body}".rstrip()) if path else task


def _ancestors(page: Markdown, wanted: Collection[int]) -> Mapping[int, list[int]]:
    """For each wanted line, the headings and list items that it stands under."""
    found = {}
    around: list[tuple[int, int]] = []
    for number, line in page.visible(range(max(wanted, default=0) + 1)):
        level, margin = page.level(number), indent(line)
        is_item = number in page.boxes or bool(ITEM.match(line))
        is_heading = level and (level < CAPTION or not (margin or is_item))
        if not (is_heading or is_item) and page.lines[number - 1].strip():
            continue
        depth = level if is_heading else CAPTION + 1 + margin // 2
        while around and around[-1][0] >= depth:
            around.pop()
        if number in wanted:
            found[number] = [line for _, line in around[-_DEEPEST:]]
        if is_heading or is_item:
            around.append((depth, number))
    return found
