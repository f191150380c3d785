"""A thread that keeps a live run in touch with other terminals: it publishes the run's state and hears `stop --now`."""

import contextlib
import threading
import time
from collections.abc import Callable

from ralph.engine.clock import Clock
from ralph.protocol import Ending, Status
from ralph.store.checkpoints import Checkpoints
from ralph.store.records import Live, dump
from ralph.system.files import write_atomic

STOPPED = Ending(Status.STOPPED, "stopped by `ralph stop`")

_BEAT = 0.1
_INDEX_EVERY = 2.0


class Heartbeat:
    def __init__(self, checkpoints: Checkpoints, clock: Clock, live: Callable[[], Live]) -> None:
        self._checkpoints, self._clock, self._live = checkpoints, clock, live
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._publish()
        self._thread.start()

    def end(self) -> None:
        self._over.set()
        self._thread.join()

    def _publish(self) -> None:
        with contextlib.suppress(OSError):  # a full disk or a deleted folder is for the round to report
            write_atomic(self._checkpoints.folder.live_file, dump(self._live()))

    def _beat(self) -> None:
        indexed = time.monotonic()
        while not self._over.wait(_BEAT):
            with contextlib.suppress(OSError):
                request, flights = self._checkpoints.folder.stop_request(), self._clock.flights.copy().values()
                # A round that is only waiting out an outage may not finish for hours.
                if request == "now" or (request and flights and all(flight.waiting_until for flight in flights)):
                    self._clock.halt(STOPPED)
            self._publish()
            if time.monotonic() - indexed > _INDEX_EVERY:
                self._checkpoints.refresh_index()
                indexed = time.monotonic()
