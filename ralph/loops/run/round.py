"""One round with an agent: it works, ralph undoes what may not stay, verifies, ticks, commits and decides."""

from functools import partial

from msgspec.structs import replace

from ralph.loops.run import attempts, backlog, endings, left_out, prompt_values
from ralph.loops.run.acceptance import Acceptance, unread_lines
from ralph.loops.run.backlog import Entry, Observed
from ralph.loops.run.changes import MOST_PATHS, Changes
from ralph.loops.run.completion import Completion, caveats_in, is_nearly_a_claim, read_completion, unstressed
from ralph.loops.run.effects import Effects
from ralph.loops.run.final_message import unwrap
from ralph.loops.run.flags import ABOUT_CHECKS, Key, in_round
from ralph.loops.run.notes import Notes
from ralph.loops.run.original_checks import ChangedChecks
from ralph.loops.run.prompt_values import LESSONS
from ralph.loops.run.records import Committed, Start
from ralph.loops.run.repairs import settle
from ralph.loops.run.review import Reviewer
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import State, Verdict
from ralph.loops.run.verification import Stakes, Verification, outcome_of
from ralph.protocol import Context, Ending, Failure, Reply, Round, Status, Violation
from ralph.state_file import STATE, dump_state
from ralph.system.text import count, one_line, some_of
from ralph.tasks.matching import pair
from ralph.tasks.task import Task

_RECENT = 8


