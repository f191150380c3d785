"""Tasks as Markdown checkboxes."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence

from ralph.errors import UsageError
from ralph.system.text import clip, one_line, printable
from ralph.tasks.commands import code_span, command_in
from ralph.tasks.outline import HIDDEN, outline
from ralph.tasks.task import LONGEST_BODY, LONGEST_TITLE, LocatedTask, Progress, Task, check_count

_LINE_END = re.compile(r"\r\n?|\n")
_BULLET = r"(?:[-*+•◦–—]|\d{1,9}[.)])"
_BOX = re.compile(
    rf"[\s>\ufeff\u200b]*+(?:(?:{_BULLET}|#{{1,6}})\s*+)*+\\?\[(\s*+[xX✓✔✅☑/>!?~-]?\ufe0f?\s*+)\\?\](?![(\[])"
)
_ITEM = re.compile(rf"[\s>]*+{_BULLET}\s")
_VERIFY = re.compile(
    rf"[\s>]*+(?P<bullet>{_BULLET}\s++)?(?P<opened>[*_]{{0,3}})(?P<label>verify)(?P<closed>[*_]{{0,3}})\s?:(?P<rest>.*)",
    re.I,
)
_LABEL = re.compile(r"(\*\*|__)[^*_]{1,60}\1:?|\w[^:]{0,60}:")
_OPTIONAL = re.compile(r"\b(optional|future|nice to haves?)\b")
# "Future work" is optional, but "Optional arguments" is a feature.
_FILLER = re.compile(
    r"\b(tasks?|work|items?|ideas?|features?|enhancements?|improvements?|extras?|goals?|plans?|steps?|considerations?"
    r"|stretch|later|backlog|low|priority|phase|and|or|the|for|\d+)\b"
)
_MARKS: dict[str, Progress] = {**dict.fromkeys("xX✓✔✅☑", "done"), "~": "cancelled", "-": "cancelled"}
_DEEPER_THAN_ANY_HEADING = 7


def read_checkboxes(text: str, source: str) -> list[LocatedTask]:
    lines = _LINE_END.split(text)
    boxes = {}
    for number, line in enumerate(lines):
        if "[" in line and (box := _BOX.match(line)):
            boxes[number] = box
            check_count(len(boxes), source)
    starts, kinds = array("l", [0]), outline(lines)
    starts.extend(end.end() for end in _LINE_END.finditer(text))
    found: list[LocatedTask] = []
    optional_from: int | None = None
    for number, line in enumerate(lines):
        if not line or kinds[number] == HIDDEN:
            continue
        if number not in boxes:
            level = _heading_level(line, kinds[number])
            if level and (optional_from is None or level <= optional_from):
                optional_from = level if _is_optional(printable(line)) else None
        elif title := one_line(line[(box := boxes[number]).end() :]):
            below = range(number + 1, _end_of_task(number, lines, kinds))
            read = dict(_verify_lines(((n, lines[n]) for n in below if kinds[n] != HIDDEN), source))
            task = Task(
                title=one_line(title, LONGEST_TITLE),
                body=_body(title, lines[below.start : below.stop]),
                progress=_MARKS.get(box[1].strip()[:1], "open"),
                mark=box[1],
                optional=optional_from is not None,
                verify=tuple(filter(None, read.values())),
            )
            start, end = (starts[number] + column for column in box.span(1))
            found.append(LocatedTask(task, start, end, "x", " ", [starts[n] for n in read if not read[n]]))
    return found


def _heading_level(line: str, kind: int) -> int:
    if kind:
        return 0 if kind == HIDDEN else kind
    return _DEEPER_THAN_ANY_HEADING if _is_label(line) else 0


def _is_label(line: str) -> bool:
    """A bold line, or one that ends in a colon, serves as a heading."""
    return (
        line.rstrip().endswith(tuple(":*_"))
        and bool(_LABEL.fullmatch(printable(line).rstrip()))
        and not _VERIFY.match(line)
    )


def _is_optional(heading: str) -> bool:
    if not re.search("optional|future|nice", heading, re.I):
        return False
    parts = re.split(r"[():]", heading.lower())
    plain = (re.sub(r"[\W_]+", " ", part) for part in parts)
    return any(_OPTIONAL.search(part) and not _FILLER.sub("", _OPTIONAL.sub("", part)).strip() for part in plain)


def _end_of_task(first: int, lines: Sequence[str], kinds: bytearray) -> int:
    indent = _indent(lines[first])
    for number in range(first + 1, len(lines)):
        if not (line := lines[number]).strip():
            continue
        if _heading_level(line, kinds[number]) or (kinds[number] != HIDDEN and "[" in line and _BOX.match(line)):
            return number
        if (_ITEM.match(line) or not lines[number - 1].strip()) and _indent(line) <= indent and not _VERIFY.match(line):
            return number
    return len(lines)


def _indent(line: str) -> int:
    wide = line.expandtabs(4)
    return len(wide) - len(wide.lstrip().lstrip(">").lstrip())


def _body(title: str, lines: list[str]) -> str:
    whole = [title] if len(title) > LONGEST_TITLE else []
    return clip("\n".join([*whole, *(line.rstrip() for line in lines if line.strip())]), LONGEST_BODY)


def _verify_lines(lines: Iterable[tuple[int, str]], source: str) -> Iterator[tuple[int, str | None]]:
    """The number of each, with its command unless it is prose."""
    for number, line in lines:
        if not (found := _VERIFY.match(line)):
            continue
        text = found["rest"].replace("\u00a0", " ").strip()
        if emphasis := "" if found["closed"] else found["opened"]:
            text = (text.removeprefix(emphasis) if text.startswith(emphasis) else text.removesuffix(emphasis)).strip()
        if not text and found["label"] == "verify":
            raise UsageError(f"{source}, line {number + 1}: `verify:` has no command. Put it on the same line.")
        # "- Verify: make clean" is one of the agent's steps.
        yield number, code_span(text) if found["bullet"] and found["label"] != "verify" else command_in(text)
