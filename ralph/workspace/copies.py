"""What every private copy of a project has in common: what it leaves out, and a folder that is sure to go."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ralph.system.files import TEMPORARY_SUFFIX, Lock, is_locked
from ralph.system.globs import holds_runs

_LEFT_OUT = {".git", ".ralph", "__pycache__"}
_PREFIX = "ralph-copy-"


def is_left_out(path: Path, target: Path) -> bool:
    """Git's and ralph's own files, bytecode, a pipe or socket, or the folder that holds the copy `target`."""
    if path.name in _LEFT_OUT or path.name.endswith(TEMPORARY_SUFFIX):
        return True
    if path.is_symlink() or path.is_file():
        return False
    return not path.is_dir() or holds_runs(path) or target.is_relative_to(path)


def is_installed(folder: Path) -> bool:
    """Whether it holds installed dependencies, which are large and often hold their own path."""
    return folder.name == "node_modules" or is_venv(folder)


def is_venv(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg")


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    """An empty folder that is removed on leaving. If ralph is killed first, the next call removes it."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):
        with contextlib.suppress(OSError):
            facts = lock.lstat()
            if facts.st_uid == os.getuid() and facts.st_size and not is_locked(lock):  # it is empty until it is held
                _remove(lock.parent)
    outer = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with Lock(outer / "lock", str(os.getpid())):
        try:
            (outer / "in").mkdir()
            yield outer / "in"
        finally:
            _remove(outer)


def _remove(outer: Path) -> None:
    """The lock goes last, so that a removal that is cut short is taken up again."""
    shutil.rmtree(outer / "in", ignore_errors=True)
    for folder, folders, _ in os.walk(outer):  # what is left lies in folders that a command made read-only
        for path in (Path(folder, name) for name in folders):
            if not path.is_symlink():
                with contextlib.suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(outer, ignore_errors=True)
