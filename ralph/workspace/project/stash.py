"""The user's stash. Every work tree shares it, and an agent's `git stash pop` may well take an entry of theirs."""

from collections.abc import Iterator

from ralph.workspace.project.branch import Branch

_HELD, _GONE = "stash", "dropped-stash"


def hold_stash(branch: Branch) -> None:
    """Keep its entries from `git gc` while the run is live."""
    for commit in _entries(branch):
        branch.keep(commit, _HELD)


def release_stash(branch: Branch) -> Iterator[str]:
    """A warning for each entry that has gone. Those stay held, since the user may not have meant it."""
    pattern = f"refs/ralph/{branch.run}/{_HELD}-*"
    held = branch.repo.git("for-each-ref", "--format=%(refname) %(objectname) %(subject)", pattern)
    there = _entries(branch) if held else []
    for ref, commit, subject in (line.decode(errors="replace").split(" ", 2) for line in held.splitlines()):
        if commit not in there:
            yield (
                f"Your stash entry “{subject}” was popped or dropped during the run. If that was not you: "
                f"git stash store {branch.keep(commit, _GONE)}"
            )
        branch.repo.change("update-ref", "-d", ref)


def _entries(branch: Branch) -> list[str]:
    return branch.repo.git.attempt("rev-list", "--walk-reflogs", "refs/stash", "--").stdout.decode().split()
