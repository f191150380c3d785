"""Headings such as `Phase 2` or `2.1`. In a checklist they group the tasks. In a plan of prose they are the tasks."""

import re
from collections.abc import Iterator, Sequence

from ralph.tasks.labels import Label, label_of
from ralph.tasks.markdown import ITEM, Markdown
from ralph.tasks.sections import Section, find_sections, is_remark, is_said_done, section_text

NOT_WORK = re.compile(
    r"criteria|checklist|acceptance|definition of done|verification|validation|self.review|manual|post.?(?:completion"
    r"|implementation|merge)|prerequisites|questions|out of scope|goals|overview",
    re.I,
)
"""Headings whose boxes, in a plan of sections, are conditions or the user's own steps."""
_KINDS = ("phase", "stage", "step", "milestone")
_TASK_LIST = re.compile(r"[\W\d_]*+(?:implementation )?(?:tasks|steps)[\W_]*", re.I)
_FILES = re.compile(r"[\W_]*+files?[*_]*+:", re.I)


class Phases:
    def __init__(self, page: Markdown, named: Sequence[Section]) -> None:
        """`named` are the sections that call themselves tasks."""
        self._page, self._named = page, named
        self._labels: dict[int, Label] = {}
        self._other_boxes: list[int] = []
        self._find()
        sections = find_sections(page, self._labels) if self._labels else []
        self._innermost = [section for section in sections if not section.has_sections]

    def as_tasks(self) -> set[int]:
        """Their first lines, or none. It goes by the majority, so that a box which an agent adds changes nothing."""
        page, typed = self._page, {label.typed for label in self._labels.values()}
        whole = [section for section in self._innermost if self._is_one_job(section)]
        labels = (label_of(page.title(number)) for number in self._other_boxes)
        others = len(self._named) + sum(not (label and label.typed in typed) for label in labels)
        is_ticked = any(section.first in page.boxes for section in whole)
        return set(self._labels) if is_ticked or len(whole) > max(others, len(self._innermost) // 2) else set()

    def without_boxes(self) -> Iterator[int]:
        """The first lines of those that list work with no checkbox, while others have theirs."""
        page = self._page
        boxed = {self._labels[section.first].name for section in self._innermost if self._boxes(section)}
        kinds = {kind for kind, _ in boxed}
        for section in self._innermost:
            label = self._labels[section.first]
            is_missed = label.kind in kinds and label.name not in boxed and section.first not in page.boxes
            has_list = any(ITEM.match(line) for _, line in page.visible(section.lines))
            if is_missed and has_list and not is_said_done(page, section):
                yield section.first

    def _find(self) -> None:
        page, around = self._page, list[int]()
        taken = {number for section in self._named for number in (section.first, *section.lines)}
        is_work = True
        for number, _ in page.visible():
            if level := page.kinds[number]:
                around = [line for line in around if page.kinds[line] < level]
                is_work = not any(map(self._is_no_work, around))
                if is_work and number not in taken and (label := self._label(number, around)):
                    self._labels[number] = label
                around.append(number)
                is_work = is_work and not self._is_no_work(number)
            if number in taken:
                for line in around:
                    self._labels.pop(line, None)
            elif number in page.boxes and is_work and self._labels.keys().isdisjoint(around):
                self._other_boxes.append(number)

    def _is_no_work(self, heading: int) -> bool:
        page = self._page
        return page.kinds[heading] > 1 and heading not in self._labels and bool(NOT_WORK.search(page.lines[heading]))

    def _label(self, heading: int, around: Sequence[int]) -> Label | None:
        """A number alone counts in a phase or under "Tasks". Elsewhere it numbers the chapters of a document."""
        label = label_of(self._page.title(heading))
        if not label or is_remark(label):
            return None
        is_listed = around and (around[-1] in self._labels or _TASK_LIST.fullmatch(self._page.title(around[-1])))
        return label if label.kind in _KINDS or (is_listed and label.typed[0].isdigit()) else None

    def _is_one_job(self, section: Section) -> bool:
        """It is prose, or it names its files and has plain steps."""
        page = self._page
        if not (boxes := self._boxes(section)):
            return bool(section_text(page, section))
        has_files = any(_FILES.match(line) for _, line in page.visible(range(section.first, boxes[0])))
        return has_files and not all(label_of(page.title(number)) for number in boxes)

    def _boxes(self, section: Section) -> list[int]:
        return [number for number in section.lines if number in self._page.boxes]
