"""The files in a folder that git would track. Ignore files count even where there is no repository."""

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from ralph.errors import RalphError
from ralph.system.git import Git, is_work_tree_top
from ralph.system.text import one_line

_NO_MONITOR = ("-c", "core.fsmonitor=false")  # it names a command to run


class Listed(NamedTuple):
    names: list[str]
    """Sorted. A repository within the folder is one name."""
    unreadable: list[str]
    """The folders that git could not open."""


def list_files(folder: Path, *options: str) -> Listed:
    """The untracked files, and with `--cached` the tracked ones too. `--ignored` gives the ignored ones instead."""
    command = (*_NO_MONITOR, "ls-files", "-z", "--others", "--exclude-standard", *options)
    ignored = Git(folder).attempt(*_NO_MONITOR, "check-ignore", "-q", "--no-index", ".").returncode
    if ignored == 1 or (ignored == 0 and is_work_tree_top(folder)):
        done = Git(folder).attempt(*command)
    else:  # a folder that is in no repository, or is ignored as a whole, borrows an empty one
        with tempfile.TemporaryDirectory(prefix="ralph-") as empty:
            Git(Path(empty))("init", "--quiet", "--bare", "--template=")
            done = Git(folder, {"GIT_DIR": empty, "GIT_WORK_TREE": str(folder)}).attempt(*command)
    complaints = done.stderr.decode(errors="replace")
    if done.returncode:
        raise RalphError(f"Cannot list {folder}: {one_line(complaints, 300)}.")
    names = sorted(set(os.fsdecode(done.stdout).split("\0")[:-1]))
    return Listed(names, re.findall("could not open directory '(.*)'", complaints))
