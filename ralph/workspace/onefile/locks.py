"""Locks and records that hold across homes, in `$XDG_STATE_HOME/ralph`."""

import os
import tempfile
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.files import Lock, LockHeldError
from ralph.system.xdg import xdg_folder


def state_folder(*, create: bool = True) -> Path:
    """It outlives a reboot, unless the user's home cannot be written to."""
    state = xdg_folder("XDG_STATE_HOME")
    for folder in (state, Path(tempfile.gettempdir(), f"ralph-{os.getuid()}")):
        try:
            if create and folder.is_absolute():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder
        except OSError:
            continue
    if not create:
        return state
    raise UsageError(f"ralph cannot write its locks to {state.parent}. Set XDG_STATE_HOME to a folder of your own.")


def key_of(path: Path) -> str:
    return sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]


def wait_for_lock(name: str, places: int, check: Callable[[], None]) -> Lock:
    """Wait for one of `places` locks of that name. `check` may raise to end the wait."""
    folder = state_folder()
    while True:
        for place in range(places):
            try:
                return Lock(folder / f"{name}-{place}.lock", patience=0)
            except LockHeldError:
                continue
        check()
        time.sleep(0.01)
