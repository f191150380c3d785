"""Running a command in a fresh copy of the project: as it is on disk, with some files changed, or at a commit."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from ralph.errors import RalphError
from ralph.protocol import Context
from ralph.system.git import Git, GitError, is_work_tree_top, work_tree_top
from ralph.system.process import Finished
from ralph.system.secrets import mask
from ralph.system.text import MB, newlines, printable
from ralph.workspace.checks import Checks
from ralph.workspace.command_files import is_shell_script, script_text
from ralph.workspace.copies import is_installed, is_left_out, temporary_folder
from ralph.workspace.installs import installed_twins, mirror, paths_installed_in, venvs_of
from ralph.workspace.redirect import Redirect, absolute_paths

_MOST_FILES_OUTSIDE, _MOST_BYTES_OUTSIDE = 2000, 50 * MB
_UPWARDS = re.compile(r"(?<![\w./])(?:\.\./)+[\w.@+-]+")
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC).timestamp()  # zip files have no date before 1980
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "Makefile")


@dataclass(frozen=True)
class Revision:
    """The tracked files of a commit. Untracked files, and the `kept` ones, are as on disk."""

    commit: str
    kept: Collection[Path] = ()
    needed: Collection[Path] = ()
    """These are as on disk where the commit lacks them."""
    dropped: Collection[Path] = ()
    """Untracked files to do without."""


def project_top(cwd: Path) -> Path:
    """The repository that the folder is part of, unless that is the whole home. Or else the folder."""
    top = work_tree_top(cwd)
    if top is None or top == cwd or top == Path(os.path.realpath(os.path.expanduser("~"))):
        return cwd
    if any(is_installed(folder) for folder in (cwd, *cwd.parents) if top in folder.parents):
        return cwd
    return top if Git(cwd).attempt("check-ignore", "-q", ".").returncode else cwd


def clone(project: Path, git_dir: Path) -> Git:
    """A bare repository with the project's refs, which borrows its objects and cannot push to it."""
    options = ("--quiet", "--shared", "--mirror", "--template=")
    settings = ("-c", "protocol.file.allow=always", "-c", "clone.defaultRemoteName=origin")
    Git(project)(*settings, "clone", *options, ".", str(git_dir))
    git = Git(git_dir, {"GIT_DIR": "."})
    git("config", "--remove-section", "remote.origin")
    return git


