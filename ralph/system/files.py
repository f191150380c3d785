"""Writes that a crash cannot tear, and locks that a crash cannot leave behind."""

import contextlib
import fcntl
import os
import threading
import time
from pathlib import Path

TEMPORARY_SUFFIX = ".ralph-tmp"


def write_atomic(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    staged = path.with_name(f".{os.getpid()}-{threading.get_ident():x}{TEMPORARY_SUFFIX}")
    try:
        staged.write_bytes(data)
        staged.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            staged.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None


def read_if_there(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def real_place(path: Path) -> Path:
    """With its folders resolved, and its last part left a link if it is one."""
    return Path(os.path.realpath(path.parent), path.name)


def written_at(path: Path) -> float:
    """When a file last changed. A missing one may have been deleted as late as its folder last changed."""
    return next(part for part in (path, *path.parents) if os.path.lexists(part)).lstat().st_ctime


def change_stamp(path: Path) -> int:
    """Differs after each change of the file, and is 0 if there is none."""
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return 0


class LockHeldError(Exception):
    """A live process holds the lock."""

    def __init__(self, owner: str) -> None:
        super().__init__(owner)
        self.owner = owner


class Lock:
    """An exclusive lock that the kernel releases when its holder dies."""

    def __init__(self, path: Path, owner: str = "", patience: float = 0.25) -> None:
        # Some patience is always needed: `is_locked` takes the lock for an instant.
        self._file = path.open("a+b", buffering=0)
        deadline = time.monotonic() + patience
        while not _try_lock(self._file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                self._file.close()
                raise LockHeldError((read_if_there(path) or b"").decode(errors="replace"))
            time.sleep(0.01)
        if owner:
            self._file.truncate(0)
            self._file.write(owner.encode())

    def fileno(self) -> int:
        return self._file.fileno()

    def release(self) -> None:
        self._file.close()

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
