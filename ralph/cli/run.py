"""`ralph run`."""

from typing import Any, get_args

import click

from ralph.cli.launch import Launcher, dry_run_option, loop_options
from ralph.loops.run.api import LIMITS, RunOptions, plan_one
from ralph.loops.run.settings import ON_FAIL, PROMISE, OnFail


def _only_one(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> str | None:
    if len(texts) > 1:
        raise click.UsageError("--task takes one text. For several tasks, list them in a file and use --tasks FILE.")
    return next(iter(texts), None)


@click.command()
@click.argument("prompt", required=False, type=click.Path())
@click.option("--verify", metavar="CMD", multiple=True, help="A command that must pass. ralph runs it. Repeatable.")
@click.option("--tasks", type=click.Path(), metavar="FILE", help="A plan in Markdown, JSON or YAML: one task a round.")
@click.option("--task", metavar="TEXT", multiple=True, callback=_only_one, help="What to do, with no need for a file.")
@click.option("--jobs", type=int, metavar="N", help="Work on up to N independent tasks at once. [default: 1]")
@click.option(
    "--completion-promise", metavar="TEXT", help=f"What the agent puts in <promise> tags. [default: {PROMISE}]"
)
@click.option("--until-verified", is_flag=True, help="End as soon as the verify commands pass, claim or no claim.")
@click.option("--freeze", metavar="GLOB", multiple=True, help="Keep the files there as they are; allow new ones.")
@click.option("--holdout", metavar="CMD", multiple=True, help="A check that must pass and that the agent never sees.")
@click.option("--review/--no-review", default=None, help="Have the judge review each claim, and the branch at the end.")
@click.option("--protect", metavar="GLOB", multiple=True, help="Undo any change to these paths. Repeatable.")
@click.option(
    "--on-fail", type=click.Choice(get_args(OnFail)), help=f"What becomes of failing work. [default: {ON_FAIL}]"
)
@click.option("--branch", metavar="NAME", help="The branch to commit on. [default: ralph/<id>]")
@click.option("--worktree", is_flag=True, help="Work in a new linked work tree, and leave this one alone.")
@click.option("--setup", metavar="CMD", multiple=True, help="Run this once in each new work tree. Repeatable.")
@click.option("--copy", metavar="GLOB", multiple=True, help="Bring these ignored files into it, such as .env.")
@loop_options(LIMITS)
@dry_run_option
def run(prompt: str | None, **flags: Any) -> int:
    """Loop a coding agent until its work is verified.

    PROMPT is a file, read anew each round. [default: PROMPT.md, else .ralph/PROMPT.md]
    With --task or --tasks it is optional.

    \b
    Example:
      ralph run PROMPT.md --agent claude --verify "make test" --freeze tests --review
    """
    launcher = Launcher.take(flags)
    return launcher.launch(plan_one(prompt, RunOptions(jobs=launcher.jobs, **flags)))
