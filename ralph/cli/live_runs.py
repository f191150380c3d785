"""Which run a command means when none is named: one that is live, before a newer one that is not."""

import contextlib
from collections.abc import Sequence
from typing import TypeVar

from ralph.batch.folder import BATCH, BatchFolder
from ralph.cli.common import echo
from ralph.errors import RalphError, UsageError
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.views.text import command_for

F = TypeVar("F", bound=RunFolder | BatchFolder)


def live_runs(home: Home) -> list[RunFolder]:
    return [run for run in home.all_runs() if run.is_live()]


def live_runs_and_batches(home: Home) -> list[RunFolder | BatchFolder]:
    """A live batch stands for its runs."""
    batches = [BatchFolder(path.parent) for path in sorted(home.runs.glob(f"*/{BATCH}"))]
    batches = [batch for batch in batches if batch.is_live()]
    members: set[str] = set()
    for batch in batches:
        with contextlib.suppress(RalphError):
            members.update(item.run for item in batch.load().items)
    return [*batches, *(run for run in live_runs(home) if run.path.name not in members)]


def choose(latest: F, live: Sequence[F], command: str, argument: str = "") -> F:
    """The latest if it is live or nothing is, else the only live one. It names any that it passes over."""
    others = [one for one in live if one.path.name != latest.path.name]
    if latest.is_live() or not others:
        mention(others, command, argument)
        return latest
    if len(others) > 1:
        raise UsageError(f"{len(others)} runs are live. Name one:{_commands(others, command, argument)}")
    return others[0]


def mention(others: Sequence[F], command: str, argument: str = "") -> None:
    if others:
        which = "Another run is live. For that one" if len(others) == 1 else "Other runs are live. For those"
        echo(f"warning: {which}:{_commands(others, command, argument)}", err=True)


def _commands(folders: Sequence[F], command: str, argument: str) -> str:
    return "".join(f"\n  {command_for(command, folder.path)} {argument}".rstrip() for folder in folders)
