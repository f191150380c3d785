"""What the criteria ask a writer to take out: words, sections, and single things."""

import re
from collections.abc import Sequence
from contextlib import suppress

from ralph.loops.refine.content.items import Item
from ralph.loops.refine.content.variables import variables
from ralph.loops.refine.criteria.checks import failure_of
from ralph.loops.refine.criteria.model import Criterion, TextCheck
from ralph.loops.refine.markdown import lines_of, sections

_REMOVAL = re.compile(
    r"\b(?:no|not|never|without|free|rid|gone|absent|instead|left out|taken out"
    r"|(?:remov|delet|drop|replac|renam|omit|avoid|strip|cut|fill)\w*)\b",
    re.I,
)
_KEEPING = re.compile(r"\b(?:keeps?|kept|retain\w*|preserv\w*|intact|still|unchanged|lost|los(?:e|es|ing))\b", re.I)
_KINDS = {
    "variable": r"(?:template )?(?:variables|placeholders)",
    "heading": r"headings|headers",
    "link": r"links|urls",
    "image": r"images|badges|pictures",
    "code block": r"code (?:blocks|samples|examples)",
    "name": r"code spans|inline code",
    "figure": r"numbers|figures|dates",
}
# "No links" is about all of them, and "no broken links" is not.
_ALL_OF = (
    r"\b(?:no|of|without|any|avoids?|omits?|removes?|drops?)(?: all| any)? (?:{0})\b"
    r"|\b(?:all|the|are) (?:{0}) (?:been )?(?:gone|removed|absent|dropped|deleted|left out|filled in)"
)
_IN_MARKDOWN = {
    "link": "[_]({})",
    "image": "![_]({})",
    "code block": "```\n{}\n```",
    "name": "`{}`",
    "heading": "## {}",
}
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_WORDS_IN = {"character": 0.15, "word": 1, "line": 6, "sentence": 12, "paragraph": 40, "page": 300}
_LIMIT = re.compile(
    rf"\b(?P<before>(?:under|below|at most|within|(?:fewer|less|more|longer|shorter) than) )?"
    rf"(?P<count>[0-9][0-9,]{{0,8}}|{'|'.join(_COUNTS)}) (?P<unit>{'|'.join(_WORDS_IN)})s?\b"
    r"(?P<after> or (?:less|fewer))?",
    re.I,
)
_AT_LEAST = re.compile(r"^(?!.*\b(?:no|not|never)\b).*\b(?:more|longer) than", re.I)
_BREVITY = re.compile(r"\b(?:short(?:er)?|concise|brief|half)\b", re.I)
_A_PART = re.compile(
    r"\b(?:each|every|all|title|head(?:ing|line)s?|subject|first|last|opening|intro\w*|sentences?|paragraphs?|bullets?)\b",
    re.I,
)


def word_limit(criteria: Sequence[Criterion], failing: Sequence[Criterion]) -> int | None:
    """The lowest on the whole text. One in a question, such as "at most five sentences", is an estimate."""
    limits = [int(check.values[0]) for c in criteria for check in c.checks if check.kind == "max_words"]
    for question in (criterion.question for criterion in failing):
        found = _about_the_whole(_LIMIT, question)
        if found and (found["before"] or found["after"]) and not _AT_LEAST.search(question):
            typed = found["count"].lower()
            count = _COUNTS.index(typed) + 1 if typed in _COUNTS else int(typed.replace(",", ""))
            limits.append(int(count * _WORDS_IN[found["unit"].lower()]))
    return min(limits, default=None)


def asks_for_brevity(failing: Sequence[Criterion]) -> bool:
    """With no number, as in "Is it concise?"."""
    return any(_about_the_whole(_BREVITY, c.question) and not _LIMIT.search(c.question) for c in failing)


def asks_to_remove(criterion: Criterion, item: Item) -> bool:
    if any(_forbids(check, item) for check in criterion.checks if check.negated):
        return True
    if item.kind == "variable" and item.text in criterion.command.replace("\\", "").replace("{file}", ""):
        return bool(re.search(r"!|-\w*[vL]\b|\bnot\b|exit 1", criterion.command))
    if not _is_about_removal(criterion):
        return False
    question = criterion.question
    if item.kind == "variable":
        name = re.escape(re.findall(r"[\w.-]+", item.text)[0])
        if named := list(variables(question)):
            return any(other.keys == item.keys for other in named)
        if re.search(rf"\b{name}\W{{1,2}}(?:variable|placeholder)|(?:variable|placeholder)\W{{1,2}}{name}\b", question):
            return True
    elif len(item.text) > 2 and _mentions(question, item.text):
        return True
    return item.kind in _KINDS and bool(re.search(_ALL_OF.format(_KINDS[item.kind]), question, re.I))


def without_unwanted_sections(text: str, failing: Sequence[Criterion]) -> str:
    """A title's section is the whole text, so it never counts as one."""
    questions = [c.question for c in failing if _is_about_removal(c) and "section" in c.question.lower()]
    checks = [check for criterion in failing for check in criterion.checks if check.negated]
    if not (questions or checks):
        return text
    names = {_title_in(value, check) for check in checks for value in check.values}
    lines = lines_of(text)
    for index, (title, start, end) in enumerate(sections(text)):
        named = title.casefold() in names or any(_mentions(question, title) for question in questions)
        is_title = index == 0 and end == len(lines) and not (start and lines[start].startswith("##"))
        if title and named and not is_title:
            lines[start:end] = [""] * (end - start)
    return "".join(lines)


def _title_in(value: str, check: TextCheck) -> str:
    plain = re.sub(r"\(\?\w+\)|\\[sb][+*]?|[\\^$+]", "", value) if check.kind == "regex" else value
    return plain.strip("# \n").casefold()


def _about_the_whole(pattern: re.Pattern[str], question: str) -> re.Match[str] | None:
    found = pattern.search(question)
    return None if found and _A_PART.search(question[: found.start()]) else found


def _is_about_removal(criterion: Criterion) -> bool:
    return criterion.inverted or bool(_REMOVAL.search(criterion.question) and not _KEEPING.search(criterion.question))


def _mentions(question: str, text: str) -> bool:
    is_inside = text.casefold() in question.casefold()
    return is_inside and bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", question, re.I))


def _forbids(check: TextCheck, item: Item) -> bool:
    """Whether the thing itself fails the check, or is part of what the check looks for."""
    if any(_mentions(value.replace("\\", ""), item.text) for value in check.values):
        return True
    forms = {item.text, _IN_MARKDOWN.get(item.kind, "{}").format(item.text)}
    with suppress(TimeoutError):
        return check.kind in ("contains", "regex") and any(failure_of(check, form) for form in forms)
    return False
