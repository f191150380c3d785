"""One command on a Ray worker, in a private copy of the project.

This module and `ralph.system` travel with each task and run as a program of their own, so they may import only the
standard library. The program's stdin is its lifeline: when the task is cancelled or its worker dies, it closes.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import select
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ralph.system.files import Lock, LockHeldError
from ralph.system.globs import matching
from ralph.system.process import end_strays, run_command


def main() -> None:
    """Reads the order in the folder that it is given, prints the result as JSON, and removes the folder."""
    folder = Path(sys.argv[1]).resolve()
    try:
        result = _carry_out(folder)
    except (OSError, tarfile.TarError) as error:
        result = {"error": str(error)}
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps(result), flush=True)


def _carry_out(folder: Path) -> dict[str, object]:
    order = json.loads((folder / "order.json").read_bytes())
    copy = folder / "copy" / order["name"]
    copy.mkdir(parents=True)
    with tarfile.open(folder / "project.tar") as archive:
        # It is the user's own project, whose links may well point at data outside it.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(copy)
    for name, content in order["files"].items():
        _write_file(copy, name, content.encode("latin-1"))
    before, family = _digests(copy, order["watch"]), os.urandom(8).hex()
    with _machine_lock() if order["exclusive"] else contextlib.nullcontext():
        finished = run_command(
            order["command"],
            cwd=copy,
            env=order["env"],
            timeout=order["timeout"],
            family=family,
            cancelled=_abandoned,
            merge=True,
        )
        end_strays(family)
    after = _digests(copy, order["watch"])
    changed = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    return {"finished": dataclasses.asdict(finished), "changed": changed}


def _abandoned() -> bool:
    return bool(select.select([0], [], [], 0)[0])


def _write_file(copy: Path, name: str, content: bytes) -> None:
    path = copy / name
    if not path.parent.resolve().is_relative_to(copy):
        raise OSError(f"{name} lies outside the project, so the worker has no copy of it")
    if not path.resolve().is_relative_to(copy):
        path.unlink()  # writing through this link would change a file that is not the copy's
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    mode = path.stat().st_mode if path.exists() else None
    path.resolve().unlink(missing_ok=True)
    path.write_bytes(content)
    if mode is not None:
        path.chmod(mode)


def _digests(copy: Path, patterns: Sequence[str]) -> dict[str, bytes]:
    digests = {}
    for path in matching(copy, [pattern for pattern in patterns if not Path(pattern).is_absolute()]):
        if path.is_file():
            with path.open("rb") as file:
                digests[os.path.relpath(path, copy)] = hashlib.file_digest(file, "sha256").digest()
    return digests


def _machine_lock() -> Lock:
    """A lock, not a Ray resource: one machine can hold several nodes, and serve several clusters."""
    while not _abandoned():
        with contextlib.suppress(LockHeldError):
            return Lock(Path(tempfile.gettempdir(), f"ralph-worker-{os.getuid()}.lock"))
    raise OSError("the task was cancelled")
