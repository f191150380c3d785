"""Running a scoring command on one version: on a temporary copy, in place, in a scratch project, or on a cluster."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ralph.errors import RalphError
from ralph.protocol import Context
from ralph.system.files import read_if_there, write_atomic
from ralph.system.git import work_tree_top
from ralph.system.process import Finished
from ralph.workspace.cluster.client import Cluster, ClusterError
from ralph.workspace.onefile.draft import Draft
from ralph.workspace.onefile.locks import key_of, wait_for_lock
from ralph.workspace.onefile.protection import Protection
from ralph.workspace.onefile.scratch import copy_project, names_file, places_in, with_file
from ralph.workspace.onefile.user_file import UserFile


@dataclass(frozen=True)
class Command:
    command: str
    timeout: float | None = None
    jobs: int | None = None
    """For a metric, how many may run at once on a machine."""
    resources: Mapping[str, float] = field(default_factory=dict)
    node: str | None = None


class CommandResult(msgspec.Struct, frozen=True, omit_defaults=True):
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
class CommandSettings:
    """Where and how commands run."""

    cwd: Path
    protect: Sequence[str] = ()
    scratch: bool = False
    """Several candidates are scored at once, so none can be put in the user's file."""
    ray: str | None = None
    resources: Mapping[str, float] = field(default_factory=dict)
    timeout: float
    """For commands on the cluster that have none of their own."""
    home: Path
    """Never sent to the cluster."""


class CommandRunner:
    """Making one touches nothing. Commands run inside `held` and `round`."""

    def __init__(self, file: UserFile, settings: CommandSettings) -> None:
        self.file, self._settings = file, settings
        self._cluster: Cluster | None = None
        self._protection: Protection | None = None
        self._temporary: Path | None = None

    @contextlib.contextmanager
    def held(self, run: str) -> Iterator[None]:
        settings, path = self._settings, self.file.path
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.file.held(run))
            records = self.file.records
            if left := read_if_there(records / "temporary"):
                shutil.rmtree(left, ignore_errors=True)
            if settings.protect or (records / "vault").exists():
                self._protection = Protection(records, settings.protect, {path, path.resolve()})
                self._protection.recover()
            if settings.ray:
                self._cluster = stack.enter_context(Cluster(settings.ray, leave_out=[settings.home]))
                self._cluster.require(settings.resources)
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

    def run(self, ctx: Context, name: str, job: Command, draft: Draft, kept: Draft) -> CommandResult:
        """`kept` is what the user's file should hold. One version is never given to two threads at once."""
        if self._cluster:
            return self._remotely(ctx, self._cluster, job, draft)
        settings, in_place = self._settings, not (names_file(job.command) or self._settings.scratch)
        with contextlib.ExitStack() as turns:
            if job.jobs:
                turns.enter_context(wait_for_lock("metric", job.jobs, ctx.check))
            if in_place or (settings.protect and names_file(job.command)):  # other runs work in this project too
                turns.enter_context(wait_for_lock(key_of(work_tree_top(settings.cwd) or settings.cwd), 1, ctx.check))
            if in_place:
                return self._in_place(ctx, name, job, draft, kept)
            if not names_file(job.command):
                return self._guarded(ctx, name, job, job.command, self._project_with(ctx, draft))
            copy = str(self._copy_of(draft))
            result = self._guarded(ctx, name, job, with_file(job.command, copy), settings.cwd)
            return replace(result, output=result.output.replace(copy, self.file.path.name))

    def _in_place(self, ctx: Context, name: str, job: Command, draft: Draft, kept: Draft) -> CommandResult:
        with self.file.replaced_by(draft, kept) as placed:
            if not placed:
                return CommandResult(job.command, edited=True)
            result = self._guarded(ctx, name, job, job.command, self._settings.cwd)
            if self.file.holds(draft) or not self.file.path.exists():
                return result
        found = read_if_there(self.file.path)
        # A metric can take minutes and need gigabytes, so only a criterion's command is tried again.
        if not job.jobs and found is not None and found in self._rewritten(ctx, job, draft):
            self.file.undo_change(found, kept)
            if self.file.holds(kept):
                return result
        ctx.say(
            f"{self.file.path.name} changed while `{job.command}` ran. ralph takes that for your edit, and keeps it. "
            "If the command itself rewrites the file, pass it {file} so that it works on a copy.",
            warning=True,
        )
        return replace(result, edited=True)

    def _rewritten(self, ctx: Context, job: Command, draft: Draft) -> list[bytes | None]:
        """What the command makes of the file where no person can be editing it, as a formatter would."""
        with contextlib.suppress(RalphError, OSError):
            if places := places_in(self._settings.cwd, self.file.path):
                project = self._project_with(ctx, draft, fresh=True)
                ctx.shell(job.command, project, job.timeout)
                return [read_if_there(project / place) for place in places]
        return []

    def _guarded(self, ctx: Context, name: str, job: Command, command: str, cwd: Path) -> CommandResult:
        guard: contextlib.AbstractContextManager[list[str]] = contextlib.nullcontext([])
        if self._protection and self._settings.protect:
            guard = self._protection.guarding(
                cwd, lambda path, data: ctx.save(f"{name}.undone.{path}", data), durable=cwd == self._settings.cwd
            )
        with guard as changed:
            done = ctx.shell(command, cwd, job.timeout)
        return _result(job, done, changed)

    def _project_with(self, ctx: Context, draft: Draft, *, fresh: bool = False) -> Path:
        assert self._temporary is not None
        project = self._settings.cwd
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

    def _remotely(self, ctx: Context, cluster: Cluster, job: Command, draft: Draft) -> CommandResult:
        settings = self._settings
        places = places_in(settings.cwd, self.file.path) or [f".ralph-candidate/{self.file.path.name}"]
        try:
            remote = cluster.run(
                with_file(job.command, f"./{places[0]}"),
                project=settings.cwd,
                files=dict.fromkeys(places, self.file.reveal(draft)),
                watch=settings.protect,
                timeout=job.timeout or settings.timeout,
                resources=job.resources,
                exclusive=job.jobs == 1,
                node=job.node,
                check=ctx.check,
                env={"RALPH_ROUND": str(ctx.round)},
            )
        except ClusterError as error:
            return CommandResult(job.command, lost=str(error))
        changed = [path for path in remote.changed if path not in places]
        return replace(_result(job, remote.finished, changed), node=remote.node)


def _result(job: Command, done: Finished, changed: Sequence[str]) -> CommandResult:
    return CommandResult(job.command, done.code, done.stdout, round(done.seconds, 3), done.timed_out, tuple(changed))
