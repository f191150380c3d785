"""The steps of a round in the work tree. Each is safe to repeat after a crash.

A round with no verify command scans the tree once: the scan that finds its changes also starts the next round.
"""

import time
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from ralph.errors import RalphError, UsageError
from ralph.system.secrets import mask
from ralph.system.text import some_of
from ralph.system.threads import run_parallel
from ralph.workspace.backups import Backups, Content
from ralph.workspace.project.branch import Branch
from ralph.workspace.project.changes import Comparison, Findings, is_unfit_for_git
from ralph.workspace.project.history import History, Others
from ralph.workspace.project.lock import WorkTreeLock
from ralph.workspace.project.paths import within
from ralph.workspace.project.repository import Scan
from ralph.workspace.project.restore import committed_items, restore_files, restore_index
from ralph.workspace.project.run_inputs import RunInputs
from ralph.workspace.project.snapshot import Version, is_file
from ralph.workspace.project.starting_point import StartingPoint, StartingPoints

_FRESH_FOR = 1.0


class Change(msgspec.Struct, frozen=True):
    """A round's commit. Each names the change that it builds on, which is all that `revert` needs."""

    parent: str
    mark: StartingPoint
    paths: list[str]
    commit: str
    held_back: list[str] = []
    """Files of the user's that the round changed, and that may not be committed."""


