"""Moving a branch of the user's, with the files and the index of the work tree that has it checked out.

The files come first, so that whatever a crash leaves only adds to the user's work. A record of the move lets the next
ralph finish it, or take those files back.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec

from ralph.errors import UsageError
from ralph.system.files import Lock, LockHeldError, read_if_there, write_atomic
from ralph.workspace.backups import Backups
from ralph.workspace.project.commits import is_module
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.paths import lineage
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.restore import restore_files
from ralph.workspace.project.series import without
from ralph.workspace.project.snapshot import Version, is_file

_PATIENCE = 5.0


class Move(msgspec.Struct, frozen=True):
    branch: str
    old: str
    new: str
    place: str = ""
    """The work tree whose files follow, if any does."""
    head: str = ""
    """The commit that it is at."""
    leaves: str = ""
    """The branch that it is on, if that is another one."""
    untracked: list[str] = []
    """Files that stay as they are, though `new` lacks them."""


@contextmanager
def merging(layout: Layout) -> Iterator[Repository]:
    """The repository, for one merge at a time."""
    private = layout.common / "ralph" / "merge"
    private.mkdir(parents=True, exist_ok=True)
    try:
        lock = Lock(private / "lock", patience=_PATIENCE)
    except LockHeldError:
        raise UsageError("Another `ralph merge` is running in this repository. Try again when it has ended.") from None
    with lock:
        try:
            yield Repository(layout, private, lock)
        finally:
            for path in private.iterdir():
                if path.name not in ("lock", "busy", "move.json"):
                    path.unlink()


def checked_out(repo: Repository) -> dict[str, Path]:
    """The work tree of each branch that has one."""
    found = {}
    for block in os.fsdecode(repo.git("worktree", "list", "--porcelain")).split("\n\n"):
        facts = dict(line.partition(" ")[::2] for line in block.split("\n"))
        if "branch" in facts:
            # git names the git directory of a submodule in place of its work tree.
            is_here = Path(facts["worktree"]) == repo.layout.git_dir
            if ((place := repo.layout.top if is_here else Path(facts["worktree"])) / ".git").exists():
                found[facts["branch"].removeprefix("refs/heads/")] = place
    return found


def is_being_rebased(layout: Layout, branch: str) -> bool:
    names = (*layout.common.glob("rebase-*/head-name"), *layout.common.glob("worktrees/*/rebase-*/head-name"))
    return any(os.fsdecode(name.read_bytes()).strip() == f"refs/heads/{branch}" for name in names)


class Landing:
    def __init__(self, repo: Repository) -> None:
        self._repo, self._record = repo, repo.private / "move.json"

    def in_the_way(self, move: Move) -> list[str]:
        """The uncommitted and ignored files that the move would touch."""
        if not move.place:
            return []
        repo = self._at(move)
        if problem := repo.layout.under_way():
            raise UsageError(problem)
        if (now := repo.scan()).conflicted:
            raise UsageError(f"Files in {move.place} have merge conflicts. Resolve them; `git status` lists them.")
        changed = repo.commits.differing(without(repo, move.head, move.untracked), move.new)
        written = {path for path, (_, item) in changed.items() if item and not is_module(item)}
        theirs = {path.rstrip("/") for path in (*now.dirty, *now.ignored, *now.nested)}
        found = {path for path in theirs if not written.isdisjoint(lineage(path))} | (changed.keys() & now.dirty.keys())
        for parts in (lineage(path) for path in written if not changed[path][0]):
            if not theirs.isdisjoint(parts):  # an ignored folder is in the way only if it holds that very file
                found |= {part for part in parts if is_file(repo.layout.top, part)}
        return sorted(found)

    def land(self, move: Move) -> None:
        """Raises `GitError`, with nothing changed, if the branch has moved or a file has been edited meanwhile."""
        repo = self._at(move)
        with _without_a_run(repo) if move.place else nullcontext():
            # The standard encoder, since only it can hold file names that are not UTF-8.
            write_atomic(self._record, json.dumps(msgspec.to_builtins(move)).encode())
            try:
                if move.place:
                    repo.change("update-index", "-q", "--ignore-submodules", "--refresh")
                    repo.set_index(dict.fromkeys(move.untracked, ""))
                    trees = without(repo, move.head, move.untracked), move.new
                    repo.change("read-tree", "-m", "-u", "--no-recurse-submodules", *trees)
                repo.move({f"refs/heads/{move.branch}": f"{move.new} {move.old or '0' * len(move.new)}"})
            finally:
                self._settle(repo, move)

    def recover(self) -> None:
        """After a ralph that was killed."""
        data = read_if_there(self._record)
        move = msgspec.convert(json.loads(data), Move) if data else None
        if move and move.place and Path(move.place, ".git").exists():
            repo = self._at(move)
            if repo.layout.common == self._repo.layout.common:  # in a copy of the project, it names the original
                with _without_a_run(repo):
                    repo.clear_own_locks()
                    self._settle(repo, move)
        self._repo.clear_own_locks()
        self._record.unlink(missing_ok=True)

    def bring_back(self, commit: str, paths: Collection[str]) -> None:
        """Write those of the commit's files that the work tree lacks, as untracked ones."""
        repo = self._repo
        for path, item in repo.commits.items(commit, paths).items():
            if item and not os.path.lexists(place := repo.layout.top / path):
                (staged := repo.private / "file").write_bytes(_content(repo, path, item))
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(staged, place)

    def _at(self, move: Move) -> Repository:
        repo = self._repo
        return Repository(Layout.find(Path(move.place)), repo.private, repo.lock) if move.place else repo

    def _settle(self, repo: Repository, move: Move) -> None:
        ref = f"refs/heads/{move.branch}"
        if move.place and repo.layout.branch() == (move.leaves or move.branch):
            tip, head = repo.resolve(ref), repo.resolve("HEAD")
            if move.leaves and (tip, head) == (move.new, move.head):
                repo.change("symbolic-ref", "-m", f"checkout: moving from {move.leaves} to {move.branch}", "HEAD", ref)
            elif not repo.descends(head, move.new):
                _take_back(repo, move, head)
        self._record.unlink()


