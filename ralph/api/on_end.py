"""`--on-end CMD`: the user's command, told how a run or a batch ended. Nothing that it does changes that ending."""

import os
from pathlib import Path
from typing import Protocol

from ralph.engine import signals
from ralph.engine.live_context import WORK_TIMEOUT
from ralph.engine.progress import Progress
from ralph.errors import UsageError
from ralph.protocol import Status
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.records import dump
from ralph.system.durations import format_duration
from ralph.system.process import run_command
from ralph.system.text import encodable, one_line

_RUNNING = "RALPH_ON_END"
"""Holds the command while it runs, so that one that starts ralph again does not start itself without end."""


class Ended(Protocol):
    @property
    def status(self) -> Status: ...

    @property
    def dir(self) -> str: ...


def checked(command: str | None) -> str | None:
    """As it is stored. An empty one turns off that of the config, or of the run."""
    if command is not None and (not isinstance(command, str) or "\0" in command):
        raise UsageError(f"--on-end must be one shell command, as text, not {command!r}.")
    return command and encodable(command.strip())


def stored_command(folder: RunFolder) -> str | None:
    named = folder.current().on_end
    return folder.info.on_end if named is None else named


def run_on_end(
    command: str | None, outcome: Ended, home: Home, cwd: Path, timeout: float | None, progress: Progress
) -> None:
    """Call it once the outcome is committed and no lock is held."""
    command = checked(command)
    if command and os.environ.get(_RUNNING) != command:
        variables = {"RALPH_HOME": str(home.path), "RALPH_RUN": outcome.dir, "RALPH_STATUS": outcome.status.value}
        if problem := _run(command, dump(outcome).decode(), variables, cwd, timeout or WORK_TIMEOUT, progress):
            progress.message(f"The --on-end command {problem}", warning=True)


def _run(command: str, stdin: str, variables: dict[str, str], cwd: Path, timeout: float, progress: Progress) -> str:
    """What went wrong, if anything."""
    if "[redacted:" in command:
        return "was not run, since it held a secret, which ralph does not store. Give it again with --on-end."
    progress.message("Running the --on-end command.")
    try:
        with signals.stop_on_signals():
            done = run_command(
                command,
                timeout=timeout,
                stdin=stdin,
                cwd=cwd,
                env={**variables, _RUNNING: command},
                cancelled=lambda: signals.received() is not None,
                on_line=lambda line: progress.message(f"  {line}"),
                merge=True,
            )
            if name := signals.received():
                return f"was stopped by {name}."
    except OSError as error:
        return f"could not start in {cwd}: {error.strerror}."
    if done.timed_out:
        return f"timed out after {format_duration(timeout)}. To give it longer, raise --call-timeout."
    last = one_line(done.stdout.strip().rpartition("\n")[2], 300)
    return "" if done.ok else f"exited with {done.code}{f': {last}' if last else '.'}"
