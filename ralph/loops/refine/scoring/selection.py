"""The order of scoring: screen every candidate cheaply, then confirm the best before it is kept."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol, TypeVar

from msgspec.structs import replace

from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric
from ralph.loops.refine.scoring import noise
from ralph.loops.refine.scoring.decision import (
    Rejection,
    Ruling,
    Verdict,
    decide,
    disputes,
    lead_for,
    may_win,
    meets_goal,
)
from ralph.loops.refine.scoring.scores import LEAD, CriterionScore, Scorecard

T = TypeVar("T")

KEPT = "kept"
"""The tag of the version to beat."""


class Scorer(Protocol):
    """Scores versions of the text, which are known by tags. Each method may raise `Rejection`."""

    def measure(self, tag: str, criteria: Sequence[Criterion]) -> dict[str, CriterionScore]: ...

    def votes(self, asks: Sequence[tuple[str, Criterion]]) -> list[CriterionScore]:
        """One fresh answer from the judge for each."""

    def reading(self, tag: str, *, paired: bool = True) -> float:
        """One fresh reading of the metric. Paired ones are taken on the same machine."""

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]: ...


class Selector:
    """One round's scoring. `cards` holds all that is known so far, by tag."""

    def __init__(self, checklist: Checklist, scorer: Scorer, cards: Mapping[str, Scorecard]) -> None:
        self.cards = dict(cards)
        self._checklist, self._scorer = checklist, scorer
        self._rulings: dict[str, Ruling] = {}

    def baseline(self) -> None:
        """Score the kept version in full."""
        self.mark(KEPT, self._checklist.scored)
        if metric := self._checklist.metric:
            self.read(KEPT, metric.repeats)

    def mark(self, tag: str, criteria: Sequence[Criterion]) -> None:
        measures = self._scorer.measure(tag, [criterion for criterion in criteria if not criterion.judged])
        self.cards[tag] = self.cards[tag].marked(measures)
        self._vote([(tag, criterion) for criterion in criteria if criterion.judged])

    def read(self, tag: str, times: int) -> None:
        """Replace a version's readings by fresh ones."""
        self.cards[tag] = self.cards[tag].read_as(tuple(self._scorer.reading(tag) for _ in range(times)))

    def settle(self, tags: Sequence[str], criteria: Sequence[Criterion], lead: int = LEAD) -> None:
        """Ask the judge again until one answer leads, for each of these criteria on each of these versions."""
        while asks := [(t, c) for t in tags for c in criteria for _ in range(self.cards[t].marks[c.id].lacks(lead))]:
            self._vote(asks)

    def reaches_goal(self, tag: str) -> bool:
        """Whether a version meets the goal, and still does once all that it rests on has been confirmed."""
        if meets_goal(self._checklist, self.cards[tag]):
            self.settle([tag], self._passing(tag))
        metric = self._checklist.metric
        if metric and self.cards[tag].varies and meets_goal(self._checklist, self.cards[tag]):
            self.read(tag, metric.repeats)
        return meets_goal(self._checklist, self.cards[tag])

    def run(self, candidates: int, vet_tie: Callable[[str], None] = lambda _: None) -> dict[str, Ruling]:
        """A ruling on each version but the kept one. At most one is a `KEEP`.

        `vet_tie` gets a version that is about to win without a higher score, and may raise `Rejection`.
        """
        tags = [tag for tag in self.cards if tag != KEPT]
        # Stage by stage, so that no check of one candidate disturbs the timing of another.
        for stage in (self._screen_measured, self._screen_metric, self._screen_judged):
            self._scorer.parallel([partial(self._attempt, tag, stage) for tag in tags if tag not in self._rulings])
        winner = self._confirm_best([tag for tag in tags if tag not in self._rulings], lead_for(candidates))
        while winner and (ruling := self._ruling(winner)).verdict == Verdict.KEEP and not ruling.higher:
            self._attempt(winner, vet_tie)
            if winner not in self._rulings:
                break
            winner = self._confirm_best([tag for tag in tags if tag not in self._rulings], lead_for(candidates))
        for tag in tags:
            ruling = self._rulings.get(tag) or self._ruling(tag)
            beaten = ruling.verdict == Verdict.KEEP and tag != winner
            self._rulings[tag] = Ruling(Verdict.REVERT, "another candidate ranked higher") if beaten else ruling
        return self._rulings

    def _confirm_best(self, pool: list[str], lead: int) -> str | None:
        metric = self._checklist.metric
        while pool:
            tag = max(pool, key=self._rank)
            self._attempt(tag, partial(self._confirm_votes, lead=lead))
            if metric and tag not in self._rulings and self._may_win(tag):
                self._attempt(tag, partial(self._confirm_readings, metric=metric))
                # One confirmation a round, however many candidates there are: each is a chance for a false keep.
                if tag not in self._rulings:
                    return tag
            if tag in self._rulings or self._ruling(tag).verdict != Verdict.KEEP:
                pool.remove(tag)
            elif tag == max(pool, key=self._rank):
                return tag
        return None

    def _screen_measured(self, tag: str) -> None:
        self.mark(tag, [criterion for criterion in self._checklist.scored if not criterion.judged])

    def _screen_metric(self, tag: str) -> None:
        if self._checklist.metric and self._may_win(tag):
            self.cards[tag] = self.cards[tag].read_as((self._scorer.reading(tag, paired=False),))

    def _screen_judged(self, tag: str) -> None:
        if self._may_win(tag):
            self._vote([(tag, criterion) for criterion in self._checklist.scored if criterion.judged])

    def _confirm_votes(self, tag: str, lead: int) -> None:
        while True:
            if disputed := disputes(self._checklist, self.cards[KEPT], self.cards[tag], lead):
                self.settle([KEPT, tag], disputed, lead)
                continue
            # A keep that would end the run is checked in full first, since that may still undo it.
            card = self.cards[tag]
            if self._may_win(tag) and meets_goal(self._checklist, card):
                self.settle([tag], self._passing(tag))
            if self.cards[tag] == card:
                return

    def _confirm_readings(self, tag: str, metric: Metric) -> None:
        if not self.cards[KEPT].varies:  # the candidate itself may have brought in noise
            again = [self._scorer.reading(tag) for _ in range(metric.repeats - 1)]
            self.cards[tag] = self.cards[tag].read_as((*self.cards[tag].readings, *again))
            if not self.cards[tag].varies:
                return
        # The reading that made it look promising is left out, as it was picked for being lucky.
        old: list[float] = []
        new: list[float] = []
        for pair in range(noise.most_pairs(metric)):
            turns = [(KEPT, old), (tag, new)]
            for version, readings in reversed(turns) if pair % 2 else turns:  # so that drift favours neither
                readings.append(self._scorer.reading(version))
            if noise.is_hopeless(metric, old, new) or (len(new) >= metric.repeats and noise.is_gain(metric, old, new)):
                break
        self.cards[KEPT] = self.cards[KEPT].read_as(tuple(old))
        self.cards[tag] = replace(self.cards[tag], readings=tuple(new), varies=True)

    def _attempt(self, tag: str, stage: Callable[[str], None]) -> None:
        try:
            stage(tag)
        except Rejection as rejection:
            self._rulings[tag] = rejection.ruling

    def _vote(self, asks: Sequence[tuple[str, Criterion]]) -> None:
        for (tag, criterion), vote in zip(asks, self._scorer.votes(asks) if asks else [], strict=True):
            card = self.cards[tag]
            self.cards[tag] = card.marked({criterion.id: card.marks.get(criterion.id, CriterionScore()).plus(vote)})

    def _rank(self, tag: str) -> tuple[float, int]:
        card, metric = self.cards[tag], self._checklist.metric
        if metric:
            return -float("inf") if card.value is None else metric.gain(0, card.value), -card.size
        return card.points(self._checklist), -card.size

    def _passing(self, tag: str) -> list[Criterion]:
        return [criterion for criterion in self._checklist.scored if self.cards[tag].passes(criterion)]

    def _may_win(self, tag: str) -> bool:
        return may_win(self._checklist, self.cards[KEPT], self.cards[tag])

    def _ruling(self, tag: str) -> Ruling:
        return decide(self._checklist, self.cards[KEPT], self.cards[tag])
