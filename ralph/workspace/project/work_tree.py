"""The steps of a round in the work tree. Each is safe to repeat after a crash.

A round with no verify command scans the tree once: the scan that finds its changes also starts the next round.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from ralph.errors import RalphError, UsageError
from ralph.system.threads import run_parallel
from ralph.workspace.backups import Backups
from ralph.workspace.project.branch import Branch
from ralph.workspace.project.changes import ChangeFinder, Findings
from ralph.workspace.project.lock import WorkTreeLock
from ralph.workspace.project.paths import within
from ralph.workspace.project.repository import Scan
from ralph.workspace.project.run_inputs import RunInputs
from ralph.workspace.project.snapshot import (
    Snapshot,
    Version,
    committed_items,
    is_file,
    keep_dirty,
    restore_files,
    restore_index,
)

_FRESH_FOR = 1.0


class StartingPoint(msgspec.Struct, frozen=True):
    """The work tree at the start of a round."""

    head: str
    snapshot: str
    tenant: str
    """The token of the lock under which the round began."""


class Change(msgspec.Struct, frozen=True):
    """A round's commit. Each names the change that it builds on, which is all that `revert` needs."""

    parent: str
    mark: StartingPoint
    paths: list[str]
    commit: str


class WorkTree:
    def __init__(self, branch: Branch, lock: WorkTreeLock, inputs: RunInputs) -> None:
        self.branch, self.repo, self.top = branch, branch.repo, branch.repo.layout.top
        self.backups = Backups(self.repo.layout.common / "ralph" / "saved")
        self._lock, self._inputs = lock, inputs
        self._finder = ChangeFinder(self.repo, self.backups, inputs)
        self._scan: Scan | None = None
        self._scanned = 0.0
        self._by_products: set[str] = set()
        self._before_commands: set[str] | None = None

    def attach(self, tip: str) -> None:
        if problem := self.repo.layout.under_way():
            raise UsageError(problem)
        self.branch.attach(tip)
        # With stale timestamps in the index, as after a copy, every scan would read every file.
        self.repo.change("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
        self.forget()

    def scan(self) -> Scan:
        if self._scan is None or time.monotonic() > self._scanned + _FRESH_FOR:
            self._scan, self._scanned = self.repo.scan(), time.monotonic()
            if (known := self._before_commands) is not None:
                self._by_products |= {
                    p for p, status in self._scan.dirty.items() if not status.in_head and p not in known
                }
                self._before_commands = None
        return self._scan

    def commands_run(self) -> None:
        """Untracked files that the next scan finds to be new come from the verify commands."""
        if self._before_commands is None:
            self._before_commands = set(self.scan().dirty)
        self.forget()

    def forget(self) -> None:
        """Something may have changed the tree since the last scan."""
        self._scan = None

    def obstacle(self) -> str:
        """Why nothing can be committed now, and what to do about it."""
        now = self.scan()
        if problem := self.repo.layout.under_way():
            return problem
        if now.conflicted:
            return f"Files in {self.top} have merge conflicts. Resolve them; `git status` lists them."
        if now.branch != self.branch.name:
            return f"{self.top} was switched to {now.branch or 'a detached HEAD'}. Run `git switch {self.branch.name}`."
        return ""

    def begin(self) -> tuple[StartingPoint, Snapshot]:
        now, own = self.require(), self._inputs.own
        theirs = replace(now, dirty={path: status for path, status in now.dirty.items() if not within(path, own)})
        ignored = sorted(path for path in now.ignored if not within(path, own))
        self._by_products &= theirs.dirty.keys()
        snapshot = Snapshot(
            keep_dirty(self.top, self.backups, theirs, self._by_products),
            ignored,
            self._inputs.keep(self.backups, ignored),
            self._inputs.swept_mark(),
        )
        self.forget()
        return StartingPoint(now.head, self.backups.note(snapshot), self._lock.token), snapshot

    def strayed(self, mark: StartingPoint) -> bool:
        """Whether the agent left the branch or rewrote it, in a way that `reclaim` can put right."""
        now = self.scan()
        if self.repo.layout.under_way():
            return False
        return (now.branch == self.branch.name) != self.repo.descends(now.head, mark.head)

    def reclaim(self, mark: StartingPoint) -> None:
        self.branch.reclaim(mark.head, self.scan().head)
        self.forget()

    def find_changes(self, mark: StartingPoint, broken: Collection[Path] = ()) -> Findings:
        return self._finder.compare(mark.head, self.recall(mark), self.scan(), broken, self._left(mark))

    def repair(self, mark: StartingPoint, found: Findings, kind: str) -> tuple[str, bytes]:
        """Undo all that may not stay. Returns the ref and the patch of what was set aside."""
        before, head = self.recall(mark), self.scan().head
        ignored = set(before.ignored)
        hidden = [path for path in found.protected if path not in before.dirty and within(path, ignored)]
        seen = sorted(set(found.protected) - set(hidden))
        ref, commit = self.branch.shelve(head, seen, kind) if seen else ("", head)
        files, entries = self.versions(mark, [*seen, *found.wiped]), self.versions(mark, found.swept_in)
        subject = (
            "take back an interrupted attempt" if kind == "interrupted" else "take back what must not be committed"
        )
        self._commit_versions(head, files | entries, self.branch.message(subject))
        restore_index(self.repo, entries | self.versions(mark, found.restaged))
        restore_files(self.repo, self.backups, files)
        for name in (*found.controls, *(str(self.top / path) for path in hidden)):
            self.backups.put_back(Path(name), before.controls.get(name, ""))
        self.forget()
        return ref, self.repo.commits.patch(mark.head, commit) if ref else b""

    def restore_inputs(self, mark: StartingPoint) -> None:
        """When nothing else can be repaired. What the branch holds comes back with it, and would be in its way."""
        before, top = self.recall(mark), f"{self.top}/"
        lost = self._inputs.lost(before)
        held = self.repo.commits.items(mark.head, [name.removeprefix(top) for name in lost if name.startswith(top)])
        for name in lost:
            if not held.get(name.removeprefix(top)):
                self.backups.put_back(Path(name), before.controls[name])

    def abandon(self, mark: StartingPoint) -> tuple[str, bytes]:
        """Set a half-finished round aside, and go back to its start. Returns as `repair` does."""
        if self._lock.is_tidy(mark.tenant):
            return "", b""
        self.forget()
        if self._left(mark) > time.time() and self.strayed(mark):
            self.reclaim(mark)
        saved = "", b""
        if self.obstacle() or self.strayed(mark):
            self.restore_inputs(mark)
        elif (found := self.find_changes(mark)) != Findings():
            found.protected += self._but_prompt(found.changed)
            saved = self.repair(mark, found, "interrupted")
        self._lock.mark_tidy(mark.tenant)
        return saved

    def commit(self, mark: StartingPoint, paths: Collection[str], message: str, parent: str) -> Change | None:
        """Commit the paths as they are now, on top of any commits of the agent's own."""
        now, before = self.require(), self.recall(mark)
        ignored = set(before.ignored)

        def is_new(path: str) -> bool:
            was = before.dirty.get(path)
            return not (self.backups.holds(self.top / path, was.content) if was else within(path, ignored))

        paths = sorted(filter(is_new, set(paths)))
        if now.head == mark.head or self.repo.commits.message(now.head) != message.encode(errors="replace"):
            self.take([path for path in paths if path in now.dirty], message, always=now.head != mark.head)
        return Change(parent, mark, paths, now.head) if now.head != mark.head else None

    def take(self, paths: Collection[str], message: str, *, always: bool = False) -> None:
        """Commit dirty paths, and bring the last scan up to date without making another."""
        now = self._scan or self.scan()
        untracked = {path for path in paths if now.dirty[path].staged == "" and not now.dirty[path].edited}
        gone = {path: "" for path in paths if path in untracked or not is_file(self.top, path)}
        files = [path for path in paths if path not in gone]
        self.repo.set_index(gone)
        # Where git does not trust the file system's modes, it keeps those that are staged.
        staged = {path: item for path in files if (item := now.dirty[path].staged)}
        # Side by side, since each rewrites a whole index.
        tree, _ = run_parallel(
            [lambda: self.repo.commits.tree_with(now.head, gone | staged, files), lambda: self.repo.stage(files)], 2
        )
        now.head = self.branch.commit(now.head, str(tree), message, always=always)
        for path in paths:
            del now.dirty[path]
        self._scanned = time.monotonic()

    def undo(self, change: str, subject: str) -> str:
        """Take a round's change back. Returns the branch's tip."""
        undone = self.backups.recall(change, Change)
        return self.restore(self.versions(undone.mark, self._but_prompt(undone.paths)), self.branch.message(subject))

    def restore(self, versions: Mapping[str, Version], message: str) -> str:
        """Put paths back, as a new commit. Returns the branch's tip."""
        tip = self._commit_versions(self.require().head, versions, message)
        restore_files(self.repo, self.backups, versions)
        self.forget()
        return tip

    def versions(self, mark: StartingPoint, paths: Collection[str]) -> dict[str, Version]:
        dirty = self.recall(mark).dirty
        return {path: Version(mark.head, dirty.get(path)) for path in paths}

    def recall(self, mark: StartingPoint) -> Snapshot:
        return self.backups.recall(mark.snapshot, Snapshot)

    def require(self) -> Scan:
        if problem := self.obstacle():
            raise RalphError(f"{problem} Then run `ralph resume`.")
        return self.scan()

    def _commit_versions(self, head: str, versions: Mapping[str, Version], message: str) -> str:
        tree = self.repo.commits.tree_with(head, committed_items(self.repo, versions))
        return self.branch.commit(head, tree, message)

    def _left(self, mark: StartingPoint) -> float:
        return self._lock.left_at(mark.tenant)

    def _but_prompt(self, paths: Collection[str]) -> list[str]:
        """People steer a live run by editing its prompt, so that edit outlasts a round which is undone."""
        return [path for path in paths if self.top / path != self._inputs.files[0]]
