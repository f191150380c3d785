"""`ralph run`."""

from typing import Any, get_args

import click

from ralph.cli.help import EVERYDAY, GroupedCommand
from ralph.cli.launch import Launcher, dry_run_option, loop_options
from ralph.loops.run.api import LIMITS, RunOptions, plan_one
from ralph.loops.run.settings import ON_FAIL, PROMISE, OnFail


def _only_one(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> str | None:
    if len(texts) > 1:
        raise click.UsageError("--task takes one text. For several tasks, list them in a file and use --tasks FILE.")
    return next(iter(texts), None)


@click.command(
    cls=GroupedCommand,
    groups={
        EVERYDAY: "--agent --verify --task --tasks --dry-run",
        "Guards against cheating": "--freeze --review --holdout --protect",
        "Where it works": "--branch --worktree --jobs --setup --copy",
        "How rounds end": "--on-fail --until-verified --completion-promise",
    },
)
@click.argument("prompt", required=False, type=click.Path())
@click.option(
    "--verify", metavar="CMD", multiple=True, help="A command that must pass, such as your tests. Repeatable."
)
@click.option("--task", metavar="TEXT", multiple=True, callback=_only_one, help="What to do, with no need for a file.")
@click.option(
    "--tasks", type=click.Path(), metavar="FILE", help="A task list in Markdown, JSON or YAML: one task a round."
)
@click.option(
    "--freeze", metavar="GLOB", multiple=True, help="Undo changes to these files, but allow new ones. Repeatable."
)
@click.option(
    "--review/--no-review", default=None, help="Have a fresh call review each finished task, then the branch."
)
@click.option(
    "--holdout", metavar="CMD", multiple=True, help="A check that must pass and that the agent never sees. Repeatable."
)
@click.option("--protect", metavar="GLOB", multiple=True, help="Like --freeze, but remove new files too. Repeatable.")
@click.option("--branch", metavar="NAME", help="The branch to commit on. [default: ralph/<id>]")
@click.option("--worktree", is_flag=True, help="Work in a new git worktree, so that you can keep using this one.")
@click.option("--jobs", type=int, metavar="N", help="Work on up to N independent tasks at once. [default: 1]")
@click.option("--setup", metavar="CMD", multiple=True, help="Run this once in each new worktree. Repeatable.")
@click.option("--copy", metavar="GLOB", multiple=True, help="Copy these ignored files there, such as .env. Repeatable.")
@click.option(
    "--on-fail",
    type=click.Choice(get_args(OnFail)),
    help=f"Keep failing work for the next round, or undo it. [default: {ON_FAIL}]",
)
@click.option(
    "--until-verified", is_flag=True, help="End when the commands pass, even if the agent has not said it is done."
)
@click.option(
    "--completion-promise", metavar="TEXT", help=f"The word in <promise> tags that means done. [default: {PROMISE}]"
)
@loop_options(LIMITS)
@dry_run_option
def run(prompt: str | None, **flags: Any) -> int:
    """Run a coding agent again and again until your checks pass.

    Each round starts a fresh agent, runs the --verify commands, and commits on a new branch. PROMPT is a file that
    says what you want, by default PROMPT.md or .ralph/PROMPT.md. With --task or --tasks you need none.

    \b
    Example:
      ralph run PROMPT.md --agent claude --verify "make test" --freeze tests --review
    """
    launcher = Launcher.take(flags)
    return launcher.launch(plan_one(prompt, RunOptions(jobs=launcher.jobs, **flags)))
