"""A seeded writer and a noisy judge, the same for every optimiser. It needs only the standard library.

A text is a row of flags, one for each criterion, and a mark that makes every draft a new text of the same length.
"""

import re
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

CRITERIA = 6
PASSING_AT_START = 2
FIXES = 0.5
"""The chance that the writer mends the one failing criterion that it works on."""
BREAKS = 0.1
"""The chance that it breaks each of the others."""

TEXT = re.compile(r"flags ([YN]+) mark [a-p]{8}")


@dataclass(frozen=True)
class Result:
    calls: int
    score: int
    """The true score of the text that the user is left with."""
    claimed: bool
    """Whether the optimiser stopped because it took the goal for met."""


class World:
    def __init__(self, seed: int, error: float) -> None:
        """`error` is the chance that one answer of the judge's is wrong, whatever its other answers were."""
        self.calls = self.target = 0
        """`target` is the criterion that the writer last worked on."""
        self._seed, self._error = seed, error
        self._writer = Random(f"writer {seed}")
        self._asked: Counter[tuple[str, int]] = Counter()
        self._mutex = threading.Lock()
        passing = self._writer.sample(range(CRITERIA), PASSING_AT_START)
        self.start = self._text([index in passing for index in range(CRITERIA)])

    def revise(self, text: str, said_to_fail: Sequence[int]) -> str:
        self.calls += 1
        target = self.target = self._writer.choice(sorted(said_to_fail) or range(CRITERIA))
        flags = [flag and self._writer.random() >= BREAKS for flag in truth(text)]
        flags[target] = truth(text)[target] or self._writer.random() < FIXES
        return self._text(flags)

    def rewrite(self) -> str:
        """From nothing, so no better on average than the first draft."""
        self.calls += 1
        return self._text([self._writer.random() < PASSING_AT_START / CRITERIA for _ in range(CRITERIA)])

    def judge(self, text: str, criterion: int) -> bool:
        """The answers do not depend on the order in which parallel calls arrive."""
        key = (text.strip(), criterion)
        with self._mutex:
            self.calls += 1
            self._asked[key] += 1
            wrong = Random(f"judge {self._seed} {key} {self._asked[key]}").random() < self._error
        return truth(text)[criterion] != wrong

    def _text(self, flags: Sequence[bool]) -> str:
        mark = "".join(self._writer.choices("abcdefghijklmnop", k=8))
        return f"flags {''.join('NY'[flag] for flag in flags)} mark {mark}"


def truth(text: str) -> list[bool]:
    match = TEXT.search(text)
    assert match, text
    return [flag == "Y" for flag in match[1]]


def keep_any_gain(seed: int, error: float, budget: int) -> Result:
    """The plain rule: ask once about each criterion, and keep a candidate that scores higher."""
    world = World(seed, error)

    def failing(text: str) -> list[int]:
        return [index for index in range(CRITERIA) if not world.judge(text, index)]

    kept = world.start
    faults = failing(kept)
    while faults and world.calls + 1 + CRITERIA <= budget:
        candidate = world.revise(kept, faults)
        if len(found := failing(candidate)) < len(faults):
            kept, faults = candidate, found
    return Result(world.calls, sum(truth(kept)), not faults)
