"""Running a batch's items in parallel, under one budget and one limit on calls in flight."""

import contextlib
import shutil
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import msgspec

from ralph.api.launch import Plan, start
from ralph.api.options import Options
from ralph.api.resume import resume_folder
from ralph.batch.folder import BatchFolder, BatchInfo, Item
from ralph.batch.outcome import BatchOutcome, batch_outcome, item_outcome
from ralph.engine import signals
from ralph.engine.budget import Budget
from ralph.engine.clock import out_of_time
from ralph.engine.heartbeat import STOPPED
from ralph.engine.progress import Progress
from ralph.errors import RalphError, explain
from ralph.protocol import Ending, Status
from ralph.store.folder import RunFolder
from ralph.store.records import Limits, Outcome
from ralph.system.text import count
from ralph.system.threads import run_parallel

_SAVE_EVERY = 1.0


class BatchListener(Progress):
    """Hears about the batch as a whole, and hands out a `Progress` for each item."""

    def item(self, number: int, total: int, subject: str) -> Progress:
        return self


class RunPool:
    def __init__(self, folder: BatchFolder, info: BatchInfo, limits: Limits, changes: Options, listener: BatchListener):
        """`changes` is what runs that have started already are resumed with."""
        self.refusals: dict[str, str] = {}
        self._folder, self._info, self._changes, self._listener = folder, info, changes, listener
        self._origin = time.monotonic() - info.elapsed
        self._playing: set[Item] = set()
        self._unstartable: Counter[str] = Counter()
        self._said: set[str] = set()
        before = batch_outcome(folder, info, {})
        self._shared_budget = Budget(limits, before.calls, before.usage, in_flight=info.max_calls)

    def play(self, plans: Mapping[str, Plan], refusals: Mapping[str, str]) -> BatchOutcome:
        """`plans` and `refusals` are of the items that have not started, by run id."""
        self.refusals.update(refusals)
        self._announce(plans)
        jobs = []
        for number, item in enumerate(self._info.items, 1):
            progress = self._listener.item(number, len(self._info.items), item.subject)
            if item.run in refusals:
                progress.message(refusals[item.run], warning=True)
            else:
                jobs.append(partial(self._play_item, item, plans.get(item.run), progress))
        with signals.stop_on_signals():
            try:
                run_parallel(jobs, self._info.jobs, self._tick)
            finally:
                self._save()
            return batch_outcome(self._folder, self._info, self.refusals, self._cut_short())

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._origin

    def _announce(self, plans: Mapping[str, Plan]) -> None:
        info = self._info
        self._listener.message(f"batch {info.id}: {count(len(info.items), 'item')}, {info.jobs} at a time")
        shared = Counter(notice for plan in plans.values() for notice in plan.notices)
        self._said = {notice for notice, times in shared.items() if times == len(plans)}
        if first := next(iter(plans.values()), None):
            for notice in first.notices:
                if notice in self._said:
                    self._listener.message(notice, warning=notice in first.job.notices)

    def _cut_short(self) -> Ending | None:
        """Why no further item may start, if so."""
        if stopped := signals.ending():
            return stopped
        if self._folder.stop_request():
            return STOPPED
        if self._info.time_box and self._elapsed >= self._info.time_box:
            return out_of_time(self._info.time_box)
        for reason, times in self._unstartable.copy().most_common(1):
            if times > 1:  # such as a model that cannot be loaded: it is no one item's fault
                return Ending(Status.FAILED, reason)
        return self._shared_budget.spent()

    def _tick(self) -> None:
        with contextlib.suppress(OSError):  # a full disk is for the runs to report
            if when := self._folder.stop_request():
                for run in filter(None, map(self._folder.run, self._playing.copy())):
                    run.request_stop(now=when == "now")
        if self._elapsed - self._info.elapsed > _SAVE_EVERY:
            self._save()

    def _save(self) -> None:
        self._info = msgspec.structs.replace(self._info, elapsed=round(self._elapsed, 3))
        with contextlib.suppress(OSError):
            self._folder.save(self._info)

    def _play_item(self, item: Item, plan: Plan | None, progress: Progress) -> None:
        if self._cut_short():
            return
        self._playing.add(item)
        try:
            run = self._folder.run(item)
            outcome = self._resume(run, progress) if run else self._start(plan, progress) if plan else None
        except (RalphError, OSError) as error:
            self.refusals[item.run] = reason = explain(error)
            if not self._folder.run(item):
                self._unstartable[reason] += 1
            if self._unstartable[reason] < 2:
                progress.message(reason, warning=True)
            return
        finally:
            self._playing.discard(item)
        if outcome:
            progress.message(f"{outcome.status}: {outcome.reason}")
            if outcome.status == Status.FAILED and item_outcome(self._folder, item).status != Status.FAILED:
                self.refusals[item.run] = outcome.reason  # it could not be stored, as on a full disk

    def _start(self, plan: Plan, progress: Progress) -> Outcome:
        shutil.rmtree(plan.home.runs / f".new-{plan.info.id}", ignore_errors=True)  # half made when ralph was killed
        limits = msgspec.structs.replace(plan.info.limits, time_box=self._time_left() or plan.info.limits.time_box)
        notices = [notice for notice in plan.notices if notice not in self._said]
        plan = replace(plan, info=msgspec.structs.replace(plan.info, limits=limits), notices=notices)
        return start(plan, progress, self._shared_budget)

    def _resume(self, run: RunFolder, progress: Progress) -> Outcome | None:
        ended, limits, left = run.outcome(), run.current().limits, self._time_left()
        if ended and ended.status == Status.DONE:
            return None
        if ended and ended.status == Status.LIMIT:
            out_of_rounds = ended.rounds >= (self._changes.max_rounds or limits.max_rounds)
            if out_of_rounds or (not left and ended.seconds >= limits.time_box):
                return None
        changes = replace(self._changes, time_box=f"{run.elapsed() + left:.3f}s" if left else None)
        return resume_folder(run, changes, progress, shared_budget=self._shared_budget)

    def _time_left(self) -> float | None:
        return max(round(self._info.time_box - self._elapsed, 3), 0.001) if self._info.time_box else None
