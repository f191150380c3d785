"""What one branch holds and another lacks, where earlier merges made commits of their own.

Those name the commit that they came from in a trailer. So the record of a merge follows a rebase or a reset.
"""

import os
import re
from dataclasses import dataclass

from ralph.workspace.project.repository import Repository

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
    """What the two have in common, for a three-way merge."""
    commits: list[Logged]
    """Along first parents, the oldest first."""


def trailer(run: str, tip: str = "") -> str:
    """Only the last commit of a merge names the `tip` that it brings."""
    return f"{_TRAILER}: {run} {tip}".rstrip()


def unmerged(repo: Repository, tip: str, onto: str) -> Unmerged:
    line = _log(repo, "--first-parent", "--reverse", tip, *([f"^{onto}"] if onto else []))
    base = merge_base(repo, onto, tip)
    if not (line and onto):
        return Unmerged(base, line)
    since = [f"^{line[0].parent}"] if line[0].parent else []
    places = {commit.id: place for place, commit in enumerate(line, 1)}
    merges = [
        (places[brought], commit.id)
        for commit in _log(repo, "--basic-regexp", f"--grep=^{_TRAILER}: ", onto, *since)
        if (brought := commit.trailer(_TRAILER).rpartition(" ")[2]) in places
    ]
    if not merges:
        return Unmerged(base, line)
    place, landed = max(merges)
    return Unmerged(base if repo.descends(base, landed) else line[place - 1].id, line[place:])


def count_new(repo: Repository, onto: str, tip: str) -> int:
    """The commits of `onto` that `tip` lacks, and that no merge of ralph's made."""
    others = ("--basic-regexp", "--invert-grep", f"--grep=^{_TRAILER}: ")
    return int(repo.git("rev-list", "--count", *others, onto, f"^{tip}", "--")) if onto else 0


def merge_base(repo: Repository, one: str, other: str) -> str:
    return repo.git.attempt("merge-base", one, other).stdout.decode().strip() if one and other else ""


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
