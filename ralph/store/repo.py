"""A run's git repository, read and written without starting a process.

It is always SHA-1 with plain files for refs, so nothing in the user's git settings can affect it.
"""

import contextlib
import os
import re
import time
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha1
from pathlib import Path
from typing import Any

from ralph.errors import RalphError
from ralph.system.files import overwrite, read_if_there, write_atomic

FILE, FOLDER = b"100644", b"40000"
Tree = dict[str, tuple[bytes, str]]
"""Mode and object id, by name."""

_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tautocrlf = false\n[gc]\n\tauto = 0\n"
_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.S)


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str
    parent: str | None
    message: str

    @property
    def round(self) -> int | None:
        found = re.search(r"^Ralph-Round: (\d+)$", self.message, re.M)
        return int(found[1]) if found else None


class Repo:
    """Objects and the one branch of the repository in `git_dir`."""

    def __init__(self, git_dir: Path) -> None:
        self.git_dir = git_dir
        self.mirror: Repo | None = None
        """A second repository that gets every object and every move of the branch first."""
        self._packs: Any = None

    @classmethod
    def create(cls, git_dir: Path) -> "Repo":
        for folder in ("objects/pack", "refs/heads"):
            (git_dir / folder).mkdir(parents=True, exist_ok=True)
        write_atomic(git_dir / "config", _CONFIG.encode())
        write_atomic(git_dir / "HEAD", b"ref: refs/heads/main\n")
        return cls(git_dir)

    def head(self) -> str | None:
        branch = self._branch()
        if loose := read_if_there(f"{self.git_dir}/{branch}"):
            return loose.decode().strip()
        packed = (read_if_there(self.git_dir / "packed-refs") or b"").decode()
        return next((line.split()[0] for line in packed.splitlines() if line.endswith(f" {branch}")), None)

    def move(self, commit: str) -> None:
        """Point the branch at `commit`. This one rename is what makes a round recorded."""
        line = f"{commit}\n".encode()
        if self.mirror:
            overwrite(f"{self.mirror.git_dir}/refs/heads/main", line)
        # Staged outside refs/, where git would take a file left by a crash for a broken branch.
        write_atomic(f"{self.git_dir}/{self._branch()}", line, f"{self.git_dir}/RALPH_HEAD")

    def put_blob(self, data: bytes) -> str:
        return self._put(b"blob", data)

    def put_tree(self, tree: Tree) -> str:
        names = sorted(tree, key=lambda name: os.fsencode(name) + (b"/" if tree[name][0] == FOLDER else b""))
        entries = (b"%s %s\0%s" % (tree[name][0], os.fsencode(name), bytes.fromhex(tree[name][1])) for name in names)
        return self._put(b"tree", b"".join(entries))

    def put_commit(self, tree: str, parent: str | None, message: str) -> str:
        who = f"ralph <ralph@localhost> {int(time.time())} {time.strftime('%z')}"
        lines = [f"tree {tree}", *([f"parent {parent}"] if parent else []), f"author {who}", f"committer {who}"]
        return self._put(b"commit", "\n".join([*lines, "", message]).encode())

    def read(self, object_id: str) -> bytes:
        try:
            if loose := read_if_there(self._path(object_id)):
                return zlib.decompress(loose).partition(b"\0")[2]
            return self._read_packed(object_id)
        except Exception as error:  # gitdb raises a wide range of errors for a damaged pack
            raise RalphError(
                f"The run's history in {self.git_dir} is damaged at object {object_id[:12]}. Check it with `git fsck`."
            ) from error

    def tree(self, object_id: str) -> Tree:
        return {os.fsdecode(name): (mode, raw.hex()) for mode, name, raw in _ENTRY.findall(self.read(object_id))}

    def commit(self, object_id: str) -> Commit:
        header, _, message = self.read(object_id).decode(errors="replace").partition("\n\n")
        parent = re.search(r"^parent (\w+)", header, re.M)
        return Commit(object_id, header[5:45], parent[1] if parent else None, message)

    def log(self) -> Iterator[Commit]:
        """Newest first."""
        cursor = self.head()
        while cursor:
            commit = self.commit(cursor)
            yield commit
            cursor = commit.parent

    def files(self, commit: str | None, folder: str = "") -> Mapping[str, bytes]:
        """The files directly in one folder of a commit."""
        tree = self.tree(self.commit(commit).tree) if commit else {}
        for part in filter(None, folder.split("/")):
            tree = self.tree(tree[part][1]) if part in tree else {}
        return {name: self.read(object_id) for name, (mode, object_id) in tree.items() if mode != FOLDER}

    def _branch(self) -> str:
        head = (read_if_there(f"{self.git_dir}/HEAD") or b"").decode(errors="replace").strip()
        if not head:
            raise RalphError(f"{self.git_dir} is missing, so the run has no history. Restore it, or start a new run.")
        if not head.startswith("ref: refs/heads/") or ".." in head:
            raise RalphError(f"{self.git_dir.parent} is not on a branch. Run `git switch main` there.")
        return head.removeprefix("ref: ")

    def _path(self, object_id: str) -> str:
        return f"{self.git_dir}/objects/{object_id[:2]}/{object_id[2:]}"

    def _put(self, kind: bytes, data: bytes) -> str:
        whole = b"%s %d\0%s" % (kind, len(data), data)
        object_id = sha1(whole, usedforsecurity=False).hexdigest()
        if self._is_new(path := self._path(object_id)):
            # Staged under a name that git knows as garbage, so a crash here leaves `git fsck` silent.
            staged = f"{self.git_dir}/objects/tmp_obj_{os.urandom(6).hex()}"
            # The log and the list of rounds grow with the run, and compressing them anew would slow every round.
            write_atomic(path, zlib.compress(whole, 1 if len(whole) < 8192 else 0), staged)
        if self.mirror and self.mirror._is_new(twin := self.mirror._path(object_id)):
            try:
                os.link(path, twin)
            except OSError:
                self.mirror._put(kind, data)
        return object_id

    def _is_new(self, path: str) -> bool:
        """If so, its folder is ready for it."""
        if os.access(path, os.F_OK):
            return False
        if not os.access(folder := os.path.dirname(path), os.F_OK):
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder)
        return True

    def _read_packed(self, object_id: str) -> bytes:
        from gitdb import GitDB

        self._packs = self._packs or GitDB(str(self.git_dir / "objects"))
        if not self._packs.has_object(bytes.fromhex(object_id)):
            self._packs.update_cache(force=True)
        return bytes(self._packs.stream(bytes.fromhex(object_id)).read())
