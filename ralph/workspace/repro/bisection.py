"""The first commit at which a command fails.

`git bisect` chooses the commits, in a private clone. ralph runs each step itself, so that each has a fresh copy and a
time limit of its own.
"""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ralph.errors import RalphError, UsageError
from ralph.protocol import Context
from ralph.search.history import commit_text
from ralph.system.git import Git
from ralph.system.process import CANNOT_RUN, Finished
from ralph.system.secrets import is_key_file
from ralph.system.text import count, one_line
from ralph.workspace.copies import temporary_folder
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
        problem = ""
        for kept, needed in self._files_of_today():
            run_at = self._runs(kept, needed)
            if run_at(head).ok:
                return self._uncommitted(head)
            if run_at(good).ok:
                return self._search(run_at, good, head)
            problem = f"{ending(run_at(good))}{last_line(run_at(good))}"
        raise RalphError(
            f"{command} does not pass at --good {good[:12]} either (it {problem}). "
            "Give an older commit at which it passes, or leave --good out."
        )

    def _files_of_today(self) -> Iterator[tuple[set[Path], set[Path]]]:
        """The files to keep as on disk at every commit, and those to supply where a commit lacks them.

        First all checks are kept. Since newer tests may need newer features, then only those that the command names.
        """
        checks, top = self._scratch.checks, self._scratch.top
        named = checks.named
        recipes = {*named.make, *named.npm}
        needed = {path for path in (*named.runs, *named.arguments, *recipes) if path.is_relative_to(top)}
        tracked, uncommitted = self._paths("ls-files", "-z"), self._changed()
        every = {path for path in tracked if checks.kind(path)}
        fewer = every & (needed | uncommitted)
        yield every | (recipes & tracked), needed
        if fewer != every or recipes:
            yield fewer | (recipes & uncommitted), needed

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
        start = f"{quoted(self._command)} passes at {good[:12]} and fails at HEAD."
        if len(suspects) > 1:
            shown = suspects[:_MOST_SUSPECTS]
            texts = [self._text(self._git, commit, _BUDGET // len(shown)) for commit in shown]
            many = count(len(suspects), "commit")
            return f"{start} It cannot run at some commits, so the first bad one is among {many}:\n\n" + "\n".join(
                texts
            )
        first = run_at(suspects[0])
        if first.code != usual:
            start += f" At the commit below it {ending(first)}, unlike at HEAD, so that may be another problem."
        return f"{start} git bisect names the first bad commit:\n\n{self._text(self._git, suspects[0], _BUDGET)}"

    def _uncommitted(self, head: str) -> str:
        """They are committed in a private clone, and then shown as any commit is."""
        top, changed = self._scratch.top, self._changed()
        if not changed or self._scratch.run(self._ctx, self._command).ok:
            return (
                f"{quoted(self._command)} passes in a fresh checkout of HEAD ({head[:12]}), so no commit is to blame. "
                "It may be flaky, or depend on a stale build product."
            )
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
        return (
            f"{quoted(self._command)} passes at HEAD ({head[:12]}), so no commit is to blame. "
            f"It fails only with the uncommitted changes:\n\n{diffs}"
        )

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
