"""The tasks, or the faults of the last draft, as rows for the live view."""

from ralph.loops.plan.views.text import after, plan_of, state_of
from ralph.store.folder import RunFolder
from ralph.system.text import count
from ralph.views.live.rows import Board, Row


def board(folder: RunFolder) -> Board:
    if plan := plan_of(folder):
        return Board(count(len(plan.tasks), "task"), [Row("○", task.name, tag=after(task)) for task in plan.tasks])
    faults = state_of(folder).faults
    return Board("fixing the draft" if faults else "reading the project", [Row("✗", text, "warn") for text in faults])
