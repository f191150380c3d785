"""Which tasks are worked on together, and whose work joins the branch next."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from ralph.loops.run import backlog
from ralph.loops.run.backlog import Entry
from ralph.loops.run.state import Job, State
from ralph.tasks.matching import pair
from ralph.tasks.task import Task


def locate(tasks: Sequence[Task], entries: Sequence[Entry]) -> dict[int, int]:
    """For each of `tasks` that is still open, by its position there: its position in `entries`."""
    free, found = {index: entry.task for index, entry in enumerate(entries) if entry.is_open}, {}
    for position, task in enumerate(tasks):
        if (same := next((index for index in free if free[index] == task), None)) is not None:
            found[position] = same
            del free[same]
    rest, places = [position for position in range(len(tasks)) if position not in found], list(free)
    pairs = pair([tasks[position] for position in rest], list(free.values())) if rest else {}
    return found | {rest[old]: places[new] for new, old in pairs.items()}


def jobs_by_task(state: State) -> dict[int, Job]:
    """Those of open tasks, in the order in which they join."""
    places = locate([job.task for job in state.jobs], state.tasks)
    return {places[at]: _for_task(state.jobs[at], state.tasks[places[at]].task) for at in sorted(places)}


def _for_task(job: Job, task: Task) -> Job:
    """Work on a task that has been reworded since goes back to an agent."""
    if job.waiting and (task.title, task.body, task.verify) != (job.task.title, job.task.body, job.task.verify):
        job = replace(job, waiting=None, remarks=["Your task has been changed since the work so far was done."])
    return replace(job, task=task)


def without_waiting(state: State) -> State:
    """For a revert or a fork: such work belongs to the later rounds, which are to be played anew."""
    return replace(state, jobs=[job for job in state.jobs if not job.waiting])


def waiting(jobs: Mapping[int, Job]) -> list[int]:
    return [index for index, job in jobs.items() if job.waiting]


def together(entries: Sequence[Entry], jobs: Mapping[int, Job], most: int, begun: Collection[int] = ()) -> list[int]:
    """Up to `most` more tasks. Of those that had a conflict in the same file only one, or it would come up again."""
    chosen: list[int] = []
    contested: set[str] = set()
    for index in backlog.ready(entries):
        conflicts = jobs[index].conflicts if index in jobs else []
        if len(chosen) < most and index not in begun and contested.isdisjoint(conflicts):
            chosen.append(index)
            contested.update(conflicts)
    return chosen
