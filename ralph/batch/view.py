"""A batch as text: its progress, its plan and its summary table."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ralph import registry
from ralph.batch.folder import BatchFolder
from ralph.batch.outcome import BatchOutcome
from ralph.batch.plan import BatchPlan
from ralph.batch.pool import BatchListener
from ralph.engine.progress import Progress
from ralph.errors import RalphError
from ralph.protocol import Status
from ralph.store.folder import RunFolder
from ralph.store.records import Event, Limits
from ralph.system.durations import format_duration
from ralph.system.text import count, one_line
from ralph.views.plan import plan_fields, plan_text
from ralph.views.progress import PlainProgress
from ralph.views.summary import Summary, ended_at
from ralph.views.text import command_for, doubled_limits, event_line, limits_reached, status_lines, table, usage_text


class BatchProgress(PlainProgress, BatchListener):
    """Plain lines, each led by its item: several runs cannot share one live view."""

    def item(self, number: int, total: int, subject: str) -> Progress:
        return _ItemProgress(self, f"[{number:{len(str(total))}}/{total} {one_line(subject, 30)}]")


class _ItemProgress(Progress):
    def __init__(self, batch: Progress, label: str) -> None:
        self._batch, self._label = batch, label

    def started(self, folder: RunFolder) -> None:
        self.message(f"run {folder.info.id}")

    def round(self, event: Event) -> None:
        self.message(event_line(event))

    def message(self, text: str, *, warning: bool = False) -> None:
        self._batch.message(f"{self._label} {text}", warning=warning)


def batch_text(outcome: BatchOutcome) -> str:
    view, rows, remarks = registry.module(outcome.loop, "views.text"), [], []
    for number, item in enumerate(outcome.items, 1):
        subject, result, notes = view.batch_row(item.subject, item.result)
        spent = (item.rounds, item.calls) if item.run else (None, None)
        rows.append((number, subject, item.status, result, *spent, usage_text(item.usage), item.run))
        if item.status in (Status.FAILED, Status.STALLED, Status.BLOCKED):
            notes = [item.reason, *notes]
        remarks += [f"{number}: {one_line(text, 400)}" for text in notes]
    header = ("#", view.SUBJECT, "STATUS", "RESULT", "ROUNDS", "CALLS", "USAGE", "RUN")
    return batch_ending_text(outcome, [table(header, rows), "\n".join(remarks)])


def batch_ending_text(outcome: BatchOutcome, details: Sequence[str] = ()) -> str:
    spent = (count(outcome.calls, "call"), format_duration(outcome.seconds), usage_text(outcome.usage))
    steps = {}
    if first := next((item.dir for item in outcome.items if item.dir), None):
        steps["Details"] = command_for("status", Path(first))
    if outcome.status != Status.DONE:
        steps["Continue"] = command_for("resume", Path(outcome.dir)) + _higher_limits(outcome)
    return Summary(details=details).text(status_lines(outcome.status, outcome.reason, *spent), steps)


def batch_plan_fields(planned: BatchPlan) -> dict[str, Any]:
    items = [
        {"subject": item.subject, "refused": planned.refusals.get(item.run)}
        | ({"settings": plan.info.settings} if (plan := planned.plans.get(item.run)) else {})
        for item in planned.info.items
    ]
    first = plan_fields(next(iter(planned.plans.values())))
    shared = {key: value for key, value in first.items() if key != "settings"}
    shared["notices"] = [*planned.notices, *first["notices"]]
    return {**shared, "jobs": planned.info.jobs, "max_calls": planned.info.max_calls, "items": items}


def batch_plan_text(planned: BatchPlan) -> str:
    info = planned.info
    rows = [(n, one_line(item.subject, 200), planned.refusals.get(item.run)) for n, item in enumerate(info.items, 1)]
    head = f"batch: {count(len(rows), 'item')}, {info.jobs} at a time, at most {count(info.max_calls, 'call')} at once"
    first = plan_text(next(iter(planned.plans.values())))
    listing = table(("#", registry.module(info.loop, "views.text").SUBJECT, "REFUSED"), rows)
    on_end = [f"When the batch ends, ralph runs: {command}"] if (command := info.options.get("on_end")) else []
    return "\n".join([head, listing, *planned.notices, *on_end, "", "--- the first item ---", first])


def _higher_limits(outcome: BatchOutcome) -> str:
    """Those that a run has used up, and those that the runs share."""
    limited = [item for item in outcome.items if item.status == Status.LIMIT]
    reached: set[str] = set()
    with suppress(RalphError, OSError):  # a damaged folder costs the hint, and not the summary
        for item in limited:
            if item.dir and (ended := RunFolder(Path(item.dir)).outcome()):
                reached |= ended_at(ended)
        info = BatchFolder(Path(outcome.dir)).load()
        cost, tokens = info.options.get("max_cost"), info.options.get("max_tokens")
        shared = Limits(max_rounds=1, time_box=info.time_box or math.inf, max_cost=cost, max_tokens=tokens)
        reached |= limits_reached(shared, 0, outcome.seconds, outcome.usage)
    return doubled_limits(reached, max((item.rounds for item in limited), default=0), outcome.seconds, outcome.usage)
