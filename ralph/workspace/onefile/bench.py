"""Running a scoring command on one version: on a temporary copy, in place, in a scratch project, or on a cluster."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ralph.errors import RalphError
from ralph.protocol import Context
from ralph.system.files import read_if_there, write_atomic
from ralph.system.git import work_tree_top
from ralph.system.process import Finished
from ralph.workspace.onefile.draft import Draft
from ralph.workspace.onefile.machine import key_of, take_turn
from ralph.workspace.onefile.scratch import copy_project, names_file, places_in, with_file
from ralph.workspace.onefile.user_file import UserFile

if TYPE_CHECKING:
    from ralph.workspace.cluster import Cluster
    from ralph.workspace.onefile.protection import Protection

_REMOTE_TIMEOUT = 30 * 60.0


@dataclass(frozen=True)
class Errand:
    command: str
    timeout: float | None = None
    jobs: int | None = None
    """For a metric, how many may run at once on a machine."""
    resources: Mapping[str, float] = field(default_factory=dict)
    node: str | None = None


class Ran(msgspec.Struct, frozen=True, omit_defaults=True):
    """A command's record."""

    command: str
    code: int = 0
    output: str = ""
    seconds: float = 0.0
    timed_out: bool = False
    changed: tuple[str, ...] = ()
    """The protected files that it changed."""
    edited: bool = False
    """The user's file was edited meanwhile, so the result is not about the version asked for."""
    lost: str = ""
    """Why the cluster could not run it."""
    node: str | None = None

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where and how commands run."""

    cwd: Path
    protect: Sequence[str] = ()
    scratch: bool = False
    """Several candidates are scored at once, so none can stand in the user's file."""
    ray: str | None = None
    resources: Mapping[str, float] = field(default_factory=dict)
    timeout: float | None = None
    """For commands on the cluster that have none of their own."""
    home: Path | None = None


