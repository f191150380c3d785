"""A plan as text: its tasks, every command in full, and the line that runs it."""

import pkgutil
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ralph.agents.specs import BACKENDS, kind_of
from ralph.api.config import load_config
from ralph.errors import RalphError
from ralph.loops.plan.markdown import PLAN, read_back
from ralph.loops.plan.settings import PlanSettings
from ralph.loops.plan.state import State
from ralph.protocol import Status
from ralph.state_file import STATE, load_state
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.system.text import count, one_line
from ralph.tasks.file import TaskFile
from ralph.tasks.task import Task
from ralph.views.flags import item_lines
from ralph.views.summary import Summary
from ralph.views.text import program_name, shell_path

_RUN_ROUNDS = 20
"""The default of `ralph run --max-rounds`."""
_ROUNDS_PER_TASK = 2
_MOST_JOBS = 4


def state_of(folder: RunFolder) -> State:
    return load_state(folder.read(STATE), State)


def plan_of(folder: RunFolder) -> TaskFile | None:
    """As `ralph run` reads it, so that the commands that are shown are those that will run."""
    plan = folder.read(PLAN)
    return read_back(plan, folder.settings(PlanSettings).reader) if plan else None


def is_written(folder: RunFolder) -> bool:
    outcome = folder.outcome()
    return bool(outcome and outcome.status == Status.DONE)


def assumptions(state: State) -> list[str]:
    return list(filter(None, map(one_line, state.accepted.assumptions if state.accepted else ())))


def after(task: Task) -> str:
    return f"after {', '.join(task.needs)}" if task.needs else ""


def summary(folder: RunFolder) -> Summary:
    """Every command stands in full, however long that makes it, since running the plan approves them."""
    plan, state = plan_of(folder), state_of(folder)
    if plan is None:
        return Summary(_listed("No plan yet. The last draft has these faults:", item_lines(state.faults)))
    tasks = [
        line
        for task in plan.tasks
        for line in (task.name + (f" ({after(task)})" if task.needs else ""), *(f"  $ {c}" for c in task.verify))
    ]
    parts = [
        "\n".join(tasks),
        _listed("After every task:", [f"$ {command}" for command in plan.validation])
        or "No command checks the whole project. To add one, give `ralph run` a --verify.",
        _listed("The agent assumed:", item_lines(assumptions(state), "the plan")),
    ]
    title = f"Plan: {one_line(state.accepted.title) if state.accepted else folder.info.title}"
    if not is_written(folder):
        return Summary(title, [*parts, f"The plan is only in {shell_path(folder.path / PLAN)} so far."])
    advice = ["ralph has run none of these commands. Read them and the plan before you run it.", *hints(folder, plan)]
    return Summary(title, [*parts, "\n".join(advice)], {"Run": run_command(folder, plan, program_name())})


def run_command(folder: RunFolder, plan: TaskFile, program: str) -> str:
    words = ["run", "--tasks", folder.move.follow(folder.settings(PlanSettings).output)]
    words += [word for command in plan.validation for word in ("--verify", command)]
    words += ["--agent", _agent(folder) if _can_edit(folder) else "AGENT"]
    if (rounds := _ROUNDS_PER_TASK * len(plan.tasks)) > _RUN_ROUNDS:
        words += ["--max-rounds", str(rounds)]
    if (home := Home.of(folder).path).resolve() != Home.locate().path.resolve():
        words += ["--home", str(home)]
    if folder.cwd == Path.cwd():
        return f"{program} {shlex.join(words)}"
    return f"cd {shell_path(folder.cwd)} && ralph {shlex.join(words)}"


def hints(folder: RunFolder, plan: TaskFile) -> list[str]:
    found = []
    if not _can_edit(folder):
        found.append(f"{_agent(folder)} cannot edit files. For AGENT, put an agent CLI such as claude, or cmd:COMMAND.")
    if (width := _width(plan.tasks)) > 1:
        found.append(f"{count(width, 'task')} can run at the same time. For that, add --jobs {min(width, _MOST_JOBS)}.")
    return found


def _agent(folder: RunFolder) -> str:
    agents = folder.current().agents
    return agents.roles.get("plan", agents.agent)


def _can_edit(folder: RunFolder) -> bool:
    spec = _agent(folder)
    with suppress(RalphError):
        if kind_of(spec) not in BACKENDS and (named := load_config(Home.of(folder)).agents.get(spec)):
            spec = named.spec
    return kind_of(spec) in BACKENDS and pkgutil.resolve_name(BACKENDS[kind_of(spec)].path).can_edit


def _width(tasks: Sequence[Task]) -> int:
    """The most tasks that are equally deep in the dependencies."""
    depths: dict[str, int] = {}
    for task in tasks:
        depths[task.key] = 1 + max((depths.get(needed, 0) for needed in task.needs), default=0)
    return max(Counter(depths.values()).values())


def _listed(heading: str, lines: Sequence[str]) -> str:
    return "\n  ".join([heading, *lines]) if lines else ""
