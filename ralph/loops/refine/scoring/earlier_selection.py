"""The scoring of stored runs without `sequential`: a vote on every criterion, and a t-test on unpaired readings."""

import math
import statistics
from collections.abc import Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric
from ralph.loops.refine.scoring.decision import Ruling, decide, is_enough, may_win, meets_goal
from ralph.loops.refine.scoring.measuring import KEPT, read, read_alternately
from ralph.loops.refine.scoring.pairs import comparable, least_pairs, t_tail, variance
from ralph.loops.refine.scoring.scores import Scorecard
from ralph.loops.refine.scoring.selection import Selector

_ALPHA = 0.0005
"""For each look at the readings."""


class EarlierSelector(Selector):
    def _screen(self) -> None:
        for stage in (self._screen_measured, self._screen_metric, self._screen_judged):
            self._each(self._open(), stage)

    def _screen_metric(self, tag: str) -> None:
        if self._checklist.metric and self._may_win(tag):
            self._read_once_more(tag)

    def _screen_judged(self, tag: str) -> None:
        if self._may_win(tag):
            self._vote([(tag, criterion) for criterion in self._checklist.scored if criterion.judged])

    def _confirm_best(self, pool: list[str], lead: int) -> str | None:
        while pool:
            tag = max(pool, key=self._rank)
            self._attempt(tag, partial(self._confirm_votes, lead=lead))
            if self._checklist.metric and tag not in self._rulings and self._may_win(tag):
                self._attempt(tag, self._confirm_readings)
                if tag not in self._rulings:
                    return tag
            if not self._wins(tag):
                pool.remove(tag)
            elif tag == max(pool, key=self._rank):
                return tag
        return None

    def _confirm_votes(self, tag: str, lead: int) -> None:
        while True:
            if disputed := _disputes(self._checklist, self.cards[KEPT], self.cards[tag], lead):
                self.settle([KEPT, tag], disputed, lead)
                continue
            card = self.cards[tag]
            if self._may_win(tag) and meets_goal(self._checklist, card):
                self._confirm_passes(tag)
            if self.cards[tag] == card:
                return

    def _confirm_passes(self, tag: str) -> None:
        self.settle([tag], self._passing(tag))

    def _confirm_readings(self, tag: str) -> None:
        metric, card, most = self._metric, self.cards[tag], least_pairs(self._metric)
        if not self.cards[KEPT].varies:
            self.cards[tag] = card = card.read_as((*card.readings, *read(self._scorer, tag, metric.repeats - 1)))
            if not card.varies:
                return
        old: list[float] = []
        new: list[float] = []
        is_gain = False
        for taken, (before, after) in enumerate(islice(read_alternately(self._scorer, KEPT, tag), most), 1):
            old, new = [*old, before], [*new, after]
            if taken > 1:
                t = _student(metric, old, new)
                is_gain = t_tail(t, 2 * taken - 2) < _ALPHA
                if t <= 2.0 * (taken - 2) / (most - 2) or (taken >= metric.repeats and is_gain):
                    break
        self.cards[KEPT], card = self.cards[KEPT].read_as(tuple(old)), replace(card, readings=tuple(new), varies=True)
        is_gain = is_gain and is_enough(metric, self.cards[KEPT], card)
        self.cards[tag] = replace(card, standing="better" if is_gain else "level")

    def _rank(self, tag: str) -> tuple[float, ...]:
        return super()._rank(tag)[-2:]

    def _ruling(self, tag: str) -> Ruling:
        card = self.cards[tag]
        return decide(self._checklist, self.cards[KEPT], replace(card, standing=card.standing or "level"))

    def _may_win(self, tag: str) -> bool:
        old, new, metric = self.cards[KEPT], self.cards[tag], self._checklist.metric
        if metric and old.varies and old.value is not None and new.value is not None:
            return super()._may_win(tag) and metric.gain(old.value, new.value) > 0
        return super()._may_win(tag)


def _disputes(checklist: Checklist, old: Scorecard, new: Scorecard, lead: int) -> list[Criterion]:
    """The criteria to ask about again, on both texts. Gains come first: if none is real, losses do not matter."""
    unsettled = [
        criterion
        for criterion in checklist.scored
        if criterion.id in new.marks
        and old.passes(criterion) != new.passes(criterion)
        and (old.marks[criterion.id].lacks(lead) or new.marks[criterion.id].lacks(lead))
    ]
    if not may_win(checklist, old, new, lead):
        return [criterion for criterion in unsettled if criterion in checklist.gates and new.fails(criterion)]
    return [criterion for criterion in unsettled if new.passes(criterion)] or unsettled


def _student(metric: Metric, old: Sequence[float], new: Sequence[float]) -> float:
    old, new, rounding = comparable(old, new)
    spread = max((variance(old) + variance(new)) / 2, rounding, 1e-300)
    return metric.gain(statistics.fmean(old), statistics.fmean(new)) / math.sqrt(2 * spread / len(new))
