"""Continuing a run that ended or was killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from ralph.api import on_end
from ralph.api.choose_agents import check_agents, make_agents, spec_of
from ralph.api.config import SIDES, load_config
from ralph.api.launch import Job, check_prompts, play
from ralph.api.options import Options, limits_of, texts
from ralph.api.stored_job import require_own_project, stored_job
from ralph.api.trust import require_trusted_run
from ralph.engine.budget import Budget
from ralph.engine.progress import Progress
from ralph.engine.recording import state_files
from ralph.engine.signals import stop_on_signals
from ralph.errors import RalphError, UsageError
from ralph.lessons import learning
from ralph.protocol import Loop, Status
from ralph.store import records
from ralph.store.checkpoints import Checkpoints, commit_message, lock_run
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.records import Outcome, Resumed, dump
from ralph.system import redaction
from ralph.system.files import LockHeldError
from ralph.system.git import Git, require_git
from ralph.system.process import end_strays


def resume(run: str | Path = "latest", options: Options | None = None, *, loop: Loop | None = None) -> Outcome:
    """Continue a run, under any new limits and agents in `options`. A run of a custom loop needs that `loop`."""
    options = options or Options()
    return resume_folder(Home.locate(options.home).find(run), options, Progress(), loop)


def resume_folder(
    folder: RunFolder,
    options: Options,
    progress: Progress,
    loop: Loop | None = None,
    shared_budget: Budget | None = None,
) -> Outcome:
    require_trusted_run(folder)
    home, command = Home.of(folder, options.home), on_end.checked(options.on_end)
    outcome, is_unreported = _continue_run(folder, home, options, progress, loop, shared_budget)
    with suppress(RalphError, OSError):  # a folder that broke meanwhile: the outcome says so
        if command is None and is_unreported:
            command = on_end.stored_command(folder)
        timeout = limits_of(options, folder.current().limits).call_timeout
        on_end.run_on_end(command, outcome, home, folder.cwd, timeout, progress)
    return outcome


def _continue_run(
    folder: RunFolder, home: Home, options: Options, progress: Progress, loop: Loop | None, shared_budget: Budget | None
) -> tuple[Outcome, bool]:
    """The outcome, and whether the user has yet to be told of it."""
    info = folder.info
    job = stored_job(folder, loop)
    with reopened(folder) as checkpoints:
        edited, ended = checkpoints.reconcile(), folder.outcome()
        # Killed after its outcome was committed: the user has not seen that ending, so a bare resume only reports it.
        killed = folder.live() is not None
        unreported = killed and replace(options, on_end=None) == Options(home=options.home)
        amendment = job.amend(options)
        amended = amendment.files
        for notice in amendment.notices:
            progress.message(notice, warning=True)
        if ended and not (edited or amended) and (ended.status == Status.DONE or unreported):
            return _conclude(checkpoints, home, job, ended), killed
        current = _settings(folder, job, options, ended)
        require_own_project(folder, job, current.agents)
        config = load_config(home)
        agents = make_agents(current.agents, job.loop.roles, options, config, folder.cwd, own_judge=job.own_judge)
        check_agents(agents, current.limits)
        check_prompts(job.loop, home, current.lessons)
        with job.loop.hold(info.id), agents.prepared(progress.message):
            job.vet(agents)
            with stop_on_signals():
                if amended or current != folder.current():
                    files = {**state_files(checkpoints, amended), records.RESUMED: dump(current), records.OUTCOME: None}
                    checkpoints.commit(commit_message("resume", {"Run": info.id, **amendment.trailers}), files)
                return play(job.loop, home, checkpoints, agents, progress, shared_budget), True


@contextmanager
def reopened(folder: RunFolder) -> Iterator[Checkpoints]:
    """Lock a run that is not live, and clear up after a crash."""
    require_git()
    redaction.guard()
    try:
        lock = lock_run(folder, folder.info.id)
    except LockHeldError:
        raise UsageError(
            f"Run {folder.info.id} is still running in another process. "
            "Watch it with `ralph status --follow`, or end it with `ralph stop`."
        ) from None
    with lock:
        if crashed := folder.live():
            end_strays(crashed.family)
            Git.own(folder.repo.git_dir).attempt("prune")
        checkpoints = Checkpoints(folder, lock)
        try:
            yield checkpoints
        finally:
            checkpoints.refresh_index()


def _conclude(checkpoints: Checkpoints, home: Home, job: Job, ended: Outcome) -> Outcome:
    """Do what a crash may have cut off after the end of the run was committed."""
    with learning.learning_lock(checkpoints.folder.path.parent):
        learning.promote(home, ended.loop)
    if checkpoints.folder.live():
        checkpoints.mirror_to(job.loop.mirror(ended.run))
        checkpoints.close(complete=True)
    return ended


def _settings(folder: RunFolder, job: Job, options: Options, ended: Outcome | None) -> Resumed:
    """Only what is named now changes: a variable or the config must not swap the agent of a run under way."""
    current = folder.current()
    named = {side: spec_of(a) for side in SIDES if (a := getattr(options, side)) is not None}
    if "agent" in named and current.agents.judge == current.agents.agent and not job.own_judge:
        named.setdefault("judge", named["agent"])
    roles = {role: spec for role, spec in current.agents.roles.items() if job.loop.roles.get(role) not in named}
    current = msgspec.structs.replace(
        current,
        limits=limits_of(options, current.limits),
        agents=msgspec.structs.replace(current.agents, **named, roles=roles),
        lessons=list(dict.fromkeys([*current.lessons, *texts(options.lessons, "--lesson")])),
        on_end=current.on_end if options.on_end is None else on_end.checked(options.on_end),
    )
    if ended:
        return msgspec.structs.replace(current, after=ended.rounds, elapsed=ended.seconds, count=current.count + 1)
    return current
