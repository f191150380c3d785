"""The plan's loop: draft until the rules accept a plan, then write it out."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from ralph.errors import RalphError
from ralph.looks import Passage
from ralph.loops.plan import output
from ralph.loops.plan.markdown import PLAN, read_back
from ralph.loops.plan.overview import Overview
from ralph.loops.plan.round import play, values
from ralph.loops.plan.settings import PlanSettings
from ralph.loops.plan.state import State
from ralph.protocol import Context, Ending, Loop, Round, Side, Status
from ralph.search.context_files import ContextFiles
from ralph.state_file import STATE, dump_state, load_state
from ralph.system.text import count, one_line

_ROLES: Mapping[str, Side] = {"plan": "agent"}


class Planner(Loop):
    name = "plan"
    rules_version = 1
    roles = _ROLES

    def __init__(self, settings: PlanSettings, cwd: Path) -> None:
        self._settings, self._cwd, self._files = settings, cwd, ContextFiles(["."], cwd)

    def hold(self, run: str) -> AbstractContextManager[object]:
        return closing(self._files)

    def step(self, ctx: Context) -> Round:
        if ctx.round == 0:
            first_line = self._settings.idea.lstrip("# \n").partition("\n")[0]
            return Round("START", one_line(first_line, 80), {STATE: dump_state(State())})
        return play(ctx, self._settings, self._files, self._cwd)

    def done(self, ctx: Context) -> str | None:
        if not (plan := ctx.read(PLAN)):
            return None
        return f"{self._settings.output} has {count(len(read_back(plan, self._settings.reader).tasks), 'task')}"

    def finish(self, ctx: Context, ending: Ending) -> Mapping[str, str | bytes]:
        """The plan is committed by now, so a file that cannot be written costs no call."""
        plan, name = ctx.read(PLAN), self._settings.output
        if not plan or ending.status != Status.DONE:
            return {}

        def write() -> None:
            try:
                if output.create(self._cwd / name, plan, ctx.run):
                    return
                problem = f"Another {name} has appeared, and ralph overwrites nothing. Move it away"
            except OSError as error:
                problem = f"Cannot write {name}: {error.strerror}. Fix that"
            raise RalphError(f"{problem} and resume, or copy {PLAN} from the run's folder.")

        ctx.effect("write", type(None), write)
        return {}

    def result(self, ctx: Context) -> Mapping[str, Any]:
        plan = ctx.read(PLAN)
        read = read_back(plan, self._settings.reader) if plan else None
        tasks = read.tasks if read else ()
        return {
            "file": self._settings.output,
            "tasks": [{"id": t.key, "title": t.title, "needs": t.needs, "verify": t.verify} for t in tasks],
            "validation": read.validation if read else (),
            "faults": load_state(ctx.read(STATE), State).faults,
        }

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        stand_in = Overview("(the project's files)", [Passage("FILE", 1, "(its contributor notes and build files)")])
        return [("plan", values(self._settings, stand_in, State()))]
