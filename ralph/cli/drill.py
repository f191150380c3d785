"""`ralph drill`."""

import sys
from typing import Any

import click

from ralph.api.drill import LONGEST_CLAIM, DrillOptions, plan_drill
from ralph.cli.common import Output, dry_run_option, loop_options
from ralph.errors import UsageError
from ralph.system.text import decode


@click.command()
@click.argument("claim")
@click.option("--answers", type=int, metavar="N", help="Parallel answers per round. [default: 3]")
@click.option("--skeptics", type=int, metavar="N", help="Parallel attempts to refute a bedrock. [default: 3]")
@click.option("--min-depth", type=int, metavar="N", help="No bedrock above this depth. [default: 2]")
@click.option("--context", metavar="PATH", multiple=True, help="Notes, logs or code to draw evidence from. Repeatable.")
@click.option("--interactive", is_flag=True, help="Answer the questions yourself.")
@loop_options(rounds="12", time_box="30m")
@dry_run_option
def drill(claim: str, as_json: bool, quiet: bool, dry_run: bool, **options: Any) -> int:
    """Drill one claim depth-first to bedrock.

    CLAIM is a statement or a "why?" question; - reads it from stdin.

    \b
    Example:
      ralph drill "why does our checkout keep regressing?" --agent claude
    """
    planned = plan_drill(_read_claim() if claim == "-" else claim, DrillOptions(**options))
    return Output(as_json, quiet).launch(planned, dry_run=dry_run)


def _read_claim() -> str:
    most = 4 * LONGEST_CLAIM + 16
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise UsageError(f"The claim is longer than the limit of {LONGEST_CLAIM:,} characters. State it in a sentence.")
    return decode(data, "The claim on stdin").text.strip()
