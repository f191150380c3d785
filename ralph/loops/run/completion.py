"""What an agent's final message says: a claim of completion, or that it is blocked. A mention says neither."""

import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ralph.protocol import Violation
from ralph.system.text import newlines, one_line, printable

_FENCE = re.compile(r"\s*+(?:[-*+] +|\d+[.)] +)?(`{3,}+(?=[^`]*$)|~{3,}+)(.*)")
_THOUGHT = re.compile(r"^\s{0,3}<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.S | re.M | re.I)
_BLOCK, _BLOCK_END = "---RALPH_STATUS---", "---END_RALPH_STATUS---"
_FIELD = re.compile(r"[A-Z_]+:")
_EXIT = re.compile(r"EXIT_SIGNAL:\s*(true|false)", re.I)
_VIOLATION = re.compile(r"^[ \t]*VIOLATION[ \t]+([^\s:]{1,100}):[ \t]*(\S.*)", re.M)
_MOST_VIOLATIONS = 20
_STRESSED = re.compile(r"^( {0,3})(?:#+ +)?[*_]*(<promise>[^<\n]*</promise>)[*_.!]*(?=\s*$)", re.M)
_STRESSED_BLOCKED = re.compile(r"^( {0,3})(?:#+ +)?[*_]*BLOCKED[*_]*:[*_]*(.*?)[*_]*(?=[ \t\r]*$)", re.M)
_UNDONE = (
    r"not (?:yet )?(?:done|finished|implemented|tested|verified|covered)|(?:left|still) (?:undone|to do|open)|to.?do"
    r"|caveats?|(?:known )?limitations?|known issues?|remaining(?: work)?|untested|unfinished"
)
_CAVEAT = re.compile(rf"(?:^[-*+#_\s]*|(?<=[.;!,] )[*_]*|(?<=\()|(?<= but ))({_UNDONE})[*_]*:[*_]*\s*(.*)", re.I)
_CAVEAT_HEADING = re.compile(rf"(?:#+ +|[*_]{{2}})({_UNDONE})[*_]*()", re.I)
_BULLET = re.compile(r"(?:[-*+•]|\d+[.)]) +(.*)")
_NOTHING = re.compile(
    r"(none|nothing( else| left)?|n/?a|0|-)?"
    r"(\W+(all|everything|the task)( \w+){0,3} (done|finished|completed?|implemented))?[.!]?",
    re.I,
)
_MOST_CAVEATS = 10


@dataclass(frozen=True)
class Completion:
    claimed: bool = False
    blocked: str = ""
    gist: str = ""
    """The first line that is no signal."""


@dataclass(frozen=True)
class _Line:
    text: str
    signal: bool
    quoted: bool


def read_completion(message: str, promise: str, echoes: Collection[int]) -> Completion:
    """`echoes` comes from `surroundings` of the prompt: a signal that stands as it stood there was copied."""
    claimed, blocked, known = False, "", set(echoes)
    lines = _lines(_THOUGHT.sub("", message), promise)
    for line, before, after in _in_context(lines):
        around = [_hash(line.text, "<", *before), _hash(line.text, "<", *before[-1:]), _hash(line.text, ">", *after)]
        if line.quoted or not known.isdisjoint(around):
            continue
        if line.text.startswith("BLOCKED:"):
            blocked = one_line(line.text.removeprefix("BLOCKED:"), 500)
        elif line.text.startswith(_BLOCK):
            claimed |= [word.lower() for word in _exits(line.text)][-1:] == ["true"]
        else:
            claimed = True
    gist = next((line.text for line in lines if not line.signal and not line.quoted), "")
    return Completion(claimed and not blocked, blocked, one_line(gist[:1000].lstrip("# "), 100))


def unstressed(message: str) -> str:
    """With its signals plain, where they stand alone in bold, in italics or as a heading."""
    return _STRESSED_BLOCKED.sub(r"\1BLOCKED:\2", _STRESSED.sub(r"\1\2", message))


def is_nearly_a_claim(message: str, promise: str) -> bool:
    """For a message that holds no claim."""
    forms = rf"<\s*promise|&lt;promise|EXIT_SIGNAL\W*true|^\W*(promise\W*)?{re.escape(promise)}\W*$"
    return bool(re.search(forms, _THOUGHT.sub("", message), re.I | re.M))


def caveats_in(message: str) -> list[str]:
    """What the agent says that it left undone: after a label such as `not done:`, or in a list under one."""
    found: list[tuple[str, str]] = []
    label = ""
    for line in _lines(_THOUGHT.sub("", message), ""):
        item, said = _BULLET.fullmatch(line.text), _CAVEAT.search(line.text) or _CAVEAT_HEADING.fullmatch(line.text)
        if line.quoted or line.signal:
            label = ""
        elif said:
            found.append((said[1], said[2]))
            label = "" if said[2] else said[1]
        elif label and item:
            found.append((label, item[1]))
        else:  # one plain line may follow the label
            found += [(label, line.text)] if label and not found[-1][1] and "<promise>" not in line.text else []
            label = ""
    caveats = (one_line(f"{label.lower()}: {text}", 400) for label, text in found if not _NOTHING.fullmatch(text))
    return list(dict.fromkeys(caveats))[:_MOST_CAVEATS]


def surroundings(prompt: str, promise: str) -> set[int]:
    """Hashes of each signal in a prompt with the lines next to it."""
    found = set()
    for line, before, after in _in_context(_lines(prompt, promise)):
        if before:  # one line alone may be what the agent was told to say, unless it introduces the signal
            found.add(_hash(line.text, "<", *(before[-1:] if before[-1].endswith(":") else before)))
        if after:
            found.add(_hash(line.text, ">", *after))
    return found


def violations_in(output: str) -> list[Violation]:
    """The `VIOLATION key: instruction` lines of a verify command."""
    found = dict(_VIOLATION.findall(printable(newlines(output))))
    return [Violation(key, one_line(lesson, 600)) for key, lesson in list(found.items())[:_MOST_VIOLATIONS]]


def _exits(block: str) -> list[str]:
    return [found[1] for line in block.split("\n") if (found := _EXIT.fullmatch(line))]


def _lines(text: str, promise: str) -> list[_Line]:
    """The lines that are not blank, with a status block as one."""
    tag = re.compile(rf"<promise>\s*{re.escape(promise)}\s*</promise>")
    rows: list[tuple[list[str], bool, bool]] = []
    fence, in_block = "", False
    for raw in printable(newlines(text)).split("\n"):
        if not (line := raw.strip()):
            continue
        if in_block and (line == _BLOCK_END or (_FIELD.match(line) and not line.startswith("BLOCKED:"))):
            rows[-1][0].append(line)
            in_block = line != _BLOCK_END
            continue
        quoted = bool(fence) or raw.expandtabs(4).startswith("    ")
        if mark := _FENCE.match(raw):
            fence, quoted = (
                ("" if mark[1].startswith(fence) and not mark[2].strip() else fence) if fence else mark[1],
                True,
            )
        in_block = line == _BLOCK
        rows.append(([line], in_block or bool(tag.fullmatch(line) or re.match(r"BLOCKED:\s*\S", line)), quoted))
    return [_Line("\n".join(parts), signal, quoted) for parts, signal, quoted in rows]


def _in_context(lines: list[_Line]) -> Iterator[tuple[_Line, list[str], list[str]]]:
    """Each signal, with the two plain lines before it and the one after."""
    plain, passed = [line.text for line in lines if not line.signal], 0
    for line in lines:
        if line.signal:
            yield line, plain[max(passed - 2, 0) : passed], plain[passed : passed + 1]
        else:
            passed += 1


def _hash(*parts: str) -> int:
    return zlib.crc32("\n".join(parts).encode(errors="replace"))
