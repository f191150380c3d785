"""One live ralph per work tree, the moment at which it left, and work trees of a run's own."""

import contextlib
import math
import os
import subprocess
import time
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.files import Lock, LockHeldError, read_if_there
from ralph.system.git import Git
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.repository import Repository

# The pipe closes when ralph dies. By the end of the sleep, its agent has been killed too.
_WITNESS = 'read _ || { sleep 0.7; [ -e "$1" ] || : >"$1"; }'
_TIDY = b"tidy"


class WorkTreeLock:
    """Knowing when a ralph left tells its agent's half-finished edits from what the user has done since."""

    def __init__(self, repo: Repository, run: str) -> None:
        self.token = os.urandom(6).hex()
        self._folder = repo.private / "left"
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = Lock(repo.private / "lock", run)
        except LockHeldError as held:
            raise UsageError(
                f"Run {held.owner} is live in this work tree. "
                f"End it with `ralph stop {held.owner}`, or start this one with --worktree."
            ) from None
        repo.clear_own_locks()
        quiet = subprocess.DEVNULL
        self._witness = subprocess.Popen(
            ["/bin/sh", "-c", _WITNESS, "sh", self._folder / self.token],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )

    def left_at(self, token: str) -> float:
        """When the ralph with that token left: infinity if it has not, or if nobody saw it."""
        try:
            return math.inf if token == self.token else (self._folder / token).stat().st_mtime
        except OSError:
            return math.inf

    def mark_tidy(self, token: str) -> None:
        """Its unfinished round has been cleared away."""
        (self._folder / token).write_bytes(_TIDY)

    def is_tidy(self, token: str) -> bool:
        return read_if_there(self._folder / token) == _TIDY

    def end(self) -> None:
        with contextlib.suppress(OSError):
            (self._folder / self.token).touch()
        self._witness.communicate(b"\n")
        self._lock.release()


def add_worktree(main: Layout, path: Path, start: str) -> None:
    """Make a linked work tree with a detached HEAD, unless it is there already."""
    ready = main.common / "ralph" / "worktrees" / path.name
    if ready.exists() and (path / ".git").exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / ".gitignore").write_bytes(b"*\n")
    git = Git(main.top)
    if path.exists():  # a crash came while it was being made, so it holds no work
        time.sleep(1)
        git.attempt("worktree", "remove", "--force", "--force", str(path))
    git("worktree", "add", "--quiet", "--force", "--detach", str(path), start or "HEAD")
    ready.parent.mkdir(parents=True, exist_ok=True)
    ready.touch()
