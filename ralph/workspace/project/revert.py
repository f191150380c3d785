"""From the state after one round to the state after another, touching only what the run changed in between."""

from collections.abc import Collection

from ralph.errors import UsageError
from ralph.system.text import some_of
from ralph.workspace.project.restore import committed_items, restore_files
from ralph.workspace.project.snapshot import Version
from ralph.workspace.project.work_tree import Change, WorkTree


def revert_to(
    work: WorkTree, tip: str, now: str, then: str, subject: str, *, force: bool, but: Collection[str] = ()
) -> str:
    """`tip` is where the run left its branch, and `now` and `then` name changes. Returns the branch's new tip."""
    wanted, edited = plan_revert(work, tip, now, then, but)
    if edited and not force:
        raise UsageError(
            f"Edited since the run changed them: {some_of(edited)}. "
            f"With --force, those edits are undone too, and stay in the history of {work.branch.name}."
        )
    dirty = work.require().dirty
    work.take([path for path in edited if path in dirty], work.branch.message("hand edit: saved before a revert"))
    return work.restore(wanted, work.branch.message(subject))


def plan_revert(
    work: WorkTree, tip: str, now: str, then: str, but: Collection[str]
) -> tuple[dict[str, Version], list[str]]:
    """The versions to put back, and the paths among them that somebody has edited since."""
    undone, redone = _route(work, now, then)
    target, conflicts = _apply(work, tip, undone, redone)
    expected = _at(tip, _earliest(work, redone) | _latest(undone))
    versions = _at(target, _earliest(work, undone) | _latest(redone))
    wanted = {path: version for path, version in versions.items() if path not in but}
    return wanted, sorted((_differing(work, expected) | conflicts) & _differing(work, wanted))


def changed_since(work: WorkTree, now: str, then: str) -> set[str]:
    """The paths that the run changed after the change `then`."""
    return set(_latest(_route(work, now, then)[0]))


def bring_back_uncommitted(work: WorkTree, now: str, then: str) -> None:
    """For a fork: the user's files that a later round committed went away with the switch of branch."""
    dirty, (undone, redone) = work.scan().dirty, _route(work, now, then)
    wanted = _earliest(work, undone) | _latest(redone)
    restore_files(work.repo, work.backups, {p: v for p, v in wanted.items() if v.uncommitted and p not in dirty})
    work.forget()


def _route(work: WorkTree, now: str, then: str) -> tuple[list[Change], list[Change]]:
    """The changes to undo and, after an earlier revert, those to do again. In each, the newest comes first."""
    here, there = _line(work, now), _line(work, then)
    undone = [change for name, change in here.items() if name not in there]
    return undone, [change for name, change in there.items() if name not in here]


def _line(work: WorkTree, name: str) -> dict[str, Change]:
    line = {}
    while name:
        line[name] = work.backups.recall(name, Change)
        name = line[name].parent
    return line


def _apply(work: WorkTree, tip: str, undone: list[Change], redone: list[Change]) -> tuple[str, set[str]]:
    """A commit with the wanted files, which keep what others changed in them. Also those in which that conflicts."""
    commits, conflicts = work.repo.commits, set()
    steps = [(change.paths, change.commit, change.mark.head) for change in undone]
    steps += [(change.paths, change.mark.head, change.commit) for change in reversed(redone)]
    items = commits.items(tip, {path for paths, _, _ in steps for path in paths})
    for paths, before, after in steps:
        old, new = commits.items(before, paths), commits.items(after, paths)
        for path in paths:
            if (merged := commits.apply(old[path], new[path], items[path])) is None:
                conflicts.add(path)
            items[path] = new[path] if merged is None else merged
    return commits.create(commits.tree_with(tip, items), tip, "revert"), conflicts


def _at(commit: str, versions: dict[str, Version]) -> dict[str, Version]:
    return {path: Version(commit, version.uncommitted) for path, version in versions.items()}


def _earliest(work: WorkTree, changes: list[Change]) -> dict[str, Version]:
    return {path: version for change in changes for path, version in work.versions(change.mark, change.paths).items()}


def _latest(changes: list[Change]) -> dict[str, Version]:
    return {path: Version(change.commit) for change in reversed(changes) for path in change.paths}


def _differing(work: WorkTree, versions: dict[str, Version]) -> set[str]:
    now = work.require()
    held, items = work.repo.commits.items(now.head, versions), committed_items(work.repo, versions)

    def same(path: str, version: Version) -> bool:
        if version.uncommitted:
            return work.backups.holds(work.top / path, version.uncommitted.content)
        if not held[path] and (work.top / path).is_file():  # even one that is ignored now
            return False
        return path not in now.dirty and held[path] == items[path]

    return {path for path, version in versions.items() if not same(path, version)}
