"""The files that steer a run, which an agent's `git clean -fdx` or `rm -rf .ralph` must not take away."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from ralph.system.files import real_place
from ralph.system.globs import matches
from ralph.system.text import MB
from ralph.workspace.backups import Backups, Content
from ralph.workspace.project.snapshot import Snapshot, size_of

_MOST_IGNORED = 100
_MOST_PROTECTED = 2000


def own_places(top: Path, home: Path) -> set[str]:
    """ralph's places in the work tree, with a slash after a folder. Rounds never commit them."""
    if not home.is_relative_to(top):
        return set()
    names = ["runs/", "lessons/", "worktrees/", *(["prompts/", "config.yaml"] if home != top else [])]
    return {f"{home.relative_to(top)}/{name}".removeprefix("./") for name in names}


@dataclass(frozen=True)
class RunInputs:
    top: Path
    home: Path
    files: Sequence[Path]
    """The prompt and the task file."""
    protect: Sequence[str]
    freeze: Sequence[str] = ()

    @property
    def guarded(self) -> list[str]:
        """The globs under which no file that is there may change."""
        return [*self.protect, *self.freeze]

    @cached_property
    def own(self) -> set[str]:
        return own_places(self.top, self.home)

    def keep(self, backups: Backups, ignored: Collection[str]) -> dict[str, Content]:
        """Small ignored files such as `.env` are kept too, since nothing else could bring them back."""
        files = [*self._always, *(path for folder in self._folders for path in _below(folder))]
        loose = sorted(name for name in ignored if not name.endswith("/"))[:_MOST_IGNORED]
        files += [self.top / name for name in loose if size_of(self.top / name) <= MB]
        for name in (name for name in ignored if matches(name, self.guarded)):
            if not name.endswith("/"):
                files.append(self.top / name)
            elif any(glob.startswith(name.rstrip("/")) for glob in self.guarded):  # not a cache in a protected folder
                files += islice(_below(self.top / name), _MOST_PROTECTED)
        return {self.name(path): content for path in map(real_place, files) if (content := backups.keep(path))}

    def name(self, path: Path) -> str:
        """Relative within the work tree, so that it holds in a copy of the project too."""
        return str(path).removeprefix(f"{self.top}/")

    def own_controls(self, stored: Mapping[str, Content]) -> dict[str, Content]:
        """An older snapshot has absolute paths alone, and in a copy of the project they name the original's files."""
        places = (self.top, self.home.resolve(), *self._folders, *self._always)
        paths = {self.top / name: content for name, content in stored.items()}
        return {self.name(path): content for path, content in paths.items() if any(map(path.is_relative_to, places))}

    def swept_mark(self) -> int:
        """It changes when ralph's ignored files are deleted, even once the runner has put them back."""
        try:
            return (self.home / "runs" / ".gitignore").stat().st_mtime_ns
        except OSError:
            return 0

    def lost(self, before: Snapshot) -> list[str]:
        """A person may delete one lesson, and `make clean` an ignored file: those stay deleted."""
        swept, always = self.swept_mark() != before.swept_mark, self._always
        paths = (self.top / name for name in before.controls)
        missing = (path for path in paths if not os.path.lexists(path) or real_place(path) != path)
        return [
            self.name(path)
            for path in missing
            if swept or path in always or (any(map(path.is_relative_to, self._folders)) and not path.parent.exists())
        ]

    @cached_property
    def _folders(self) -> list[Path]:
        return [(self.home / name).resolve() for name in ("lessons", "prompts")]

    @cached_property
    def _always(self) -> list[Path]:
        home = self.home.resolve()
        return [*self.files, home / "config.yaml", home / "runs" / ".gitignore", home / "worktrees" / ".gitignore"]


def _below(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
