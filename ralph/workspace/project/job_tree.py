"""A linked work tree in which one agent works beside others. Its work leaves it as a commit that is on no branch."""

import json
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ralph.system.files import read_if_there, write_atomic
from ralph.system.git import Git
from ralph.system.globs import is_cache
from ralph.workspace.backups import Content
from ralph.workspace.project.changes import is_unfit_for_git
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.work_tree import WorkTree
from ralph.workspace.project.worktrees import add_worktree, is_ready, ready_mark

_ONE_AT_A_TIME = threading.Lock()
"""git fails on a work tree that another git is making."""


class _Handed(msgspec.Struct, frozen=True):
    """How the agent found the tree."""

    base: str
    tree: str
    untracked: dict[str, Content]
    nested: list[str]
    collected: bool = False


@dataclass(frozen=True)
class Collected:
    base: str = ""
    commit: str = ""
    """Empty if it would be the same as `base`."""
    changed: bool = False
    """Whether it differs from what the agent was handed."""
    unfit: dict[str, Content] = field(default_factory=dict)
    """New keys and very large files, which no commit may hold."""
    nested: list[str] = field(default_factory=list)
    """Repositories within the tree that hold changes."""


class JobTree:
    def __init__(self, work: WorkTree, top: Path) -> None:
        """`work` is the run's own work tree."""
        self.top, self._work, self._is_new = top, work, False

    @cached_property
    def repo(self) -> Repository:
        repo = Repository(Layout.find(self.top))
        repo.private.mkdir(exist_ok=True)
        repo.clear_own_locks()
        return repo

    def make(self, base: str) -> None:
        self._is_new = not self.top.exists()
        self.top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _ONE_AT_A_TIME:
            add_worktree(self._work.repo.layout, self.top, base)

    def check_out(self, base: str, tree: str) -> None:
        """The files of `tree`, as staged changes to the commit `base`."""
        self._record.unlink(missing_ok=True)
        if not self._is_new:
            self.repo.change("checkout", "--quiet", "--force", "--detach", base)
        if tree != self._work.repo.commits.tree(base):
            self.repo.change("read-tree", "-u", "--reset", tree)

    def hand_over(self, base: str, tree: str) -> None:
        """What changes from here on is the agent's work."""
        now = self.repo.scan()
        untracked = {path: self._look(path) for path, status in now.dirty.items() if status.edited}
        self._store(_Handed(base, tree, untracked, sorted(now.nested)))

    @property
    def is_in_use(self) -> bool:
        """Whether it may hold work that has not been collected."""
        return bool((handed := self._handed()) and not handed.collected)

    def collect(self, subject: str, by_products: Collection[str], instead: Mapping[str, bytes]) -> Collected:
        """The agent's work, committed or not, with the files of `instead` in place of those on disk."""
        if not (handed := self._handed()):  # somebody has deleted the tree
            return Collected()
        repo, work, now = self.repo, self._work, self.repo.scan()
        if now.conflicted:
            repo.change("add", "--update")
            now = repo.scan()
        edited = [p for p, status in now.dirty.items() if status.edited and handed.untracked.get(p) != self._look(p)]
        new = {path for path, status in now.dirty.items() if not status.in_head}
        noise = {path for path in new if is_cache(path) or path in by_products}
        unfit = {path for path in new - noise if is_unfit_for_git(self.top / path)}
        repo.set_index({path: "" for path in noise | unfit if now.dirty[path].staged})
        repo.stage([path for path in edited if path not in noise and path not in unfit])
        tree = repo.git("write-tree", "--missing-ok").decode().strip()
        if items := {path: self._item(tree, path, data) for path, data in instead.items()}:
            tree = repo.commits.tree_with(tree, {path: item for path, item in items.items() if item})
            repo.commits.remove_indexes()
        own_commits = [now.head] if now.head != handed.base else []
        commit = ""
        if own_commits or tree != work.repo.commits.tree(handed.base):
            commit = work.repo.commits.create(tree, handed.base, work.branch.message(subject), own_commits)
            repo.move({f"refs/ralph/{work.branch.run}/job-{commit[:8]}": commit})
        kept = {p: work.backups.keep(self.top / p) for p in unfit if handed.untracked.get(p) != self._look(p)}
        if nested := sorted(now.nested - set(handed.nested)):
            (repo.private / "keep").touch()
        self._store(replace(handed, collected=True))
        return Collected(handed.base, commit, tree != handed.tree or bool(kept), kept, nested)

    def remove(self) -> None:
        """Unless it holds a repository with changes, which no commit has."""
        if self._is_there and (self.repo.private / "keep").exists():
            return
        Git(self._work.top).attempt("worktree", "remove", "--force", "--force", str(self.top))
        ready_mark(self._work.repo.layout, self.top).unlink(missing_ok=True)
        with suppress(OSError):
            self.top.rmdir()

    @property
    def _is_there(self) -> bool:
        return is_ready(self._work.repo.layout, self.top)

    @property
    def _record(self) -> Path:
        return self.repo.private / "handed.json"

    def _handed(self) -> _Handed | None:
        data = read_if_there(self._record) if self._is_there else None
        return msgspec.convert(json.loads(data), _Handed) if data else None

    def _store(self, handed: _Handed) -> None:
        # The standard encoder, since only it can hold file names that are not UTF-8.
        write_atomic(self._record, json.dumps(msgspec.to_builtins(handed)).encode())

    def _look(self, path: str) -> Content:
        return self._work.backups.look(self.top / path, hashed=False)

    def _item(self, tree: str, path: str, data: bytes) -> str:
        mode = self.repo.commits.items(tree, [path])[path].partition(" ")[0]
        blob = self.repo.git("hash-object", "-w", "--stdin", "--path", path, stdin=data).decode().strip()
        return f"{mode} {blob}" if mode.startswith("100") else ""
