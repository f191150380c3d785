"""What a round is compared with. Other people's work is added to it, so that only the agent's differs from it."""

import msgspec
from msgspec.structs import replace

from ralph.system.files import written_at
from ralph.system.text import some_of
from ralph.workspace.backups import Backups
from ralph.workspace.project.commits import is_module
from ralph.workspace.project.generated import ByProducts, OwnOutput
from ralph.workspace.project.history import Others
from ralph.workspace.project.lock import WorkTreeLock
from ralph.workspace.project.nested import look_into
from ralph.workspace.project.paths import within
from ralph.workspace.project.repository import Repository, Scan
from ralph.workspace.project.run_inputs import RunInputs
from ralph.workspace.project.snapshot import Snapshot, Uncommitted, is_file, keep_dirty


class StartingPoint(msgspec.Struct, frozen=True):
    """The work tree at the start of a round."""

    head: str
    snapshot: str
    tenant: str
    """The token of the lock under which the round began, or was taken up again."""


class StartingPoints:
    def __init__(self, repo: Repository, backups: Backups, lock: WorkTreeLock, inputs: RunInputs, run: str) -> None:
        self._repo, self._top, self._backups, self._lock, self._inputs = repo, repo.layout.top, backups, lock, inputs
        self.by_products, self.output = ByProducts(self._top), OwnOutput(self._top, run)

    def take(self, now: Scan) -> StartingPoint:
        top, own, output = self._top, self._inputs.own, self.output.paths
        theirs = {path: status for path, status in now.dirty.items() if not within(path, own)}
        dirty = keep_dirty(top, self._backups, theirs, self.by_products.paths | output)
        self._backups.drop_recent(but=[kept.content for kept in dirty.values()])
        for path in self.by_products.settle({path: kept.content for path, kept in dirty.items()}):
            dirty[path] = replace(dirty[path], by_product=True)
        if large := [path for path, kept in dirty.items() if kept.content.startswith("unsaved ")]:
            self._backups.warn(f"These uncommitted files are too large for ralph to back up: {some_of(large)}")
        ignored = sorted(path for path in now.ignored if not within(path, own))
        modules = {f"{path}/" for path, kept in dirty.items() if kept.content.startswith("module ")}
        snapshot = Snapshot(
            dirty,
            ignored,
            self._inputs.keep(self._backups, [path for path in ignored if path not in output]),
            self._inputs.swept_mark(),
            {path: look_into(top / path) for path in now.nested | modules if not within(path, own)},
            sorted(output),
        )
        return StartingPoint(now.head, self._backups.note(snapshot), self._lock.token)

    def recall(self, mark: StartingPoint) -> Snapshot:
        snapshot = self._backups.recall(mark.snapshot, Snapshot)
        return replace(snapshot, controls=self._inputs.own_controls(snapshot.controls))

    def with_later_edits(self, mark: StartingPoint, now: Scan) -> StartingPoint:
        """Whatever changed after the round's ralph had left may be the user's, and from here on it is."""
        if mark.tenant == self._lock.token:
            return mark
        top, before, left = self._top, self.recall(mark), self._lock.left_at(mark.tenant)
        others, dirty = {*self._inputs.own, *before.output}, dict(before.dirty)
        same = {path for path, was in dirty.items() if self._backups.holds(top / path, was.content)}
        # With no untracked file spared, it looks like `git clean`, and putting them back is the safer guess.
        spared = any(path in now.dirty and not now.dirty[path].in_head and not dirty[path].staged for path in same)
        later = [
            path
            for path in sorted({*dirty, *now.dirty} - same)
            if not within(path, others)
            and written_at(top / path) > left
            and (spared or path not in dirty or is_file(top, path))
        ]
        replaced = {p: was.content for p in later if (was := dirty.pop(p, None)) and not was.by_product}
        dirty |= keep_dirty(top, self._backups, {path: now.dirty[path] for path in later if path in now.dirty})
        if written_at(self._repo.layout.git_dir / "index") > left:
            for path in dirty.keys() & now.dirty.keys():
                dirty[path] = replace(dirty[path], staged=now.dirty[path].staged)
        controls = {
            name: self._backups.keep(top / name) or content if written_at(top / name) > left else content
            for name, content in before.controls.items()
        }
        if told := [path for path in later if path not in self.output.paths]:
            copies = (
                f" Your versions from before the round are in {self._backups.copy_out(replaced)}" if replaced else ""
            )
            self._backups.warn(
                f"These files may have changed while ralph was not running, so they are kept as yours: {some_of(told)}."
                f" Look through them for a half-finished edit by the agent.{copies}"
            )
        snapshot = replace(before, dirty=dirty, controls=controls, unproven=sorted({*before.unproven, *later}))
        return StartingPoint(mark.head, self._backups.note(snapshot), self._lock.token)

    def with_commits(self, mark: StartingPoint, others: Others) -> StartingPoint:
        if others.base == mark.head:
            return mark
        before = self.recall(mark)
        dirty = dict(before.dirty)
        for path, (old, new) in self._repo.commits.differing(mark.head, others.base).items():
            if path in before.unproven:
                continue
            if (was := dirty.get(path)) and path in others.committed_here:
                del dirty[path]
                if was.staged == new or self._backups.holds(self._top / path, was.content):  # it may hold more
                    dirty[path] = replace(was, staged=None)
            elif is_module(old) and is_module(new):  # a merge leaves a submodule at the commit that it had
                dirty.setdefault(path, Uncommitted(f"module {old.split()[1]}"))
        return StartingPoint(others.base, self._backups.note(replace(before, dirty=dirty)), mark.tenant)
