"""Putting files and their index entries back. Nothing here follows a link, or deletes a file that it was not given."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from ralph.system.files import real_place
from ralph.workspace.backups import Backups
from ralph.workspace.project.commits import Item, is_module
from ralph.workspace.project.paths import lineage
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.snapshot import Version


def committed_items(repo: Repository, versions: Mapping[str, Version]) -> dict[str, Item]:
    found: dict[str, Item] = {}
    for commit in {version.commit for version in versions.values()}:
        found |= repo.commits.items(commit, [path for path, version in versions.items() if version.commit == commit])
    return found


def restore_index(repo: Repository, versions: Mapping[str, Version]) -> None:
    staged = {
        p: v.uncommitted.staged for p, v in versions.items() if v.uncommitted and v.uncommitted.staged is not None
    }
    lost = repo.commits.lost(staged.values())  # an entry without its content would break every later commit
    repo.set_index(committed_items(repo, versions) | {path: item for path, item in staged.items() if item not in lost})


def restore_files(repo: Repository, backups: Backups, versions: Mapping[str, Version]) -> None:
    top, items = repo.layout.top, committed_items(repo, versions)
    restore_index(repo, versions)
    for path, version in versions.items():
        if not (version.uncommitted.content if version.uncommitted else items[path]):
            _remove(top, path)
    from_git = [path for path, version in versions.items() if items[path] and not version.uncommitted]
    for path in from_git:
        backups.clear_way(top / path, for_folder=is_module(items[path]))
    repo.check_out(from_git)
    for path, version in versions.items():
        if version.uncommitted:
            backups.put_back(top / path, version.uncommitted.content)


def _remove(top: Path, path: str) -> None:
    full = top / path
    if real_place(full) != full:
        return
    if full.is_symlink() or (full.exists() and not full.is_dir()):
        full.unlink()
    with contextlib.suppress(OSError):
        for folder in reversed(lineage(path)[:-1]):
            if top / folder == Path.cwd():
                break
            (top / folder).rmdir()
