"""The round in which the work on one task joins the branch. It stays there only if that finishes the task."""

import dataclasses

from msgspec.structs import replace

from ralph.loops.run.backlog import Entry, Observed
from ralph.loops.run.changes import Changes
from ralph.loops.run.effects import Effects
from ralph.loops.run.jobs.choosing import jobs_by_task, waiting
from ralph.loops.run.jobs.effects import JobEffects, Joined
from ralph.loops.run.jobs.working import with_joined_tasks
from ralph.loops.run.left_out import Kind
from ralph.loops.run.records import JOIN, Start
from ralph.loops.run.round import CodingRound
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Job, State, Verdict
from ralph.protocol import Context, Ending, Failure, Reply, Round
from ralph.system.text import one_line, some_of
from ralph.tasks.task import Task


class JoinRound(CodingRound):
    def __init__(
        self, ctx: Context, settings: RunSettings, effects: Effects, job_effects: JobEffects, state: State, start: Start
    ) -> None:
        jobs = jobs_by_task(state)
        current = waiting(jobs)[0]
        self._job, self._others = jobs.pop(current), list(jobs.values())
        assert self._job.waiting
        self._waiting, self._job_effects, self._joined = self._job.waiting, job_effects, Joined()
        state = replace(state, attempt=None, review=self._job.review)
        super().__init__(ctx, with_joined_tasks(settings, state, self._job), effects, state, start, current)

    def _work(self) -> Reply | Failure:
        ctx = self._ctx
        self._joined = joined = ctx.effect(JOIN, Joined, lambda: self._job_effects.join(ctx, self._state, self._job))
        task = one_line(self._details.task, 100)
        if joined.failure:
            return dataclasses.replace(joined.failure, message=f"{task}: {joined.failure.message}")
        if joined.reply and not joined.conflicts:
            return joined.reply
        problem = "conflict markers are left in" if self._waiting.marked else "conflicts with the branch in"
        return Failure("failed", f"{task} ({problem} {some_of(joined.conflicts, 3)})")

    def _settle(self) -> Changes:
        changes = super()._settle()
        lacking: dict[str, Kind] = dict.fromkeys(self._waiting.nested, "nested")
        lacking |= dict.fromkeys(self._joined.in_the_way, "clash")
        return replace(changes, left_out=changes.left_out | lacking, worked=changes.worked or bool(lacking))

    def _counts_as_idle(self, verdict: Verdict) -> bool:
        return super()._counts_as_idle(verdict) and self._waiting.round == self._ctx.round

    def _verdict_without_reply(self) -> Verdict:
        return Verdict.FAIL if self._joined.conflicts and not self._joined.failure else Verdict.ERROR

    def _observe(self, entries: list[Entry], in_file: list[Task], current: int | None) -> Observed:
        """Another task's tick claims nothing: its work is not here."""
        seen = super()._observe(entries, in_file, current)
        is_ticked = self._waiting.ticked or seen.current in seen.ticked
        return dataclasses.replace(seen, ticked=[seen.current] if is_ticked and seen.current is not None else [])

    def _why_taken_back(self, verdict: Verdict) -> str:
        why = "failed" if verdict in (Verdict.FAIL, Verdict.ERROR) else "did not finish its task"
        return super()._why_taken_back(verdict) if self._details.ticked else why

    def _has_progressed(self, *, committed: bool) -> bool:
        return bool(
            self._waiting.changed or self._details.ticked or (self._joined.conflicts and not self._waiting.marked)
        )

    def _count_against(self, state: State, current: int, verdict: Verdict) -> State:
        is_its_fault = self._waiting.marked or not self._joined.conflicts
        return super()._count_against(state, current, verdict) if is_its_fault else state

    def _round(self, verdict: Verdict, summary: str, state: State, ending: Ending | None = None) -> Round:
        details, notes, job = self._details, self._notes, self._job
        if details.ticked:
            jobs = [replace(one, must_also_pass=[*one.must_also_pass, *job.task.verify]) for one in self._others]
            return super()._round(verdict, summary, replace(state, jobs=jobs), ending)
        if not self._joined.alone and "false-done" in notes.violations:  # it may well have passed where the agent was
            notes.violations.remove("false-done")
            notes.remarks.append("That was after its work was merged with other tasks, which were done meanwhile.")
        if details.parked:
            earlier = f"An earlier try at this task was set aside. To see it: git show {job.commit[:12]}"
            tasks = [
                replace(e, earlier=earlier) if e.task.name == details.parked and job.commit else e for e in state.tasks
            ]
            state = replace(state, tasks=tasks, jobs=self._others)
        else:
            state = replace(state, jobs=[*self._others, self._for_its_next_round(verdict, state)])
        notes.remarks = []
        state = replace(state, failure=self._before.failure, review=None, attempt=None)
        is_waiting = details.reverted and verdict in (Verdict.PASS, Verdict.UNCHECKED) and not details.blocked
        return super()._round(verdict, f"{summary} (not finished)" if is_waiting else summary, state, ending)

    def _for_its_next_round(self, verdict: Verdict, state: State) -> Job:
        job, conflicts = replace(self._job, waiting=None), self._joined.conflicts
        if conflicts:
            return replace(job, conflicts=conflicts, failure="", remarks=self._notes.remarks)
        failure = state.failure if self._details.checks else job.failure
        job = replace(job, conflicts=[], failure=failure, remarks=self._notes.remarks, review=self._open_review)
        return replace(job, base="", commit="") if self._is_discarded(verdict) else job
