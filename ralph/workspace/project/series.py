"""Splitting a merged result into a series of commits, one for each owner of the steps that led to it.

The series is built backwards from the result, by taking one step off after another. So it ends in exactly that result,
and a step that was undone later leaves no trace: there is nothing of it to take off.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from ralph.workspace.project.repository import Repository
from ralph.workspace.project.three_way import merge

T = TypeVar("T")


@dataclass(frozen=True)
class Step(Generic[T]):
    """From one commit to another."""

    before: str
    after: str
    owner: T | None
    """None for one that gets no commit, such as a merge or a revert."""


@dataclass(frozen=True)
class Part(Generic[T]):
    owner: T
    tree: str


def without(repo: Repository, commit: str, paths: Collection[str]) -> str:
    """Its tree, lacking those files."""
    held = repo.commits.items(commit, paths)
    return repo.commits.tree_with(commit, {path: "" for path, item in held.items() if item})


def split(repo: Repository, start: str, result: str, steps: Sequence[Step[T]], last: Collection[str]) -> list[Part[T]]:
    """From the tree `start` to the tree `result`. Changes to the files of `last`, or of no owner, come at the end."""
    commits = repo.commits
    spans = [Step(without(repo, s.before, last), without(repo, s.after, last), s.owner) for s in _joined(steps)]
    first_changed: dict[str, int] = {}
    for index, span in reversed(list(enumerate(spans))):
        first_changed |= dict.fromkeys(commits.differing(span.before, span.after), index)
    parts: list[Part[T]] = []
    tree = result
    for index, span in reversed(list(enumerate(spans))):
        if set(commits.differing(start, tree)) <= set(last):  # the earlier steps got there by another way
            break
        shared = {path for path, first in first_changed.items() if first < index}
        if (earlier := _taken_off(repo, tree, span, start, shared)) != tree and span.owner is not None:
            parts.insert(0, Part(span.owner, tree))
        tree = earlier
    ownerless = commits.items(start, commits.differing(start, tree).keys() - first_changed.keys())
    unchanged = commits.items(start, first_changed.keys() - commits.differing(start, result).keys())
    ownerless |= {path: item for path, item in unchanged.items() if item}  # `start` may have that step's work already
    parts[:-1] = [replace(part, tree=commits.tree_with(part.tree, ownerless)) for part in parts[:-1]]
    parts = _one_for_each_owner(repo, parts)
    trees = [start, *(part.tree for part in parts)]
    return [part for part, before in zip(parts, trees, strict=False) if part.tree != before]


def _joined(steps: Sequence[Step[T]]) -> list[Step[T]]:
    spans: list[Step[T]] = []
    for step in steps:
        if spans and (spans[-1].after, spans[-1].owner) == (step.before, step.owner):
            spans[-1] = replace(spans[-1], after=step.after)
        elif step.owner is not None:
            spans.append(step)
    return spans


def _taken_off(repo: Repository, tree: str, step: Step[T], start: str, shared: Collection[str]) -> str:
    """A file from which it cannot be taken cleanly counts as the work of the first step that changed it."""
    commits, back = repo.commits, merge(repo, step.after, tree, step.before)
    if not back.conflicts:
        return back.tree
    added = [path for path, (old, _) in commits.differing(tree, back.tree).items() if not old]
    made_up = {path: "" for path, item in commits.items(step.before, added).items() if not item}
    kept = commits.items(tree, [path for path in back.conflicts if path in shared])
    return commits.tree_with(back.tree, made_up | commits.items(start, back.conflicts) | kept)


def _one_for_each_owner(repo: Repository, parts: Sequence[Part[T]]) -> list[Part[T]]:
    """A later part joins its owner's earlier one, unless it conflicts with a part between them."""
    found: list[Part[T]] = []
    for part in parts:
        first = max((index for index, earlier in enumerate(found) if earlier.owner == part.owner), default=len(found))
        moved = [merge(repo, found[-1].tree, earlier.tree, part.tree) for earlier in found[first:]]
        if moved and not any(one.conflicts for one in moved):
            found[first:] = [replace(old, tree=new.tree) for old, new in zip(found[first:], moved, strict=True)]
        else:
            found.append(part)
    return found
