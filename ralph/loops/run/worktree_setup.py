"""Getting a run's new work tree ready for the agent, or refusing one in which the checks would test other code."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ralph.errors import UsageError
from ralph.loops.run.runner_output import how_it_ended
from ralph.loops.run.settings import RunSettings
from ralph.protocol import Context
from ralph.system.text import newlines, one_line, printable
from ralph.workspace.project.linked import LinkedTree

_TAIL = 1500


def prepare(
    ctx: Context,
    settings: RunSettings,
    tree: LinkedTree,
    cwd: Path,
    own: Collection[str],
    commands: Sequence[str],
    label: str = "setup",
) -> None:
    """`own` are ralph's places in the project, which are never copied."""
    for warning in tree.copy_in(settings.copy, own):
        ctx.say(warning, warning=True)
    for number, command in enumerate(settings.setup, 1):
        done = ctx.shell(command, cwd)
        ctx.save(f"{label}-{number}.output.txt", done.stdout)
        if not done.ok:
            raise UsageError(
                f"--setup `{one_line(command, 200)}` failed in {cwd} ({how_it_ended(done)}): "
                f"{one_line(printable(newlines(done.stdout[-_TAIL:]))) or 'it printed nothing'}. "
                "Fix that and run `ralph resume`, or start a new run with another --setup."
            )
    if leak := next(tree.leaks(cwd, commands), None):
        raise UsageError(f"The verify commands would test the code in {settings.top}, not the worktree's. {leak}")
    if not settings.setup:
        tree.borrow_installed()
    tree.prepared.touch()
