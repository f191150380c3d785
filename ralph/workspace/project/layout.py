"""Where a project's work tree and git directories are, and whether a run can start there. Nothing here writes."""

import os
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.files import read_if_there
from ralph.system.git import Git, work_tree_top
from ralph.system.git_files import list_files
from ralph.system.text import one_line

_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass(frozen=True)
class Layout:
    top: Path
    git_dir: Path
    common: Path
    """The git directory that all linked work trees share."""

    @property
    def backups(self) -> Path:
        """Where ralph keeps copies of the user's uncommitted files."""
        return self.common / "ralph" / "saved"

    @classmethod
    def find(cls, start: Path) -> "Layout":
        if not start.is_dir():
            raise UsageError(f"The project folder {start} is gone. Put it back, or start a new run.")
        asked = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir")
        done = Git(start).attempt("rev-parse", *asked)
        if done.returncode:
            said = one_line(done.stderr.decode(errors="replace"), 400)
            if "not a git repository" in said or "work tree" in said:
                raise UsageError(
                    f"{start} is not in a git repository, and ralph commits each round. Run `git init` here first."
                )
            raise UsageError(f"git cannot open the repository at {start}: {said}")
        top, git_dir, common = os.fsdecode(done.stdout).split("\n")[:3]
        if named := read_if_there(Path(git_dir, "gitdir")):
            owner = Path(git_dir, os.fsdecode(named.strip())).parent.resolve()
            if owner != Path(top) and (owner / ".git").exists():
                raise UsageError(
                    f"{top} is a copy of the worktree {owner}, and the two share one index and HEAD. "
                    "Work there, or make another with `git worktree add`."
                )
        return cls(Path(top), Path(git_dir), (start / common).resolve())

    def branch(self) -> str:
        """The one that is checked out, if any is."""
        return os.fsdecode(Git(self.top)("branch", "--show-current")).strip()

    def tracks(self, path: Path) -> bool:
        return bool(Git(self.top).attempt("--literal-pathspecs", "ls-files", "--", str(path)).stdout)

    def under_way(self) -> str:
        """What to do about a merge or the like that is half done, if one is."""
        for marker, command in _UNDER_WAY.items():
            if os.path.lexists(f"{self.git_dir}/{marker}"):
                return f"A git {command} is in progress in {self.top}. Finish it, or run `git {command} --abort`."
        return ""

    def check_start(self, branch: str | None, *, worktree: bool) -> None:
        """Refuse a repository in which a run could not make its branch."""
        git = Git(self.top)
        if problem := not worktree and self.under_way():
            raise UsageError(problem)
        if worktree and git.attempt("rev-parse", "--verify", "-q", "HEAD").returncode:
            raise UsageError("--worktree starts from a commit, and this repository has none. Commit first.")
        if branch is not None and (
            branch.startswith("-")
            or branch in ("HEAD", "@")
            or "\0" in branch
            or git.attempt("check-ref-format", f"refs/heads/{branch}").returncode
        ):
            raise UsageError(f"{branch!r} cannot be the name of a git branch. Choose another with --branch.")
        wanted = branch or "ralph/<id>"
        listed = git("for-each-ref", "--format=%(refname:strip=2) %(worktreepath)", "refs/heads")
        for name, _, place in (line.partition(" ") for line in os.fsdecode(listed).splitlines()):
            if wanted.startswith(f"{name}/") or name.startswith(f"{wanted}/"):
                raise UsageError(
                    f"git cannot have both the branches {wanted} and {name}. Choose another with --branch."
                )
            if name == wanted and place and (worktree or Path(place) != self.top):
                raise UsageError(f"The branch {name} is checked out in {place}. Choose another with --branch.")

    def files(self) -> list[str]:
        """Every path that git knows of or could be told of, with an ignored folder as one."""
        return list_files(self.top, "--cached").names + list_files(self.top, "--ignored", "--directory").names


def is_copy_with_run(top: Path, run: str, folder: Path) -> bool:
    """Whether `folder` is in another repository than `top`, and one that has the run's refs."""
    here = work_tree_top(folder)
    if here is None or here == top or not Git(here).attempt("for-each-ref", f"refs/ralph/{run}").stdout:
        return False
    return Layout.find(here).common != Layout.find(top).common
