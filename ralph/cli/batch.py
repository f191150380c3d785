"""What `drill`, `refine` and `resume` share for batches. Every start imports this, so the rest loads on use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ralph.cli.common import F, Output, echo, echo_json

if TYPE_CHECKING:
    from ralph.api.options import Options
    from ralph.batch.outcome import BatchOutcome


def batch_options(command: F) -> F:
    """Adds `jobs` and `max_calls`."""
    jobs = click.option("--jobs", type=click.IntRange(1, 64), metavar="N", help="Runs of a batch at once. [default: 4]")
    calls = click.option(
        "--max-calls", type=click.IntRange(min=1), metavar="N", help="Calls in flight at once. [default: 16 in a batch]"
    )
    return jobs(calls(command))


def run_batch(
    loop: str,
    items: Sequence[str],
    options: "Options",
    *,
    jobs: int | None,
    max_calls: int | None,
    output: Output,
    dry_run: bool,
) -> int:
    """A run for each claim or file, and one summary."""
    from ralph.batch.plan import plan_batch, start_batch
    from ralph.batch.view import BatchProgress, batch_plan_fields, batch_plan_text

    planned = plan_batch(loop, items, options, jobs=jobs, max_calls=max_calls)
    if not dry_run:
        return conclude_batch(start_batch(planned, BatchProgress(quiet=output.quiet)), output)
    if output.as_json:
        echo_json(batch_plan_fields(planned))
    else:
        echo(batch_plan_text(planned))
    return 2 if planned.refusals else 0


def conclude_batch(outcome: "BatchOutcome", output: Output) -> int:
    from ralph.batch.view import batch_ending_text, batch_text

    output.tell(outcome, batch_ending_text, batch_text)
    return outcome.status.exit_code
