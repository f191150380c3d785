"""The git history of a live run: one commit per round, with the files in the run folder kept in step.

The commit comes first and the files follow. A marker names the commit that the files last matched, so after a
crash a file that lags behind can be told from one that a person edited.
"""

import contextlib
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path

from ralph.errors import RalphError
from ralph.store import records
from ralph.store.folder import RunFolder
from ralph.store.repo import FILE, FOLDER, Repo, Tree
from ralph.system.files import TEMPORARY_SUFFIX, Lock, read_if_there, write_atomic
from ralph.system.git import Git
from ralph.system.redaction import redact, redact_bytes
from ralph.system.text import one_line

_PACK_FROM_BYTES = 4_000_000
_NEWEST = "newest"


def commit_message(subject: str, trailers: Mapping[str, object]) -> str:
    """Every part is forced onto one line, so no text can forge a trailer."""
    lines = [
        f"Ralph-{key}: {one_line(redact(str(value)), 200)}" for key, value in trailers.items() if value is not None
    ]
    return "\n".join([one_line(redact(subject), 120), "", *lines, ""])


class Checkpoints:
    """The writer of a run's repository. It holds the run's lock until it is closed."""

    def __init__(self, folder: RunFolder, lock: Lock) -> None:
        self.folder = folder
        self.repo = folder.repo
        self.mutex = threading.RLock()
        self._lock = lock
        self._id = folder.info.id
        self._head = self._indexed = self.repo.head()
        self._root: Tree = self.repo.tree(self.repo.commit(self._head).tree) if self._head else {}
        self._folders = {name: self.repo.tree(tree) for name, (mode, tree) in self._root.items() if mode == FOLDER}
        self.files: dict[str, bytes] = dict(self.repo.files(self._head))
        """The top-level files as committed."""
        self._seen = dict(self.files)
        self._written = 0
        self._mirror_lock: Lock | None = None
        self.needs_prune = False
        """Whether an object was stored that no commit will hold."""
        self.repo.clear_leftovers()
        if self._head:
            self._recover()

    def mirror_to(self, path: Path | None) -> None:
        """Keep a second copy of the history there, from which a deleted run folder is rebuilt."""
        if path:
            _link_objects(self.repo.git_dir, path)
            self._mirror_lock = Lock(path / "lock", patience=5)
            self.repo.mirror = Repo(path)
            write_atomic(path / _NEWEST, (self._head or "").encode())

    def reconcile(self) -> list[str]:
        """Commit any hand edit of a state file, and return the names of those files."""
        edited = {}
        for name, committed in self.files.items():
            found = self.folder.read(name)
            if found is None:
                write_atomic(self.folder.path / name, committed)
            elif name not in records.OWN_FILES:
                self._seen[name] = found
                if found != committed and (clean := redact_bytes(found)) != committed:
                    edited[name] = clean
            elif found != committed:
                if not committed.startswith(found):
                    write_atomic(self.folder.private / f"{name}.edited", found)
                write_atomic(self.folder.path / name, committed)
        if edited:
            self.commit(commit_message(f"hand edit: {', '.join(edited)}", {"Run": self._id}), edited)
        return list(edited)

    def reread(self, name: str) -> bytes | None:
        """A state file as it is now. The next commit may then overwrite that content."""
        found = self.folder.read(name)
        if found is None:
            return self.files.get(name)
        self._seen[name] = found
        return found

    def commit(
        self, message: str, files: Mapping[str, bytes | None], folders: Mapping[str, Mapping[str, str]] | None = None
    ) -> None:
        """Record top-level `files` (`None` deletes) and `folders` such as `rounds/0003`, given as blob ids by name."""
        with self.mutex:
            root, groups = dict(self._root), dict(self._folders)
            for name, data in files.items():
                if data is None:
                    root.pop(name, None)
                else:
                    root[name] = (FILE, self.repo.put_blob(data))
                    self._written += len(data)
            for path, blobs in (folders or {}).items():
                if blobs:
                    group, name = path.split("/")
                    tree = self.repo.put_tree({file: (FILE, blob) for file, blob in blobs.items()})
                    groups[group] = {**groups.get(group, {}), name: (FOLDER, tree)}
                    root[group] = (FOLDER, self.repo.put_tree(groups[group]))
            # Someone may have committed here by hand. History only grows, so build on that.
            head = self.repo.put_commit(self.repo.put_tree(root), self.repo.head(), message)
            if self.repo.mirror:
                write_atomic(self.repo.mirror.git_dir / _NEWEST, head.encode())
            self.repo.move(head, self._lock)
            self._head, self._root, self._folders = head, root, groups
            self.files = {name: data for name, data in {**self.files, **files}.items() if data is not None}
            for name, data in files.items():
                self._follow(name, self._seen.get(name), data)
            self._mark_synced()

    def restore_if_deleted(self) -> bool:
        """Rebuild the run folder from the mirror if it was deleted. True if it was."""
        with self.mutex:
            if (self.folder.private / "lock").exists():
                return False
            if not self.repo.mirror:
                raise RalphError(
                    f"The run folder {self.folder.path} was deleted while the run was live. Start a new run."
                )
            restore(self.repo.mirror.git_dir, self.folder, self._head)
            self._lock.release()
            self._lock = lock_run(self.folder, self._id)
            self._seen = dict(self.files)
            return True

    def refresh_index(self) -> None:
        """Bring git's index up to date. Only people's own `git status` and `git diff` need it."""
        head = self._head
        if head and head != self._indexed:
            with contextlib.suppress(OSError, RalphError):
                Git.own(self.repo.git_dir).attempt("read-tree", head)
            self._indexed = head

    def close(self, *, complete: bool) -> None:
        """Release the run. When its outcome is `complete`ly recorded, the mirror has served its purpose."""
        with contextlib.suppress(OSError):
            if self._head and (self.folder.private / "lock").exists():
                git = Git.own(self.repo.git_dir)
                self.refresh_index()
                if self.needs_prune:
                    git.attempt("prune")
                if self.repo.mirror:  # an agent worked nearby, and may have deleted files of earlier rounds
                    git.attempt("checkout-index", "--all", "--quiet")
                    if complete:
                        shutil.rmtree(self.repo.mirror.git_dir, ignore_errors=True)
                if complete:  # last, since this file tells a resume that there is a crash to clear up after
                    self.folder.live_file.unlink()
        if self._mirror_lock:
            self._mirror_lock.release()
        self._lock.release()

    def pack(self) -> None:
        """Compress the history of a long run, which holds a whole copy of each growing file for every round."""
        if self._written > _PACK_FROM_BYTES:
            with contextlib.suppress(OSError):
                Git.own(self.repo.git_dir).attempt("repack", "-d", "-q", "--window=4")

    def _follow(self, name: str, before: bytes | None, after: bytes | None) -> None:
        path = self.folder.path / name
        found = read_if_there(path)
        if found not in (None, before, after) and before is not None and name not in records.OWN_FILES:
            return  # edited since ralph read it: the edit wins, and the next round commits it
        if after is None:
            path.unlink(missing_ok=True)
            self._seen.pop(name, None)
            return
        if name == records.EVENTS and found and after.startswith(found):
            with path.open("ab") as log:  # appended, so that `tail -f` works
                log.write(after[len(found) :])
        elif found != after:
            write_atomic(path, after)
        self._seen[name] = after

    def _mark_synced(self) -> None:
        write_atomic(self.folder.private / "synced", (self._head or "").encode())

    def _recover(self) -> None:
        for leftover in self.folder.path.glob(f".*{TEMPORARY_SUFFIX}"):
            leftover.unlink()
        synced = read_if_there(self.folder.private / "synced")
        if synced is not None and synced.decode() != self._head:
            before = self.repo.files(synced.decode() or None)
            for name in {*before, *self.files}:
                if before.get(name) != self.files.get(name):
                    self._follow(name, before.get(name), self.files.get(name))
        self._mark_synced()
        self._indexed = None


