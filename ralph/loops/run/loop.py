"""The coding loop's step, and its side of revert and fork."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph.loops.run import prompt_values
from ralph.loops.run.effects import Effects, Records, Start, StartingState
from ralph.loops.run.round import CodingRound, done_reason, score_of
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Details, State, Verdict
from ralph.loops.run.tasks import backlog
from ralph.loops.run.tasks.backlog import Entry
from ralph.loops.run.tasks.task import Task
from ralph.loops.run.verification import Verification, every_command
from ralph.protocol import Context, Ending, Loop, Round, Side
from ralph.state_file import STATE, dump_state, load_state
from ralph.workspace.project.revert import revert_to

Files = Mapping[str, bytes]


class CodingLoop(Loop):
    name = "run"
    rules_version = 2
    roles: Mapping[str, Side] = {"work": "agent"}

    def __init__(
        self, settings: RunSettings, home: Path, records: Records, prompt: str = "", tasks: Sequence[Task] = ()
    ) -> None:
        """`prompt` and `tasks` serve only to show the first prompt. Each round reads them anew."""
        self._settings, self._effects = settings, Effects(settings, home, records)
        self._prompt, self._tasks = prompt, tasks

    def step(self, ctx: Context) -> Round:
        self._effects.warn_through(ctx)
        if ctx.round == 0:
            return self._set_up(ctx)
        stored = load_state(ctx.read(STATE), State)
        # Keyed by the visit, so that after a crash the project is looked at again before the round goes on.
        start = ctx.effect("start", Start, lambda: self._effects.start(ctx, stored), key=self._effects.visit)
        state = replace(stored, round=ctx.round, forked_at=None, done="", verified=False)
        entries = backlog.adopt(state.tasks, start.tasks)
        if entries and not backlog.required(entries) and (backlog.required(state.tasks) or not state.failure):
            return self._check_only(ctx, replace(state, tasks=entries, tip=start.mark.head), "no task is open")
        if backlog.choose(entries) is None:  # only parked tasks are left, and the user has resumed the run
            entries = backlog.unpark(entries)
        return CodingRound(ctx, self._settings, self._effects, state, start).play(entries, backlog.choose(entries))

    def done(self, ctx: Context) -> str | None:
        state = load_state(ctx.read(STATE), State)
        if state.done and state.tasks:
            return None if backlog.required(backlog.adopt(state.tasks, self._effects.tasks(ctx.run))) else state.done
        return state.done or None

    def result(self, ctx: Context) -> Mapping[str, Any]:
        state = self._blank(ctx) if ctx.read(STATE) is None else load_state(ctx.read(STATE), State)
        return {"verified": state.verified, "branch": state.branch, "tasks": backlog.counts(state.tasks)}

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        entries = [Entry(task) for task in self._tasks]
        first = State(branch="")
        later = replace(first, failure="$ make test\n(exit 1)", remarks=["A remark."], recent=["round 1: FAIL"])
        prompt, current = self._prompt or "A prompt.", backlog.choose(entries)
        return [("work", prompt_values.values(self._settings, s, prompt, entries, current)) for s in (first, later)]

    def mirror(self, run: str) -> Path:
        return self._effects.main().common / "ralph" / "mirrors" / run

    def hold(self, run: str) -> AbstractContextManager[object]:
        return self._effects.hold(run)

    def finish(self, ctx: Context, ending: Ending) -> Mapping[str, str | bytes]:
        if (data := ctx.read(STATE)) is not None:
            self._effects.warn_through(ctx)
            self._effects.clear_away(ctx, load_state(data, State), ctx.round + 1)
        return {}

    @contextmanager
    def revert(self, run: str, to: int, now: Files, then: Files, *, force: bool) -> Iterator[Files]:
        current, wanted = load_state(now.get(STATE), State), load_state(then.get(STATE), State)
        with self._effects.hold(run):
            self._effects.abandon(run, current, current.round + 1)
            work = self._effects.attached(run, current)
            subject = f"revert: back to round {to}"
            tip = revert_to(work, current.tip, current.change, wanted.change, subject, force=force)
            tasks = [entry.task for entry in wanted.tasks]  # an ignored task file is in no commit
            self._effects.mark_tasks(run, current, tasks, dict(enumerate(tasks)))
            state = replace(wanted, round=current.round, branch=current.branch, worktree=current.worktree, tip=tip)
            yield {**then, STATE: dump_state(replace(state, forked_at=None))}

    def fork(self, run: str, new_run: str, at: int, now: Files, then: Files) -> Files:
        worktree = str(self._effects.top(new_run)) if self._settings.worktree else ""
        state = replace(load_state(then.get(STATE), State), round=at, branch=f"ralph/{new_run}", worktree=worktree)
        # Whether it is done is decided anew, on its own branch.
        state = replace(state, forked_at=load_state(now.get(STATE), State).change, done="", verified=False)
        return {**then, STATE: dump_state(state)}

    def _blank(self, ctx: Context) -> State:
        return State(branch=self._settings.branch or f"ralph/{ctx.run}")

    def _set_up(self, ctx: Context) -> Round:
        blank = self._blank(ctx)
        setup = ctx.effect("set-up", StartingState, lambda: self._effects.set_up(ctx, blank))
        entries = [Entry(task) for task in setup.tasks]
        state = replace(blank, base=setup.base, tip=setup.base, worktree=setup.worktree, tasks=entries)
        summary = f"on {state.branch}"
        if not backlog.required(entries) and (entries or self._settings.until_verified):
            return self._check_only(ctx, state, summary)
        return Round(Verdict.START, summary, {STATE: dump_state(state)}, score_of(entries), details=Details())

    def _check_only(self, ctx: Context, state: State, summary: str) -> Round:
        """There may be nothing left to do, which takes no agent to find out."""
        run = Verification(ctx, self._effects, "check")
        if run.passes(every_command(self._settings.verify, state.tasks)):
            state = replace(state, done=done_reason(run, state.tasks, state.left_out), verified=bool(run.checks))
        verdict = Verdict.FAIL if run.red else Verdict.PASS if run.checks else Verdict.IDLE
        return Round(
            verdict if ctx.round else Verdict.START,
            summary,
            {STATE: dump_state(replace(state, failure=run.failure(), checked=ctx.round if run.checks else None))},
            score_of(state.tasks),
            details=Details(checks=run.checks),
        )
