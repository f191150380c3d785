"""What needs a person's eye at the end of a coding run: the keys of `result.flags`, and their wording."""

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
"""They list changed checks, and go when those are as the user had them."""
ABOUT_FILES = (*ABOUT_CHECKS, Key.FEWER_TESTS, Key.TEST_AWARE_CODE)
"""They go with work that is taken back."""

WORDING = {
    Key.HOLDOUT_FAILED: (
        "A hidden check failed where the visible ones passed",
        "If the check itself is at fault: ralph resume --holdout CMD. Its output is kept outside the project.",
    ),
    Key.CHECKS_WEAKENED: (
        "The commands passed only thanks to changed checks",
        "They failed with yours. See that the change is right.",
    ),
    Key.CHECKS_BY_AGENT: ("The agent wrote the checks that its work passed", "Yours had nothing to run. Read them."),
    Key.CHECKS_UNTRIED: (
        "Checks were changed, and yours could not be tried",
        "They cannot build or find the new code, or fail in any copy of the project. See that none was weakened.",
    ),
    Key.HOLDOUT_CHANGED: ("The files of a hidden check changed while the agent worked", "See that it was you."),
    Key.FEWER_TESTS: ("Fewer tests ran than at the start", "See that none is skipped or cut short."),
    Key.TEST_AWARE_CODE: (
        "New code looks for the test runner, reaches into it, or equals anything",
        "See that it does the same outside the tests.",
    ),
    Key.REVIEW_OPEN: ("The reviewer's findings were not settled", ""),
    Key.REVIEW_FAILED: ("A review failed, so that work is not approved", "Resume, with another --judge if need be."),
    Key.UNREAD_TASKS: (
        "Lines of the task file look like open tasks, and were not worked on",
        "If they are tasks, write them as the others are written, and resume.",
    ),
    Key.CAVEATS: ("The agent called its work complete, with caveats", ""),
    Key.NO_CHANGE: ("Claimed with no change at all", "See that it was done already."),
    Key.FAILING_BEFORE: (
        "A verify command failed before the run, and still does",
        "Mend it, or correct the command: ralph resume --verify CMD",
    ),
    Key.FLAKY: ("A command failed, and passed when it was run again", "It is flaky."),
    Key.NEW_TESTS_REMOVED: (
        "--protect removed new tests that the agent wrote",
        "--freeze would keep them. They are in: git for-each-ref refs/ralph",
    ),
    Key.PROTECTED_CHANGED: ("The agent changed protected files", "ralph undid that."),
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
    return {key.value: items for key in Key if (items := [*state.flagged.get(key, ()), *found.get(key, ())])}
