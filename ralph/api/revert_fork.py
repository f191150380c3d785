"""Acting on a run's git history: revert and fork."""

from contextlib import nullcontext

import msgspec

from ralph import registry
from ralph.api import on_end
from ralph.api.launch import Job
from ralph.api.resume import reopened
from ralph.api.stored_job import Files, Revertible, RevertibleByRound, require_own_project, stored_job
from ralph.api.trust import require_trusted_run
from ralph.engine.recording import state_files
from ralph.errors import UsageError
from ralph.store import records
from ralph.store.checkpoints import Checkpoints, commit_message, restore
from ralph.store.folder import RunFolder, round_folder
from ralph.store.home import Home, new_run_id
from ralph.store.journal import Journal
from ralph.store.records import dump, now
from ralph.system.files import Lock
from ralph.system.git import Git, require_git
from ralph.system.text import encodable


def revert(folder: RunFolder, to: int, *, force: bool = False) -> None:
    """Go back to the state after a round, as a new commit. The run can then be resumed from there."""
    require_trusted_run(folder)
    info, job = folder.info, _job(folder)
    loop = _revertible(job)
    if job:
        require_own_project(folder, job)
    with reopened(folder) as checkpoints:
        then = _state(folder.repo.files(folder.commit_of(to).id))
        checkpoints.reconcile()
        before = _state(checkpoints.files)
        with loop.revert(info.id, to, before, then, force=force) if loop else nullcontext(then) as state:
            message = commit_message(f"revert: back to round {to}", {"Run": info.id, "Reverted-To": to})
            _commit_revert(folder, checkpoints, state, message)


def revert_round(folder: RunFolder, number: int, *, force: bool = False) -> list[str]:
    """Undo one round and keep the later ones, as a new commit. Returns the tasks that are open again."""
    require_trusted_run(folder)
    run, job = folder.info.id, _job(folder)
    if not (job and isinstance(job.loop, RevertibleByRound)):
        raise UsageError(
            "Only `ralph run` can undo a single round. "
            f"To undo this round and all later ones, use --to {max(number - 1, 0)}"
        )
    require_own_project(folder, job)
    with reopened(folder) as checkpoints:
        then = _state(folder.repo.files(folder.commit_of(number).id))
        checkpoints.reconcile()
        rounds = {event.round: record.details for event in folder.events() if (record := folder.round(event.round))}
        with job.loop.revert_round(run, number, _state(checkpoints.files), then, rounds, force=force) as (state, tasks):
            message = commit_message(f"revert: round {number} alone", {"Run": run, "Reverted-Round": number})
            _commit_revert(folder, checkpoints, state, message)
    return tasks


def _commit_revert(folder: RunFolder, checkpoints: Checkpoints, state: Files, message: str) -> None:
    current, ended, last = folder.current(), folder.outcome(), len(folder.events()) - 1
    unfinished = Journal(checkpoints, round_folder(last + 1))
    unfinished.abandon("revert")
    elapsed = ended.seconds if ended else current.elapsed
    settings = msgspec.structs.replace(current, after=last, elapsed=elapsed, count=current.count + 1)
    files = {**dict.fromkeys(_state(checkpoints.files)), **state_files(checkpoints, state)}
    files |= {records.RESUMED: dump(settings), records.OUTCOME: None}
    checkpoints.commit(message, files, {unfinished.folder: unfinished.blobs})


def fork(folder: RunFolder, at: int, home: Home) -> RunFolder:
    """A new run with the history up to a round. It waits to be resumed."""
    require_git()
    require_trusted_run(folder)
    commit, job, current = folder.commit_of(at), _job(folder), folder.current()
    loop = _revertible(job)
    info = msgspec.structs.replace(
        folder.info,
        id=new_run_id(folder.info.loop),
        created=now(),
        cwd=encodable(str(folder.cwd)),
        home=encodable(str(home.path)),
        settings=dict(job.settings) if job else folder.info.settings,
        limits=current.limits,
        agents=current.agents,
        lessons=current.lessons,
        on_end=on_end.stored_command(folder) or None,
        forked_from=f"{folder.info.id}@{at}",
    )
    then = _state(folder.repo.files(commit.id))
    state = (
        loop.fork(folder.info.id, info.id, at, _state(folder.repo.files(folder.repo.head())), then) if loop else then
    )

    def fill(new: RunFolder, lock: Lock) -> None:
        restore(folder.repo.git_dir, new, commit.id)
        checkpoints = Checkpoints(new, lock)
        settings = records.Resumed(limits=info.limits, agents=info.agents, lessons=info.lessons, after=at)
        files = {**state_files(checkpoints, state), records.RUN: dump(info), records.RESUMED: dump(settings)}
        checkpoints.commit(commit_message(f"fork: from round {at} of {folder.info.id}", {"Run": info.id}), files)
        checkpoints.refresh_index()
        Git.own(new.repo.git_dir).attempt("gc", "--quiet", "--prune=now")  # drop the later rounds' objects

    new, lock = home.create(info, fill)
    lock.release()
    return new


def _job(folder: RunFolder) -> Job | None:
    return stored_job(folder) if folder.info.loop in registry.LOOPS else None


def _revertible(job: Job | None) -> Revertible | None:
    return job.loop if job and isinstance(job.loop, Revertible) else None


def _state(files: Files) -> Files:
    return {name: data for name, data in files.items() if name not in records.OWN_FILES}
