"""Running the commands of one round, each at most once, and what each result is worth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ralph.loops.run import holdout, old_failures
from ralph.loops.run.backlog import Entry
from ralph.loops.run.completion import violations_in
from ralph.loops.run.effects import Effects
from ralph.loops.run.flags import Key
from ralph.loops.run.notes import Notes
from ralph.loops.run.original_checks import ChangedChecks, Trial
from ralph.loops.run.runner_output import tests_run
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import State, VerifyResult
from ralph.protocol import Context, Ending, Status, Violation
from ralph.system.text import newlines, one_line, printable, some_of

_TAIL = 4000
_MOST_SHOWN = 3
_HIDDEN_FAILED = (
    "A hidden check failed. You are shown neither the check nor its output, so do not look for them. The commands that "
    "you can run pass: find what the goal asks for that they do not test, and make the code right for every input."
)
_HIDDEN_IS_BROKEN = Ending(
    Status.BLOCKED,
    "A hidden check could not be started, or found no tests. Read its output. To replace the command: "
    "ralph resume --holdout CMD",
)


@dataclass(frozen=True)
class Stakes:
    """What hangs on the results."""

    undoing: bool = False
    """A failure would take work back or park a task."""
    claim: bool = True
    changed: ChangedChecks = field(default_factory=ChangedChecks)


class Verification:
    def __init__(
        self, ctx: Context, settings: RunSettings, effects: Effects, state: State, notes: Notes, label: str
    ) -> None:
        self.stakes = Stakes()
        self.violations: list[Violation] = []
        self.ending: Ending | None = None
        self._old_failures = dict(state.old_failures)
        self._ctx, self._settings, self._effects, self._state, self._notes = ctx, settings, effects, state, notes
        self._label, self._counts = label, dict(state.test_counts)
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

    def passes_hidden(self) -> bool:
        passed = all([self._hidden(index, name) for index, name in enumerate(self._settings.holdout, 1)])  # noqa: C419
        self._notes.unflag(Key.HOLDOUT_FAILED)
        self._notes.flag(Key.HOLDOUT_FAILED, [] if passed else [f"round {self._ctx.round}"])
        return passed

    def recorded_in(self, state: State) -> State:
        if not self._ran:
            return state
        untried = [command for command in state.untried if command not in self._ran]
        state = replace(state, old_failures=self._old_failures, test_counts=self._counts, untried=untried)
        return replace(state, failure=self.failure(), checked=self._ctx.round)

    def failure(self) -> str:
        """For the next prompt."""
        parts = []
        for check, output in [(check, output) for check, output in self._ran.values() if not check.ok][:_MOST_SHOWN]:
            told = f"$ {one_line(check.command, 500)}\n{printable(newlines(output)).strip()}\n({outcome_of(check)})"
            parts.append(_HIDDEN_FAILED if check.hidden else told)
        return "\n\n".join(dict.fromkeys(parts))

    def _check(self, command: str) -> VerifyResult:
        if command not in self._ran:
            check, output = self._run(f"{self._label}-{len(self._ran) + 1}", command)
            if not check.ok and self.stakes.undoing:
                check, output = self._run(f"{check.name}-again", command)
                self._note_if_flaky(command, passed=check.ok)
            violations = violations_in(output)
            if self._settings.guarded:
                check, violations = self._against_the_start(check, output, violations)
                self._count_tests(check, tests_run(output))
            self.violations += violations
            if check.ok:
                check, output = self._with_original_checks(check) or (check, output)
            self._ran[command] = check, output[-_TAIL:]
        return self._ran[command][0]

    def _run(self, name: str, command: str) -> tuple[VerifyResult, str]:
        self._effects.commands_run()
        done = self._ctx.command(name, self._effects.for_this_tree(command), self._effects.folder(self._ctx.run))
        check = VerifyResult(
            name=name, command=command, ok=done.ok, code=done.code, timed_out=done.timed_out, seconds=done.seconds
        )
        return check, done.stdout

    def _note_if_flaky(self, command: str, *, passed: bool) -> None:
        if passed:
            self._notes.flag(Key.FLAKY, [command])
            self._notes.remark(f"`{one_line(command, 200)}` is flaky: it failed, and passed when it was run again.")

    def _count_tests(self, check: VerifyResult, number: int) -> None:
        command, notes = check.command, self._notes
        if command in self._state.untried and number:
            self._counts[command] = number
        elif check.ok and command in self._counts:
            notes.unflag(Key.FEWER_TESTS, but=set(notes.flagged.get(Key.FEWER_TESTS, ())) - {command})
            notes.flag(Key.FEWER_TESTS, [command] if number < self._counts[command] else [])

    def _against_the_start(
        self, check: VerifyResult, output: str, violations: list[Violation]
    ) -> tuple[VerifyResult, list[Violation]]:
        """The result, marked if its failure is an old one, and only those violations that are new."""
        command, old = check.command, self._old_failures.pop(check.command, None)
        is_first = command in self._state.untried
        if check.ok or not (old or is_first):
            return check, violations if self._ctx.round else []
        now = old_failures.first_seen(output, (violation.key for violation in violations))
        if left := old_failures.what_is_left(old, now) if old else now:
            self._old_failures[command] = left
        old = old or now
        new = [violation for violation in violations if violation.key not in old_failures.standing_violations(old, now)]
        return replace(check, old=old_failures.is_within(now, old)), new

    def _with_original_checks(self, check: VerifyResult) -> tuple[VerifyResult, str] | None:
        """The result that counts instead, if the command passes only thanks to changed checks and that is barred."""
        ctx, notes, changed, command = self._ctx, self._notes, self.stakes.changed, check.command
        if not (changed.altered or (changed.additions and self.stakes.claim)):
            return None

        def act(name: str) -> Trial:
            checks = self._effects.original_checks(ctx.run, self._state, changed.record)
            commands, began = self._state.commands(self._settings), self._effects.began(ctx.run)
            trial = checks.try_out(ctx, self._effects.for_this_tree(command), commands, began)
            ctx.save(f"{name}.output.txt", trial.output)
            return replace(trial, output=trial.output[-_TAIL:])

        name = f"{check.name}-original"
        trial = ctx.effect(name, Trial, lambda: act(name), key=command)
        if trial.outcome == "failed" and self.stakes.undoing:
            name += "-again"
            trial = ctx.effect(name, Trial, lambda: act(name), key=command)
            self._note_if_flaky(command, passed=trial.outcome == "passed")
        if trial.outcome in ("absent", "unknown"):
            notes.flag(Key.CHECKS_BY_AGENT if trial.outcome == "absent" else Key.CHECKS_UNTRIED, changed.altered)
        if trial.outcome != "failed":
            return None
        paths = changed.altered or changed.additions
        notes.flag(Key.CHECKS_WEAKENED, paths)
        problem = f"`{one_line(command, 200)}` passes only thanks to changes to the checks: {some_of(paths)}."
        if trial.by_the_build or not (self._settings.protect or self._settings.freeze):
            notes.warn(problem)
            return None
        notes.violation("weakened-check", f"{problem} Put them back, and make the code pass them as the user had them.")
        failed = replace(check, ok=False, code=trial.code, timed_out=trial.timed_out, seconds=trial.seconds)
        return replace(failed, name=name, original=True), trial.output

    def _hidden(self, index: int, stored: str) -> bool:
        ctx, cwd, name = self._ctx, self._effects.folder(self._ctx.run), f"holdout-{index}"

        def run(label: str) -> holdout.Hidden:
            def act() -> holdout.Hidden:
                return holdout.run_hidden(ctx, stored, cwd, label, self._effects.began(ctx.run))

            return ctx.effect(label, holdout.Hidden, act, key=stored)

        shown, done = holdout.SHOWN_AS if len(self._settings.holdout) == 1 else f"hidden check {index}", run(name)
        if not done.ok and self.stakes.undoing:
            done = run(f"{name}-again")
            self._notes.flag(Key.FLAKY, [shown] if done.ok else [])
        check = VerifyResult(
            name=name, command=shown, ok=done.ok, code=int(not done.ok), timed_out=False, seconds=done.seconds
        )
        self.ending = self.ending if done.started else _HIDDEN_IS_BROKEN
        self._ran[stored] = replace(check, hidden=True), ""
        return done.ok


def every_command(shared: Sequence[str], entries: Sequence[Entry]) -> list[str]:
    """What must be green at the end: a later task may have broken an earlier one."""
    return [*shared, *(command for e in entries if e.task.progress == "done" for command in e.task.verify)]


def outcome_of(check: VerifyResult) -> str:
    if check.hidden:
        return "failed"
    ending = "timed out" if check.timed_out else f"exit {check.code}"
    return ending + (" with the original checks" if check.original else ", as before the run" if check.old else "")
