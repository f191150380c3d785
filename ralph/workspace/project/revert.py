"""From the state after one round to the state after another, touching only what the run changed in between."""

from ralph.errors import UsageError
from ralph.workspace.project.snapshot import Version, committed_items, restore_files
from ralph.workspace.project.work_tree import Change, WorkTree


def revert_to(work: WorkTree, now: str, then: str, subject: str, *, force: bool) -> str:
    """`now` and `then` name changes. Returns the branch's new tip."""
    expected, wanted = _route(work, now, then)
    edited = sorted(_differing(work, expected) & _differing(work, wanted))
    if edited and not force:
        names = ", ".join(edited[:5]) + (f" and {len(edited) - 5} more" if len(edited) > 5 else "")
        raise UsageError(
            f"Edited since the run changed them: {names}. "
            f"With --force, your edits are first saved as a commit on {work.branch.name}."
        )
    dirty = work.require().dirty
    work.take([path for path in edited if path in dirty], work.branch.message("hand edit: saved before a revert"))
    return work.restore(wanted, work.branch.message(subject))


def bring_back_uncommitted(work: WorkTree, now: str, then: str) -> None:
    """For a fork: the user's files that a later round committed went away with the switch of branch."""
    dirty, (_, wanted) = work.scan().dirty, _route(work, now, then)
    restore_files(work.repo, work.backups, {p: v for p, v in wanted.items() if v.uncommitted and p not in dirty})
    work.forget()


def _route(work: WorkTree, now: str, then: str) -> tuple[dict[str, Version], dict[str, Version]]:
    """Each path as the run left it, and as it is wanted. After an earlier revert, the way may lead forward too."""
    here, there = _line(work, now), _line(work, then)
    undone = [change for name, change in here.items() if name not in there]
    redone = [change for name, change in there.items() if name not in here]
    return _earliest(work, redone) | _latest(undone), _earliest(work, undone) | _latest(redone)


def _line(work: WorkTree, name: str) -> dict[str, Change]:
    """The newest first."""
    line = {}
    while name:
        line[name] = work.backups.recall(name, Change)
        name = line[name].parent
    return line


def _earliest(work: WorkTree, changes: list[Change]) -> dict[str, Version]:
    return {path: version for change in changes for path, version in work.versions(change.mark, change.paths).items()}


def _latest(changes: list[Change]) -> dict[str, Version]:
    return {path: Version(change.commit) for change in reversed(changes) for path in change.paths}


def _differing(work: WorkTree, versions: dict[str, Version]) -> set[str]:
    now = work.require()
    held, items = (
        committed_items(work.repo, dict.fromkeys(versions, Version(now.head))),
        committed_items(work.repo, versions),
    )

    def same(path: str, version: Version) -> bool:
        if version.uncommitted:
            return work.backups.holds(work.top / path, version.uncommitted.content)
        if not held[path] and (work.top / path).is_file():  # even one that is ignored now
            return False
        return path not in now.dirty and held[path] == items[path]

    return {path for path, version in versions.items() if not same(path, version)}
