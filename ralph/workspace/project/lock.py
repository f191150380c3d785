"""One live ralph per work tree, and the moment at which it left."""

import contextlib
import os
import subprocess
import threading
import time

from ralph.errors import UsageError
from ralph.system.files import Lock, LockHeldError, read_if_there
from ralph.workspace.project.repository import Repository

# The pipe closes when ralph dies. By the end of the sleep, its agent has been killed too.
_WITNESS = 'read _ || { sleep 0.7; [ -e "$1" ] || : >"$1"; }'
_TIDY = b"tidy"
_WITNESSED_WITHIN = 3.0
_BEAT = 0.1


class WorkTreeLock:
    """Knowing when a ralph left tells its agent's half-finished edits from what the user has done since.

    `left/<token>` is made when it ends, or by a process that outlives it. A reboot leaves no chance to, so
    `alive/<token>` is written all along.
    """

    def __init__(self, repo: Repository, run: str) -> None:
        self.token = os.urandom(6).hex()
        self._left, self._alive = repo.private / "left", repo.private / "alive"
        for folder in (self._left, self._alive):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            self._locks = [Lock(repo.private / "lock", run)]
        except LockHeldError as held:
            raise UsageError(
                f"Run {held.owner} is still running in this working tree. "
                f"Stop it with `ralph stop {held.owner}`, or start this one with --worktree."
            ) from None
        with contextlib.suppress(LockHeldError):  # wait for the witness of a ralph that was just killed
            self._locks.append(Lock(repo.private / "witness", patience=_WITNESSED_WITHIN))
        repo.clear_own_locks()
        quiet = subprocess.DEVNULL
        self._witness = subprocess.Popen(
            ["/bin/sh", "-c", _WITNESS, "sh", self._left / self.token],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
            pass_fds=[lock.fileno() for lock in self._locks[1:]],
        )
        self._pulse = (self._alive / self.token).open("wb", buffering=0)
        self._ended = threading.Event()
        self._beating = threading.Thread(target=self._keep_beating, daemon=True)
        self._beating.start()

    def beat(self) -> None:
        with contextlib.suppress(OSError):
            os.pwrite(self._pulse.fileno(), b"%020.3f" % time.time(), 0)

    def left_at(self, token: str) -> float:
        """The last moment at which the earlier ralph with that token is known to have been here."""
        marks = [path for path in (self._left / token, self._alive / token) if path.exists()]
        touched = max((mark.stat().st_mtime for mark in marks), default=0)
        try:  # copying the project touches the marks too
            return min(touched, float((self._alive / token).read_bytes()) + _WITNESSED_WITHIN)
        except (OSError, ValueError):
            return touched

    def mark_tidy(self, token: str) -> None:
        """Its unfinished round has been cleared away."""
        (self._left / token).write_bytes(_TIDY)

    def is_tidy(self, token: str) -> bool:
        return read_if_there(self._left / token) == _TIDY

    def end(self) -> None:
        self._ended.set()
        self._beating.join()
        self._pulse.close()
        with contextlib.suppress(OSError):
            (self._left / self.token).touch()
        self._witness.communicate(b"\n")
        for lock in reversed(self._locks):
            lock.release()

    def _keep_beating(self) -> None:
        while not self._ended.wait(_BEAT):
            self.beat()
