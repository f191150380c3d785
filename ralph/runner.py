"""The one loop: reload, done?, limits?, step, record."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ralph.engine.session import Session
from ralph.errors import RalphError, explain
from ralph.protocol import Ending, Halt, Loop, Status
from ralph.store.records import Outcome


def drive(loop: Loop, session: Session) -> Outcome:
    """Play rounds until the run ends, and record how it did."""
    try:
        ending = _play(loop, session)
    except Halt as halt:
        ending = halt.ending
    except (RalphError, OSError) as error:
        ending = Ending(Status.FAILED, explain(error))
    try:
        return _finish(loop, session, ending)
    except (RalphError, OSError) as error:  # such as a full disk: the outcome cannot be stored, but is still told
        return session.outcome(ending if ending.status == Status.FAILED else Ending(Status.FAILED, explain(error)), {})


def _play(loop: Loop, session: Session) -> Ending:
    while True:
        ctx = session.reload()
        if ctx.round and (reason := loop.done(ctx)):
            return Ending(Status.DONE, reason)
        if ending := session.limit():
            return ending
        session.record(ctx, loop.step(session.begin(ctx)))


def _finish(loop: Loop, session: Session, ending: Ending) -> Outcome:
    ctx = session.closing()
    files: Mapping[str, str | bytes] = {}
    result: Mapping[str, Any] = {}
    # A run that failed on a broken state file has no result to give, and must still get its outcome.
    with suppress(Halt, *([RalphError] if ending.status == Status.FAILED else [])):
        files = loop.finish(ctx, ending)
    with suppress(*([RalphError] if ending.status == Status.FAILED else [])):
        result = loop.result(ctx.seeing(files))
    return session.end(ctx, ending, result, files)
