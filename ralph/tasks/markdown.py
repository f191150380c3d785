"""The lines of a Markdown plan: where each starts, and whether it is a heading, a checkbox or hidden."""

import re
from array import array
from collections.abc import Iterable, Iterator

from ralph.system.text import one_line, printable
from ralph.tasks.outline import UNCLOSED, outline
from ralph.tasks.task import Mark, Progress, check_count

BULLET = r"(?:[-*+•◦–—]|\d{1,9}[.)])"
ITEM = re.compile(rf"[\s>]*+{BULLET}\s")
BOX = re.compile(
    rf"[\s>\ufeff\u200b]*+(?:(?:{BULLET}|#{{1,6}})\s*+)*+\\?\[(\s*+[xX✓✔✅☑/>!?~-]?\ufe0f?\s*+)\\?\](?![(\[])"
)
VERIFY = re.compile(
    rf"[\s>]*+(?P<bullet>{BULLET}\s++)?(?P<opened>[*_]{{0,3}})(?P<label>verify)(?P<closed>[*_]{{0,3}})\s?:(?P<rest>.*)",
    re.I,
)
CAPTION = 7
"""The level of a bold line, or one that ends in a colon. It serves as a heading."""

LINE_END = re.compile(r"\r\n?|\n")
_CAPTION = re.compile(r"(\*\*|__)[^*_]{1,60}\1:?|\w[^:]{0,60}:")
_MARKS: dict[str, Progress] = {**dict.fromkeys("xX✓✔✅☑", "done"), "~": "cancelled"}


class Markdown:
    def __init__(self, text: str, source: str, reader: int) -> None:
        self.source, self.lines = source, LINE_END.split(text)
        self.boxes: dict[int, re.Match[str]] = {}
        for number, line in enumerate(self.lines):
            if "[" in line and (box := BOX.match(line)):
                self.boxes[number] = box
                check_count(len(self.boxes), source)
        self.starts, self.kinds = array("l", [0]), outline(self.lines, wary=reader > 1)
        self.starts.extend(end.end() for end in LINE_END.finditer(text))
        self.boxes = {number: box for number, box in self.boxes.items() if not self.is_hidden(number)}
        self.meanings: dict[str, Progress] = _MARKS | ({"-": "cancelled"} if reader == 1 else {})

    def is_hidden(self, number: int) -> bool:
        return self.kinds[number] >= UNCLOSED

    def visible(self, numbers: Iterable[int] | None = None) -> Iterator[tuple[int, str]]:
        """The lines with text, outside code fences and comments."""
        for number in range(len(self.lines)) if numbers is None else numbers:
            if (line := self.lines[number]).strip() and self.kinds[number] < UNCLOSED:
                yield number, line

    def level(self, number: int) -> int:
        """Of the heading on this line, or 0."""
        if kind := self.kinds[number]:
            return 0 if kind >= UNCLOSED else kind
        line = self.lines[number]
        is_caption = line.rstrip().endswith((":", "*", "_")) and _CAPTION.fullmatch(printable(line).rstrip())
        return CAPTION if is_caption and not VERIFY.match(line) else 0

    def title(self, number: int) -> str:
        """The line without its bullet, box or heading marks."""
        line = self.lines[number]
        lead = self.boxes.get(number) or ITEM.match(line)
        text = one_line(line[lead.end() :] if lead else line)
        return re.sub(r"^[> ]*+#++ ?| #++$", "", text) if self.kinds[number] else text

    def mark(self, number: int) -> Mark:
        box, start = self.boxes[number], self.starts[number]
        return Mark(start + box.start(1), start + box.end(1), self.progress(box[1]), "x", " ")

    def progress(self, mark: str) -> Progress:
        return self.meanings.get(mark.strip()[:1], "open")


def indent(line: str) -> int:
    wide = line.expandtabs(4)
    return len(wide) - len(wide.lstrip().lstrip(">").lstrip())
