"""The messages of a merge's commits."""

import json
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from ralph.loops.run.merge.work import Work
from ralph.system.redaction import redact
from ralph.system.text import one_line
from ralph.tasks.task import PART_OF, UNDER, Task

_WIDTH, _LONGEST_BODY, _MOST_LISTED, _MOST_BULLETS, _MOST_CAVEATS = 72, 500, 12, 5, 5
_NUMBERING = re.compile(
    r"^(?:(?i:(?:task|step|iteration) +[\d.]+ *[:.)–—-]|plan:)|\d+(?:\.\d+)+\.?(?= +[^a-z ])|\d+\.|T\d{3,}) +"
    r"(?:\[(?:P|US\d+)\] +)*"
)
_CUT_BY_WRAPPING = re.compile(r".{40,}\w")
_STEP = re.compile(r"\d+[a-z]?[.)] ")
_BOLD = re.compile(r"(?<!\w)\*\*(\w[^*]*)\*\*(?!\w)")
_FOR_THE_AGENT = re.compile(
    r"\W*(under|files?|verify|depend[\w -]{1,8}|blocked.by|requirements?)[*_ ]*:|\W*\[.\]|\s*(```|~~~|#|\|)", re.I
)
_ENDS_IN_TRAILERS = re.compile(r"\n\n([\w-]+: .*\n?)+\Z")


def subject_of(title: str) -> str:
    text = _plain(title)
    if len(text) <= _WIDTH:
        return text
    sentence = re.match(rf"(.{{20,{_WIDTH}}}?)(?:\. |[:;] )", text)
    return sentence[1] if sentence else f"{text[:_WIDTH].rpartition(' ')[0] or text[: _WIDTH - 1]}…"


def message_of(work: Work) -> str:
    if work.original:
        return work.original.message.strip()
    title, description, said = work.task.title, _description(work.task), list(dict.fromkeys(work.said))
    if said and _STEP.match(title):  # the first line of such a prompt is a chore, and no name for the work
        title = said.pop(0)
    elif _CUT_BY_WRAPPING.fullmatch(title) and description[:1].islower() and not work.task.body.startswith("{"):
        title, description = f"{title} {description}", ""
    title, subject = _plain(title), subject_of(title)
    about = [
        one_line(title, _LONGEST_BODY) if title != subject else "",
        description if _plain(description) != title else "",
        _listed(said, _MOST_LISTED),
    ]
    name = work.task.id if work.task.id != work.task.title and not work.task.id.isdecimal() else ""
    facts = [
        *([f"Task {name}."] if name else []),
        *([] if work.finished else ["This task is not finished."]),
        *(f"Also done: {subject_of(other)}" for other in dict.fromkeys(work.also)),
    ]
    return _joined(subject, *map(_wrapped, [*about, *facts]), _caveats([work]))


def squashed(title: str, works: Sequence[Work]) -> str:
    """`title` names the work as a whole, if anything does."""
    if len(works) == 1:
        return message_of(works[0])
    subjects = [subject_of(work.task.title) for work in works]
    subject = subject_of(title or f"{one_line(subjects[0], _WIDTH - 16)}, and {len(works) - 1} more")
    return _joined(subject, _listed(subjects, _MOST_LISTED), _caveats(works))


def with_trailer(message: str, trailer: str) -> str:
    between = "\n" if _ENDS_IN_TRAILERS.search(message) else "\n\n"
    return f"{message}{between}{trailer}\n"


def _plain(title: str) -> str:
    text = _NUMBERING.sub("", _BOLD.sub(r"\1", one_line(redact(title))))
    return text.removesuffix(".") or "Untitled work"


def _description(task: Task) -> str:
    """Its first paragraph, without what only directs the agent."""
    own = task.body.partition(PART_OF)[0]
    lines = [line.strip() for line in own.split("\n") if not line.startswith(UNDER)]
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.JSONDecoder().raw_decode("\n".join(lines).lstrip())[0], dict):
            lines = str(fields.get("description") or "").split("\n")
    lines = "\n".join(lines).strip().split("\n")
    prose = takewhile(lambda line: line and not _FOR_THE_AGENT.match(line), lines)
    items = re.split(r"\n(?=[-*+] )", redact("\n".join(prose))[: 2 * _LONGEST_BODY])
    if items[-1].endswith(":"):  # that sentence leads to what is left out
        items[-1] = "".join(re.findall(r"(?s).*[.!?](?=\s)", items[-1]))
    return "\n".join(one_line(item, _LONGEST_BODY) for item in items[:_MOST_BULLETS])


def _caveats(works: Sequence[Work]) -> str:
    caveats = list(dict.fromkeys(caveat for work in works for caveat in work.caveats))
    return f"The agent noted:\n{_listed(caveats, _MOST_CAVEATS)}" if caveats else ""


def _listed(items: Sequence[str], most: int) -> str:
    shown = [*items[:most], *([f"and {len(items) - most} more"] if items[most:] else [])]
    return _wrapped("\n".join(f"- {one_line(redact(item))}" for item in shown))


def _wrapped(text: str) -> str:
    def filled(line: str) -> str:
        indent = "  " if re.match(r"[-*+] ", line) else ""
        return textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)

    return "\n".join(map(filled, text.split("\n")))


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
