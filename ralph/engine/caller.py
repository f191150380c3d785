"""One call to an agent, with the one retry policy: deadlines, outages and the fallback."""

import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass, field, replace

from ralph.agents.backend import BYTES_PER_TOKEN, Backend, timeout_message, usage_of
from ralph.agents.roles import RoleAgents
from ralph.engine.budget import Budget
from ralph.engine.clock import Clock
from ralph.engine.outages import Outage, Outages
from ralph.engine.progress import Progress
from ralph.errors import AgentError, FatalAgentError, OutageError
from ralph.protocol import Ending, Halt, Reply, Request, Status, Usage
from ralph.system.durations import format_duration
from ralph.system.redaction import redact
from ralph.system.text import MB, clip, encodable, one_line

# How long a back end gets to end its child processes, before its thread is left behind.
_GRACE = 0.8
# A server that has never answered gets about ten seconds, in case it is still starting.
_TRIES_TO_REACH = 5

RecordUnused = Callable[[str, Reply], None]
"""Counts and records a reply that was paid for but is not returned, with the name of its agent."""


@dataclass(frozen=True)
class Caller:
    agents: RoleAgents
    clock: Clock
    budget: Budget
    progress: Progress
    _outages: Outages = field(default_factory=Outages, init=False)
    _warned: dict[str, object] = field(default_factory=dict, init=False)

    def call(self, name: str, request: Request, record_unused: RecordUnused) -> tuple[str, Reply]:
        """Who answered, and the reply. A failed call is a flawed reply; what ends the run is raised."""
        choices = self.agents.playing(request.role)
        request = replace(request, family=self.clock.family, activity=lambda text: self._activity(name, text))
        with self.clock.flight(name):
            while True:
                backend, started = self._available(name, choices), time.time()
                try:
                    with backend.turn(request, self.clock.check):
                        reply = self._attempt(backend, request)
                except (OutageError, FatalAgentError) as error:
                    if _is_paid(usage := self.agents.prices.apply(backend, usage_of(error))):
                        record_unused(backend.name, Reply(encodable(str(error)), usage, "failed"))
                    self.clock.check()
                    if not isinstance(error, OutageError):
                        raise
                    if news := self._outages.failed(backend, error, started):
                        self._announce(backend, news, choices)
                    continue
                self._outages.answered(backend, started)
                # Ended by us: no fault of the agent's, so a resume asks again.
                if reply.flaw and self.clock.cancelled():
                    if _is_paid(reply.usage):
                        record_unused(backend.name, reply)
                    self.clock.check()
                return backend.name, reply

    def _available(self, name: str, choices: list[Backend]) -> Backend:
        """The first that has no outage. Waits until there is one."""
        while True:
            self.clock.check()
            if spent := self.budget.spent():
                raise Halt(spent)
            out: dict[Backend, Outage] = {}
            for backend in choices:
                if not (outage := self._outages.of(backend)):
                    self.clock.update(name, "")
                    return backend
                out[backend] = outage
            backend, outage = min(out.items(), key=lambda item: item[1].until)
            too_late = outage.until - time.time() >= self.clock.left
            if all(one.never_reached and (too_late or one.tries >= _TRIES_TO_REACH) for one in out.values()):
                raise FatalAgentError(f"{choices[0].name} never answered: {out[choices[0]].why}.")
            if too_late:
                when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(outage.until + 1))
                reason = f"{backend.name} is unavailable ({outage.why}), and waiting would exceed --time-box"
                raise Halt(Ending(Status.LIMIT, f"{reason}; resume after {when}"))
            self.clock.update(name, outage.why, outage.until)
            # In slices, by the wall clock: a laptop may sleep through the reset.
            self.clock.sleep(min(outage.until - time.time(), 1))

    def _announce(self, backend: Backend, outage: Outage, choices: list[Backend]) -> None:
        wait = max(outage.until - time.time(), 0)
        spare = next((other for other in choices if not self._outages.of(other) and other is not backend), None)
        problem = f"{backend.name} is unavailable ({outage.why})."
        if spare:
            self.progress.message(f"{problem} {spare.name} takes over.")
        elif wait < self.clock.left and not (outage.never_reached and outage.tries >= _TRIES_TO_REACH):
            self.progress.message(f"{problem} Trying again in {format_duration(wait)}.")

    def _attempt(self, backend: Backend, request: Request) -> Reply:
        started = time.monotonic()
        try:
            reply = self._within_deadline(backend, request)
        except (OutageError, FatalAgentError):
            raise
        except AgentError as error:
            reply = Reply(str(error), usage_of(error), "failed")
        # A call that failed by itself has cost nothing. One that ran until it was ended has.
        ran = reply.flaw != "failed" or self.clock.cancelled() or time.monotonic() - started >= request.timeout
        usage = self._for_the_budget(backend, request, reply) if ran else reply.usage
        text = redact(encodable(reply.text))
        too_long = request.schema is not None and len(text.encode()) > MB
        flaw = reply.flaw or ("cut-off" if too_long else None)
        return replace(reply, text=clip(text), usage=self.agents.prices.apply(backend, usage), flaw=flaw)

    def _for_the_budget(self, backend: Backend, request: Request, reply: Reply) -> Usage:
        """The reply's usage. Where a budget cannot count it, an estimate replaces it, or the run must end."""
        usage = self.agents.prices.apply(backend, reply.usage)
        if not (flag := self.budget.cannot_count(usage)):
            return usage
        if request.schema is not None and not usage.tokens:
            sizes = (len(text.encode(errors="replace")) for text in (request.prompt, reply.text + reply.transcript))
            read, written = (size // BYTES_PER_TOKEN + 1 for size in sizes)
            usage = self.agents.prices.apply(backend, Usage(read, written, usage.cost_usd, estimated=True))
            if not self.budget.cannot_count(usage):
                self._warn(
                    f"{backend.name} reported no usage for a call, so {flag} estimates it from the text's length."
                )
                return usage
        if reply.flaw:
            self._warn(f"A call to {backend.name} ended without its usage, so {flag} does not count it.")
        else:
            self.budget.lose_count(f"{flag} cannot be enforced, since {backend.name} did not report what a call used")
        return reply.usage

    def _within_deadline(self, backend: Backend, request: Request) -> Reply:
        """In a thread, since a client library that blocks cannot be interrupted."""
        given_up = threading.Event()
        request = replace(request, cancelled=lambda: given_up.is_set() or self.clock.cancelled())
        result: list[Reply | BaseException] = []

        def work() -> None:
            try:
                result.append(backend.call(request))
            except BaseException as error:
                result.append(error)

        thread = threading.Thread(target=copy_context().run, args=[work], daemon=True)
        thread.start()
        deadline = time.monotonic() + request.timeout
        while thread.is_alive() and time.monotonic() < deadline and not self.clock.cancelled():
            thread.join(0.05)
        late = thread.is_alive()
        given_up.set()
        thread.join(_GRACE)
        if not result:
            raise AgentError(timeout_message(request))
        if isinstance(reply := result[0], BaseException):
            raise reply
        if late and reply.flaw == "cut-off":  # by the deadline, so asking again would only take as long
            return replace(
                reply, text=timeout_message(request), flaw="failed", transcript=reply.transcript + reply.text
            )
        return reply

    def _warn(self, message: str) -> None:
        mine = object()
        if self._warned.setdefault(message, mine) is mine:  # once, also among parallel calls
            self.progress.message(redact(message), warning=True)

    def _activity(self, name: str, text: str) -> None:
        if line := one_line(redact(text)[:400], 200):
            self.clock.update(name, line)
            self.progress.activity(name, line)


def _is_paid(usage: Usage) -> bool:
    return bool(usage.tokens or usage.cost_usd)
