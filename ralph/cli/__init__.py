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

# In the order of `ralph --help`. A command's module is imported only when it is used.
COMMANDS = {
    **{loop: loop for loop in registry.LOOPS},
    "merge": "merge",
    "status": "inspect",
    "log": "inspect",
    "show": "inspect",
    "report": "report",
    "replay": "history",
    "resume": "history",
    "stop": "control",
    "note": "control",
    "revert": "history",
    "fork": "history",
    "lessons": "lessons",
    "init": "init",
    "doctor": "doctor",
    "install-skill": "skill",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"ralph.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ralph", message="%(prog)s %(version)s")
def ralph() -> None:
    """A loop runner for AI agents: the agent proposes, the runner decides, git remembers.

    \b
    Example:
      ralph drill "why does our checkout keep regressing?"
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
