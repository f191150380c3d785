"""The command line: parse, wire, and turn an outcome into an exit code."""

import importlib
import sys
from typing import NoReturn

import click

from ralph import registry
from ralph.cli.streams import protect_output
from ralph.errors import RalphError, UsageError, explain
from ralph.system.redaction import redact
from ralph.system.text import printable
from ralph.version import __version__

# Each command's module, under its heading in `ralph --help`. A module is imported only when it is used.
_GROUPS = {
    "Do a job": {**{loop: loop for loop in registry.LOOPS}, "merge": "merge"},
    "See what happened": {
        "status": "inspect",
        "log": "inspect",
        "show": "inspect",
        "report": "report",
        "replay": "history",
    },
    "Steer a run": {"resume": "history", "stop": "control", "note": "control", "revert": "history", "fork": "history"},
    "Set up": {"init": "init", "doctor": "doctor", "lessons": "lessons", "install-skill": "skill"},
}
COMMANDS = {name: module for group in _GROUPS.values() for name, module in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"ralph.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _GROUPS.items():
            commands = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(heading):
                formatter.write_dl([(name, command.get_short_help_str(90)) for name, command in commands if command])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ralph", message="%(prog)s %(version)s")
def ralph() -> None:
    """Run an AI agent in a loop, check its work each round, and record every round in git.

    \b
    Example:
      ralph drill "why does our checkout keep regressing?" --context logs --agent claude
      ralph refine draft.md --criteria checklist.yaml --agent claude --judge codex
      ralph run PROMPT.md --verify "make test" --agent claude
    """


def main() -> NoReturn:
    """The one place where an error becomes a message and an exit code."""
    protect_output()
    try:
        code = ralph.main(prog_name="ralph", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        code = 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "ralph"
        code = _fail(f"{error.format_message()} See `{command} --help`.", 2)
    except (click.Abort, KeyboardInterrupt):
        code = _fail("Interrupted.", 130)
    except (RalphError, OSError) as error:
        code = _fail(explain(error), 2 if isinstance(error, UsageError) else 1)
    sys.exit(code)


def _fail(message: str, code: int) -> int:
    click.echo(f"ralph: {printable(redact(message))}", err=True)
    return code
