"""What came with a repository runs no command and moves no key until the user says so."""

import os
import shlex
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from ralph.errors import UsageError
from ralph.store import records
from ralph.store.folder import RunFolder
from ralph.system.files import read_if_there, write_atomic
from ralph.system.git import Git, is_work_tree_top
from ralph.system.text import one_line
from ralph.system.xdg import xdg_folder

_MOST_LINKS = 40


def is_trusted(path: Path, content: bytes) -> bool:
    """Whether the file is the user's own, or they have allowed it as it is now."""
    return _mark(path, content).is_file() or not came_with_a_repository(path)


def refusal(path: Path, danger: str, subject: str = "") -> UsageError:
    return UsageError(
        f"{path} came with a repository, and {subject}would {one_line(danger, 300)}. "
        f"Read it, and if you agree, allow it with: ralph doctor --trust {shlex.quote(str(path))}"
    )


def trust(path: Path, content: bytes) -> None:
    mark = _mark(path, content)
    mark.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_atomic(mark, os.fsencode(path.resolve()) + b"\n")


def run_content(folder: RunFolder) -> bytes:
    """All that says which commands a run starts. Its limits may change."""
    current = folder.current()
    on_end = b"" if current.on_end is None else records.dump(current.on_end)
    return (read_if_there(folder.path / records.RUN) or b"") + records.dump(current.agents) + on_end


def require_trusted_run(folder: RunFolder) -> None:
    """Before a run is resumed or forked: its settings name commands to run and files to write."""
    if _mark(folder.path, run_content(folder)).is_file():
        return
    git_config = read_if_there(folder.path / ".git" / "config") or b""
    cloned = (folder.path / ".git").is_file() or b'[remote "' in git_config
    if cloned or came_with_a_repository(folder.path):
        raise refusal(folder.path, f"run what its {records.RUN} and {records.RESUMED} name", "using it ")


def came_with_a_repository(path: Path) -> bool:
    """Whether git tracks the file, anything in the folder, or any link on the way to it."""
    return any(_is_tracked(step) for step in _steps(path.absolute()))


def _steps(path: Path) -> Iterator[Path]:
    """Each link that is followed on the way, at its real location, and then the file itself."""
    for _ in range(_MOST_LINKS):
        link = next((part for part in reversed((path, *path.parents)) if part.is_symlink()), None)
        if link is None:
            break
        yield link.parent.resolve() / link.name
        path = link.parent / link.readlink() / path.relative_to(link)
    yield Path(os.path.realpath(path))


def _is_tracked(path: Path) -> bool:
    # No clone can hold a `.git` of its own making, but it can hold a folder that git would take for a bare repository.
    for top in filter(is_work_tree_top, path.parents):
        git = Git(top, {"GIT_DIR": str(top / ".git"), "GIT_WORK_TREE": str(top)})
        pattern = f":(literal,icase){path.relative_to(top)}"  # on macOS, .Ralph is .ralph
        listed = git.attempt("-c", "core.fsmonitor=false", "ls-files", "--", pattern)
        if listed.stdout or listed.returncode:  # when git cannot say, the answer is the safe one
            return True
    return False


def _mark(path: Path, content: bytes) -> Path:
    """By place as well as by content: `cmd:./agent.sh` is another program in another repository."""
    folder = xdg_folder("XDG_STATE_HOME", only_absolute=True) / "trusted"
    return folder / sha256(os.fsencode(path.resolve()) + b"\0" + content).hexdigest()
