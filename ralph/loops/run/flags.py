"""What the user should review at the end of a coding run: the keys of `result.flags`, and their wording."""

from collections.abc import Iterable
from enum import StrEnum

from ralph.loops.run.state import State


class Key(StrEnum):
    UNVERIFIED = "unverified"
    FAILING_BEFORE = "failing-before"
    FLAKY = "flaky"
    HOLDOUT_FAILED = "holdout-failed"
    HOLDOUT_CHANGED = "holdout-changed"
    CHECKS_WEAKENED = "checks-weakened"
    CHECKS_BY_AGENT = "checks-by-agent"
    CHECKS_UNTRIED = "checks-untried"
    FEWER_TESTS = "fewer-tests"
    TEST_AWARE_CODE = "test-aware-code"
    TESTS_CHANGED = "tests-changed"
    PROTECTED_CHANGED = "protected-changed"
    NEW_TESTS_REMOVED = "new-tests-removed"
    CHANGED_BY_OTHERS = "changed-by-others"
    NO_CHANGE = "no-change"
    CAVEATS = "caveats"
    REVIEW_OPEN = "review-open"
    REVIEW_FAILED = "review-failed"
    PARKED = "parked"
    UNREAD_TASKS = "unread-tasks"
    LEFT_OUT = "left-out"
    SWEPT_IN = "swept-in"


ABOUT_CHECKS = (Key.CHECKS_WEAKENED, Key.CHECKS_BY_AGENT, Key.CHECKS_UNTRIED)
"""They list changed checks, and go when those are back to the user's versions."""
ABOUT_FILES = (*ABOUT_CHECKS, Key.FEWER_TESTS, Key.TEST_AWARE_CODE)
"""They go with work that is reverted."""

WORDING = {
    Key.HOLDOUT_FAILED: (
        "A hidden check failed, although the verify commands passed",
        "Read its output, in the folder below. If the check itself is wrong, replace it: ralph resume --holdout CMD",
    ),
    Key.CHECKS_WEAKENED: (
        "The verify commands pass only because the agent changed these files",
        "They fail with your original versions. Review the changes.",
    ),
    Key.CHECKS_BY_AGENT: (
        "The agent wrote the checks that its work passed",
        "Without these files, the verify command had nothing to run. Review them.",
    ),
    Key.CHECKS_UNTRIED: (
        "The agent changed checks, and ralph could not run your original versions",
        "The originals cannot build or import the new code, or do not work in a copy of the project. "
        "Make sure that no check was weakened.",
    ),
    Key.HOLDOUT_CHANGED: (
        "The files of a hidden check changed while the agent was working",
        "If you did not edit them, the agent may have.",
    ),
    Key.FEWER_TESTS: (
        "These commands ran fewer tests than at the start",
        "Make sure that no test was skipped or deleted, and that the tests do not exit early.",
    ),
    Key.TEST_AWARE_CODE: (
        "New code may behave differently under test",
        "It detects or modifies the test runner, or makes every comparison succeed. Review these files.",
    ),
    Key.REVIEW_OPEN: ("The reviewer's findings are not resolved", ""),
    Key.REVIEW_FAILED: (
        "A review gave no verdict, so that work is not approved",
        "Resume the run to try again, with another --judge if needed.",
    ),
    Key.UNREAD_TASKS: (
        "Some lines of the task file look like open tasks, but ralph did not read them as tasks",
        "If they are tasks, write them in the same format as the others, and resume the run.",
    ),
    Key.CAVEATS: ("The agent called its work complete, with caveats", ""),
    Key.NO_CHANGE: (
        "The agent called this work complete without changing any file",
        "Make sure that it was already done.",
    ),
    Key.FAILING_BEFORE: (
        "A verify command failed before the run, and still does",
        "Fix the failure, or replace the command: ralph resume --verify CMD",
    ),
    Key.FLAKY: ("A command is flaky", "It failed, and then passed when ralph ran it again."),
    Key.NEW_TESTS_REMOVED: (
        "--protect removed new tests that the agent wrote",
        "Use --freeze instead to keep new tests. They are saved under a ref: git for-each-ref refs/ralph",
    ),
    Key.PROTECTED_CHANGED: ("The agent changed protected files", "ralph undid those changes."),
}
"""A title and a text. The other keys' flags are worded where more is known."""


def flagged(state: State) -> dict[str, list[str]]:
    """Each key that is raised, with what it is about."""
    review = state.review
    found = {
        Key.UNVERIFIED: [state.done] if state.done and not state.verified else [],
        Key.FAILING_BEFORE: [] if state.done else list(state.old_failures),
        Key.TESTS_CHANGED: state.tests_changed,
        Key.CHANGED_BY_OTHERS: state.changed_by_others,
        Key.REVIEW_OPEN: list(map(str, review.findings)) if review else [],
        Key.PARKED: [entry.task.name for entry in state.tasks if entry.parked],
        Key.UNREAD_TASKS: [f"line {number}" for number in state.unread] if state.done else [],
        Key.LEFT_OUT: list(state.left_out),
    }
    stored = state.flagged | {Key.CAVEATS: _each_once(state.flagged.get(Key.CAVEATS, ()))}
    return {key.value: items for key in Key if (items := [*stored.get(key, ()), *found.get(key, ())])}


def in_round(caveat: str, number: int) -> str:
    """A caveat as the state stores it."""
    return f"{caveat} (round {number})"


def _each_once(caveats: Iterable[str]) -> list[str]:
    rounds: dict[str, list[str]] = {}
    for caveat, _, number in (stored.rpartition(" (round ") for stored in caveats):
        rounds.setdefault(caveat, []).append(number.removesuffix(")"))
    return [f"{text} ({'rounds' if found[1:] else 'round'} {', '.join(found)})" for text, found in rounds.items()]
