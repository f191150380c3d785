"""The order of scoring: screen every candidate cheaply, then confirm the best before it is kept."""

import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric
from ralph.loops.refine.scoring import measuring, votes
from ralph.loops.refine.scoring.decision import Rejection, Ruling, Verdict, decide, lead_for, lost, may_win, meets_goal
from ralph.loops.refine.scoring.measuring import KEPT, Scorer
from ralph.loops.refine.scoring.pairs import CHEAP_SECONDS, Pairs
from ralph.loops.refine.scoring.scores import LEAD, CriterionScore, Scorecard


class Selector:
    """One round's scoring. `cards` holds all that is known so far, by tag."""

    def __init__(
        self, checklist: Checklist, scorer: Scorer, cards: Mapping[str, Scorecard], wavering: Collection[str] = ()
    ) -> None:
        """`wavering` has the criteria on which the judge contradicted itself in earlier rounds."""
        self.cards = dict(cards)
        self.mends: dict[str, Collection[str]] = {}
        """The failing criteria that each candidate was meant to fix, where its writer said so."""
        self._checklist, self._scorer, self._earlier_wavering = checklist, scorer, wavering
        self._rulings: dict[str, Ruling] = {}

    @property
    def wavering(self) -> tuple[str, ...]:
        found = [name for card in self.cards.values() for name, mark in card.marks.items() if mark.wavers]
        return tuple(dict.fromkeys((*self._earlier_wavering, *found)))

    def baseline(self) -> None:
        """Score the kept version in full."""
        self.mark(KEPT, self._checklist.scored)
        if metric := self._checklist.metric:
            self.read(KEPT, metric.repeats)
            if metric.validate:
                readings = measuring.read(self._scorer, KEPT, metric.repeats, "validate")
                self.cards[KEPT] = replace(self.cards[KEPT], validate=readings)

    def mark(self, tag: str, criteria: Sequence[Criterion]) -> None:
        measures = self._scorer.measure(tag, [criterion for criterion in criteria if not criterion.judged])
        self.cards[tag] = self.cards[tag].marked(measures)
        self._vote([(tag, criterion) for criterion in criteria if criterion.judged])

    def read(self, tag: str, times: int) -> None:
        """Replace a version's readings by fresh ones."""
        self.cards[tag] = self.cards[tag].read_as(measuring.read(self._scorer, tag, times))

    def settle(self, tags: Sequence[str], criteria: Sequence[Criterion], lead: int = LEAD) -> None:
        """Ask the judge again until one answer leads, for each of these criteria on each of these versions."""
        while asks := [(t, c) for t in tags for c in criteria for _ in range(self.cards[t].marks[c.id].lacks(lead))]:
            self._vote(asks)

    def reaches_goal(self, tag: str) -> bool:
        """Whether a version meets the goal, and still does once all that it rests on has been confirmed."""
        if meets_goal(self._checklist, self.cards[tag]):
            self._confirm_passes(tag)
        metric = self._checklist.metric
        if metric and self.cards[tag].varies and meets_goal(self._checklist, self.cards[tag]):
            self.read(tag, metric.repeats)
        return meets_goal(self._checklist, self.cards[tag])

    def run(self, candidates: int, vet_tie: Callable[[str], None] = lambda _: None) -> dict[str, Ruling]:
        """A ruling on each version but the kept one. At most one is a `KEEP`.

        `vet_tie` gets a version that is about to win without a higher score, and may raise `Rejection`.
        """
        tags = [tag for tag in self.cards if tag != KEPT]
        self._screen()
        while (winner := self._confirm_best(self._open(), lead_for(candidates))) and self._wins(winner):
            if not self._ruling(winner).higher:
                self._attempt(winner, vet_tie)
            if winner not in self._rulings:
                self._attempt(winner, self._validate)
            if winner not in self._rulings:
                break
        for tag in tags:
            ruling = self._rulings.get(tag) or self._ruling(tag)
            beaten = ruling.verdict == Verdict.KEEP and tag != winner
            self._rulings[tag] = Ruling(Verdict.REVERT, "another candidate ranked higher") if beaten else ruling
        return self._rulings

    def _screen(self) -> None:
        """Stage by stage, so that no check of one candidate disturbs the timing of another."""
        self._each(self._open(), self._screen_measured)
        if not self._checklist.metric:
            self._each(self._open(), self._screen_judged)
        elif not self.cards[KEPT].varies:
            self._each(self._open(), self._screen_steady)
        else:
            self._narrow_down([tag for tag in self._open() if self._may_win(tag)])

    def _screen_measured(self, tag: str) -> None:
        self.mark(tag, [criterion for criterion in self._checklist.scored if not criterion.judged])

    def _screen_judged(self, tag: str) -> None:
        while asks := votes.first_asks(self._checklist, self.cards[KEPT], self.cards[tag], self.mends.get(tag, ())):
            self._vote([(tag, criterion) for criterion in asks])

    def _screen_steady(self, tag: str) -> None:
        """The kept version's readings may have agreed by chance, so a candidate that loses is read again."""
        if self._may_win(tag):
            self._read_once_more(tag)
            if self._metric.repeats > 1 and not self._may_win(tag):
                self._read_once_more(tag)

    def _narrow_down(self, pool: list[str]) -> None:
        """Read each candidate twice, then the better half again, and so on. That only ranks them."""
        for number in count():
            if len(pool) < 2 or (number and self._scorer.seconds > CHEAP_SECONDS):
                return
            self._each(pool, self._read_once_more)
            pool = sorted((tag for tag in pool if tag not in self._rulings), key=self._rank, reverse=True)
            pool = pool[: (len(pool) + 1) // 2] if number else pool

    def _confirm_best(self, pool: list[str], lead: int) -> str | None:
        while pool:
            tag = max(pool, key=self._rank)
            if self._checklist.metric and self._may_win(tag):
                self._attempt(tag, self._confirm_readings)
                # One failed comparison a round, however many candidates there are: each is a chance for a false keep.
                if self.cards[tag].standing not in (None, "better"):
                    return None
            if tag not in self._rulings:
                self._attempt(tag, partial(self._confirm_votes, lead=lead))
            if not self._wins(tag):
                pool.remove(tag)
            elif self._checklist.metric or tag == max(pool, key=self._rank):
                return tag
        return None

    def _confirm_votes(self, tag: str, lead: int) -> None:
        while True:
            self._screen_judged(tag)
            old, new = self.cards[KEPT], self.cards[tag]
            if not votes.is_promising(self._checklist, old, new, self.mends.get(tag, ())):
                return self._note_unmended(tag)
            on_old, on_new = votes.repeats(self._checklist, old, new, lead, self.wavering)
            if not (on_old or on_new):  # it wins, so its card is to be complete
                on_new = [criterion for criterion in self._checklist.scored if criterion.id not in new.marks]
            self._vote([*((KEPT, criterion) for criterion in on_old), *((tag, criterion) for criterion in on_new)])
            if not (on_old or on_new):
                if meets_goal(self._checklist, new):  # checked in full before the keep, since that may still undo it
                    self._confirm_passes(tag)
                if self.cards[tag] == new:
                    return None

    def _note_unmended(self, tag: str) -> None:
        old, new = self.cards[KEPT], self.cards[tag]
        failing = [c.id for c in self._checklist.scored if c.id in self.mends.get(tag, ()) and new.fails(c)]
        if failing and new.is_bound(self._checklist) and not lost(self._checklist, old, new):
            self._rulings[tag] = Ruling(Verdict.REVERT, f"it still fails {', '.join(failing)}")

    def _confirm_passes(self, tag: str) -> None:
        """A judge that has never contradicted itself is believed after two passes, even on two versions."""
        passing = self._passing(tag)
        if tag != KEPT and not self.wavering:
            self.settle([tag], [criterion for criterion in passing if not self.cards[KEPT].passes(criterion)], 2)
        if tag == KEPT or self.wavering:
            self.settle([tag], passing)

    def _confirm_readings(self, tag: str) -> None:
        card = self.cards[tag]
        if not (self.cards[KEPT].varies or card.varies):  # the candidate itself may have brought in noise
            again = measuring.read(self._scorer, tag, self._metric.repeats - len(card.readings))
            self.cards[tag] = card = card.read_as((*card.readings, *again))
            if not card.varies:
                return
        # The readings that made it look promising are left out, as they were picked for being lucky.
        earlier = Pairs(self._metric, [old for old, _ in card.pairs], [new for _, new in card.pairs])
        min_delta = self._metric.min_delta_in(self.cards[KEPT].unit)
        found, standing = measuring.compare(self._scorer, earlier, tag, min_delta, "command")
        self.cards[KEPT] = self.cards[KEPT].read_as(tuple(found.old))
        pairs = tuple(zip(found.old, found.new, strict=True))
        self.cards[tag] = replace(card, readings=tuple(found.new), varies=True, pairs=pairs, standing=standing)

    def _validate(self, tag: str) -> None:
        """Raises `Rejection` if it does worse on the held-out data."""
        metric = self._checklist.metric
        if not (metric and metric.validate):
            return
        old, new, is_worse = measuring.validate(self._scorer, metric, tag, self.cards[KEPT].validate)
        self.cards[KEPT] = replace(self.cards[KEPT], validate=old)
        self.cards[tag] = replace(self.cards[tag], validate=new)
        if is_worse:
            raise Rejection(Verdict.REVERT, "it does worse on the held-out data of `validate`")

    def _read_once_more(self, tag: str) -> None:
        reading = self._scorer.reading(tag, paired=False)
        self.cards[tag] = self.cards[tag].read_as((*self.cards[tag].readings, reading))

    def _each(self, tags: Sequence[str], stage: Callable[[str], None]) -> None:
        self._scorer.parallel([partial(self._attempt, tag, stage) for tag in tags])

    def _attempt(self, tag: str, stage: Callable[[str], None]) -> None:
        try:
            stage(tag)
        except Rejection as rejection:
            self._rulings[tag] = rejection.ruling

    def _vote(self, asks: Sequence[tuple[str, Criterion]]) -> None:
        for (tag, criterion), vote in zip(asks, self._scorer.votes(asks) if asks else [], strict=True):
            card = self.cards[tag]
            self.cards[tag] = card.marked({criterion.id: card.marks.get(criterion.id, CriterionScore()).plus(vote)})

    @property
    def _metric(self) -> Metric:
        assert self._checklist.metric
        return self._checklist.metric

    def _open(self) -> list[str]:
        return [tag for tag in self.cards if tag != KEPT and tag not in self._rulings]

    def _rank(self, tag: str) -> tuple[float, ...]:
        """With a metric: how far it got in the screening, then the better half of its readings, which has no spike."""
        card, metric = self.cards[tag], self._checklist.metric
        if not metric:
            return card.points(self._checklist), -card.size
        best = sorted((metric.gain(0, reading) for reading in card.readings), reverse=True)
        figure = statistics.mean(best[: (len(best) + 1) // 2]) if best else -float("inf")
        return len(best) if self.cards[KEPT].varies else 0, figure, -card.size

    def _passing(self, tag: str) -> list[Criterion]:
        return [criterion for criterion in self._checklist.scored if self.cards[tag].passes(criterion)]

    def _may_win(self, tag: str) -> bool:
        return may_win(self._checklist, self.cards[KEPT], self.cards[tag])

    def _wins(self, tag: str) -> bool:
        return tag not in self._rulings and self._ruling(tag).verdict == Verdict.KEEP

    def _ruling(self, tag: str) -> Ruling:
        return decide(self._checklist, self.cards[KEPT], self.cards[tag])
