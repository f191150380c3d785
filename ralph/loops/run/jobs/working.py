"""The agents at work, each on its task and in its own work tree."""

from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from ralph.loops.run import backlog, prompt_values
from ralph.loops.run.effects import Effects
from ralph.loops.run.jobs.choosing import jobs_by_task, locate, together, waiting
from ralph.loops.run.jobs.effects import CHOICE, Choice, JobEffects, Result
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Job, State
from ralph.loops.run.verification import every_command
from ralph.protocol import Context, Failure
from ralph.system.text import one_line, some_of
from ralph.tasks.task import Task

_Rank = tuple[bool, ...]


class Agents:
    def __init__(self, ctx: Context, settings: RunSettings, effects: Effects, job_effects: JobEffects) -> None:
        self._ctx, self._settings, self._effects, self._process_key = ctx, settings, job_effects, effects.process_key

    def work(self, stored: State) -> State | None:
        """The state with the work that waits to be joined. None if there is none, and no task to begin."""
        ctx = self._ctx
        act = partial(self._effects.choose, ctx, stored, partial(self._choose, stored))
        choice = ctx.effect(CHOICE, Choice, act, key=self._process_key)
        state = _with_tasks(stored, choice.tasks)
        jobs, slots = jobs_by_task(state), list(choice.slots)
        if not slots:
            return state if waiting(jobs) else None
        tasks = {slots[at]: index for at, index in sorted(locate(list(choice.slots.values()), state.tasks).items())}
        given = {slot: jobs.pop(index, Job(state.tasks[index].task)) for slot, index in tasks.items()}
        # All trees first, so that the calls start together and a budget lets all of them through or none.
        conflicts = ctx.parallel([partial(self._lay_out, state, choice, slot, given[slot]) for slot in tasks])
        given = {
            slot: replace(job, conflicts=found) for (slot, job), found in zip(given.items(), conflicts, strict=True)
        }
        done = ctx.parallel([partial(self._call, state, choice, tasks, slot, given[slot]) for slot in tasks])
        # The best comes first, since that round stands for all in counting idle rounds and errors.
        state = replace(state, jobs=[*(job for _, job in sorted(done, key=lambda one: one[0])), *jobs.values()])
        # What the user has committed meanwhile is believed, like their edits between rounds.
        read = partial(self._effects.committed_tasks, ctx, state, choice.head)
        theirs = ctx.effect("committed-tasks", list[Task], read, key=self._process_key)
        return _with_tasks(state, theirs) if theirs else state

    def _choose(self, stored: State, tasks: list[Task], paid: dict[int, Task], rounds_left: int) -> dict[int, Task]:
        state = _with_tasks(stored, tasks)
        if waiting(jobs := jobs_by_task(state)):
            return {}
        most, begun = min(state.most_jobs or self._settings.jobs, rounds_left), locate(list(paid.values()), state.tasks)
        chosen = together(state.tasks, jobs, most - len(begun), begun.values())
        free = (slot for slot in range(1, most + len(paid) + 1) if slot not in paid)
        return dict(sorted((paid | {next(free): state.tasks[index].task for index in chosen}).items()))

    def _lay_out(self, state: State, choice: Choice, slot: int, job: Job) -> list[str]:
        act = partial(self._effects.lay_out, self._ctx, state, slot, choice.base, job)
        return self._ctx.effect(f"job-{slot}-tree", list[str], act, key=self._process_key)

    def _call(self, state: State, choice: Choice, tasks: Mapping[int, int], slot: int, job: Job) -> tuple[_Rank, Job]:
        """The job with its new work, and its place in the order of joining."""
        ctx, effects, index = self._ctx, self._effects, tasks[slot]
        remarks = [*state.remarks, *job.remarks, *_about_earlier_work(job)]
        told = replace(state, failure=job.failure or state.failure, review=job.review, remarks=remarks)
        settings = with_joined_tasks(self._settings, state, job)
        values = prompt_values.values(settings, told, choice.prompt, state.tasks, index)
        values["alongside"] = [
            one_line(state.tasks[other].task.name, 200) for other in tasks.values() if other != index
        ]
        with effects.in_tree(ctx.run, slot):
            reply = ctx.work(values, effects.folder(ctx.run, slot), slot=slot)
        act = partial(effects.collect, ctx, state, slot, index, had_conflicts=bool(job.conflicts or job.commit))
        result = ctx.effect(f"job-{slot}-result", Result, act)
        job = replace(job, base=result.base, commit=result.commit) if result.base else job
        rank = isinstance(reply, Failure), not result.waiting.changed, not job.conflicts
        return rank, replace(job, task=choice.slots[slot], waiting=result.waiting)


def with_joined_tasks(settings: RunSettings, state: State, job: Job) -> RunSettings:
    """One of those may have been reopened."""
    standing = [command for command in job.must_also_pass if command in every_command((), state.tasks)]
    return replace(settings, verify=list(dict.fromkeys([*settings.verify, *standing])))


def _with_tasks(state: State, tasks: list[Task]) -> State:
    entries = backlog.adopt(state.tasks, tasks, tell=True)
    return replace(state, tasks=entries if backlog.ready(entries) else backlog.unpark(entries))


def _about_earlier_work(job: Job) -> Iterator[str]:
    if job.commit:
        yield "The work so far on your task is in this folder, on top of the tasks that are done: see `git diff HEAD`."
    if job.conflicts:
        yield (
            f"It conflicts with them in: {some_of(job.conflicts, 20)}. Resolve that first, so that both sides work "
            "and no conflict marker is left. A file with no markers is binary, was deleted by one side, or has the "
            "name of a folder and now ends in `~` and a label. For those, compare HEAD with your earlier work: "
            f"git diff {job.base[:12]} {job.commit[:12]}"
        )
