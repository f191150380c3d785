"""From a writer's reply to the whole new text."""

import re
from collections.abc import Sequence

from ralph.errors import UsageError
from ralph.loops.refine.markdown import Scope, find_scope
from ralph.loops.refine.replies import Edit, Revision
from ralph.loops.refine.scoring.decision import crash
from ralph.loops.refine.writing.loose_edits import loose_places
from ralph.system.replacements import NoSinglePlaceError, Replacement, exact_places, replaced
from ralph.system.text import newlines

_WRAPPED = re.compile(r"\s*(`{3,})[\w+-]*\n(.*)\n\1\s*", re.S)


def new_text(scope: Scope, reply: Revision, section: str | None, *, loosely: bool) -> str:
    """Raises `Rejection` if the reply gives none. The line ends that close the scope stay as they were."""
    if reply.edits or reply.text is None:
        body = _edited(scope.body, reply.edits or (), loosely)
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


def _edited(text: str, edits: Sequence[Edit], loosely: bool) -> str:
    try:
        wanted = [Replacement(edit.old, edit.new, edit.all and loosely) for edit in edits]
        return replaced(text, wanted, loose_places if loosely else exact_places)
    except NoSinglePlaceError as error:
        raise crash("edit-does-not-apply", f"the `old` of edit {error.number} {error}") from None
