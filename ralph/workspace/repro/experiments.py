"""What a drill asks of the command that shows its problem. Each call is safe to repeat."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from ralph.errors import RalphError
from ralph.protocol import Context
from ralph.system.process import Finished
from ralph.system.secrets import MARK
from ralph.system.text import clip, some_of
from ralph.workspace.repro.bisection import Bisection, check_good
from ralph.workspace.repro.changes import Change, Edit, RefusedError, changes_of, diff_of, patch_of
from ralph.workspace.repro.doubts import doubt_about_pass, why_not_run
from ralph.workspace.repro.refusals import refuse_changed_checks
from ralph.workspace.repro.scratch import Scratch
from ralph.workspace.repro.wording import end_of, ending, quoted
from ralph.workspace.suite_files import CODE

__all__ = ["Baseline", "Edit", "Repro", "Trial", "check_good"]

Outcome = Literal["confirmed", "still-fails", "breaks-verify", "inconclusive", "refused"]

_LONGEST_OUTPUT = 20_000
# Whether each run after the first two has the change. They do not alternate, as a command with a memory might.
_REPEATS = (True, False)
_MORE_REPEATS = (False, True, False, True)
_QUICK = 2.0
"""If the first two runs took fewer seconds than this, the further repeats are made."""
_WAS_LOADED = "ralph: this file was loaded"


class Baseline(msgspec.Struct, frozen=True):
    """How the command fails."""

    code: int
    output: str
    warnings: tuple[str, ...] = ()


class Trial(msgspec.Struct, frozen=True):
    """What came of an experiment."""

    outcome: Outcome
    message: str
    """One plain sentence for the judge, the next round and the user."""
    output: str = ""
    """The end of the deciding command's output."""
    patch: bytes = b""
    """For `git apply` or `patch -p1`, in the folder where ralph was started."""
    diff: str = ""
    """The same for reading: masked and bounded."""


@dataclass(frozen=True)
class Repro:
    """`command` fails in `cwd` while the problem exists. A fix must leave each of `verify` passing."""

    cwd: Path
    command: str
    verify: Sequence[str] = ()
    timeout: float | None = None
    """For each run of `command`, in place of the context's own limit."""

    def baseline(self, ctx: Context) -> Baseline:
        """Raises `RalphError` if the command passes or cannot be run."""
        scratch = self._scratch()
        done = scratch.run(ctx, self.command)
        if done.ok:
            raise RalphError(
                f"{quoted(self.command)} passes in a copy of the project, so it does not show the problem. "
                "Give --repro a command that exits with an error while the problem exists."
            )
        if why := why_not_run(self.command, done):
            raise RalphError(
                f"{quoted(self.command)} could not be run ({why}). "
                f"Check that it runs in {self.cwd}, and give it to --repro again."
            )
        warnings = [
            f"{package.name} is installed as a copy in {twin.parent}. If the command runs that copy, no experiment "
            "can work: install the project with `pip install -e .`."
            for package, twin in scratch.twins().items()
        ]
        output = clip(done.stdout, _LONGEST_OUTPUT)
        if done.timed_out:
            output = f"{output.rstrip()}\n[The command {ending(done)}.]\n".lstrip()
            advice = "Each experiment waits that long at least twice. If it is only slow, raise --call-timeout."
            warnings.append(f"{quoted(self.command)} {ending(done)}. {advice}")
        for command in self.verify:
            if not (checked := scratch.run(ctx, command)).ok:
                warnings.append(
                    f"--verify {quoted(command)} already {ending(checked)}, so only a change that fixes it too "
                    "can be confirmed."
                )
        return Baseline(done.code or 1, output, tuple(warnings))

    def first_bad_commit(self, ctx: Context, good: str, allowed: Callable[[Path], bool]) -> str:
        """The commit since `good` that made the command fail, with the diffs of the `allowed` files."""
        return Bisection(ctx, self._scratch(), self.command, allowed).report(good)

    def experiment(self, ctx: Context, edits: Sequence[Edit]) -> Trial:
        scratch, changes = self._scratch(), []
        try:
            changes = changes_of(scratch.cwd, edits)
            refuse_changed_checks(scratch.checks, changes)
        except RefusedError as refusal:
            return Trial("refused", str(refusal), diff=diff_of(changes))
        outcome, message, deciding = self._try(ctx, scratch, changes)
        patch = patch_of(changes)
        if outcome == "confirmed" and MARK.encode() in patch and not any(MARK in one.texts[0] for one in changes):
            message = f"{message[:-1]}; a secret is masked in its patch, so make the change by hand."
        return Trial(outcome, message, end_of(deciding), patch, diff_of(changes))

    def _scratch(self) -> Scratch:
        return Scratch(self.cwd, [self.command, *self.verify], self.timeout)

    def _try(self, ctx: Context, scratch: Scratch, changes: Sequence[Change]) -> tuple[Outcome, str, Finished]:
        files, command = {change.path: change.after.data for change in changes}, quoted(self.command)
        started = time.monotonic()
        before = scratch.run(ctx, self.command)
        if before.ok:
            return "inconclusive", f"{command} passed without the change: it is flaky, or the problem is gone.", before
        after = scratch.run(ctx, self.command, files)
        if not after.ok:
            if twin := self._twin_that_ran(ctx, scratch, changes):
                advice = "install the project with `pip install -e .`"
                return "inconclusive", f"{command} loads no changed file, and may run {twin}: {advice}.", after
            return "still-fails", f"With the change, {command} still {ending(after)}.", after
        only_watched = {path for path, is_observed in scratch.checks.named.runs.items() if is_observed}
        if doubt := doubt_about_pass(
            [one for one in changes if one.path not in only_watched], before.stdout, after.stdout
        ):
            return "inconclusive", f"{command} passes with the change, but that proves nothing: {doubt}.", after
        # Written anew, so that a change gets no credit for a rebuild that it merely sets off.
        as_before = {change.path: change.before.data for change in changes if change.before}
        for is_changed in _REPEATS + (_MORE_REPEATS if time.monotonic() - started < _QUICK else ()):
            again = scratch.run(ctx, self.command, files if is_changed else as_before)
            if again.ok != is_changed:
                which = "with" if is_changed else "without"
                return "inconclusive", f"{command} is flaky: it both passed and failed {which} the change.", again
        for check in self.verify:
            if not (checked := scratch.run(ctx, check, files)).ok:
                message = f"With the change, {command} passes, but {quoted(check)} {ending(checked)}."
                return "breaks-verify", message, checked
        names = some_of([change.name for change in changes])
        message = f"{command} fails before the change to {names}, passes with it, and fails again without it"
        if self.verify:
            message += "; the other checks pass with it too"
        if inputs := [change.name for change in changes if _is_input(scratch, change.path)]:
            message += f"; what changed is the command's input ({some_of(inputs)})"
        return "confirmed", f"{message}.", after

    def _twin_that_ran(self, ctx: Context, scratch: Scratch, changes: Sequence[Change]) -> Path | None:
        """The installed copy of a changed package, if the command does not notice when the changed files are gone."""
        for package, twin in scratch.twins().items():
            if all(package in change.path.parents and change.path.suffix == ".py" for change in changes):
                probes = {change.path: f"raise SystemExit({_WAS_LOADED!r})\n".encode() for change in changes}
                return None if _WAS_LOADED in scratch.run(ctx, self.command, probes).stdout else twin
        return None


def _is_input(scratch: Scratch, path: Path) -> bool:
    named = scratch.checks.named
    return path in named.arguments and path not in named.runs and not re.fullmatch(CODE, path.suffix)
