"""Which lines of a Markdown plan are headings, and which are in a code fence or a comment.

markdown-it takes about 2 KB for each list item, too much for a plan of 2 MB. This takes one byte a line.
Unlike in Markdown, no line is code for being indented: people indent plain lists by four spaces.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ralph.system.text import printable

HIDDEN = 255
UNCLOSED = 254
"""Hidden, but by a fence or comment that seems to lack its end."""

_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_LEAD = re.compile(r"([ >]*+)((?:(?:[-*+]|\d{1,9}[.)])(?: [ >]*+|$))*+)")
_OPENING = re.compile(r"`{3,}+(?!.*`)|~{3,}|<!--|#{1,6}(?= |$)")
_RULE = re.compile(r"([-*_])(?: *+\1){2,}+")


class _Container(NamedTuple):
    """Where a block stands: the column at which its list item's text starts, and how deeply it is quoted."""

    margin: int
    quotes: int


def outline(lines: Sequence[str], *, wary: bool) -> bytearray:
    """For each line, its level if it starts a heading, `HIDDEN`, or 0.

    `wary` tells `UNCLOSED` from `HIDDEN`, and lets a sample of Markdown hold fences as long as its own.
    """
    kinds = bytearray(len(lines))
    margins, inside = [0], _Container(0, 0)
    fence, opened, is_sample, inner = "", 0, False, 0
    closed: list[range] = []
    hidden = UNCLOSED if wary else HIDDEN
    paragraph: int | None = None
    for number, typed in enumerate(lines):
        if not typed or not (line := _plain(typed)):
            paragraph, fence = None, "" if inside.quotes else fence
            continue
        lead = _LEAD.match(line)
        assert lead
        indent, quotes, text = len(lead[1]), lead[1].count(">"), line[lead.end(1) :]
        is_inside = (indent >= inside.margin or not text) and quotes >= inside.quotes
        if fence and is_inside:
            kinds[number] = hidden
            if "-->" in line if fence == "<!--" else quotes == inside.quotes and _closes(text, fence):
                closed += [] if inner else [range(opened, number + 1)]
                fence, inner = (fence, inner - 1) if inner and is_sample else ("", 0)
            elif wary and fence != "<!--" and re.fullmatch(rf"{fence}+\w+", text):
                inner += 1
            continue
        if paragraph is not None and is_inside and (_closes(text, "=") or _closes(text, "-")):
            kinds[paragraph], paragraph = 1 if text[0] == "=" else 2, None
            continue
        opening, is_rule, fence = _OPENING.match(line, lead.end()), _RULE.fullmatch(text), ""
        if paragraph is not None and text and not (lead[2] or opening or is_rule or quotes > inside.quotes):
            continue
        while text and margins[-1] > indent:
            margins.pop()
        if lead[2] and not is_rule:
            margins.append(lead.end())
        inside = _Container(margins[-1], lead[0].count(">"))
        paragraph = None if opening or is_rule or lead.end() == len(line) else number
        if opening and opening[0].startswith("#"):
            kinds[number] = len(opening[0])
        elif opening:
            kinds[number], fence = HIDDEN, "" if opening[0] == "<!--" and "-->" in line else opening[0]
            opened, is_sample, inner = number, line[opening.end() :].strip().lower() in ("md", "markdown"), 0
    for block in closed:
        kinds[block.start : block.stop] = [HIDDEN] * len(block)
    return kinds


def _plain(line: str) -> str:
    return (line if line.isprintable() else _SPACES.sub(" ", printable(line)).expandtabs(4)).rstrip()


def _closes(text: str, fence: str) -> bool:
    return text.startswith(fence) and not text.strip(fence[0])
