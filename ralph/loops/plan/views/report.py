"""The report of a plan: what to approve, and the task file."""

from collections.abc import Iterator

from ralph.loops.plan.markdown import PLAN
from ralph.loops.plan.views.text import after, assumptions, hints, is_written, plan_of, run_command, state_of
from ralph.store.records import Event
from ralph.system.text import count
from ralph.views.escaping import markdown_block
from ralph.views.flags import Flag
from ralph.views.report.model import Box, Report
from ralph.views.report.run_facts import RunFacts


class PlanReport(Report):
    template = "report.html"

    def __init__(self, run: RunFacts) -> None:
        super().__init__(run)
        self._plan, self._state = plan_of(run.folder), state_of(run.folder)
        self.text = (run.folder.read(PLAN) or b"").decode(errors="replace")

    def headline(self) -> str:
        return f"A plan of {count(len(self._plan.tasks), 'task')}" if self._plan else "No plan yet"

    def own_flags(self) -> Iterator[Flag]:
        folder, plan = self.run.folder, self._plan
        if self._state.faults:
            yield Flag("warn", "The last draft has faults", items=self._state.faults)
        if assumed := assumptions(self._state):
            yield Flag("step", "The agent assumed", items=assumed)
        if plan and is_written(folder):
            title = "ralph has run none of the plan's commands. Read them below, and approve them by running it"
            yield Flag("step", title, " ".join(hints(folder, plan)), command=run_command(folder, plan, "ralph"))

    def markdown(self) -> str:
        return self.text and f"## The plan\n\n{markdown_block(self.text, 'markdown')}"

    def boxes(self) -> list[Box]:
        """Each task hangs on the last one that it needs."""
        if not self._plan:
            return super().boxes()
        places = {task.key: place for place, task in enumerate(self._plan.tasks, 1)}
        return [Box([self.title])] + [
            Box([task.name, after(task)], after=max((places.get(needed, 0) for needed in task.needs), default=0))
            for task in self._plan.tasks
        ]

    def status(self, event: Event) -> str:
        return "discard" if event.verdict == "FAIL" else super().status(event)


report = PlanReport
