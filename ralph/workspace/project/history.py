"""Whose commits came onto the branch during a round, and what the round's start looks like with other people's added.

A commit is the run's own only with proof: ralph's trailer, or the agent's mark.
"""

from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from ralph.workspace.project.agent_mark import AgentMark
from ralph.workspace.project.branch import Branch

_LATEST_MOVES = 500


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    message: str
    own: bool

    @property
    def parent(self) -> str:
        return self.parents[0] if self.parents else ""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


@dataclass(frozen=True)
class Others:
    """What other people's commits brought to the branch."""

    base: str
    """The round's start with their changes, and without the agent's."""
    commits: list[Commit] = field(default_factory=list)
    committed_here: set[str] = field(default_factory=set)
    """The paths that the user committed from this work tree."""
    only_merged: bool = False
    """Nobody but the run put a commit on the branch itself."""
    conflicted: bool = False
    """In some file, `base` holds the agent's work too, since the two cannot be told apart."""


class History:
    def __init__(self, branch: Branch, origin: str) -> None:
        """`origin` is the branch that the run started from."""
        self._branch, self._repo, self._origin = branch, branch.repo, origin
        self.agent_mark = AgentMark(self._repo.private, branch.run)
        self._found: dict[tuple[str, str], Others] = {}

    def others(self, start: str, head: str) -> Others:
        if start == head:
            return Others(start)
        if (start, head) not in self._found:
            self._found = {(start, head): self._others(start, head)}
        return self._found[start, head]

    def since(self, start: str, head: str, *more_heads: str) -> list[Commit]:
        """Parents come first. What the starting branch holds is not the run's to take back, whoever wrote it."""
        if head in ("", start):
            return []
        span = [head, *more_heads, *([f"^{start}"] if start else [])]
        upstream = [f"^refs/{place}/{self._origin}" for place in ("heads", "remotes/origin")]
        if self._origin in ("", self._branch.name):
            upstream = []
        unmerged = set(self._repo.git("rev-list", "--ignore-missing", *span, *upstream, "--").decode().split())
        found = []
        for entry in self._log("--topo-order", "--reverse", "--format=%ct %H %P%n%cn%n%B", *span):
            ids, committer, message = entry.split("\n", 2)
            time, commit, *parents = ids.split()
            marked = f"\nRalph-Run: {self._branch.run}\n" in message or self.agent_mark.is_on(committer, int(time))
            found.append(Commit(commit, parents, message, marked and commit in unmerged))
        return found

    def merged(self, start: str, head: str) -> list[str]:
        """The newest commits since `start` that are not the run's."""
        return _tips({commit.id: commit for commit in self.since(start, head) if not commit.own})

    def last_moved_by_user(self) -> bool:
        return any(by_user for _, by_user in self._moves()[:1])

    def _others(self, begun: str, head: str) -> Others:
        start, moves = begun, self._moves()
        made_here = [commit for commit, by_user in moves if by_user]
        if not self._repo.descends(head, start):  # the user rewrote the branch, which is their right
            self._branch.keep(start, "rounds")
            start = next((commit for commit in made_here if self._repo.descends(head, commit)), head)
        # The agent may have amended or rebased a commit of the user's, and so put its own mark on it.
        recent = pairwise(takewhile(lambda move: move[0] != start, moves if start else []))
        built_on = [commit for (_, by_user), (commit, users) in recent if users and not by_user]
        new = self.since(start, head, *(commit for commit in built_on if self._repo.descends(commit, start)))
        theirs, independent = [commit for commit in new if not commit.own], _independent(new)
        base, conflicted = start, False
        for tip in _tips(independent):
            fork = self._repo.merge_base(base, tip)
            joined = next((commit.id for commit in new if tip in commit.parents), tip)
            base, clean = (tip, True) if fork == base else self._apply(fork, tip, base, joined)
            conflicted |= not clean
        for commit in theirs:
            if commit.id not in independent:
                base, clean = self._apply(commit.parent, commit.id, base, commit.id)
                conflicted |= not clean
        if base not in (start, head):
            self._branch.keep(base, "others")
        line = _first_parents(new, head)
        steps = [(begun, start), *((commit.parent, commit.id) for commit in theirs if commit.id in made_here)]
        committed_here = {path for old, new in steps for path in self._repo.commits.differing(old, new)}
        only_merged = start == begun and all(commit.own for commit in line)
        return Others(base, theirs, committed_here, only_merged, conflicted)

    def _apply(self, old: str, new: str, onto: str, resolved: str) -> tuple[str, bool]:
        """`onto` with the changes from `old` to `new`, and whether they fit. A file in conflict is as in `resolved`."""
        commits = self._repo.commits
        changes = commits.differing(old, new)
        held = commits.items(onto, changes)
        merged = {path: commits.apply(*change, held[path]) for path, change in changes.items()}
        conflicts = commits.items(resolved, [path for path, item in merged.items() if item is None])
        tree = commits.tree_with(onto, {path: item or "" for path, item in merged.items()} | conflicts)
        message = self._branch.message("the start of a round, with other people's work")
        return commits.create(tree, onto, message, [new]), not conflicts

    def _moves(self) -> list[tuple[str, bool]]:
        """Where HEAD has been, the latest first, and whether the user put it there. Empty without a reflog."""
        found = []
        for entry in self._log("-g", f"-n{_LATEST_MOVES}", "--date=unix", "--format=%H%n%gd%n%gn%n%gs", "HEAD"):
            commit, when, who, why = entry.split("\n", 3)
            time = int(when.removeprefix("HEAD@{").removesuffix("}"))
            found.append((commit, not (why.startswith("ralph") or self.agent_mark.is_on(who, time))))
        return found

    def _log(self, *args: str) -> list[str]:
        listed = self._repo.git.attempt("log", "-z", "--no-show-signature", "--encoding=UTF-8", *args, "--").stdout
        return listed.decode(errors="replace").split("\0")[:-1]


def _independent(new: list[Commit]) -> dict[str, Commit]:
    """Other people's commits that have none of the run's among their ancestors."""
    found: dict[str, Commit] = {}
    dependent: set[str] = set()
    for commit in new:
        if commit.own or not dependent.isdisjoint(commit.parents):
            dependent.add(commit.id)
        else:
            found[commit.id] = commit
    return found


def _tips(commits: dict[str, Commit]) -> list[str]:
    parents = {parent for commit in commits.values() for parent in commit.parents}
    return [commit for commit in commits if commit not in parents]


def _first_parents(new: list[Commit], head: str) -> list[Commit]:
    line = []
    for commit in reversed(new):
        if commit.id == head:
            line.append(commit)
            head = commit.parent
    return line
