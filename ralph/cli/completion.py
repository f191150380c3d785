"""Shell completion for the values that click cannot know."""

import click
from click.shell_completion import CompletionItem

from ralph.errors import RalphError
from ralph.store.home import Home


def complete_run(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    """Run ids, from the folders' names alone. What begins like a path is left to the shell."""
    if "/" in typed or typed.startswith((".", "~")):
        return [CompletionItem(typed, type="dir")]
    try:
        names = [folder.path.name for folder in reversed(Home.locate(ctx.params.get("home")).all_runs())]
    except (RalphError, OSError):
        return []
    return [CompletionItem(name) for name in (["latest", *names] if names else []) if name.startswith(typed)]
