"""One round with an agent: it works, ralph undoes what may not stay, verifies, ticks, commits and decides."""

from msgspec.structs import replace

from ralph.loops.run import backlog, briefing
from ralph.loops.run.backlog import Entry, Observed
from ralph.loops.run.briefing import LESSONS, listed
from ralph.loops.run.envelope import unwrap
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.signals import Signals, read_signals
from ralph.loops.run.site import Committed, Site, Start, Survey
from ralph.loops.run.state import STATE, Details, State, Verdict, dump_state
from ralph.loops.run.task import Task
from ralph.loops.run.verification import Verification, every_command, outcome_of
from ralph.protocol import Context, Ending, Failure, Round, Status, Violation
from ralph.system.text import one_line

_MOST_IDLE = 3
_RECENT = 8
_MOST_TESTS = 100


class Turn:
    def __init__(self, ctx: Context, settings: RunSettings, site: Site, state: State, start: Start) -> None:
        self._ctx, self._settings, self._site, self._state, self._start = ctx, settings, site, state, start
        self._verification = Verification(ctx, site, "verify")
        self._details = Details()
        self._violations: list[str] = []
        self._remarks: list[str] = []

    def play(self, entries: list[Entry], current: int | None) -> Round:
        ctx, state, details = self._ctx, self._state, self._details
        values = briefing.values(self._settings, state, self._start.prompt, entries, current)
        reply = unwrap(ctx.work(values, self._site.folder(ctx.run)))
        details.task = "" if current is None else entries[current].task.name
        survey = self._settle()
        if survey.obstacle:
            self._violations.append("left-branch")
            stop = Ending(Status.BLOCKED, f"{survey.obstacle} Nothing of this round was committed.")
            return self._round(Verdict.ERROR, survey.obstacle, replace(state, tasks=entries), stop)

        in_file = ctx.effect("tasks", list[Task], lambda: self._site.tasks(ctx.run)) if entries else []
        seen = self._observe(entries, in_file, current)
        if isinstance(reply, Failure):
            signals, after, finished = Signals(), seen.entries, False
            verdict, summary = Verdict.ERROR, reply.message
        else:
            signals = read_signals(reply.text, self._settings.promise, survey.echoes)
            details.message, details.denied = reply.text.strip()[-2000:], list(reply.denied)
            details.claimed, details.blocked = signals.claimed or bool(seen.ticked), signals.blocked
            after, finished = self._verify(signals, seen, survey.worked)
            verdict = self._verdict(survey.worked, finished)
            summary = self._summary(signals)
        reverting = self._settings.on_fail == "revert" and verdict in (Verdict.FAIL, Verdict.ERROR)
        committed = self._commit(survey, in_file, after, verdict, summary)
        progressed = bool(committed.commit or details.ticked)

        state = replace(state, tip=committed.commit or self._start.mark.head)
        if reverting and committed.commit:
            state = replace(state, tip=self._undo(committed, entries))
            after, progressed = entries, True
        else:
            current = seen.current
            tests = sorted({*state.tests_changed, *survey.tests})[:_MOST_TESTS]
            state = replace(state, change=committed.change or state.change, tests_changed=tests)
        if details.checks:
            state = replace(state, failure=self._verification.failure(), checked=ctx.round)
        if finished:
            state = replace(state, done=done_reason(self._verification, after), verified=bool(details.checks))
            return self._round(verdict, summary, replace(state, tasks=after, idle=0))
        after = self._count_against(after, current, verdict)
        idle = 0 if progressed or details.parked else state.idle + (verdict != Verdict.ERROR)
        ending = self._ending(after, current, idle)
        return self._round(verdict, summary, replace(state, tasks=after, idle=0 if ending else idle), ending)

    def _settle(self) -> Survey:
        """Find what the agent did, and undo whatever it had no right to do."""
        ctx, site, state, start, details = self._ctx, self._site, self._state, self._start, self._details
        survey = ctx.effect("survey", Survey, lambda: site.survey(ctx, state, start))
        if survey.strayed:
            ctx.effect("reclaim", type(None), lambda: site.work(ctx.run, state).reclaim(start.mark))
            self._offence("left-branch", f"The branch {state.branch} was left or rewritten, and has been restored.")
            survey = ctx.effect("survey-again", Survey, lambda: site.survey(ctx, state, start))
            if survey.strayed:
                return Survey(obstacle=f"Something keeps moving {state.branch}. End it.")
        if survey.needs_repair and (ref := ctx.effect("repair", str, lambda: site.repair(ctx, state, start, survey))):
            details.set_aside.append(ref)
        details.changed, details.protected, details.restored = survey.changed, survey.protected, survey.restored
        if survey.protected:
            self._offence("protected-file", f"Changes to protected files were undone: {listed(survey.protected)}.")
        if survey.broken_tasks:
            self._offence("task-file-broken", f"The task file was put back, as it was broken: {survey.broken_tasks}")
        if len(survey.restored) > bool(survey.broken_tasks):
            self._offence("files-wiped", f"Files that are not the agent's were put back: {listed(survey.restored)}.")
        if survey.swept_in:
            self._offence(
                "over-broad-commit",
                f"A commit in this round took in the user's uncommitted files: {listed(survey.swept_in)}. "
                "They are uncommitted again, but stay in the branch's history.",
            )
        return survey

    def _observe(self, entries: list[Entry], in_file: list[Task], current: int | None) -> Observed:
        seen = backlog.observe(entries, in_file, current)
        if seen.dropped:
            self._offence("task-dropped", f"Deleted or cancelled tasks still count as open: {listed(seen.dropped)}.")
        if seen.unheeded:
            self._remark(
                f"A verify line that is written during a round counts only in a new run: {listed(seen.unheeded)}."
            )
        return seen

    def _verify(self, signals: Signals, seen: Observed, worked: bool) -> tuple[list[Entry], bool]:
        """The tasks with those ticked that earned it, and whether the run is done."""
        settings, run, details, entries = self._settings, self._verification, self._details, list(seen.entries)
        if not (worked or details.claimed or settings.until_verified):
            return entries, False
        current = None if seen.current is None else entries[seen.current]
        green = run.passes(settings.verify)
        run.passes(current.task.verify if current else ())
        claims = set(seen.ticked)
        implied = settings.until_verified and current and (current.task.verify or (worked and settings.verify))
        if seen.current is not None and (signals.claimed or (implied and not signals.blocked)):
            claims.add(seen.current)
        for index in sorted(claims):
            task = entries[index].task
            if green and not entries[index].missing and run.passes(task.verify):
                entries[index] = replace(entries[index], task=replace(task, progress="done"), parked="")
                details.ticked.append(task.name)
            elif index in seen.ticked:
                details.unticked.append(task.name)
        finished = False
        if green and not backlog.required(entries) and (entries or signals.claimed or settings.until_verified):
            finished = run.passes(every_command(settings.verify, entries))
        details.checks = run.checks
        if details.claimed and run.red and (not details.ticked or details.unticked):
            self._offence("false-done", f"Completion was claimed, but `{one_line(run.red[0].command, 200)}` failed.")
        return entries, finished

    def _verdict(self, worked: bool, finished: bool) -> Verdict:
        details = self._details
        if not (worked or details.ticked or (details.checks and (details.claimed or finished))):
            return Verdict.IDLE
        return Verdict.FAIL if self._verification.red else Verdict.PASS if details.checks else Verdict.UNCHECKED

    def _summary(self, signals: Signals) -> str:
        details, red = self._details, self._verification.red
        what = one_line(details.task, 100) or signals.gist or listed(details.changed, 3) or "nothing changed"
        if signals.blocked:
            return f"blocked: {signals.blocked}"
        return f"{what} ({one_line(red[0].command, 60)}: {outcome_of(red[0])})" if red else what

    def _commit(self, survey: Survey, in_file: list[Task], after: list[Entry], verdict: str, summary: str) -> Committed:
        ctx, site, state = self._ctx, self._site, self._state
        wanted = {i: after[i].task for i, task in enumerate(in_file) if task.progress != after[i].task.progress}
        if wanted:
            ctx.effect("mark", type(None), lambda: site.mark_tasks(ctx.run, state, in_file, wanted))
        if not (survey.worked or wanted):
            return Committed()
        subject = (verdict, score_of(after) or "", summary)
        committed = ctx.effect(
            "commit", Committed, lambda: site.commit(ctx, state, self._start, survey.findings, bool(wanted), *subject)
        )
        self._details.commit = committed.commit
        return committed

    def _undo(self, committed: Committed, entries: list[Entry]) -> str:
        ctx, state, details = self._ctx, self._state, self._details

        def act() -> str:
            tip = self._site.work(ctx.run, state).undo(committed.change, f"revert round {ctx.round}, which failed")
            tasks = [entry.task for entry in entries]  # an ignored task file is in no commit
            self._site.mark_tasks(ctx.run, state, tasks, dict(enumerate(tasks)))
            return tip

        details.reverted, details.unticked, details.ticked = True, details.unticked + details.ticked, []
        self._remarks.append(f"Round {ctx.round} failed, so all of its changes were undone.")
        return ctx.effect("undo", str, act)

    def _count_against(self, entries: list[Entry], current: int | None, verdict: Verdict) -> list[Entry]:
        """Park the round's task if it is blocked or has failed too often."""
        if current is None or not entries[current].is_open:
            return entries
        entry = entries[current]
        failures = entry.failures + (verdict == Verdict.FAIL or (entry.missing and verdict != Verdict.ERROR))
        why = "it is gone from the task file" if entry.missing else f"it failed {failures} rounds"
        parked = self._details.blocked or (why if failures >= backlog.MOST_FAILURES else "")
        if parked:
            self._details.parked = entry.task.name
            self._ctx.say(f"Parked “{one_line(entry.task.name, 100)}”: {parked}", warning=True)
        return [*entries[:current], replace(entry, failures=failures, parked=parked), *entries[current + 1 :]]

    def _ending(self, entries: list[Entry], current: int | None, idle: int) -> Ending | None:
        details = self._details
        if backlog.required(entries) and backlog.choose(entries) is None:
            parked = [f"{one_line(entry.task.name, 80)} ({entry.parked})" for entry in entries if entry.parked]
            return Ending(Status.BLOCKED, f"no task is left that can be worked on. Parked: {'; '.join(parked[:5])}")
        if details.blocked and current is None:
            return Ending(Status.BLOCKED, details.blocked)
        denied = f"The agent was denied: {listed(details.denied)}." if details.denied else ""
        if idle >= _MOST_IDLE:
            said = f"Its last message: {one_line(details.message[-600:])}" if details.message else "It said nothing."
            return Ending(Status.STALLED, one_line(f"{idle} rounds in a row changed nothing. {denied} {said}"))
        if denied:
            self._ctx.say(denied, warning=True)
        return None

    def _offence(self, key: str, remark: str) -> None:
        self._violations.append(key)
        self._remark(remark)

    def _remark(self, text: str) -> None:
        self._remarks.append(one_line(text, 700))
        self._ctx.say(f"Round {self._ctx.round}: {self._remarks[-1]}", warning=True)

    def _round(self, verdict: Verdict, summary: str, state: State, ending: Ending | None = None) -> Round:
        violations = [Violation(key, LESSONS[key]) for key in self._violations] + self._verification.violations
        line = f"round {self._ctx.round}: {verdict} {one_line(summary, 200)}"
        changed = f" [changed: {listed(self._details.changed)}]" if self._details.changed else ""
        state = replace(state, remarks=self._remarks, recent=[*state.recent, line + changed][-_RECENT:])
        return Round(
            verdict, summary, {STATE: dump_state(state)}, score_of(state.tasks), violations, self._details, ending
        )


def score_of(entries: list[Entry]) -> str | None:
    tally = backlog.counts(entries)
    return f"{tally['done']}/{sum(tally.values())}" if entries else None


def done_reason(verification: Verification, entries: list[Entry]) -> str:
    if verification.checks:
        return f"{'every task is done and ' if entries else ''}every verify command passed"
    said = "every task is ticked" if entries else "the agent says that it is done"
    return f"{said}, and there is no verify command to check that"
