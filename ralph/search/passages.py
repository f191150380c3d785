"""Text cut into passages, and the words that they are searched by. No I/O."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

from ralph.looks import Passage
from ralph.system.text import printable

Span = tuple[int, int]

GENERATED_PATHS = ("patterns:", "commit:", "repro:")
"""How the path starts of a passage that ralph wrote, and that no file holds."""
LONGEST = 600
"""Characters in a passage: a paragraph, or a few lines of a log."""
_SHORTEST = 100
_HEADING = 35

# Scripts that put no space between words (Thai, Lao, Myanmar, Khmer, kana, Han), and Hangul, which glues on particles.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
LETTER = rf"[^\W_{UNSPACED}]"
_HUMP = re.compile("[A-Z](?<=[a-z][A-Z])[a-z]{2,}")


def cost(passage: Passage) -> int:
    """Its bytes in a prompt, with the markup around it."""
    return len(f"{passage.path}{passage.text}".encode()) + _HEADING


def trimmed(passage: Passage) -> Passage:
    """Without the empty lines at its start."""
    text = passage.text.lstrip("\n") or passage.text
    return Passage(passage.path, passage.line + len(passage.text) - len(text), text)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def folded(text: str) -> str:
    """In lower case, and of the same length."""
    return text.lower() if text.isascii() else text.replace("İ", "i").lower().replace("ς", "σ")


def joined(passages: Iterable[Passage]) -> list[Passage]:
    """With neighbours in a file made one."""
    whole: list[Passage] = []
    for passage in passages:
        last = whole[-1] if whole and whole[-1].text.endswith("\n") else None
        if last and (last.path, last.line + last.text.count("\n")) == (passage.path, passage.line):
            whole[-1] = Passage(last.path, last.line, last.text + passage.text)
        else:
            whole.append(passage)
    return whole


def split(blocks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Passages with their first lines. Joined, they give the whole text again."""
    line, rest = 1, ""
    for block in chain(blocks, [None]):
        text, start = rest + (block or ""), 0
        while len(text) - start > (0 if block is None else LONGEST):
            end = _cut(text, start)
            yield line, text[start:end]
            line += text.count("\n", start, end)
            start = end
        rest = text[start:]


def _cut(text: str, start: int) -> int:
    """After the first paragraph that is more than a heading, else after the last line, sentence or word that fits."""
    low, high = start + _SHORTEST, start + LONGEST
    if (found := text.find("\n\n", low, high)) >= 0:
        return found + 2
    if len(text) <= high:
        return len(text)
    for mark in ("\n", ". ", "。", " "):
        if (found := text.rfind(mark, low, high)) >= 0:
            return found + len(mark)
    return high


def searchable(text: str) -> str:
    """The text as the index must see it, since SQLite splits words only at spaces and punctuation."""
    if "\x1b" in text:
        text = printable(text)
    if not text.isascii():
        text = UNSPACED_RUN.sub(_pairs, unicodedata.normalize("NFKC", text).replace("ß", "ss"))
    return " ".join([text, *_HUMP.findall(text)])


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(max(len(run[0]) - 1, 1)))} "


def words(text: str) -> list[str]:
    text = searchable(text).lower()
    return "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text).split()


def tidy(text: str) -> str:
    """The text as a model is shown it. Line numbers stay the same."""
    if not text.replace("\n", "").replace("\t", "").isprintable():
        text = printable(re.sub(r"[^\S\n\t ]", " ", text))
    return unicodedata.normalize("NFC", text)
