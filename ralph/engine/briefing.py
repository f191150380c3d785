"""The lessons and the user's notes that a round's prompts get, saved with the round."""

from collections.abc import Sequence

from ralph.engine.context import LiveContext
from ralph.engine.prompting import Prompter
from ralph.store import learning
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.records import dump, load

_LESSONS, _NOTE = "lessons.json", "note.md"


def brief(home: Home, folder: RunFolder, extra_lessons: Sequence[str], ctx: LiveContext) -> Prompter:
    """Anything new would change the prompts of a resumed round, and its saved replies would be paid for again."""
    journal = ctx.journal
    saved = journal.read(_LESSONS)
    lessons = load(saved, list[str], journal.path / _LESSONS) if saved else []
    note = (journal.read(_NOTE) or b"").decode(errors="replace")
    if not journal.has_replies():
        lessons, warnings = learning.for_prompt(home, folder.info.loop, folder.info.scope, extra_lessons)
        for warning in warnings:
            ctx.say(warning, warning=True)
        if lessons or saved:
            journal.save(_LESSONS, dump(lessons))
        for path in folder.notes() if ctx.round else ():
            if (text := path.read_text(encoding="utf-8", errors="replace")) not in note:
                note = f"{note}\n{text}".strip()
                journal.save(_NOTE, note)
            path.unlink()
    return Prompter(ctx.prompter.prompts, lessons, note)
