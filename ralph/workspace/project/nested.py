"""Repositories within the work tree. ralph cannot commit their files or put them back, but it sees them change."""

import os
from pathlib import Path

import msgspec

from ralph.errors import RalphError
from ralph.system.files import change_stamp
from ralph.system.globs import is_cache
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.repository import Repository


class Nested(msgspec.Struct, frozen=True):
    head: str = ""
    uncommitted: dict[str, int] = {}
    """Each file with the time of its last change."""


def look_into(folder: Path) -> Nested:
    if not (repo := _open(folder)):
        return Nested()
    scan = repo.scan()
    files = {path: change_stamp(folder / path) for path in scan.dirty if not is_cache(path)}
    for inner in scan.nested:
        files |= {inner + path: changed for path, changed in look_into(folder / inner).uncommitted.items()}
    return Nested(scan.head, files)


def changed_files(folder: Path, before: Nested) -> set[str]:
    now = look_into(folder)
    found = {path for path, _ in before.uncommitted.items() ^ now.uncommitted.items()}
    if now.head != before.head and (repo := _open(folder)):
        found |= set(repo.commits.differing(before.head and repo.resolve(before.head), now.head))
    return found


def is_submodule(repo: Repository, folder: str) -> bool:
    """Whether `.gitmodules` says where its commits can be had."""
    listed = repo.git.attempt("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").stdout
    return os.fsencode(f"\n{folder.rstrip('/')}\0") in listed


def _open(folder: Path) -> Repository | None:
    if folder.is_symlink() or not os.path.lexists(folder / ".git"):
        return None
    try:
        layout = Layout.find(folder)
    except RalphError:
        return None
    return Repository(layout) if layout.top == folder else None