class CodingRound:
    def __init__(
        self, ctx: Context, settings: RunSettings, effects: Effects, state: State, start: Start, current: int | None
    ) -> None:
        """`state` has the tasks as the round finds them, and `current` is the position of its own."""
        self._current, self._open_review = current, state.review
        task = "" if self._current is None else state.tasks[self._current].task.name
        self._before = attempts.begun(state, task, start.mark.head)
        if settings.guarded:
            attempt = state.attempt if state.attempt and state.attempt.task == task else self._before
            review = state.review if state.review and state.review.task == task else None
            state = replace(state, attempt=attempt, review=review)
        self._ctx, self._settings, self._effects, self._state, self._start = ctx, settings, effects, state, start
        self._notes = Notes(ctx, state, flagging=settings.guarded)
        self._details = self._notes.details
        self._details.task = task
        self._verification = Verification(ctx, settings, effects, state, self._notes, "verify")

    def play(self) -> Round:
        ctx, settings, state, notes = self._ctx, self._settings, self._state, self._notes
        entries, current = state.tasks, self._current
        reply = unwrap(self._work())
        changes = self._settle()
        if changes.obstacle:
            notes.violations += [] if changes.by_user else ["left-branch"]
            stop = Ending(Status.BLOCKED, f"{changes.obstacle} Nothing of this round was committed.")
            return self._round(Verdict.ERROR, changes.obstacle, state, stop)

        if changes.tasks_by_others:  # they are believed, like the user's edits between rounds
            pairs = pair([entry.seen or entry.task for entry in entries], changes.tasks_by_others)
            current = next((new for new, old in pairs.items() if old == current), None)
            entries = backlog.adopt(entries, changes.tasks_by_others)
        in_file = ctx.effect("tasks", list[Task], lambda: self._effects.tasks(ctx.run)) if entries else []
        seen, checks = self._observe(entries, in_file, current), self._changed_checks(changes)
        reviewer = Reviewer(ctx, settings, self._effects, state, notes, self._start.prompt, changes.findings)
        acceptance = Acceptance(settings, notes, self._verification, reviewer)
        after, finished = seen.entries, False
        if isinstance(reply, Failure):
            verdict, summary = self._verdict_without_reply(), reply.message
        elif changes.unprotected:  # no check means anything now
            verdict, summary = Verdict.FAIL, f"changed the protected {some_of(changes.unprotected)}"
        else:
            completion = self._read(reply, changes, seen)
            self._verification.stakes = self._stakes(seen, checks)
            after, finished = acceptance.decide(completion, seen, worked=changes.worked)
            verdict, summary = self._verdict(changes.worked, finished), self._summary(completion)
        taken_back, self._open_review = self._why_taken_back(verdict), reviewer.open
        committed = self._commit(changes, in_file, after, verdict, summary)
        progressed = self._has_progressed(committed=bool(committed.commit or changes.left_out))

        state = replace(self._verification.recorded_in(state), tip=committed.commit or self._start.mark.head)
        state = self._note_left_out(state, changes, committed, bool(taken_back))
        if taken_back and committed.commit:
            state = self._undo(state, committed, entries, taken_back)
            if self._is_discarded(verdict):
                notes.remarks.append(f"Round {ctx.round} failed, so all of its changes were undone.")
        else:
            current = seen.current
            state = self._keep(reviewer.recorded_in(replace(state, tasks=after)), changes, committed, checks)
            state = self._note_claims(state, current, finished=finished)
        if finished:
            return self._round(
                verdict, summary, replace(acceptance.as_done(state, unread_lines(ctx, settings, self._effects)), idle=0)
            )
        state = replace(state, idle=0 if progressed else state.idle + self._counts_as_idle(verdict))
        ending = endings.cannot_protect(changes.unprotected) or self._verification.ending or reviewer.ending
        return self._go_on(verdict, summary, state, current, ending)

    def _work(self) -> Reply | Failure:
        values = prompt_values.values(self._settings, self._state, self._start.prompt, self._state.tasks, self._current)
        with self._effects.marking_commits():
            return self._ctx.work(values, self._effects.folder(self._ctx.run))

    def _settle(self) -> Changes:
        return settle(self._ctx, self._effects, self._state, self._start, self._notes)

    def _counts_as_idle(self, verdict: Verdict) -> bool:
        """For a round that made no progress."""
        return verdict != Verdict.ERROR

    def _verdict_without_reply(self) -> Verdict:
        return Verdict.ERROR

    def _why_taken_back(self, verdict: Verdict) -> str:
        """Empty if the round's work stays on the branch."""
        return "failed" if self._is_discarded(verdict) else ""

    def _is_discarded(self, verdict: Verdict) -> bool:
        return self._settings.on_fail == "revert" and verdict in (Verdict.FAIL, Verdict.ERROR)

    def _has_progressed(self, *, committed: bool) -> bool:
        return committed or bool(self._details.ticked)

    def _observe(self, entries: list[Entry], in_file: list[Task], current: int | None) -> Observed:
        seen, notes = backlog.observe(entries, in_file, current), self._notes
        if seen.dropped:
            notes.violation("task-dropped", f"Deleted or cancelled tasks still count as open: {some_of(seen.dropped)}.")
        if seen.unheeded:
            notes.remark(
                f"A verify line that is written during a round counts only in a new run: {some_of(seen.unheeded)}."
            )
        return seen

    def _changed_checks(self, changes: Changes) -> ChangedChecks:
        ctx, state, start = self._ctx, self._state, self._start
        if not self._settings.guarded:
            return ChangedChecks()
        return ctx.effect("checks", ChangedChecks, lambda: self._effects.changed_checks(ctx, state, start, changes))

    def _read(self, reply: Reply, changes: Changes, seen: Observed) -> Completion:
        settings, notes, details = self._settings, self._notes, self._details
        text = unstressed(reply.text) if settings.guarded else reply.text
        completion = read_completion(text, settings.promise, changes.echoes)
        details.message, details.denied = reply.text.strip()[-2000:], list(reply.denied)
        details.claimed, details.blocked = completion.claimed or bool(seen.ticked), completion.blocked
        if settings.guarded:
            details.caveats = caveats_in(text)
            notes.remarks += [f"Round {self._ctx.round} said “{caveat}”" for caveat in details.caveats]
            if not (details.claimed or details.blocked) and is_nearly_a_claim(text, settings.promise):
                notes.remark(
                    f"The last message was not read as a claim. To claim, put <promise>{settings.promise}</promise> "
                    "on its own line, with no other text on it, and outside any code block or quotation."
                )
        return completion

    def _stakes(self, seen: Observed, checks: ChangedChecks) -> Stakes:
        settings, failures = self._settings, 0 if seen.current is None else seen.entries[seen.current].failures
        undoing = settings.guarded and (settings.on_fail == "revert" or failures + 1 >= backlog.MOST_FAILURES)
        may_end = settings.until_verified or bool(seen.entries and not backlog.required(seen.entries))
        return Stakes(undoing, self._details.claimed or may_end, checks)

    def _verdict(self, worked: bool, finished: bool) -> Verdict:
        details = self._details
        if not (worked or details.ticked or (details.checks and (details.claimed or finished))):
            return Verdict.IDLE
        return Verdict.FAIL if self._verification.red else Verdict.PASS if details.checks else Verdict.UNCHECKED

    def _summary(self, completion: Completion) -> str:
        details, red = self._details, self._verification.red
        what = one_line(details.task, 100) or completion.gist or some_of(details.changed, 3) or "nothing changed"
        if completion.blocked:
            checks = "a check fails, and " if red else "the checks pass, but " if details.checks else ""
            return f"{checks}the agent is blocked: {completion.blocked}"
        if red:
            return f"{what} ({one_line(red[0].command, 60)}: {outcome_of(red[0])})"
        review = count(len(details.findings), "finding") if details.review == "refused" else details.review
        return f"{what} (review: {review})" if review else what

    def _commit(
        self, changes: Changes, in_file: list[Task], after: list[Entry], verdict: str, summary: str
    ) -> Committed:
        ctx, effects, state = self._ctx, self._effects, self._state
        wanted = {i: after[i].task for i, task in enumerate(in_file) if task.progress != after[i].task.progress}
        if wanted:
            ctx.effect("mark", type(None), lambda: effects.mark_tasks(ctx.run, state, in_file, wanted))
        if not (changes.worked or wanted):
            return Committed()

        def act() -> Committed:
            message = effects.message(ctx, self._start, verdict, score_of(after), summary, self._details.caveats)
            return effects.commit(ctx, state, self._start, changes.findings, message, marked=bool(wanted))

        committed = ctx.effect("commit", Committed, act)
        self._details.commit = committed.commit
        return committed

    def _note_left_out(self, state: State, changes: Changes, committed: Committed, reverting: bool) -> State:
        new: dict[str, left_out.Kind] = changes.left_out | dict.fromkeys(committed.edited, "edited")
        if reverting:  # only the record of a submodule's commit goes back
            new |= dict.fromkeys(changes.modules, "nested")
        for kind, paths in left_out.by_kind(new).items():
            self._notes.remark(f"{left_out.WORDING[kind][0]}: {some_of(paths)}.")
        by_others = sorted({*state.changed_by_others, *changes.changed_by_others})[:MOST_PATHS]
        return replace(state, left_out=changes.left_out_earlier | new, changed_by_others=by_others)

    def _undo(self, state: State, committed: Committed, entries: list[Entry], why: str) -> State:
        ctx, details = self._ctx, self._details

        def act() -> str:
            work = self._effects.work(ctx.run, state)
            tip = work.undo(self._start.mark, committed.change, f"revert round {ctx.round}, which {why}")
            tasks = [entry.task for entry in entries]  # an ignored task file is in no commit
            self._effects.mark_tasks(ctx.run, state, tasks, dict(enumerate(tasks)))
            return tip

        details.reverted, details.unticked, details.ticked = True, details.unticked + details.ticked, []
        still = {check.command for check in details.checks if check.old}
        old = {c: replace(o, rounds=o.rounds + (c in still)) for c, o in self._before.old_failures.items()}
        back = attempts.back_to(replace(self._before, old_failures=state.old_failures | old), state, self._notes)
        return replace(back, tip=ctx.effect("undo", str, act), tasks=entries)

    def _keep(self, state: State, changes: Changes, committed: Committed, checks: ChangedChecks) -> State:
        ctx, effects, attempt = self._ctx, self._effects, state.attempt
        state = replace(state, change=committed.change or state.change)
        if attempt is None:
            return replace(state, tests_changed=sorted({*state.tests_changed, *changes.tests})[:MOST_PATHS])
        if self._details.checks:
            act = partial(effects.checks_as_left, ctx.run, state, checks.record)
            checks = ctx.effect("checks-left", ChangedChecks, act)
        for key in ABOUT_CHECKS:
            self._notes.unflag(key, but=[*checks.altered, *checks.additions])
        self._notes.unflag(Key.TEST_AWARE_CODE)
        self._notes.flag(Key.TEST_AWARE_CODE, checks.test_aware)
        worked = attempt.worked or bool(changes.left_out or set(changes.changed) - effects.input_names(ctx.run))
        return replace(state, checks=checks.record, tests_changed=checks.tests, attempt=replace(attempt, worked=worked))

    def _note_claims(self, state: State, current: int | None, *, finished: bool) -> State:
        """Flag what is odd about those that stand. The work on a task ends with them."""
        details, attempt, review = self._details, state.attempt, state.review
        if attempt is None:
            return state
        if not (details.ticked or finished):
            task = "" if current is None else state.tasks[current].task.name  # the agent may have reworded it
            return replace(state, attempt=replace(attempt, task=task), review=review and replace(review, task=task))
        self._notes.flag(Key.CAVEATS, [in_round(caveat, self._ctx.round) for caveat in details.caveats])
        if details.claimed and not attempt.worked:
            self._notes.flag(Key.NO_CHANGE, details.ticked if state.tasks else ["the whole goal"])
        return replace(state, attempt=None)

    def _go_on(self, verdict: Verdict, summary: str, state: State, current: int | None, ending: Ending | None) -> Round:
        details = self._details
        if not details.checks and verdict == Verdict.IDLE:  # it stands as it did when it last ran
            old = {c: replace(o, rounds=o.rounds + bool(o.rounds)) for c, o in state.old_failures.items()}
            state = replace(state, old_failures=old)
        if stuck := endings.behind_old_failure(state, details.blocked):
            state = replace(state, old_failures={c: replace(o, rounds=0) for c, o in state.old_failures.items()})
        elif current is not None and state.tasks[current].is_open:
            state = self._count_against(state, current, verdict)
        ending = ending or stuck or endings.at_a_standstill(state, details, has_task=current is not None)
        if details.denied and not ending:
            self._ctx.say(endings.denial(details), warning=True)
        return self._round(verdict, summary, replace(state, idle=0) if ending else state, ending)

    def _count_against(self, state: State, current: int, verdict: Verdict) -> State:
        entry = endings.counted_against(state.tasks[current], verdict, self._details)
        state = replace(state, tasks=[*state.tasks[:current], entry, *state.tasks[current + 1 :]])
        if not entry.parked:
            return state
        self._details.parked = entry.task.name
        why = "the agent is blocked" if self._details.blocked else entry.parked
        self._ctx.say(f"Parked “{one_line(entry.task.name, 100)}”: {why}. It is skipped for now.", warning=True)
        state = attempts.set_aside(self._ctx, self._effects, state, self._notes, current)
        return replace(state, idle=0, attempt=None, review=None)

    def _round(self, verdict: Verdict, summary: str, state: State, ending: Ending | None = None) -> Round:
        notes, blocked = self._notes, self._details.blocked
        violations = [Violation(key, LESSONS[key]) for key in notes.violations] + self._verification.violations
        # This line goes into the state, so replay compares the summary's wording, except that of a blocked round.
        line = f"round {self._ctx.round}: {verdict} {one_line(f'blocked: {blocked}' if blocked else summary, 200)}"
        changed = f" [changed: {some_of(self._details.changed)}]" if self._details.changed else ""
        recent = [*state.recent, line + changed][-_RECENT:]
        state = replace(state, remarks=notes.remarks, recent=recent, flagged=notes.flagged)
        return Round(
            verdict, summary, {STATE: dump_state(state)}, score_of(state.tasks), violations, self._details, ending
        )


def score_of(entries: list[Entry]) -> str | None:
    tally = backlog.counts(entries)
    return f"{tally['done']}/{sum(tally.values())}" if entries else None
