"""A temporary linked work tree, in which a merge's commits are made as the user's own: hooks, identity and signing."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ralph.errors import RalphError, UsageError
from ralph.system.git import Git, GitError
from ralph.system.process import Finished, run_command
from ralph.system.text import one_line
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.unmerged import Author

_NAME, _DIGITS = "ralph-merge-", 12
_NO_MONITOR = ("-c", "core.fsmonitor=false")  # it would start a daemon for this tree


class HookError(RalphError):
    def __init__(self, hook: Path, done: Finished) -> None:
        super().__init__(hook.name)
        self.hook, self.done = hook, done


def require_identity(git: Git) -> None:
    for who in ("AUTHOR", "COMMITTER"):
        if git.attempt("var", f"GIT_{who}_IDENT", env=_identity(None)).returncode:
            raise UsageError(
                "The merge commits under your name, but git does not know who you are. Set it: "
                'git config user.name "Your Name" && git config user.email you@example.com'
            )


def forget_merge_trees(layout: Layout) -> None:
    """`git worktree prune` would also forget those of the user's that are on a disk which is not mounted."""
    for folder in layout.common.glob(f"worktrees/{_NAME}{'[0-9a-f]' * _DIGITS}"):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def merge_tree(main: Repository, top: Path, start: str, tree: str) -> Iterator["MergeTree"]:
    """At `top`, in a temporary folder, with the files of `tree`. Its first commit follows `start`."""
    named = top.with_name(_NAME + os.urandom(_DIGITS // 2).hex())  # git's record of it takes this name
    top.parent.mkdir(parents=True, exist_ok=True)
    head = start or main.commits.create(main.commits.tree(""), "", "nothing yet")
    try:
        main.change("worktree", "add", "--quiet", "--no-checkout", "--detach", str(named), head)
        main.change("worktree", "move", str(named), str(top))
        made = MergeTree(main, Repository(Layout.find(top), main.private, main.lock), start)
        made.check_out(tree)
        yield made
    finally:
        forget_merge_trees(main.layout)


class MergeTree:
    def __init__(self, main: Repository, repo: Repository, start: str) -> None:
        self._main, self.repo, self.tip = main, repo, start
        self._given = repo.commits.tree(start)
        self._signs = main.git.users_setting("commit.gpgSign", "bool") == "true"

    def check_out(self, tree: str) -> None:
        self.repo.change(*_NO_MONITOR, "read-tree", "-u", "--reset", "--no-recurse-submodules", tree)

    def commit(
        self, tree: str, message: str, author: Author | None, hooks: Mapping[str, str | None] | None, timeout: float
    ) -> str:
        """Returns the message as the hooks left it. What they changed in an earlier commit stays.

        `hooks` is their environment, or None to skip them.
        """
        commits, identity = self.repo.commits, _identity(author)
        changes = {path: item for path, (_, item) in commits.differing(self._given, tree).items()}
        self._given, tree = tree, commits.tree_with(self.tip, changes)
        if hooks is not None and self._hooks:
            self.check_out(tree)
            index = str(self.repo.layout.git_dir / "index")
            env = {**hooks, **identity, "GIT_INDEX_FILE": index, "GIT_EDITOR": ":"}
            borrowed = self._names("ls-files", "--others", "--exclude-standard")
            message = self._run_hooks(self._hooks, message, env, timeout)
            self.repo.set_index(dict.fromkeys(borrowed, ""))  # a hook may have run `git add -A`
            tree = self.repo.git(*_NO_MONITOR, "write-tree", "--missing-ok").decode().strip()
        options = [*(["-S"] if self._signs else []), *(["-p", self.tip] if self.tip else [])]
        command = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree", *options, tree)
        done = self._main.git.attempt(*command, stdin=message.encode(errors="replace"), env=identity)
        if done.returncode:
            advice = " Unlock your signing key, as with ssh-add, and merge again." if self._signs else ""
            said = one_line(done.stderr.decode(errors="replace"), 400)
            raise GitError(f"git cannot make the commit, so nothing was changed: {said.rstrip('.')}.{advice}")
        self.tip = done.stdout.decode().strip()
        self.repo.move({"HEAD": self.tip})
        return message

    def edited(self) -> set[str]:
        """The tracked files that differ from what was checked out."""
        return self._names("diff", "--name-only", "--ignore-submodules")

    def _names(self, *command: str) -> set[str]:
        return {name.rstrip("/") for name in os.fsdecode(self.repo.git(*_NO_MONITOR, *command, "-z")).split("\0")[:-1]}

    @cached_property
    def _hooks(self) -> dict[str, Path]:
        """Not `post-commit`, which may push, or tell others of a commit that never lands."""
        names = ("pre-commit", "prepare-commit-msg", "commit-msg")
        return {name: hook for name in names if (hook := self._main.git.hook(name))}

    def _run_hooks(self, hooks: Mapping[str, Path], message: str, env: Mapping[str, str | None], timeout: float) -> str:
        file = self.repo.layout.git_dir / "COMMIT_EDITMSG"
        file.write_bytes(message.encode(errors="replace"))
        arguments = {"pre-commit": [], "prepare-commit-msg": [str(file), "message"], "commit-msg": [str(file)]}

        def run(name: str) -> Finished:
            command = [str(hooks[name]), *arguments[name]]
            return run_command(command, cwd=self.repo.layout.top, env=env, timeout=timeout, merge=True)

        for name, hook in hooks.items():
            done = run(name)
            if not done.ok and name == "pre-commit" and self._stage_edits():  # as a formatter does
                done = run(name)
            if not done.ok:
                raise HookError(hook, done)
        return file.read_bytes().decode(errors="replace").strip() + "\n"

    def _stage_edits(self) -> bool:
        if is_edited := bool(self.edited()):
            self.repo.change(*_NO_MONITOR, "add", "--update")
        return is_edited


def _identity(author: Author | None) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if name.startswith(("GIT_AUTHOR_", "GIT_COMMITTER_"))}
    if author is None:
        return own
    return own | {"GIT_AUTHOR_NAME": author.name, "GIT_AUTHOR_EMAIL": author.email, "GIT_AUTHOR_DATE": author.date}
