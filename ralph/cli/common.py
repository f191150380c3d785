"""Options and output that most commands share."""

from collections.abc import Callable
from typing import TypeVar

import click

from ralph.cli.completion import complete_run
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.records import dump
from ralph.system.redaction import redact
from ralph.system.text import printable

T = TypeVar("T")

home_option = click.option(
    "--home",
    metavar="DIR",
    help="Where runs, lessons and config are kept. [RALPH_HOME; default: .ralph in the repository]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
run_argument = click.argument("run", default="latest", shell_complete=complete_run)


def find_run(run: str, home: str | None) -> RunFolder:
    return Home.locate(home).find(run)


def echo(text: str, *, err: bool = False) -> None:
    """Text for a person: no key and no control code gets through."""
    click.echo(printable(redact(text)), err=err)


def echo_json(value: object) -> None:
    click.echo(dump(value), nl=False)


def echo_view(subject: T, as_json: bool, fields: Callable[[T], object], text: Callable[[T], str]) -> None:
    if as_json:
        echo_json(fields(subject))
    else:
        echo(text(subject))
