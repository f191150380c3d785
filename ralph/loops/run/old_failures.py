"""Telling a failure that was there before the agent from one that it caused."""

import re
import zlib
from collections.abc import Iterable

import msgspec

from ralph.loops.run.runner_output import failed_tests
from ralph.system.text import newlines, printable

MOST_ROUNDS = 3
"""For which tasks wait behind a failure that does not change."""

_COMPLAINT = re.compile(r"fail|error|broken|missing|wrong|exception|expected|violation|\b[A-Z]{1,3}\d{3,4}\b", re.I)
_TALLY = re.compile(r"\b\d+ (fail|pass|error|test|warning|problem)|^\W*(tests|pass|fail)\w*:? +\d+|^make.*\*\*\*", re.I)
_VARYING = re.compile(r"0x[0-9a-f]+|\d+(\.\d+|(:\d\d)+)|\d+ ?m?s\b|\S*/(tmp|var/folders)/\S+|\d{4,}")
_NUMBER = re.compile(r"(?<![\w\[])\d+")


class OldFailure(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of a command that has not passed since the run began."""

    parts: str
    """A hash for each failing test, or else for each line that complains."""
    whole: str
    """A hash that changes when the failure does."""
    violations: list[str] = []
    rounds: int = 0
    """In a row that left it as it was."""


def first_seen(output: str, violations: Iterable[str]) -> OldFailure:
    text, tests = _VARYING.sub("", printable(newlines(output))), failed_tests(output)
    complaints = (line.strip() for line in text.split("\n") if _COMPLAINT.search(line) and not _TALLY.search(line))
    parts = " ".join(sorted(set(map(_hash, tests or (_NUMBER.sub("", line) for line in complaints)))))
    return OldFailure(parts, _hash(parts if tests else text), sorted(violations))


def is_within(now: OldFailure, old: OldFailure) -> bool:
    """Whether nothing fails that did not fail before."""
    return set(now.parts.split()) <= set(old.parts.split())


def standing_violations(old: OldFailure, now: OldFailure) -> list[str]:
    """Once one has gone, the agent has written what the command judges, and the others are its own."""
    return old.violations if set(old.violations) <= set(now.violations) else []


def what_is_left(old: OldFailure, now: OldFailure) -> OldFailure | None:
    """What was fixed is the agent's if it fails again."""
    parts = set(old.parts.split()) & set(now.parts.split())
    if now.parts and old.parts and not parts:
        return None
    violations = standing_violations(old, now)
    return OldFailure(" ".join(sorted(parts)), now.whole, violations, old.rounds + 1 if now.whole == old.whole else 0)


def _hash(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):x}"