class Bench:
    """Making one touches nothing. Commands run inside `held` and `round`."""

    def __init__(self, file: UserFile, site: Site) -> None:
        self.file, self._site = file, site
        self._cluster: Cluster | None = None
        self._protection: Protection | None = None
        self._temporary: Path | None = None

    @contextlib.contextmanager
    def held(self, run: str) -> Iterator[None]:
        site, path = self._site, self.file.path
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.file.held(run))
            records = self.file.records
            if left := read_if_there(records / "temporary"):
                shutil.rmtree(left, ignore_errors=True)
            if site.protect or (records / "vault").exists():
                from ralph.workspace.onefile.protection import Protection

                self._protection = Protection(records, site.protect, {path, path.resolve()})
                self._protection.recover()
            if site.ray:
                from ralph.workspace.cluster import Cluster

                self._cluster = stack.enter_context(Cluster(site.ray, leave_out=[site.home] if site.home else []))
                self._cluster.require(site.resources)
            self._temporary = Path(tempfile.mkdtemp(prefix="ralph-")).resolve()
            stack.callback(shutil.rmtree, self._temporary, ignore_errors=True)
            write_atomic(records / "temporary", bytes(self._temporary))
            yield

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        """Copies last for one round, since the project may change between rounds."""
        try:
            yield
        finally:
            for copy in self._temporary.glob("*") if self._temporary else ():
                shutil.rmtree(copy, ignore_errors=True)

    def run(self, ctx: Context, name: str, errand: Errand, draft: Draft, kept: Draft) -> Ran:
        """`kept` is what the user's file should hold. One version is never given to two threads at once."""
        if self._cluster:
            return self._remotely(ctx, self._cluster, errand, draft)
        site, in_place = self._site, not (names_file(errand.command) or self._site.scratch)
        with contextlib.ExitStack() as turns:
            if errand.jobs:
                turns.enter_context(take_turn("metric", errand.jobs, ctx.check))
            if in_place or (site.protect and names_file(errand.command)):  # other runs work in this project too
                turns.enter_context(take_turn(key_of(work_tree_top(site.cwd) or site.cwd), 1, ctx.check))
            if in_place:
                return self._in_place(ctx, name, errand, draft, kept)
            if not names_file(errand.command):
                return self._guarded(ctx, name, errand, errand.command, self._project_with(ctx, draft))
            copy = str(self._copy_of(draft))
            ran = self._guarded(ctx, name, errand, with_file(errand.command, copy), site.cwd)
            return replace(ran, output=ran.output.replace(copy, self.file.path.name))

    def _in_place(self, ctx: Context, name: str, errand: Errand, draft: Draft, kept: Draft) -> Ran:
        with self.file.standing_in(kept, draft) as placed:
            if not placed:
                return Ran(errand.command, edited=True)
            ran = self._guarded(ctx, name, errand, errand.command, self._site.cwd)
            if self.file.holds(draft) or not self.file.path.exists():
                return ran
        found = read_if_there(self.file.path)
        # A metric can take minutes and need gigabytes, so only a criterion's command is tried again.
        if not errand.jobs and found is not None and found in self._rewritten(ctx, errand, draft):
            self.file.undo_change(found, kept)
            if self.file.holds(kept):
                return ran
        ctx.say(
            f"{self.file.path.name} changed while `{errand.command}` ran, and that version stays. "
            "If the command itself rewrites the file, give it {file} to work on a copy.",
            warning=True,
        )
        return replace(ran, edited=True)

    def _rewritten(self, ctx: Context, errand: Errand, draft: Draft) -> list[bytes | None]:
        """What the command makes of the file where no person can be editing it, as a formatter would."""
        with contextlib.suppress(RalphError, OSError):
            if places := places_in(self._site.cwd, self.file.path):
                project = self._project_with(ctx, draft, fresh=True)
                ctx.shell(errand.command, project, errand.timeout)
                return [read_if_there(project / place) for place in places]
        return []

    def _guarded(self, ctx: Context, name: str, errand: Errand, command: str, cwd: Path) -> Ran:
        guard: contextlib.AbstractContextManager[list[str]] = contextlib.nullcontext([])
        if self._protection and self._site.protect:
            guard = self._protection.guarding(
                cwd, lambda path, data: ctx.save(f"{name}.undone.{path}", data), durable=cwd == self._site.cwd
            )
        with guard as changed:
            done = ctx.shell(command, cwd, errand.timeout)
        return _ran(errand, done, changed)

    def _project_with(self, ctx: Context, draft: Draft, *, fresh: bool = False) -> Path:
        assert self._temporary is not None
        project = self._site.cwd
        target = self._temporary / f"project-{draft.digest}" / (project.name or "project")
        if fresh:
            shutil.rmtree(target, ignore_errors=True)
        if not target.exists():
            files = dict.fromkeys(places_in(project, self.file.path), self.file.reveal(draft))
            copy_project(project, target, files, ctx.check)
        return target

    def _copy_of(self, draft: Draft) -> Path:
        # A folder of its own each time: a command may rewrite its copy, or leave files beside it.
        target = Path(tempfile.mkdtemp(dir=self._temporary), self.file.path.name)
        target.write_bytes(self.file.reveal(draft))
        with contextlib.suppress(OSError):
            shutil.copymode(self.file.path, target)
        return target

    def _remotely(self, ctx: Context, cluster: "Cluster", errand: Errand, draft: Draft) -> Ran:
        from ralph.workspace.cluster import ClusterError

        site = self._site
        places = places_in(site.cwd, self.file.path) or [f".ralph-candidate/{self.file.path.name}"]
        try:
            remote = cluster.run(
                with_file(errand.command, f"./{places[0]}"),
                project=site.cwd,
                files=dict.fromkeys(places, self.file.reveal(draft)),
                watch=site.protect,
                timeout=errand.timeout or site.timeout or _REMOTE_TIMEOUT,
                resources=errand.resources,
                exclusive=errand.jobs == 1,
                node=errand.node,
                check=ctx.check,
                env={"RALPH_ROUND": str(ctx.round)},
            )
        except ClusterError as error:
            return Ran(errand.command, lost=str(error))
        changed = [path for path in remote.changed if path not in places]
        return replace(_ran(errand, remote.finished, changed), node=remote.node)


def _ran(errand: Errand, done: Finished, changed: Sequence[str]) -> Ran:
    return Ran(errand.command, done.code, done.stdout, round(done.seconds, 3), done.timed_out, tuple(changed))
