"""What a report knows of any run, whether it has ended, is still going or was killed."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import msgspec

from ralph.engine.totals import spent_so_far
from ralph.errors import RalphError
from ralph.protocol import Usage
from ralph.store.folder import RunFolder
from ralph.store.records import Event, Outcome, Resumed, RoundRecord, RunInfo
from ralph.store.repo import Commit

T = TypeVar("T")

_UNFINISHED = {
    "running": "still running, so this report shows it as it was when the report was made",
    "interrupted": "ralph was killed before the run ended, and every recorded round is safe",
    "ready": "forked or reverted, and not resumed yet",
}


@dataclass(frozen=True)
class RunFacts:
    folder: RunFolder
    info: RunInfo
    current: Resumed
    events: list[Event]
    state: str
    outcome: Outcome | None
    calls: int
    usage: Usage
    seconds: float

    @classmethod
    def read(cls, folder: RunFolder) -> "RunFacts":
        info, current, state, events = folder.info, folder.current(), folder.state(), folder.events()
        if outcome := None if state == "running" else folder.outcome():
            return cls(folder, info, current, events, state, outcome, outcome.calls, outcome.usage, outcome.seconds)
        return cls(folder, info, current, events, state, None, *spent_so_far(folder, events), folder.elapsed())

    @property
    def reason(self) -> str:
        return self.outcome.reason if self.outcome else _UNFINISHED.get(self.state, "")

    @property
    def played(self) -> list[Event]:
        """Without round 0, which only records the start."""
        return self.events[1:]

    @cached_property
    def history(self) -> list[Commit]:
        """Oldest first. Empty for a copy that was made without its `.git`."""
        try:
            return list(self.folder.repo.log())[::-1]
        except RalphError:
            return []

    @cached_property
    def commits(self) -> Mapping[int, Commit]:
        return {commit.round: commit for commit in self.history if commit.round is not None}

    @cached_property
    def interventions(self) -> list[str]:
        """What a person did between the rounds: hand edits, reverts and forks."""
        subjects = (commit.message.partition("\n")[0] for commit in self.history if commit.round is None)
        return [subject for subject in subjects if not subject.startswith(("end:", "resume"))]

    @cached_property
    def records(self) -> Mapping[int, RoundRecord]:
        """Those that can be read. A damaged one costs its round's details, and not the report."""
        found = {}
        for event in self.events:
            with suppress(RalphError):
                if record := self.folder.round(event.round):
                    found[event.round] = record
        return found

    def details(self, kind: type[T]) -> dict[int, T]:
        """Each round's `details`, where it has them in this shape."""
        found = {}
        for number, record in self.records.items():
            with suppress(msgspec.ValidationError):
                found[number] = msgspec.convert(record.details, kind)
        return found

    def state_file(self, name: str, parse: Callable[[bytes | None], T]) -> T:
        """As it is now, or as the last round left it if a hand edit has broken it."""
        try:
            return parse(self.folder.read(name))
        except RalphError:
            if not self.commits:
                raise
            return parse(self.folder.repo.files(self.commits[max(self.commits)].id).get(name))

    def trailer(self, number: int, key: str) -> str:
        commit = self.commits.get(number)
        found = commit and re.search(rf"^Ralph-{key}: (.*)$", commit.message, re.M)
        return found[1] if found else ""


def rounds_by_name(pairs: Iterable[tuple[int, Iterable[str]]]) -> dict[str, list[int]]:
    """From each round's names to each name's rounds, in the order in which the names first came up."""
    rounds: dict[str, list[int]] = {}
    for number, names in pairs:
        for name in names:
            rounds.setdefault(name, []).append(number)
    return rounds


def rounds_text(numbers: Iterable[int], most: int = 8) -> str:
    """`round 3`, `rounds 3, 5, 9`, with a dash for a span."""
    spans: list[list[int]] = []
    for number in sorted(set(numbers)):
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    shown = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in spans[:most])
    rest = sum(last - first + 1 for first, last in spans[most:])
    return f"round{'' if shown.isdecimal() else 's'} {shown}{f' and {rest:,} more' if rest else ''}"
