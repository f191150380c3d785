"""Correcting the commands of a run that is under way."""

from collections.abc import Sequence

from msgspec.structs import replace

from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Correction, State


def with_corrections(settings: RunSettings, earlier: State, now: State) -> State:
    """For a revert or a fork: a command that was wrong stays corrected."""
    if earlier.corrections == now.corrections:
        return earlier
    wanted = now.corrected(settings)
    return replace(with_commands(settings, earlier, wanted.verify, wanted.holdout), corrections=now.corrections)


def with_commands(settings: RunSettings, state: State, verify: Sequence[str], holdout: Sequence[str]) -> State:
    """Each list that is given replaces the run's own."""
    now = state.corrected(settings)
    new = Correction(state.round, list(verify or now.verify), list(holdout or now.holdout))
    if (new.verify, new.holdout) == (now.verify, now.holdout):
        return state
    gone = set(now.verify) - set(new.verify)
    untried = [command for command in new.verify if command in state.untried or command not in now.verify]
    old_failures = {command: old for command, old in state.old_failures.items() if command not in gone}
    return replace(
        state,
        corrections=[*state.corrections, new],
        untried=untried if settings.guarded else [],
        old_failures=old_failures,
        failure="",
        remarks=["The user has corrected the commands that check the work."] if gone else [],
        attempt=state.attempt and replace(state.attempt, failure="", old_failures=old_failures),
        tasks=[replace(entry, failures=0) for entry in state.tasks],
        recheck=bool(state.done),
        done="",
        verified=False,
        checked=None,
    )
