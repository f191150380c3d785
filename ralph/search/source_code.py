"""Where the definitions in source code begin and end. No I/O.

One rule serves every language. With strings and comments blanked out by Pygments, a definition goes on while a bracket
that it opened is open, or the lines are indented further than its first.
"""

import functools
import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, String

from ralph.search.passages import indent

_FUNCTIONS = "def defp defmacro function func fn fun sub proc macro_rules!"
_TYPES = "class struct enum union trait interface impl module defmodule mod namespace object record type extension"
KEYWORDS = f"{_FUNCTIONS} {_TYPES}".split()
_MODIFIERS = (
    r"(?:(?:export|default|declare|public|private|protected|internal|static|abstract|final|sealed|open|data|partial"
    r'|override|suspend|inline|async|unsafe|const|local|typedef|case|enum|extern|pub(?:\([\w ]+\))?|\0+|"C") +){0,6}'
)
_NAME = r"(?P<name>(?!\d)[\w$]+(?:(?:\.|::?)~?[\w$]+)*[?!]?|(?<=def )[][=<>+*/%-]+)"
_GENERIC = r"(?:<(?:[^<>]|<[^<>]*>)*>)"
_BY_KEYWORD = re.compile(
    rf"{_MODIFIERS}(?P<keyword>{'|'.join(KEYWORDS)})(?: ?\*|{_GENERIC})? +(?:{_GENERIC} )?"
    rf"(?:\((?:\w+ )?\*?(?P<owner>\w+)[^()]*\) *|[\w:]+{_GENERIC}? for &?)?{_NAME}"
)
_ASSIGNED = re.compile(
    rf"{_MODIFIERS}(?:(?:let|var) +)?{_NAME} *(?::[^=]+=|[:=]|<-) *(?:async +)?"
    rf"(?:function\b|{_GENERIC}?\([^()]*\)(?::[^=]+)? *=>|\w+ *=>)"
)
_BY_SIGNATURE = re.compile(rf"(?:[\w$:<>\[\],.*&?@ ]*[ *&])?[#~]?{_NAME}{_GENERIC}? *\(")
_BODY = re.compile(
    r"(?: ?\([^()]{0,300}\))?(?:[^;{}()=\n]|\(\)){0,200}(?:\s{1,200}(?:throws |: )[^;{}\n]{1,300})?[\s\1]{0,300}\{"
)
_VALUE = re.compile(rf"{_MODIFIERS}(?:(?:let|var|val|readonly) +)?{_NAME} *(?::[^=]+)?=(?!=)|# *define +(\w+)")
_STATEMENT = re.compile(
    r"(?:if|else|elif|elseif|for|foreach|while|until|switch|match|when|case|catch|try|do|return|throw|new|await|yield"
    r"|with|using|lock|synchronized(?= *\()|function(?= *\()|assert|sizeof|guard)\b"
)
_NO_SIGNATURES = frozenset({"py", "pyi", "pyx", "rb", "rake", "go", "rs", "lua", "ex", "exs", "kt", "swift", "r"})
"""Languages in which `name(...) {` is never a definition."""
_GOES_ON = re.compile(r"(?:where|rescue|ensure|else)\b")
_CLOSES = re.compile(r"end\b|[})\]]")
_LONGEST_HEAD = 240
_LONGEST_LEXED = 2000


@dataclass(frozen=True)
class Unit:
    """A part of a text that is best shown whole. Its places are offsets in characters."""

    start: int
    end: int
    kind: Literal["function", "type", "value", "record", "section"]
    name: str = ""
    """With the type that it belongs to, where its own line gives that: `Server.Close`."""
    head: int = 0
    """Where the line with its name starts, after any comments and decorators."""


def head_of(line: str, suffix: str) -> Unit | None:
    """What a line seems to define, judged by itself. `end` is the place of its `(`, if a body must follow that."""
    text = line[:_LONGEST_HEAD].strip("\1 \t")
    if text.startswith("* "):  # within a comment
        return None
    keyword = _BY_KEYWORD.match(text)
    if keyword and (keyword["keyword"] not in ("struct", "enum", "union") or not re.search(r"[(=]|\w;", text)):
        name = f"{keyword['owner']}.{keyword['name']}" if keyword["owner"] else keyword["name"]
        return Unit(0, 0, "type" if keyword["keyword"] in _TYPES.split() else "function", name)
    if ("=>" in text or "function" in text) and (found := _ASSIGNED.match(text)):
        return Unit(0, 0, "function", found["name"])
    if "(" in text and suffix not in _NO_SIGNATURES and not _STATEMENT.match(text):
        found = _BY_SIGNATURE.match(text)
        if found and ("{" in text or not text.endswith(";")) and not _STATEMENT.match(found["name"]):
            return Unit(0, line.index(text) + found.end() - 1, "function", found["name"])
    if keyword and suffix == "rs":
        return Unit(0, 0, "type", keyword["name"])
    if not line[:1].isspace() and (found := _VALUE.match(text)):
        return Unit(0, 0, "value", found["name"] or found[2])
    return None


