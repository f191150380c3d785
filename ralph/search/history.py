"""The look `history`: the commits that touched the context's files."""

import functools
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ralph.looks import Look, Passage, Seen
from ralph.search.commit_diffs import Focus, Shown, cut, shares, show
from ralph.search.commits import SECONDS, Repository, opened
from ralph.search.files import TOOLING
from ralph.search.index import ContextIndex
from ralph.search.structure import size
from ralph.system.git import Git, GitError, work_tree_top
from ralph.system.secrets import is_key_file
from ralph.system.text import count, one_line

_REVISION = re.compile(r"(?:commit[: ])?((?:[0-9a-fA-F]{6,64}|HEAD)(?:[~^]\d*)*)")
_MOST_COMMITS = 30
_LEAST_COMMIT = 1200
_MOST_PATHS = 200


class _Scope:
    """The paths of one repository that the context allows."""

    def __init__(self, top: Path, files: list[Path], folders: Sequence[Path]) -> None:
        self.top = top
        self.files = {str(file.relative_to(top)) for file in files}
        self._holders = {folder for file in files for folder in file.parents}
        self._folders = [folder for folder in folders if folder.is_relative_to(top) or top.is_relative_to(folder)]
        self.covers = functools.cache(self._covers)

    def allows(self, repository: Repository, name: str) -> bool:
        return self.covers(name) and (name in self.files or not repository.ignores(name))

    def _covers(self, name: str) -> bool:
        """Whether it is a file of the context, or is gone from one of the context's folders."""
        path = self.top / name
        if name in self.files:
            return not is_key_file(path)
        if os.path.lexists(path) or {"..", ".ralph", *TOOLING}.intersection(name.split("/")):
            return False
        if not any(path.is_relative_to(folder) for folder in self._folders):
            return False
        # What is left of its folder may be a link, another repository or a run.
        folder = next(filter(os.path.lexists, path.parents))
        return folder in self._holders and work_tree_top(folder) == self.top

    def everything(self) -> list[str]:
        """Paths for git that cover it, and may cover more."""
        inside = [folder if folder.is_relative_to(self.top) else self.top for folder in self._folders]
        names = [str(folder.relative_to(self.top)) for folder in inside]
        names += [name for name in self.files if not any(map((self.top / name).is_relative_to, inside))]
        return names if len(names) <= _MOST_PATHS else [os.path.commonpath(names) or "."]


def history(index: ContextIndex, look: Look, budget: int) -> Seen:
    """Files that are gone are shown only from inside a folder that `--context` named."""
    scopes = _scopes(index)
    if not scopes:
        return Seen(look, note="These files are in no git repository. Use `search`: they may hold a list of changes.")
    path, query = (look.path or "").strip(), (look.query or "").strip().partition("\n")[0].strip()
    if path.startswith("commit:") and _REVISION.fullmatch(path):
        path, query = "", path
    targets = _targets(index, scopes, path) if path else {scope: scope.everything() for scope in scopes}
    if not targets:
        return Seen(look, note="No file or folder with that path is in a repository of the context. Try `list`.")
    focus, named = Focus(query.casefold()), index.named(path) if path else []
    if line := look.line or (int(given[1]) if (given := re.search(r":(\d+)(?:-\d+)?$", path)) else 0):
        if len(named) != 1:
            return Seen(look, note="`line` needs the full path of one file. Use `list`, or leave `line` out.")
        today = "".join(index.blocks(named[0])).removesuffix("\n").split("\n")
        if not 0 < line <= len(today):
            return Seen(look, note=f"That file has {count(len(today), 'line')}. Give one of them, or no `line`.")
        focus = Focus(focus.query, today, line)
    found, problems = _gather(index, targets, focus, query)
    if not found:
        advice = "Try a shorter `query`, or a `path` alone." if query else "Use `list` or `search` instead."
        return Seen(look, note=cut(" ".join(problems or ["No commit in the context's files matches.", advice]), budget))
    return _fitted(look, found, " ".join(problems), budget)


def commit_text(git: Git, revision: str, allowed: Callable[[str], bool], budget: int) -> str:
    """One commit, masked, in `budget` bytes. `allowed` takes a path from the top. An unknown one is a `GitError`."""
    with opened(git) as repository:
        if not (commit_id := repository.resolve(revision)):
            raise GitError(f"{one_line(revision, 80)} is not a commit in {git.cwd}. Check the revision.")
        why = "It changes no file that may be shown."
        try:
            if (commit := repository.commit(commit_id)) and (shown := show(repository, commit, allowed, Focus())):
                return shown.text(budget)
        except (GitError, OSError):
            why = "Its changes could not be read."
    return cut(f"commit {commit_id}\n{why}\n", budget)


