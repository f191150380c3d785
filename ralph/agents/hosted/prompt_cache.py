"""When a call uses Anthropic's prompt cache.

A write costs a quarter more than plain input, so a call writes only when another is already waiting to read. An entry
can be read once the writer's reply has begun, and only under the same enforced schema. So roles with different schemas
can share one only by leaving theirs to the prompt.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from ralph.agents.schema import Schema
from ralph.protocol import Request

LIFETIME = 280.0
"""Seconds from the last use. The server's is 300, and reading an entry that has expired writes it again."""
GATHERING = 0.5
"""How many seconds one of several parallel calls waits for another with the same prefix."""
_SHORTEST = 2000  # bytes: about the 512 tokens below which no model caches
_OPENING = 500


@dataclass(frozen=True)
class CachePlan:
    """How to send one call."""

    schema: Schema | None
    """For the server to enforce."""
    cached: int = 0
    """How many leading characters to mark for the cache."""
    began: Callable[[bool], None] = lambda _: None
    """To be told, as soon as the reply counts its input, whether any of that is cached."""


@dataclass(eq=False)
class _Entry:
    prefix: str
    schema: Schema | None
    used: float = field(default_factory=time.time)
    stored: bool = False
    wanted_by_another_role: bool = False
    joined: threading.Event = field(default_factory=threading.Event)
    settled: threading.Event = field(default_factory=threading.Event)
    """The writer's reply has begun, or never will."""

    @property
    def live(self) -> bool:
        return self.stored and time.time() - self.used < LIFETIME


class PromptCache:
    """What one back end knows of the server's cache."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._entries: list[_Entry] = []
        self._too_short = _SHORTEST
        self._openings: dict[str, str] = {}
        self._last_written: dict[str, _Entry] = {}
        self._unenforced_roles: set[str] = set()
        self._always_enforce = False

    @contextmanager
    def plan(self, request: Request, schema: Schema | None) -> Iterator[CachePlan]:
        """May wait, for a small part of the call's time. Whatever becomes of the writer, the others go on."""
        prefix, patience = request.prompt[: request.shared], request.timeout / 10
        entry, is_writer = self._join(request, prefix, schema)
        if entry and is_writer:
            try:
                _wait(entry.joined, min(GATHERING, patience), request)
                if self._commit(request, entry):
                    yield CachePlan(entry.schema, len(prefix), partial(self._began, entry))
                    return
            finally:
                entry.settled.set()
        elif entry:
            _wait(entry.settled, patience, request)
        yield self._read(request, prefix, schema)

    def _join(self, request: Request, prefix: str, schema: Schema | None) -> tuple[_Entry | None, bool]:
        """The entry for just this prefix, and whether it is new."""
        with self._mutex:
            self._observe(request, prefix)
            self._entries = [entry for entry in self._entries if entry.live or not entry.settled.is_set()]
            for entry in self._entries:
                if entry.prefix == prefix and self._suits(entry, schema):
                    entry.joined.set()
                    return entry, False
            # The API refuses a block of nothing but white space.
            splits = prefix.strip() and request.prompt[len(prefix) :].strip()
            if not (request.parallel and splits and len(prefix.encode()) > self._too_short):
                return None, False
            self._entries.append(entry := _Entry(prefix, None if self._is_for_other_roles(request.role) else schema))
            return entry, True

    def _observe(self, request: Request, prefix: str) -> None:
        self._openings[request.role] = prefix[:_OPENING]
        self._always_enforce |= request.retry and request.role in self._unenforced_roles
        for role, entry in self._last_written.items():
            entry.wanted_by_another_role |= role != request.role and entry.prefix == prefix

    def _is_for_other_roles(self, role: str) -> bool:
        """As the role's last entry was. Its first is taken to be, if another role's prompt opens the same way."""
        if self._always_enforce:
            return False
        if last := self._last_written.get(role):
            return last.wanted_by_another_role
        return list(self._openings.values()).count(self._openings[role]) > 1

    def _suits(self, entry: _Entry, schema: Schema | None) -> bool:
        return entry.schema == schema or (entry.schema is None and not self._always_enforce)

    def _commit(self, request: Request, entry: _Entry) -> bool:
        with self._mutex:
            if not entry.joined.is_set():
                self._entries.remove(entry)
                return False
            self._last_written[request.role] = entry
            self._use(request, entry)
            return True

    def _began(self, entry: _Entry, stored: bool) -> None:
        entry.stored = stored
        if not stored:  # the model's minimum is higher, or the server has no cache
            self._too_short = max(self._too_short, len(entry.prefix.encode()))
        entry.settled.set()

    def _read(self, request: Request, prefix: str, schema: Schema | None) -> CachePlan:
        """From the longest entry that the call starts with, if there is one."""
        with self._mutex:
            found = [e for e in self._entries if e.live and prefix.startswith(e.prefix) and self._suits(e, schema)]
            entry = max(found, key=lambda one: len(one.prefix), default=None)
            if not (entry and request.prompt[len(entry.prefix) :].strip()):
                return CachePlan(schema)
            self._use(request, entry)
            return CachePlan(entry.schema, len(entry.prefix))

    def _use(self, request: Request, entry: _Entry) -> None:
        entry.used = time.time()
        if entry.schema is None:
            self._unenforced_roles.add(request.role)


def _wait(event: threading.Event, seconds: float, request: Request) -> None:
    deadline = time.monotonic() + seconds
    while not (event.wait(0.02) or request.cancelled() or time.monotonic() >= deadline):
        pass
