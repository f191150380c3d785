"""Writes docs/cli.md from the commands' own help: `make docs`."""

import click

from ralph.cli import ralph
from tests.support.sandbox import CHECKOUT

PAGE = CHECKOUT / "docs" / "cli.md"


def commands(command=ralph, parent=None, name="ralph"):
    context = click.Context(command, parent, name, terminal_width=110, help_option_names=["-h", "--help"])
    yield context
    for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, inner), context, inner)


def render():
    sections = (f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n" for context in commands())
    return "\n".join(["# Command reference\n\nGenerated from `--help` by `make docs`.\n", *sections])


if __name__ == "__main__":
    PAGE.write_text(render())
