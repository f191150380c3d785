"""Conflict markers that somebody committed with a merge."""

import os
from collections.abc import Collection, Sequence

from ralph.workspace.project.repository import Repository
from ralph.workspace.project.unmerged import Logged


def left_by_merges(repo: Repository, commits: Sequence[Logged], start: str, result: str) -> list[str]:
    """Only in files that one of the merges among `commits` combined, since a test's data may hold markers too."""
    combined: set[str] = set()
    for commit in (commit for commit in commits if len(commit.parents) > 1):
        combined |= set.intersection(*(set(repo.commits.differing(one, commit.id)) for one in commit.parents))
    return sorted(_marked(repo, result, combined) - _marked(repo, start, combined))


def _marked(repo: Repository, tree: str, paths: Collection[str]) -> set[str]:
    if not paths:
        return set()
    found = repo.git.attempt("grep", "-lzIE", "--no-color", "^(<{7}|>{7}) ", tree, "--", *paths).stdout
    return {name.removeprefix(f"{tree}:") for name in os.fsdecode(found).split("\0")[:-1]}
