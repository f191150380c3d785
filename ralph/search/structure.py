"""The parts of a text: definitions, records and sections. No I/O."""

import re
from dataclasses import dataclass

from ralph.search.file_kinds import Kind
from ralph.search.source_code import Unit, definitions

_JSON_MARK = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[{}]')
_ENTRY = re.compile(r"^(?:Traceback .*\n(?:[ \t].*\n)++.*\n?|\S.*+\n?(?:(?:[ \t]|Caused by).*+\n?)*+)", re.M)
_HEADING = re.compile(r"^(?:```(?s:.*?)(?:^```|\Z)|#{1,6} +(\S.*)|(\w.*+)\n(?:={3,}|-{3,}|~{3,}|\^{3,})$)", re.M)
_RST_MARK = r"""[-=~^*#+"'`:._]"""
_RST_HEADING = re.compile(
    rf"^(?:{_RST_MARK}{{3,}}+ *\n *+(\S.*+)|(?!{_RST_MARK}++$)(\S.*+))\n({_RST_MARK})\3{{2,}}+ *$", re.M
)
_MARGIN = re.compile(r"^\w", re.M)
_SETTING = re.compile(r"^(?:\[+([^]\n]+)\]+ *$|([\w.-]+):(?!\S))", re.M)


def units_of(text: str, kind: Kind, suffix: str, *, lex: bool = True) -> list[Unit]:
    """In the order of their starts, so that an outer one comes before those within it."""
    if kind == "code":
        return definitions(text, suffix, lex=lex)
    if kind == "json":
        return _objects(text)
    if kind in ("log", "table"):
        return [Unit(entry.start(), entry.end(), "record") for entry in _ENTRY.finditer(text)]
    pattern = _SETTING if kind != "prose" else _RST_HEADING if suffix == "rst" else _HEADING
    heads = [found for found in pattern.finditer(text) if found.lastindex]
    ends = [*(found.start() for found in heads[1:]), len(text)]
    return [
        Unit(found.start(), end, "section", (found[1] or found[2]).strip(), _title_line(found))
        for found, end in zip(heads, ends, strict=False)
    ]


def _title_line(heading: re.Match[str]) -> int:
    """Where the line with its words starts, which may be below an overline."""
    return heading.string.rfind("\n", 0, heading.start(1 if heading[1] else 2)) + 1


def _objects(text: str) -> list[Unit]:
    """An object that has its lines to itself takes them whole, so that neighbours meet."""
    found, opened = [], []
    for mark in _JSON_MARK.finditer(text):
        if mark[0] == "{":
            opened.append(mark.start())
        elif mark[0] == "}" and opened:
            start = opened.pop()
            before = re.search(r'(?:\n|\A)([ \t]*+(?:"[^"\n]*+": *+)?)\Z', text[max(start - 120, 0) : start])
            after = re.match(r",? *\n?", text[mark.end() : mark.end() + 10])
            start -= len(before[1]) if before else 0
            found.append(Unit(start, mark.end() + (after.end() if after else 0), "record"))
    return sorted(found, key=lambda unit: (unit.start, -unit.end))


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


@dataclass(frozen=True)
class Region:
    """A file's text, or a long stretch of it. All places are offsets within `text`."""

    path: str
    offset: int
    """Of `text` in the file."""
    line: int
    text: str
    units: list[Unit]
    owner: str = ""
    """The type that was begun before `text`, and goes on to its first line at the margin."""

    def line_at(self, at: int) -> int:
        return self.line + self.text.count("\n", 0, at)

    def size(self, start: int, end: int) -> int:
        return size(self.text[start:end])

    def around(self, at: int) -> list[Unit]:
        """The outermost first."""
        return [unit for unit in self.units if unit.start <= at < unit.end]

    def whole(self, at: int, room: int) -> Unit | None:
        """The outermost function, value or record here that fits in `room` bytes."""
        units = (unit for unit in self.around(at) if unit.kind not in ("type", "section"))
        return next((u for u in units if u.end - u.start <= room and self.size(u.start, u.end) <= room), None)

    def full_name(self, unit: Unit) -> str:
        outer = [other.name for other in self.around(unit.head) if other.name and other.head < unit.head]
        if self.owner and not _MARGIN.search(self.text, 0, unit.head + 1):
            outer.insert(0, self.owner)
        return ".".join([*outer, re.sub("::?", ".", unit.name)])

    def line_span(self, at: int) -> tuple[int, int]:
        return self.text.rfind("\n", 0, at) + 1, self.text.find("\n", at) + 1 or len(self.text)

    def grown(self, start: int, end: int, lines: tuple[int, int], room: int) -> tuple[int, int]:
        """With up to so many more `lines` before and after, in `room` bytes. It ends at a line's end, or a word's."""
        spare = max(room - self.size(start, end), 0)
        before = "\n".join(self.text[max(start - spare - 1, 0) : start].split("\n")[-lines[0] - 1 :])
        ahead = self.text[end : end + spare + 1]
        after = "".join(ahead.splitlines(keepends=True)[: lines[1]])
        share = max(spare * lines[0] // max(sum(lines), 1), spare - size(after))
        before = first_part(before[::-1], share)[::-1]
        if start > len(before) and self.text[start - len(before) - 1] != "\n":
            before = before.removeprefix("\n")
        return start - len(before), end + len(first_part(after, spare - size(before)))

    def grown_whole(self, low: int, high: int, lines: tuple[int, int], room: int) -> tuple[int, int]:
        """The same, but a function or record that an end would cut is taken whole if it fits, and else left out."""
        start, end = self.grown(low, high, lines, room)
        if (cut := self.whole(end - 1, room)) and cut.end > end:
            end = cut.end if self.size(start, cut.end) <= room else max(cut.start, high)
        if (cut := self.whole(start, room)) and cut.start < start:
            start = cut.start if self.size(cut.start, end) <= room else min(cut.end, low)
        return start, end


def first_part(text: str, room: int) -> str:
    """As much as fits in `room` bytes: whole lines if any does, else whole words, else whole characters."""
    if size(text) <= room:
        return text
    part = text[: max(room, 0)].encode(errors="replace")[: max(room, 0)].decode(errors="ignore")
    if "\n" in part.rstrip("\n") or part.endswith("\n"):
        return part[: part.rfind("\n") + 1]
    for bound in (r'(?s).*[\s,;"]', r"(?s).*\W"):
        if (found := re.match(bound, part)) and found.end() > len(part) - 100:
            return found[0]
    return part
