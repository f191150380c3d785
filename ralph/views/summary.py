"""The text that ends a run: the loop's result, how it ended, and what to do next."""

from pathlib import Path

from ralph import registry
from ralph.engine.clock import MOST_RESERVED
from ralph.errors import RalphError
from ralph.protocol import Status
from ralph.store.folder import RunFolder
from ralph.store.records import Outcome
from ralph.system.durations import format_duration
from ralph.system.text import count
from ralph.views.text import command_for, doubled_limits, limits_reached, shell_path, usage_text


def result_text(folder: RunFolder) -> str:
    try:
        if folder.info.loop not in registry.LOOPS or not folder.events():
            return ""
        text: str = registry.module(folder.info.loop, "views.text").result_text(folder)
    except (RalphError, OSError):  # the reason that the run failed says what is broken
        return ""
    return text


def ending_text(outcome: Outcome) -> str:
    path = Path(outcome.dir)
    spent = [count(outcome.rounds, "round"), count(outcome.calls, "call"), format_duration(outcome.seconds)]
    lines = [f"{outcome.status}: {outcome.reason}", ", ".join(filter(None, [*spent, usage_text(outcome.usage)]))]
    if path.is_dir():
        latest = path.with_name("latest")
        lines.append(f"Git trail: git -C {shell_path(latest if latest.resolve() == path else path)} log --oneline")
        lines.append(f"Report:    {command_for('report', path)}")
        if outcome.status != Status.DONE:
            lines.append(f"To go on:  {resume_command(outcome)}")
    return "\n".join(lines)


def summary_text(outcome: Outcome) -> str:
    return "\n\n".join(filter(None, (result_text(RunFolder(Path(outcome.dir))), ending_text(outcome))))


def resume_command(outcome: Outcome, program: str = "") -> str:
    """With a higher value for each limit that would end it again at once."""
    reached = _limits_reached(outcome) if outcome.status == Status.BLOCKED else ended_at(outcome)
    higher = doubled_limits(reached, outcome.rounds, outcome.seconds, outcome.usage)
    return command_for("resume", Path(outcome.dir), program) + higher


def ended_at(outcome: Outcome) -> set[str]:
    """The flags of the limits that ended a run, if any did."""
    return _limits_reached(outcome) if outcome.status == Status.LIMIT else set()


def _limits_reached(outcome: Outcome) -> set[str]:
    limits = RunFolder(Path(outcome.dir)).current().limits
    return limits_reached(limits, outcome.rounds, outcome.seconds / (1 - MOST_RESERVED), outcome.usage)
