"""A text without its escapes, typography or markup, and the way back to its own spelling. No I/O.

Every pattern here is bounded or possessive, and most begin with a literal, which `re` finds fastest.
"""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import regex

from ralph.search.passages import LETTER, Span

_Replace = Callable[[Any], str]


class _Edit(NamedTuple):
    start: int
    end: int
    new_start: int
    new_end: int


@dataclass(frozen=True)
class Folded:
    """A text, and the substitution that made it from an earlier one. Offsets are worked out only when asked for."""

    text: str
    made_by: "tuple[Folded, re.Pattern[str] | regex.Pattern[str], _Replace] | None" = None

    def sub(self, pattern: "re.Pattern[str] | regex.Pattern[str]", replace: _Replace = lambda _: "") -> "Folded":
        text = pattern.sub(replace, self.text)
        return self if text == self.text else Folded(text, (self, pattern, replace))

    def to_source(self, start: int, end: int) -> Span:
        """A span that has markup inside also takes the markup at its ends, so that pairs stay whole."""
        if not self.made_by:
            return start, end
        edits = self._edits
        low = bisect_left(edits, start, key=lambda edit: edit.new_end)
        near = edits[low : bisect_right(edits, end, key=lambda edit: edit.new_start)]
        wide = any(start < edit.new_start == edit.new_end < end for edit in near)
        first = start + (edits[low - 1].end - edits[low - 1].new_end if low else 0)
        last = end + first - start
        for edit in near:
            is_gone = edit.new_start == edit.new_end
            if edit.new_start < start < edit.new_end:
                first = edit.start
            elif edit.new_end == start and not (is_gone and wide):
                first = edit.end
            if edit.new_start < end or (is_gone and wide):
                last = edit.end + max(end - edit.new_end, 0)
        return self.made_by[0].to_source(first, last)

    def from_source(self, at: int) -> tuple[str, int]:
        """The most folded text in which a place still exists, and the place in it."""
        if not self.made_by:
            return self.text, at
        text, at = self.made_by[0].from_source(at)
        passed = bisect_left(self._edits, at, key=lambda edit: edit.start)
        edit = self._edits[passed - 1] if passed else _Edit(0, 0, 0, 0)
        if text is not self.made_by[0].text or at < edit.end:
            return text, at
        return self.text, at + edit.new_end - edit.end

    @cached_property
    def _edits(self) -> list[_Edit]:
        assert self.made_by
        earlier, pattern, replace = self.made_by
        edits, shift = [], 0
        for found in pattern.finditer(earlier.text):
            if (new := replace(found)) != found[0]:
                start = found.start() + shift
                edits.append(_Edit(*found.span(), start, start + len(new)))
                shift += len(new) - len(found[0])
        return edits


