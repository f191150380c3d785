"""From a writer's reply to the whole new text."""

import itertools
import re
from collections.abc import Sequence

from ralph.errors import UsageError
from ralph.loops.refine.markdown import Scope, find_scope
from ralph.loops.refine.replies import Edit, Revision, Rewrite
from ralph.loops.refine.scoring.decision import crash
from ralph.system.text import newlines, one_line

_WRAPPED = re.compile(r"\s*(`{3,})[\w+-]*\n(.*)\n\1\s*", re.S)


def new_text(scope: Scope, reply: Revision | Rewrite, section: str | None) -> str:
    """Raises `Rejection` if the reply gives none. The line ends that close the scope stay as they were."""
    if isinstance(reply, Revision) and reply.edits:
        body = _edited(scope.body, reply.edits)
    else:
        body = newlines(reply.text or "").removeprefix("\ufeff")
        if (wrapped := _WRAPPED.fullmatch(body)) and not scope.body.lstrip().startswith("```"):
            body = wrapped[2]
        if scope.heading and body.strip():
            body = _under(scope.heading, body.lstrip("\n"))
    if not body.strip():
        raise crash("empty-text", "the text is empty")
    text = scope.before + body.rstrip("\n") + scope.body[len(scope.body.rstrip("\n")) :] + scope.after
    try:
        again = find_scope(text, section, "the text")
    except UsageError:
        again = Scope("", "")
    if (again.before, again.heading.rstrip(), again.after) != (scope.before, scope.heading.rstrip(), scope.after):
        raise crash("left-section", "it changes the section's heading, or where the section ends")
    return text


def _under(heading: str, body: str) -> str:
    """A reply may leave out the heading. One that brings another of that level is found out later."""
    level = len(heading) - len(heading.lstrip("#"))
    if body.startswith(heading.rstrip()) or (level and re.match(f"#{{1,{level}}} ", body)):
        return body
    return f"{heading.rstrip()}\n\n{body}"


def _edited(text: str, edits: Sequence[Edit]) -> str:
    """Edits refer to the text as it was. Where that cannot be so, each may build on the one before."""
    pairs = [(newlines(edit.old), newlines(edit.new)) for edit in edits]
    spans = sorted((start, start + len(old), new) for old, new in pairs if (start := _only(text, old)) is not None)
    if len(spans) == len(pairs) and all(a[1] <= b[0] for a, b in itertools.pairwise(spans)):
        parts, position = [], 0
        for start, end, new in spans:
            parts += [text[position:start], new]
            position = end
        return "".join([*parts, text[position:]])
    for number, (old, new) in enumerate(pairs, 1):
        if _only(text, old) is None:
            problem = "is empty" if not old else "occurs more than once" if old in text else "is not in the text"
            raise crash("edit-does-not-apply", f"the `old` of edit {number} {problem}: {one_line(old, 80)}")
        text = text.replace(old, new)
    return text


def _only(text: str, old: str) -> int | None:
    start = text.find(old)
    return start if old and start >= 0 and text.find(old, start + 1) < 0 else None
