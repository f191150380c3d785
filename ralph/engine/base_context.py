"""What a live round and a replayed one have in common: typed calls with their looks, fan-out and seeded choices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import msgspec

from ralph.agents.replies import flaw_of, read_reply
from ralph.engine.looking import FIRST_ROOM, MOST_LOOKS, SMALL_ROOM, Turn, looks_in, size_of, too_many
from ralph.looks import Looking, Seen
from ralph.protocol import Ask, Context, Failure, Reply
from ralph.store.records import RunInfo
from ralph.system.process import Finished
from ralph.system.threads import run_parallel

T = TypeVar("T")

FAN_OUT = 32
NOTE = "note.md"


class _Exit(msgspec.Struct, frozen=True):
    """A command's record. Its output is saved next to it as plain text."""

    command: str
    code: int
    seconds: float
    timed_out: bool
    clipped: bool


class BaseContext(Context, ABC):
    def __init__(self, info: RunInfo, number: int, files: Mapping[str, bytes]) -> None:
        self._info, self._number, self._files = info, number, files

    @property
    def run(self) -> str:
        return self._info.id

    @property
    def round(self) -> int:
        return self._number

    @property
    def note(self) -> str:
        return (self._saved(NOTE) or b"").decode(errors="replace")

    def read(self, name: str) -> bytes | None:
        return self._files.get(name)

    def random(self, label: str) -> Random:
        return Random(f"{self._info.seed}/{self._number}/{label}")

    def ask(self, ask: Ask[T]) -> T | Failure:
        name = "-".join(filter(None, (ask.role, ask.label, str(ask.slot))))
        name, turn, reply = self._after_looks(name, ask)
        value = read_reply(reply, ask)
        if isinstance(value, Failure) and value.kind in ("invalid", "cut-off"):
            value = read_reply(self._typed_reply(f"{name}-again", ask, Turn(value.message, room=turn.room)), ask)
        return value

    def _after_looks(self, first: str, ask: Ask[Any]) -> tuple[str, Turn, Reply]:
        """The first reply that does not ask to look, with the name and the turn of its call."""
        looking = ask.looking or Looking()
        name, turn = first, Turn(looks_left=looking.turns)
        if requested := msgspec.to_builtins(list(looking.first)):
            act = partial(self._look, requested, ask, Turn(room=FIRST_ROOM))
            looking.seen.extend(self.effect(f"{name}-first-looks", list[Seen], act, key=repr(requested)))
        while True:
            reply = self._typed_reply(name, ask, turn)
            # Few back ends state their context, and not all name an overflow as one.
            if reply.flaw == "failed" and min(size_of(looking.seen), turn.room) > SMALL_ROOM:
                name, turn = f"{name}-shorter", replace(turn, room=SMALL_ROOM)
                continue
            if not (requested := looks_in(reply) if turn.looks_left else []):
                return name, turn, reply
            act = partial(self._look, requested[:MOST_LOOKS], ask, turn)
            looking.seen.extend(
                [*self.effect(f"{name}-looks", list[Seen], act, key=repr(requested)), *too_many(requested)]
            )
            turn = replace(turn, looks_left=turn.looks_left - 1)
            name = f"{first}-turn{looking.turns - turn.looks_left + 1}"

    def work(self, values: Mapping[str, Any], cwd: Path, *, role: str = "work", slot: int = 1) -> Reply | Failure:
        reply = self._work_reply(f"{role}-{slot}", role, slot, values, cwd)
        return flaw_of(reply) or reply

    def command(self, name: str, command: str, cwd: Path, timeout: float | None = None) -> Finished:
        def act() -> _Exit:
            done = self.shell(command, cwd, timeout)
            self.save(f"{name}.output.txt", done.stdout)
            return _Exit(command, done.code, round(done.seconds, 3), done.timed_out, done.clipped)

        end = self.effect(name, _Exit, act, key=command)
        output = (self._saved(f"{name}.output.txt") or b"").decode(errors="replace")
        return Finished(end.code, output, "", end.seconds, end.timed_out, end.clipped)

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Every job that has started runs to its end before an error is raised, so no paid reply is dropped."""
        return [jobs[0]()] if len(jobs) == 1 else run_parallel(jobs, FAN_OUT)

    @abstractmethod
    def _typed_reply(self, name: str, ask: Ask[Any], turn: Turn) -> Reply: ...

    @abstractmethod
    def _look(self, requested: Sequence[Any], ask: Ask[Any], turn: Turn) -> list[Seen]: ...

    @abstractmethod
    def _work_reply(self, name: str, role: str, slot: int, values: Mapping[str, Any], cwd: Path) -> Reply: ...

    @abstractmethod
    def _saved(self, name: str) -> bytes | None: ...
