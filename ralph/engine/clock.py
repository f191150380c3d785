"""The run's clock, the reasons to end it at once, and the list of what is in flight."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from ralph.engine import signals
from ralph.protocol import Ending, Halt, Status
from ralph.store.records import Flight
from ralph.system.durations import format_duration

MOST_RESERVED = 0.1
"""The share of the time box that a loop may keep for its last steps."""


def out_of_time(time_box: float) -> Ending:
    return Ending(Status.LIMIT, f"reached --time-box {format_duration(time_box)}")


class Clock:
    def __init__(self, time_box: float, elapsed: float) -> None:
        self.family = os.urandom(8).hex()
        """The mark on this session's child processes."""
        self.flights: dict[str, Flight] = {}
        self._time_box, self._reserved = time_box, 0.0
        self._origin = time.monotonic() - elapsed
        self._paused_at: float | None = None
        self._ending: Ending | None = None

    @property
    def elapsed(self) -> float:
        return (self._paused_at or time.monotonic()) - self._origin

    @property
    def left(self) -> float:
        return self._time_box - self._reserved - self.elapsed

    def halt(self, ending: Ending) -> None:
        self._ending = self._ending or ending

    def ending(self) -> Ending | None:
        """Why everything in flight must end now, if so."""
        if stopped := signals.ending():
            self.halt(stopped)
        if self.left <= 0:
            self.halt(out_of_time(self._time_box))
        return self._ending

    def reserve(self, seconds: float) -> None:
        """Keep back so much of the time box, within bounds. With 0, a run that is out of time gets it to spend."""
        self._reserved = min(seconds, MOST_RESERVED * self._time_box)
        if self._ending == out_of_time(self._time_box) and self.left > 0:
            self._ending = None

    def cancelled(self) -> bool:
        return self.ending() is not None

    def check(self) -> None:
        if ending := self.ending():
            raise Halt(ending)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (rest := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(rest, 0.05))

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = started = time.monotonic()
        try:
            yield
        finally:
            self._origin += time.monotonic() - started
            self._paused_at = None

    @contextmanager
    def flight(self, name: str) -> Iterator[None]:
        self.flights[name] = Flight(name=name, since=time.time())
        try:
            yield
        finally:
            self.flights.pop(name, None)

    def update(self, name: str, activity: str, waiting_until: float | None = None) -> None:
        if flight := self.flights.get(name):
            self.flights[name] = msgspec.structs.replace(flight, activity=activity, waiting_until=waiting_until)
