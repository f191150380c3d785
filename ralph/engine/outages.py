"""Which back ends are unavailable, and until when. All calls of a run share this, so that they back off together."""

import math
import random
import threading
import time
from dataclasses import dataclass

from ralph.agents.backend import Backend, UnreachableError
from ralph.errors import OutageError
from ralph.system.redaction import redact
from ralph.system.text import one_line

_LONGEST_BACK_OFF = 300.0
_LONGEST_WAIT = 400 * 86400.0


@dataclass(frozen=True)
class Outage:
    """Times are seconds since the epoch, as stated resets are."""

    why: str
    since: float
    until: float
    tries: int
    never_reached: bool


class Outages:
    def __init__(self) -> None:
        self._out: dict[Backend, Outage] = {}
        self._reached: set[Backend] = set()
        self._mutex = threading.Lock()

    def of(self, backend: Backend) -> Outage | None:
        """The outage that holds now, if any."""
        outage = self._out.get(backend)
        return outage if outage and outage.until > time.time() else None

    def answered(self, backend: Backend, started: float) -> None:
        with self._mutex:
            self._reached.add(backend)
            if backend in self._out and self._out[backend].since <= started:
                del self._out[backend]

    def failed(self, backend: Backend, error: OutageError, started: float) -> Outage | None:
        """Note a call that met an outage. Returns it if it is news, and not one that a parallel call has just met."""
        now = time.time()
        stated = min(error.reset_at, now + _LONGEST_WAIT) if error.reset_at and not math.isnan(error.reset_at) else 0
        with self._mutex:
            if not isinstance(error, UnreachableError):
                self._reached.add(backend)
            last = self._out.get(backend)
            if last and last.since > started and stated <= last.until:
                return None
            tries = last.tries + (last.since <= started) if last else 1
            # The jitter keeps runs that share a key from all coming back in the same instant.
            if stated > now:
                until = stated + random.uniform(0, 0.5)
            else:
                until = now + min(2.0 ** min(tries - 1, 20), _LONGEST_BACK_OFF) * random.uniform(0.5, 1)
            why = one_line(redact(str(error)), 400).rstrip(".")
            self._out[backend] = outage = Outage(why, now, until, tries, backend not in self._reached)
            return None if last and last.since > started and until - last.until < 2 else outage
