"""The one file that a plan adds to the project. It never takes the place of another."""

import os
from pathlib import Path

from ralph.system.files import TEMPORARY_SUFFIX


def create(path: Path, data: bytes, run: str) -> bool:
    """Whole or not at all, and safe to repeat. False if something else is there."""
    if os.path.lexists(path):
        return path.is_file() and path.read_bytes() == data
    staged = path.with_name(f".{run}{TEMPORARY_SUFFIX}")
    try:
        staged.write_bytes(data)
        _publish(staged, path)
    except FileExistsError:
        return False
    finally:
        staged.unlink(missing_ok=True)
    return True


def _publish(staged: Path, path: Path) -> None:
    try:
        path.hardlink_to(staged)
    except OSError:  # a file system without hard links, or else the same error comes again
        with path.open("xb") as file:
            file.write(staged.read_bytes())
