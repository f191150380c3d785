"""A run, told for a reader in a hurry. Each built-in loop adds to what is here; a custom loop gets just this."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ralph import registry
from ralph.protocol import ERROR
from ralph.store.records import Event, dump
from ralph.system.durations import format_duration
from ralph.system.text import clip, count
from ralph.views.flags import Flag
from ralph.views.report.run_facts import RunFacts, rounds_by_name, rounds_text
from ralph.views.summary import resume_command
from ralph.views.text import Tone, command_for, dollars, tone_of

_URGENCY = ("bad", "warn", "step", "plain", "good")


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Box:
    """A node of a Mermaid flowchart."""

    lines: Sequence[str]
    tone: Tone = "plain"
    after: int | None = None
    """The index of the box that leads to it."""


@dataclass(frozen=True)
class Lead:
    title: str
    text: str


class Report:
    template = "page.html"
    score_name = "score"

    def __init__(self, run: RunFacts, unreadable: str = "") -> None:
        self.run = run
        self._unreadable = unreadable

    @property
    def title(self) -> str:
        return self.run.info.title

    def headline(self) -> str:
        """What came of the run, in a few words."""
        if not self.run.played:
            return "No round was run"
        score = next((event.score for event in reversed(self.run.events) if event.score), None)
        return count(len(self.run.played), "round") + (f", last score {score}" if score else "")

    def lead(self) -> Lead | None:
        """The answer, for a loop that is asked a question."""
        return None

    def own_flags(self) -> Iterator[Flag]:
        if self._unreadable:
            yield Flag("bad", "The loop's state cannot be read, so only its rounds are shown", self._unreadable)

    def markdown(self) -> str:
        """The loop's own sections, from heading level 2 down."""
        return ""

    def boxes(self) -> list[Box]:
        """The rounds in order, with a stretch of one verdict as one box."""
        boxes = [Box([self.title])]
        for verdict, stretch in groupby(self.run.played, lambda event: event.verdict):
            events = list(stretch)
            heading = f"{rounds_text(event.round for event in events)}: {verdict} {events[-1].score or ''}"
            boxes.append(Box([heading, events[-1].summary], tone_of(verdict), len(boxes) - 1))
        return boxes

    def commit(self, event: Event) -> str:
        """The commit that holds a round's work."""
        commit = self.run.commits.get(event.round)
        return commit.id[:7] if commit else ""

    def score(self, event: Event) -> float | str | None:
        return event.score

    def status(self, event: Event) -> str:
        """In autoresearch's words: keep, discard or crash."""
        return "crash" if event.verdict == ERROR else "keep"

    def command(self, name: str) -> str:
        return command_for(name, self.run.folder.path, "ralph")

    def details_text(self, event: Event) -> str:
        """A custom loop's `details`, as it stored them."""
        return clip(dump(self.run.records[event.round].details).decode(), 4000)

    def flags(self) -> list[Flag]:
        found = [*self._ending_flags(), *self.own_flags(), *self._round_flags()]
        return sorted(found, key=lambda flag: _URGENCY.index(flag.tone))

    def figures(self) -> list[Figure]:
        run, limits, usage = self.run, self.run.current.limits, self.run.usage
        cost = Figure("Cost", "unknown", "not reported") if run.calls else Figure("Cost", "none")
        if usage.cost_usd is not None:
            notes = (
                "estimated" if usage.estimated else "",
                f"of {dollars(limits.max_cost)}" if limits.max_cost else "",
            )
            cost = Figure("Cost", dollars(usage.cost_usd), ", ".join(filter(None, notes)))
        tokens = f"{usage.input_tokens or 0:,} in, {usage.output_tokens or 0:,} out"
        return [
            Figure("Rounds", f"{len(run.played):,}", f"of {limits.max_rounds:,}"),
            Figure("Time", format_duration(run.seconds), f"of {format_duration(limits.time_box)}"),
            Figure("Calls", f"{run.calls:,}"),
            *([Figure("Tokens", f"{usage.tokens:,}", tokens)] if usage.tokens else []),
            cost,
        ]

    def tally(self) -> list[tuple[str, int]]:
        return Counter(event.verdict for event in self.run.played).most_common()

    def violations(self) -> list[tuple[str, str, str]]:
        """Each rule that was broken, with its rounds and its lesson. The most frequent come first."""
        rounds = rounds_by_name((event.round, event.violations) for event in self.run.events)
        lessons = {v.key: v.lesson for record in self.run.records.values() for v in record.violations}
        ranked = sorted(rounds, key=lambda key: -len(rounds[key]))
        return [(key, rounds_text(rounds[key]), lessons.get(key, "")) for key in ranked]

    def setup(self) -> list[tuple[str, str]]:
        run, agents = self.run, self.run.current.agents
        answered = {name for event in run.events for name in run.trailer(event.round, "Agent").split(", ") if name}
        named = {agents.agent, agents.judge, *agents.roles.values()}
        rows = [
            ("Run", run.info.id),
            ("Started", moment(run.info.created)),
            ("Ended", moment(run.outcome.ended) if run.outcome else ""),
            ("Agent", agents.agent),
            ("Judge", agents.judge if agents.judge != agents.agent else ""),
            *((f"Agent for {role}", spec) for role, spec in agents.roles.items()),
            ("Fallback", agents.fallback or ""),
            ("Answered by", ", ".join(sorted(answered)) if answered - named else ""),
            ("Forked from", run.info.forked_from or ""),
            *(("Lesson", lesson) for lesson in run.current.lessons),
        ]
        return [(label, value) for label, value in rows if value]

    def _ending_flags(self) -> Iterator[Flag]:
        run = self.run
        title = {
            "failed": "The run failed. Fix the cause, then resume it",
            "interrupted": "The run was interrupted, and can continue from its last round",
            "limit": "It ended at a limit, and can continue with a higher one",
            "stalled": "It stopped making progress",
            "blocked": "The agent could not continue",
            "stopped": "It was stopped before its goal",
            "ready": "It is waiting to be resumed",
        }.get(run.state)
        if run.state == "running":
            yield Flag("step", "It is still running", command=f"{self.command('status')} --follow")
        elif title:
            command = resume_command(run.outcome, "ralph") if run.outcome else self.command("resume")
            # Only the code that defines a custom loop can resume it.
            yield Flag(tone_of(run.state), title, command=command if run.info.loop in registry.LOOPS else "")

    def _round_flags(self) -> Iterator[Flag]:
        if errors := [event for event in self.run.events if event.verdict == ERROR]:
            title = f"{count(len(errors), 'round')} ended in an error"
            by_cause = rounds_by_name((event.round, [event.summary]) for event in errors)
            yield Flag("warn", title, items=[f"{cause} ({rounds_text(at)})" for cause, at in by_cause.items()])
        if self.run.interventions:
            yield Flag("plain", "A person stepped in between rounds", items=self.run.interventions)


def moment(stamp: str) -> str:
    return f"{stamp[:10]} {stamp[11:16]} UTC" if stamp else ""
