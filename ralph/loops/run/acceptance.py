"""Which claims stand: those that pass their commands and the review. And whether the whole run is done."""

from msgspec.structs import replace

from ralph.loops.run import backlog, left_out
from ralph.loops.run.backlog import Entry, Observed
from ralph.loops.run.changes import MOST_PATHS
from ralph.loops.run.completion import Completion
from ralph.loops.run.effects import Effects
from ralph.loops.run.notes import Notes
from ralph.loops.run.review import Reviewer
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import State
from ralph.loops.run.verification import Verification, every_command
from ralph.protocol import Context
from ralph.system.text import one_line, some_of


class Acceptance:
    def __init__(self, settings: RunSettings, notes: Notes, verification: Verification, reviewer: Reviewer) -> None:
        self._settings, self._notes, self._run, self._reviewer = settings, notes, verification, reviewer

    def decide(self, completion: Completion, seen: Observed, *, worked: bool) -> tuple[list[Entry], bool]:
        """The tasks with those ticked that earned it, and whether the run is done."""
        settings, run, details, entries = self._settings, self._run, self._notes.details, list(seen.entries)
        if not (worked or details.claimed or settings.until_verified):
            return entries, False
        current = None if seen.current is None else entries[seen.current]
        green = run.passes(settings.verify)
        run.passes(current.task.verify if current else ())
        claims = set(seen.ticked)
        implied = settings.until_verified and current and (current.task.verify or (worked and settings.verify))
        if seen.current is not None and (completion.claimed or (implied and not completion.blocked)):
            claims.add(seen.current)
        earned = [i for i in sorted(claims) if green and not entries[i].missing and run.passes(entries[i].task.verify)]
        if earned and not self._reviewer.accepts([entries[index].task for index in earned]):
            earned = []
        for index in earned:
            entries[index] = replace(entries[index], task=replace(entries[index].task, progress="done"), parked="")
        details.ticked = [entries[index].task.name for index in earned]
        details.unticked = [entries[index].task.name for index in seen.ticked if index not in earned]
        may_end = green and not backlog.required(entries) and (entries or completion.claimed or settings.until_verified)
        finished = bool(may_end) and self.is_done(entries)
        details.checks = run.checks
        false = [check for check in run.red if not (check.old or check.hidden or check.original)]
        if details.claimed and false and (not details.ticked or details.unticked):
            remark = f"Completion was claimed, but `{one_line(false[0].command, 200)}` failed."
            self._notes.violation("false-done", remark)
        return entries, finished

    def is_done(self, entries: list[Entry]) -> bool:
        return (
            self._run.passes(every_command(self._settings.verify, entries))
            and self._run.passes_hidden()
            and self._reviewer.accepts_the_branch([entry.task for entry in entries if entry.task.progress == "done"])
        )

    def as_done(self, state: State, unread: list[int]) -> State:
        caveat, verified = left_out.caveat(state.left_out), bool(self._run.checks)
        if verified:
            reason = f"{'every task is done and ' if state.tasks else ''}every verify command passed"
        else:
            said = "every task is ticked" if state.tasks else "the agent says that it is done"
            reason = f"{said}, and there is no verify command to check that"
        if unread:
            lines = (
                f"line {unread[0]} looks like an open task"
                if len(unread) == 1
                else f"lines {some_of(list(map(str, unread)))} look like open tasks"
            )
            reason = f"{reason.replace('every task', 'each task that ralph can read')}, but {lines}"
        return replace(state, done=reason + caveat, verified=verified, unread=unread[:MOST_PATHS])


def unread_lines(ctx: Context, settings: RunSettings, effects: Effects) -> list[int]:
    if not settings.tasks or settings.task_reader < 2:
        return []
    return ctx.effect("unread", list[int], lambda: effects.unread_lines(ctx.run))
