"""Trees and commits of the user's repository, without a process for each.

Only git hashes the user's files, since filters and line-end rules apply to them. Trees and commits have no such rules.
"""

import contextlib
import hashlib
import os
import re
import stat
import subprocess
import time
import zlib
from collections.abc import Mapping
from typing import IO

from ralph.system.git import Git, GitError
from ralph.workspace.project.layout import Layout

Item = str
"""A file in a tree or in the index, as `<mode> <object id>`. Empty where there is none."""

_FOLDER = b"40000 "
_END_OF_DIFF = b"end of diff\n"
_LONGEST_DIFF = 200_000
_CACHED_TREES = 256


class ProjectGit(Git):
    """Pinned to one repository, so that it never resolves to an outer one."""

    def __init__(self, layout: Layout) -> None:
        pins = {"GIT_DIR": str(layout.git_dir), "GIT_WORK_TREE": str(layout.top), "GIT_LITERAL_PATHSPECS": "1"}
        super().__init__(layout.top, pins)
        self._servers: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}

    def request(self, line: bytes, *args: str) -> IO[bytes]:
        """Send a line to a git command that stays running, and get the stream on which it answers."""
        if args not in self._servers or self._servers[args].poll() is not None:
            pipe = subprocess.PIPE
            self._servers[args] = subprocess.Popen(
                ["git", "-c", "core.hooksPath=/dev/null", *args],
                cwd=self.cwd,
                env=self._env,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        server = self._servers[args]
        assert server.stdin and server.stdout
        server.stdin.write(line)
        server.stdin.flush()
        return server.stdout

    def end(self, *args: str) -> None:
        if server := self._servers.pop(args, None):
            with contextlib.suppress(OSError), server:
                server.terminate()

    def close(self) -> None:
        for args in list(self._servers):
            self.end(*args)


class Objects:
    def __init__(self, layout: Layout, git: ProjectGit) -> None:
        self._layout, self._git = layout, git
        self._entry = re.compile(rb"((\d+) ([^\0]+)\0.{%d})" % layout.id_bytes, re.S)
        self._trees: dict[str, dict[bytes, bytes]] = {}
        self._tree_of: dict[str, str] = {"": ""}

    def read(self, object_id: str) -> bytes:
        answer = self._git.request(f"{object_id}\n".encode(), "cat-file", "--batch")
        header = answer.readline().split()
        if len(header) != 3:
            raise GitError(f"The repository in {self._layout.top} has lost {object_id[:12]}. Check it with `git fsck`.")
        return answer.read(int(header[2]) + 1)[:-1]

    def tree_of(self, commit: str) -> str:
        if commit not in self._tree_of:
            self._tree_of[commit] = self.read(commit).split(b"\n", 1)[0][5:].decode()
        return self._tree_of[commit]

    def item(self, tree: str, path: str) -> Item:
        *folders, name = os.fsencode(path).split(b"/")
        for folder in folders:
            tree = _target(self._entries(tree).get(folder + b"/", b""))
        entry = self._entries(tree).get(name)
        return f"{entry[:6].decode()} {_target(entry)}" if entry else ""

    def edit(self, tree: str, items: Mapping[str, Item]) -> str:
        """The tree with these paths set or removed."""
        return self._edit(tree, {os.fsencode(path): item for path, item in items.items()}) or self._write(b"tree", b"")

    def commit(self, tree: str, parent: str, author: str, message: str) -> str:
        who = f"{author} {int(time.time())} {time.strftime('%z')}"
        lines = [f"tree {tree}", *([f"parent {parent}"] if parent else []), f"author {who}", f"committer {who}"]
        commit = self._write(b"commit", "\n".join([*lines, "", message]).encode(errors="replace"))
        self._tree_of[commit] = tree
        return commit

    def differing(self, old: str, new: str) -> set[str]:
        """The paths in which two commits differ."""
        if old == new:
            return set()
        listed = self._git("diff-tree", "-r", "-z", "--name-only", "--no-renames", *self._pair(old, new))
        return set(os.fsdecode(listed).split("\0")[:-1])

    def patch(self, old: str, new: str) -> bytes:
        """For people to read, and so cut short when it is long."""
        line = " ".join(self._pair(old, new)).encode() + b"\n" + _END_OF_DIFF  # git echoes what names no object
        answer = self._git.request(line, "diff-tree", "--stdin", "-r", "-p", "--no-ext-diff", "--no-textconv")
        answer.readline()
        kept, whole = bytearray(), True
        while (piece := answer.readline(1 << 16)) and not (whole and piece == _END_OF_DIFF):
            whole = piece.endswith(b"\n")
            if len(kept) <= _LONGEST_DIFF:
                kept += piece
        return bytes(kept) + (b"\n[... the rest is in the project's git log ...]\n" * (len(kept) > _LONGEST_DIFF))

    def _pair(self, old: str, new: str) -> list[str]:
        return [self.tree_of(commit) or self._write(b"tree", b"") for commit in (old, new)]

    def _entries(self, tree: str) -> dict[bytes, bytes]:
        """Raw entries by sort key: git sorts a folder as if its name ended in a slash."""
        if tree and tree not in self._trees:
            found = self._entry.findall(self.read(tree))
            self._remember(tree, {name + b"/" * (int(mode, 8) == 0o40000): raw for raw, mode, name in found})
        return self._trees[tree] if tree else {}

    def _remember(self, tree: str, entries: dict[bytes, bytes]) -> None:
        if len(self._trees) >= _CACHED_TREES:
            self._trees.clear()
        self._trees[tree] = entries

    def _edit(self, tree: str, items: Mapping[bytes, Item]) -> str:
        entries = self._entries(tree)
        self._trees.pop(tree, None)  # its entries become those of the new tree
        below: dict[bytes, dict[bytes, Item]] = {}
        for path, item in items.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                below.setdefault(name, {})[rest] = item
            elif item:
                entries[name] = b"%s %s\0%s" % (item[:6].encode(), name, bytes.fromhex(item[7:]))
                entries.pop(name + b"/", None)
            else:
                entries.pop(name, None)
        for name, inner in below.items():
            if subtree := self._edit(_target(entries.pop(name + b"/", b"")), inner):
                entries[name + b"/"] = _FOLDER + name + b"\0" + bytes.fromhex(subtree)
                entries.pop(name, None)
        if not entries:
            return ""
        edited = self._write(b"tree", b"".join([entries[key] for key in sorted(entries)]))
        self._remember(edited, entries)
        return edited

    def _write(self, kind: bytes, data: bytes) -> str:
        whole = b"%s %d\0" % (kind, len(data)) + data
        object_id = hashlib.new(self._layout.hash, whole, usedforsecurity=False).hexdigest()
        store = self._layout.common / "objects"
        folder = store / object_id[:2]
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            folder.chmod(stat.S_IMODE(store.stat().st_mode))  # a shared repository stays shared
        staged = store / f"tmp_obj_{os.urandom(6).hex()}"  # a name that git clears up after a crash
        staged.write_bytes(zlib.compress(whole, 1))
        staged.replace(folder / object_id[2:])
        return object_id


def _target(entry: bytes) -> str:
    return entry.partition(b"\0")[2].hex()
