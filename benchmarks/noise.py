"""How often noise is kept as a gain, and how often a real gain is: `python -m benchmarks.noise`.

Simulated judges and metrics go through refine's own decision code, beside the plain rule "keep any higher score".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric
from ralph.loops.refine.scoring.decision import Verdict
from ralph.loops.refine.scoring.scores import CriterionScore, Scorecard
from ralph.loops.refine.scoring.selection import KEPT, Selector

T = TypeVar("T")

JUDGED = Checklist(criteria=tuple(Criterion(str(number), "?") for number in range(6)), goal=6)
TIMED = Checklist(metric=Metric(command="", direction="higher"))
START = 3
"""The criteria that the original truly passes."""
WRONG = 0.05


class Simulation:
    """A judge that is wrong 5% of the time, and a metric with a standard deviation of 1."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.gains: dict[str, int] = {}
        """The true gain of each version, in points or in standard deviations."""
        self.calls = 0

    def measure(self, tag: str, criteria: Sequence[Criterion]) -> dict[str, CriterionScore]:
        return {}

    def votes(self, asks: Sequence[tuple[str, Criterion]]) -> list[CriterionScore]:
        self.calls += len(asks)
        answers = ((int(c.id) < START + self.gains.get(tag, 0)) != (self.random.random() < WRONG) for tag, c in asks)
        return [CriterionScore(int(passed), int(not passed)) for passed in answers]

    def reading(self, tag: str, *, paired: bool = True) -> float:
        self.calls += 1
        return self.random.gauss(100 + self.gains.get(tag, 0), 1)

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return [job() for job in jobs]


@dataclass(frozen=True)
class Case:
    name: str
    checklist: Checklist
    rounds: int
    gain: int
    """That of each round's first candidate. With none, any keep is false."""


CASES = (
    Case("Judge, no real change, 8 rounds: runs with a false keep", JUDGED, 8, 0),
    Case("Judge, a real +1: kept", JUDGED, 1, 1),
    Case("Metric, pure noise, 20 rounds: runs with a false keep", TIMED, 20, 0),
    Case("Metric, a three-sigma gain: kept", TIMED, 1, 3),
)


def with_ralph(case: Case, world: Simulation, tags: list[str]) -> set[str]:
    """The tags of the versions that were kept."""
    selector, kept = Selector(case.checklist, world, {KEPT: Scorecard()}), set()
    selector.baseline()
    card = selector.cards[KEPT]
    for _ in range(case.rounds):
        selector = Selector(case.checklist, world, {KEPT: card, **dict.fromkeys(tags, Scorecard())})
        winner = next((tag for tag, ruling in selector.run(len(tags)).items() if ruling.verdict == Verdict.KEEP), KEPT)
        selector.reaches_goal(winner)
        card = selector.cards[winner]
        kept.add(winner)
    return kept - {KEPT}


def with_plain_rule(case: Case, world: Simulation, tags: list[str]) -> set[str]:
    def score(tag: str) -> float:
        if case.checklist.metric:
            return world.reading(tag)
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
    world, tags = Simulation(Random(f"{case.name}/{candidates}")), [str(slot) for slot in range(candidates)]
    world.gains = {tags[0]: case.gain}
    outcomes = (rule(case, world, tags) for _ in range(runs))
    return sum(tags[0] in kept if case.gain else bool(kept) for kept in outcomes) / runs, world.calls / runs


def main(runs: int = 2000) -> None:
    print(f"| Case ({runs:,} seeded runs each) | Candidates | Plain rule | ralph | Calls, ralph / plain |")
    print("|---|---|---|---|---|")
    for candidates in (1, 8):
        for case in CASES:
            plain, plain_calls = rate(with_plain_rule, case, candidates, runs)
            ours, calls = rate(with_ralph, case, candidates, runs)
            print(f"| {case.name} | {candidates} | {plain:.1%} | {ours:.1%} | {calls / plain_calls:.2f} |", flush=True)


if __name__ == "__main__":
    main()
