"""Commands that load a stored run's loop again: `resume`, `revert`, `fork` and `replay`."""

from typing import Any

import click

from ralph import registry
from ralph.api import revert_fork
from ralph.api.options import Options
from ralph.api.resume import resume_folder
from ralph.api.stored_job import stored_job
from ralph.batch.folder import find_batch
from ralph.batch.plan import resume_batch
from ralph.batch.view import BatchProgress
from ralph.cli.common import echo, echo_json, find_run, home_option, json_option, run_argument
from ralph.cli.launch import Launcher, jobs_option, loop_options, max_calls_option
from ralph.engine.replay import replay as replay_run
from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.views.progress import choose_progress
from ralph.views.replay import replay_text
from ralph.views.text import command_for


@click.command()
@run_argument
@click.option("--source", "sources", metavar="PATH", multiple=True, help="More facts for a refine. Repeatable.")
@click.option("--verify", metavar="CMD", multiple=True, help="Replace a coding run's verify commands. Repeatable.")
@click.option("--holdout", metavar="CMD", multiple=True, help="Replace its hidden checks. Repeatable.")
@loop_options(None)
@jobs_option
@max_calls_option
def resume(run: str, sources: tuple[str, ...], verify: tuple[str, ...], holdout: tuple[str, ...], **flags: Any) -> int:
    """Go on with a run or a batch that ended or was killed.

    Limits count the whole run, so to go on past one, give a higher one. Agents change only when a flag names them.
    After a batch, `latest` is the whole batch.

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
        options = registry.module("run", "api").RunOptions(verify=verify, holdout=holdout, **flags)
    if batch:
        listener = BatchProgress(quiet=quiet)
        return launcher.conclude(
            resume_batch(batch, options, listener, jobs=launcher.jobs, max_calls=launcher.max_calls)
        )
    folder, progress = find_run(run, flags["home"]), choose_progress(quiet=quiet)
    return launcher.conclude(resume_folder(folder, options, progress, shared_budget=launcher.call_limit()))


@click.command()
@run_argument
@click.option("--to", "number", type=click.IntRange(min=0), required=True, metavar="ROUND", help="0 is the start.")
@click.option("--force", is_flag=True, help="Also restore a file that you have edited since, saving your edit first.")
@home_option
def revert(run: str, number: int, force: bool, home: str | None) -> None:
    """Go back to the state after a round, as a new commit.

    \b
    Example:
      ralph revert latest --to 2
    """
    folder = find_run(run, home)
    revert_fork.revert(folder, number, force=force)
    echo(f"Run {folder.info.id} is back at the state after round {number}. Later rounds stay in its history.")
    echo(f"To go on from there: {command_for('resume', folder.path)}")


@click.command()
@run_argument
@click.option("--at", "number", type=click.IntRange(min=0), required=True, metavar="ROUND", help="0 is the start.")
@home_option
@json_option
def fork(run: str, number: int, home: str | None, as_json: bool) -> None:
    """Make a new run that starts from the state after a round.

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
    """Recompute every verdict from the journal.

    It makes no call and runs no command. Exits 1, naming the round, if a verdict does not follow from the replies.

    \b
    Example:
      ralph replay latest
    """
    folder = find_run(run, home)
    found = replay_run(folder, stored_job(folder).loop)
    echo(replay_text(folder.info.id, found))
    return 0 if found.differs is None else 1