_ESCAPE = re.compile(r"""\\\\{0,15}+([ntr"'/]?)""")
_WHITE = {"n": "\n", "t": "\t", "r": "", "": "\\"}
_CODE_POINT = re.compile(
    r"\\\\{0,15}+(?:u([dD][89abAB]\w\w)\\{1,16}u([dD][c-fC-F]\w\w)|u(\w{4})|x(\w\w))".replace(r"\w", "[0-9a-fA-F]")
)
_ENTITY = re.compile(r"&(?:amp;){0,2}(#?\w{1,32};)")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,40}m")
_CLUSTER = regex.compile(r"\X")
_PLAIN = {
    **{
        chr(code): unicodedata.normalize("NFKC", chr(code)) for code in (*range(0xFB00, 0xFB07), *range(0xFF01, 0xFF5F))
    },
    **dict.fromkeys("‘’‚‛ʼ′‹›", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑‒–−", "-"),
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0f\ufeff", ""),
    **dict.fromkeys("\u00a0\u2007\u2009\u202f", " "),
    "―": "—",
    "…": "...",
    "µ": "μ",
}
_TYPOGRAPHY = re.compile(f"[{''.join(_PLAIN)}]")


def decoded(source: Folded) -> Folded:
    """Without escapes, however often they were applied, and in plain typography."""
    return _plain_letters(source).sub(_ESCAPE, lambda found: _WHITE.get(found[1], found[1]))


def _plain_letters(text: Folded) -> Folded:
    if "\\" in text.text and ("\\u" in text.text or "\\x" in text.text):
        text = text.sub(_CODE_POINT, lambda found: _character(found.groups("")))
    if "&" in text.text:
        text = text.sub(_ENTITY, lambda found: _entity(found[0], found[1]))
    if "\x1b" in text.text:
        text = text.sub(_COLOUR)
    if text.text.isascii():
        return text
    if not unicodedata.is_normalized("NFC", text.text):
        text = text.sub(_CLUSTER, lambda found: unicodedata.normalize("NFC", found[0]))
    if not any(mark in text.text for mark in _PLAIN):  # faster than the pattern's own search
        return text
    return text.sub(_TYPOGRAPHY, lambda found: _PLAIN[found[0]])


@lru_cache(maxsize=4096)
def _character(digits: tuple[str, ...]) -> str:
    return bytes.fromhex("".join(digits).zfill(4)).decode("utf-16-be", "replace")


@lru_cache(maxsize=4096)
def _entity(whole: str, name: str) -> str:
    """An unknown name stays, where a browser would read `&notice;` as `¬ice;`."""
    new = html.unescape(f"&{name}")
    return new if len(new) <= 2 else whole.replace("&amp;", "&")


# Other tags stay: <del>, <s> and <sup> change the meaning, and <stdin> or List<int> is no markup.
_INLINE = "a|abbr|b|cite|code|em|font|i|ins|kbd|mark|q|samp|small|span|strong|tt|u|var|wbr"
_BLOCK = "blockquote|br|dd|div|dl|dt|h[1-6]|hr|li|ol|p|pre|section|table|tbody|td|th|thead|tr|ul"
_TAG_END = r"(?:\s[\w\s-]{1,80}+=[^<>]{0,1000}+|\s?/?)>"
_TAGS = re.compile(
    rf"<(?<!`<)(?<!<code><)/?(?:{_INLINE}|({_BLOCK})){_TAG_END}((?<=\w</span>)(?=<span))?", re.IGNORECASE
)
_TARGET = r"\](?:\((?:[^()\s]|\([^()\s]{0,80}+\)){1,1000}+(?: \"[^\"\n]{0,200}+\")?\)|\[[\w -]{0,40}+\])"
_LINK = re.compile(rf"\[(?<![\w\])]\[)([^\[\]]{{1,300}}+){_TARGET}")
_LINK_MARKS = re.compile(rf"\[|{_TARGET}")
_STARS, _UNDERSCORES = re.compile(r"\*\**+"), re.compile(rf"_(?:(?<!{LETTER}_)_*+|_*+(?!{LETTER}))")
_OPENS = re.compile(
    rf"(?<!{LETTER})(?<![`\\/).])(?!__(?:init|main|name|all|file|dict|class)__)(?![*_][./])(?:\*{{1,3}}+|_{{1,3}}+)[^\s,)]"
    r"|\*\*[^\W\d_]{2,40}+\*\*"
)
_CLOSES = re.compile(
    rf"(?<![\s(\\/])(?:\*{{1,3}}+(?!{LETTER}|\*)|_{{1,3}}+(?!{LETTER}|[_(]|\.\w| =))|(?<=[^\W\d_]{{2}})\*\*[^\W\d_]"
)
_LONGEST_EMPHASIS = 500
_BACKTICKS = re.compile("``*+")
_AUTOLINK = re.compile(r"<((?:https?:|[\w.+-]{1,64}+@)[^\s<>]{1,1000}+)>")
_DOUBLED_MARK = re.compile(r""""(?<=\w")(?="(?!"))|"(?<!"")(?="\w)|'(?<=\w')(?='\w)""")
"""As CSV, SQL and YAML escape one."""
_MARKDOWN_ESCAPE = re.compile(r"\\(?=[_*#])")


def without_markup(text: Folded) -> Folded:
    """Without the HTML and Markdown that only style words."""
    text = _without_links(_without_tags(text))
    for runs in (_STARS, _UNDERSCORES):
        text = _without(text, runs, _paired(text.text, runs))
    return text.sub(_AUTOLINK, lambda link: link[1]).sub(_BACKTICKS).sub(_MARKDOWN_ESCAPE).sub(_DOUBLED_MARK)


def _without_tags(text: Folded) -> Folded:
    return text.sub(_TAGS, lambda found: " " if found.lastindex else "") if "<" in text.text else text


def _without_links(text: Folded) -> Folded:
    links = _LINK.finditer(text.text) if "](" in text.text or "][" in text.text else ()
    return _without(text, _LINK_MARKS, {at for link in links for at in (link.start(), link.end(1))})


def _without(text: Folded, marks: re.Pattern[str], starts: set[int]) -> Folded:
    return text.sub(marks, lambda mark: "" if mark.start() in starts else mark[0]) if starts else text


def _paired(text: str, runs: re.Pattern[str]) -> set[int]:
    """Where the runs begin that open and close emphasis. The marks of `a * b` or `_private` have no partner."""
    paired: set[int] = set()
    opened: list[int] = []
    for run in runs.finditer(text):
        at, size = run.start(), len(run[0])
        partners = opened[-size:]
        if len(partners) == size and at - partners[0] <= _LONGEST_EMPHASIS and _CLOSES.match(text, at):
            del opened[-size:]
            if "\n\n" not in text[partners[0] : at]:
                paired.update([*partners, at])
                continue
        if _OPENS.match(text, at):
            opened += [at] * size
    return paired


_HUNK = re.compile(r"@@ [^\n]*+(?:\n[-+ \\][^\n]*+|\n(?=\n))++")
_REMOVED = re.compile(r"-(?<![^\n]-)(?!\d)[^\n]*+(?:\n-(?!\d)[^\n]*+)*+(\n\+)?")
_DIFF_MARK = re.compile(r"[-+](?<![^\n][-+])")
_LINE_MARK = re.compile(r"\n[ \t]*+((?:> ?){1,9}+|#{1,9}+:?|//[/!]?|(?:\*|--?|;{1,9}|%{1,9})(?=\s))")
_SPLIT_WORD = re.compile(r"\n(?<=[^\W\d_]-\n)[ \t]*+(?=[^\W\d_])")
_SPLIT_STRING = re.compile(r"""["'](?<= ["'])\r?\n[ \t]++f?["']""")


def without_diff_marks(text: Folded) -> Folded:
    """Outside a hunk, a `-` at the start of a line may be a minus sign."""
    if "@@ " not in text.text and "\n+" not in text.text:
        return text
    hunks = [*_HUNK.finditer(text.text), *(lines for lines in _REMOVED.finditer(text.text) if lines[1])]
    marks = {mark.start() for hunk in hunks for mark in _DIFF_MARK.finditer(text.text, *hunk.span())}
    return text.sub(_DIFF_MARK, lambda mark: "" if mark[0] == "+" or mark.start() in marks else "-")


def without_wrapping(text: Folded) -> Folded:
    """Without what a line gains from being wrapped: the marker of a comment that goes on, or a string's quotes."""

    def unmarked(found: re.Match[str]) -> str:
        above = found.string[max(found.start() - 300, 0) : found.start()].rpartition("\n")[2]
        mark = found[1].strip()
        goes_on = above.lstrip().startswith(mark) or (mark in ("#", "//", "--") and f" {mark} " in above)
        return "\n" if goes_on or (mark == "*" and "/*" in above) else found[0]

    return text.sub(_LINE_MARK, unmarked).sub(_SPLIT_WORD).sub(_SPLIT_STRING)


_NOT_KEPT = bytes(code for code in range(128) if not chr(code).isalnum()) + b"ntrf"
_WIDE_GAPS = ["—", *(char for char in map(chr, range(0x80, 0x3001)) if char.isspace())]


def letters(text: str) -> set[bytes]:
    """What no fold changes, at a fraction of their cost: a text can hold a quote only if these hold the quote's.

    They leave out n, t, r and f, which come and go with `\\n`, `\\t`, `\\r` and `f"`.
    """
    plain = _plain_letters(Folded(text))
    bare = _without_tags(plain)
    texts = (text, plain.text, bare.text, _without_links(bare).text)
    distinct = {id(one): one for one in texts}.values()
    return {_kept(one) for one in distinct}


def _kept(text: str) -> bytes:
    for gap in _WIDE_GAPS:
        text = text.replace(gap, "")
    return text.encode(errors="replace").translate(None, _NOT_KEPT)
