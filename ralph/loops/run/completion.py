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
