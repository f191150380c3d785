"""Whether a lesson helps: how often its rule was broken per round, before the lesson and since."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import comb

from ralph.errors import RalphError
from ralph.lessons.files import Lesson
from ralph.protocol import ERROR
from ralph.store.home import Home
from ralph.store.records import Event, RunInfo

FEWEST_RUNS = 3
_LUCK = 0.05
_HARDLY_LESS = 0.8


class Helpfulness(StrEnum):
    HELPS = "helps"
    NOT_HELPING = "not-helping"
    UNCLEAR = "unclear"
    TOO_FEW_RUNS = "too-few-runs"
    UNMEASURED = "unmeasured"
    """No run on disk broke its rule before it, as with most lessons that people write."""


@dataclass(frozen=True)
class Rate:
    violations: int
    """Rounds that broke the rule."""
    rounds: int
    runs: int

    @property
    def per_round(self) -> float:
        return self.violations / self.rounds if self.rounds else 0.0


@dataclass(frozen=True)
class Record:
    before: Rate
    since: Rate

    @property
    def effect(self) -> Helpfulness:
        before, since = self.before, self.since
        if not before.violations:
            return Helpfulness.UNMEASURED
        if since.runs < FEWEST_RUNS:
            return Helpfulness.TOO_FEW_RUNS
        if since.violations > 1 and since.per_round >= _HARDLY_LESS * before.per_round:
            return Helpfulness.NOT_HELPING
        return Helpfulness.HELPS if _chance_of_so_few(before, since) <= _LUCK else Helpfulness.UNCLEAR


History = Sequence[tuple[RunInfo, Sequence[Event]]]


def history(home: Home, loop: str) -> History:
    """The rounds that ended runs played themselves. One that failed with no reply had no chance to break a rule."""
    found = []
    for folder in home.all_runs():
        try:
            if folder.info.loop == loop and folder.outcome():
                own = (event for event in folder.events() if event.round and event.at > folder.info.created)
                found.append((folder.info, [event for event in own if event.verdict != ERROR or event.violations]))
        except (RalphError, OSError):
            continue
    return found


def record_of(lesson: Lesson, runs: History) -> Record:
    def rate(*, since: bool) -> Rate:
        parts = [
            [event for event in events if (event.at > lesson.since) == since]
            for info, events in runs
            if lesson.applies_to(info.scope)
        ]
        broken = sum(lesson.violation in event.violations for events in parts for event in events)
        return Rate(broken, sum(map(len, parts)), sum(map(bool, parts)))

    return Record(rate(since=False), rate(since=True))


def _chance_of_so_few(before: Rate, since: Rate) -> float:
    """Fisher's exact test, one-sided: the chance of at most this many since, had the lesson changed nothing."""
    total = before.violations + since.violations
    ways = sum(comb(since.rounds, n) * comb(before.rounds, total - n) for n in range(since.violations + 1))
    return ways / comb(before.rounds + since.rounds, total)
