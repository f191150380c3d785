"""A merge's result, for the terminal."""

import textwrap

from ralph.loops.run.merge.result import Result, Status
from ralph.system.text import one_line
from ralph.views.text import passed_text


def result_text(result: Result) -> str:
    parts = [
        f"$ {one_line(check.command, 500)}\n{check.output}" for check in result.checks if not (check.ok or check.old)
    ]
    ending = f"{result.status}: {result.reason}"
    if result.status.exit_code:
        return "\n\n".join([f"{ending}\nNothing was changed.", *parts])
    if result.status == Status.READY:
        lines = ["", *(textwrap.indent(commit.message.strip(), "    ") + "\n" for commit in result.commits)]
    else:
        lines = [f"  {(one.id or '')[:7]} {one_line(one.message.splitlines()[0])}" for one in result.commits]
    lines += [f"Verified: {passed_text([check.command for check in result.checks])}"] if result.verified else []
    lines += result.notes
    if result.status == Status.MERGED:
        lines.append(f"The rounds' own commits stay on {result.branch}. Nothing was pushed.")
    return "\n".join([ending, *lines]).rstrip()
