"""`ralph revert --round`: one round's work leaves the branch, all later work stays, and its task is open again."""

from collections.abc import Mapping

from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.loops.run.effects import Effects
from ralph.loops.run.state import Details, State
from ralph.system.text import one_line, some_of
from ralph.tasks.matching import pair
from ralph.workspace.project.revert import Entangled, standing, take_back


def without_round(
    effects: Effects, run: str, number: int, now: State, then: State, rounds: Mapping[int, Details], *, force: bool
) -> tuple[State, list[str]]:
    """The state, and the names of the tasks that were reopened. `then` is the state after that round."""
    details, work = rounds[number], effects.attached(run, now)
    changes = standing(work, now.change)
    if not (details.commit or details.ticked):
        raise UsageError(
            f"Round {number} changed nothing, so there is nothing to revert. `ralph log` lists the rounds."
        )
    if number in now.taken_back or details.reverted or (details.commit and details.commit not in changes):
        raise UsageError(f"Round {number} is already reverted. `ralph log` lists the rounds.")

    own, reopened = _tasks_of(details, now, then), {}
    for index in own:
        if (task := now.tasks[index].task).progress == "done":
            reopened[index] = replace(task, progress="open", mark="")
    subject = ": ".join(filter(None, [f"revert round {number}", one_line(details.task, 100)]))

    def reopen() -> None:
        if reopened:
            effects.mark_tasks(run, now, [entry.task for entry in now.tasks], reopened)

    effects.tasks(run)  # a task file that cannot be read must stop this before any change
    try:
        tip, change = take_back(
            work,
            now.tip,
            now.change,
            changes.get(details.commit),
            subject,
            effects.input_names(run),
            reopen,
            force=force,
        )
    except Entangled as error:
        raise UsageError(_advice(number, error.paths, now, rounds, set(changes))) from None

    told = f"The user took round {number} back. Find out what was wrong with it, and do not just repeat it."
    told += f" To see it: git show {details.commit[:12]}" if details.commit else ""
    tasks = list(now.tasks)
    for index in own:
        task = reopened.get(index, tasks[index].task)
        tasks[index] = replace(tasks[index], task=task, failures=0, parked="", earlier=told)
    state = replace(now, tip=tip, change=change, tasks=tasks, taken_back=[*now.taken_back, number], forked_at=None)
    state = replace(state, done="", verified=False, reviewed=False, checked=None, failure="", idle=0)
    state = replace(state, attempt=None, review=None, remarks=[] if own else [told])
    return state, [task.name for task in reopened.values()]


def _tasks_of(details: Details, now: State, then: State) -> list[int]:
    """The positions in `now.tasks` of those that the round worked on or ticked."""
    before = [entry.task for entry in then.tasks]
    pairs = pair(before, [entry.task for entry in now.tasks])
    return [new for new, old in pairs.items() if before[old].name in (details.task, *details.ticked)]


def _advice(number: int, paths: list[str], now: State, rounds: Mapping[int, Details], commits: set[str]) -> str:
    later = [
        str(other)
        for other, details in sorted(rounds.items(), reverse=True)
        if other > number
        and other not in now.taken_back
        and details.commit in commits
        and {*paths} & {*details.changed}
    ]
    first = f"First revert round {', then '.join(later)}. Or undo" if later else "Undo"
    return (
        f"Round {number} cannot be reverted alone, because later changes build on it in {some_of(paths)}. Nothing was "
        f"changed. {first} it and all later rounds with --to {number - 1}."
    )
