"""The state of a work tree: a commit, and an exact copy of all that differs from it."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ralph.system.text import MB
from ralph.workspace.backups import Backups, Content
from ralph.workspace.project.commits import Item
from ralph.workspace.project.paths import lineage
from ralph.workspace.project.repository import Repository, Scan

_LARGEST_COPY = 100 * MB
_ALL_COPIES = 1000 * MB


class Uncommitted(msgspec.Struct, frozen=True):
    """A modified, staged or untracked file."""

    content: Content
    staged: Item | None = None
    by_product: bool = False
    """A verify command made it, so it is no loss if an agent deletes it."""


class Snapshot(msgspec.Struct, frozen=True):
    """All but the commit, so that rounds which leave the user's files alone share one."""

    dirty: dict[str, Uncommitted]
    ignored: list[str]
    controls: dict[str, Content]
    """Files that steer the run, by absolute path. Git may not know them."""
    swept_mark: int = 0


@dataclass(frozen=True)
class Version:
    """One path as it once was."""

    commit: str
    uncommitted: Uncommitted | None = None


def keep_dirty(top: Path, backups: Backups, scan: Scan, by_products: set[str]) -> dict[str, Uncommitted]:
    """Copy the uncommitted files, the smallest first, as far as the limits allow."""
    room, kept = _ALL_COPIES, {}
    for size, path in sorted((size_of(top / path), path) for path in scan.dirty):
        room -= size
        content = backups.keep(top / path, copy=size <= _LARGEST_COPY and room >= 0)
        kept[path] = Uncommitted(content, scan.dirty[path].staged, path in by_products)
    return kept


def size_of(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0


def is_file(top: Path, path: str) -> bool:
    """Whether git could add the path: a file, a link or a submodule, and not beyond a link."""
    full = top / path
    if not os.path.lexists(full) or any((top / folder).is_symlink() for folder in lineage(path)[:-1]):
        return False
    return full.is_symlink() or not full.is_dir() or (full / ".git").exists()


def committed_items(repo: Repository, versions: Mapping[str, Version]) -> dict[str, Item]:
    found: dict[str, Item] = {}
    for commit in {version.commit for version in versions.values()}:
        found |= repo.commits.items(commit, [path for path, version in versions.items() if version.commit == commit])
    return found


def restore_index(repo: Repository, versions: Mapping[str, Version]) -> None:
    staged = {p: v.uncommitted.staged for p, v in versions.items() if v.uncommitted}
    repo.set_index(committed_items(repo, versions) | {path: item for path, item in staged.items() if item is not None})


def restore_files(repo: Repository, backups: Backups, versions: Mapping[str, Version]) -> None:
    """Put files and their index entries back as they were."""
    top, items = repo.layout.top, committed_items(repo, versions)
    restore_index(repo, versions)
    for path, version in versions.items():
        if not (version.uncommitted.content if version.uncommitted else items[path]):
            _remove(top, path)
    repo.check_out([path for path, version in versions.items() if items[path] and not version.uncommitted])
    for path, version in versions.items():
        if version.uncommitted:
            backups.put_back(top / path, version.uncommitted.content)


def _remove(top: Path, path: str) -> None:
    full = top / path
    if is_file(top, path) and (full.is_symlink() or not full.is_dir()):
        full.unlink()
    with contextlib.suppress(OSError):
        for folder in reversed(lineage(path)[:-1]):
            if top / folder == Path.cwd():
                break
            (top / folder).rmdir()
