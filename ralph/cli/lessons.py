"""`ralph lessons`, with `add` and `retire`."""

import click

from ralph import registry
from ralph.cli.common import echo, echo_view, home_option, json_option
from ralph.errors import UsageError
from ralph.lessons.files import Lessons, lesson_key
from ralph.store.home import Home
from ralph.system.text import did_you_mean, one_line
from ralph.views.lessons import lesson_rows, lessons_fields, lessons_text

*_FIRST, _LAST = registry.LOOPS
_loop_option = click.option("--loop", metavar="LOOP", help=f"{', '.join(_FIRST)} or {_LAST}.")


@click.group(invoke_without_command=True)
@_loop_option
@home_option
@json_option
@click.pass_context
def lessons(ctx: click.Context, loop: str | None, home: str | None, as_json: bool) -> None:
    """List the lessons, and whether each one helps.

    A lesson is an instruction for every prompt of a loop. ralph writes one when a mistake recurs across runs.

    \b
    Example:
      ralph lessons --loop drill
    """
    if ctx.invoked_subcommand:
        ctx.default_map = {ctx.invoked_subcommand: {"loop": loop, "home": home}}
        return
    found, rows = Home.locate(home), []
    for name in _loops(found, loop):
        listed, problems = lesson_rows(found, name)
        rows += listed
        for problem in problems:
            click.echo(f"warning: {one_line(problem)}", err=True)
    echo_view(rows, as_json, lessons_fields, lessons_text)


@lessons.command()
@click.argument("words", metavar="[LOOP] TEXT", nargs=-1, required=True)
@_loop_option
@click.option("--key", metavar="KEY", help="Its file name. Use a violation's key to see whether the lesson helps.")
@home_option
def add(words: tuple[str, ...], loop: str | None, key: str | None, home: str | None) -> None:
    """Add a lesson of your own, by default for drill.

    \b
    Example:
      ralph lessons add drill "Prefer causes that one team could change."
    """
    found = Home.locate(home)
    if len(words) > 2 or (len(words) == 1 and words[0] in registry.LOOPS):
        raise UsageError('Give the lesson in quotes: ralph lessons add drill "your instruction".')
    (name,) = _loops(found, words[0] if len(words) == 2 else loop or "drill")
    echo(f"Added {Lessons(found, name).add(words[-1], key)}")


@lessons.command()
@click.argument("words", metavar="[LOOP] KEY", nargs=-1, required=True)
@_loop_option
@home_option
def retire(words: tuple[str, ...], loop: str | None, home: str | None) -> None:
    """Stop using a lesson. It returns only if the mistake recurs.

    \b
    Example:
      ralph lessons retire drill restatement
    """
    found = Home.locate(home)
    named, _, key = "/".join(words).removesuffix(".md").rpartition("/")
    loops = _loops(found, named or loop)
    owners = [name for name in loops if any(lesson.key == key for lesson in Lessons(found, name).active()[0])]
    if len(owners) > 1:
        raise UsageError(f"{' and '.join(owners)} each have a lesson {key!r}. Name the loop: {owners[0]}/{key}.")
    echo(f"Retired to {Lessons(found, (owners or loops)[0]).retire(key)}")


def _loops(home: Home, chosen: str | None) -> list[str]:
    """The chosen loop, or all: the built-in ones, and custom ones that have lessons or prompts here."""
    folders = (path for kind in ("lessons", "prompts") for path in sorted((home.path / kind).glob("*/")))
    known = list(
        dict.fromkeys([*registry.LOOPS, *(path.name for path in folders if path.name == lesson_key(path.name))])
    )
    if chosen is not None and chosen not in known:
        raise UsageError(f"Unknown loop {chosen!r}. {did_you_mean(chosen, known)}")
    return known if chosen is None else [chosen]
