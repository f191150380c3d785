"""The file being refined. It changes only by compare-and-swap, so that an edit of the user's is never overwritten."""

import contextlib
import glob
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ralph.errors import RalphError, UsageError
from ralph.system.files import TEMPORARY_SUFFIX, Lock, LockHeldError, read_if_there, write_atomic
from ralph.system.text import read_bytes
from ralph.workspace.onefile.draft import LARGEST, MASK, Draft
from ralph.workspace.onefile.locks import key_of, state_folder

_PENDING = "kept.pending"


class _Backup(NamedTuple):
    """The kept version, while a candidate replaces it in the file."""

    kept: bytes
    mode: int
    found: bytes | None


class UserFile:
    """Drafts that pass in and out are masked: the file alone holds its secrets."""

    def __init__(self, path: Path, formerly: Path | None = None) -> None:
        """`formerly` is where it was before its project moved."""
        self.path, self._formerly = path, formerly

    @property
    def records(self) -> Path:
        """What it takes to clear up after a crash."""
        return state_folder() / key_of(self.path)

    @contextlib.contextmanager
    def held(self, run: str) -> Iterator[None]:
        """Be the one ralph that works on the file, and put back the kept version if a candidate was left in it."""
        try:
            lock = Lock(self.records.with_suffix(".lock"), run)
        except LockHeldError as held:
            raise UsageError(
                f"Run {held.owner} is refining {self.path} already. Wait for it, or end it with `ralph stop`."
            ) from None
        with lock:
            self.records.mkdir(mode=0o700, exist_ok=True)
            with contextlib.suppress(OSError):
                self._staged().unlink()
            if self._formerly and not self._formerly.exists() and not (self.records / _PENDING).exists():
                with contextlib.suppress(FileNotFoundError):
                    (UserFile(self._formerly).records / _PENDING).rename(self.records / _PENDING)
            self._restore_kept()
            try:
                yield
            finally:
                if not any(self.records.glob("*.pending")):
                    shutil.rmtree(self.records, ignore_errors=True)

    def read(self) -> Draft:
        actual = self._actual()
        draft = actual.masked()
        if draft.unmasked(actual) != actual:
            raise UsageError(
                f"{self.path} contains a secret from the environment in two forms, such as plain and escaped. "
                "ralph masks secrets, and could not put both back. Remove the secret from the file."
            )
        return draft

    def preview(self) -> Draft:
        """What `read` will give once the file is held: a crash may have left a candidate in it."""
        backup = self._backup()
        return Draft.of(backup.kept).masked() if backup else self.read()

    def holds(self, draft: Draft) -> bool:
        try:
            return self._actual().masked() == draft
        except UsageError:
            return False

    def reveal(self, draft: Draft) -> bytes:
        """The bytes of a version, for a command to read."""
        return draft.unmasked(self._actual()).data if MASK.search(draft.raw) else draft.data

    def swap(self, old: Draft, new: Draft) -> bool:
        """True if the file now holds `new`. False if it held neither, and so was left alone."""
        if self.holds(new):
            return True
        return self.holds(old) and self._write(self.reveal(new), lambda: self.holds(old))

    def undo_change(self, found: bytes, kept: Draft) -> None:
        """Go back to the kept version from what a command, and no person, has made of the file."""
        self._write(self.restored(kept, kept), lambda: read_if_there(self.path) == found)

    def restored(self, wanted: Draft, found: Draft | None) -> bytes:
        """The bytes of an earlier version, whose secrets the file may have lost since."""
        with contextlib.suppress(UsageError):
            return wanted.unmasked(self._actual() if found else None).data
        return wanted.unmasked(None).data

    def put_back(self, found: Draft | None, data: bytes) -> None:
        if not self._write(data, lambda: self.holds(found) if found else not self.path.exists()):
            raise RalphError(f"{self.path} was edited just now, and is left as it is. Revert again with --force.")

    @contextlib.contextmanager
    def replaced_by(self, candidate: Draft, kept: Draft) -> Iterator[bool]:
        """Put a candidate in place for a while. Yields False, and does nothing, if the user has edited the file."""
        if not self.holds(kept) or candidate == kept:
            yield self.holds(kept)
            return
        before, data = self.path.read_bytes(), self.reveal(candidate)
        header = f"{sha256(data).hexdigest()} {stat.S_IMODE(self.path.stat().st_mode)}\n"
        write_atomic(self.records / _PENDING, header.encode() + before)
        try:
            yield self._write(data, lambda: read_if_there(self.path) == before and self.holds(kept))
        finally:
            self._restore_kept()

    def append_beside(self, name: str, addition: Callable[[str], str]) -> None:
        """Add to a text file in the same folder, in its own encoding. `addition` is given its present text."""
        path = self.path.with_name(name)
        if not path.exists() and not addition(""):
            return
        with Lock(state_folder() / f"{key_of(path)}.lock", patience=60), path.open("a+b", buffering=0) as file:
            file.seek(0)
            old = Draft.of(file.read(), str(path))
            if not (text := addition(old.text)):
                return
            gap = "\n" * max(2 - (len(old.text) - len(old.text.rstrip("\n"))), 0) if old.text else ""
            data = (gap + text).replace("\n", "\r\n" if "\r\n" in old.raw else "\n").encode(old.encoding, "replace")
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(len(old.data))
                raise

    def _actual(self) -> Draft:
        if os.path.exists(self.path) and not (self.path.is_file() or self.path.is_dir()):
            raise UsageError(f"{self.path} is not a regular file. Save the text to one, and give that.")
        return Draft.of(read_bytes(self.path, LARGEST), str(self.path))

    def _backup(self) -> _Backup | None:
        """Anything but the candidate itself is an edit of the user's, and stays."""
        record = read_if_there(state_folder(create=False) / key_of(self.path) / _PENDING)
        if not record:
            return None
        header, _, kept = record.partition(b"\n")
        digest, mode = header.decode().split()
        found = read_if_there(self.path)
        return _Backup(kept, int(mode), found) if found is None or sha256(found).hexdigest() == digest else None

    def _restore_kept(self) -> None:
        if backup := self._backup():
            self._write(backup.kept, lambda: read_if_there(self.path) == backup.found, backup.mode)
        (self.records / _PENDING).unlink(missing_ok=True)

    def _staged(self) -> Path:
        return self.path.resolve().with_name(f".{key_of(self.path)}{TEMPORARY_SUFFIX}")

    def _write(self, data: bytes, unchanged: Callable[[], bool], mode: int = 0o644) -> bool:
        """Replace the file behind any link, with its mode and owner, unless it changes while `data` is written."""
        real, staged = self.path.resolve(), self._staged()
        try:
            with open(staged, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(data)
                file.flush()
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    facts = real.stat()
                    mode = stat.S_IMODE(facts.st_mode)
                    os.fchown(file.fileno(), facts.st_uid, facts.st_gid)
                os.fchmod(file.fileno(), mode)
                os.fsync(file.fileno())
            if not unchanged():
                return False
            _forget_bytecode(self.path)
            staged.replace(real)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        finally:
            with contextlib.suppress(OSError):
                staged.unlink()
        return True


def _forget_bytecode(path: Path) -> None:
    """Python would take two versions of one size, written within a second, for the same and run the old one."""
    for source in {path, path.resolve()} if path.suffix == ".py" else ():
        for cached in (source.parent / "__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc"):
            with contextlib.suppress(OSError):
                cached.unlink()
