"""Writes that a crash cannot tear, and locks that a crash cannot leave behind."""

import fcntl
import os
import threading
import time
from pathlib import Path

TEMPORARY_SUFFIX = ".ralph-tmp"


# These run dozens of times a round, where pathlib and buffered files cost more than the system calls do.


def write_atomic(path: Path | str, data: bytes, staged: str | None = None) -> None:
    """Readers see the old content or the new, never a part. It is `staged` beside the file unless a place is given."""
    staged = staged or os.path.join(
        os.path.dirname(path), f".{os.getpid()}-{threading.get_ident():x}{TEMPORARY_SUFFIX}"
    )
    try:
        _write(staged, data, os.O_TRUNC)
        os.replace(staged, path)
    except OSError as error:
        if os.path.lexists(staged):
            os.unlink(staged)
        raise OSError(error.errno, error.strerror, str(path)) from None


def overwrite(path: Path | str, data: bytes) -> None:
    """For a few bytes whose length never changes: one write, which a kill cannot tear and a full disk cannot refuse."""
    _write(path, data, 0)


def read_if_there(path: Path | str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _write(path: Path | str, data: bytes, flags: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o666)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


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
