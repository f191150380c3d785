"""Running a scoring command on one version: on a temporary copy, in place, in a scratch project, or on a cluster."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ralph.protocol import Context
from ralph.system.files import read_if_there, write_atomic
from ralph.system.git import work_tree_top
from ralph.system.process import Finished
from ralph.system.text import clip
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
        site, command, cwd = self._site, errand.command, self._site.cwd
        copy = self._copy(draft, whole=False) if names_file(command) else None
        if copy:
            command = with_file(command, str(copy))
        elif site.scratch:
            cwd = self._copy(draft, whole=True)
        in_place, changed = not copy and not site.scratch, list[str]()
        with contextlib.ExitStack() as stack:
            if errand.jobs:
                stack.enter_context(take_turn("metric", errand.jobs, ctx.check))
            if in_place or (site.protect and cwd == site.cwd):  # another run's command must not see, or do, this
                stack.enter_context(take_turn(key_of(work_tree_top(cwd) or cwd), 1, ctx.check))
            if in_place and not stack.enter_context(self.file.standing_in(kept, draft)):
                return Ran(errand.command, edited=True)
            if self._protection and site.protect:
                guard = self._protection.guarding(
                    cwd, lambda path, data: ctx.save(f"{name}.undone.{path}", data), durable=cwd == site.cwd
                )
                changed = stack.enter_context(guard)
            done = ctx.shell(command, cwd, errand.timeout)
            edited = in_place and self.file.path.exists() and not self.file.holds(draft)
        if edited:
            ctx.say(
                f"{self.file.path.name} changed while `{errand.command}` ran, and that version stays. "
                "If the command itself rewrites the file, give it {file} to work on a copy.",
                warning=True,
            )
        output = done.stdout.replace(str(copy), self.file.path.name) if copy else done.stdout
        return msgspec.structs.replace(_ran(errand, done, output, changed), edited=edited)

    def _copy(self, draft: Draft, *, whole: bool) -> Path:
        assert self._temporary is not None
        project, data = self._site.cwd, self.file.reveal(draft)
        if whole:
            target = self._temporary / f"project-{draft.digest}" / (project.name or "project")
            if not target.exists():
                copy_project(project, target, dict.fromkeys(places_in(project, self.file.path), data))
            return target
        # A folder of its own each time: a command may rewrite its copy, or leave files beside it.
        target = Path(tempfile.mkdtemp(dir=self._temporary), self.file.path.name)
        target.write_bytes(data)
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
        return msgspec.structs.replace(_ran(errand, remote.finished, remote.finished.stdout, changed), node=remote.node)


def _ran(errand: Errand, done: Finished, output: str, changed: Sequence[str]) -> Ran:
    return Ran(errand.command, done.code, clip(output), round(done.seconds, 3), done.timed_out, tuple(changed))
