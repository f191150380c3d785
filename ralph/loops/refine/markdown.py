"""The parts of a Markdown text that refine needs: a section, the front matter, and whether its fences close."""

import functools
import re
import unicodedata
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ralph.errors import UsageError
from ralph.system.front_matter import front_matter
from ralph.system.text import did_you_mean, one_line


@dataclass(frozen=True)
class Scope:
    """A text, cut around the part that may change."""

    before: str
    body: str
    after: str = ""
    heading: str = ""
    """The lines that `body` starts with, if it is a section."""


@functools.lru_cache(maxsize=4)
def blocks(text: str) -> list[Token]:
    """The block structure, with front matter taken for blank lines."""
    if matter := front_matter(text):
        text = "\n" * matter[0].count("\n") + text[matter.end() :]
    return MarkdownIt().disable("inline").parse(text)


def has_open_fence(text: str) -> bool:
    if "```" not in text and "~~~" not in text:
        return False
    fences = ((token.map, token.content) for token in blocks(text + "\n") if token.type == "fence" and token.map)
    return any(end - start < content.count("\n") + 2 for (start, end), content in fences)


def find_scope(text: str, section: str | None, source: str) -> Scope:
    """A section runs from its heading to the next one that is not below it. `## Name` also fixes the level."""
    if section is None:
        return Scope("", text)
    headings, lines = _headings(text), lines_of(text)
    hashes = re.match(r"#{1,6}(?=\s)", section.strip())
    wanted = section.strip()[hashes.end() if hashes else 0 :].strip()
    level_fits = [heading for heading in headings if not hashes or heading[0] == hashes.end()]
    found = [h for h in level_fits if h[1] == wanted] or [h for h in level_fits if _plain(h[1]) == _plain(wanted)]
    if not found:
        titles = [one_line(title, 60) for _, title, _, _ in headings[:40]]
        hint = did_you_mean(wanted, titles) if titles else "It has no Markdown headings; leave out --section."
        raise UsageError(f"{source} has no section {section!r}. {hint}")
    if len(found) > 1:
        places = " and ".join(str(start + 1) for _, _, start, _ in found[:5])
        raise UsageError(
            f"{source} has the heading {section!r} on lines {places}. "
            "Rename one, or if their levels differ, give the level too, as in --section '## Name'."
        )
    level, _, start, below = found[0]
    end = next((line for depth, _, line, _ in headings if line > start and depth <= level), len(lines))
    return Scope(*("".join(part) for part in (lines[:start], lines[start:end], lines[end:], lines[start:below])))


def sections(text: str) -> list[tuple[str, int, int]]:
    """Each one's title, and the range of its lines."""
    found, ends = [], [len(lines_of(text))] * 7
    for level, title, start, _ in reversed(_headings(text)):
        found.append((_plain(title), start, ends[level]))
        ends[level:] = [start] * (7 - level)
    return found[::-1]


def lines_of(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _headings(text: str) -> list[tuple[int, str, int, int]]:
    """Each one's level and title, and the range of its own lines."""
    tokens = blocks(text)
    return [
        (int(token.tag[1]), tokens[index + 1].content, token.map[0], token.map[1])
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]


def _plain(title: str) -> str:
    title = re.sub(r"[*_`]|\{#[^}]*\}$", "", unicodedata.normalize("NFC", title))
    return " ".join(title.casefold().split())
