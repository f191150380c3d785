"""How a batch stands, read from the folders of its runs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from ralph.batch.folder import FORMAT, BatchFolder, BatchInfo, Item
from ralph.engine.totals import spent_so_far
from ralph.errors import RalphError, explain
from ralph.protocol import Ending, Status, Usage
from ralph.store.records import add_usage

WAITING = "waiting"

# The first of these that any item has is the status of the batch.
_WORST_FIRST = (Status.FAILED, Status.STOPPED, Status.BLOCKED, Status.STALLED, Status.LIMIT, Status.DONE)


class ItemOutcome(msgspec.Struct, frozen=True, kw_only=True):
    subject: str
    run: str | None = None
    """Null until the item has started."""
    status: str
    """That of its run, `failed` if it was refused, or `waiting`."""
    reason: str = ""
    rounds: int = 0
    calls: int = 0
    usage: Usage = Usage()
    result: dict[str, Any] = {}
    dir: str | None = None


class BatchOutcome(msgspec.Struct, frozen=True, kw_only=True):
    """What `--json` prints for a batch."""

    format: int = FORMAT
    batch: str
    loop: str
    status: Status
    reason: str
    calls: int
    usage: Usage
    seconds: float
    items: list[ItemOutcome]
    dir: str


def batch_outcome(
    folder: BatchFolder, info: BatchInfo, refusals: Mapping[str, str], cut_short: Ending | None = None
) -> BatchOutcome:
    items = [item_outcome(folder, item, refusals.get(item.run)) for item in info.items]
    tally = Counter(item.status for item in items)
    counts = ", ".join(f"{times} {status}" for status, times in tally.most_common())
    if tally[Status.DONE] == len(items):
        cut_short = None
    if cut_short and cut_short.status == Status.STOPPED:
        status = Status.STOPPED
    else:
        unfinished = cut_short.status if cut_short else Status.FAILED
        present = {name if name in _WORST_FIRST else unfinished for name in tally}
        status = next(status for status in _WORST_FIRST if status in present)
    return BatchOutcome(
        batch=info.id,
        loop=info.loop,
        status=status,
        reason=f"{counts}; {cut_short.reason}" if cut_short else counts,
        calls=sum(item.calls for item in items),
        usage=add_usage([item.usage for item in items]),
        seconds=info.elapsed,
        items=items,
        dir=str(folder.path),
    )


def item_outcome(batch: BatchFolder, item: Item, refusal: str | None = None) -> ItemOutcome:
    found = ItemOutcome(subject=item.subject, status=WAITING)
    if run := batch.run(item):
        found = msgspec.structs.replace(found, run=item.run, dir=str(run.path))
        try:
            events, ended = run.events(), run.outcome()
            calls, usage = spent_so_far(run, events)
            found = msgspec.structs.replace(
                found,
                status=run.state(),
                reason=ended.reason if ended else "",
                rounds=max(len(events) - 1, 0),
                calls=calls,
                usage=usage,
                result=ended.result if ended else {},
            )
        except (RalphError, OSError) as error:
            refusal = refusal or explain(error)
    return msgspec.structs.replace(found, status=Status.FAILED.value, reason=refusal) if refusal else found
