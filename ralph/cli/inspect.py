"""Commands that only read runs: `status`, `log` and `show`."""

import click

from ralph.cli.common import echo, echo_view, find_run, home_option, json_option, run_argument
from ralph.cli.completion import complete_run
from ralph.cli.live_runs import choose, live_runs
from ralph.store.home import Home
from ralph.views import listing
from ralph.views.progress import follow_run
from ralph.views.round import round_text
from ralph.views.text import command_for


@click.command()
@click.argument("run", required=False, shell_complete=complete_run)
@click.option("--follow", "-f", is_flag=True, help="Watch a live run until it ends.")
@home_option
@json_option
def status(run: str | None, follow: bool, home: str | None, as_json: bool) -> None:
    """List all runs, or show one in detail.

    RUN is an id, a unique prefix, a run folder or `latest`.

    \b
    Example:
      ralph status latest --follow
    """
    if run is None and not follow:
        echo_view(Home.locate(home), as_json, listing.runs_fields, listing.runs_table)
        return
    folder = find_run(run or "latest", home)
    if run is None and (live := live_runs(Home.locate(home))):
        folder = choose(folder if folder.is_live() else live[-1], live, "status", "--follow")
    folder.info  # noqa: B018 - refuses a run that this ralph cannot read
    if follow:
        try:
            follow_run(folder)
        except KeyboardInterrupt:
            click.echo(f"Stopped watching. The run continues; to end it: {command_for('stop', folder.path)}", err=True)
            raise click.exceptions.Exit(130) from None
    echo_view(folder, as_json, listing.status_fields, listing.status_text)


@click.command()
@run_argument
@home_option
@json_option
def log(run: str, home: str | None, as_json: bool) -> None:
    """Show a run's rounds as a table.

    \b
    Example:
      ralph log latest
    """
    folder = find_run(run, home)
    folder.info  # noqa: B018 - refuses a run that this ralph cannot read
    echo_view(folder, as_json, listing.round_fields, listing.rounds_table)


@click.command()
@run_argument
@click.argument("number", metavar="[ROUND]", type=click.IntRange(min=0), required=False)
@home_option
def show(run: str, number: int | None, home: str | None) -> None:
    """Show the prompts, replies, verdict and diff of one round.

    By default it shows the last round of the latest run. A number alone is a round of the latest run.

    \b
    Example:
      ralph show latest 3
    """
    if number is None and run.isdecimal() and len(run) < 8:
        run, number = "latest", int(run)
    folder = find_run(run, home)
    echo(round_text(folder, max(len(folder.events()) - 1, 0) if number is None else number))
