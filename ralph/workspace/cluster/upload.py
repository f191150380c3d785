"""What is shipped to a Ray worker: the project, and the small program that runs a command in it."""

import functools
import io
import os
import stat
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph.errors import RalphError
from ralph.system.git_files import list_files
from ralph.system.text import MB

LARGEST_PROJECT = 500 * MB

Listing = tuple[tuple[str, int, int, int], ...]
"""Each file's path, size, mode and time of last change: equal listings make equal archives."""


@functools.cache
def program() -> bytes:
    """A zip that Python can run, so that workers need no ralph."""
    package, buffer = Path(__file__).parents[2], io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("__main__.py", "from ralph.workspace.cluster.worker import main\nmain()\n")
        for folder in ("ralph", "ralph/workspace", "ralph/workspace/cluster"):
            archive.writestr(f"{folder}/__init__.py", "")
        for path in (package / "errors.py", Path(__file__).with_name("worker.py"), *package.glob("system/*.py")):
            archive.write(path, path.relative_to(package.parent))
    return buffer.getvalue()


def list_project(project: Path, leave_out: Sequence[Path]) -> Listing:
    found = []
    for name in _names(project):
        path = project / name
        if ".ralph" in Path(name).parts or any(path.is_relative_to(folder) for folder in leave_out):
            continue
        try:
            facts = path.lstat()
        except (FileNotFoundError, NotADirectoryError):  # tracked, but deleted
            continue
        if stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode):
            found.append((name, facts.st_size, facts.st_mode, facts.st_ctime_ns))
    if (size := sum(entry[1] for entry in found)) > LARGEST_PROJECT:
        raise RalphError(
            f"{project} holds {size / MB:,.0f} MB, and at most {LARGEST_PROJECT // MB} MB is shipped to Ray workers. "
            f"Put large files such as {max(found, key=lambda entry: entry[1])[0]} on the workers, and in .gitignore."
        )
    return tuple(found)


def pack_project(project: Path, listing: Listing) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, _, mode, _ in listing:
            path, member = project / name, tarfile.TarInfo(name)
            try:
                member.mode, member.mtime = stat.S_IMODE(mode), int(path.lstat().st_mtime)
                if stat.S_ISLNK(mode):
                    member.type, member.linkname = tarfile.SYMTYPE, _link_target(project, path)
                    archive.addfile(member)
                else:
                    content = path.read_bytes()
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
            except FileNotFoundError:  # another run of a batch had a temporary file here
                continue
    return buffer.getvalue()


def _link_target(project: Path, link: Path) -> str:
    """A link within the project leads into the copy. Any other leads where it does here."""
    target = Path(os.path.realpath(link))
    return os.path.relpath(target, link.parent) if target.is_relative_to(project) else str(target)


def _names(folder: Path) -> Iterator[str]:
    for name in list_files(folder, "--cached").names:
        path = folder / name
        if path.is_dir() and not path.is_symlink():  # a submodule, or a repository within this one
            yield from (f"{name.rstrip('/')}/{inner}" for inner in (_names(path) if (path / ".git").exists() else ()))
        else:
            yield name
