"""From violations to lessons: promotion when a run ends, and the choice of lessons for a prompt."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ralph.errors import RalphError
from ralph.lessons.files import Lesson, Lessons
from ralph.lessons.rates import Helpfulness, History, Record, history, record_of
from ralph.protocol import Violation
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.journal import fingerprint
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
    learned: list[Lesson] = []
    keys = sorted({key for _, outcome in recent for key in outcome.violations})
    active, retired = lessons.active()[0], lessons.retired()
    for key in keys:
        breaches: dict[str, list[tuple[str, Violation]]] = {}
        for folder, outcome in recent:
            scope = folder.info.scope
            if key in outcome.violations and not _about(active, key, scope):
                after = max((lesson.retired for lesson in _about(retired, key, scope)), default="")
                if violation := _latest(folder, key, after):
                    breaches.setdefault(violation.scope, []).append((outcome.run, violation))
        for scope, evidence in breaches.items():
            # Two checklists may use one key, and each gets a lesson of its own.
            name = f"{key[:50]}-{fingerprint(scope)[:6]}" if scope and lessons.has(key) else key
            if len(evidence) >= NEEDED and not lessons.has(name):
                meta = {"since": now(), "runs": ", ".join(run for run, _ in evidence), "scope": scope}
                learned.append(Lesson(name, evidence[-1][1].lesson, meta | {"violation": "" if name == key else key}))
                lessons.write(learned[-1])
    return learned


def for_prompt(home: Home, loop: str, scope: str, extra: Sequence[str]) -> tuple[list[str], list[str]]:
    """The lesson texts for this round, within the size cap, and warnings about the rest."""
    stored, warnings = Lessons(home, loop).active()
    given = [Lesson("--lesson", text) for text in extra]
    stored = [lesson for lesson in stored if lesson.applies_to(scope)]
    kept = fit(stored, lambda: history(home, loop), given)
    if dropped := [lesson.key for lesson in (*given, *stored) if lesson not in kept]:
        warnings.append(
            f"Lessons are capped at {MOST_CHARACTERS:,} characters, so these are left out: {', '.join(dropped)}. "
            "Shorten some, or use `ralph lessons retire`."
        )
    return [lesson.text for lesson in kept], warnings


def fit(stored: Sequence[Lesson], runs: Callable[[], History], given: Sequence[Lesson] = ()) -> list[Lesson]:
    """The most useful lessons that fit the cap. The runs are read only when there is a choice to make."""
    ranked = sorted(stored, key=lambda lesson: lesson.learned)
    if sum(len(lesson.text) for lesson in (*given, *stored)) > MOST_CHARACTERS:
        past = runs()
        ranked.sort(key=lambda lesson: _rank(lesson, record_of(lesson, past)))
    kept, room = [], MOST_CHARACTERS
    for lesson in (*given, *ranked):
        if len(lesson.text) <= room:
            kept.append(lesson)
            room -= len(lesson.text)
    return kept


def _rank(lesson: Lesson, record: Record) -> tuple[bool, bool, bool, float]:
    """People's own come first. Then those that help, the untested, and those that do not; commoner mistakes first."""
    effect = record.effect
    return lesson.learned, effect == Helpfulness.NOT_HELPING, effect != Helpfulness.HELPS, -record.before.per_round


def _about(lessons: Sequence[Lesson], key: str, scope: str) -> list[Lesson]:
    return [lesson for lesson in lessons if lesson.violation == key and lesson.applies_to(scope)]


def _latest(folder: RunFolder, key: str, after: str) -> Violation | None:
    """The last time that a run broke this rule itself: a fork does not repeat the evidence that it inherited."""
    after = max(after, folder.info.created)
    try:
        rounds = [event.round for event in folder.events() if key in event.violations and event.at > after]
        record = folder.round(rounds[-1]) if rounds else None
    except RalphError:
        return None
    return next((violation for violation in record.violations if violation.key == key), None) if record else None
