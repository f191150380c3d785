"""The tasks and the last checks, as rows for the live view."""

from ralph.loops.run import backlog
from ralph.loops.run.jobs.choosing import jobs_by_task, together, waiting
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.stored import details_of, state_of
from ralph.loops.run.verification import outcome_of
from ralph.loops.run.views.text import standing
from ralph.store.folder import RunFolder
from ralph.system.text import count
from ralph.views.live.rows import Board, Row
from ralph.views.text import Tone

_TASK_MARKS: dict[str, tuple[str, Tone]] = {"done": ("✓", "good"), "now": ("●", "step"), "parked": ("‖", "warn")}


def board(folder: RunFolder) -> Board:
    state = state_of(folder)
    jobs, most = jobs_by_task(state), state.most_jobs or folder.settings(RunSettings).jobs
    busy, tally = waiting(jobs) or together(state.tasks, jobs, most), backlog.counts(state.tasks)
    current = busy[0] if busy else None
    rows = []
    for index, entry in enumerate(state.tasks):
        word = "now" if index in busy else standing(entry)
        mark, tone = _TASK_MARKS.get(word, ("○", "plain"))
        tag = "" if word in ("open", "done") else word
        if word == "now" and entry.failures:
            tag = f"failed {entry.failures}×"
        if index in waiting(jobs):
            tag = "merging" if index == current else "waits to merge"
        rows.append(Row(mark, entry.task.name, tone, tag, current=index == current))
    checks = [
        Row("✓", f"$ {check.command}", "good", "passed")
        if check.ok
        else Row("✗", f"$ {check.command}", "bad", outcome_of(check), "  " if state.tasks else "")
        for check in details_of(folder, state.round).checks
        if not (check.ok and state.tasks)
    ]
    under_current = len(rows) if current is None else current + 1
    rows[under_current:under_current] = checks
    done = f"{tally['done']} of {count(sum(tally.values()), 'task')} done · " if state.tasks else ""
    return Board(done + state.branch, rows)
