"""`ralph report`."""

import os
import sys
from pathlib import Path

import click

from ralph.cli.common import echo, find_run, home_option, run_argument
from ralph.errors import UsageError
from ralph.store.folder import RunFolder
from ralph.system.files import write_atomic
from ralph.system.text import encodable
from ralph.views.report import render

_SUFFIXES = {".md": "md", ".markdown": "md", ".mmd": "mermaid", ".mermaid": "mermaid", ".tsv": "tsv"}


@click.command(short_help="Write a run's report as HTML, Markdown, Mermaid or TSV.")
@run_argument
@click.option(
    "--format",
    "kind",
    type=click.Choice(["html", "md", "mermaid", "tsv"], case_sensitive=False),
    help="[default: by the extension of FILE, else html]",
)
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    type=click.Path(readable=False),
    help="[default: stdout, but a file next to the run for HTML on a terminal]",
)
@home_option
def report(run: str, kind: str | None, output: str | None, home: str | None) -> None:
    """Write a run's report: the outcome, its cost, what to review, and every round.

    The HTML is one file that needs no network. RUN is an id, a unique prefix, a run folder or `latest`.

    \b
    Example:
      ralph report latest -o report.html
    """
    folder = find_run(run, home)
    kind = kind or _SUFFIXES.get(Path(output or "").suffix.lower(), "html")
    data = encodable(render(folder, kind)).encode()
    if output is None and kind == "html" and sys.stdout.isatty():
        output = str(_beside(folder))
    if output is None or output == "-":
        click.echo(data, nl=False)
    elif written := _write(Path(os.path.expanduser(output)), data, folder):
        echo(f"Wrote {written.as_uri() if kind == 'html' else output}")


def _beside(folder: RunFolder) -> Path:
    """`runs/` ignores itself in git, so a report there never shows up as a change in the project."""
    return (folder.path.parent if folder.path.parent.name == "runs" else Path.cwd()) / f"{folder.path.name}.html"


def _write(path: Path, data: bytes, folder: RunFolder) -> Path | None:
    """Returns the file, unless it was a pipe or a device."""
    try:
        if path.is_dir():
            raise UsageError(f"{path} is a folder. Name a file in it, such as {path / 'report.html'}.")
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return None
        target = Path(os.path.realpath(path))
        if target.is_relative_to(folder.path.resolve()):
            raise UsageError(f"{path} is inside the run's folder, which holds its record alone. Write it elsewhere.")
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(target, data)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Name another file with -o.") from None
    return target
