"""Batches: a run for each file or claim. This checks the inputs; `pool` runs them."""

import contextlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from ralph import registry
from ralph.api import on_end
from ralph.api.choose_agents import check_agents, make_agents
from ralph.api.config import SIDES, FromFile
from ralph.api.launch import Plan, configure
from ralph.api.options import Options, limits_of, whole
from ralph.api.stored_job import require_own_project, stored_job
from ralph.api.trust import came_with_a_repository
from ralph.batch.folder import BATCH, BatchFolder, BatchInfo, Item
from ralph.batch.outcome import BatchOutcome, batch_outcome
from ralph.batch.pool import BatchListener, RunPool
from ralph.errors import RalphError, UsageError, explain
from ralph.protocol import Status
from ralph.store.home import Home, new_run_id
from ralph.store.moves import Move
from ralph.store.records import AgentSpecs, Limits, now
from ralph.system.files import read_if_there, write_atomic
from ralph.system.text import count, encodable

JOBS, MOST_JOBS = 4, 64
MAX_CALLS = 16
MOST_ITEMS = 2_000

_CRITERIA = "criteria"
_UNBOUNDED = Limits(max_rounds=1, time_box=0)


@dataclass(frozen=True)
class BatchPlan:
    """A batch whose inputs have all been checked. Nothing has been called or written yet."""

    home: Home
    info: BatchInfo
    plans: Mapping[str, Plan]
    """By run id."""
    refusals: Mapping[str, str]
    """Why an item has no plan, by run id."""
    notices: Sequence[str]


def plan_batch(
    loop: str, subjects: Sequence[str], options: Options, *, jobs: int | None = None, max_calls: int | None = None
) -> BatchPlan:
    subjects, notices = registry.module(loop, "api").batch_subjects(subjects)
    if not 0 < len(subjects) <= MOST_ITEMS:
        raise UsageError(f"A batch holds 1 to {MOST_ITEMS:,} items, not {len(subjects):,}. {' '.join(notices)}".strip())
    if (criteria := getattr(options, "criteria", None)) and Path(criteria).is_fifo():
        raise UsageError(f"A batch reads its criteria more than once, and {criteria} is a pipe. Save it as a file.")
    config, name = configure(options), new_run_id("batch")
    filled = config.fill(options, loop)
    on_end.checked(filled.on_end)
    stem, digits = name.replace("batch", loop), len(str(len(subjects)))
    info = BatchInfo(
        id=name,
        loop=loop,
        created=now(),
        cwd=encodable(str(Path.cwd())),
        home=encodable(str(config.home.path)),
        jobs=whole(jobs, "--jobs", JOBS, most=MOST_JOBS),
        max_calls=whole(max_calls, "--max-calls", MAX_CALLS),
        options=_stored(filled),
        time_box=limits_of(options, _UNBOUNDED).time_box or None,
        items=[Item(subject=encodable(s), run=f"{stem}-{n:0{digits}}") for n, s in enumerate(subjects, 1)],
    )
    plans, refusals = _plan_items(loop, zip(info.items, subjects, strict=True), filled)
    if not plans:
        _refuse(refusals.values())
    return BatchPlan(config.home, info, plans, refusals, notices)


def start_batch(planned: BatchPlan, listener: BatchListener) -> BatchOutcome:
    folder, lock = BatchFolder.create(planned.home, planned.info)
    with lock:
        if criteria := _criteria(planned.info.options):
            write_atomic(folder.path / _CRITERIA, criteria)
        for notice in planned.notices:
            listener.message(notice, warning=True)
        limits = next(iter(planned.plans.values())).info.limits
        pool = RunPool(folder, planned.info, limits, Options(home=planned.home.path), listener)
        outcome = pool.play(planned.plans, planned.refusals)
        if outcome.status == "failed" and not any(item.run for item in outcome.items):
            shutil.rmtree(folder.path)
            _refuse(pool.refusals.values())
    _run_on_end(folder, planned.info, outcome, listener)
    return outcome


def resume_batch(
    folder: BatchFolder,
    changes: Options,
    listener: BatchListener,
    *,
    jobs: int | None = None,
    max_calls: int | None = None,
) -> BatchOutcome:
    """Continue every item that is not done. What `changes` names holds from now on, for all of them."""
    if came_with_a_repository(folder.path / BATCH):
        raise UsageError(
            f"{folder.path} came with a repository, and resuming it would run what its {BATCH} names. "
            "Start a batch of your own instead."
        )
    with folder.lock():
        info = _with_moved_paths(folder, folder.load())
        if not Path(info.cwd).is_dir():
            raise UsageError(f"Batch {info.id} was started in {info.cwd}, which is gone. Put that folder back.")
        info = msgspec.structs.replace(
            info,
            jobs=whole(jobs, "--jobs", info.jobs, most=MOST_JOBS),
            max_calls=whole(max_calls, "--max-calls", info.max_calls),
        )
        was_done = batch_outcome(folder, info, {}).status == Status.DONE
        info = _changed(info, changes)
        with contextlib.chdir(info.cwd):  # paths and commands are relative to it
            outcome = _resume(folder, info, replace(changes, home=folder.home.path), listener)
    if changes.on_end or not was_done:
        _run_on_end(folder, info, outcome, listener)
    return outcome


