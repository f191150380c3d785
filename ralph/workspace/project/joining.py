"""Bringing work that was done elsewhere into the run's work tree, as if an agent had done it there."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ralph.system.globs import is_cache
from ralph.system.text import some_of
from ralph.workspace.backups import Content
from ralph.workspace.project.changes import is_unfit_for_git
from ralph.workspace.project.paths import within
from ralph.workspace.project.restore import restore_files, restore_index
from ralph.workspace.project.snapshot import Uncommitted, Version, is_file
from ralph.workspace.project.three_way import Merged, merge
from ralph.workspace.project.work_tree import WorkTree

_SIDES = ("work that came first", "your earlier work")
_MARKERS = (f"\n<<<<<<< {_SIDES[0]}".encode(), f"\n>>>>>>> {_SIDES[1]}".encode())


def as_it_stands(work: WorkTree, inputs: Collection[str]) -> str:
    """A commit of the work tree, with the user's uncommitted files, and with `inputs` even if git ignores them."""
    now, commits = work.scan(), work.repo.commits
    not_the_users = {*work.own_places, *work.starts.output.paths, *work.starts.by_products.new_paths}

    def belongs(path: str) -> bool:
        is_noise = within(path, not_the_users) or is_cache(path) or is_unfit_for_git(work.top / path)
        return now.dirty[path].in_head or not is_noise

    paths = [*filter(belongs, now.dirty), *(path for path in inputs if within(path, now.ignored))]
    if now.head and not paths:
        return now.head
    present = [path for path in paths if is_file(work.top, path)]
    tree = commits.tree_with(now.head, dict.fromkeys(set(paths) - set(present), ""), present)
    return commits.create(tree, now.head, work.branch.message("the work tree, with its uncommitted files"))


def merged_onto(work: WorkTree, onto: str, base: str, commit: str) -> Merged:
    return merge(work.repo, base or onto, onto, commit or onto, _SIDES)


def is_unresolved(path: Path) -> bool:
    """Whether it has the markers of `merged_onto`, or the name that this gives a file which is in a folder's way."""
    data = b"\n" + path.read_bytes() if path.is_file() else None
    return bool(data and (path.name.rpartition("~")[2] in _SIDES or any(marker in data for marker in _MARKERS)))


def write_out(work: WorkTree, before: str, tree: str, unfit: Mapping[str, Content]) -> list[str]:
    """Take the work tree from the commit `before` to `tree`. Returns the paths at which a file of the user's stays."""
    changed, generated = work.repo.commits.differing(before, tree), work.starts.by_products.new_paths
    new = [*(path for path, (old, _) in changed.items() if not old), *unfit]
    gone = {path.casefold() for path, (_, item) in changed.items() if not item}  # a rename may change only the case
    taken = {path for path in new if path not in generated and path.casefold() not in gone and is_file(work.top, path)}
    written, now = {path: Version(tree) for path in changed if path not in taken}, work.scan()
    theirs = {path: Version(now.head, Uncommitted("", now.dirty[path].staged)) for path in written.keys() & now.dirty}
    restore_files(work.repo, work.backups, written)
    restore_index(work.repo, theirs)
    for path in unfit.keys() - taken:
        work.backups.put_back(work.top / path, unfit[path])
    work.forget()
    taken -= {path for path in unfit if work.backups.holds(work.top / path, unfit[path])}
    if lost := {path: unfit[path] for path in sorted(taken & unfit.keys())}:
        work.backups.warn(f"The agent's own {some_of(list(lost))} is in {work.backups.copy_out(lost)}")
    return sorted(taken)
