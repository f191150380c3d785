"""Git as a command, through GitPython, and shielded from the caller's `GIT_*` variables."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ralph.errors import RalphError, UsageError
from ralph.system.files import Lock
from ralph.system.text import one_line

NAME, EMAIL = "ralph", "ralph@localhost"
_LEAST_VERSION = (2, 30)  # for `rev-parse --end-of-options`

# These say where the user's own settings and git's helpers live; they never select a repository.
_HARMLESS = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_NO_HOME = {"HOME": os.devnull, "XDG_CONFIG_HOME": os.devnull}  # git before 2.32 ignores GIT_CONFIG_GLOBAL
_OPTIONS = (
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
)


@contextmanager
def _only(variables: Mapping[str, str]) -> Iterator[None]:
    """For a moment, these are the process's only git variables."""
    before = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("GIT_")}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


# The import would run git, and fail if git does or a variable upsets it. Other modules take the library from here.
with _only({"GIT_PYTHON_REFRESH": "quiet", "GIT_PYTHON_GIT_EXECUTABLE": os.devnull}):
    import git as gitpython
with _only(_NO_SETTINGS), suppress(gitpython.GitError):  # `require_git` explains
    gitpython.refresh()

__all__ = ["EMAIL", "NAME", "Git", "GitError", "gitpython", "is_work_tree_top", "require_git", "work_tree_top"]


class GitError(RalphError):
    """A git command failed."""


def require_git() -> tuple[int, ...]:
    """git's version. Raises `UsageError` if git is missing, broken or too old."""
    if (program := shutil.which("git")) is None:
        raise UsageError("git is not on PATH, and ralph records every round with it. Install git and try again.")
    return _checked_version(program)


@functools.cache
def _checked_version(program: str) -> tuple[int, ...]:
    try:
        with _started(["git", "--version"], _NO_SETTINGS) as process:
            said = b" ".join(process.communicate()).decode(errors="replace")
    except (OSError, gitpython.GitCommandNotFound):
        said = "it cannot be started"
    if not (found := re.search(r"git version (\d+(?:\.\d+)+)", said)):
        raise UsageError(f"{program} does not work: {one_line(said, 200) or 'it names no version'}. Repair it first.")
    if (version := tuple(map(int, found[1].split(".")))) < _LEAST_VERSION:
        least = ".".join(map(str, _LEAST_VERSION))
        raise UsageError(f"ralph needs git {least} or newer, and {program} is {found[1]}. Put a newer git on PATH.")
    return version


@contextmanager
def _started(command: list[str], env: Mapping[str, str], lock: Lock | None = None) -> Iterator[subprocess.Popen[bytes]]:
    # GitPython can add to the environment, but not take from it.
    unset = [f"-u{name}" for name in os.environ if name.startswith("GIT_") and name not in {*_HARMLESS, *env}]
    layer: Any = gitpython.Git()  # its types leave out the arguments that it passes on to Popen
    running = layer.execute(
        ["env", *unset, *command] if unset else command,
        as_process=True,
        istream=subprocess.PIPE,
        env=env,
        start_new_session=True,  # neither Ctrl-C nor ralph's death reaches it, so it leaves no lock behind
        pass_fds=[lock.fileno()] if lock else [],
    )
    with running.proc as process:
        yield process


def is_work_tree_top(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git/HEAD").exists()


def work_tree_top(start: Path) -> Path | None:
    """The top of the git work tree that holds `start`, found without starting a process."""
    return next(filter(is_work_tree_top, (start, *start.parents)), None)


class Git:
    """Runs git in one folder, with no hooks, signing, prompts or background upkeep."""

    def __init__(self, cwd: Path, env: Mapping[str, str] | None = None, lock: Lock | None = None) -> None:
        """A `lock` stays held until the command ends, even if ralph is killed first."""
        self.cwd, self._lock = cwd, lock
        self._env = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **(env or {})}

    @classmethod
    def own(cls, git_dir: Path, lock: Lock | None = None) -> "Git":
        """For a repository of ralph's own: it never resolves to an outer one, and ignores the user's settings."""
        env = {"GIT_DIR": git_dir.name, "GIT_WORK_TREE": ".", **_NO_SETTINGS}
        return cls(git_dir.parent, env | _NO_HOME if require_git() < (2, 32) else env, lock)

    def __call__(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """The command's output. Raises `GitError` when it fails."""
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            name = next(arg for arg in args if arg[0] not in "-/" and "=" not in arg)
            raise GitError(f"git {name} failed in {self.cwd}: {one_line(done.stderr.decode(errors='replace'), 400)}")
        return done.stdout

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command whose failure is an answer."""
        with self.started(*args, env=env) as process:
            out, err = process.communicate(stdin)
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    @contextmanager
    def started(self, *args: str, env: Mapping[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
        require_git()
        # GitPython does not get the folder: it would expand a `$` in it, and run elsewhere if it is gone.
        command = ["git", "-C", str(self.cwd), *(part for option in _OPTIONS for part in ("-c", option)), *args]
        with _started(command, {**self._env, **(env or {})}, self._lock) as process:
            yield process

    def identity(self) -> dict[str, str]:
        """Variables that make a commit the user's, or ralph's where the user has set no name."""
        found: dict[str, str] = {}
        for key, default in (("name", NAME), ("email", EMAIL)):
            value = os.fsdecode(self.attempt("config", f"user.{key}").stdout).strip() or default
            found |= {f"GIT_{who}_{key.upper()}": value for who in ("AUTHOR", "COMMITTER")}
        return found

    def users_setting(self, key: str, kind: str) -> str:
        """The value of a setting that ralph's commands override, read as `kind`. Empty if the user has none."""
        *chosen, _ralphs_own = os.fsdecode(self("config", f"--type={kind}", "--get-all", key)).splitlines()
        return chosen[-1] if chosen else ""

    def hook(self, name: str) -> Path | None:
        """The user's hook of that name, which ralph's commands skip."""
        top, common = os.fsdecode(self("rev-parse", "--show-toplevel", "--git-common-dir")).split("\n")[:2]
        chosen = self.users_setting("core.hooksPath", "path")
        hook = (Path(top, chosen) if chosen else self.cwd / common / "hooks") / name
        return hook if hook.is_file() and os.access(hook, os.X_OK) else None
