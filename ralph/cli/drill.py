"""`ralph drill`."""

import sys
from pathlib import Path
from typing import Any

import click

from ralph.cli.common import echo
from ralph.cli.help import EVERYDAY, GroupedCommand
from ralph.cli.launch import Launcher, dry_run_option, jobs_option, loop_options, max_calls_option
from ralph.errors import UsageError
from ralph.loops.drill.api import LIMITS, LONGEST_CLAIM, DrillOptions, plan_one
from ralph.loops.drill.claims_file import parse_claims
from ralph.loops.drill.settings import ANSWERS, MIN_DEPTH, SKEPTICS
from ralph.system.text import MB, decode, newlines, read_text


@click.command(
    cls=GroupedCommand,
    groups={
        EVERYDAY: "--context --repro --verify --agent --dry-run",
        "How it drills": "--good --interactive --min-depth --answers --skeptics",
        "Many claims at once": "--claims --jobs --max-calls",
    },
)
@click.argument("claim", required=False)
@click.option(
    "--context", metavar="PATH", multiple=True, help="Notes, logs or code. Without them a drill guesses. Repeatable."
)
@click.option(
    "--repro", metavar="CMD", help="A command that fails while the problem exists. ralph tests fixes with it."
)
@click.option("--verify", metavar="CMD", multiple=True, help="A command that a fix must pass too. Repeatable.")
@click.option("--good", metavar="REV", help="A commit at which --repro passes. git bisect finds the first bad one.")
@click.option("--interactive", is_flag=True, help="Answer the questions yourself.")
@click.option(
    "--min-depth",
    type=int,
    metavar="N",
    help=f'Ask "why?" at least N times, unless a fix is tested. [default: {MIN_DEPTH}]',
)
@click.option("--answers", type=int, metavar="N", help=f"Competing answers to each question. [default: {ANSWERS}]")
@click.option("--skeptics", type=int, metavar="N", help=f"Calls that try to refute a root cause. [default: {SKEPTICS}]")
@click.option("--claims", metavar="FILE", help="Drill each line of this file, as a batch; - reads stdin.")
@loop_options(LIMITS)
@jobs_option
@max_calls_option
@dry_run_option
def drill(claim: str | None, claims: str | None, **flags: Any) -> int:
    """Find the root cause of a problem.

    It asks "why?" of CLAIM, then of the answer, until it reaches bedrock: a root cause that skeptics cannot refute.
    CLAIM is a statement or a question; - reads it from stdin. Your files are not changed.

    \b
    Example:
      ralph drill "why does our checkout keep regressing?" --context logs --agent claude
      ralph drill "why is the total wrong?" --context . --repro "pytest -k total"
      ralph drill --claims incidents.txt --jobs 8 --max-cost 5
    """
    launcher = Launcher.take(flags)
    options = DrillOptions(**flags)
    if claims is not None:
        if claim is not None:
            raise UsageError("Give either a claim or --claims FILE, not both.")
        if options.interactive:
            raise UsageError("--interactive takes one claim at a time. Leave it out, or give a single claim.")
        return launcher.launch_batch("drill", _read_claims(claims), options)
    if claim is None:
        raise UsageError('Give a claim, such as: ralph drill "why do our releases slip?", or a file with --claims.')
    return launcher.launch(plan_one(_read_claim() if claim == "-" else claim, options))


def _read_claim() -> str:
    most = 4 * LONGEST_CLAIM + 16
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise UsageError(f"The claim is longer than the limit of {LONGEST_CLAIM:,} characters. State it in a sentence.")
    return decode(data, "The claim on stdin").text.strip()


def _read_claims(name: str) -> list[str]:
    if name == "-":
        name, data = "stdin", sys.stdin.buffer.read(2 * MB + 1)
        if len(data) > 2 * MB:
            raise UsageError("The claims on stdin are larger than the limit of 2 MB. Split them.")
        text = newlines(decode(data, name).text)
    else:
        text = read_text(Path(name))
    claims, notices = parse_claims(text, name)
    for notice in notices:
        echo(f"warning: {notice}", err=True)
    return claims
