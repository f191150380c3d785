"""Files in the work tree that neither the user nor the agent wrote: ralph's own output, and what checks leave."""

import contextlib
import os
import time
from collections.abc import Mapping
from pathlib import Path

from ralph.system.files import change_stamp
from ralph.workspace.backups import Content
from ralph.workspace.project.repository import Scan

_TAIL = 1 << 16


class OwnOutput:
    """Where ralph's stdout and stderr end up: after `>` or `nohup`, and also behind a pipe such as `| tee`."""

    def __init__(self, top: Path, run: str) -> None:
        self.paths: set[str] = set()
        self._top, self._first_line, self._since = top, f"run {run}".encode(), time.time() - 60
        self._streams = {(facts.st_dev, facts.st_ino) for facts in map(_facts, (1, 2)) if facts}
        self._early: set[str] | None = None
        """The shell makes the file before ralph starts, so a later one that quotes ralph is someone's work."""

    def notice(self, scan: Scan) -> None:
        if self._early is None:
            self._early = set(scan.dirty)
        for path in {*scan.dirty, *scan.ignored} - self.paths:
            if facts := _facts(self._top / path):
                piped = path in self._early and facts.st_mtime > self._since and self._has_first_line(path, facts)
                if piped or (facts.st_dev, facts.st_ino) in self._streams:
                    self.paths.add(path)

    def _has_first_line(self, path: str, facts: os.stat_result) -> bool:
        if not (self._top / path).is_file():
            return False
        with contextlib.suppress(OSError), (self._top / path).open("rb") as file:
            file.seek(max(facts.st_size - _TAIL, 0))
            return any(line.rstrip().endswith(self._first_line) for line in file.read(_TAIL).splitlines())
        return False


class ByProducts:
    """Untracked files that the run itself left, and that nobody has changed since. It is no loss if they go."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._before: dict[str, int] | None = None
        self._known: dict[str, Content | None] = {}
        self._rewritten: set[str] = set()

    @property
    def paths(self) -> set[str]:
        """With the user's files that the last commands wrote to."""
        return {*self._known, *self._rewritten}

    @property
    def new_paths(self) -> set[str]:
        return set(self._known)

    @property
    def watching(self) -> bool:
        return self._before is not None

    def add(self, path: str) -> None:
        self._known[path] = None

    def watch(self, scan: Scan) -> None:
        """Before commands run."""
        self._before = {path: change_stamp(self._top / path) for path in scan.dirty}

    def notice(self, scan: Scan) -> None:
        """After they have run."""
        before, self._before = self._before, None
        if before is None:
            return
        for path, status in scan.dirty.items():
            if change_stamp(self._top / path) != before.get(path):
                self._rewritten.add(path)
                if not status.in_head and (path not in before or path in self._known):
                    self.add(path)

    def settle(self, contents: Mapping[str, Content]) -> set[str]:
        """At the start of a round, given all uncommitted files. Returns those that are by-products."""
        known = self._known
        self._known = {path: now for path, now in contents.items() if path in known and known[path] in (None, now)}
        self._rewritten = set()
        return set(self._known)


def _facts(file: Path | int) -> os.stat_result | None:
    try:
        return os.fstat(file) if isinstance(file, int) else file.lstat()
    except OSError:
        return None
