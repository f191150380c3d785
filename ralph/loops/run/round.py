"""One round with an agent: it works, ralph undoes what may not stay, verifies, ticks, commits and decides."""

from msgspec.structs import replace

from ralph.loops.run import left_out, prompt_values
from ralph.loops.run.changes import MOST_PATHS, Changes
from ralph.loops.run.completion import Completion, read_completion
from ralph.loops.run.effects import Committed, Effects, Start
from ralph.loops.run.final_message import unwrap
from ralph.loops.run.prompt_values import LESSONS
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Details, State, Verdict
from ralph.loops.run.tasks import backlog
from ralph.loops.run.tasks.backlog import Entry, Observed
from ralph.loops.run.tasks.matching import pair
from ralph.loops.run.tasks.task import Task
from ralph.loops.run.verification import Verification, every_command, outcome_of
from ralph.protocol import Context, Ending, Failure, Round, Status, Violation
from ralph.state_file import STATE, dump_state
from ralph.system.text import one_line, some_of
from ralph.workspace.project.work_tree import kept_commits

_MOST_IDLE = 3
_RECENT = 8


class CodingRound:
    def __init__(self, ctx: Context, settings: RunSettings, effects: Effects, state: State, start: Start) -> None:
        self._ctx, self._settings, self._effects, self._state, self._start = ctx, settings, effects, state, start
        self._verification = Verification(ctx, effects, "verify")
        self._details = Details()
        self._violations: list[str] = []
        self._remarks: list[str] = []

    def play(self, entries: list[Entry], current: int | None) -> Round:
        ctx, state, details = self._ctx, self._state, self._details
        values = prompt_values.values(self._settings, state, self._start.prompt, entries, current)
        with self._effects.marking_commits():
            reply = unwrap(ctx.work(values, self._effects.folder(ctx.run)))
        details.task = "" if current is None else entries[current].task.name
        changes = self._settle()
        if changes.obstacle:
            self._violations += [] if changes.by_user else ["left-branch"]
            stop = Ending(Status.BLOCKED, f"{changes.obstacle} Nothing of this round was committed.")
            return self._round(Verdict.ERROR, changes.obstacle, replace(state, tasks=entries), stop)

        if changes.tasks_by_others:  # they are believed, like the user's edits between rounds
            pairs = pair([entry.seen or entry.task for entry in entries], changes.tasks_by_others)
            current = next((new for new, old in pairs.items() if old == current), None)
            entries = backlog.adopt(entries, changes.tasks_by_others)
        in_file = ctx.effect("tasks", list[Task], lambda: self._effects.tasks(ctx.run)) if entries else []
        seen = self._observe(entries, in_file, current)
        if isinstance(reply, Failure):
            after, finished = seen.entries, False
            verdict, summary = Verdict.ERROR, reply.message
        elif changes.unprotected:  # no check means anything now
            after, finished = seen.entries, False
            verdict, summary = Verdict.FAIL, f"changed the protected {some_of(changes.unprotected)}"
        else:
            completion = read_completion(reply.text, self._settings.promise, changes.echoes)
            details.message, details.denied = reply.text.strip()[-2000:], list(reply.denied)
            details.claimed, details.blocked = completion.claimed or bool(seen.ticked), completion.blocked
            after, finished = self._verify(completion, seen, changes.worked)
            verdict = self._verdict(changes.worked, finished)
            summary = self._summary(completion)
        reverting = self._settings.on_fail == "revert" and verdict in (Verdict.FAIL, Verdict.ERROR)
        committed = self._commit(changes, in_file, after, verdict, summary)
        progressed = bool(committed.commit or details.ticked or changes.left_out)

        state = replace(state, tip=committed.commit or self._start.mark.head)
        state = self._note_left_out(state, changes, committed, reverting)
        if reverting and committed.commit:
            state = replace(state, tip=self._undo(committed, entries))
            after, progressed = entries, True
        else:
            current = seen.current
            tests = sorted({*state.tests_changed, *changes.tests})[:MOST_PATHS]
            state = replace(state, change=committed.change or state.change, tests_changed=tests)
        if details.checks:
            state = replace(state, failure=self._verification.failure(), checked=ctx.round)
        if finished:
            reason = done_reason(self._verification, after, state.left_out)
            state = replace(state, done=reason, verified=bool(details.checks))
            return self._round(verdict, summary, replace(state, tasks=after, idle=0))
        after = self._count_against(after, current, verdict)
        idle = 0 if progressed or details.parked else state.idle + (verdict != Verdict.ERROR)
        ending = _cannot_protect(changes.unprotected) or self._ending(after, current, idle)
        return self._round(verdict, summary, replace(state, tasks=after, idle=0 if ending else idle), ending)

    def _settle(self) -> Changes:
        """Find what the agent did, and undo whatever it had no right to do."""
        ctx, effects, state, start, details = self._ctx, self._effects, self._state, self._start, self._details
        changes = ctx.effect("survey", Changes, lambda: effects.find_changes(ctx, state, start))
        if changes.strayed:
            ctx.effect("reclaim", type(None), lambda: effects.work(ctx.run, state).reclaim(start.mark))
            self._offence("left-branch", f"The branch {state.branch} was left or rewritten, and has been restored.")
            changes = ctx.effect("survey-again", Changes, lambda: effects.find_changes(ctx, state, start))
            if changes.strayed:
                return Changes(obstacle=f"Something keeps moving {state.branch}. End it.")
        if changes.needs_repair and (
            ref := ctx.effect("repair", str, lambda: effects.repair(ctx, state, start, changes))
        ):
            details.set_aside.append(ref)
        details.changed, details.protected, details.restored = changes.changed, changes.protected, changes.restored
        if changes.protected:
            self._offence("protected-file", f"Changes to protected files were undone: {some_of(changes.protected)}.")
        elif changes.unprotected:
            self._violations.append("protected-file")
        if changes.broken_tasks:
            self._offence("task-file-broken", f"The task file was put back, as it was broken: {changes.broken_tasks}")
        if len(changes.restored) > bool(changes.broken_tasks):
            self._offence("files-wiped", f"Files that are not the agent's were put back: {some_of(changes.restored)}.")
        if changes.in_the_way:
            self._remark(f"These changes took the place of such files, and were undone: {some_of(changes.in_the_way)}.")
        if changes.others:
            self._remark(kept_commits(changes.others))
        if changes.swept_in:
            self._offence(
                "over-broad-commit",
                f"A commit in this round took in the user's uncommitted files: {some_of(changes.swept_in)}. "
                "They are uncommitted again, but stay in the branch's history.",
            )
        return changes

    def _observe(self, entries: list[Entry], in_file: list[Task], current: int | None) -> Observed:
        seen = backlog.observe(entries, in_file, current)
        if seen.dropped:
            self._offence("task-dropped", f"Deleted or cancelled tasks still count as open: {some_of(seen.dropped)}.")
        if seen.unheeded:
            self._remark(
                f"A verify line that is written during a round counts only in a new run: {some_of(seen.unheeded)}."
            )
        return seen

    def _verify(self, completion: Completion, seen: Observed, worked: bool) -> tuple[list[Entry], bool]:
        """The tasks with those ticked that earned it, and whether the run is done."""
        settings, run, details, entries = self._settings, self._verification, self._details, list(seen.entries)
        if not (worked or details.claimed or settings.until_verified):
            return entries, False
        current = None if seen.current is None else entries[seen.current]
        green = run.passes(settings.verify)
        run.passes(current.task.verify if current else ())
        claims = set(seen.ticked)
        implied = settings.until_verified and current and (current.task.verify or (worked and settings.verify))
        if seen.current is not None and (completion.claimed or (implied and not completion.blocked)):
            claims.add(seen.current)
        for index in sorted(claims):
            task = entries[index].task
            if green and not entries[index].missing and run.passes(task.verify):
                entries[index] = replace(entries[index], task=replace(task, progress="done"), parked="")
                details.ticked.append(task.name)
            elif index in seen.ticked:
                details.unticked.append(task.name)
        finished = False
        if green and not backlog.required(entries) and (entries or completion.claimed or settings.until_verified):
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

    def _summary(self, completion: Completion) -> str:
        details, red = self._details, self._verification.red
        what = one_line(details.task, 100) or completion.gist or some_of(details.changed, 3) or "nothing changed"
        if completion.blocked:
            return f"blocked: {completion.blocked}"
        return f"{what} ({one_line(red[0].command, 60)}: {outcome_of(red[0])})" if red else what

    def _commit(
        self, changes: Changes, in_file: list[Task], after: list[Entry], verdict: str, summary: str
    ) -> Committed:
        ctx, effects, state = self._ctx, self._effects, self._state
        wanted = {i: after[i].task for i, task in enumerate(in_file) if task.progress != after[i].task.progress}
        if wanted:
            ctx.effect("mark", type(None), lambda: effects.mark_tasks(ctx.run, state, in_file, wanted))
        if not (changes.worked or wanted):
            return Committed()
        subject = (verdict, score_of(after) or "", summary)
        committed = ctx.effect(
            "commit",
            Committed,
            lambda: effects.commit(ctx, state, self._start, changes.findings, bool(wanted), *subject),
        )
        self._details.commit = committed.commit
        return committed

    def _note_left_out(self, state: State, changes: Changes, committed: Committed, reverting: bool) -> State:
        new: dict[str, left_out.Kind] = changes.left_out | dict.fromkeys(committed.edited, "edited")
        if reverting:  # only the record of a submodule's commit goes back
            new |= dict.fromkeys(changes.modules, "nested")
        for kind, paths in left_out.by_kind(new).items():
            self._remark(f"{left_out.WORDING[kind][0]}: {some_of(paths)}.")
        by_others = sorted({*state.changed_by_others, *changes.changed_by_others})[:MOST_PATHS]
        return replace(state, left_out=changes.left_out_earlier | new, changed_by_others=by_others)

    def _undo(self, committed: Committed, entries: list[Entry]) -> str:
        ctx, state, details = self._ctx, self._state, self._details

        def act() -> str:
            work = self._effects.work(ctx.run, state)
            tip = work.undo(self._start.mark, committed.change, f"revert round {ctx.round}, which failed")
            tasks = [entry.task for entry in entries]  # an ignored task file is in no commit
            self._effects.mark_tasks(ctx.run, state, tasks, dict(enumerate(tasks)))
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
        denied = f"The agent was denied: {some_of(details.denied)}." if details.denied else ""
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
        changed = f" [changed: {some_of(self._details.changed)}]" if self._details.changed else ""
        state = replace(state, remarks=self._remarks, recent=[*state.recent, line + changed][-_RECENT:])
        return Round(
            verdict, summary, {STATE: dump_state(state)}, score_of(state.tasks), violations, self._details, ending
        )


def score_of(entries: list[Entry]) -> str | None:
    tally = backlog.counts(entries)
    return f"{tally['done']}/{sum(tally.values())}" if entries else None


def done_reason(verification: Verification, entries: list[Entry], lacking: left_out.LeftOut) -> str:
    caveat = left_out.caveat(lacking)
    if verification.checks:
        return f"{'every task is done and ' if entries else ''}every verify command passed{caveat}"
    said = "every task is ticked" if entries else "the agent says that it is done"
    return f"{said}, and there is no verify command to check that{caveat}"


def _cannot_protect(paths: list[str]) -> Ending | None:
    problem = f"The agent changed protected files in a nested repository or a submodule: {some_of(paths)}."
    return Ending(Status.BLOCKED, f"{problem} ralph cannot put them back. Do that with git there.") if paths else None