def definitions(text: str, suffix: str, *, lex: bool = True) -> list[Unit]:
    """In the order of their starts."""
    code = _Code(_blanked(text, suffix) if lex else text)
    found = []
    for number, (line, raw) in enumerate(zip(code.lines, text.split("\n"), strict=True)):
        head = head_of(raw if raw.startswith("#define") else line, suffix)
        if head and (not head.end or code.has_body(code.starts[number] + head.end)):
            first, last = code.first_line(number, typed=bool(head.end)), code.last_line(number)
            end = min(code.starts[last + 1], len(text))
            found.append(Unit(code.starts[first], end, head.kind, head.name, code.starts[number]))
    return found


class _Code:
    def __init__(self, text: str) -> None:
        self._text, self.lines = text, text.split("\n")
        self.starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]
        self._closes: dict[int, int] = {}
        self._reach: dict[int, int] = {}
        """For a line, the last on which one of its brackets closes."""
        opened: dict[str, list[int]] = {")": [], "]": [], "}": []}
        for mark in re.finditer(r"[][(){}]", text):
            if mark[0] not in opened:
                opened[")]}"["([{".index(mark[0])]].append(mark.start())
            elif opened[mark[0]]:
                self._closes[start := opened[mark[0]].pop()] = mark.end()
                self._reach[bisect_right(self.starts, start) - 1] = bisect_right(self.starts, mark.start()) - 1

    def has_body(self, bracket: int) -> bool:
        return bracket in self._closes and bool(_BODY.match(self._text, self._closes[bracket]))

    def first_line(self, number: int, *, typed: bool) -> int:
        """Comments and decorators belong to what follows them. So does a return type on a line of its own."""
        first = number
        while first and (above := self.lines[first - 1].strip()):
            if indent(self.lines[first - 1]) > indent(self.lines[number]) + 1:
                break
            if above[0] not in "@\1" and not (typed and first == number and re.fullmatch(r"[\w *&<>,]+", above)):
                break
            first -= 1
        return first

    def last_line(self, number: int) -> int:
        depth, last, following = indent(self.lines[number]), number, number + 1
        while following < len(self.lines):
            if self._reach.get(last, last) > last:
                is_body, last = indent(self.lines[last]) <= depth, self._reach[last]
                if is_body and self.lines[last].strip("\1 \t;,") == "}":
                    break
                following = last + 1
                continue
            line = self.lines[following]
            text, deeper = line.strip(), indent(line) - depth
            if text.strip("\1 \t"):
                is_string = text.startswith(("\0", "<<"))
                opens = text[0] == "{" and not self.lines[last].rstrip().endswith(("}", ";"))
                if deeper <= 0 and not is_string and not (deeper == 0 and (opens or _GOES_ON.match(text))):
                    return following if deeper == 0 and _CLOSES.match(text) else last
                last = following
            following += 1
        return last


def _blanked(text: str, suffix: str) -> str:
    """With `\\0` for each character of a string and `\\1` for each of a comment. Spacing stays."""
    lexer = _lexer(suffix)
    lines = text.split("\n")
    if lexer is None or 2 * sum(len(line) for line in lines if len(line) > _LONGEST_LEXED) > len(text):
        return text
    # Some lexers take quadratic time over a long line, so they get only its ends.
    short = "\n".join(line if len(line) <= _LONGEST_LEXED else f"{line[:200]}{line[-200:]}" for line in lines)
    chars = list(short)
    tokens: Iterator[tuple[int, Any, str]] = lexer.get_tokens_unprocessed(short + "\n")
    for at, token, value in tokens:
        if (token in Comment or token in String) and short.startswith(value := value.rstrip("\n"), at):
            mark = "\1" if token in Comment or (token in String.Doc and value.startswith("/")) else "\0"
            chars[at : at + len(value)] = re.sub(r"\S", mark, value)
    return "\n".join(new.ljust(len(old)) for new, old in zip("".join(chars).split("\n"), lines, strict=True))


@functools.cache
def _lexer(suffix: str) -> Lexer | None:
    # The lexers of C and Java try costly patterns to tell a function's name. That of JavaScript knows their strings.
    alike = dict.fromkeys(("java", "cs", "groovy", "gradle", "jsx", "vue", "svelte"), "js") | {"tsx": "ts", "": "sh"}
    found = find_lexer_class_for_filename(f"x.{alike.get(suffix, suffix)}")
    return found() if found else None
