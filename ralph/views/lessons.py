"""`ralph lessons`: each lesson, with how often its rule was broken before it and since."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ralph.lessons import learning
from ralph.lessons.files import Lesson, Lessons
from ralph.lessons.rates import FEWEST_RUNS, Helpfulness, Rate, Record, history, record_of
from ralph.store.home import Home
from ralph.system.text import count, one_line


@dataclass(frozen=True)
class LessonRow:
    loop: str
    lesson: Lesson
    record: Record
    in_prompts: bool


def lesson_rows(home: Home, loop: str) -> tuple[list[LessonRow], list[str]]:
    """With a complaint about each file that could not be read."""
    lessons, problems = Lessons(home, loop).active()
    runs = history(home, loop) if lessons else ()
    fitting = {
        scope: learning.fit([lesson for lesson in lessons if lesson.applies_to(scope)], lambda: runs)
        for scope in {lesson.scope for lesson in lessons}
    }
    return [LessonRow(loop, one, record_of(one, runs), one in fitting[one.scope]) for one in lessons], problems


def lessons_fields(rows: Sequence[LessonRow]) -> list[dict[str, Any]]:
    return [
        {
            "loop": row.loop,
            "key": row.lesson.key,
            "text": row.lesson.text,
            "before": row.record.before,
            "since": row.record.since,
            "effect": row.record.effect,
            "in_prompts": row.in_prompts,
        }
        for row in rows
    ]


def lessons_text(rows: Sequence[LessonRow]) -> str:
    nothing = (
        f"No lessons yet. A mistake made in {learning.NEEDED} of the last {learning.WINDOW} runs becomes one, "
        "and `ralph lessons add` takes your own."
    )
    return "\n\n".join("\n".join(_lines(row)) for row in rows) or nothing


def _lines(row: LessonRow) -> list[str]:
    name, record = one_line(f"{row.loop}/{row.lesson.key}"), row.record
    lines = [f"{name}: {one_line(row.lesson.text, 400)}"]
    if record.before.violations or record.since.violations:
        lines += [f"  before: {_rate(record.before)}", f"  since:  {_rate(record.since)}"]
    verdict = {
        Helpfulness.HELPS: "helps",
        Helpfulness.NOT_HELPING: f"NOT HELPING: reword it, or run `ralph lessons retire {name}`",
        Helpfulness.UNCLEAR: "no verdict: the change could be luck",
        Helpfulness.TOO_FEW_RUNS: f"no verdict: too few runs since ({record.since.runs} of {FEWEST_RUNS})",
        Helpfulness.UNMEASURED: "not measured: no earlier run here has a violation with this key",
    }[record.effect]
    left_out = f"  LEFT OUT of the prompts: lessons are capped at {learning.MOST_CHARACTERS:,} characters"
    return [*lines, f"  {verdict}", *([] if row.in_prompts else [left_out])]


def _rate(rate: Rate) -> str:
    if not rate.rounds:
        return "no rounds"
    return f"{rate.violations:,} of {count(rate.rounds, 'round')} ({rate.per_round:.0%}), in {count(rate.runs, 'run')}"
