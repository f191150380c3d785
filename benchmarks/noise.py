"""How often noise is kept as a gain, and how often a real gain is: `python -m benchmarks.noise`.

Simulated judges and metrics go through refine's own decision code, beside the plain rule "keep any higher score".
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric, Split
from ralph.loops.refine.scoring.decision import Verdict
from ralph.loops.refine.scoring.earlier_selection import EarlierSelector
from ralph.loops.refine.scoring.measuring import KEPT
from ralph.loops.refine.scoring.scores import CriterionScore, Scorecard
from ralph.loops.refine.scoring.selection import Selector

T = TypeVar("T")

JUDGED = Checklist(criteria=tuple(Criterion(str(number), "?") for number in range(6)), goal=6)
TIMED = Checklist(metric=Metric(command="", direction="lower"))
START = 3
"""The criteria that the original truly passes."""


class Simulation:
    """A judge that is wrong 5% of the time, and a metric with a standard deviation of 1."""

    wrong, seconds_each = 0.05, 1.0

    def __init__(self, random: Random) -> None:
        self.random = random
        self.gains: dict[str, int] = {}
        """The true gain of each version, in points, or in hundredths of the original's figure."""
        self.calls = self.calls_before = 0
        """In all, and before this round."""

    @property
    def seconds(self) -> float:
        return (self.calls - self.calls_before) * self.seconds_each

    def measure(self, tag: str, criteria: Sequence[Criterion]) -> dict[str, CriterionScore]:
        return {}

    def votes(self, asks: Sequence[tuple[str, Criterion]]) -> list[CriterionScore]:
        self.calls += len(asks)
        answers = (
            (int(c.id) < START + self.gains.get(tag, 0)) != (self.random.random() < self.wrong) for tag, c in asks
        )
        return [CriterionScore(int(passed), int(not passed)) for passed in answers]

    def reading(self, tag: str, *, paired: bool = True, split: Split = "command") -> float:
        self.calls += 1
        return self.random.gauss(100 - self.gains.get(tag, 0), 1)

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return [job() for job in jobs]


class BusyMachine(Simulation):
    """Timings with 3% noise, a drift that neighbouring readings share, and one in ten 1.5 to 3 times slower."""

    drift = 0.0

    def reading(self, tag: str, *, paired: bool = True, split: Split = "command") -> float:
        self.calls += 1
        self.drift = 0.9 * self.drift + self.random.gauss(0, 0.08)
        spike = self.random.uniform(1.5, 3) if self.random.random() < 0.1 else 1
        return (100 - self.gains.get(tag, 0)) * math.exp(self.drift + self.random.gauss(0, 0.03)) * spike


class SlowAndBusy(BusyMachine):
    seconds_each = 60.0


@dataclass(frozen=True)
class Case:
    name: str
    checklist: Checklist
    rounds: int
    gain: int
    """That of each round's first candidate. With none, any keep is false."""
    world: type[Simulation] = Simulation


CASES = (
    Case("Judge, no real change, 8 rounds: runs with a false keep", JUDGED, 8, 0),
    Case("Judge, a real +1: kept", JUDGED, 1, 1),
    Case("Metric, pure noise, 20 rounds: runs with a false keep", TIMED, 20, 0),
    Case("Metric, a three-sigma gain: kept", TIMED, 1, 3),
    Case("Busy machine, no real change, 20 rounds: runs with a false keep", TIMED, 20, 0, BusyMachine),
    Case("Busy machine, a 25% gain: kept", TIMED, 1, 25, BusyMachine),
    Case("The same at a minute a reading, no real change: runs with a false keep", TIMED, 20, 0, SlowAndBusy),
    Case("The same at a minute a reading, a 25% gain: kept", TIMED, 1, 25, SlowAndBusy),
)


def with_ralph(case: Case, world: Simulation, tags: list[str]) -> set[str]:
    """The tags of the versions that were kept."""
    selector, kept = Selector(case.checklist, world, {KEPT: Scorecard()}), set()
    selector.baseline()
    card = selector.cards[KEPT]
    for _ in range(case.rounds):
        world.calls_before = world.calls
        cards = {KEPT: card, **dict.fromkeys(tags, Scorecard())}
        selector = Selector(case.checklist, world, cards, selector.wavering)
        winner = next((tag for tag, ruling in selector.run(len(tags)).items() if ruling.verdict == Verdict.KEEP), KEPT)
        selector.reaches_goal(winner)
        card = selector.cards[winner]
        kept.add(winner)
    return kept - {KEPT}


def with_plain_rule(case: Case, world: Simulation, tags: list[str]) -> set[str]:
    def score(tag: str) -> float:
        if case.checklist.metric:
            return -world.reading(tag)
        return sum(vote.yes for vote in world.votes([(tag, criterion) for criterion in case.checklist.criteria]))

    best, kept = score(KEPT), set()
    for _ in range(case.rounds):
        top, tag = max((score(tag), tag) for tag in reversed(tags))
        if top > best:
            best = top
            kept.add(tag)
    return kept


def rate(
    rule: Callable[[Case, Simulation, list[str]], set[str]], case: Case, candidates: int, runs: int
) -> tuple[float, float]:
    """The share of runs that keep what the case is about, and the calls per run."""
    world, tags = case.world(Random(f"{case.name}/{candidates}")), [str(slot) for slot in range(candidates)]
    world.gains = {tags[0]: case.gain}
    outcomes = (rule(case, world, tags) for _ in range(runs))
    return sum(tags[0] in kept if case.gain else bool(kept) for kept in outcomes) / runs, world.calls / runs


def steady_judge_calls(kind: type[Selector] = Selector) -> int:
    """For six failing criteria, two of them mended in each of three rounds, and a judge that is never wrong."""
    world = Simulation(Random(0))
    world.wrong, world.gains = 0.0, {KEPT: -START}
    selector = kind(JUDGED, world, {KEPT: Scorecard()})
    selector.baseline()
    card = selector.cards[KEPT]
    for passing in (2, 4, 6):
        world.gains = {KEPT: passing - 2 - START, "new": passing - START}
        selector = kind(JUDGED, world, {KEPT: card, "new": Scorecard()})
        assert selector.run(1)["new"].verdict == Verdict.KEEP and selector.reaches_goal("new") == (passing == 6)
        card = selector.cards["new"]
    return world.calls


def main(runs: int = 2000) -> None:
    print(f"| Case ({runs:,} seeded runs each) | Candidates | Plain rule | ralph | Calls, ralph / plain |")
    print("|---|---|---|---|---|")
    for candidates in (1, 8):
        for case in CASES:
            plain, plain_calls = rate(with_plain_rule, case, candidates, runs)
            ours, calls = rate(with_ralph, case, candidates, runs)
            print(f"| {case.name} | {candidates} | {plain:.1%} | {ours:.1%} | {calls / plain_calls:.2f} |", flush=True)
    now, before = steady_judge_calls(), steady_judge_calls(EarlierSelector)
    print(f"\nCalls of a steady judge, 6 criteria mended in 3 rounds: {now} (asking about all of them alike: {before})")


if __name__ == "__main__":
    main()