class Scratch:
    """A project, and what else must be copied for these commands to run the copy's code."""

    def __init__(self, cwd: Path, commands: Sequence[str], timeout: float | None) -> None:
        """`timeout` is for the first command. The others have the context's own limit."""
        self.cwd, self._timeouts = cwd.resolve(), {commands[0]: timeout}
        self.top = project_top(self.cwd)
        self.checks = Checks(self.top, self.cwd, commands)
        scripts = {path: script_text(path) for path in self.checks.named.runs}
        texts = [*commands, *scripts.values()]
        paths = {path for text in [*texts, *os.environ.values()] for path in absolute_paths(text)}
        paths |= {Path(entry) for entry in (*os.get_exec_path(), os.environ.get("PWD", "")) if entry.startswith("/")}
        manifests = [script_text(folder / name) for folder in {self.top, self.cwd} for name in _MANIFESTS]
        above = {
            Path(os.path.normpath(self.cwd / name)) for text in texts + manifests for name in _UPWARDS.findall(text)
        }
        above |= {folder / "node_modules" for folder in self.top.parents}  # Node looks there too
        self._neighbours = {path for path in above if not path.is_relative_to(self.top)}
        self._venvs = venvs_of([*paths, *self._neighbours, *self.top.iterdir(), *self.cwd.iterdir()])
        installed = {venv: paths_installed_in(venv) for venv in self._venvs}
        self._mentioned = paths.union(*installed.values())
        leading_here = [venv for venv, sources in installed.items() if self._any_inside(sources)]
        leading_here += [path for path, text in scripts.items() if self._any_inside(absolute_paths(text))]
        leading_here += [path.resolve() for path in self.top.iterdir() if path.is_symlink() and is_installed(path)]
        self._outside = {path for path in leading_here if path.exists() and not _overlap(path, self.top)}

    def twins(self) -> dict[Path, Path]:
        """The project's packages that are also installed as copies, which no change to the project reaches."""
        return installed_twins({self.top, self.cwd}, self._venvs)

    def run(
        self,
        ctx: Context,
        command: str,
        files: Mapping[Path, bytes | None] | None = None,
        at: Revision | None = None,
        *,
        also: Iterable[Path] = (),
        unnamed: bool = False,
        rebuild_since: float | None = None,
    ) -> Finished:
        """The output is masked and plain, and names files as the user would.

        Of the `files`, one without content is removed. `also` is copied though it is left out as a rule. An `unnamed`
        command appears in no view of the run. Ignored files that were written after the time `rebuild_since` are dated
        back, so that a build tool makes them again.
        """
        with temporary_folder() as base:
            redirect = self.redirect(base)
            copy = _Copy(self.top, redirect, ctx.check)
            try:
                self._fill(copy, (*also, self.top))
                if rebuild_since is not None:
                    copy.date_back(rebuild_since)
                if at:
                    copy.check_out(at)
                for path, data in (files or {}).items():
                    copy.write(path, data)
                named = self.checks.named
                for path in filter(copy.holds, {*named.runs, *named.make, *named.npm}):
                    redirect.file(redirect.place(path), is_shell=path not in named.runs or is_shell_script(path))
                redirect.place(self.cwd).mkdir(parents=True, exist_ok=True)
                env = redirect.environment(self.cwd)
            except OSError as error:
                raise RalphError(
                    f"Cannot copy {self.top} to run the command in: {error}. "
                    "Fix that, or set TMPDIR to a folder with more room."
                ) from None
            line = redirect.shell(command)
            if unnamed:
                line, env = 'eval "$RALPH_CHECK"', {**env, "RALPH_CHECK": line}
            done = ctx.shell(line, redirect.place(self.cwd), self._timeouts.get(command), env)
        return replace(done, stdout=mask(redirect.undo(printable(newlines(done.stdout)), self.cwd))[0])

    def redirect(self, base: Path) -> Redirect:
        return Redirect(base, [self.top, *self._outside], self._mentioned)

    def furnish(self, redirect: Redirect, paths: Iterable[Path]) -> None:
        """For a checkout that is at the project's place already: add these paths, and what it needs from outside."""
        copy = _Copy(self.top, redirect, lambda: None)
        self._fill(copy, filter(copy.holds, paths))

    def _fill(self, copy: "_Copy", paths: Iterable[Path]) -> None:
        for path in (*paths, *sorted(self._outside)):
            copy.add(path)
        for path in self._neighbours:
            copy.add_outside(path)

    def _any_inside(self, paths: Iterable[Path]) -> bool:
        return any(Path(os.path.realpath(path)).is_relative_to(self.top) for path in paths)