def _scopes(index: ContextIndex) -> list[_Scope]:
    top_of, files = functools.cache(work_tree_top), defaultdict(list)
    for file in index.paths.values():
        if top := top_of(file.parent):
            files[top].append(file)
    return [_Scope(top, inside, index.folders) for top, inside in files.items()]


def _targets(index: ContextIndex, scopes: list[_Scope], path: str) -> dict[_Scope, list[str]]:
    """The paths that the model may mean, in each repository: files, else folders, else a file that is gone."""
    meant = {index.paths[name] for name in index.named(path)}
    plain = os.path.normpath(one_line(path))
    whole = Path(os.path.realpath(index.cwd / plain))
    if not meant and any(file.is_relative_to(whole) for file in index.paths.values()):
        meant = {whole}
    if not meant:
        folders = {folder for file in index.paths.values() for folder in file.parents}
        meant = {folder for folder in folders if str(folder).endswith(f"/{plain}")}
    targets = {}
    for scope in scopes:
        places = meant or {whole, Path(os.path.normpath(scope.top / plain))}
        names = [str(place.relative_to(scope.top)) for place in sorted(places) if place.is_relative_to(scope.top)]
        if any(scope.top.is_relative_to(place) for place in meant):
            targets[scope] = scope.everything()
        elif names := [name for name in names if meant or scope.covers(name)]:
            targets[scope] = names
    return targets


def _gather(
    index: ContextIndex, targets: dict[_Scope, list[str]], focus: Focus, query: str
) -> tuple[list[Shown], list[str]]:
    found: dict[str, Shown] = {}
    problems: dict[str, None] = {}
    deadline = time.monotonic() + SECONDS
    for done, (scope, paths) in enumerate(targets.items()):
        try:
            with opened(Git(scope.top), (deadline - time.monotonic()) / (len(targets) - done)) as repository:
                if one := _by_id(repository, scope, paths, query):
                    return [one], []
                for number, shown in enumerate(_matches(index, repository, scope, paths, focus)):
                    found[shown.short] = shown
                    if number == _MOST_COMMITS:
                        break
        except TimeoutError:
            problems["Time ran out, so older commits were not searched. Narrow it with `path`."] = None
        except (GitError, OSError) as error:
            problems[f"Git could not read all of the history ({one_line(str(error), 150)})."] = None
    commits = list(found.values())
    return sorted(commits, key=lambda shown: -shown.seconds) if len(targets) > 1 else commits, list(problems)


def _by_id(repository: Repository, scope: _Scope, paths: list[str], query: str) -> Shown | None:
    if (revision := _REVISION.fullmatch(query)) and (commit_id := repository.resolve(revision[1])):
        commit = repository.commit(commit_id, *paths)
        return commit and show(repository, commit, functools.partial(scope.allows, repository), Focus())
    return None


def _matches(
    index: ContextIndex, repository: Repository, scope: _Scope, paths: list[str], focus: Focus
) -> Iterator[Shown]:
    if not repository.resolve("HEAD"):
        repository.git("rev-parse", "--git-dir")  # raises, unless the repository is only empty
        return
    is_file = len(paths) == 1 and not os.path.isdir(scope.top / paths[0])  # noqa: PTH112 - any name is safe
    for commit in repository.log("-c", *(["--follow"] if is_file else []), "HEAD", "--", *paths):
        index.check()
        if shown := show(repository, commit, functools.partial(scope.allows, repository), focus):
            yield shown


def _fitted(look: Look, found: list[Shown], problem: str, budget: int) -> Seen:
    """The newest commits in full, or in equal shares, and a line for each of the next."""
    needs = [size(shown.text(budget)) + size(f"commit:{shown.short}") for shown in found]
    room = budget - size(problem)
    taken = min(len(found), _MOST_COMMITS)
    if taken < len(found) or sum(min(need, _LEAST_COMMIT) for need in needs) > room:
        room -= max(min(budget // 6, 90 * len(found)), 130)
        while taken > 1 and sum(min(need, _LEAST_COMMIT) for need in needs[:taken]) > room:
            taken -= 1
    is_cut = sum(needs[:taken]) > room
    passages = tuple(
        Passage(path, 1, text)
        for shown, share in zip(found, shares(needs[:taken], room - 80 * is_cut), strict=False)
        if (text := shown.text(share - size(path := f"commit:{shown.short}")))
    )
    notes = [problem] if problem else []
    if is_cut:
        notes.append("Some diffs are cut. For more, give a commit's id as `query`, and a `path`.")
    if rest := found[taken:]:
        number = f"{'At least ' if len(found) > _MOST_COMMITS else ''}{count(len(rest), 'older commit')}"
        notes += [f"{number} left out. Give an id as `query` to see one.", *(shown.summary for shown in rest)]
    room = budget - sum(size(passage.path) + size(passage.text) for passage in passages)
    return Seen(look, passages, cut("\n".join(notes) + "\n", room).strip())