@contextmanager
def _without_a_run(repo: Repository) -> Iterator[None]:
    (folder := repo.layout.git_dir / "ralph").mkdir(exist_ok=True)
    try:
        lock = Lock(folder / "lock")
    except LockHeldError as held:
        raise UsageError(
            f"Run {held.owner} is still running in {repo.layout.top}. Wait for it, or use `ralph stop {held.owner}`."
        ) from None
    with lock:
        yield


def _take_back(repo: Repository, move: Move, head: str) -> None:
    """Only files that hold nothing of the user's: the start of either version is what a git that died leaves."""
    now, top = repo.scan(), repo.layout.top

    def is_ours(path: str, items: tuple[str, str]) -> bool:
        status = now.dirty.get(path)
        if status is None or status.staged not in (None, items[1]):
            return False
        if not (status.edited and is_file(top, path)):
            return not status.edited or head == move.head
        data = os.fsencode((top / path).readlink()) if (top / path).is_symlink() else (top / path).read_bytes()
        return any(_content(repo, path, item).startswith(data) for item in items if item and not is_module(item))

    changed = repo.commits.differing(without(repo, move.head, move.untracked), move.new)
    ours = {path: Version(head) for path, items in changed.items() if is_ours(path, items)}
    restore_files(repo, Backups(repo.layout.backups, "merge"), ours)
    unstaged = [path for path in move.untracked if path in now.dirty and now.dirty[path].staged == ""]
    repo.set_index(repo.commits.items(head, unstaged))


def _content(repo: Repository, path: str, item: str) -> bytes:
    """As git would write it."""
    mode, blob = item.split()
    return repo.git("cat-file", *(("blob",) if mode == "120000" else ("--filters", f"--path={path}")), blob)
