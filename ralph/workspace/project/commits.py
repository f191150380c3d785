"""Reading and making commits in the user's repository. They are built in a private index, so the user's is not used."""

import os
import tempfile
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from ralph.system.git import Git

Item = str
"""A file in a tree or in the index, as `<mode> <object id>`. Empty where there is none."""

ADD_FILES = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
SET_ITEMS = ("update-index", "--replace", "-z", "--index-info")
_LONGEST_DIFF = 200_000
_MOST_PATHSPECS = 50
# Whatever the user has set, the private index is one plain file that lists every path.
_OFF = ("splitIndex", "sparseCheckout", "fsmonitor", "untrackedCache")
PLAIN_INDEX = tuple(part for name in _OFF for part in ("-c", f"core.{name}=false"))


class Commits:
    """The commit `""` stands for the state before the first one."""

    def __init__(self, git: Git, private: Path) -> None:
        self._git, self._private = git, private
        # A name of its own, since a killed ralph's git may still be writing the last one.
        self._index = private / f"index-{os.urandom(4).hex()}"
        self._indexed: str | None = None
        """The tree that the index holds. Rounds follow on from each other, and reading a large tree is slow."""
        self._trees: dict[str, str] = {}

    def remove_indexes(self) -> None:
        for path in self._private.glob("index-*"):
            path.unlink(missing_ok=True)
        self._indexed = None

    def items(self, commit: str, paths: Collection[str]) -> dict[str, Item]:
        found = dict.fromkeys(paths, "")
        named = paths if len(paths) <= _MOST_PATHSPECS else ()  # too many would not fit on a command line
        listing = self._git("ls-tree", "-r", "-z", commit, "--", *named) if commit and paths else b""
        for facts, path in (row.split("\t", 1) for row in os.fsdecode(listing).split("\0")[:-1]):
            if path in found:
                mode, _, object_id = facts.split()
                found[path] = f"{mode} {object_id}"
        return found

    def lost(self, items: Collection[Item]) -> set[Item]:
        """Those whose content the repository no longer has."""
        files = [item for item in items if item and not is_module(item)]
        asked = "".join(f"{item.split()[1]}\n" for item in files).encode()
        answers = self._git("cat-file", "--batch-check", stdin=asked).splitlines() if files else []
        return {item for item, answer in zip(files, answers, strict=True) if answer.endswith(b" missing")}

    def tree(self, commit: str) -> str:
        if commit not in self._trees:
            found = self._git("rev-parse", f"{commit}^{{tree}}") if commit else self._git("mktree")
            tree = found.decode().strip()
            self._trees |= {commit: tree, tree: tree}
        return self._trees[commit]

    def tree_with(self, parent: str, items: Mapping[str, Item], files: Collection[str] = ()) -> str:
        """The tree of `parent`, with `items` set or removed, and with `files` as they are in the work tree."""
        if not (items or files):
            return self.tree(parent)
        start, held, self._indexed = self.tree(parent), self._indexed, None
        if held != start or not self._index.exists():
            self._in_index("read-tree", start)
        if items:
            self._in_index(*SET_ITEMS, stdin=self.item_lines(items))
        if files:
            self._in_index(*ADD_FILES, stdin=listed(files))
        self._indexed = self._in_index("write-tree", "--missing-ok").decode().strip()  # a partial clone lacks blobs
        self._trees[self._indexed] = self._indexed
        return self._indexed

    def create(self, tree: str, parent: str, message: str, merged: Collection[str] = ()) -> str:
        parents = (part for commit in (parent, *merged) if commit for part in ("-p", commit))
        command = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree", *parents, tree)
        commit = self._git(*command, stdin=message.encode(errors="replace"), env=self._identity).decode().strip()
        self._trees[commit] = tree
        return commit

    def differing(self, old: str, new: str) -> dict[str, tuple[Item, Item]]:
        """The paths in which two commits differ, each with its old and its new item."""
        if old == new:
            return {}
        command = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", self.tree(old), self.tree(new))
        fields, found = os.fsdecode(self._git(*command)).split("\0")[:-1], {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, kind = facts[1:].split()
            found[path] = ("" if kind == "A" else f"{old_mode} {old_id}", "" if kind == "D" else f"{new_mode} {new_id}")
        return found

    def added(self, old: str, new: str) -> set[str]:
        """The paths that any commit on the way added, even if a later one removed them."""
        span = (new, *([f"^{old}"] if old else []))
        commits = self._git("rev-list", *span, "--") if new not in ("", old) else b""
        command = ("diff-tree", "--stdin", "-r", "-z", "--root", "--no-commit-id", "--name-only", "--diff-filter=A")
        return set(os.fsdecode(self._git(*command, stdin=commits)).split("\0")[:-1]) if commits else set()

    def apply(self, old: Item, new: Item, onto: Item) -> Item | None:
        """`onto` with the change from `old` to `new` merged into it, or None if they conflict."""
        if onto in (old, new) or old == new:
            return new if onto == old else onto
        if not all(item.startswith("100") for item in (old, new, onto)):
            return None
        with tempfile.TemporaryDirectory(prefix="ralph-") as folder:
            sides = {Path(folder, name): item for name, item in (("onto", onto), ("old", old), ("new", new))}
            for path, item in sides.items():
                path.write_bytes(self._git("cat-file", "blob", item.split()[1]))
            merged = self._git.attempt("merge-file", "--stdout", *map(str, sides))
        if merged.returncode:
            return None
        mode = (new if onto.split()[0] == old.split()[0] else onto).split()[0]
        return f"{mode} {self._git('hash-object', '-w', '--stdin', stdin=merged.stdout).decode().strip()}"

    def patch(self, old: str, new: str, without: Collection[str] = ()) -> bytes:
        """For people to read, and so cut short when it is long."""
        shown = self.tree_with(new, self.items(old, without))
        command = ("diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", self.tree(old), shown)
        with self._git.started(*command) as process:
            assert process.stdout
            kept = process.stdout.read(_LONGEST_DIFF) + process.stdout.readline(1 << 16)
            return kept + b"\n[... the rest is in the project's git log ...]\n" if process.stdout.read(1) else kept

    def item_lines(self, items: Mapping[str, Item]) -> bytes:
        """For `SET_ITEMS`. Removals come first, since a file may take the place of a folder."""
        nothing = f"0 {'0' * len(self.tree(''))}"
        return listed([f"{items[path] or nothing}\t{path}" for path in sorted(items, key=items.__getitem__)])

    @cached_property
    def _identity(self) -> dict[str, str]:
        return self._git.identity()

    def _in_index(self, *args: str, stdin: bytes = b"") -> bytes:
        return self._git(*PLAIN_INDEX, *args, stdin=stdin, env={"GIT_INDEX_FILE": str(self._index)})


def is_module(item: Item) -> bool:
    return item.startswith("160000 ")


def listed(lines: Collection[str]) -> bytes:
    return os.fsencode("".join(f"{line}\0" for line in lines))
