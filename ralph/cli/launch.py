"""Options and output of the commands that start or resume runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import click

from ralph.api.launch import Plan, start
from ralph.api.options import Options
from ralph.batch.outcome import BatchOutcome
from ralph.batch.plan import JOBS, MAX_CALLS, MOST_JOBS, plan_batch, start_batch
from ralph.batch.view import BatchProgress, batch_ending_text, batch_plan_fields, batch_plan_text, batch_text
from ralph.cli.common import echo, echo_json, echo_view, home_option, json_option
from ralph.engine.budget import Budget
from ralph.engine.live_context import TYPED_TIMEOUT, WORK_TIMEOUT
from ralph.errors import explain
from ralph.protocol import Usage
from ralph.store.records import Limits, Outcome
from ralph.system.durations import format_duration
from ralph.views.plan import plan_fields, plan_text
from ralph.views.progress import choose_progress
from ralph.views.summary import ending_text, summary_text

F = TypeVar("F", bound=Callable[..., Any])

jobs_option = click.option(
    "--jobs", type=click.IntRange(1, MOST_JOBS), metavar="N", help=f"Runs of a batch at once. [default: {JOBS}]"
)
max_calls_option = click.option(
    "--max-calls",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Agent calls at once. [default: {MAX_CALLS} in a batch]",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show the settings and the first prompt, and call no agent."
)


def loop_options(defaults: Limits | None) -> Callable[[F], F]:
    """The flags of every loop. Those that are not about output arrive as the fields of `Options`."""
    rounds, time_box = (defaults.max_rounds, format_duration(defaults.time_box)) if defaults else ("as before",) * 2
    timeouts = f"{format_duration(TYPED_TIMEOUT)}, but {format_duration(WORK_TIMEOUT)} for coding and commands"
    if defaults and defaults.call_timeout:
        timeouts = format_duration(defaults.call_timeout)
    options = [
        click.option(
            "--agent",
            metavar="SPEC",
            help="Who does the work: claude, codex, ollama:MODEL, cmd:COMMAND and more. [RALPH_AGENT]",
        ),
        click.option("--judge", metavar="SPEC", help="Who picks, grades and reviews the agent's work. [RALPH_JUDGE]"),
        click.option("--fallback", metavar="SPEC", help="Who takes over during an outage or a usage limit."),
        click.option(
            "--max-rounds", "--max-iterations", type=int, metavar="N", help=f"Stop after N rounds. [default: {rounds}]"
        ),
        click.option(
            "--time-box", metavar="TIME", help=f"Stop after this long, such as 90s or 2h. [default: {time_box}]"
        ),
        click.option("--max-cost", type=float, metavar="USD", help="Start no call once this much is spent."),
        click.option("--max-tokens", type=int, metavar="N", help="Start no call once this many are used."),
        click.option("--call-timeout", metavar="TIME", help=f"Give up on one call. [default: {timeouts}]"),
        click.option(
            "--lesson",
            "lessons",
            metavar="TEXT",
            multiple=True,
            help="An extra instruction for every prompt. Repeatable.",
        ),
        click.option("--on-end", metavar="CMD", help="Run this at the end, with the outcome's JSON on stdin."),
        home_option,
        json_option,
        click.option("--quiet", "-q", is_flag=True, help="Show no progress, only warnings and the result."),
    ]

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@dataclass(frozen=True)
class Launcher:
    """The flags that say how a command runs its loop and talks to its user. Each action returns the exit code."""

    as_json: bool = False
    quiet: bool = False
    dry_run: bool = False
    jobs: int | None = None
    max_calls: int | None = None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "Launcher":
        """Removes its own from `flags`, which leaves the loop's options."""
        return cls(**{field.name: flags.pop(field.name) for field in fields(cls) if field.name in flags})

    def call_limit(self) -> Budget | None:
        """A pool with no budget of its own."""
        return (
            Budget(Limits(max_rounds=0, time_box=0), 0, Usage(), in_flight=self.max_calls) if self.max_calls else None
        )

    def launch(self, planned: Plan) -> int:
        if not self.dry_run:
            return self.conclude(start(planned, choose_progress(quiet=self.quiet), self.call_limit()))
        echo_view(planned, self.as_json, plan_fields, plan_text)
        return 0

    def launch_batch(self, loop: str, items: Sequence[str], options: Options) -> int:
        """A run for each claim or file, and one summary."""
        planned = plan_batch(loop, items, options, jobs=self.jobs, max_calls=self.max_calls)
        if not self.dry_run:
            return self.conclude(start_batch(planned, BatchProgress(quiet=self.quiet)))
        echo_view(planned, self.as_json, batch_plan_fields, batch_plan_text)
        return 2 if planned.refusals else 0

    def conclude(self, outcome: Outcome | BatchOutcome) -> int:
        try:
            if self.as_json:
                ending = ending_text(outcome) if isinstance(outcome, Outcome) else batch_ending_text(outcome)
                echo(ending, err=True)
                echo_json(outcome)
            else:
                echo(summary_text(outcome) if isinstance(outcome, Outcome) else batch_text(outcome))
        except OSError as error:  # the exit code still counts
            echo(f"warning: The result could not be printed. {explain(error)}", err=True)
        return outcome.status.exit_code
