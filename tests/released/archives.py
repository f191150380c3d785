"""Unpacking a stored run into a test's folder."""

import lzma
import os
import tarfile
from functools import cache
from io import BytesIO
from pathlib import Path

from tests.released.record import RECORDED_IN

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))

# A resume works on the paths that the run was made with, so those must follow it.
HOLD_PATHS = (
    ".ralph/runs/2*/*.json",
    ".ralph/worktrees/*/.git",
    ".git/worktrees/*/gitdir",
    ".git/ralph/saved/*",
)


@cache
def _opened(archive):
    """Once, since listing an archive takes longer than most tests."""
    return tarfile.TarFile(fileobj=BytesIO(lzma.decompress(archive.read_bytes())))


def names_in(archive):
    return [name for name in _opened(archive).getnames() if "/" not in name]


def unpack(box, archive, name):
    """The project, and its runs."""
    stored = _opened(archive)
    stored.extractall(box.root, [entry for entry in stored if entry.name.split("/")[0] == name], filter="data")
    project = box.root / name / "project"
    return project, sorted(path.parent for path in project.glob(".ralph/runs/2*/run.json"))


def adopt(box, project, runs):
    """Make it as if the runs had been played here."""
    for path in (path for pattern in HOLD_PATHS for path in project.glob(pattern)):
        path.write_bytes(path.read_bytes().replace(bytes(RECORDED_IN), bytes(box.root)))
    for run in runs:
        box.git("read-tree", "HEAD", cwd=run)  # a killed run's index lags behind
        box.git("commit", "-qam", "move", cwd=run)
    for mark in project.glob(".git/**/ralph/left/*"):  # files newer than this would pass for the user's own edits
        os.utime(mark)
    for mark in project.glob(".git/**/ralph/alive/*"):
        mark.unlink()
