"""Replay: run each recorded round again from its journal alone, and compare."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from ralph.engine.base_context import BaseContext
from ralph.engine.looking import Turn
from ralph.engine.recording import describe
from ralph.errors import RalphError
from ralph.protocol import Ask, Loop, Reply, Round, rules_version_of
from ralph.store import records
from ralph.store.folder import RunFolder, round_folder
from ralph.store.journal import JournalReader
from ralph.store.records import Event, RoundRecord, RunInfo, load
from ralph.store.repo import Commit
from ralph.system.redaction import redact_bytes

T = TypeVar("T")


@dataclass
class Replay:
    rounds: int = 0
    """How many rounds agreed, round 0 included."""
    differs: int | None = None
    """The first round that does not."""
    reason: str = ""
    older: list[int] = field(default_factory=list)
    """Rounds that older rules played. Their scores and state files are not compared."""
    not_played: dict[int, str] = field(default_factory=dict)
    """Those of them whose verdict cannot be recomputed, each with the step of today's that its journal lacks."""


class _MissingStep(RalphError):
    def __init__(self, name: str) -> None:
        super().__init__(f"its replies lead to the step {name}, which the journal does not hold")
        self.name = name


def replay(folder: RunFolder, loop: Loop) -> Replay:
    commits = {commit.round: commit for commit in folder.repo.log() if commit.round is not None}
    events = {event.round: event for event in folder.events()}
    total, found = max([*commits, *events], default=-1) + 1, Replay()
    for number in range(total):
        if number in commits and number in events:
            try:
                reason = _difference(folder, loop, commits[number], events[number], found)
            except RalphError as error:
                reason = str(error)
        elif number == total - 1 and number in commits and folder.outcome() is None:
            break  # live or killed between the commit and the log line
        else:
            reason = f"it is missing from {'the log' if number in commits else 'the git checkpoints'}"
        if reason:
            return replace(found, differs=number, reason=reason)
        found.rounds += 1
    return found


def _difference(folder: RunFolder, loop: Loop, commit: Commit, event: Event, found: Replay) -> str | None:
    """What is wrong with a round, if anything. What cannot be compared is noted in `found`."""
    repo, name = folder.repo, round_folder(event.round)
    journal, after = repo.files(commit.id, name), repo.files(commit.id)
    record = load(journal.get(records.ROUND, b""), RoundRecord, f"{name}/{records.ROUND}")
    if older := record.rules_version < rules_version_of(loop):
        found.older.append(event.round)
    # A fork's early rounds were played under the settings of the run that it came from.
    info = load(after.get(records.RUN, b""), RunInfo, records.RUN)
    try:
        played = loop.step(_Recorded(info, event.round, repo.files(commit.parent), JournalReader(folder.path / name)))
    except _MissingStep as missing:
        if not older:
            raise
        found.not_played[event.round], played = missing.name, Round(record.verdict, record.summary)
    if older:
        played = replace(played, score=record.score, files={})
    again = describe(played, record.rules_version)
    if (again.verdict, again.score) != (event.verdict, event.score):
        recorded, given = (" ".join(filter(None, (r.verdict, r.score))) for r in (event, again))
        return f"it is recorded as {recorded}, but its replies give {given}"
    if f"\nRalph-Verdict: {event.verdict}\n" not in commit.message:
        return f"its commit does not carry the verdict {event.verdict}"
    for file, content in played.files.items():
        if redact_bytes(content) != after.get(file):
            return f"its replies do not give the {file} that was committed"
    for file, data in journal.items():
        if folder.read(f"{name}/{file}") != data:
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
        raise _MissingStep(name)

    def shell(self, *_: Any, **__: Any) -> NoReturn:
        raise RalphError("the loop ran a command outside an effect, so there is no record of it")

    def save(self, name: str, content: str | bytes) -> None:
        """A replay writes nothing."""

    def say(self, message: str, *, warning: bool = False) -> None:
        """It was said when the round was played."""

    def check(self) -> None:
        """A replay has no limits."""

    def off_the_clock(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _typed_reply(self, name: str, ask: Ask[Any], turn: Turn) -> Reply:
        return self._reply(name)

    def _look(self, *_: Any) -> NoReturn:
        raise AssertionError("a replay does no effect")

    def _work_reply(self, name: str, role: str, slot: int, values: Mapping[str, Any], cwd: Path) -> Reply:
        return self._reply(name)

    def _saved(self, name: str) -> bytes | None:
        return self._journal.read(name)

    def _reply(self, name: str) -> Reply:
        if saved := self._journal.call(name):
            return saved[1]
        raise _MissingStep(name)
