"""Git as a command, shielded from the variables that would point it at another repository."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ralph.errors import RalphError, UsageError
from ralph.system.text import one_line

# These say where the user's own settings and git's helpers live; they never select a repository.
_HARMLESS = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}


class GitError(RalphError):
    """A git command failed."""


def require_git() -> None:
    if shutil.which("git") is None:
        raise UsageError("git is not on PATH, and ralph records every round with it. Install git and try again.")


def is_work_tree_top(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git/HEAD").exists()


def work_tree_top(start: Path) -> Path | None:
    """The top of the git work tree that holds `start`, found without starting a process."""
    return next(filter(is_work_tree_top, (start, *start.parents)), None)


class Git:
    """Runs git in one folder, with no hooks, signing, prompts or background upkeep."""

    def __init__(self, cwd: Path, env: Mapping[str, str] | None = None) -> None:
        self.cwd = cwd
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _HARMLESS}
        self._env = inherited | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"} | dict(env or {})

    @classmethod
    def pinned(cls, folder: Path) -> "Git":
        """For a repository of ralph's own: it never resolves to an outer one, and ignores the user's settings."""
        env = {"GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(folder)}
        return cls(folder, env | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})

    def __call__(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """The command's output. Raises `GitError` when it fails."""
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            raise GitError(f"git {args[0]} failed in {self.cwd}: {one_line(done.stderr.decode(errors='replace'), 400)}")
        return done.stdout

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command whose failure is an answer."""
        settings = ("core.hooksPath=/dev/null", "commit.gpgSign=false", "gc.auto=0", "maintenance.auto=false")
        command = ["git", *(part for setting in settings for part in ("-c", setting)), *args]
        # A session of its own keeps Ctrl-C away from git, which could then leave a lock behind.
        return subprocess.run(
            command,
            cwd=self.cwd,
            env=self._env | dict(env or {}),
            input=stdin,
            capture_output=True,
            start_new_session=True,
            check=False,
        )
