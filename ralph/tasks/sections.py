"""Tasks as sections: a heading such as `### Task 2: Export rows`, with its checkboxes as steps."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from ralph.system.text import clip, one_line
from ralph.tasks.checkboxes import verify_lines
from ralph.tasks.labels import TASK_WORDS, Label, label_of
from ralph.tasks.markdown import Markdown
from ralph.tasks.task import BETWEEN_MARKS, LONGEST_TITLE, LocatedTask, Mark, Progress, Task, check_count

_LONGEST_SECTION = 32_000
_HEADING = re.compile(rf"[\W_]{{0,12}}(?:\d[\d.]{{0,9}} )?(?P<named>(?:(?i:{TASK_WORDS}|iteration)|T-?\d|US-\d).*)")
_UNNUMBERED = re.compile(r"task[*_]* ?: ?\S", re.I)
_SEVERAL = re.compile("tasks|task group|iterations", re.I)
_ABOUT = re.compile(r" (?:notes|results?|summary|report|log|findings|status|learnings)\W*$", re.I)
_SAID_DONE = re.compile(
    r"""^(?:.{0,16}\d)?[\W_]*?[✅✔✓☑] | [✅✔✓☑][\W_]{0,12}+(?:$|(?i:done|completed?)\b) | [✅✔✓☑]\ufe0f?\ \(
    | [(\[](?i:done|completed?)[)\]] | [-–—]\ [*_]*(?:DONE|COMPLETED?)[*_]*$""",
    re.X,
)
_SAID_CANCELLED = re.compile(r"^~~.*~~|[(\[](?:cancell?ed|dropped|skipped)[)\]]", re.I)
_STATUS_DONE = re.compile(r"[\W_]*+status[*_]*+:[^\w\[]*+(?:done|completed?)[\W_]*+(?:\d[-\d]*+\W*)?", re.I)
_BEFORE_TITLE = re.compile(r"[\s>]*+#*+\s*+")


@dataclass
class Section:
    first: int
    lines: list[int] = field(default_factory=list)
    """Those below its heading, but for the sections within it."""
    has_sections: bool = False


def task_headings(page: Markdown) -> set[int]:
    """A page's title, as in `# Task: Add a login`, is none if the page numbers its own phases or tasks."""
    headings = [number for number, _ in page.visible() if page.kinds[number]]
    found = [number for number in headings if is_task_heading(page.title(number))]
    if len(found) == 1 and page.kinds[found[0]] == 1 and found[0] not in page.boxes:
        numbered = (label_of(page.title(number)) for number in page.boxes)
        phases = (label_of(page.title(number)) for number in headings)
        if (page.boxes and all(numbered)) or any(label and label.kind == "phase" for label in phases):
            return set()
    return set(found)


def find_sections(page: Markdown, firsts: Container[int]) -> list[Section]:
    found: list[Section] = []
    around: list[Section] = []
    for number in range(len(page.lines)):
        if page.kinds[number] and not page.is_hidden(number):
            while around and _ends(page, around[-1].first, number):
                around.pop()
            if number in firsts:
                for section in around:
                    section.has_sections = True
                around.append(Section(number))
                found.append(around[-1])
                check_count(len(found), page.source)
                continue
        if around:
            around[-1].lines.append(number)
    return found


def is_task_heading(title: str) -> bool:
    if not (found := _HEADING.match(title)):
        return False
    label = label_of(found["named"])
    return bool(_UNNUMBERED.match(found["named"]) or (label and not _SEVERAL.match(label.typed)))


def has_boxes(page: Markdown, section: Section) -> bool:
    return any(number in page.boxes for number in (section.first, *section.lines))


def tasks_without_boxes(page: Markdown, sections: Sequence[Section]) -> Iterator[Section]:
    """`Task 2: Export` is one. `Task 2 notes` is not, nor is `Iteration 2` in the log of other tasks."""
    labels = {section.first: label_of(page.title(section.first)) for section in sections}
    kinds = {label.kind for section in sections if (label := labels[section.first]) and has_boxes(page, section)}
    has_others = page.boxes or any(not label or label.kind != "iteration" for label in labels.values())
    for section in sections:
        label = labels[section.first]
        is_log = label and label.kind == "iteration" and has_others and label.kind not in kinds
        is_heading = section.has_sections and not section_text(page, section)
        if not (has_boxes(page, section) or is_log or is_heading or (label and is_remark(label))):
            yield section


def is_remark(label: Label) -> bool:
    return bool(_ABOUT.match(label.rest))


def is_said_done(page: Markdown, section: Section) -> bool:
    """By its heading, or by a line such as `Status: Complete`."""
    has_status = any(_STATUS_DONE.fullmatch(line) for _, line in page.visible(section.lines))
    return has_status or bool(_SAID_DONE.search(page.title(section.first)))


def section_task(page: Markdown, section: Section, *, optional: bool) -> LocatedTask:
    title = page.title(section.first)
    steps = [n for n in (section.first, *section.lines) if n in page.boxes and not is_starred(page, n)]
    marks = [page.mark(number) for number in steps] or [_heading_mark(page, section)]
    commands, prose = verify_lines(page, section.lines)
    task = Task(
        title=one_line(title, LONGEST_TITLE),
        body=section_text(page, section),
        progress=_progress(marks[:1] if steps[:1] == [section.first] and marks[0].progress == "cancelled" else marks),
        mark=BETWEEN_MARKS.join(page.boxes[number][1] for number in steps),
        optional=optional,
        verify=commands,
    )
    return LocatedTask(task, marks, prose)


def section_text(page: Markdown, section: Section) -> str:
    lines = "\n".join(page.lines[number].rstrip() for number in section.lines)
    return clip(f"\n{lines}".rstrip().removesuffix("\n---").strip("\n"), _LONGEST_SECTION)


def is_starred(page: Markdown, number: int) -> bool:
    """Kiro's `- [ ]* Title` is optional."""
    box = page.boxes[number]
    return "**" not in box[0] and bool(re.match(r"\\?\*\s", page.lines[number][box.end() :]))


def _ends(page: Markdown, first: int, heading: int) -> bool:
    """A rule right under a line of text makes it a heading, but is seldom meant to among `#` headings."""
    is_meant = "#" in page.lines[heading][:8] or "#" not in page.lines[first][:8]
    return is_meant and page.kinds[heading] <= page.kinds[first]


def _heading_mark(page: Markdown, section: Section) -> Mark:
    """The place for a box, in a section that has none."""
    lead = _BEFORE_TITLE.match(page.lines[section.first])
    start = page.starts[section.first] + (lead.end() if lead else 0)
    is_cancelled = _SAID_CANCELLED.search(page.title(section.first))
    progress: Progress = "done" if is_said_done(page, section) else "cancelled" if is_cancelled else "open"
    return Mark(start, start, progress, "x", " ", "[{}] ")


def _progress(marks: list[Mark]) -> Progress:
    found = {mark.progress for mark in marks}
    return "open" if "open" in found else "done" if "done" in found else "cancelled"
