"""From violations to lessons: promotion when a run ends, and the choice of lessons for a prompt."""

from collections.abc import Sequence
from pathlib import Path

from ralph.errors import RalphError
from ralph.protocol import Violation
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.lessons import Lesson, Lessons
from ralph.store.records import Outcome, now
from ralph.system.files import Lock

WINDOW = 5
NEEDED = 2
MOST_CHARACTERS = 6000


def learning_lock(runs: Path) -> Lock:
    """Held while a run records its end and promotes, so that runs which end together see each other."""
    return Lock(runs / ".learning", patience=120)


def ended_runs(home: Home, loop: str) -> list[tuple[RunFolder, Outcome]]:
    """In the order in which they ended. Runs that cannot be read teach nothing."""
    found = []
    for folder in home.all_runs():
        try:
            if (outcome := folder.outcome()) and outcome.loop == loop and folder.info:
                found.append((folder, outcome))
        except (RalphError, OSError):
            continue
    return sorted(found, key=lambda pair: pair[1].ended)


def promote(home: Home, loop: str) -> list[Lesson]:
    """Turn each key seen in at least 2 of the last 5 ended runs into a lesson. Returns the new ones."""
    lessons = Lessons(home, loop)
    recent = ended_runs(home, loop)[-WINDOW:]
    learned = []
    for key in sorted({key for _, outcome in recent for key in outcome.violations}):
        if lessons.has(key):
            continue
        retired = lessons.retired_at(key)
        by_scope: dict[str, list[tuple[str, Violation]]] = {}
        for folder, outcome in recent:
            if key in outcome.violations and (violation := _latest(folder, key, retired)):
                by_scope.setdefault(violation.scope, []).append((outcome.run, violation))
        if evidence := next((runs for runs in by_scope.values() if len(runs) >= NEEDED), None):
            violation = evidence[-1][1]
            meta = {"since": now(), "runs": ", ".join(run for run, _ in evidence), "scope": violation.scope}
            learned.append(Lesson(key, violation.lesson, meta))
            lessons.write(learned[-1])
    return learned


def for_prompt(home: Home, loop: str, scope: str, extra: Sequence[str]) -> tuple[list[str], list[str]]:
    """The lesson texts for this round, within the size cap, and warnings about the rest."""
    stored, warnings = Lessons(home, loop).active()
    ranked = [Lesson("--lesson", text) for text in extra]
    ranked += sorted((lesson for lesson in stored if lesson.applies_to(scope)), key=lambda lesson: lesson.learned)
    kept, dropped, room = [], [], MOST_CHARACTERS
    for lesson in ranked:
        if len(lesson.text) <= room:
            kept.append(lesson.text)
            room -= len(lesson.text)
        else:
            dropped.append(lesson.key)
    if dropped:
        warnings.append(
            f"Lessons are capped at {MOST_CHARACTERS:,} characters, so these are left out: {', '.join(dropped)}. "
            "Shorten some, or use `ralph lessons retire`."
        )
    return kept, warnings


def _latest(folder: RunFolder, key: str, after: str) -> Violation | None:
    """The last time that a run broke this rule itself: a fork does not repeat the evidence that it inherited."""
    after = max(after, folder.info.created)
    try:
        rounds = [event.round for event in folder.events() if key in event.violations and event.at > after]
        record = folder.round(rounds[-1]) if rounds else None
    except RalphError:
        return None
    return next((violation for violation in record.violations if violation.key == key), None) if record else None