def lock_run(folder: RunFolder, run: str) -> Lock:
    """Take the run's lock. Raises `LockHeldError` while another ralph runs it."""
    folder.repo.head()  # a folder without its history is refused, never given a new one
    folder.private.mkdir(exist_ok=True)
    return folder.take_lock(run)


def newest_in(mirror: Path) -> str | None:
    """The last commit that a mirror got. An older mirror is a whole repository, and has it as its branch."""
    if (note := read_if_there(mirror / _NEWEST)) is not None:
        return note.decode() or None
    return Repo(mirror).head() if (mirror / "HEAD").exists() else None


def restore(source: Path, folder: RunFolder, commit: str | None) -> None:
    """Fill `folder` with the objects of a repository or a mirror, and with the files of `commit`."""
    repo = Repo.create(folder.repo.git_dir)
    folder.private.mkdir(exist_ok=True)
    ignore_runs(folder.path.parent)
    _link_objects(source, repo.git_dir)
    if commit:
        repo.move(commit)
        Git.own(repo.git_dir)("read-tree", "--reset", "-u", commit)
        write_atomic(folder.private / "synced", commit.encode())


def ignore_runs(runs: Path) -> None:
    if not (runs / ".gitignore").exists():
        write_atomic(runs / ".gitignore", b"*\n")


def _link_objects(source: Path, target: Path) -> None:
    (target / "objects").mkdir(parents=True, exist_ok=True)
    for path in (source / "objects").glob("*/*"):
        twin = target / path.relative_to(source)
        if path.is_file() and not twin.exists():
            twin.parent.mkdir(exist_ok=True)
            try:
                twin.hardlink_to(path)
            except OSError:
                write_atomic(twin, path.read_bytes())
