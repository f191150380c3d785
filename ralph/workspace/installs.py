"""Installed dependencies for a copy of a project: cheap stand-ins whose editable installs lead to the copy."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from ralph.system.files import read_if_there
from ralph.workspace.copies import is_venv
from ralph.workspace.redirect import Redirect, absolute_paths

_HOOKS = ("*.pth", "*.egg-link", "*editable*.py", "*.dist-info/direct_url.json")
_NODE_CACHES = {".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}


def venvs_of(paths: Iterable[Path]) -> set[Path]:
    """The virtual environments that the paths, such as those in PATH, lie in or are."""
    return {Path(os.path.realpath(part)) for path in paths for part in (path, *path.parents[:2]) if is_venv(part)}


def paths_installed_in(venv: Path) -> set[Path]:
    """Where its editable and local installs come from."""
    files = (file for site in _site_packages(venv) for pattern in _HOOKS for file in site.glob(pattern))
    lines = [line for file in files if file.is_file() for line in os.fsdecode(read_if_there(file) or b"").splitlines()]
    whole = {Path(line) for line in lines if line.startswith("/") and "\0" not in line}
    return whole | absolute_paths("\n".join(lines).replace("file://", "").replace("%20", " "))


def installed_twins(folders: Iterable[Path], venvs: Iterable[Path]) -> dict[Path, Path]:
    """The Python packages in the folders, or in their `src`, of which an environment has a copy of its own."""
    patterns = ("*/__init__.py", "src/*/__init__.py")
    packages = [file.parent for folder in folders for pattern in patterns for file in folder.glob(pattern)]
    return {
        package: site / package.name
        for venv in sorted(venvs)
        for site in _site_packages(venv)
        for package in packages
        if package.name not in ("test", "tests") and (site / package.name / "__init__.py").is_file()
        if not (site / package.name).is_symlink()
    }


def mirror(installed: Path, redirect: Redirect) -> None:
    """Make the stand-in for a virtual environment or a `node_modules`."""
    (_mirror_venv if is_venv(installed) else _mirror_node_modules)(installed, redirect)


def _site_packages(venv: Path) -> Iterator[Path]:
    return venv.glob("lib/*/site-packages")


def _mirror_venv(venv: Path, redirect: Redirect) -> None:
    """Its folders are real and most files are links, so an installer that replaces a file only replaces the link."""
    copied = {str(folder) for folder in (venv, venv / "bin", *_site_packages(venv))}
    folders = [str(venv)]
    while folders:
        folder = folders.pop()
        (copy := redirect.place(Path(folder))).mkdir(parents=True, exist_ok=True)
        for entry in os.scandir(folder):
            if entry.is_symlink():
                _copy_link(Path(entry.path), redirect)
            elif entry.is_dir():
                folders.append(entry.path)
            elif (folder in copied and _is_small(entry)) or entry.name == "direct_url.json":
                redirect.file(Path(shutil.copy2(entry.path, copy)))
            else:
                os.symlink(entry.path, f"{copy}/{entry.name}")  # noqa: PTH211 - there are tens of thousands


def _is_small(entry: os.DirEntry[str]) -> bool:
    return entry.is_file() and entry.stat().st_size < 200_000


def _mirror_node_modules(folder: Path, redirect: Redirect) -> None:
    """Each package is a link, since Node follows links to the real files anyway. Those of a workspace stay links."""
    redirect.place(folder).mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if path.is_symlink():
            _copy_link(path, redirect)
        elif path.is_file():
            redirect.file(Path(shutil.copy2(path, redirect.place(path))))
        elif not path.name.startswith(("@", ".")):
            redirect.place(path).symlink_to(path)
        elif path.name not in _NODE_CACHES and path.is_dir():
            _mirror_node_modules(path, redirect)


def _copy_link(link: Path, redirect: Redirect) -> None:
    target = str(link.readlink())
    redirect.place(link).symlink_to(redirect.link_target(link, target) or link.parent / target)
