"""Replay: play each recorded round again from its journal alone, and compare."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ralph.engine.asking import BaseContext
from ralph.engine.recording import describe
from ralph.errors import RalphError
from ralph.protocol import Ask, Loop, Reply
from ralph.store.folder import RunFolder, round_folder
from ralph.store.journal import JournalReader
from ralph.store.records import Event, RunInfo, load
from ralph.store.repo import Commit
from ralph.system.process import Finished
from ralph.system.redaction import redact_bytes

T = TypeVar("T")


@dataclass(frozen=True)
class Replay:
    rounds: int
    """How many rounds agreed, round 0 included."""
    differs: int | None = None
    """The first round that does not."""
    reason: str = ""


def replay(folder: RunFolder, loop: Loop) -> Replay:
    commits = {commit.round: commit for commit in folder.repo.log() if commit.round is not None}
    events = {event.round: event for event in folder.events()}
    total = max([*commits, *events], default=-1) + 1
    for number in range(total):
        if number not in commits or number not in events:
            if number == total - 1 and number in commits and folder.outcome() is None:
                return Replay(number)  # live or killed between the commit and the log line
            return Replay(number, number, f"it is missing from {'the log' if number in commits else 'the git trail'}")
        try:
            reason = _difference(folder, loop, commits[number], events[number])
        except RalphError as error:
            reason = str(error)
        if reason:
            return Replay(number, number, reason)
    return Replay(total)


def _difference(folder: RunFolder, loop: Loop, commit: Commit, event: Event) -> str | None:
    repo, name = folder.repo, round_folder(event.round)
    journal, after = JournalReader(folder.path / name), repo.files(commit.id)
    # A fork's early rounds were played under the settings of the run that it came from.
    info = load(after.get("run.json", b""), RunInfo, "run.json")
    played = loop.step(_Recorded(info, event.round, repo.files(commit.parent), journal))
    again = describe(played)
    if (again.verdict, again.score) != (event.verdict, event.score):
        recorded, found = (" ".join(filter(None, (r.verdict, r.score))) for r in (event, again))
        return f"it is recorded as {recorded}, but its replies give {found}"
    if f"\nRalph-Verdict: {event.verdict}\n" not in commit.message:
        return f"its commit does not carry the verdict {event.verdict}"
    for file, content in played.files.items():
        if redact_bytes(content) != after.get(file):
            return f"its replies do not give the {file} that was committed"
    for file, data in repo.files(commit.id, name).items():
        if (folder.read(f"{name}/{file}")) != data:
            return f"{name}/{file} was altered after the round was committed"
    return None


class _Recorded(BaseContext):
    """Answers from the journal. It makes no call and runs no command."""

    def __init__(self, info: RunInfo, number: int, files: Mapping[str, bytes], journal: JournalReader) -> None:
        super().__init__(info, number, files)
        self._journal = journal

    def reread(self, name: str) -> bytes | None:
        edited = self._saved(f"edited-{name}")
        return self.read(name) if edited is None else edited

    def effect(self, name: str, kind: type[T], act: Callable[[], T], key: str = "") -> T:
        if saved := self._journal.effect(name, kind):
            return saved.result
        raise _missing(name)

    def shell(
        self,
        command: str,
        cwd: Path,
        timeout: float | None = None,
        env: Mapping[str, str | None] | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> Finished:
        raise RalphError("the loop ran a command outside an effect, so there is no record of it")

    def save(self, name: str, content: str | bytes) -> None:
        """A replay writes nothing."""

    def say(self, message: str, *, warning: bool = False) -> None:
        """It was said when the round was played."""

    def check(self) -> None:
        """A replay has no limits."""

    def off_the_clock(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _typed_reply(self, name: str, ask: Ask[Any], complaint: str | None) -> Reply:
        return self._reply(name)

    def _work_reply(self, name: str, values: Mapping[str, Any], cwd: Path) -> Reply:
        return self._reply(name)

    def _saved(self, name: str) -> bytes | None:
        return self._journal.read(name)

    def _reply(self, name: str) -> Reply:
        if saved := self._journal.call(name):
            return saved[1]
        raise _missing(name)


def _missing(name: str) -> RalphError:
    return RalphError(f"its replies lead to the step {name}, which the journal does not hold")
