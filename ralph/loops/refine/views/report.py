"""A refine run's report: the score by round, the criteria by round, and each diff."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from ralph.errors import RalphError
from ralph.loops.refine.criteria.model import Criterion
from ralph.loops.refine.scoring.decision import Verdict
from ralph.loops.refine.scoring.scores import Scorecard, figure, median, score_text
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import Attempt, Details, State, final_card, held_out_figures, removed_labels, start_card
from ralph.loops.refine.views.chart import Chart, Point, Series
from ralph.loops.refine.views.text import (
    MOST_LISTED,
    REMOVED,
    flags,
    held_out_lines,
    in_a_line,
    interval_text,
    lost_hidden,
)
from ralph.state_file import STATE, load_state
from ralph.store.folder import round_folder
from ralph.store.journal import JournalReader
from ralph.store.records import Event
from ralph.system.text import count
from ralph.views.escaping import markdown_block, markdown_table, markdown_text
from ralph.views.flags import Flag
from ralph.views.report.diffs import Line, diff_lines
from ralph.views.report.model import Box, Report
from ralph.views.report.run_facts import RunFacts, rounds_text
from ralph.workspace.onefile.draft import Draft

_MOST_COLUMNS = 20
_DIFF_LINES = 20_000
"""For all attempts together, which keeps the page of a long run small."""


@dataclass(frozen=True)
class Column:
    """Of the grid: the attempt that spoke for a round."""

    round: int
    verdict: str
    card: Scorecard


class RefineReport(Report):
    template = "report.html"

    def __init__(self, run: RunFacts) -> None:
        self.state = run.state_file(STATE, lambda data: load_state(data, State))
        super().__init__(replace(run, events=[_with_removals(event, self.state) for event in run.events]))
        self.settings = run.folder.settings(RefineSettings)
        self.checklist, self.metric = self.settings.checklist, self.settings.checklist.metric
        self.start, self.final = start_card(self.state) or Scorecard(), final_card(self.state) or Scorecard()
        self.details = run.details(Details)
        self.score_name = (self.metric.name or "metric") if self.metric else "score"
        self.measure = (self.metric.name or "Metric") if self.metric else "Score"

    @property
    def title(self) -> str:
        return self.settings.name

    def headline(self) -> str:
        if not self.state.card:
            return "The file was not scored"
        before, after = (f"{score_text(self.checklist, c)} {c.unit}".rstrip() for c in (self.start, self.final))
        if not self.state.kept and not self.state.edits:
            return f"{self.measure} {after}, and the file is unchanged"
        kept = f"{self.measure} {before} → {after}, with {count(len(self.state.kept), 'change')} kept"
        return "; ".join(
            filter(None, (kept, interval_text(self.checklist, self.state), *held_out_lines(self.checklist, self.state)))
        )

    def own_flags(self) -> Iterator[Flag]:
        """Beyond the shared ones, what the summary tells by its table and its undo command."""
        state, lost = self.state, lost_hidden(self.checklist, self.state)
        yield from flags(self.settings, state, self.run.folder)
        if failing := [c for c in self.checklist.criteria if self.final.fails(c) and c not in lost]:
            items = [f"{c.wording}{f' ({why})' if (why := self.final.marks[c.id].reason) else ''}" for c in failing]
            yield Flag("warn", "Still failing", items=items)
        if state.edits:
            yield Flag("plain", f"You edited the file before {rounds_text(state.edits)}", "The scores include that.")

    def spread(self) -> str:
        """How far the final figure can be trusted, when the metric is noisy."""
        readings = self.final.readings
        if len(set(readings)) < 2:
            return ""
        closing = self.state.closing
        kind = "fresh measurements" if closing and (closing.readings or "command" in closing.pairs) else "measurements"
        span = f"{figure(min(readings))} to {figure(max(readings))}"
        return f"The final figure is the median of {len(readings)} {kind}, from {span}."

    def chart(self) -> Chart | None:
        kept = [
            (number, score)
            for number, details in self.details.items()
            if details.kept and (score := details.kept.score(self.checklist)) is not None
        ]
        points = [
            Point(
                number, a.verdict, self._value(a), f"round {number}: {a.verdict} {a.score} {a.description or a.reason}"
            )
            for number, details in self.details.items()
            for a in reversed(details.attempts)
        ]
        if not kept or not points:
            return None
        points.insert(0, Point(kept[0][0], Verdict.START, kept[0][1], "the original"))
        if self.metric:
            return Chart(
                points, kept, self.metric.goal_in(self.start.unit), None, self._held_out(kept[0][0], kept[-1][0])
            )
        return Chart(points, kept, self.checklist.goal, len(self.checklist.scored))

    @cached_property
    def scored_rounds(self) -> list[Column]:
        leads = ((number, details.attempts[0]) for number, details in self.details.items() if details.attempts)
        return [Column(number, lead.verdict, lead.card or Scorecard()) for number, lead in leads]

    def columns(self) -> list[Column]:
        """When there are too many, kept rounds go first, and then the latest."""
        ranked = sorted(self.scored_rounds, key=lambda column: (column.verdict == Verdict.KEEP, column.round))
        return sorted(ranked[-_MOST_COLUMNS:], key=lambda column: column.round)

    def has_bounds(self) -> bool:
        return any(self._is_bound(attempt) for details in self.details.values() for attempt in details.attempts)

    def overall_diff(self) -> list[Line]:
        original, kept = (self.run.folder.read(name) for name in (self.settings.original, self.settings.copy))
        try:
            return diff_lines(Draft.of(original).text, Draft.of(kept).text, 2000) if original and kept else []
        except RalphError:  # a hand edit left no text
            return []

    def undo_command(self) -> str:
        return f"{self.command('revert')} --to 0"

    def attempt_diff(self, number: int, attempt: Attempt) -> list[Line]:
        candidate = attempt.file and JournalReader(self.run.folder.path / round_folder(number)).read(attempt.file)
        share = _DIFF_LINES // (len(self.run.events) * self.settings.candidates)
        most = 400 if attempt.verdict == Verdict.KEEP else min(max(share, 10), 400)
        try:
            if candidate and (base := self._base(number)) is not None:
                return diff_lines(base, Draft.of(candidate).text, most)
        except RalphError:  # damage to one round, or a candidate that is no text, costs its diff and not the report
            pass
        return []

    def markdown(self) -> str:
        rows = [
            (f"{c.wording} (hidden)" if c.hidden else c.wording, _mark(self.start, c), _mark(self.final, c))
            for c in self.checklist.criteria
        ]
        parts = [markdown_text(self.spread())]
        if rows:
            parts += ["## Criteria", markdown_table(("Criterion", "Before", "After"), rows)]
        if lines := self.overall_diff():
            parts += ["## What changed", markdown_block("\n".join(line.text for line in lines), "diff")]
            parts += ["To undo it:", markdown_block(self.undo_command(), "sh")]
        return "\n\n".join(filter(None, parts))

    def boxes(self) -> list[Box]:
        boxes, removed = super().boxes(), removed_labels(self.state)
        more = [f"and {len(removed) - MOST_LISTED:,} more"] if len(removed) > MOST_LISTED else []
        return [*boxes, Box([REMOVED, *removed[:MOST_LISTED], *more], "warn", len(boxes) - 1)] if removed else boxes

    def score(self, event: Event) -> float | None:
        details = self.details.get(event.round, Details())
        if details.attempts:
            return None if self._is_bound(details.attempts[0]) else self._value(details.attempts[0])
        return details.kept.score(self.checklist) if details.kept and event.score else None

    def status(self, event: Event) -> str:
        if event.verdict in (Verdict.REVERT, Verdict.NEEDS, Verdict.SUPERSEDED):
            return "discard"
        return "crash" if event.verdict == Verdict.CRASH else super().status(event)

    def _held_out(self, first: int, last: int) -> dict[str, Series]:
        cards = ((number, details.kept) for number, details in self.details.items() if details.kept)
        validate = [(number, median(card.validate)) for number, card in cards]
        test = list(zip((first, last), held_out_figures(self.state)["test"], strict=True))
        known = {
            split: [(number, value) for number, value in series if value is not None]
            for split, series in (("validate", validate), ("test", test))
        }
        return {split: series for split, series in known.items() if series}

    def _is_bound(self, attempt: Attempt) -> bool:
        return bool(attempt.score and attempt.card and attempt.card.is_bound(self.checklist))

    def _value(self, attempt: Attempt) -> float | None:
        """When the judge was skipped, the most that the candidate could have scored."""
        card = attempt.card
        if not (attempt.score and card):
            return None
        return card.value if self.metric else card.most_points(self.checklist)

    def _base(self, number: int) -> str | None:
        """The text that a round started from: the user's edit, or else the version that was kept before it."""
        kind: Any = Draft | None
        read = JournalReader(self.run.folder.path / round_folder(number)).effect("read", kind)
        if read and read.result:
            return str(read.result.text)
        commit = self.run.commits.get(number)
        data = self.run.folder.repo.files(commit.parent).get(self.settings.copy) if commit else None
        return None if data is None else Draft.of(data).text


def _with_removals(event: Event, state: State) -> Event:
    """So that a table of the rounds, which is all that TSV has, tells what each one removed."""
    removed = [removal.item.label for removal in state.removed if removal.round == event.round]
    return (
        msgspec.structs.replace(event, summary=f"{event.summary}. Removed {in_a_line(removed)}") if removed else event
    )


def _mark(card: Scorecard, criterion: Criterion) -> str:
    return "pass" if card.passes(criterion) else "fail" if card.fails(criterion) else "not scored"


report = RefineReport
