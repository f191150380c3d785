"""Commands that leave a message for a run: `stop` and `note`."""

import time

import click

from ralph.batch.folder import BatchFolder, find_batch
from ralph.cli.common import echo, find_run, home_option, run_argument
from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.views.text import command_for

_LONGEST_NOTE = 20_000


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
    folder.request_stop(now=now)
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
