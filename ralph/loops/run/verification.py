"""Running the verify commands of one round, each at most once."""

from collections.abc import Iterable, Sequence

from ralph.loops.run.completion import violations_in
from ralph.loops.run.effects import Effects
from ralph.loops.run.state import VerifyResult
from ralph.loops.run.tasks.backlog import Entry
from ralph.protocol import Context, Violation
from ralph.system.text import newlines, one_line, printable

_TAIL = 4000
_MOST_SHOWN = 3


class Verification:
    def __init__(self, ctx: Context, effects: Effects, label: str) -> None:
        self.violations: list[Violation] = []
        self._ctx, self._effects, self._label = ctx, effects, label
        self._ran: dict[str, tuple[VerifyResult, str]] = {}

    @property
    def checks(self) -> list[VerifyResult]:
        return [check for check, _ in self._ran.values()]

    @property
    def red(self) -> list[VerifyResult]:
        return [check for check in self.checks if not check.ok]

    def passes(self, commands: Iterable[str]) -> bool:
        """All are run, even after one fails, so that the next round hears of every problem."""
        return all([self._check(command).ok for command in commands])  # noqa: C419

    def failure(self) -> str:
        """For the next prompt."""
        parts = []
        for check in self.red[:_MOST_SHOWN]:
            output = printable(newlines(self._ran[check.command][1][-_TAIL:])).strip()
            parts.append(f"$ {one_line(check.command, 500)}\n{output}\n({outcome_of(check)})")
        return "\n\n".join(parts)

    def _check(self, command: str) -> VerifyResult:
        if command not in self._ran:
            name = f"{self._label}-{len(self._ran) + 1}"
            self._effects.commands_run()
            done = self._ctx.command(name, command, self._effects.folder(self._ctx.run))
            check = VerifyResult(
                name=name, command=command, ok=done.ok, code=done.code, timed_out=done.timed_out, seconds=done.seconds
            )
            self._ran[command] = check, done.stdout[-_TAIL:]
            self.violations += violations_in(done.stdout)
        return self._ran[command][0]


def every_command(shared: Sequence[str], entries: Sequence[Entry]) -> list[str]:
    """What must be green at the end: a later task may have broken an earlier one."""
    return [*shared, *(command for e in entries if e.task.progress == "done" for command in e.task.verify)]


def outcome_of(check: VerifyResult) -> str:
    return "timed out" if check.timed_out else f"exit {check.code}"
