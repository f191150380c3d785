"""Git's own three-way merge, with renames and the user's merge drivers, away from every work tree and index."""

import os
from dataclasses import dataclass
from pathlib import Path

from ralph.system.git import GitError
from ralph.system.text import one_line
from ralph.workspace.copies import temporary_folder
from ralph.workspace.project.commits import PLAIN_INDEX, listed
from ralph.workspace.project.repository import Repository


@dataclass(frozen=True)
class Merged:
    tree: str
    conflicts: list[str]
    """In `tree`, these paths are as a merge leaves them on disk: with conflict markers, where they are text."""


def merge(repo: Repository, base: str, ours: str, theirs: str, labels: tuple[str, str] = ("ours", "theirs")) -> Merged:
    """The commit `ours`, with the changes from the commit `base` to the commit `theirs`. All are given by id."""
    old, here, there = map(repo.commits.tree, (base, ours, theirs))
    if here == old or there in (old, here):
        return Merged(there if here == old else here, [])
    # `git merge-tree` can do this only from git 2.40 on.
    with temporary_folder() as folder:
        files = Path(folder, "files")
        files.mkdir()
        env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(files)}
        env |= {f"GITHEAD_{commit}": label for commit, label in zip((ours, theirs), labels, strict=True)}
        there_only = ("-C", str(files), *PLAIN_INDEX)
        repo.git(*there_only, "read-tree", ours, env=env)
        done = repo.git.attempt(*there_only, "merge-recursive", base, "--", ours, theirs, env=env)
        conflicts = []
        if done.returncode:
            unmerged = os.fsdecode(repo.git(*there_only, "ls-files", "--unmerged", "-z", env=env)).split("\0")[:-1]
            if not (conflicts := sorted({entry.split("\t", 1)[1] for entry in unmerged})):
                raise GitError(
                    f"git cannot merge: {one_line((done.stderr or done.stdout).decode(errors='replace'), 400)}"
                )
            repo.git(*there_only, "update-index", "--force-remove", "-z", "--stdin", stdin=listed(conflicts), env=env)
            repo.git(*there_only, "add", "--force", "--ignore-removal", ".", env=env)
        return Merged(repo.git(*there_only, "write-tree", "--missing-ok", env=env).decode().strip(), conflicts)
