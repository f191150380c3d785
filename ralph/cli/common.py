"""Options and output that several commands share."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ralph.cli.completion import complete_run
from ralph.protocol import Usage
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.records import Limits, Outcome, dump
from ralph.system.redaction import redact
from ralph.system.text import printable

if TYPE_CHECKING:
    from ralph.api.launch import Plan
    from ralph.engine.budget import Budget
    from ralph.engine.progress import Progress

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

home_option = click.option(
    "--home",
    metavar="DIR",
    help="Where runs, lessons and config live. [RALPH_HOME; default: .ralph at the top of the git work tree]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
run_argument = click.argument("run", default="latest", shell_complete=complete_run)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Check the inputs, and print the plan and the first prompt."
)


def loop_options(rounds: str, time_box: str) -> Callable[[F], F]:
    """The flags of every loop. Those that are not about output arrive as the fields of `Options`."""
    options = [
        click.option("--agent", metavar="SPEC", help="Who does the work, such as claude or cmd:COMMAND. [RALPH_AGENT]"),
        click.option("--judge", metavar="SPEC", help="Who selects, doubts and grades. [RALPH_JUDGE]"),
        click.option("--fallback", metavar="SPEC", help="Who takes over during an outage."),
        click.option("--max-rounds", "--max-iterations", type=int, metavar="N", help=f"[default: {rounds}]"),
        click.option(
            "--time-box", metavar="TIME", help=f"A hard limit, added up across resumes. [default: {time_box}]"
        ),
        click.option("--max-cost", type=float, metavar="USD", help="No call starts once this is spent."),
        click.option("--max-tokens", type=int, metavar="N", help="No call starts once this many are used."),
        click.option("--call-timeout", metavar="TIME", help="[default: 5m a typed call, 30m for work and commands]"),
        click.option("--lesson", "lessons", metavar="TEXT", multiple=True, help="An extra lesson. Repeatable."),
        home_option,
        json_option,
        click.option("--quiet", "-q", is_flag=True, help="Show no progress, only warnings and the result."),
    ]

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def find_run(run: str, home: str | None) -> RunFolder:
    return Home.locate(home).find(run)


def call_limit(max_calls: int | None) -> "Budget | None":
    """A pool with no budget of its own."""
    from ralph.engine.budget import Budget

    return Budget(Limits(max_rounds=0, time_box=0), 0, Usage(), in_flight=max_calls) if max_calls else None


def echo(text: str) -> None:
    """Text for a person: no key and no control code gets through."""
    click.echo(printable(redact(text)))


def echo_json(value: object) -> None:
    click.echo(dump(value), nl=False)


@dataclass(frozen=True)
class Output:
    """How a loop's command talks to its user."""

    as_json: bool = False
    quiet: bool = False

    def progress(self) -> "Progress":
        from ralph.views.progress import choose_progress

        return choose_progress(quiet=self.quiet)

    def launch(self, planned: "Plan", *, dry_run: bool, max_calls: int | None = None) -> int:
        from ralph.api.launch import start

        if not dry_run:
            return self.conclude(start(planned, self.progress(), call_limit(max_calls)))
        from ralph.views.plan import plan_fields, plan_text

        if self.as_json:
            echo_json(plan_fields(planned))
        else:
            echo(plan_text(planned))
        return 0

    def conclude(self, outcome: Outcome) -> int:
        from ralph.views.summary import ending_text, summary_text

        self.tell(outcome, ending_text, summary_text)
        return outcome.status.exit_code

    def tell(self, outcome: T, ending: Callable[[T], str], summary: Callable[[T], str]) -> None:
        with contextlib.suppress(OSError):  # the terminal may be gone, and the exit code still counts
            if self.as_json:
                click.echo(printable(ending(outcome)), err=True)
                echo_json(outcome)
            else:
                echo(summary(outcome))
