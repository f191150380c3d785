"""The index and the refs of the user's repository. Git itself reads and writes both, in whatever format they have."""

import contextlib
import os
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ralph.errors import RalphError
from ralph.system.files import Lock, read_if_there
from ralph.system.git import Git, GitError
from ralph.workspace.project.commits import ADD_FILES, SET_ITEMS, Commits, Item, listed
from ralph.workspace.project.layout import Layout

_PATIENCE = 2.0


@dataclass(frozen=True)
class PathStatus:
    """How a path differs from HEAD."""

    staged: Item | None = None
    """What the index holds, where that is not what HEAD holds."""
    edited: bool = False
    """The file is not what the index holds."""
    in_head: bool = False


@dataclass
class Scan:
    """One reading of `git status`."""

    head: str = ""
    branch: str = ""
    dirty: dict[str, PathStatus] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    """A folder ends in a slash and stands for all that is in it."""
    nested: set[str] = field(default_factory=set)
    """Repositories that git does not track, and submodules with uncommitted files. Each ends in a slash."""
    conflicted: bool = False


class Repository:
    def __init__(self, layout: Layout, private: Path | None = None, lock: Lock | None = None) -> None:
        """`private` is for files of ralph's own. A change holds `lock` to its end, even if ralph is killed first."""
        self.layout, self.lock = layout, lock
        # Pinned to one repository, so that it never resolves to an outer one.
        pins = {"GIT_DIR": str(layout.git_dir), "GIT_WORK_TREE": str(layout.top), "GIT_LITERAL_PATHSPECS": "1"}
        self.git, self._changing = Git(layout.top, pins), Git(layout.top, pins, lock)
        self.private = private or layout.git_dir / "ralph"
        self.commits = Commits(self.git, self.private)
        self._busy = self.private / "busy"

    def scan(self) -> Scan:
        flags = "--porcelain=v2 -z -b --no-ahead-behind --no-renames -uall --ignored=matching --ignore-submodules=none"
        scan = Scan()
        for line in os.fsdecode(self.git("status", *flags.split())).split("\0")[:-1]:
            if line.startswith("# branch.oid "):
                scan.head = line[13:].replace("(initial)", "")
            elif line.startswith("# branch.head "):
                scan.branch = line[14:].replace("(detached)", "")
            elif line[0] == "1":
                _add_tracked(scan, line)
            elif line[0] == "?" and line.endswith("/"):
                scan.nested.add(line[2:])
            elif line[0] == "?":
                known = scan.dirty.get(line[2:], PathStatus())
                scan.dirty[line[2:]] = PathStatus(known.staged, True, known.in_head)
            elif line[0] == "!":
                scan.ignored.add(line[2:])
            scan.conflicted |= line[0] == "u"
        return scan

    def resolve(self, name: str) -> str:
        """The commit of that name, or nothing."""
        return self.git.attempt("rev-parse", "--verify", "-q", f"{name}^{{commit}}").stdout.decode().strip()

    def descends(self, commit: str, ancestor: str) -> bool:
        if ancestor in ("", commit):
            return True
        return bool(commit) and not self.git.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode

    def merge_base(self, one: str, other: str) -> str:
        return self.git.attempt("merge-base", one, other).stdout.decode().strip() if one and other else ""

    def stage(self, paths: Collection[str]) -> None:
        """Put files into the index, as `git add` would."""
        if paths:
            self.change(*ADD_FILES, stdin=listed(paths))

    def set_index(self, items: Mapping[str, Item]) -> None:
        if items:
            self.change(*SET_ITEMS, stdin=self.commits.item_lines(items))

    def check_out(self, paths: Collection[str]) -> None:
        """Write files from the index, through the user's filters."""
        if paths:
            self.change("checkout-index", "--force", "-u", "-z", "--stdin", stdin=listed(paths))

    def move(self, refs: Mapping[str, str]) -> None:
        """Set refs, all or none. A value may be followed by the commit that the ref must hold now."""
        updates = os.fsencode("".join(f"update {ref} {value}\n" for ref, value in refs.items()))
        self.change("update-ref", "-m", "ralph", "--stdin", stdin=updates)

    def change(self, *args: str, stdin: bytes = b"") -> None:
        """Run a command that takes git's locks. An editor may hold one for an instant, so it is tried again."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self._busy.write_bytes(b"1")
                self._changing(*args, stdin=stdin)
                return
            except GitError as error:
                if not (held := re.search(r"'([^']+\.lock)': File exists", str(error))):
                    raise
                if time.monotonic() > deadline:
                    raise RalphError(
                        f"Another git holds {held[1]}. If none is running, delete that file. Then try again."
                    ) from None
                time.sleep(0.05)
            finally:
                self._busy.unlink(missing_ok=True)

    def clear_own_locks(self) -> None:
        """Remove the locks of a git command that died with an earlier ralph. Any other lock is someone else's."""
        if read_if_there(self._busy) != b"1":
            return
        began, common, own = self._busy.stat().st_mtime, self.layout.common, self.layout.git_dir
        locks = [own / "index.lock", own / "HEAD.lock", *common.glob("refs/**/*.lock"), *common.glob("reftable/*.lock")]
        deadline = time.monotonic() + _PATIENCE
        for lock in locks:
            while lock.exists() and time.monotonic() < deadline:  # that git may have outlived its ralph
                time.sleep(0.02)
            with contextlib.suppress(FileNotFoundError):
                if 0 <= lock.stat().st_mtime - began < _PATIENCE:
                    lock.unlink()
        self._busy.unlink()


def _add_tracked(scan: Scan, line: str) -> None:
    _, code, module, old_mode, mode, _, _, object_id, path = line.split(" ", 8)
    staged = None if code[0] == "." else "" if code[0] == "D" else f"{mode} {object_id}"
    edited = code[1] != "."
    if module[2:] != "..":  # `S`, then `C` for another commit, `M` for modified files and `U` for untracked ones
        scan.nested.add(f"{path}/")
        edited = module[1] == "C"
    if edited or staged is not None:
        scan.dirty[path] = PathStatus(staged, edited, in_head=old_mode != "000000")
