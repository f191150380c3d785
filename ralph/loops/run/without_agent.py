"""Rounds that take no agent: the first, and one that finds out whether anything is left to do."""

from msgspec.structs import replace

from ralph.loops.run import backlog
from ralph.loops.run.acceptance import Acceptance, unread_lines
from ralph.loops.run.changes import Changes
from ralph.loops.run.effects import Effects
from ralph.loops.run.notes import Notes
from ralph.loops.run.original_checks import ChangedChecks
from ralph.loops.run.records import Start
from ralph.loops.run.review import Reviewer
from ralph.loops.run.round import score_of
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import State, Verdict, VerifyResult
from ralph.loops.run.verification import Stakes, Verification, every_command, outcome_of
from ralph.protocol import Context, Ending, Round
from ralph.state_file import STATE, dump_state
from ralph.system.text import one_line


def first_round(ctx: Context, settings: RunSettings, effects: Effects, state: State) -> Round:
    """It learns which commands fail before the agent has done anything."""
    summary = f"on {state.branch}"
    if settings.guarded:
        may_be_done = not backlog.required(state.tasks)
        state = replace(state, untried=every_command(settings.verify, state.tasks if may_be_done else ()))
    if not backlog.required(state.tasks) and (state.tasks or settings.until_verified):
        return check_only(ctx, settings, effects, state, None, summary)
    notes = Notes(ctx, state, flagging=settings.guarded)
    run = Verification(ctx, settings, effects, state, notes, "check")
    run.passes(state.untried)
    return _round(ctx, settings, run, notes, run.recorded_in(state), summary)


def check_only(
    ctx: Context, settings: RunSettings, effects: Effects, state: State, start: Start | None, summary: str
) -> Round:
    notes = Notes(ctx, state, flagging=settings.guarded)
    run = Verification(ctx, settings, effects, state, notes, "check")
    if start and settings.guarded:
        changed = ctx.effect("checks", ChangedChecks, lambda: effects.changed_checks(ctx, state, start, Changes()))
        run.stakes = Stakes(changed=changed)
    state = replace(state, review=state.review if state.review and not state.review.task else None)
    reviewer = Reviewer(ctx, settings, effects, state, notes, start.prompt if start else "", "")
    acceptance = Acceptance(settings, notes, run, reviewer)
    is_done = acceptance.is_done(state.tasks)
    state = reviewer.recorded_in(run.recorded_in(replace(state, failure="", checked=None)))
    ending = run.ending or reviewer.ending
    state = acceptance.as_done(state, unread_lines(ctx, settings, effects)) if is_done else state
    return _round(ctx, settings, run, notes, state, summary, ending)


def _round(
    ctx: Context,
    settings: RunSettings,
    run: Verification,
    notes: Notes,
    state: State,
    summary: str,
    ending: Ending | None = None,
) -> Round:
    notes.details.checks = run.checks
    verdict = Verdict.FAIL if run.red else Verdict.PASS if run.checks else Verdict.IDLE
    verdict = verdict if ctx.round else Verdict.START
    if settings.guarded:
        for check in (check for check in run.red if ctx.round == 0 and not check.hidden):
            ctx.say(_already_fails(check, settings), warning=True)
        line = [f"round {ctx.round}: {verdict} with no agent"] if run.red or state.review else []
        state = replace(state, recent=[*state.recent, *line], remarks=notes.remarks, flagged=notes.flagged)
    return Round(verdict, summary, {STATE: dump_state(state)}, score_of(state.tasks), (), notes.details, ending)


def _already_fails(check: VerifyResult, settings: RunSettings) -> str:
    problem = f"`{one_line(check.command, 200)}` already fails ({outcome_of(replace(check, old=False))})."
    if check.code not in (126, 127):
        return f"{problem} The agent will be told, and the run cannot finish until it passes."
    lacks = " A new worktree has only committed files: see --setup and --copy." if settings.worktree else ""
    return f"{problem} It could not be started.{lacks} If it is mistyped: ralph stop && ralph resume --verify CMD"
