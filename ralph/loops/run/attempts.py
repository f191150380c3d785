"""The work on one task, from its first round on: where it began, and taking it off the branch if the task is parked."""

from msgspec.structs import replace

from ralph.loops.run.effects import Effects
from ralph.loops.run.flags import ABOUT_FILES
from ralph.loops.run.notes import Notes
from ralph.loops.run.state import Attempt, State
from ralph.protocol import Context
from ralph.system.text import one_line, some_of


def begun(state: State, task: str, tip: str) -> Attempt:
    flagged = {key: items for key, items in state.flagged.items() if key in ABOUT_FILES}
    return Attempt(
        task, tip, state.change, state.checks, state.failure, state.old_failures, flagged, state.tests_changed
    )


def back_to(attempt: Attempt, state: State, notes: Notes) -> State:
    """Once the files are as they were when it began, so is all that was known of them."""
    notes.flagged = {key: items for key, items in notes.flagged.items() if key not in ABOUT_FILES} | attempt.flagged
    return replace(
        state,
        change=attempt.change,
        checks=attempt.checks,
        old_failures=attempt.old_failures,
        tests_changed=attempt.tests_changed,
    )


def set_aside(ctx: Context, effects: Effects, state: State, notes: Notes, index: int) -> State:
    """Take the work on a parked task back, so that the next one does not start from half of it."""
    attempt, entry = state.attempt, state.tasks[index]
    if not (attempt and attempt.worked and attempt.change != state.change):
        return state
    name = f"“{one_line(entry.task.name, 100)}”"
    # Apart from the act itself, which must go through if a crash has left it half done.
    if edited := ctx.effect("edited-since", list[str], lambda: effects.edited_since(ctx.run, state, attempt)):
        notes.remark(f"The unfinished work on {name} stays, since the user has edited it: {some_of(edited)}.")
        return state
    ref, tip = ctx.effect("set-aside", tuple[str, str], lambda: effects.set_aside(ctx.run, state, attempt))
    show = f"git diff {attempt.tip[:12]} {state.tip[:12]}" if attempt.tip else f"git log -p {state.tip[:12]}"
    notes.details.set_aside.append(ref)
    notes.remark(f"The unfinished work on {name} was set aside. To see it: {show}")
    tasks = list(state.tasks)
    tasks[index] = replace(entry, earlier=f"An earlier try at this task was set aside. To see it: {show}")
    return replace(back_to(attempt, state, notes), tip=tip, tasks=tasks, failure=attempt.failure)
