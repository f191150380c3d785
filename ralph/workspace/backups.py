"""Exact copies of files that git does not hold, and ralph's notes on them, by the hash of their content.

They lie in the git directory, where `git clean` does not reach, but outside git's objects, where `git push` does not.
A path is given as its `real_place`. A link on the way to it is therefore new, and is never followed.
"""

import hashlib
import json
import logging
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from ralph.errors import RalphError
from ralph.system.files import TEMPORARY_SUFFIX, read_if_there, real_place, write_atomic
from ralph.system.git import Git

T = TypeVar("T")

Content = str
"""`file <mode> <hash>`, `link <target>`, `module <commit>`, `unsaved <size> <time>`, or empty for no file."""

_SETTLED_NS = 2_000_000_000


def _log(message: str) -> None:
    logging.getLogger("ralph").warning("%s", message)


class Backups:
    def __init__(self, folder: Path, run: str = "") -> None:
        self.warn: Callable[[str], None] = _log
        self._folder = folder
        self._recent = folder / f"recent-{run}"
        """Copies that last only until the run's next round."""
        self._hashes: dict[Path, tuple[tuple[int, ...], str]] = {}
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)

    def note(self, value: object) -> str:
        # The standard encoder, since only it can hold file names that are not UTF-8.
        data = json.dumps(msgspec.to_builtins(value), sort_keys=True).encode()
        name = hashlib.sha256(data).hexdigest()
        if not (self._folder / name).exists():
            write_atomic(self._folder / name, data)
        return name

    def recall(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.convert(json.loads(read_if_there(self._folder / name) or b""), kind)
        except (ValueError, msgspec.ValidationError):
            raise RalphError(f"ralph's record {self._folder / name} is gone or damaged. Start a new run.") from None

    def keep(self, path: Path, *, copy: bool = True, lasting: bool = True) -> Content:
        """What is at `path` now, saved so that it can be put back. `drop_recent` removes what is not `lasting`."""
        content, folder = self.look(path, hashed=copy), self._folder if lasting else self._recent
        if content.startswith("file ") and not any((f / content.split()[2]).exists() for f in (self._folder, folder)):
            folder.mkdir(exist_ok=True)
            staged = folder / f"{os.urandom(6).hex()}{TEMPORARY_SUFFIX}"
            try:
                shutil.copyfile(path, staged)
                name = _hash(staged)  # of the copy, since the file may be changing
                staged.replace(folder / name)
            finally:
                staged.unlink(missing_ok=True)
            return f"file {content.split()[1]} {name}"
        return content

    def make_lasting(self, content: Content) -> None:
        if content.startswith("file "):
            self._copy_of(content).replace(self._folder / content.split()[2])

    def drop_recent(self, but: Collection[Content]) -> None:
        needed = {content.rpartition(" ")[2] for content in but}
        for copy in self._recent.glob("*"):
            if copy.name not in needed:
                copy.unlink()

    def read(self, content: Content) -> bytes | None:
        """The bytes of a file that was kept."""
        return read_if_there(self._copy_of(content)) if content.startswith("file ") else None

    def holds(self, path: Path, content: Content) -> bool:
        return self.look(path, hashed=not content.startswith("unsaved ")) == content

    def rewrite(self, path: Path, data: bytes) -> None:
        """Give a file new content at one stroke, keeping its mode."""
        if data != path.read_bytes():
            name = hashlib.sha256(data).hexdigest()
            write_atomic(self._folder / name, data)
            self.put_back(path, f"file {stat.S_IMODE(path.stat().st_mode):o} {name}")

    def put_back(self, path: Path, content: Content) -> None:
        kind, _, rest = content.partition(" ")
        if kind not in ("file", "link") or self.holds(path, content):
            return
        self.clear_way(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = self._folder / f"{os.urandom(6).hex()}{TEMPORARY_SUFFIX}"
        if self._folder.stat().st_dev != path.parent.stat().st_dev:
            staged = path.with_name(f".{staged.name}")
        try:
            if kind == "link":
                staged.symlink_to(rest)
            else:
                shutil.copyfile(self._copy_of(content), staged)
                staged.chmod(int(rest.split()[0], 8))
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)

    def clear_way(self, path: Path, *, for_folder: bool = False) -> None:
        """Move aside the link, file or folder that keeps a file from being written at `path`."""
        found = in_the_way(path)
        if found is None or (found == path and for_folder):
            return
        if found == path and not any(path.iterdir()):
            path.rmdir()
            return
        place = self._new_folder() / found.name
        shutil.move(found, place)
        self.warn(f"{found} was in the way of a file that ralph put back. It is now {place}")

    def copy_out(self, files: dict[str, Content]) -> Path:
        """A new folder in which the user can find these versions by name."""
        folder = self._new_folder()
        for name, content in files.items():
            self.put_back(folder / name, content)
        return folder

    def _new_folder(self) -> Path:
        folder = self._folder.resolve() / f"aside-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        folder.mkdir()
        return folder

    def _copy_of(self, content: Content) -> Path:
        recent = self._recent / content.split()[2]
        return recent if recent.exists() else self._folder / recent.name

    def look(self, path: Path, *, hashed: bool = True) -> Content:
        if real_place(path) != path:
            return ""
        try:
            facts = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return ""
        if stat.S_ISLNK(facts.st_mode):
            return f"link {path.readlink()}"
        if stat.S_ISDIR(facts.st_mode):
            is_module = (path / ".git").exists()
            return f"module {Git(path).attempt('rev-parse', 'HEAD').stdout.decode().strip()}" if is_module else ""
        if not (hashed and stat.S_ISREG(facts.st_mode) and os.access(path, os.R_OK)):
            return f"unsaved {facts.st_size} {facts.st_mtime_ns}"
        signature = (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        known, digest = self._hashes.get(path, ((), ""))
        if known != signature:
            digest = _hash(path)
            if time.time_ns() - facts.st_ctime_ns > _SETTLED_NS:  # two quick edits can share a timestamp
                self._hashes[path] = (signature, digest)
        return f"file {stat.S_IMODE(facts.st_mode):o} {digest}"


def in_the_way(path: Path) -> Path | None:
    """A link or a file where the path needs a folder, or else a folder at the path itself."""
    for folder in reversed(path.parents):
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            return folder
    return path if path.is_dir() and not path.is_symlink() else None


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
