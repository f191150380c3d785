"""One call to an agent, with the one retry policy: deadlines, outages and the fallback."""

import random
import threading
import time
from dataclasses import dataclass, replace

from ralph.agents.backend import Backend
from ralph.agents.cast import Cast
from ralph.engine.meter import Meter
from ralph.engine.progress import Progress
from ralph.engine.watch import Watch
from ralph.errors import AgentError, FatalAgentError, OutageError
from ralph.protocol import Ending, Halt, Reply, Request, Status
from ralph.system.durations import format_duration
from ralph.system.redaction import redact
from ralph.system.text import MB, clip, encodable, one_line

# How long a back end gets to end its child processes, before its thread is left behind.
_GRACE = 0.8
_LONGEST_BACK_OFF = 300.0


@dataclass(frozen=True)
class Caller:
    cast: Cast
    watch: Watch
    meter: Meter
    progress: Progress

    def call(self, name: str, request: Request) -> tuple[str, Reply]:
        """Who answered, and the reply. A failed call is a flawed reply; what ends the run is raised."""
        backend = self.cast.roles[request.role]
        request = replace(request, family=self.watch.family, activity=lambda text: self._activity(name, text))
        with self.watch.flight(name):
            outages = 0
            while True:
                try:
                    return backend.name, self._attempt(name, backend, request)
                except OutageError as outage:
                    outages += 1
                    self._wait(name, backend, outage, outages)

    def _attempt(self, name: str, backend: Backend, request: Request) -> Reply:
        self.watch.check()
        if spent := self.meter.spent():
            raise Halt(spent)
        self.progress.calling(request.round, name, backend.name)
        try:
            reply = self._within_deadline(backend, request)
        except (OutageError, FatalAgentError):
            self.watch.check()
            raise
        except AgentError as error:
            reply = Reply(str(error), flaw="failed")
        if reply.flaw:
            self.watch.check()  # ended by us: no fault of the agent's, so a resume asks again
        text = redact(encodable(reply.text))
        too_long = request.schema is not None and len(text.encode()) > MB
        return replace(reply, text=clip(text), flaw=reply.flaw or ("cut-off" if too_long else None))

    def _within_deadline(self, backend: Backend, request: Request) -> Reply:
        """In a thread, since a client library that blocks cannot be interrupted."""
        given_up = threading.Event()
        request = replace(request, cancelled=lambda: given_up.is_set() or self.watch.cancelled())
        result: list[Reply | BaseException] = []

        def work() -> None:
            try:
                result.append(backend.call(request))
            except BaseException as error:
                result.append(error)

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        deadline = time.monotonic() + request.timeout
        while thread.is_alive() and time.monotonic() < deadline and not self.watch.cancelled():
            thread.join(0.05)
        given_up.set()
        thread.join(_GRACE)
        if not result:
            raise AgentError(f"the call timed out after {format_duration(request.timeout)}; see --call-timeout")
        if isinstance(result[0], BaseException):
            raise result[0]
        return result[0]

    def _wait(self, name: str, backend: Backend, outage: OutageError, outages: int) -> None:
        back_off = min(2.0 ** min(outages - 1, 20), _LONGEST_BACK_OFF) * random.uniform(0.5, 1)
        wait = max(back_off, (outage.reset_at or 0) - time.time())
        until, why = time.time() + wait, one_line(redact(str(outage)), 200)
        if wait >= self.watch.left:
            when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(until))
            raise Halt(Ending(Status.LIMIT, f"{backend.name} is out ({why}) past the time box; resume after {when}"))
        self.progress.message(f"{backend.name} is out ({why}). Trying again in {format_duration(wait)}.")
        self.watch.update(name, why, until)
        self.watch.sleep(wait)
        self.watch.update(name, "")

    def _activity(self, name: str, text: str) -> None:
        if line := one_line(redact(text)[:400], 200):
            self.watch.update(name, line)
            self.progress.activity(name, line)
