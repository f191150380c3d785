"""Commands that leave a message for a run: `stop` and `note`."""

import time

import click

from ralph.batch.folder import BatchFolder, find_batch
from ralph.cli.common import echo, home_option
from ralph.cli.completion import complete_run
from ralph.cli.live_runs import choose, live_runs, live_runs_and_batches, mention
from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.views.text import command_for

_LONGEST_NOTE = 20_000


@click.command()
@click.argument("run", required=False, shell_complete=complete_run)
@click.option("--now", is_flag=True, help="Stop at once, instead of finishing the round.")
@home_option
def stop(run: str | None, now: bool, home: str | None) -> None:
    """Stop a run or batch after its current round.

    \b
    Example:
      ralph stop latest --now
    """
    place, named = Home.locate(home), "latest" if run is None else run
    folder = find_batch(place, named) or place.find(named)
    if run is None:
        folder = choose(folder, live_runs_and_batches(place), "stop", "--now" if now else "")
    elif isinstance(folder, BatchFolder) and run == "latest" and not folder.is_live():
        folder = next(reversed(live_runs(place)), folder)
    name = f"Batch {folder.path.name}" if isinstance(folder, BatchFolder) else f"Run {folder.info.id}"
    if not folder.is_live():
        state = "" if isinstance(folder, BatchFolder) else f" ({folder.state()})"
        echo(f"{name} is not running{state}, so there is nothing to stop.")
        mention(live_runs_and_batches(place), "stop")
        return
    folder.request_stop(now=now)
    deadline = time.monotonic() + 10
    while now and folder.is_live() and time.monotonic() < deadline:
        time.sleep(0.05)
    when = "has stopped" if not folder.is_live() else "is stopping" if now else "will stop after this round"
    echo(f"{name} {when}. To continue: {command_for('resume', folder.path)}")


@click.command()
@click.argument("words", metavar="[RUN] TEXT", nargs=-1, required=True)
@home_option
def note(words: tuple[str, ...], home: str | None) -> None:
    """Give the agent a hint for the next round.

    \b
    Example:
      ralph note latest "the cache was already ruled out"
    """
    if len(words) > 2:
        raise UsageError('Put the note in quotes: ralph note latest "your hint".')
    place, is_named = Home.locate(home), len(words) == 2
    folder, text = place.find(words[0] if is_named else "latest"), words[-1].strip()
    is_only_a_name = not is_named and text in ("latest", *(run.path.name for run in place.all_runs()))
    if not 0 < len(text) <= _LONGEST_NOTE or is_only_a_name:
        raise UsageError(f'A note needs 1 to {_LONGEST_NOTE:,} characters of text: ralph note latest "your hint".')
    if not is_named:
        folder = choose(folder, live_runs(place), "note", "TEXT")
    folder.info  # noqa: B018 - refuses a run that this ralph cannot read
    folder.leave_note(text)
    later = "" if folder.is_live() else f" The run is not running. To continue it: {command_for('resume', folder.path)}"
    echo(f"The next round of {folder.info.id} will see this note.{later}")
