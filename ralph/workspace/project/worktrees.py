"""Making the linked worktrees of `--worktree` and `--jobs`."""

import os
import time
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.files import write_atomic
from ralph.system.git import Git
from ralph.workspace.project.layout import Layout


def ready_mark(main: Layout, path: Path) -> Path:
    """A file that is made once git has finished making the worktree."""
    return main.common / "ralph" / "worktrees" / path.name


def is_ready(main: Layout, path: Path) -> bool:
    return ready_mark(main, path).exists() and (path / ".git").exists()


def add_worktree(main: Layout, path: Path, start: str) -> None:
    """Make a linked work tree with a detached HEAD, unless it is there already."""
    if is_ready(main, path):
        _link(main, path)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / ".gitignore").write_bytes(b"*\n")
    git = Git(main.top)
    if path.exists():  # a crash came while it was being made, so it holds no work
        time.sleep(1)
        git.attempt("worktree", "remove", "--force", "--force", str(path))
    git("worktree", "add", "--quiet", "--force", "--detach", str(path), start or "HEAD")
    ready = ready_mark(main, path)
    ready.parent.mkdir(parents=True, exist_ok=True)
    ready.touch()


def _link(main: Layout, path: Path) -> None:
    """In a copied or moved project, the work tree and its git directory still name each other's old place.

    `git worktree repair` would follow those names into the original.
    """
    named = Path(os.fsdecode((path / ".git").read_bytes().removeprefix(b"gitdir: ").strip()))
    git_dir = main.common / "worktrees" / named.name
    if (path / named).resolve() != git_dir:
        if not git_dir.is_dir():
            raise UsageError(f"{path} belongs to another repository. Remove that folder, and try again.")
        write_atomic(git_dir / "gitdir", os.fsencode(f"{path / '.git'}\n"))
        write_atomic(path / ".git", os.fsencode(f"gitdir: {git_dir}\n"))
