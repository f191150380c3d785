"""Finding what the agent did in a round, and undoing whatever it had no right to do."""

from ralph.loops.run.changes import Changes
from ralph.loops.run.effects import Effects
from ralph.loops.run.flags import Key
from ralph.loops.run.notes import Notes
from ralph.loops.run.records import Start
from ralph.loops.run.state import State
from ralph.protocol import Context
from ralph.system.text import some_of
from ralph.workspace.project.work_tree import kept_commits


def settle(ctx: Context, effects: Effects, state: State, start: Start, notes: Notes) -> Changes:
    changes = ctx.effect("survey", Changes, lambda: effects.find_changes(ctx, state, start))
    if changes.strayed:
        ctx.effect("reclaim", type(None), lambda: effects.work(ctx.run, state).reclaim(start.mark))
        notes.violation("left-branch", f"The branch {state.branch} was left or rewritten, and has been restored.")
        changes = ctx.effect("survey-again", Changes, lambda: effects.find_changes(ctx, state, start))
        if changes.strayed:
            return Changes(obstacle=f"Something keeps moving {state.branch}. End it.")
    if changes.needs_repair and (ref := ctx.effect("repair", str, lambda: effects.repair(ctx, state, start, changes))):
        notes.details.set_aside.append(ref)
    notes.flag(Key.HOLDOUT_CHANGED, [f"round {ctx.round}"] if changes.hidden_changed else [])
    _tell(changes, notes)
    return changes


def _tell(changes: Changes, notes: Notes) -> None:
    details = notes.details
    details.changed, details.protected, details.restored = changes.changed, changes.protected, changes.restored
    notes.flag(Key.NEW_TESTS_REMOVED, changes.new_tests)
    notes.flag(Key.PROTECTED_CHANGED, [path for path in changes.tampered if path not in changes.new_tests])
    notes.flag(Key.SWEPT_IN, changes.swept_in)
    if changes.protected:
        notes.violation("protected-file", f"Changes to protected files were undone: {some_of(changes.protected)}.")
    elif changes.unprotected:
        notes.violations.append("protected-file")
    if changes.broken_tasks:
        notes.violation("task-file-broken", f"The task file was put back, as it was broken: {changes.broken_tasks}")
    if len(changes.restored) > bool(changes.broken_tasks):
        notes.violation("files-wiped", f"Files that are not the agent's were put back: {some_of(changes.restored)}.")
    if changes.in_the_way:
        notes.remark(f"These changes took the place of such files, and were undone: {some_of(changes.in_the_way)}.")
    if changes.others:
        notes.remark(kept_commits(changes.others))
    if changes.swept_in:
        notes.violation(
            "over-broad-commit",
            f"A commit in this round took in the user's uncommitted files: {some_of(changes.swept_in)}. "
            "They are uncommitted again, but stay in the branch's history.",
        )
