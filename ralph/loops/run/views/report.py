"""A coding run's report: the tasks, what the verify commands said, and how to review the work."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ralph.loops.run import backlog
from ralph.loops.run.merge.outlook import outlook_of
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import DIFF, Details, Verdict, VerifyResult
from ralph.loops.run.stored import state_of
from ralph.loops.run.verification import outcome_of
from ralph.loops.run.views import text as stored
from ralph.store.folder import round_folder
from ralph.store.records import Event
from ralph.system.text import count, one_line
from ralph.views.escaping import markdown_block, markdown_table
from ralph.views.flags import Flag
from ralph.views.report.diffs import Line, patch_lines
from ralph.views.report.model import Report
from ralph.views.report.run_facts import RunFacts, rounds_by_name, rounds_text
from ralph.views.summary import steps_text

_LINES = 20_000
"""Of diffs for all rounds together, and as many of output, which keeps the page of a long run small."""


@dataclass(frozen=True)
class TaskRow:
    name: str
    standing: str
    note: str
    rounds: str


class RunReport(Report):
    template = "report.html"
    outcome_of = staticmethod(outcome_of)

    def __init__(self, run: RunFacts) -> None:
        super().__init__(run)
        self.settings, self.state = run.folder.settings(RunSettings), state_of(run.folder)
        self.outlook = outlook_of(run.folder)
        self.details = run.details(Details)
        self.results: dict[str, list[tuple[int, VerifyResult]]] = {}
        """For each verify command, the rounds in which it ran."""
        for number, details in self.details.items():
            for check in details.checks:
                self.results.setdefault(check.command, []).append((number, check))
        self._share = min(max(_LINES // len(run.events), 20), 400)

    def headline(self) -> str:
        tally, state = backlog.counts(self.state.tasks), self.state
        proof = "verified" if state.verified else "not verified"
        if state.tasks:
            return f"{tally['done']:,} of {count(sum(tally.values()), 'task')} done, {proof}"
        return f"{count(len(self.files()), 'file')} touched, {proof}"

    def own_flags(self) -> Iterator[Flag]:
        state, last = self.state, {command: ran[-1] for command, ran in self.results.items()}
        if state.done and not state.verified:
            yield Flag("bad", "Nothing verified this work", "With no --verify command, done is only the agent's word.")
        gone = set(self._ever_shared()) - set(state.commands(self.settings))
        failed = [(n, c) for n, c in last.values() if not (c.ok or c.hidden or c.command in gone)]
        if red := [f"{c.command} ({outcome_of(c)}, round {n})" for n, c in failed]:
            yield Flag("plain" if state.verified else "bad", "A verify command failed when it last ran", items=red)
        if parked := [f"{entry.task.name} ({entry.parked})" for entry in state.tasks if entry.parked]:
            yield Flag("warn", f"{count(len(parked), 'task')} parked", items=parked)
        yield from stored.flags(self.run.folder, self.settings, state, self.outlook)
        if not self.settings.guarded and (paths := self._by_round("protected")):
            yield Flag("warn", "The agent changed protected files", "ralph undid that.", paths)
        if false := [event.round for event in self.run.events if "false-done" in event.violations]:
            yield Flag(
                "warn", f"The agent claimed completion falsely in {rounds_text(false)}", "Verification caught it."
            )
        if tools := self._by_round("denied"):
            yield Flag("warn", "The agent was denied tools", items=tools)

    def tasks(self) -> list[TaskRow]:
        worked = rounds_by_name((number, (d.task, *d.ticked)) for number, d in self.details.items())
        return [
            TaskRow(
                entry.task.name,
                stored.standing(entry),
                stored.remark(entry),
                rounds_text(worked[entry.task.name], 3) if entry.task.name in worked else "",
            )
            for entry in self.state.tasks
        ]

    def record(self) -> list[str]:
        return list(stored.record(self.settings, self.state))

    def standings(self) -> list[tuple[str, int]]:
        return list(Counter(map(stored.standing, self.state.tasks)).items())

    def files(self) -> list[str]:
        """Those that a round changed, unless that round was undone at once."""
        return sorted({path for d in self.details.values() if d.commit and not d.reverted for path in d.changed})

    def next_steps(self) -> dict[str, str]:
        return stored.steps(self.run.folder, self.state, self.outlook, "ralph")

    def output(self, number: int, check: VerifyResult) -> str:
        """Its end, which is where a failure is told."""
        lines = self._round_file(number, f"{Path(check.name).name}.output.txt")[-8000:].rstrip().splitlines()
        most = 40 if self.results[check.command][-1][0] == number else min(self._share, 40)
        return "\n".join(["⋯", *lines[-most:]] if len(lines) > most else lines)

    def diff(self, number: int) -> list[Line]:
        return patch_lines(self._round_file(number, DIFF), self._share)

    def markdown(self) -> str:
        parts = []
        if tasks := [(task.standing, task.name, task.rounds, task.note) for task in self.tasks()]:
            parts += ["## Tasks", markdown_table(("State", "Task", "Worked on", "Note"), tasks)]
        if self.results:
            last = [ran[-1] for ran in self.results.values()]
            rows = [(one_line(c.command, 200), "passed" if c.ok else outcome_of(c), n) for n, c in last]
            parts += ["## Verification", markdown_table(("Command", "Last result", "Round"), rows)]
            parts += [
                markdown_block(f"$ {c.command}\n{self.output(n, c)}", "text") for n, c in last if not (c.ok or c.hidden)
            ]
        if record := self.record():
            parts.append(markdown_block("\n".join(record), "text"))
        for title, field in (("What the reviewer found", "findings"), ("What the agent left undone", "caveats")):
            if said := [(n, str(one)) for n, details in self.details.items() for one in getattr(details, field)]:
                parts += [f"## {title}", markdown_table(("Round", "What"), said)]
        return "\n\n".join([*parts, "## The work", markdown_block(steps_text(self.next_steps()), "text")])

    def commit(self, event: Event) -> str:
        return self.details.get(event.round, Details()).commit[:7] or (self.state.base[:7] if event.round == 0 else "")

    def score(self, event: Event) -> int | None:
        """Tasks done, as a number: a spreadsheet takes `2/3` for a date."""
        done = (event.score or "").partition("/")[0]
        return int(done) if done.isdecimal() else None

    def status(self, event: Event) -> str:
        undone = event.verdict == Verdict.IDLE or self.details.get(event.round, Details()).reverted
        return "discard" if undone and event.verdict != Verdict.ERROR else super().status(event)

    def _ever_shared(self) -> list[str]:
        return [*self.settings.verify, *(command for one in self.state.corrections for command in one.verify)]

    def _round_file(self, number: int, name: str) -> str:
        return (self.run.folder.read(f"{round_folder(number)}/{name}") or b"").decode(errors="replace")

    def _by_round(self, field: str) -> list[str]:
        rounds = rounds_by_name((number, getattr(details, field)) for number, details in self.details.items())
        return [f"{name} ({rounds_text(numbers)})" for name, numbers in rounds.items()]


report = RunReport
