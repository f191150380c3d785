"""What one branch holds and another lacks, where earlier merges made commits of their own.

Those name the commit that they came from in a trailer. So the record of a merge follows a rebase or a reset.
"""

import os
import re
from dataclasses import dataclass

from ralph.workspace.project.repository import Repository
from ralph.workspace.project.three_way import merge

_TRAILER = "Ralph-Merged"
_FIELDS = "--format=%H%n%P%n%an%n%ae%n%aI%n%cn%n%B"


@dataclass(frozen=True)
class Author:
    name: str
    email: str
    date: str


@dataclass(frozen=True)
class Logged:
    id: str
    parents: list[str]
    author: Author
    committer: str
    message: str

    @property
    def parent(self) -> str:
        return self.parents[0] if self.parents else ""

    def trailer(self, key: str) -> str:
        return "".join(re.findall(f"^{key}: (.*)", self.message, re.M)[-1:])


@dataclass(frozen=True)
class Unmerged:
    base: str
    """The commit or tree from which the rest is the branch's own, for a three-way merge."""
    commits: list[Logged]
    """Along first parents, the oldest first."""


def trailer(run: str, tip: str = "") -> str:
    """Only the last commit of a merge names the `tip` that it brings."""
    return f"{_TRAILER}: {run} {tip}".rstrip()


def unmerged(repo: Repository, tip: str, onto: str, start: str) -> Unmerged:
    """What came up to the commit `start` is not the branch's own, even if `onto` lacks it, as after an amend."""
    start = start if start and repo.descends(tip, start) else ""
    line = _log(repo, "--first-parent", "--reverse", tip, *(f"^{commit}" for commit in (onto, start) if commit))
    shared = repo.merge_base(onto, tip)
    if not (line and onto):
        return Unmerged(shared, line)
    since = [f"^{line[0].parent}"] if line[0].parent else []
    places = {commit.id: place for place, commit in enumerate(line, 1)}
    merged = [
        places[brought]
        for commit in _log(repo, "--basic-regexp", f"--grep=^{_TRAILER}: ", onto, *since)
        if (brought := commit.trailer(_TRAILER).rpartition(" ")[2]) in places
    ]
    place = max(merged, default=0)
    return Unmerged(_both(repo, shared, line[place - 1].id if place else start), line[place:])


def _both(repo: Repository, shared: str, settled: str) -> str:
    """A base with the changes of both commits, so that neither's come again. Where they conflict, `shared` counts."""
    if not settled or (shared and repo.descends(shared, settled)):
        return shared
    if not shared or repo.descends(settled, shared):
        return settled
    found = merge(repo, repo.merge_base(shared, settled), shared, settled)
    return repo.commits.tree_with(found.tree, repo.commits.items(shared, found.conflicts))


def count_new(repo: Repository, onto: str, tip: str) -> int:
    """The commits of `onto` that `tip` lacks, and that no merge of ralph's made."""
    others = ("--basic-regexp", "--invert-grep", f"--grep=^{_TRAILER}: ")
    return int(repo.git("rev-list", "--count", *others, onto, f"^{tip}", "--")) if onto else 0


def _log(repo: Repository, *args: str) -> list[Logged]:
    listed = repo.git("log", "-z", "--no-show-signature", "--encoding=UTF-8", _FIELDS, *args, "--")
    found = []
    for entry in listed.split(b"\0")[:-1]:
        *fields, message = entry.split(b"\n", 6)
        commit, parents, name, email, date, committer = map(os.fsdecode, fields)
        found.append(
            Logged(commit, parents.split(), Author(name, email, date), committer, message.decode(errors="replace"))
        )
    return found
