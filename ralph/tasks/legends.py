"""Checkboxes that only show what a task looks like: those of a legend or an indented sample."""

import re

from ralph.tasks.markdown import ITEM, Markdown, indent
from ralph.tasks.task import Progress

_UNDER_WAY = r"progress|wip|partial|partially|doing|ongoing|active|queued"
_GIVEN_UP = r"cancell?ed|skipped|deferred|dropped|abandoned|won.?t(?: fix| do)?|obsolete"
_STATES = rf"{_UNDER_WAY}|{_GIVEN_UP}|open|to.?do|pending|started|planned|done|(?:in)?completed?|finished|blocked"
_STATE = rf"(?:{_STATES}|(?:un)?checked|(?:needs|in) (?:clarification|review))"
_FILLER = r"(?:an?(?=\W+\w)|the|tasks?|items?|is|means|marks|in|not|yet|still|or|and|with|verified|evidence|\w+ly)"
_MEANING = re.compile(rf"[\W_]*+(?:{_FILLER}\W++){{0,4}}{_STATE}(?:\W++(?:{_STATE}|{_FILLER})\b){{0,4}}[\W_]*", re.I)
_EXPLANATION = re.compile(r"(?<=\w)[*_` ]*+(?:[(,:|–—]|- )")
_LEGEND = re.compile(
    r"\b(?:legend|notation|conventions?|mark(?:er)?s|symbols|status key)\b|^\W*(?:key|format)\W*$", re.I
)
_STATUS = re.compile(r"\b(?:status(?:es)?|format)\b", re.I)
_INTRODUCTION = re.compile(
    r"(?:^\W*(?:an? |task )?(?:example|sample|format|template)|\b(?:like this|like so|for example|e\.g\.))\W*:\W*$",
    re.I,
)
_QUOTED_BULLET = re.compile(r"\*\*[-+] ")
_KIRO = re.compile(r"\s*+[-*+]\s[_*]Requirements:")
"""Kiro ends each task with such a line, and writes `[~]` for a task that is queued."""
_DEFINITION = re.compile(rf"\[([~-])\][\W_]{{1,9}}(?:\w+ ){{0,2}}?(?:({_UNDER_WAY})|{_GIVEN_UP})\b", re.I)


def sample_boxes(page: Markdown) -> set[int]:
    found, before, in_sample = set(), "", False
    for number, line in page.visible(range(max(page.boxes, default=0) + 1)):
        is_set_off = indent(line) >= 4 or line.startswith(">")
        if number in page.boxes:
            in_sample &= is_set_off
            if in_sample or _is_legend(page, number, before):
                found.add(number)
        elif ITEM.match(line):
            in_sample &= is_set_off
        elif not (in_sample and is_set_off):
            before = line[-200:]
            in_sample = not is_set_off and not indent(line) and bool(_INTRODUCTION.search(before))
    return found


def defined_marks(page: Markdown) -> dict[str, Progress]:
    """What the plan itself says that `[~]` and `[-]` mean, since people use them both ways."""
    marks: dict[str, Progress] = {"~": "open"} if any(map(_KIRO.match, page.lines)) else {}
    for number, line in enumerate(page.lines):
        if "[" in line and number not in page.boxes and not page.is_hidden(number):
            marks |= {found[1]: "open" if found[2] else "cancelled" for found in _DEFINITION.finditer(line)}
    return marks


def is_meaning(text: str) -> bool:
    """Whether it only names a state, as "not started" does."""
    return len(text) < 100 and bool(_MEANING.fullmatch(text))


def _is_legend(page: Markdown, number: int, before: str) -> bool:
    box, title = page.boxes[number], page.title(number)
    if title.startswith("**") and _QUOTED_BULLET.search(box[0]):
        return True
    near = (n for n in range(number - 2, number + 3) if n in page.boxes and page.boxes[n][1] != box[1])
    others = (other for other in map(page.title, near) if other != title)
    if _LEGEND.search(before):
        is_explained = _starts_with_meaning(title) and any(map(_starts_with_meaning, others))
        return is_explained or is_meaning(title) or title.startswith(("**:", "="))
    return is_meaning(title) and (bool(_STATUS.search(before)) or any(map(is_meaning, others)))


def _starts_with_meaning(title: str) -> bool:
    return is_meaning(_EXPLANATION.split(title[:200])[0])
