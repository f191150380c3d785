"""The home folder: where runs, lessons, prompts and the config live."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import UsageError, explain
from ralph.store import records
from ralph.store.checkpoints import ignore_runs, lock_run, newest_in, restore
from ralph.store.folder import RunFolder
from ralph.store.records import RunInfo, dump, load
from ralph.store.repo import Repo
from ralph.system.files import Lock, is_locked, write_atomic
from ralph.system.git import Git, work_tree_top

_ABANDONED_AFTER = 600


def new_run_id(loop: str) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{loop}-{os.urandom(2).hex()}"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def locate(cls, given: str | Path | None = None) -> "Home":
        if chosen := given or os.environ.get("RALPH_HOME"):
            path = Path(os.path.expanduser(chosen)).resolve()
        else:
            path = (work_tree_top(Path.cwd()) or Path.cwd()) / ".ralph"
        if path.exists() and not path.is_dir():
            raise UsageError(f"The home {path} is a file. Name a folder with --home or RALPH_HOME.")
        return cls(path)

    @classmethod
    def of(cls, folder: RunFolder, given: str | Path | None = None) -> "Home":
        """The home that a run is in, unless another is named or the run was moved out of it."""
        if not given and folder.path.parent.name == "runs":
            return cls(folder.path.parent.parent)
        return cls.locate(given)

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    def all_runs(self) -> list[RunFolder]:
        """In order of their names, which begin with the time that they started."""
        found = (path.parent for path in self.runs.glob(f"*/{records.RUN}"))
        return [RunFolder(path) for path in sorted(found) if path.name != "latest" and not path.name.startswith(".")]

    def none_yet(self, advice: str) -> str:
        """Says that there are no runs. `make drill` keeps its own in the current folder, where people then look."""
        if Home(Path.cwd()).all_runs():
            advice = "For those in ./runs, add: --home ."
        return f"There are no runs in {self.runs}. {advice}"

    def find(self, run: str | Path = "latest") -> RunFolder:
        """By id, unique prefix, folder or `latest`."""
        name = str(run)
        for path in (self.runs / name, Path(name)):
            if name and os.path.isfile(path / records.RUN):
                return RunFolder(path.resolve())
        runs = self.all_runs()
        matches = runs[-1:] if name == "latest" else [folder for folder in runs if folder.path.name.startswith(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            names = ", ".join(folder.path.name for folder in matches[-5:])
            raise UsageError(f"{name!r} matches {len(matches)} runs, such as {names}. Give more of the id.")
        if name and os.access(self.runs / name / "batch.json", os.F_OK):
            raise UsageError(
                f"{name} is a batch, and only `resume` and `stop` accept one. See `ralph status` for its runs."
            )
        if rescued := self._rescue("" if name == "latest" else name):
            return rescued
        if not runs:
            raise UsageError(self.none_yet("Start one, or name another home with --home."))
        raise UsageError(f"No run {name!r} in {self.runs}. See `ralph status` for the list.")

    def create(self, info: RunInfo, fill: Callable[[RunFolder, Lock], None] | None = None) -> tuple[RunFolder, Lock]:
        """A new run folder, already locked. It appears whole or not at all."""
        staging = RunFolder(self.runs / f".new-{info.id}")
        try:
            self.runs.mkdir(parents=True, exist_ok=True)
            ignore_runs(self.runs)
            self._clear_abandoned()
            Repo.create(staging.repo.git_dir)
            lock = lock_run(staging, info.id)
            write_atomic(staging.private / "synced", b"")
            write_atomic(staging.path / records.RUN, dump(info))
            if fill:
                fill(staging, lock)
            folder = RunFolder(self.runs / info.id)
            self.point_latest(folder)  # first, so that no crash leaves it on an older run
            staging.path.rename(folder.path)
        except OSError as error:
            raise UsageError(f"Cannot create a run in {self.runs}. {explain(error)}") from None
        finally:
            shutil.rmtree(staging.path, ignore_errors=True)
        return folder, lock

    def point_latest(self, folder: RunFolder) -> None:
        link = self.runs / f".latest-{folder.path.name}"
        with contextlib.suppress(OSError):  # without symbolic links, `find` takes the newest id
            link.symlink_to(folder.path.name)
            link.replace(self.runs / "latest")

    def _rescue(self, prefix: str) -> RunFolder | None:
        """A coding run whose ralph died after an agent had deleted its folder lives on in the project's repository."""
        found = Git(Path.cwd()).attempt("rev-parse", "--git-common-dir") if shutil.which("git") else None
        if not found or found.returncode:
            return None
        mirrors = Path(os.fsdecode(found.stdout.rstrip(b"\n")), "ralph", "mirrors")
        for mirror in sorted(mirrors.glob("*"), reverse=True):
            if mirror.name.startswith(prefix) and not is_locked(mirror / "lock") and (head := newest_in(mirror)):
                stored = load(Repo(mirror).files(head)[records.RUN], RunInfo, mirror)
                if stored.home == str(self.path):
                    folder = RunFolder(self.runs / mirror.name)
                    restore(mirror, folder, head)
                    self.point_latest(folder)
                    return folder
        return None

    def _clear_abandoned(self) -> None:
        for path in self.runs.glob(".new-*"):
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                    shutil.rmtree(path)
