"""The one loop: reload, done?, limits?, step, record."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from ralph.engine.session import Session
from ralph.errors import RalphError, explain
from ralph.protocol import Context, Ending, Halt, Loop, Status, rules_version_of
from ralph.store.records import Outcome


@runtime_checkable
class SlowToFinish(Protocol):
    def seconds_to_finish(self, ctx: Context) -> float:
        """How much of the time box `finish` should be left with."""


@runtime_checkable
class WorksAhead(Protocol):
    def has_paid_work(self, ctx: Context) -> bool:
        """Whether the next round takes in what an earlier one has paid for.

        A spent budget does not keep such a round back, a note waits for a later one, and its error ends no run.
        """


def drive(loop: Loop, session: Session) -> Outcome:
    """Run rounds until the run ends, and record how it did."""
    try:
        ending = _run_rounds(loop, session)
    except Halt as halt:
        ending = halt.ending
    except (RalphError, OSError) as error:
        ending = _failed(error)
    try:
        return _finish(loop, session, ending)
    except (RalphError, OSError) as error:  # such as a full disk: the outcome cannot be stored, but is still told
        return session.outcome(_failed(error, ending), {})


def _run_rounds(loop: Loop, session: Session) -> Ending:
    while True:
        ctx = session.reload()
        if ctx.round and (reason := loop.done(ctx)):
            return Ending(Status.DONE, reason)
        if isinstance(loop, SlowToFinish):
            session.reserve(loop.seconds_to_finish(ctx))
        is_paid_for = isinstance(loop, WorksAhead) and loop.has_paid_work(ctx)
        if ending := session.limit(is_paid_for=is_paid_for):
            return ending
        played = loop.step(session.begin(ctx, is_paid_for=is_paid_for))
        session.record(ctx, played, rules_version_of(loop), is_paid_for=is_paid_for)


def _finish(loop: Loop, session: Session, ending: Ending) -> Outcome:
    ctx = session.closing()
    files: Mapping[str, str | bytes] = {}
    result: Mapping[str, Any] = {}
    try:
        with suppress(Halt):
            files = loop.finish(ctx, ending)
        result = loop.result(ctx.seeing(files))
    except RalphError as error:  # such as a state file that was edited and broken: the run must still get its outcome
        ending = _failed(error, ending)
        with suppress(RalphError):
            result = loop.result(ctx.seeing(session.last_played()))
    return session.end(ctx, ending, result, files)


def _failed(error: Exception, before: Ending | None = None) -> Ending:
    """The first failure is the one to tell."""
    return before if before and before.status == Status.FAILED else Ending(Status.FAILED, explain(error))
