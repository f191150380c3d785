"""Tasks as Markdown checkboxes, each by itself."""

import re
from collections.abc import Iterable

from ralph.errors import UsageError
from ralph.system.text import clip, one_line, printable
from ralph.tasks.commands import code_span, command_in
from ralph.tasks.markdown import BOX, ITEM, VERIFY, Markdown, indent
from ralph.tasks.task import LONGEST_BODY, LONGEST_TITLE, LocatedTask, Task

_OPTIONAL = re.compile(r"\b(optional|future|nice to haves?)\b")
# "Future work" is optional, but "Optional arguments" is a feature.
_FILLER = re.compile(
    r"\b(tasks?|work|items?|ideas?|features?|enhancements?|improvements?|extras?|goals?|plans?|steps?|considerations?"
    r"|stretch|later|backlog|low|priority|phase|and|or|the|for|\d+)\b"
)


def read_checkboxes(page: Markdown) -> list[LocatedTask]:
    optional = optional_lines(page)
    titles = {number: one_line(page.lines[number][box.end() :]) for number, box in page.boxes.items()}
    return [checkbox(page, number, title, optional=bool(optional[number])) for number, title in titles.items() if title]


def checkbox(page: Markdown, number: int, title: str, *, optional: bool) -> LocatedTask:
    below, mark = lines_below(page, number), page.mark(number)
    commands, prose = verify_lines(page, below)
    task = Task(
        title=one_line(title, LONGEST_TITLE),
        body=_body(title, page.lines[below.start : below.stop]),
        progress=mark.progress,
        mark=page.boxes[number][1],
        optional=optional,
        verify=commands,
    )
    return LocatedTask(task, [mark], prose)


def optional_lines(page: Markdown) -> bytearray:
    """For each line, whether it is under a heading such as "Future work"."""
    found = bytearray(len(page.lines))
    since: int | None = None
    for number, line in page.visible():
        if number not in page.boxes and (level := page.level(number)) and (since is None or level <= since):
            since = level if _is_optional(printable(line)) else None
        found[number] = since is not None
    return found


def lines_below(page: Markdown, first: int) -> range:
    """Those that belong to the checkbox on this line."""
    lines, margin = page.lines, indent(page.lines[first])
    for number in range(first + 1, len(lines)):
        if not (line := lines[number]).strip():
            continue
        is_new_block = ITEM.match(line) or not lines[number - 1].strip()
        is_box = not page.is_hidden(number) and "[" in line and BOX.match(line)
        if page.level(number) or is_box or (is_new_block and indent(line) <= margin and not VERIFY.match(line)):
            return range(first + 1, number)
    return range(first + 1, len(lines))


def verify_lines(page: Markdown, numbers: Iterable[int]) -> tuple[tuple[str, ...], list[int]]:
    """Their commands, and where each stands that is prose."""
    lines = page.visible(numbers)
    read = {number: _command(page, number, found) for number, line in lines if (found := VERIFY.match(line))}
    return tuple(filter(None, read.values())), [page.starts[number] for number in read if not read[number]]


def _command(page: Markdown, number: int, found: re.Match[str]) -> str | None:
    text = found["rest"].replace("\u00a0", " ").strip()
    if emphasis := "" if found["closed"] else found["opened"]:
        text = (text.removeprefix(emphasis) if text.startswith(emphasis) else text.removesuffix(emphasis)).strip()
    if not text and found["label"] == "verify":
        raise UsageError(f"{page.source}, line {number + 1}: `verify:` has no command. Put it on the same line.")
    # "- Verify: make clean" is one of the agent's steps.
    return code_span(text) if found["bullet"] and found["label"] != "verify" else command_in(text)


def _is_optional(heading: str) -> bool:
    if not re.search("optional|future|nice", heading, re.I):
        return False
    parts = re.split(r"[():]", heading.lower())
    plain = (re.sub(r"[\W_]+", " ", part) for part in parts)
    return any(_OPTIONAL.search(part) and not _FILLER.sub("", _OPTIONAL.sub("", part)).strip() for part in plain)


def _body(title: str, lines: list[str]) -> str:
    whole = [title] if len(title) > LONGEST_TITLE else []
    return clip("\n".join([*whole, *(line.rstrip() for line in lines if line.strip())]), LONGEST_BODY)
