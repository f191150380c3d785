"""What `drill`, `refine` and `resume` share for batches. Every start imports this, so the rest loads on use."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ralph.cli.common import F, Output, echo, echo_json
from ralph.system.text import printable

if TYPE_CHECKING:
    from ralph.api.batch_outcome import BatchOutcome
    from ralph.api.launch import Plan
    from ralph.api.options import Options
    from ralph.engine.meter import Meter


def batch_options(command: F) -> F:
    """Adds `jobs` and `max_calls`."""
    jobs = click.option("--jobs", type=click.IntRange(1, 64), metavar="N", help="Runs of a batch at once. [default: 4]")
    calls = click.option(
        "--max-calls", type=click.IntRange(min=1), metavar="N", help="Calls in flight at once. [default: 16 in a batch]"
    )
    return jobs(calls(command))


def run_one(planned: "Plan", *, max_calls: int | None, output: Output, dry_run: bool) -> int:
    """A single run, which `--max-calls` holds for too."""
    if dry_run or max_calls is None:
        return output.launch(planned, dry_run=dry_run)
    from ralph.api.launch import start

    return output.conclude(start(planned, output.progress(), call_limit(max_calls)))


def call_limit(max_calls: int | None) -> "Meter | None":
    """A pool with no budget of its own."""
    from ralph.engine.meter import Meter
    from ralph.protocol import Usage
    from ralph.store.records import Limits

    return Meter(Limits(max_rounds=0, time_box=0), 0, Usage(), in_flight=max_calls) if max_calls else None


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
    """A run for each claim or file, and one summary. One file alone is an ordinary run."""
    if loop == "refine" and len(items) == 1:
        from ralph.api.refine import RefineOptions, plan_refine

        assert isinstance(options, RefineOptions)
        return run_one(plan_refine(items[0], options), max_calls=max_calls, output=output, dry_run=dry_run)
    from ralph.api.batch import plan_batch, start_batch
    from ralph.views.batch import BatchProgress, batch_plan_fields, batch_plan_text

    planned = plan_batch(loop, items, options, jobs=jobs, max_calls=max_calls)
    if not dry_run:
        return conclude_batch(start_batch(planned, BatchProgress(quiet=output.quiet)), output)
    if output.as_json:
        echo_json(batch_plan_fields(planned))
    else:
        echo(batch_plan_text(planned))
    return 2 if planned.refusals else 0


def conclude_batch(outcome: "BatchOutcome", output: Output) -> int:
    from ralph.views.batch import batch_ending_text, batch_text

    with contextlib.suppress(OSError):  # the terminal may be gone, and the exit code still counts
        if output.as_json:
            click.echo(printable(batch_ending_text(outcome)), err=True)
            echo_json(outcome)
        else:
            echo(batch_text(outcome))
    return outcome.status.exit_code
