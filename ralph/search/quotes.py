"""Whether a quote stands in the file that it names."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from ralph.looks import Passage
from ralph.search.index import ContextIndex
from ralph.search.passages import UNSPACED, UNSPACED_RUN, tidy

_SPACED_LETTER = rf"[^\W_{UNSPACED}]"
_SAME_MARK = {mark: f"[{marks}]" for marks in ("'‘’", '"“”„') for mark in marks}


class Located(msgspec.Struct, frozen=True, omit_defaults=True):
    path: str
    line: int
    text: str
    """The quote in the source's own spelling."""
    around: str = ""
    """The sentence, line or record that holds it, where the quote is only a part of that."""


def locate(index: ContextIndex | None, path: str, quote: str, shown: Sequence[Passage]) -> Located | None:
    """The passages that were shown come first, since a log may repeat a line many times."""
    pattern = quote_pattern(quote)
    if pattern is None:
        return None
    for name in (index.named(path) if index else []) or [path]:
        for stretch in (p for p in shown if p.path == name):
            if found := pattern.search(stretch.text):
                return Located(name, stretch.line + stretch.text.count("\n", 0, found.start()), found[0])
        for stretch in _stretches(index, name, len(quote)) if index and name in index.files else ():
            if found := pattern.search(stretch.text):
                return Located(name, stretch.line + stretch.text.count("\n", 0, found.start()), found[0])
    return None


def _stretches(index: ContextIndex, name: str, length: int) -> Iterator[Passage]:
    """Overlapping pieces of a file. Each ends at a space, so that a cut word is never taken for a whole one."""
    line, carried = 1, ""
    for block in index.blocks(name):
        text = carried + block
        end = _last_space(text, len(text))
        yield Passage(name, line, text[:end])
        start = _last_space(text, max(end - 4 * length - 1000, 0))
        line, carried = line + text.count("\n", 0, start), text[start:]
    yield Passage(name, line, carried)


def _last_space(text: str, end: int) -> int:
    found = max(text.rfind(space, max(end - 1000, 0), end) for space in " \n")
    return end if found < 0 else found


def quote_pattern(quote: str) -> re.Pattern[str] | None:
    """Finds a quote in tidied text. Only spacing and the style of quotation marks may differ.

    It must not start or end inside a word or a number: "safe" is not in "unsafe", nor "ttl=5" in "ttl=50" or "ttl=5.5".
    """
    parts = tidy(quote).split()
    if not parts:
        return None
    body = ""
    for char, following in zip(text := " ".join(parts), [*text[1:], " "], strict=True):
        body += r"\s+" if char == " " else _SAME_MARK.get(char) or re.escape(char)
        if following != " " and UNSPACED_RUN.search(char + following) and char != " ":
            body += r"\s*"  # such text is wrapped at any character
    before = rf"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, text) else ""
    after = rf"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, text[-1]) else ""
    before += r"(?<!\d\.)" if text[0].isdigit() else ""
    after += r"(?!\.\d)" if text[-1].isdigit() else ""
    return re.compile(before + body + after)
