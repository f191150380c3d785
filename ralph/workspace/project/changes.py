"""What an agent did to the work tree, and which of it may stay. Nothing here changes the work tree."""

import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from ralph.system.globs import is_cache, matches
from ralph.system.secrets import is_key_file
from ralph.system.text import MB
from ralph.workspace.backups import Backups, in_the_way
from ralph.workspace.project.nested import Nested, changed_files, is_submodule
from ralph.workspace.project.paths import within
from ralph.workspace.project.repository import PathStatus, Repository, Scan
from ralph.workspace.project.run_inputs import RunInputs
from ralph.workspace.project.snapshot import Snapshot, is_file, size_of

LARGEST_NEW_FILE = 10 * MB
_BOILERPLATE = re.compile(r"(readme|licen[cs]e|\.git\w+)(\.\w+)?", re.I)


class Findings(msgspec.Struct, omit_defaults=True):
    """Paths from the top of the work tree."""

    changed: list[str] = []
    """The round's work."""
    protected: list[str] = []
    """Changed, though they must not be."""
    wiped: list[str] = []
    """The user's uncommitted work, thrown away as by `git reset --hard` or `git clean`."""
    in_the_way: list[str] = []
    """Changes that take the place of a file which must be put back."""
    swept_in: list[str] = []
    """The user's uncommitted or ignored files, in the agent's own commits."""
    restaged: list[str] = []
    """The user's files, of which only the index entry changed."""
    controls: list[str] = []
    """Inputs of the run to put back."""
    keys: list[str] = []
    large: list[str] = []
    """These two are new to git, and stay on disk uncommitted."""
    in_history: list[str] = []
    """Such files in any of the agent's own commits."""
    nested: list[str] = []
    """Repositories within the work tree that hold changes of which no commit here can tell."""
    unprotected: list[str] = []
    """Protected files that changed within them."""
    unnested: list[str] = []
    """Such repositories that are gone."""

    @property
    def needs_repair(self) -> bool:
        return any((self.protected, self.wiped, self.swept_in, self.restaged, self.controls, self.keys, self.large))


def is_unfit_for_git(path: Path) -> bool:
    """For a file that git does not have yet."""
    return size_of(path) > LARGEST_NEW_FILE or is_key_file(path)


