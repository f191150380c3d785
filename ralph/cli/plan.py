"""`ralph plan`."""

from typing import Any

import click

from ralph.cli.help import EVERYDAY, GroupedCommand
from ralph.cli.launch import Launcher, dry_run_option, loop_options
from ralph.loops.plan.api import LIMITS, PlanOptions, plan_one
from ralph.loops.plan.settings import OUTPUT


@click.command(cls=GroupedCommand, groups={EVERYDAY: "--agent --output --dry-run"})
@click.argument("idea", type=click.Path(readable=False))
@click.option(
    "--output", "-o", default=OUTPUT, metavar="FILE", help=f"The task file. It must not exist. [default: {OUTPUT}]"
)
@loop_options(LIMITS)
@dry_run_option
def plan(idea: str, **flags: Any) -> int:
    """Turn an idea into a task file for `ralph run`.

    IDEA is a few sentences, or a file that holds them; - reads stdin. The agent reads the project in this folder, and
    can change nothing. ralph runs none of the plan's commands.

    \b
    Example:
      ralph plan "export the report as CSV" --agent claude
    """
    launcher = Launcher.take(flags)
    return launcher.launch(plan_one(idea, PlanOptions(**flags)))
