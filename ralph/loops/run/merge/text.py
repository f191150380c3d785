"""A merge's result, for the terminal."""

import textwrap

from ralph.loops.run.merge.result import Result, Status
from ralph.system.text import one_line, some_of


def result_text(result: Result) -> str:
    parts = [
        f"$ {one_line(check.command, 500)}\n{check.output}" for check in result.checks if not (check.ok or check.old)
    ]
    if result.status.exit_code:
        return "\n\n".join([*parts, f"{result.status}: {result.reason}\nNothing was changed."])
    lines = []
    if result.status == Status.READY:
        parts += [textwrap.indent(commit.message.strip(), "    ") + "\n" for commit in result.commits]
    else:
        lines += [f"  {(one.id or '')[:7]} {one_line(one.message.splitlines()[0])}" for one in result.commits]
    lines += [f"Verified: {some_of([check.command for check in result.checks])}"] if result.verified else []
    lines += result.notes
    lines += [f"The rounds stay on {result.branch}. Nothing was pushed."] if result.status == Status.MERGED else []
    return "\n".join([*parts, f"{result.status}: {result.reason}", *lines])
