"""Reading a run folder, live or ended, and leaving messages for the ralph that runs in it."""

import json
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from ralph.errors import RalphError, UsageError
from ralph.store import records
from ralph.store.moves import Move
from ralph.store.records import CallRecord, Event, Live, Outcome, Resumed, RoundRecord, RunInfo, load
from ralph.store.repo import Commit, Repo
from ralph.system.files import Lock, is_locked, read_if_there, write_atomic
from ralph.system.redaction import redact
from ralph.system.text import encodable

T = TypeVar("T")


def ending_stem(next_round: int) -> str:
    """How the journals of the steps that ended a run before this round are named, up to the count of resumes."""
    return f"endings/{next_round:04d}-"


def round_folder(number: int) -> str:
    return f"rounds/{number:04d}"


def refuse_newer(data: bytes, known: int, what: str) -> None:
    """Damage is left for the reader of `data` to report."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if (version := json.loads(data)["format"]) > known:
            raise UsageError(f"{what} has format {version}, and this ralph reads up to {known}. Upgrade ralph.")


class Stoppable:
    """A run or a batch: one process at a time runs it, and others can ask that one to stop."""

    private: Path
    """Holds locks and messages between processes."""

    def take_lock(self, owner: str = "") -> Lock:
        """Raises `LockHeldError` while another ralph has it."""
        lock = Lock(self.private / "lock", owner)
        (self.private / "stop").unlink(missing_ok=True)  # it was meant for an earlier ralph
        return lock

    def is_live(self) -> bool:
        return is_locked(self.private / "lock")

    def request_stop(self, *, now: bool) -> None:
        """A request to stop now is never downgraded."""
        write_atomic(self.private / "stop", b"now" if now or self.stop_request() == "now" else b"round")

    def stop_request(self) -> str:
        """`now`, `round` or nothing."""
        return (read_if_there(self.private / "stop") or b"").decode(errors="replace")


class RunFolder(Stoppable):
    """One run on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.repo = Repo(path / ".git")
        self.private = path / ".git" / "ralph"
        self.live_file = self.private / "live.json"

    @cached_property
    def info(self) -> RunInfo:
        source = self.path / records.RUN
        data = read_if_there(source)
        if data is None:
            raise UsageError(f"{self.path} is not a run folder: it has no {records.RUN}. See `ralph status` for runs.")
        refuse_newer(data, records.FORMAT, f"Run {self.path.name}")
        return load(data, RunInfo, source)

    @cached_property
    def move(self) -> Move:
        is_in_a_home = self.path.parent.name == "runs"
        return Move.of(self.info.home, self.info.cwd, self.path.parent.parent) if is_in_a_home else Move()

    @property
    def cwd(self) -> Path:
        """Where ralph was started."""
        return Path(self.move.follow(self.info.cwd)) if self.info.cwd else Path.cwd()

    def settings(self, kind: type[T]) -> T:
        """The loop's own settings."""
        return load(msgspec.json.encode(self.info.settings), kind, self.path / records.RUN)

    def current(self) -> Resumed:
        """The limits and agents in force."""
        if data := self.read(records.RESUMED):
            return load(data, Resumed, self.path / records.RESUMED)
        return Resumed(limits=self.info.limits, agents=self.info.agents, lessons=self.info.lessons)

    def read(self, name: str) -> bytes | None:
        return read_if_there(self.path / name)

    def events(self) -> list[Event]:
        """The recorded rounds, from round 0. A torn last line is not one."""
        whole = (self.read(records.EVENTS) or b"").split(b"\n")[:-1]
        source = self.path / records.EVENTS
        return [load(line, Event, f"{source}, line {n}") for n, line in enumerate(whole, 1) if line.strip()]

    def outcome(self) -> Outcome | None:
        data = self.read(records.OUTCOME)
        if data is None:
            return None
        return msgspec.structs.replace(load(data, Outcome, self.path / records.OUTCOME), dir=str(self.path))

    def round(self, number: int) -> RoundRecord | None:
        name = f"{round_folder(number)}/{records.ROUND}"
        data = self.read(name)
        return load(data, RoundRecord, self.path / name) if data else None

    def rules_version(self) -> int:
        """The latest version of the loop's rules that has played the run."""
        try:
            last = self.round(len(self.events()) - 1)
        except RalphError:  # a resume repairs a damaged log, and a replay reports it
            last = None
        return max(self.info.rules_version, last.rules_version if last else 0)

    def calls(self, folder: str) -> dict[str, CallRecord]:
        """The calls saved in a folder such as `rounds/0003`, by name."""
        paths = sorted((self.path / folder).glob("*.call.json"))
        return {path.name.removesuffix(".call.json"): load(path.read_bytes(), CallRecord, path) for path in paths}

    def commit_of(self, number: int) -> Commit:
        for commit in self.repo.log():
            if commit.round == number:
                return commit
        last = len(self.events()) - 1
        raise UsageError(f"Run {self.info.id} has no round {number}. Its rounds are 0 to {last}; see `ralph log`.")

    def elapsed(self) -> float:
        """The time that the run has used, however it last ended."""
        ended, marks = self.outcome(), filter(None, (self.current(), self.live(), *self.events()[-1:]))
        return max(ended.seconds if ended else 0, *(mark.elapsed for mark in marks))

    def state(self) -> str:
        """`running`, the status that it ended with, `interrupted` when its ralph died, or `ready` to be resumed."""
        if self.is_live():
            return "running"
        if outcome := self.outcome():
            return outcome.status.value
        return "ready" if self.read(records.RESUMED) and not self.live() else "interrupted"

    def live(self) -> Live | None:
        """What its ralph last published. It stays behind when that ralph is killed."""
        data = read_if_there(self.live_file)
        try:
            return load(data, Live, self.live_file) if data else None
        except RalphError:
            return None

    def leave_note(self, text: str) -> None:
        self.private.mkdir(exist_ok=True)
        write_atomic(self.private / f"note-{time.time_ns()}", redact(encodable(text)).encode())

    def notes(self) -> list[Path]:
        return sorted(self.private.glob("note-*"))
