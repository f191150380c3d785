"""Checkboxes that only show what a task looks like: those of a legend or an indented sample."""

import re

from ralph.tasks.markdown import ITEM, Markdown, indent
from ralph.tasks.task import Progress

_UNDER_WAY = r"progress|wip|partial|partially|doing|ongoing|active|queued"
_GIVEN_UP = r"cancell?ed|skipped|deferred|dropped|abandoned|won.?t|obsolete"
_STATES = rf"{_UNDER_WAY}|{_GIVEN_UP}|open|to.?do|pending|started|planned|done|(?:in)?completed?|finished|blocked"
_STATE = rf"(?:{_STATES}|(?:un)?checked|implemented|verified|clarification|review)"
_FILLER = r"(?:an?|the|tasks?|items?|is|means|marks|in|not|yet|still|needs|work|fix|do|or|and|with|evidence|currently)"
_MEANING = re.compile(
    rf"[\W_]*+(?:{_FILLER}\W++){{0,4}}{_STATE}(?:\W++(?:{_STATE}|{_FILLER})\b){{0,4}}[*_.` ]*+(?:$|[(,:|–—]|- )", re.I
)
_CAPTION = re.compile(r"\b(?:legend|key|status(?:es)?|format|notation|conventions?|mark(?:er)?s|symbols)\b", re.I)
_INTRODUCTION = re.compile(
    r"(?:\b(?:example|sample|format|template|like this|like so|such as)|\be\.g\.)[^:]{0,40}:\W*$", re.I
)
_QUOTED_BULLET = re.compile(r"\*\*[-+] ")
_DEFINITION = re.compile(rf"\[([~-])\][\W_]{{1,9}}(?:\w+ ){{0,2}}?(?:({_UNDER_WAY})|{_GIVEN_UP})\b", re.I)


def sample_boxes(page: Markdown) -> set[int]:
    found, before, in_sample = set(), "", False
    for number, line in page.visible():
        is_set_off = indent(line) >= 4 or line.startswith(">")
        if number in page.boxes:
            in_sample &= is_set_off
            if in_sample or _is_legend(page, number, before):
                found.add(number)
        elif ITEM.match(line):
            in_sample &= is_set_off
        elif not (in_sample and is_set_off):
            before, in_sample = line, not is_set_off and not indent(line) and bool(_INTRODUCTION.search(line[-80:]))
    return found


def defined_marks(page: Markdown) -> dict[str, Progress]:
    """What the plan itself says that `[~]` and `[-]` mean, since people use them both ways."""
    lines = (line for number, line in page.visible() if "[" in line and number not in page.boxes)
    return {found[1]: "open" if found[2] else "cancelled" for line in lines for found in _DEFINITION.finditer(line)}


def is_meaning(text: str) -> bool:
    """Whether it names a state, as "not started" does."""
    return bool(_MEANING.match(text[:200]))


def _is_legend(page: Markdown, number: int, before: str) -> bool:
    box, title = page.boxes[number], page.title(number)
    if title.startswith("**") and _QUOTED_BULLET.search(box[0]):
        return True
    if _CAPTION.search(before[:200]) and (is_meaning(title) or re.match(r"\*\*:|=", title)):
        return True
    others = (n for n in (number - 1, number + 1) if n in page.boxes and page.boxes[n][1] != box[1])
    return is_meaning(title) and any(is_meaning(page.title(other)) for other in others)
