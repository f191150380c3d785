"""The first commit at which a command fails.

`git bisect` chooses the commits, in a private clone. ralph runs each step itself, so that each has a fresh copy and a
time limit of its own.
"""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path

from ralph.errors import RalphError, UsageError
from ralph.protocol import Context
from ralph.search.history import commit_text
from ralph.system.git import Git
from ralph.system.globs import is_cache
from ralph.system.process import CANNOT_RUN, Finished
from ralph.system.secrets import is_key_file
from ralph.system.text import one_line
from ralph.workspace.copies import is_installed, temporary_folder
from ralph.workspace.repro.scratch import Revision, Scratch, clone, project_top
from ralph.workspace.repro.wording import ending, last_line, quoted

_BUDGET = 5500
_UNTESTABLE = (125, *CANNOT_RUN)
_MOST_SUSPECTS = 4


def check_good(cwd: Path, revision: str) -> str:
    """The full id of `--good`, or a `UsageError`."""
    git, shown = Git(project_top(cwd.resolve())), one_line(revision, 80)
    if not os.path.lexists(git.cwd / ".git"):
        raise UsageError(f"--good needs a git repository, and {cwd} is not part of one. Leave --good out.")
    head = git.attempt("rev-parse", "--verify", "--quiet", "HEAD")
    if head.returncode:
        why = one_line(head.stderr.decode(errors="replace"), 200) or "it has no commits"
        raise UsageError(f"--good cannot be used in {git.cwd}: {why}. Leave --good out.")
    named = _id(git, revision)
    if not (good := named.isalnum() and _id(git, f"{named}^{{commit}}")):
        raise UsageError(f"--good `{shown}` is no commit in {git.cwd}. Give a commit, tag or branch from `git log`.")
    if git.attempt("merge-base", "--is-ancestor", good, "HEAD").returncode:
        raise UsageError(f"--good `{shown}` is not an ancestor of HEAD. Give an earlier commit from `git log`.")
    return good