class _Copy:
    def __init__(self, top: Path, redirect: Redirect, check: Callable[[], None]) -> None:
        self._top, self._redirect, self._check = top, redirect, check
        # A file may well hold `/app` for another reason, such as a URL.
        self._is_path_telling = len(top.parts) > 2
        self._added: set[Path] = set()
        self._files: list[Path] = []

    def add(self, path: Path) -> None:
        """Copy a file, link or folder. One that has just gone or cannot be read is passed over."""
        place = self._redirect.place(path)
        if self._added.isdisjoint((path, *path.parents)):
            self._added.add(path)
            place.parent.mkdir(parents=True, exist_ok=True)
            self._add(path, place)

    def add_outside(self, path: Path) -> Path:
        """Something that the project refers to, and where to find it. A program or a large folder is not copied."""
        place = self._redirect.place(path)
        if _overlap(path, self._top) or not self.holds(path) or not os.path.exists(path) or place.is_symlink():
            return place
        if path in self._added or is_installed(path) or _is_small_data(path):
            self.add(path)
            return place
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(path)
        return path

    def holds(self, path: Path) -> bool:
        """Whether writing to the path's place would stay within the copy."""
        return Path(os.path.realpath(self._redirect.place(path).parent)).is_relative_to(self._redirect.base)

    def write(self, path: Path, data: bytes | None) -> None:
        place = self._redirect.place(path)
        if self.holds(path) and os.path.lexists(place):
            shutil.rmtree(place) if place.is_dir() and not place.is_symlink() else place.unlink()
        if self.holds(path) and data is not None:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(data)
            if path.exists():
                shutil.copymode(path, place)
            self._redirect_file(place)

    def date_back(self, since: float) -> None:
        listed = Git(self._top).attempt("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = {self._top / name for name in os.fsdecode(listed.stdout).split("\0")[:-1]}
        for path in self._files if ignored else ():
            place = self._redirect.place(path)
            if place.stat().st_mtime > since and not ignored.isdisjoint((path, *path.parents)):
                os.utime(place, (_LONG_AGO, _LONG_AGO))

    def check_out(self, revision: Revision) -> None:
        git = Git(self._redirect.place(self._top))
        for path in filter(self.holds, revision.dropped):
            self._redirect.place(path).unlink(missing_ok=True)
        git.attempt("update-index", "-q", "--refresh")  # or else every file would be written anew
        options = ("--quiet", "--force", "--detach", "--no-recurse-submodules")
        git("checkout", *options, revision.commit, env={"GIT_LFS_SKIP_SMUDGE": "1"})
        for name in os.fsdecode(git("ls-files", "-z")).split("\0")[:-1]:
            place = git.cwd / name
            if not self.holds(self._top / name):
                continue
            if place.is_symlink() and not place.readlink().is_relative_to(self._redirect.base):
                target = str(place.readlink())
                place.unlink()
                self._link(self._top / name, target)
            else:
                self._redirect_file(place)
        missing = [path for path in revision.needed if not os.path.lexists(self._redirect.place(path))]
        for path in (*revision.kept, *missing):
            if path.is_file() and not self._redirect.place(path).is_dir():
                self.write(path, path.read_bytes())

    def _add(self, path: Path, place: Path) -> None:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if place.is_symlink():  # it stands for something too large to copy
                return
            if path.is_symlink():
                self._link(path, str(path.readlink()))
            elif path.is_file():
                shutil.copy2(path, place)
                self._files.append(path)
                self._redirect_file(place)
            elif is_installed(path) and path != self._top:
                mirror(path, self._redirect)
            else:
                self._check()
                place.mkdir(exist_ok=True)
                for child in path.iterdir():
                    if not (is_left_out(child, self._redirect.base) or child in self._added):
                        self._add(child, place / child.name)
                if is_work_tree_top(path):
                    _add_repository(path, place)

    def _link(self, link: Path, target: str) -> None:
        if (moved := self._redirect.link_target(link, target)) is None:
            moved = str(self.add_outside(Path(os.path.realpath(link.parent / target))))
        self._redirect.place(link).symlink_to(moved)

    def _redirect_file(self, place: Path) -> None:
        if self._is_path_telling:
            self._redirect.file(place)


def _add_repository(project: Path, copy: Path) -> None:
    """If git cannot read the project's repository, then neither could the command."""
    with contextlib.suppress(GitError):
        clone(project, copy / ".git")("config", "core.bare", "false")
        found = Git(project)("rev-parse", "--git-path", "index", "--git-path", "info/exclude")
        index, exclude = (project / line for line in os.fsdecode(found).splitlines())
        (copy / ".git/info").mkdir(exist_ok=True)
        for file in filter(Path.is_file, (index, *index.parent.glob("sharedindex.*"), exclude)):
            shutil.copyfile(file, copy / ".git" / ("info/exclude" if file == exclude else file.name))


def _is_small_data(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and not os.access(path, os.X_OK) and path.stat().st_size <= _MOST_BYTES_OUTSIDE
    entries = (Path(folder, name) for folder, folders, files in os.walk(path) for name in folders + files)
    found = list(islice(entries, _MOST_FILES_OUTSIDE))
    is_own = os.access(path, os.W_OK) and not os.path.ismount(path)
    return is_own and len(found) < _MOST_FILES_OUTSIDE and sum(f.lstat().st_size for f in found) <= _MOST_BYTES_OUTSIDE


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
