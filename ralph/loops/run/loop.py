"""The coding loop's step, and its side of revert and fork."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.loops.run import backlog, holdout, prompt_values, review
from ralph.loops.run.amend import with_corrections
from ralph.loops.run.backlog import Entry
from ralph.loops.run.effects import Effects
from ralph.loops.run.flags import flagged
from ralph.loops.run.jobs.choosing import jobs_by_task, waiting, without_waiting
from ralph.loops.run.jobs.effects import JobEffects
from ralph.loops.run.jobs.join import JoinRound
from ralph.loops.run.jobs.working import Agents
from ralph.loops.run.one_round import without_round
from ralph.loops.run.records import Records, Start, StartingState
from ralph.loops.run.round import CodingRound, score_of
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Details, Finding, State, Verdict
from ralph.loops.run.without_agent import check_only, first_round
from ralph.protocol import Context, Ending, Loop, Round, Side
from ralph.state_file import STATE, dump_state, load_state
from ralph.tasks.task import Task
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.revert import revert_to

Files = Mapping[str, bytes]


class CodingLoop(Loop):
    name = "run"
    rules_version = 2

    def __init__(
        self,
        settings: RunSettings,
        home: Path,
        records: Records,
        prompt: str = "",
        tasks: Sequence[Task] = (),
        hidden: Sequence[str] = (),
    ) -> None:
        """`prompt` and `tasks` serve only to show the first prompt: each round reads them anew.

        `hidden` are the commands of a new run's hidden checks.
        """
        self.roles: Mapping[str, Side] = {"work": "agent", "review": "judge"} if settings.review else {"work": "agent"}
        self.settings, self.effects = settings, Effects(settings, home, records)
        self._job_effects = JobEffects(settings, self.effects, records)
        self._prompt, self._tasks, self._hidden = prompt, tasks, hidden

    def step(self, ctx: Context) -> Round:
        self.effects.warn_through(ctx)
        if ctx.round == 0:
            return self._set_up(ctx)
        stored = load_state(ctx.read(STATE), State)
        if self.settings.jobs > 1 and (played := self._join_a_job(ctx, stored)):
            return played
        # Keyed by the process, so that after a crash the project is looked at again before the round goes on.
        start = ctx.effect("start", Start, lambda: self.effects.start(ctx, stored), key=self.effects.process_key)
        settings = stored.corrected(self.settings)
        entries = backlog.adopt(stored.tasks, start.tasks, tell=settings.guarded)
        state = _begun(ctx, replace(stored, tasks=entries, jobs=[]), start)
        to_fix = (state.failure or (state.review and state.review.findings)) and not backlog.required(stored.tasks)
        with self.effects.in_this_tree():
            if (entries or stored.recheck) and not (backlog.required(entries) or to_fix):
                summary = "no task is open" if entries else "the commands were corrected"
                return check_only(ctx, settings, self.effects, replace(state, tip=start.mark.head), start, summary)
            if backlog.choose(entries) is None:  # only parked tasks are left, and the user has resumed the run
                state = replace(state, tasks=backlog.unpark(entries))
            return CodingRound(ctx, settings, self.effects, state, start, backlog.choose(state.tasks)).play()

    def has_paid_work(self, ctx: Context) -> bool:
        if not (ctx.round and self.settings.jobs > 1 and (state := load_state(ctx.read(STATE), State)).jobs):
            return False
        return bool(waiting(jobs_by_task(replace(state, tasks=self._tasks_on_disk(ctx.run, state)))))

    def done(self, ctx: Context) -> str | None:
        state = load_state(ctx.read(STATE), State)
        if state.done and state.tasks:
            return None if backlog.required(backlog.adopt(state.tasks, self.effects.tasks(ctx.run))) else state.done
        return state.done or None

    def result(self, ctx: Context) -> Mapping[str, Any]:
        state = self.state(ctx.run, ctx.read(STATE))
        return {
            "verified": state.verified,
            "branch": state.branch,
            "tasks": backlog.counts(state.tasks),
            "flags": list(flagged(state)),
            "reviewed": state.reviewed,
        }

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        entries = [Entry(task) for task in self._tasks]
        first = State(branch="")
        later = replace(first, failure="$ make test\n(exit 1)", remarks=["A remark."], recent=["round 1: FAIL"])
        prompt, current = self._prompt or "A prompt.", backlog.choose(entries)
        work = [("work", prompt_values.values(self.settings, s, prompt, entries, current)) for s in (first, later)]
        claim = review.values(self.settings, prompt, self._tasks[:1], "A diff.", "A message.", [Finding("a", "b")])
        return [*work, ("review", claim)] if self.settings.review else work

    def mirror(self, run: str) -> Path:
        return self.effects.main().common / "ralph" / "mirrors" / run

    def hold(self, run: str) -> AbstractContextManager[object]:
        holdout.put_away(self._hidden)
        return self.effects.hold(run)

    def finish(self, ctx: Context, ending: Ending) -> Mapping[str, str | bytes]:
        if (data := ctx.read(STATE)) is not None:
            self.effects.warn_through(ctx)
            state = load_state(data, State)
            self.effects.clear_away(ctx, state, ctx.round + 1)
            self._job_effects.remove_trees(ctx, state, ctx.round + 1)
            self.effects.release_stash(ctx)
        return {}

    @contextmanager
    def revert(self, run: str, to: int, now: Files, then: Files, *, force: bool) -> Iterator[Files]:
        current, wanted = load_state(now.get(STATE), State), load_state(then.get(STATE), State)
        with self.effects.hold(run):
            self.effects.abandon(run, current, current.round + 1)
            work = self.effects.attached(run, current)
            subject = f"revert: back to round {to}"
            tip = revert_to(work, current.tip, current.change, wanted.change, subject, force=force)
            tasks = [entry.task for entry in wanted.tasks]  # an ignored task file is in no commit
            self.effects.mark_tasks(run, current, tasks, dict(enumerate(tasks)))
            state = replace(
                without_waiting(wanted), round=current.round, branch=current.branch, worktree=current.worktree, tip=tip
            )
            yield {**then, STATE: dump_state(replace(with_corrections(self.settings, state, current), forked_at=None))}

    @contextmanager
    def revert_round(
        self, run: str, number: int, now: Files, then: Files, rounds: Mapping[int, object], *, force: bool
    ) -> Iterator[tuple[Files, list[str]]]:
        current, after = load_state(now.get(STATE), State), load_state(then.get(STATE), State)
        details = {key: msgspec.convert(value or {}, Details) for key, value in rounds.items()}
        with self.effects.hold(run):
            self.effects.abandon(run, current, current.round + 1)
            state, reopened = without_round(self.effects, run, number, current, after, details, force=force)
            yield {**now, STATE: dump_state(state)}, reopened

    def fork(self, run: str, new_run: str, at: int, now: Files, then: Files) -> Files:
        worktree = str(self.effects.top(new_run)) if self.settings.worktree else ""
        state = without_waiting(load_state(then.get(STATE), State))
        state = replace(state, round=at, branch=f"ralph/{new_run}", worktree=worktree)
        current = load_state(now.get(STATE), State)
        # Whether it is done is decided anew, on its own branch.
        state = replace(state, forked_at=current.change, done="", verified=False)
        return {**then, STATE: dump_state(with_corrections(self.settings, state, current))}

    def state(self, run: str, data: bytes | None) -> State:
        """There is no file before round 0 is recorded."""
        return State(branch=self.settings.branch or f"ralph/{run}") if data is None else load_state(data, State)

    def was_unticked(self, run: str, state: State) -> bool:
        """Whether a task of a finished run is open again."""
        return bool(backlog.required(self._tasks_on_disk(run, state)))

    def _tasks_on_disk(self, run: str, state: State) -> list[Entry]:
        """Before the work tree is in hand. A file that another branch tracks is not the run's."""
        with suppress(UsageError):  # the work tree or the file may be long gone
            layout, path = Layout.find(self.effects.top(run)), self.effects.task_file(run)
            if state.tasks and path and (layout.branch() == state.branch or not layout.tracks(path)):
                return backlog.adopt(state.tasks, self.effects.tasks(run))
        return state.tasks

    def _join_a_job(self, ctx: Context, stored: State) -> Round | None:
        """None if no task is open."""
        settings, effects = stored.corrected(self.settings), self.effects
        if not (state := Agents(ctx, settings, effects, self._job_effects).work(stored)):
            return None
        if not (first := next((job.waiting for job in jobs_by_task(state).values() if job.waiting), None)):
            files = {STATE: dump_state(replace(state, round=ctx.round))}
            return Round(
                Verdict.IDLE, "the user closed or changed the tasks that were under way", files, score_of(state.tasks)
            )
        call = first.round, first.slot
        start = ctx.effect("start", Start, lambda: effects.start(ctx, stored, call), key=effects.process_key)
        with effects.in_this_tree():
            return JoinRound(ctx, settings, effects, self._job_effects, _begun(ctx, state, start), start).play()

    def _set_up(self, ctx: Context) -> Round:
        blank = self.state(ctx.run, ctx.read(STATE))
        settings = blank.corrected(self.settings)
        key = self.effects.process_key if settings.guarded else ""  # the commands need the work tree in hand
        setup = ctx.effect("set-up", StartingState, lambda: self.effects.set_up(ctx, blank), key=key)
        entries = [Entry(task) for task in setup.tasks]
        state = replace(blank, base=setup.base, tip=setup.base, worktree=setup.worktree, tasks=entries)
        with self.effects.in_this_tree():
            return first_round(ctx, settings, self.effects, state)


def _begun(ctx: Context, state: State, start: Start) -> State:
    state = replace(state, round=ctx.round, forked_at=None, done="", verified=False, recheck=False, checks=start.checks)
    return replace(state, reviewed=state.reviewed and not backlog.required(state.tasks))