class Comparison:
    """The work tree `now`, against the commit `head` with the uncommitted files of `before`."""

    def __init__(
        self, repo: Repository, backups: Backups, inputs: RunInputs, head: str, before: Snapshot, now: Scan
    ) -> None:
        self._repo, self._backups, self._inputs, self._top = repo, backups, inputs, repo.layout.top
        self._head, self._before, self._now = head, before, now
        self._committed = repo.commits.differing(head, now.head)
        self._ignored = set(before.ignored)
        self._found = Findings()

    def findings(
        self, broken: Collection[Path], output: Collection[str], first: str | None, added: Collection[str]
    ) -> Findings:
        """`broken` files go back as they were, and `output` is ralph's own.

        `first` is where the run started, and `added` are the files that it has made, which are never frozen.
        """
        found, before = self._found, self._before
        controls = [name for name in map(self._inputs.name, broken) if name in before.controls]
        found.controls = [*self._inputs.lost(before), *controls]
        lost, output = set(found.controls), {*output, *before.output}
        for path in sorted({*before.dirty, *self._now.dirty, *self._committed} - set(before.unproven)):
            self._sort(path, lost, output)
        found.controls = sorted(set(found.controls))
        self._allow_deletions(first)
        self._find_frozen(set(added))
        self._find_in_the_way()
        self._hold_back()
        self._check_ignored()
        self._check_nested()
        return found

    def _sort(self, path: str, lost: set[str], output: set[str]) -> None:
        found, now, own, committed = self._found, self._now, self._inputs.own, path in self._committed
        was, status = self._before.dirty.get(path), now.dirty.get(path)
        if within(path, own) and not committed:
            return
        if was is None:
            is_theirs = within(path, self._ignored) or within(path, own) or path in output
        else:
            unseen = not status and (within(path, now.ignored) or within(path.rpartition("/")[0], now.nested))
            may_differ = (unseen or path in output) and is_file(self._top, path)
            is_theirs = may_differ or self._backups.holds(self._top / path, was.content)
        if is_theirs:
            if committed or (status and status.staged) != (was and was.staged):
                (found.swept_in if committed else found.restaged).append(path)
        elif path in lost or self._deleted_from_home(path):
            found.controls.append(path)
            found.wiped.append(path)
        elif was and self._is_wiped(path, was.staged, status):
            if not was.by_product:
                found.wiped.append(path)
        else:
            self._add_work(path)

    def _add_work(self, path: str) -> None:
        (self._found.protected if matches(path, self._inputs.protect) else self._found.changed).append(path)

    def _is_wiped(self, path: str, staged: str | None, status: PathStatus | None) -> bool:
        """Whether the path is back at what git holds, so that no commit would show what was lost."""
        if path in self._committed:
            return not (self._committed[path][0] or is_file(self._top, path))
        if status is None or (not status.edited and status.staged == staged):
            return True
        return not status.in_head and not is_file(self._top, path)

    def _deleted_from_home(self, path: str) -> bool:
        top, home = self._top, self._inputs.home
        return top in home.parents and f"{top}/{path}".startswith(f"{home}/") and not is_file(top, path)

    def _allow_deletions(self, first: str | None) -> None:
        """An agent may rename a file that was never committed. In a new project, it may delete one too."""
        found, dirty, top = self._found, self._before.dirty, self._top
        gone = [path for path in found.wiped if path not in found.controls and not is_file(top, path)]
        if not gone or first is None:
            return
        tracked = self._repo.commits.items(self._head, dirty)
        untracked = {p for p, was in dirty.items() if not (tracked[p] or was.staged or was.by_product)}
        spared = any(self._backups.holds(top / path, dirty[path].content) for path in untracked)  # not `git clean`
        any_may_go = spared and self._is_new_project(first)
        new = (top / path for path in found.changed if path not in dirty and size_of(top / path) > 0)
        arrived = {self._backups.look(path) for path in new}
        allowed = {
            path
            for path in gone
            if not tracked[path] and (dirty[path].content in arrived or (any_may_go and path in untracked))
        }
        found.wiped = [path for path in found.wiped if path not in allowed]
        for path in sorted(allowed):
            self._add_work(path)

    def _is_new_project(self, first: str) -> bool:
        inputs = set(map(self._inputs.name, self._inputs.files))
        return all(path in inputs or _BOILERPLATE.fullmatch(path) for path in self._repo.commits.differing("", first))

    def _find_frozen(self, added: set[str]) -> None:
        found, dirty = self._found, self._before.dirty
        paths = [p for p in found.changed if matches(p, self._inputs.freeze) and p not in added and not is_cache(p)]
        tracked = self._repo.commits.items(self._head, paths)
        frozen = {p for p in paths if tracked[p] or (p in dirty and not dirty[p].by_product)}
        found.protected += sorted(frozen)
        found.changed = [path for path in found.changed if path not in frozen]

    def _find_in_the_way(self) -> None:
        found, top = self._found, self._top
        places = {in_the_way(top / path) for path in (*found.wiped, *found.protected, *found.controls)}
        folders = {f"{self._inputs.name(place)}/" for place in places if place}
        found.in_the_way = [path for path in found.changed if within(path, folders)]
        found.changed = [path for path in found.changed if not within(path, folders)]

    def _hold_back(self) -> None:
        found, top = self._found, self._top
        in_commits = self._repo.commits.added(self._head, self._now.head) - set(found.swept_in)
        files = [path for path in {*found.changed, *in_commits} if is_file(top, path)]
        large = {path for path in files if size_of(top / path) > LARGEST_NEW_FILE}
        keys = {path for path in files if is_key_file(top / path)}
        new = {path for path, item in self._repo.commits.items(self._head, keys | large).items() if not item}
        found.in_history, held = sorted(new & in_commits), new & set(found.changed)
        found.keys, found.large = sorted(held & keys), sorted(held - keys)
        found.changed = [path for path in found.changed if path not in new]

    def _check_ignored(self) -> None:
        """Protected files that git does not watch."""
        for name, content in self._before.controls.items() if self._inputs.guarded else ():
            watched = within(name, self._ignored) and matches(name, self._inputs.guarded)
            if watched and not self._backups.holds(self._top / name, content):
                self._found.protected.append(name)

    def _check_nested(self) -> None:
        found, before, now, top = self._found, self._before.nested, self._now, self._top
        modules = {f"{path}/" for path in (*found.changed, *found.protected) if (top / path / ".git").exists()}
        folders = [
            folder for folder in sorted({*before, *now.nested, *modules}) if not within(folder, self._inputs.own)
        ]
        linked = self._repo.commits.items(self._head, [folder[:-1] for folder in folders])
        for folder in folders:
            item = linked[folder[:-1]]
            changed = changed_files(top / folder, before.get(folder) or Nested(item.rpartition(" ")[2]))
            if folder in before and not (top / folder / ".git").exists():
                found.unnested.append(folder)
                continue
            found.unprotected += sorted(folder + p for p in changed if matches(folder + p, self._inputs.guarded))
            # A submodule's new commit is recorded like any other change.
            is_recorded = folder not in now.nested and folder in modules and is_submodule(self._repo, folder)
            if (changed or not (item or folder in before)) and (not is_recorded or folder[:-1] in found.protected):
                found.nested.append(folder)
