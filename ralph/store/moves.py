"""A run stores absolute paths. When its project was copied or moved with the run inside, they follow it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ralph.system.git import work_tree_top


@dataclass(frozen=True)
class Move:
    """From one folder to another. By default, nothing has moved."""

    old: Path = Path("/")
    new: Path = Path("/")

    @classmethod
    def of(cls, home_then: str, cwd_then: str, home_now: Path) -> "Move":
        """The project is the folder that held both the home and the place where ralph was started."""
        home, cwd = Path(home_then), Path(cwd_then)
        if not (home.is_absolute() and cwd.is_absolute()) or home.resolve() == home_now.resolve():
            return cls()
        old = Path(os.path.commonpath([home, cwd]))
        new = _without(home_now, home.relative_to(old))
        if new is None or not (new / cwd.relative_to(old)).is_dir():
            return cls()
        top = work_tree_top(new) or new
        old_top = _without(old, new.relative_to(top))
        return cls(old_top, top) if old_top and old_top != top else cls(old, new)

    def follow(self, stored: str) -> str:
        path = Path(stored)
        return str(self.new / path.relative_to(self.old)) if self.is_left_behind(path) else stored

    def is_left_behind(self, path: Path) -> bool:
        in_new = path.is_relative_to(self.new) and self.new.is_relative_to(self.old)
        return path.is_relative_to(self.old) and not in_new

    def names_original(self, command: str) -> bool:
        old = re.escape(str(self.old))
        return any(self.is_left_behind(Path(path)) for path in re.findall(rf"(?<![\w.-]){old}[^\s'\";&|)]*", command))


def _without(path: Path, tail: Path) -> Path | None:
    kept = len(path.parts) - len(tail.parts)
    return Path(*path.parts[:kept]) if kept > 0 and path.parts[kept:] == tail.parts else None
