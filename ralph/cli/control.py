"""Commands that act on a run: `resume`, `stop`, `note`, `revert` and `fork`."""

import time
from typing import Any

import click

from ralph.batch.folder import BatchFolder, find_batch
from ralph.cli.batch import batch_options, conclude_batch
from ralph.cli.common import (
    Output,
    call_limit,
    echo,
    echo_json,
    find_run,
    home_option,
    json_option,
    loop_options,
    run_argument,
)
from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.views.text import command_for

_LONGEST_NOTE = 20_000


@click.command()
@run_argument
@loop_options(rounds="as before", time_box="as before")
@batch_options
def resume(run: str, jobs: int | None, max_calls: int | None, as_json: bool, quiet: bool, **options: Any) -> int:
    """Go on with a run or a batch that ended or was killed.

    Limits count the whole run, so to go on past one, give a higher one. Agents change only when a flag names them.
    After a batch, `latest` is the whole batch.

    \b
    Example:
      ralph resume latest --max-rounds 20
    """
    from ralph.api.options import Options
    from ralph.api.resume import resume_folder

    output = Output(as_json, quiet)
    if batch := find_batch(Home.locate(options["home"]), run):
        from ralph.batch.plan import resume_batch
        from ralph.batch.view import BatchProgress

        outcome = resume_batch(batch, Options(**options), BatchProgress(quiet=quiet), jobs=jobs, max_calls=max_calls)
        return conclude_batch(outcome, output)
    folder, shared_budget = find_run(run, options["home"]), call_limit(max_calls)
    return output.conclude(resume_folder(folder, Options(**options), output.progress(), shared_budget=shared_budget))


@click.command()
@run_argument
@click.option("--now", is_flag=True, help="End calls and commands in flight, instead of finishing the round.")
@home_option
def stop(run: str, now: bool, home: str | None) -> None:
    """End a live run or batch after its current round.

    \b
    Example:
      ralph stop latest --now
    """
    folder = find_batch(Home.locate(home), run) or find_run(run, home)
    if isinstance(folder, BatchFolder) and run == "latest" and not folder.is_live():
        folder = next((one for one in reversed(folder.home.all_runs()) if one.is_live()), None) or folder
    name = f"Batch {folder.path.name}" if isinstance(folder, BatchFolder) else f"Run {folder.info.id}"
    if not folder.is_live():
        state = "" if isinstance(folder, BatchFolder) else f" ({folder.state()})"
        echo(f"{name} is not live{state}, so there is nothing to stop.")
        return
    folder.request_stop("now" if now or folder.stop_request() == "now" else "round")
    deadline = time.monotonic() + 10
    while now and folder.is_live() and time.monotonic() < deadline:
        time.sleep(0.05)
    when = "has stopped" if not folder.is_live() else "is stopping" if now else "will stop after this round"
    echo(f"{name} {when}. To go on: {command_for('resume', folder.path)}")


@click.command()
@click.argument("words", metavar="[RUN] TEXT", nargs=-1, required=True)
@home_option
def note(words: tuple[str, ...], home: str | None) -> None:
    """Give the next round a hint, recorded as yours.

    \b
    Example:
      ralph note latest "the cache was already ruled out"
    """
    if len(words) > 2:
        raise UsageError('Put the note in quotes: ralph note latest "your hint".')
    folder, text = find_run(words[0] if len(words) == 2 else "latest", home), words[-1].strip()
    if not 0 < len(text) <= _LONGEST_NOTE or words in (("latest",), (folder.info.id,)):
        raise UsageError(f'A note needs 1 to {_LONGEST_NOTE:,} characters of text: ralph note latest "your hint".')
    folder.leave_note(text)
    later = "" if folder.is_live() else f" It is not live; go on with: {command_for('resume', folder.path)}"
    echo(f"The next round of {folder.info.id} will see this note.{later}")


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
    from ralph.api import revert_fork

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
    from ralph.api import revert_fork

    folder = find_run(run, home)
    new = revert_fork.fork(folder, number, Home.of(folder, home))
    if as_json:
        echo_json({"run": new.info.id, "dir": str(new.path), "forked_from": new.info.forked_from})
    else:
        echo(f"Run {new.info.id} starts from round {number} of {folder.info.id}.")
        echo(f"To start it: {command_for('resume', new.path)}")