class Bisection:
    def __init__(self, ctx: Context, scratch: Scratch, command: str, allowed: Callable[[Path], bool]) -> None:
        self._ctx, self._scratch, self._command, self._allowed = ctx, scratch, command, allowed
        self._git = Git(scratch.top)

    def report(self, good: str) -> str:
        good, head, command = check_good(self._scratch.cwd, good), _id(self._git, "HEAD"), quoted(self._command)
        start = f"{command} passes at {good[:12]} and fails at HEAD."
        every, fewer, needed = self._files_of_today()
        run_at = self._runs(every, needed)
        if run_at(head).ok:
            return self._uncommitted(head, self._changed())
        if (failure := run_at(good)).ok:
            return f"{start} {self._search(run_at, good, head)}"
        run_at = self._runs(fewer, needed)
        if fewer != every and run_at(good).ok and not run_at(head).ok:
            note = (
                "Not all of today's checks pass there, so each commit ran its own, except those that the command names."
            )
            return f"{start} {note} {self._search(run_at, good, head)}"
        new = self._new_files() - needed
        if new and self._scratch.run(self._ctx, self._command, at=Revision(head, every, needed, new)).ok:
            return self._uncommitted(head, self._changed() | new)
        raise RalphError(
            f"{command} does not pass at --good {good[:12]} either (it {ending(failure)}{last_line(failure)}). "
            "Give an older commit at which it passes, or leave --good out."
        )

    def _files_of_today(self) -> tuple[set[Path], set[Path], set[Path]]:
        """Two choices of tracked files to keep as on disk at every commit, and the files to supply if missing.

        The first is all checks. Newer tests may need newer features, so the second is the named and uncommitted ones.
        """
        checks, top = self._scratch.checks, self._scratch.top
        named = checks.named
        recipes = {*named.make, *named.npm}
        needed = {path for path in (*named.runs, *named.arguments, *recipes) if path.is_relative_to(top)}
        tracked, uncommitted = self._paths("ls-files", "-z"), self._changed()
        every = {path for path in tracked if checks.kind(path)}
        fewer = every & (needed | uncommitted) | recipes & uncommitted
        return every | recipes & tracked, fewer, needed

    def _new_files(self) -> set[Path]:
        """The untracked ones, but for checks and what is installed."""
        found = self._paths("ls-files", "-z", "--others", "--exclude-standard")

        @functools.cache
        def is_apart(folder: Path) -> bool:
            return self._scratch.top in folder.parents and (is_installed(folder) or is_cache(folder.name))

        files = (path for path in found if path.is_file() and not any(map(is_apart, path.parents)))
        return {path for path in files if not self._scratch.checks.kind(path)}

    def _search(self, run_at: Callable[[str], Finished], good: str, head: str) -> str:
        usual = run_at(head).code
        with temporary_folder() as folder:
            git = clone(self._scratch.top, folder / "bisect.git")
            said = git.attempt("bisect", "start", "--no-checkout", head, good, "--")
            while not said.returncode and len(_suspects(git)) > 1:
                done = run_at(commit := _id(git, "BISECT_HEAD"))
                is_untestable = done.code in _UNTESTABLE and done.code != usual
                said = git.attempt("bisect", "good" if done.ok else "skip" if is_untestable else "bad", commit)
            suspects = _suspects(git)
        if not suspects or (said.returncode and len(suspects) == 1):
            raise RalphError(f"git bisect failed: {one_line(said.stderr.decode(errors='replace'), 300)}.")
        if len(suspects) > 1:
            shown = suspects[:_MOST_SUSPECTS]
            texts = "\n".join(self._text(self._git, commit, _BUDGET // len(shown)) for commit in shown)
            return f"It cannot run at some commits, so the first bad one is among {len(suspects)} commits:\n\n{texts}"
        found = f"git bisect names the first bad commit:\n\n{self._text(self._git, suspects[0], _BUDGET)}"
        if (first := run_at(suspects[0])).code != usual:
            return f"At the commit below it {ending(first)}, unlike at HEAD, which may be another problem. {found}"
        return found

    def _uncommitted(self, head: str, changed: set[Path]) -> str:
        """They are committed in a private clone, and then shown as any commit is."""
        top = self._scratch.top
        start = f"{quoted(self._command)} passes at HEAD ({head[:12]}), so no commit is to blame."
        if not changed or self._scratch.run(self._ctx, self._command).ok:
            return f"{start} It is flaky, or the problem is gone."
        with temporary_folder() as folder:
            private = clone(top, folder / "changes.git")
            who = {f"GIT_{role}_{key}": "uncommitted" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
            git = Git(top, {"GIT_DIR": str(private.cwd), "GIT_WORK_TREE": ".", **who})
            git("read-tree", head)
            names = b"".join(os.fsencode(path.relative_to(top)) + b"\0" for path in changed if not path.is_dir())
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)
            commit = git("commit-tree", git("write-tree").decode().strip(), "-p", head, "-m", "Uncommitted changes")
            text = self._text(git, commit.decode().strip(), _BUDGET)
        diffs = re.sub(r"\A.*?Uncommitted changes\s*", "", text, count=1, flags=re.S)
        return f"{start} It fails only with the uncommitted changes:\n\n{diffs}"

    def _text(self, git: Git, commit: str, budget: int) -> str:
        def is_shown(name: str) -> bool:
            return self._allowed(self._scratch.top / name) and not is_key_file(self._scratch.top / name)

        return commit_text(git, commit, is_shown, budget)

    def _runs(self, kept: set[Path], needed: set[Path]) -> Callable[[str], Finished]:
        """The command's result at a commit, found once."""
        return functools.cache(lambda at: self._scratch.run(self._ctx, self._command, at=Revision(at, kept, needed)))

    def _changed(self) -> set[Path]:
        """`git diff` might refresh the user's index, and `git status` does not."""
        said = self._git("-c", "core.fsmonitor=false", "status", "--porcelain", "-z", "--no-renames", "-uno")
        return {self._scratch.top / entry[3:] for entry in os.fsdecode(said).split("\0")[:-1]}

    def _paths(self, *command: str) -> set[Path]:
        return {self._scratch.top / name for name in os.fsdecode(self._git(*command)).split("\0")[:-1]}


def _id(git: Git, revision: str) -> str:
    return git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", revision).stdout.decode().strip()


def _suspects(git: Git) -> list[str]:
    """Newest first."""
    return git("rev-list", "refs/bisect/bad", "--not", "--glob=refs/bisect/good-*").decode().split()
