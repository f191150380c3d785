"""A run's own git repository, through GitPython.

It is always SHA-1 with plain files for refs, so nothing in the user's git settings can affect it.
"""

import errno
import functools
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

from gitdb import GitDB, IStream
from gitdb.exc import BadObject

from ralph.errors import RalphError
from ralph.system.files import Lock, write_atomic
from ralph.system.git import EMAIL, NAME, Git, GitError, gitpython

T = TypeVar("T")

FILE, FOLDER = 0o100644, 0o40000
Tree = dict[str, tuple[int, str]]
"""Mode and object id, by name."""

# Also for the commands that people run there. A reflog would name the machine.
_CONFIG = b"[core]\n\tautocrlf = false\n\tlogAllRefUpdates = false\n[gc]\n\tauto = 0\n"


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


class _Pinned(gitpython.Repo):
    """Exactly this repository. The base class would search for one, and heed `GIT_*` and the user's config."""

    config_level: Any = ()

    def __init__(self, git_dir: Path) -> None:
        self.git_dir = self.working_dir = git_dir
        self.odb = GitDB(str(git_dir / "objects"))  # the default starts a process for each object that it stores


class Repo:
    """Objects and the one branch of the repository in `git_dir`."""

    def __init__(self, git_dir: Path) -> None:
        self.git_dir = git_dir
        self.mirror: Repo | None = None
        """It gets a copy of every object that is stored."""
        self._repo = _Pinned(git_dir)

    @classmethod
    def create(cls, git_dir: Path) -> "Repo":
        git_dir.mkdir(parents=True, exist_ok=True)
        write_atomic(git_dir / "config", _CONFIG)
        formats = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
        with _naming_a_full_disk(git_dir):
            Git.own(git_dir)("-c", "init.defaultBranch=main", "init", "--quiet", "--template=", env=formats)
        return cls(git_dir)

    def head(self) -> str | None:
        try:
            branch = self._repo.head.reference
        except TypeError:
            raise RalphError(f"{self.git_dir.parent} is not on a branch. Run `git switch main` there.") from None
        except (ValueError, AssertionError):  # the second for an empty file
            raise RalphError(
                f"{self.git_dir} is missing, so the run has no history. Restore it, or start a new run."
            ) from None
        try:
            return branch.dereference_recursive(self._repo, branch.path)
        except (ValueError, AssertionError):
            if (self.git_dir / branch.path).exists():
                raise self._damaged(f"the branch {branch.name}") from None
            return None  # it has no commit yet

    def move(self, commit: str, lock: Lock | None = None) -> None:
        """Point the branch at `commit`, which is what makes a round recorded.

        By a command, which outlives a killed ralph and so leaves no lock file. `lock` keeps a resume waiting for it.
        """
        with _naming_a_full_disk(self.git_dir):
            Git.own(self.git_dir, lock)("update-ref", "HEAD", commit)

    def clear_leftovers(self) -> None:
        """Of a ralph that died together with its git."""
        for pattern in ("*.lock", "refs/heads/*.lock", "objects/obj*"):
            for path in self.git_dir.glob(pattern):
                path.unlink(missing_ok=True)

    def put_blob(self, data: bytes) -> str:
        return self._put("blob", data)

    def put_tree(self, tree: Tree) -> str:
        names = sorted(tree, key=lambda name: os.fsencode(f"{name}/" if tree[name][0] == FOLDER else name))
        return self._put("tree", b"".join(_entry(name, *tree[name]) for name in names))

    def put_commit(self, tree: str, parent: str | None, message: str) -> str:
        repo, ralph, now = self._repo, gitpython.Actor(NAME, EMAIL), datetime.now().astimezone()
        root = gitpython.Tree(repo, bytes.fromhex(tree))
        parents = [gitpython.Commit(repo, bytes.fromhex(parent))] if parent else []
        with _naming_a_full_disk(self.git_dir):
            commit = gitpython.Commit.create_from_tree(repo, root, message, parents, False, ralph, ralph, now, now)
        if self.mirror:
            self.mirror._put("commit", self.read(commit.hexsha))
        return commit.hexsha

    def read(self, object_id: str) -> bytes:
        return self._load(object_id, lambda binary: bytes(self._repo.odb.stream(binary).read()))

    def tree(self, object_id: str) -> Tree:
        def parse(binary: bytes) -> Tree:
            return {item.name: (item.mode, item.hexsha) for item in gitpython.Tree(self._repo, binary, path="")}

        return self._load(object_id, parse)

    def commit(self, object_id: str) -> Commit:
        def parse(binary: bytes) -> Commit:
            found = gitpython.Commit(self._repo, binary)
            parent = found.parents[0].hexsha if found.parents else None
            return Commit(object_id, found.tree.hexsha, parent, str(found.message))

        return self._load(object_id, parse)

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

    def _put(self, kind: str, data: bytes) -> str:
        if self.mirror:
            self.mirror._put(kind, data)
        with _naming_a_full_disk(self.git_dir):
            return str(self._repo.odb.store(IStream(kind, len(data), BytesIO(data))).binsha.hex())

    def _load(self, object_id: str, parse: Callable[[bytes], T]) -> T:
        try:
            binary = bytes.fromhex(object_id)
            try:
                return parse(binary)
            except BadObject:  # it may have been packed since the packs were listed
                self._repo = _Pinned(self.git_dir)
                return parse(binary)
        except Exception as error:  # a damaged object or pack raises a wide range of errors
            raise self._damaged(f"object {object_id[:12]}") from error

    def _damaged(self, where: str) -> RalphError:
        return RalphError(f"The run's history in {self.git_dir} is damaged at {where}. Check it with `git fsck`.")


@functools.lru_cache(maxsize=8192)
def _entry(name: str, mode: int, object_id: str) -> bytes:
    """Cached, since the tree of all rounds is written anew in each round."""
    stream = BytesIO()
    try:
        gitpython.objects.fun.tree_to_stream([(bytes.fromhex(object_id), mode, name)], stream.write)
    except ValueError:  # such as `git~1`, which is `.git` on Windows
        raise RalphError(f"git cannot store a file named {name!r}. Give it another name.") from None
    return stream.getvalue()


@contextmanager
def _naming_a_full_disk(git_dir: Path) -> Iterator[None]:
    """git and gitdb say only that they could not write."""
    try:
        yield
    except (GitError, OSError) as error:
        if (error.errno is None) if isinstance(error, OSError) else not shutil.disk_usage(git_dir).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(git_dir)) from None
        raise
