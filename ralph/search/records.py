"""A file's text as records: lines, lines with their stack traces, or JSON objects. No I/O."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

Batch = tuple[list[int], list[str]]
"""Some records, and the line that each starts on."""

_LONGEST = 1 << 20
_MOST_LINES = 200
_EXCEPTION = r"[\w.$]+(?:Error|Exception|Exit|Interrupt|Timeout)\b"
_CONTINUES = (
    r"[ \t]++(?!\[?\d[\d.:/-]{4})|Traceback \(most|Caused by:|During handling of|The above exception"
    rf"|goroutine \d+ \[|created by \S|\S+\(.*\)\n\t|{_EXCEPTION}.*\n[ \t]+at "
)
_NEXT_CONTINUES = re.compile(rf"\n(?:{_CONTINUES})")
# It ends with a line that is not indented.
_TRACEBACK = rf"\n*Traceback \(most.*(?:\n[ \t].*){{1,{_MOST_LINES}}}(?:\n[A-Za-z_][\w.]*(?:: .*)?$)?"
_ENTRY = re.compile(rf"(?:(?=Traceback \(most)|.*)(?:{_TRACEBACK}|\n+(?={_CONTINUES}).*){{0,{_MOST_LINES}}}\n", re.M)
_FLAT = r'[^{}"]++|"(?:[^"\\\n]++|\\.)*+"'
_DEEPEST = 20
_OBJECT = re.compile(rf"\{{(?:{_FLAT}|" * _DEEPEST + "(?!)" + r")*+\}" * _DEEPEST)
_ARRAY = re.compile(r'\s*(?:\{[^\[]*?)?\[\s*(?=\{\s*")')


def lines(blocks: Iterable[str]) -> Iterator[Batch]:
    return (_split(first, text) for first, text in _whole_lines(blocks))


def entries(blocks: Iterable[str]) -> Iterator[Batch]:
    """Lines, each with the stack trace or the indented lines that follow it."""
    for first, text in _whole_lines(blocks):
        if 0 < len(_NEXT_CONTINUES.findall(text)) < text.count("\n") - 1 or "Traceback (most" in text:
            found = [entry[:-1] for entry in _ENTRY.findall(text)]
            yield list(accumulate((entry.count("\n") + 1 for entry in found[:-1]), initial=first)), found
        else:
            yield _split(first, text)


def start_of_objects(head: str) -> int | None:
    """Where the records begin, if the text is a JSON array, an object round one, or objects of several lines."""
    first = head.lstrip().partition("\n")
    if _OBJECT.fullmatch(first[0].rstrip()) and first[2].strip():
        return None
    start = len(head) - len(head.lstrip())
    if (one := _OBJECT.match(head, start)) and head[one.end() :].lstrip().startswith("{"):
        return start
    return array.end() if (array := _ARRAY.match(head)) else None


def objects(blocks: Iterable[str], start: int) -> Iterator[Batch]:
    """They are found by their braces, since a masked secret may have spoilt the JSON."""
    line, text = 1, ""
    for block in chain(blocks, [None]):
        text += block or ""
        numbers, found, counted = [], [], 0
        while (opening := text.find("{", start)) >= 0:
            if record := _OBJECT.match(text, opening):
                line += text.count("\n", counted, opening)
                counted, start = opening, record.end()
                numbers.append(line)
                found.append(re.sub(r"\n\s*", " ", record[0]))
            elif block is None or len(text) - opening > _LONGEST:
                start = opening + 1
            else:
                break
        end = opening if opening >= 0 else len(text)
        line += text.count("\n", counted, end)
        text, start = text[end:], 0
        yield numbers, found


def _split(first: int, text: str) -> Batch:
    found = text.split("\n")[:-1]
    return list(range(first, first + len(found))), found


def _whole_lines(blocks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Pieces that end with a line, and if they can between two entries. A very long line is cut."""
    line, text = 1, ""
    for block in blocks:
        text += block
        end = _last_entry(text) or (text.rfind("\n") + 1 if len(text) > _LONGEST else 0)
        if end and len(text) > _LONGEST // 8:
            yield line, text[:end]
            line += text.count("\n", 0, end)
            text = text[end:]
        text = text[:_LONGEST] if "\n" not in text else text
    if text:
        yield line, text.removesuffix("\n") + "\n"


def _last_entry(text: str) -> int:
    """The start of the last whole line that cannot be part of a stack trace."""
    end = text.rfind("\n")
    for _ in range(_MOST_LINES):
        if (end := text.rfind("\n", 0, max(end, 0))) < 0:
            break
        if re.match(r"[\d\[{<]|\w+[ =]\s?\d", text[end + 1 : end + 20]):
            return end + 1
    return 0