class WorkTree:
    def __init__(self, branch: Branch, lock: WorkTreeLock, inputs: RunInputs, origin: str) -> None:
        self.branch, self.repo, self.top = branch, branch.repo, branch.repo.layout.top
        self.backups = Backups(self.repo.layout.backups, branch.run)
        self.history = History(branch, origin)
        self.starts = StartingPoints(self.repo, self.backups, lock, inputs, branch.run)
        self._lock, self._inputs, self.own_places = lock, inputs, inputs.own
        self._scan: Scan | None = None
        self._scanned = 0.0

    def attach(self, tip: str) -> None:
        if problem := self.repo.layout.under_way():
            raise UsageError(problem)
        self.branch.attach(tip, [self._inputs.name(p) for p in self._inputs.files if p.is_relative_to(self.top)])
        # With stale timestamps in the index, as after a copy, every scan would read every file.
        self.repo.change("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
        self.forget()

    def scan(self) -> Scan:
        if self._scan is None or time.monotonic() > self._scanned + _FRESH_FOR:
            self._scan, self._scanned = self.repo.scan(), time.monotonic()
            self.starts.output.notice(self._scan)
            self.starts.by_products.notice(self._scan)
        return self._scan

    def commands_run(self) -> None:
        """What the next scan finds to be written comes from the verify commands."""
        if not self.starts.by_products.watching:
            self.starts.by_products.watch(self.scan())
        self.forget()

    def forget(self) -> None:
        """Something may have changed the tree since the last scan."""
        self._scan = None
        self._lock.beat()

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

    def begin(self) -> StartingPoint:
        now = self.require()
        self.branch.keep_from_gc(now.head, {path: status.staged for path, status in now.dirty.items() if status.staged})
        self.history.agent_mark.new_round()
        self.forget()
        return self.starts.take(now)

    def take_up(self, mark: StartingPoint) -> StartingPoint:
        """The start of a round that an earlier ralph left unfinished."""
        self.forget()
        return mark if self.obstacle() and not self.strayed(mark) else self.starts.with_later_edits(mark, self.scan())

    def others(self, mark: StartingPoint) -> Others:
        return self.history.others(mark.head, self.scan().head)

    def with_others(self, mark: StartingPoint) -> StartingPoint:
        """What the agent's work is told from, and what taking it back leads to."""
        return self.starts.with_commits(mark, self.others(mark))

    def strayed(self, mark: StartingPoint) -> bool:
        """Whether the agent left the branch or rewrote it, in a way that `reclaim` can put right."""
        now = self.scan()
        if self.repo.layout.under_way() or (now.branch == self.branch.name) == self.repo.descends(now.head, mark.head):
            return False
        return not self.history.last_moved_by_user()

    def reclaim(self, mark: StartingPoint) -> None:
        found = self.scan().head
        self.branch.reclaim(mark.head, found, self.history.merged(mark.head, found))
        self.forget()

    def find_changes(
        self, mark: StartingPoint, broken: Collection[Path] = (), first: str | None = None, added: Collection[str] = ()
    ) -> Findings:
        mark = self.with_others(mark)
        comparison = Comparison(self.repo, self.backups, self._inputs, mark.head, self.starts.recall(mark), self.scan())
        return comparison.findings(broken, self.starts.output.paths, first, added)

    def repair(self, mark: StartingPoint, found: Findings, kind: str) -> tuple[str, bytes]:
        """Undo all that may not stay. Returns the ref and the patch of what was set aside."""
        mark = self.with_others(mark)
        before, head = self.starts.recall(mark), self.scan().head
        ignored = set(before.ignored)
        hidden = [path for path in found.protected if path not in before.dirty and within(path, ignored)]
        seen = sorted({*found.protected, *found.in_the_way} - {*hidden, *before.unproven})
        ref, commit = self.branch.shelve(head, seen, kind) if seen else ("", head)
        patch = self.patch(mark.head, commit, self.repo.commits.differing(mark.head, commit)) if ref else b""
        files = self.versions(mark, [*seen, *found.wiped])
        entries = self.versions(mark, [*found.swept_in, *found.keys, *found.large])
        subject = (
            "take back an interrupted attempt" if kind == "interrupted" else "take back what must not be committed"
        )
        self._commit_versions(head, files | entries, self.branch.message(subject))
        restore_index(self.repo, entries | self.versions(mark, found.restaged))
        restore_files(self.repo, self.backups, files)
        for path in (self.top / name for name in (*found.controls, *hidden)):
            self.backups.put_back(path, before.controls.get(self._inputs.name(path), ""))
        for name in (*found.keys, *found.large):
            if name not in before.dirty or before.dirty[name].by_product:
                self.starts.by_products.add(name)
        self.forget()
        return ref, patch

    def restore_inputs(self, mark: StartingPoint) -> None:
        """When nothing else can be repaired. What the branch holds comes back with it, and would be in its way."""
        before = self.starts.recall(mark)
        lost = self._inputs.lost(before)
        held = self.repo.commits.items(mark.head, [name for name in lost if not name.startswith("/")])
        for name in lost:
            if not held.get(name):
                self.backups.put_back(self.top / name, before.controls[name])
        theirs = {
            path: was.content for path, was in before.dirty.items() if not (was.by_product or path in before.output)
        }
        self._hand_over({path: old for path, old in theirs.items() if not self.backups.holds(self.top / path, old)})

    def abandon(self, begun: StartingPoint) -> tuple[str, bytes]:
        """Set a half-finished round aside, and go back to its start. Returns as `repair` does."""
        if self._lock.is_tidy(begun.tenant):
            return "", b""
        mark, saved = self.take_up(begun), ("", b"")
        if self.strayed(mark):
            self.reclaim(mark)
        if self.obstacle():
            self.restore_inputs(mark)
        else:
            self._drop_conflicted_merge(mark)
            if commits := self.others(mark).commits:
                self.backups.warn(kept_commits([commit.subject for commit in commits]))
            found = self.find_changes(mark)
            found.protected += self._but_prompt(found.changed)
            if found.needs_repair:
                saved = self.repair(mark, found, "interrupted")
            if left := [*found.keys, *found.large, *found.nested]:
                self.backups.warn(f"ralph cannot undo what the interrupted round left in: {some_of(left)}.")
        self._lock.mark_tidy(begun.tenant)
        return saved

    def commit(self, begun: StartingPoint, found: Findings, message: str, parent: str) -> Change | None:
        """Commit the changed paths as they are now, on top of any commits that came during the round."""
        now, mark = self.require(), self.with_others(begun)
        before = self.starts.recall(mark)
        ignored = set(before.ignored)

        def is_new(path: str) -> bool:
            was = before.dirty.get(path)
            return not (self.backups.holds(self.top / path, was.content) if was else within(path, ignored))

        paths = sorted(filter(is_new, set(found.changed)))
        held_back = [path for path in (*found.keys, *found.large) if path in before.dirty]
        replaced = {path: before.dirty[path] for path in (*paths, *held_back) if path in before.dirty}
        for was in replaced.values():
            self.backups.make_lasting(was.content)
        if not any(commit.message == message for commit in self.history.since(begun.head, now.head)):
            always = now.head != begun.head or bool(replaced)
            self.take([path for path in paths if path in now.dirty], message, always=always)
        self._hand_over({p: was.content for p, was in replaced.items() if not (was.by_product or is_file(self.top, p))})
        return Change(parent, mark, paths, now.head, held_back) if now.head != begun.head else None

    def patch(self, old: str, new: str, paths: Collection[str]) -> bytes:
        """For the run's record and its report, which no key and no very large file may reach."""
        unfit = [path for path in paths if is_unfit_for_git(self.top / path)]
        text = self.repo.commits.patch(old, new, without=unfit).decode(errors="surrogateescape")
        return mask(text)[0].encode(errors="surrogateescape")

    def patch_to_now(self, old: str, paths: Collection[str]) -> bytes:
        """From a commit to these paths as they are on disk."""
        commits, present = self.repo.commits, [path for path in paths if is_file(self.top, path)]
        return self.patch(old, commits.tree_with(old, dict.fromkeys(paths, ""), present), paths)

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

    def undo(self, mark: StartingPoint, change: str, subject: str) -> str:
        """Take a round's change back, and leave other people's commits in force. Returns the branch's tip."""
        undone = self.backups.recall(change, Change)
        self.require()
        self._drop_conflicted_merge(mark)
        mark = self.with_others(mark)
        paths = {*undone.paths, *undone.held_back}
        if not self.repo.descends(self.scan().head, undone.commit):
            paths |= set(self.repo.commits.differing(mark.head, undone.commit))
        paths -= set(self.starts.recall(mark).unproven)
        return self.restore(self.versions(mark, self._but_prompt(paths)), self.branch.message(subject))

    def restore(self, versions: Mapping[str, Version], message: str) -> str:
        """Put paths back, as a new commit. Returns the branch's tip."""
        tip = self._commit_versions(self.require().head, versions, message)
        restore_files(self.repo, self.backups, versions)
        self.forget()
        return tip

    def versions(self, mark: StartingPoint, paths: Collection[str]) -> dict[str, Version]:
        dirty = self.starts.recall(mark).dirty
        return {path: Version(mark.head, dirty.get(path)) for path in paths}

    def read(self, path: str, version: Version) -> bytes | None:
        """A file as it once was on disk, if it was there."""
        if version.uncommitted:
            return self.backups.read(version.uncommitted.content)
        shown = self.repo.git.attempt("cat-file", "--filters", f"{version.commit or self.repo.commits.tree('')}:{path}")
        return None if shown.returncode else shown.stdout

    def require(self) -> Scan:
        if problem := self.obstacle():
            raise RalphError(f"{problem} Then run `ralph resume`.")
        return self.scan()

    def _hand_over(self, versions: Mapping[str, Content]) -> None:
        """Versions of the user's that no commit holds, and that do not go back in place."""
        if files := {path: content for path, content in versions.items() if content.startswith(("file ", "link "))}:
            self.backups.warn(
                f"Your uncommitted versions of these files were deleted or overwritten: {some_of(list(files))}. "
                f"Copies are in {self.backups.copy_out(files)}"
            )

    def _drop_conflicted_merge(self, mark: StartingPoint) -> None:
        """How the agent resolved a conflict cannot be undone while its merge stays on the branch."""
        others = self.others(mark)
        if others.conflicted and others.only_merged:
            ref = self.branch.rewind(self.scan().head, mark.head)
            self.backups.warn(
                f"The agent's merge had conflicts, so it was removed from the branch. It is saved in {ref}"
            )
            self.forget()

    def _commit_versions(self, head: str, versions: Mapping[str, Version], message: str) -> str:
        tree = self.repo.commits.tree_with(head, committed_items(self.repo, versions))
        return self.branch.commit(head, tree, message)

    def _but_prompt(self, paths: Collection[str]) -> list[str]:
        """People steer a live run by editing its prompt, so that edit outlasts a round which is undone."""
        return [path for path in paths if self.top / path != self._inputs.files[0]]


def kept_commits(subjects: list[str]) -> str:
    return f"Commits that are not the agent's came onto the branch, and are kept: {some_of(subjects, 3)}."
