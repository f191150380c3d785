"""`ralph refine`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from ralph.cli.common import echo, echo_json
from ralph.cli.help import EVERYDAY, GroupedCommand
from ralph.cli.launch import Launcher, dry_run_option, jobs_option, loop_options, max_calls_option
from ralph.errors import UsageError
from ralph.loops.refine.api import LIMITS, RefineOptions, plan_one, scored
from ralph.loops.refine.settings import CANDIDATES, PLATEAU
from ralph.loops.refine.views.text import score_text
from ralph.protocol import Status
from ralph.store.folder import RunFolder
from ralph.store.records import Outcome
from ralph.views.progress import choose_progress


@click.command(
    cls=GroupedCommand,
    groups={
        EVERYDAY: "--criteria --agent --judge --source --context --score-only --dry-run",
        "What to keep": "--goal --section --no-new-facts --allow-shrink --allow-self-judge --commit",
        "How hard to try": "--candidates --plateau",
        "Many files or machines": "--jobs --max-calls --ray",
    },
)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--criteria", metavar="FILE", required=True, type=click.Path(readable=False), help="A checklist or a metric."
)
@click.option(
    "--source", "sources", metavar="PATH", multiple=True, help="Facts for the writer and the judge. Repeatable."
)
@click.option("--context", metavar="PATH", multiple=True, help="Files that the writer may search and read. Repeatable.")
@click.option(
    "--score-only", is_flag=True, help="Score the file, and change nothing. Exits 0 if it meets the goal, else 3."
)
@click.option(
    "--goal", metavar="SCORE", help="Stop at this score: 5/6, 85% or a metric's value. [default: as in the criteria]"
)
@click.option("--section", metavar="HEADING", help="Only this Markdown section may change.")
@click.option("--no-new-facts", is_flag=True, help="Reject figures, dates and links that no source has.")
@click.option("--allow-shrink", is_flag=True, help="Accept a much shorter text, or a rewrite that drops content.")
@click.option("--allow-self-judge", is_flag=True, help="Let the writer's model be the judge too.")
@click.option("--commit", is_flag=True, help="Also commit each kept version to the file's own repository.")
@click.option("--candidates", type=int, metavar="N", help=f"Changes to try at once in a round. [default: {CANDIDATES}]")
@click.option(
    "--plateau",
    type=int,
    metavar="N",
    help=f"Rewrite from scratch after N rounds without a gain; 0 for never. [default: {PLATEAU}]",
)
@click.option("--ray", metavar="ADDRESS", help="Run scoring commands on a Ray cluster.")
@jobs_option
@max_calls_option
@loop_options(LIMITS)
@dry_run_option
def refine(files: Sequence[str], **flags: Any) -> int:
    """Improve a file against a checklist or a metric.

    Each round an agent proposes a change. ralph scores it, and keeps it only if the file got better. FILE is changed
    in place, and `ralph revert --to 0` restores it. Several files are a batch, with a run for each.

    \b
    Example:
      ralph refine draft.md --criteria checklist.yaml --agent claude --judge codex
    """
    launcher = Launcher.take(flags)
    options = RefineOptions(**flags)
    if options.score_only and not launcher.dry_run:
        return _score(files, options, launcher)
    if len(files) == 1:
        return launcher.launch(plan_one(files[0], options))
    return launcher.launch_batch("refine", files, options)


def _score(files: Sequence[str], options: RefineOptions, launcher: Launcher) -> int:
    """The worst exit code of any file."""
    if len(files) > 1 and (options.max_cost or options.max_tokens):
        raise UsageError("--score-only has no shared budget for several files. Score them one at a time.")
    outcomes: list[Outcome] = []
    for planned in [plan_one(file, options) for file in files]:
        with scored(planned, choose_progress(quiet=True), launcher.call_limit()) as outcome:
            outcomes.append(msgspec.structs.replace(outcome, dir=""))
            if not launcher.as_json:
                echo(("\n" if len(outcomes) > 1 else "") + score_text(RunFolder(Path(outcome.dir)), outcome))
        if outcome.status == Status.STOPPED:
            break
    if launcher.as_json:
        echo_json(outcomes if len(files) > 1 else outcomes[0])
    codes = {outcome.status.exit_code for outcome in outcomes}
    return next((code for code in (130, 1, 3) if code in codes), 0)