def _run_on_end(folder: BatchFolder, info: BatchInfo, outcome: BatchOutcome, listener: BatchListener) -> None:
    """Once for the batch. Its runs have no command of their own."""
    timeout = limits_of(Options(call_timeout=info.options.get("call_timeout")), _UNBOUNDED).call_timeout
    on_end.run_on_end(info.options.get("on_end"), outcome, folder.home, Path(info.cwd), timeout, listener)


def _with_moved_paths(folder: BatchFolder, info: BatchInfo) -> BatchInfo:
    """With the paths of the project that it is in now."""
    runs = [run for item in info.items if (run := folder.run(item))]
    for run in runs[:1]:  # before the change of folder hides where the user is
        require_own_project(run, stored_job(run))
    move = Move.of(info.home or (runs[0].info.home if runs else ""), info.cwd, folder.home.path)
    return msgspec.structs.replace(
        info,
        cwd=move.follow(info.cwd),
        home=encodable(str(folder.home.path)),
        items=[Item(subject=move.follow(item.subject), run=item.run) for item in info.items],
    )


def _changed(info: BatchInfo, changes: Options) -> BatchInfo:
    on_end.checked(changes.on_end)
    stored = {**info.options, **{key: value for key, value in _stored(changes).items() if value is not None}}
    stored["lessons"] = list(dict.fromkeys([*info.options.get("lessons", ()), *changes.lessons]))
    return msgspec.structs.replace(
        info, options=stored, time_box=limits_of(changes, _UNBOUNDED).time_box or info.time_box
    )


def _resume(folder: BatchFolder, info: BatchInfo, changes: Options, listener: BatchListener) -> BatchOutcome:
    # An agent object is stored by its name alone.
    options = replace(_options(folder, info), **{side: a for side in SIDES if (a := getattr(changes, side))})
    limits = limits_of(options, _UNBOUNDED)
    _check_agents(changes, limits)
    waiting = [(item, item.subject) for item in info.items if not folder.run(item)]
    plans, refusals = _plan_items(info.loop, waiting, options)
    folder.save(info)
    # An earlier resume may have ended before it reached every run, so all that the batch holds is passed on.
    common = Options(
        **{field.name: getattr(options, field.name) for field in fields(Options) if field.name != "on_end"}
    )
    return RunPool(folder, info, limits, common, listener).play(plans, refusals)


def _check_agents(changes: Options, limits: Limits) -> None:
    """A misspelt agent is one fault, and must not be stored."""
    for spec in filter(None, (changes.agent, changes.judge, changes.fallback)):
        if isinstance(spec, str):
            specs = AgentSpecs(agent=spec, judge=spec)
            agents = make_agents(specs, {"any": "agent"}, changes, configure(changes), Path.cwd(), own_judge=False)
            check_agents(agents, limits)


def _plan_items(
    loop: str, items: Iterable[tuple[Item, str]], options: Options
) -> tuple[dict[str, Plan], dict[str, str]]:
    plans, refusals = {}, {}
    for item, subject in items:
        try:
            plan = registry.module(loop, "api").plan_one(subject, replace(options, on_end=""))
            plans[item.run] = replace(plan, info=msgspec.structs.replace(plan.info, id=item.run))
        except (RalphError, OSError) as error:
            refusals[item.run] = explain(error)
    return plans, refusals


def _refuse(reasons: Iterable[str]) -> NoReturn:
    """No item could start. A reason that several share is not about any one of them."""
    tally = Counter(reasons)
    reason, times = tally.most_common(1)[0]
    if times > 1 or len(tally) == 1:
        raise UsageError(reason)
    more = [f"... and {len(tally) - 10} more."] if len(tally) > 10 else []
    raise UsageError("\n  ".join([f"None of the {count(len(tally), 'item')} can be used:", *list(tally)[:10], *more]))


def _stored(options: Options) -> dict[str, Any]:
    def plain(value: Any) -> str:
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value.name)  # a path, or an agent

    given = {field.name: getattr(options, field.name) for field in fields(options) if field.name != "home"}
    given |= {side: plain(a) for side in SIDES if not isinstance(a := given[side], str | None)}
    # Stored, an agent that the config chose would pass for a flag on resume, and beat the config's roles.
    given |= {side: None for side in SIDES if isinstance(given[side], FromFile)}
    stored: dict[str, Any] = msgspec.to_builtins(given, enc_hook=plain)
    return stored


def _options(folder: BatchFolder, info: BatchInfo) -> Options:
    kind = registry.module(info.loop, "api").OPTIONS
    stored = dict(info.options)
    frozen = read_if_there(folder.path / _CRITERIA)
    if frozen is not None and frozen != _criteria(stored):  # every file is held to the criteria of the batch's start
        stored["criteria"] = str(folder.path / _CRITERIA)
    try:
        options: Options = kind(**stored, home=folder.home.path)
    except TypeError as error:
        raise UsageError(f"Batch {info.id} has an option that this ralph lacks ({error}). Upgrade ralph.") from None
    return options


def _criteria(options: Mapping[str, Any]) -> bytes | None:
    path = options.get("criteria")
    return Path(path).read_bytes() if isinstance(path, str) and Path(path).is_file() else None
