"""Private copies for commands to work on: of one candidate, or of the whole project with a candidate in it."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from ralph.errors import RalphError
from ralph.workspace.copies import is_installed, is_left_out

_PLACEHOLDER = re.compile(r"(?<!\$)\{file\}")
_QUOTING = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^'"\\]+""", re.S)


def names_file(command: str) -> bool:
    """Whether the command takes the candidate as `{file}`, and so does not need it in place."""
    return _PLACEHOLDER.search(command) is not None


def with_file(command: str, path: str) -> str:
    """`{file}` becomes the path, quoted as its place in the command needs."""

    def fill(part: re.Match[str]) -> str:
        within = {"'": path.replace("'", "'\\''"), '"': re.sub(r'["$`\\]', r"\\\g<0>", path)}
        return _PLACEHOLDER.sub(lambda _: within.get(part[0][0], shlex.quote(path)), part[0])

    return _QUOTING.sub(fill, command)


def places_in(project: Path, file: Path) -> list[str]:
    """Where the file lies in the project: as it was named, and behind its link."""
    return sorted({str(path.relative_to(project)) for path in (file, file.resolve()) if path.is_relative_to(project)})


def copy_project(project: Path, target: Path, files: Mapping[str, bytes], check: Callable[[], None]) -> None:
    """Installed dependencies are linked, since they are large and often hold their own path."""

    def skipped(folder: str, names: list[str]) -> set[str]:
        check()
        here = Path(folder)
        left = {n for n in names if is_left_out(here / n, target)}
        for name in set(names) - left:
            if is_installed(here / name):
                link = target / here.relative_to(project) / name
                if not any((project / place).is_relative_to(here / name) for place in files):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(here / name)
                    left.add(name)
        return left

    try:
        shutil.copytree(project, target, symlinks=True, ignore=skipped, dirs_exist_ok=True)
    except shutil.Error as error:
        if problems := [why for source, _, why in error.args[0] if os.path.lexists(source)]:
            raise RalphError(f"Cannot copy the project for a candidate: {problems[0]}. Use --candidates 1.") from None
    for name, data in files.items():
        path = target / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to the user's file
        path.write_bytes(data)
        shutil.copymode(project / name, path)
