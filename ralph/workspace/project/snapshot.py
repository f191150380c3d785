"""The state of a work tree: a commit, and an exact copy of all that differs from it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ralph.system.files import real_place
from ralph.system.text import MB
from ralph.workspace.backups import Backups, Content
from ralph.workspace.project.commits import Item
from ralph.workspace.project.nested import Nested
from ralph.workspace.project.repository import PathStatus

_LARGEST_COPY = 100 * MB
_ALL_COPIES = 1000 * MB


class Uncommitted(msgspec.Struct, frozen=True):
    """A modified, staged or untracked file."""

    content: Content
    staged: Item | None = None
    by_product: bool = False
    """The run left it, so it is no loss if an agent deletes it."""


class Snapshot(msgspec.Struct, frozen=True):
    """All but the commit, so that rounds which leave the user's files alone share one."""

    dirty: dict[str, Uncommitted]
    ignored: list[str]
    controls: dict[str, Content]
    """Files that steer the run, which git may not know. Those outside the work tree have an absolute path."""
    swept_mark: int = 0
    nested: dict[str, Nested] = {}
    output: list[str] = []
    """ralph's own."""
    unproven: list[str] = []
    """Paths that changed after the round's ralph had left. `dirty` has them as they were found."""


@dataclass(frozen=True)
class Version:
    """One path as it once was."""

    commit: str
    uncommitted: Uncommitted | None = None


def keep_dirty(
    top: Path, backups: Backups, dirty: Mapping[str, PathStatus], short_lived: Collection[str] = ()
) -> dict[str, Uncommitted]:
    """Copy the uncommitted files, the smallest first, as far as the limits allow."""
    room, kept = _ALL_COPIES, {}
    for size, path in sorted((size_of(top / path), path) for path in dirty):
        room -= size
        content = backups.keep(top / path, copy=size <= _LARGEST_COPY and room >= 0, lasting=path not in short_lived)
        kept[path] = Uncommitted(content, dirty[path].staged)
    return kept


def size_of(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0


def is_file(top: Path, path: str) -> bool:
    """Whether git could add the path: a file, a link or a submodule, and not beyond a link."""
    full = top / path
    if not os.path.lexists(full) or real_place(full) != full:
        return False
    return full.is_symlink() or not full.is_dir() or (full / ".git").exists()
