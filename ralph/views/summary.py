"""The text that ends a run: its result, how it ended, the details, and what to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ralph import registry
from ralph.engine.clock import MOST_RESERVED
from ralph.errors import RalphError
from ralph.protocol import Status
from ralph.store.folder import RunFolder
from ralph.store.records import Outcome
from ralph.system.durations import format_duration
from ralph.system.text import count
from ralph.views.text import (
    command_for,
    doubled_limits,
    limits_reached,
    shell_path,
    short_path,
    status_lines,
    usage_text,
)


@dataclass(frozen=True)
class Summary:
    """A loop's part of the summary. It should fit on a screen: the report has the rest."""

    lead: str = ""
    """The result, unless the reason that the run ended with says it already."""
    details: Sequence[str] = ()
    """Paragraphs."""
    steps: Mapping[str, str] = field(default_factory=dict)
    """What the user can do next, by label."""
    reason: str = ""
    """A shorter one than the outcome's, where the details say the rest."""

    def text(self, ending: str, steps: Mapping[str, str], *, failed: bool = False) -> str:
        """`ending` says how the run stands. After a failure, that matters more than the result so far."""
        head = (ending, self.lead) if failed else (self.lead, ending)
        return "\n\n".join(filter(None, (*head, *self.details, steps_text({**self.steps, **steps}))))


def summary_of(folder: RunFolder) -> Summary:
    try:
        if folder.info.loop not in registry.LOOPS or not folder.events():
            return Summary()
        summary: Summary = registry.module(folder.info.loop, "views.text").summary(folder)
    except (RalphError, OSError):  # the reason that the run failed says what is broken
        return Summary()
    return summary


def summary_text(outcome: Outcome) -> str:
    summary = summary_of(RunFolder(Path(outcome.dir)))
    return summary.text(_ending(outcome, summary.reason), _steps(outcome), failed=outcome.status == Status.FAILED)


def ending_text(outcome: Outcome) -> str:
    """Without the loop's part, for when stdout has the result as JSON."""
    return Summary().text(_ending(outcome), _steps(outcome))


def steps_text(steps: Mapping[str, str]) -> str:
    return "\n".join(f"{label + ':':10}{text}" for label, text in steps.items())


def resume_command(outcome: Outcome, program: str = "") -> str:
    """With a higher value for each limit that would end it again at once."""
    reached = _limits_reached(outcome) if outcome.status == Status.BLOCKED else ended_at(outcome)
    higher = doubled_limits(reached, outcome.rounds, outcome.seconds, outcome.usage)
    return command_for("resume", Path(outcome.dir), program) + higher


def ended_at(outcome: Outcome) -> set[str]:
    """The flags of the limits that ended a run, if any did."""
    return _limits_reached(outcome) if outcome.status == Status.LIMIT else set()


def _ending(outcome: Outcome, reason: str = "") -> str:
    spent = [count(outcome.rounds, "round"), count(outcome.calls, "call"), format_duration(outcome.seconds)]
    return status_lines(outcome.status, reason or outcome.reason, *spent, usage_text(outcome.usage))


def _steps(outcome: Outcome) -> dict[str, str]:
    path = Path(outcome.dir)
    if not path.is_dir():
        return {}
    history = f"git -C {shell_path(short_path(path))} log --oneline"
    steps = {"Report": command_for("report", path), "History": history}
    return steps if outcome.status == Status.DONE else {**steps, "Continue": resume_command(outcome)}


def _limits_reached(outcome: Outcome) -> set[str]:
    limits = RunFolder(Path(outcome.dir)).current().limits
    return limits_reached(limits, outcome.rounds, outcome.seconds / (1 - MOST_RESERVED), outcome.usage)
