"""The rule for `protect` globs, in every loop."""

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ralph.system.files import TEMPORARY_SUFFIX

_CACHE_FOLDERS = {".git", ".ralph", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}


def normalized(given: str) -> str:
    """A glob as it was typed, in the form for `matches`. As in .gitignore, a bare name counts at any depth."""
    is_bare = "/" not in given.rstrip("/") and given.strip("./")
    pattern = os.path.normpath(f"**/{given}" if is_bare else given)
    return "*" if pattern == "." else pattern


def matches(path: str, globs: Iterable[str]) -> bool:
    """A glob names files or whole folders. `*` may span folders, `**/` may stand for none, and `[` for itself."""
    return any(_compiled(pattern).match(path.rstrip("/")) for pattern in globs)


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    first, *rest = pattern.split("**/")
    forms = {first}
    for part in rest:
        forms = {form + folders + part for form in forms for folders in ("", "*/")}
    forms |= {form.replace("[", "[[]") for form in forms}
    return re.compile("|".join(fnmatch.translate(form + inside) for form in forms for inside in ("", "/*")))


def is_cache(path: str) -> bool:
    """Whether the path is in a folder that tools fill as they run."""
    return not _CACHE_FOLDERS.isdisjoint(path.split("/"))


def matching(root: Path, patterns: Iterable[str], but: Collection[Path] = ()) -> list[Path]:
    """The files on disk that the globs, as they were typed, cover. With a link comes the file behind it."""
    found: set[Path] = set()
    for given in patterns:
        # What a shell would find counts wherever it is, also in the places that the search passes over.
        names = glob.glob(given, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207 - may be absolute
        for name in {given, *names, *_search(root, normalized(given))}:
            match = Path(os.path.normpath(root / name))
            for folder, folders, files in os.walk(match):
                folders[:] = set(folders) - _CACHE_FOLDERS
                found.update(Path(folder, file) for file in files)
            if os.path.lexists(match) and not match.is_dir():
                found |= {match, match.resolve()} if match.is_symlink() and match.exists() else {match}
    return sorted(
        path
        for path in found - set(but)
        if not (is_cache(os.path.relpath(path, root)) or path.name.endswith(TEMPORARY_SUFFIX))
    )


def _search(root: Path, pattern: str) -> Iterator[str]:
    """The matching files, from only those folders that begin as the glob does."""
    fixed = re.split(r"[*?[]", pattern)[0]
    if fixed == pattern:
        return
    start = os.path.dirname(fixed)  # noqa: PTH120 - it may end in a slash
    for folder, folders, files in os.walk(root / start):
        here = Path(start, Path(folder).relative_to(root / start))
        folders[:] = [name for name in folders if str(here / name).startswith(fixed) and _is_source(Path(folder, name))]
        yield from (str(here / name) for name in files if matches(str(here / name), [pattern]))


def _is_source(folder: Path) -> bool:
    """Not a cache, installed packages or ralph's runs, which all change while commands run."""
    installed = folder.name == "node_modules" or os.path.lexists(folder / "pyvenv.cfg")
    return not (installed or folder.name in _CACHE_FOLDERS or holds_runs(folder))


def holds_runs(folder: Path) -> bool:
    """Whether it is a home's `runs` folder, or one run."""
    return os.path.lexists(folder / ".learning") or os.path.lexists(folder / ".git/ralph/lock")
