"""Commands that load a stored run's loop again: `resume`, `revert`, `fork` and `replay`."""

from typing import Any

import click

from ralph import registry
from ralph.api import revert_fork
from ralph.api.options import Options
from ralph.api.resume import resume_folder
from ralph.api.stored_job import stored_job
from ralph.batch.folder import find_batch
from ralph.batch.plan import MOST_JOBS, resume_batch
from ralph.batch.view import BatchProgress
from ralph.cli.common import echo, echo_json, find_run, home_option, json_option, run_argument
from ralph.cli.help import EVERYDAY, GroupedCommand
from ralph.cli.launch import Launcher, loop_options, max_calls_option
from ralph.engine.replay import replay as replay_run
from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.system.text import one_line
from ralph.views.progress import choose_progress
from ralph.views.replay import replay_text
from ralph.views.text import command_for


@click.command(
    cls=GroupedCommand,
    groups={
        EVERYDAY: "--max-rounds --time-box --agent",
        "For some kinds of run": "--source --verify --holdout --jobs --max-calls",
    },
)
@run_argument
@click.option("--source", "sources", metavar="PATH", multiple=True, help="More facts for a refine. Repeatable.")
@click.option("--verify", metavar="CMD", multiple=True, help="Replace a coding run's verify commands. Repeatable.")
@click.option("--holdout", metavar="CMD", multiple=True, help="Replace a coding run's hidden checks. Repeatable.")
@loop_options(None)
@click.option(
    "--jobs",
    type=click.IntRange(1, MOST_JOBS),
    metavar="N",
    help="How many of a batch's runs, or of a run's tasks, go at once.",
)
@max_calls_option
def resume(run: str, sources: tuple[str, ...], verify: tuple[str, ...], holdout: tuple[str, ...], **flags: Any) -> int:
    """Continue a run or a batch that ended or was killed.

    Limits apply to the whole run. To continue past one, give a higher value. The run keeps its agents unless you name
    others. After a batch, `latest` is the whole batch.

    \b
    Example:
      ralph resume latest --max-rounds 20
    """
    launcher = Launcher.take(flags)
    options, quiet = Options(**flags), launcher.quiet
    batch = find_batch(Home.locate(options.home), run)
    if sources:
        if batch or find_run(run, flags["home"]).info.loop != "refine":
            raise UsageError("--source adds facts to one run of refine. Name such a run: `ralph status` lists them.")
        options = registry.module("refine", "api").OPTIONS(sources=sources, **flags)
    if verify or holdout:
        if batch or find_run(run, flags["home"]).info.loop != "run":
            raise UsageError(
                "--verify and --holdout correct one coding run. Name such a run: `ralph status` lists them."
            )
        options = registry.module("run", "api").RunOptions(verify=verify, holdout=holdout, jobs=launcher.jobs, **flags)
    elif launcher.jobs is not None and not batch and find_run(run, flags["home"]).info.loop == "run":
        options = registry.module("run", "api").RunOptions(jobs=launcher.jobs, **flags)
    if batch:
        listener = BatchProgress(quiet=quiet)
        return launcher.conclude(
            resume_batch(batch, options, listener, jobs=launcher.jobs, max_calls=launcher.max_calls)
        )
    folder, progress = find_run(run, flags["home"]), choose_progress(quiet=quiet)
    return launcher.conclude(resume_folder(folder, options, progress, shared_budget=launcher.call_limit()))


@click.command()
@run_argument
@click.option(
    "--to", type=click.IntRange(min=0), metavar="ROUND", help="Restore the state after this round. 0 is the start."
)
@click.option(
    "--round",
    "alone",
    type=click.IntRange(min=0),
    metavar="ROUND",
    help="Undo this coding round only, and reopen its task.",
)
@click.option("--force", is_flag=True, help="Also restore a file that you have edited since, saving your edit first.")
@home_option
def revert(run: str, to: int | None, alone: int | None, force: bool, home: str | None) -> None:
    """Undo rounds, as a new commit.

    The undone rounds stay in the run's history, so --to can also go forward again.

    \b
    Example:
      ralph revert latest --to 2
      ralph revert latest --round 3
    """
    if (to is None) == (alone is None):
        raise click.UsageError("Give either --to ROUND or --round ROUND.")
    folder = find_run(run, home)
    about_branches = registry.module("run", "views.text").revert_lines(folder) if folder.info.loop == "run" else []
    if to is not None:
        revert_fork.revert(folder, to, force=force)
        restored = f"{one_line(folder.info.title)} is" if folder.info.loop == "refine" else f"Run {folder.info.id} is"
        echo(f"{restored} back at the state after round {to}.")
        if to < (last := len(folder.events()) - 1):
            echo(f"To bring the later rounds back: {command_for('revert', folder.path)} --to {last}")
    elif alone is not None:
        reopened = revert_fork.revert_round(folder, alone, force=force)
        echo(f"Round {alone} of {folder.info.id} is undone. What is left has not been verified.")
        for name in reopened:
            echo(f"Open again: {one_line(name, 200)}")
    for line in about_branches:
        echo(line)
    echo(f"To run more rounds from there: {command_for('resume', folder.path)}")


@click.command()
@run_argument
@click.option(
    "--at",
    "number",
    type=click.IntRange(min=0),
    required=True,
    metavar="ROUND",
    help="The last round to copy. 0 is the start.",
)
@home_option
@json_option
def fork(run: str, number: int, home: str | None, as_json: bool) -> None:
    """Copy a run up to a round, to try another way from there.

    The new run makes no call until you resume it, with other agents or limits if you like.

    \b
    Example:
      ralph fork latest --at 2 && ralph resume latest --agent codex
    """
    folder = find_run(run, home)
    new = revert_fork.fork(folder, number, Home.of(folder, home))
    if as_json:
        echo_json({"run": new.info.id, "dir": str(new.path), "forked_from": new.info.forked_from})
    else:
        echo(f"Run {new.info.id} starts from round {number} of {folder.info.id}.")
        echo(f"To start it: {command_for('resume', new.path)}")


@click.command()
@run_argument
@home_option
def replay(run: str, home: str | None) -> int:
    """Check that every verdict follows from the recorded replies.

    It makes no call and runs no command. Exits 1, naming the round, if one does not.

    \b
    Example:
      ralph replay latest
    """
    folder = find_run(run, home)
    found = replay_run(folder, stored_job(folder).loop)
    echo(replay_text(folder.info.id, found))
    return 0 if found.differs is None else 1
