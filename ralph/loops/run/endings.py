"""When a round parks its task, and when it ends the run short of done."""

from msgspec.structs import replace

from ralph.loops.run import backlog, old_failures
from ralph.loops.run.backlog import Entry
from ralph.loops.run.state import Details, State, Verdict
from ralph.protocol import Ending, Status
from ralph.system.text import one_line, some_of

ALL_PARKED = "no task can continue"
_MOST_IDLE = 3


def counted_against(entry: Entry, verdict: Verdict, details: Details) -> Entry:
    """The round's task, parked if it is blocked or has failed too often."""
    is_own = not details.checks or any(not (check.ok or check.old) for check in details.checks)
    failures = entry.failures + ((verdict == Verdict.FAIL and is_own) or (entry.missing and verdict != Verdict.ERROR))
    why = "it is gone from the task file" if entry.missing else f"it failed {failures} rounds"
    parked = details.blocked or (why if failures >= backlog.MOST_FAILURES else "")
    return replace(entry, failures=failures, parked=parked)


def behind_old_failure(state: State, blocked: str) -> Ending | None:
    """No task can be ticked while it stands, so parking one would only pass it on to the next."""
    if not backlog.required(state.tasks):
        return None
    for command, old in state.old_failures.items():
        is_to_blame = blocked and (command in blocked or any(entry.parked for entry in state.tasks))
        if old.rounds >= old_failures.MOST_ROUNDS or is_to_blame:
            since = f"The agent says: {blocked}" if is_to_blame else f"{old.rounds} rounds did not change the failure."
            return Ending(
                Status.BLOCKED,
                f"`{one_line(command, 200)}` failed before the run began, and no task can be ticked until it passes. "
                f"{since.rstrip('.')}. Fix the failure and resume, or replace the command: ralph resume --verify CMD",
            )
    return None


def cannot_protect(paths: list[str]) -> Ending | None:
    problem = f"The agent changed protected files in a nested repository or a submodule: {some_of(paths)}."
    return Ending(Status.BLOCKED, f"{problem} ralph cannot undo that. Restore them with git there.") if paths else None


def at_a_standstill(state: State, details: Details, *, has_task: bool) -> Ending | None:
    if backlog.required(state.tasks) and backlog.choose(state.tasks) is None:
        parked = [f"{one_line(entry.task.name, 80)} ({entry.parked})" for entry in state.tasks if entry.parked]
        return Ending(Status.BLOCKED, f"{ALL_PARKED}. Parked: {'; '.join(parked[:5])}")
    if details.blocked and not has_task:
        return Ending(Status.BLOCKED, details.blocked)
    if state.idle < _MOST_IDLE:
        return None
    said = f"Its last message: {one_line(details.message[-600:])}" if details.message else "It said nothing."
    return Ending(Status.STALLED, one_line(f"{state.idle} rounds in a row changed nothing. {denial(details)} {said}"))


def denial(details: Details) -> str:
    return f"The agent was denied permission to use: {some_of(details.denied)}." if details.denied else ""
