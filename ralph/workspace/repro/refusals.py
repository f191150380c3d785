"""Changes that would prove nothing, because they alter what is checked."""

from collections.abc import Sequence

from ralph.workspace.checks import EXPECTED, PROGRAM, SCRIPT, SETTINGS, TEST, Checks
from ralph.workspace.repro.changes import Change, RefusedError

_FROM_OUTSIDE = "give --repro a command that checks it from outside, such as `PROGRAM | grep -q EXPECTED`"
_REASONS = {
    TEST: "alters a test, which proves nothing: change the code that it tests",
    SETTINGS: "alters how the checks are found or run, which proves nothing: change the code that they check",
    EXPECTED: "alters what the command compares with, which proves nothing: change the code that makes the result",
    SCRIPT: (
        "alters the command's own script, which proves nothing: "
        f"if the fault is in that file, move any check out of it and {_FROM_OUTSIDE}"
    ),
    PROGRAM: (
        "could hide the failure of a program that the command runs, by what it catches, drops or calls: "
        f"change the faulty code itself or, if this is the fix, {_FROM_OUTSIDE}"
    ),
}


def refuse_changed_checks(checks: Checks, changes: Sequence[Change]) -> None:
    for change in changes:
        if kind := checks.changed(change.path, *change.texts):
            raise RefusedError(f"The change to {change.name} {_REASONS[kind]}.")
