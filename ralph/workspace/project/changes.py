"""What an agent did to the work tree, and which of it may stay. Nothing here writes."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ralph.system.globs import matches
from ralph.workspace.backups import Backups
from ralph.workspace.project.paths import within
from ralph.workspace.project.repository import PathStatus, Repository, Scan
from ralph.workspace.project.run_inputs import RunInputs
from ralph.workspace.project.snapshot import Snapshot, is_file


class Findings(msgspec.Struct, omit_defaults=True):
    """Paths from the top of the work tree, but for `controls`."""

    changed: list[str] = []
    """The round's work."""
    protected: list[str] = []
    """Changed, though they must not be."""
    wiped: list[str] = []
    """The user's uncommitted work, thrown away as by `git reset --hard` or `git clean`."""
    swept_in: list[str] = []
    """The user's uncommitted or ignored files, in the agent's own commits."""
    restaged: list[str] = []
    """The user's files, of which only the index entry changed."""
    controls: list[str] = []
    """Inputs of the run to put back, by absolute path."""


@dataclass(frozen=True)
class ChangeFinder:
    repo: Repository
    backups: Backups
    inputs: RunInputs

    def compare(self, head: str, before: Snapshot, now: Scan, broken: Collection[Path], until: float) -> Findings:
        """`broken` files go back as they were. What was written after `until` is the user's, and is left alone."""
        top, found, own = self.repo.layout.top, Findings(), self.inputs.own
        committed, ignored = self.repo.commits.differing(head, now.head), set(before.ignored)
        found.controls = [*self.inputs.lost(before), *(str(path) for path in broken if str(path) in before.controls)]
        lost = set(found.controls)
        theirs = committed if committed and self.repo.commits.time(now.head) > until else set()
        for path in sorted({*before.dirty, *now.dirty, *committed} - theirs):
            was, status = before.dirty.get(path), now.dirty.get(path)
            if (within(path, own) and path not in committed) or _written_after(top / path, until):
                continue
            if was is None and (within(path, ignored) or within(path, own)):
                if path in committed or (status and status.staged is not None):
                    (found.swept_in if path in committed else found.restaged).append(path)
            elif was and (self.backups.holds(top / path, was.content) or (not status and within(path, now.ignored))):
                if path in committed or (status.staged if status else None) != was.staged:
                    (found.swept_in if path in committed else found.restaged).append(path)
            elif f"{top}/{path}" in lost or self._deleted_from_home(path):
                found.controls.append(str(top / path))
                found.wiped.append(path)
            elif was and path not in committed and self._is_wiped(path, was.staged, status):
                if not was.by_product:
                    found.wiped.append(path)
            else:
                (found.protected if matches(path, self.inputs.protect) else found.changed).append(path)
        self._check_ignored(before, found, until)
        found.controls = sorted(set(found.controls))
        return found

    def _is_wiped(self, path: str, staged: str | None, status: PathStatus | None) -> bool:
        """Whether the path is back at what git holds, so that no commit would show what was lost."""
        if status is None or (not status.edited and status.staged == staged):
            return True
        return not status.in_head and not is_file(self.repo.layout.top, path)

    def _deleted_from_home(self, path: str) -> bool:
        top, home = self.repo.layout.top, self.inputs.home
        return top in home.parents and f"{top}/{path}".startswith(f"{home}/") and not is_file(top, path)

    def _check_ignored(self, before: Snapshot, found: Findings, until: float) -> None:
        """Protected files that git does not watch."""
        top, ignored = self.repo.layout.top, set(before.ignored)
        for name, content in before.controls.items() if self.inputs.protect else ():
            path = name.removeprefix(f"{top}/")
            watched = within(path, ignored) and matches(path, self.inputs.protect)
            if watched and not self.backups.holds(Path(name), content) and not _written_after(Path(name), until):
                found.protected.append(path)


def _written_after(path: Path, moment: float) -> bool:
    with contextlib.suppress(OSError):
        return path.lstat().st_ctime > moment
    return False
