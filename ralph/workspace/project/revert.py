"""Taking rounds back: all since an earlier one, or one alone. Only what those rounds changed is touched."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.system.text import some_of
from ralph.workspace.backups import Backups
from ralph.workspace.project.restore import committed_items, restore_files
from ralph.workspace.project.snapshot import Snapshot, Version
from ralph.workspace.project.three_way import merge
from ralph.workspace.project.work_tree import Change, WorkTree


class Entangled(Exception):
    """A change cannot be taken back alone, since later ones build on it in `paths`."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


def revert_to(
    work: WorkTree, tip: str, now: str, then: str, subject: str, *, force: bool, but: Collection[str] = ()
) -> str:
    """`tip` is where the run left its branch, and `now` and `then` name changes. Returns the branch's new tip."""
    wanted, edited = plan_revert(work, tip, now, then, but)
    _save_edits(work, edited, force=force)
    return work.restore(wanted, work.branch.message(subject))


def standing(work: WorkTree, now: str) -> dict[str, Change]:
    """The changes that lead to the change `now`, by their commit."""
    return {change.commit: change for change in _line(work.backups, now).values()}


def taken_in(backups: Backups, now: str, commits: Collection[str]) -> set[str]:
    """The files that held the user's uncommitted work when one of those commits took them in."""
    found = set()
    for change in (change for change in _line(backups, now).values() if change.commit in commits):
        dirty = backups.recall(change.mark.snapshot, Snapshot).dirty
        found |= {path for path in change.paths if path in dirty and not dirty[path].by_product}
    return found


def take_back(
    work: WorkTree,
    tip: str,
    now: str,
    change: Change | None,
    subject: str,
    inputs: Collection[str],
    edit_inputs: Callable[[], None],
    *,
    force: bool,
) -> tuple[str, str]:
    """Undo one change but for `inputs`, and commit what `edit_inputs` does to those. That is a change like any other.

    Returns the branch's new tip, and the name of the latest change.
    """
    commits, message, head = work.repo.commits, work.branch.message(subject), work.require().head
    is_repeat = next((one for one in work.history.since(tip, head)[-1:] if one.message == message), None)
    base = is_repeat.parent if is_repeat else head  # an earlier ralph died before it could record this
    wanted = _without(work, base, change, inputs) if change else {}
    unchanged = {path: Version(base) for path in wanted}
    _save_edits(work, sorted(_differing(work, unchanged) & _differing(work, wanted)), force=force)

    mark, before = work.begin(), {name: work.backups.look(work.top / name) for name in inputs}
    edit_inputs()
    after = work.require()
    files = [name for name in inputs if name in after.dirty and not work.backups.holds(work.top / name, before[name])]
    for path, was in work.starts.recall(mark).dirty.items():
        if path in files:
            work.backups.make_lasting(was.content)
    tree = commits.tree_with(after.head, committed_items(work.repo, wanted), files)
    made = work.branch.commit(after.head, tree, message)
    work.repo.stage(files)
    restore_files(work.repo, work.backups, wanted)
    work.forget()
    mark = replace(mark, head=base) if is_repeat else mark
    return made, work.backups.note(Change(now, mark, sorted({*wanted, *files}), made))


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


def _save_edits(work: WorkTree, edited: list[str], *, force: bool) -> None:
    if edited and not force:
        raise UsageError(
            f"These files were edited after the run changed them: {some_of(edited)}. "
            f"With --force, those edits are undone too, and stay in the history of {work.branch.name}."
        )
    dirty = work.require().dirty
    work.take([path for path in edited if path in dirty], work.branch.message("hand edit: saved before a revert"))


def _without(work: WorkTree, head: str, change: Change, but: Collection[str]) -> dict[str, Version]:
    """The versions that differ from those of `head` once the change is gone."""
    commits, earlier = work.repo.commits, work.versions(change.mark, [p for p in change.paths if p not in but])
    undone = commits.create(
        commits.tree_with(change.commit, committed_items(work.repo, earlier)), change.commit, "revert"
    )
    merged = merge(work.repo, change.commit, head, undone)
    # The user's uncommitted version is in no commit, so later changes cannot be merged into it.
    theirs = {path: version for path, version in earlier.items() if version.uncommitted}
    if entangled := sorted({*merged.conflicts, *(theirs.keys() & commits.differing(change.commit, head).keys())}):
        raise Entangled(entangled)
    return {path: Version(merged.tree) for path in commits.differing(head, merged.tree)} | theirs


def _route(work: WorkTree, now: str, then: str) -> tuple[list[Change], list[Change]]:
    """The changes to undo and, after an earlier revert, those to do again. In each, the newest comes first."""
    here, there = _line(work.backups, now), _line(work.backups, then)
    undone = [change for name, change in here.items() if name not in there]
    return undone, [change for name, change in there.items() if name not in here]


def _line(backups: Backups, name: str) -> dict[str, Change]:
    line = {}
    while name:
        line[name] = backups.recall(name, Change)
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
