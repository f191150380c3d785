"""`ralph merge`."""

from functools import partial
from typing import Any

import click

from ralph.cli.common import echo, echo_json, home_option, json_option, run_argument
from ralph.cli.help import EVERYDAY, GroupedCommand
from ralph.loops.run.merge import api
from ralph.loops.run.merge.options import MergeOptions
from ralph.loops.run.merge.runs import latest_coding_run
from ralph.loops.run.merge.text import result_text
from ralph.store.home import Home


@click.command(
    cls=GroupedCommand,
    groups={
        EVERYDAY: "--dry-run --squash --message --into --unfinished",
        "Checks": "--verify --setup --copy --no-hooks",
    },
)
@run_argument
@click.option("--into", metavar="BRANCH", help="The branch that gets the work. [default: the one you started from]")
@click.option("--squash", is_flag=True, help="Make one commit in all, not one for each task.")
@click.option("-m", "--message", metavar="TEXT", help="Make one commit with this message.")
@click.option("--unfinished", is_flag=True, help="Merge the finished tasks of a run that is not done.")
@click.option("--verify", metavar="CMD", multiple=True, help="Replace the run's --verify commands. Repeatable.")
@click.option(
    "--setup", metavar="CMD", multiple=True, help="Run this before verifying, not the run's --setup. Repeatable."
)
@click.option("--copy", metavar="GLOB", multiple=True, help="More untracked files that the commands need. Repeatable.")
@click.option("--no-hooks", is_flag=True, help="Skip your commit hooks.")
@click.option("--dry-run", is_flag=True, help="Show the commits and any conflicts. Runs and changes nothing.")
@home_option
@json_option
def merge(run: str, home: str | None, as_json: bool, **flags: Any) -> int:
    """Merge a coding run's work into the branch that you started from.

    It verifies the merged result first, and makes one commit for each task, as you and with your hooks. It changes
    nothing if a command or a hook fails (exit 1), or on a conflict or uncommitted work in the way (exit 4). It never
    pushes. `latest` is the latest coding run.

    \b
    Example:
      ralph merge --dry-run && ralph merge
    """
    place = Home.locate(home)
    folder = latest_coding_run(place) if run == "latest" else place.find(run)
    result = api.merge(folder, MergeOptions(**flags), partial(echo, err=True))
    if as_json:
        echo_json(result)
    else:
        echo(result_text(result), err=bool(result.status.exit_code))
    return result.status.exit_code
