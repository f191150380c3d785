"""A run's linked work tree: the files that git does not bring, and making commands use its code, not the main one's."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ralph.system.files import write_atomic
from ralph.system.git import Git
from ralph.system.git_files import list_files
from ralph.system.globs import matches
from ralph.workspace.command_files import Named, script_text
from ralph.workspace.copies import is_installed
from ralph.workspace.installs import mirror, paths_installed_in, venvs_of
from ralph.workspace.redirect import Relocation, absolute_paths, install_hook, keeping_hook

_NODE = {"node", "npm", "npx", "yarn", "pnpm", "bun", "jest", "vitest", "mocha", "tsx"}
_SETS_PYTHONPATH = re.compile(r"\bPYTHONPATH *[:?]?= *(\S*)")
_IGNORES_PYTHONPATH = re.compile(r"\bpython[\d.]* +(?:-\w+ +)*?-[A-Za-z]*[IE]\b|\benv +-i\b")
_OWN_ENVIRONMENT = (
    "Give the worktree an environment of its own, and verify with that one: "
    "--setup 'python3 -m venv .venv && .venv/bin/pip install -e .'"
)


class LinkedTree:
    def __init__(self, main: Path, top: Path, private: Path) -> None:
        """`private` is ralph's folder in the linked tree's git directory, and goes when the tree is removed."""
        self._main, self._top, self._hook = main, top.resolve(), private / "python"
        self.prepared = private / "prepared"
        """A file that is there once the copies are made and the set-up has passed."""

    def copy_in(self, globs: Sequence[str], own: Collection[str]) -> list[str]:
        """Bring untracked files, but none from ralph's `own` places. Returns a warning for each glob that has none."""
        listed = os.fsdecode(Git(self._main)("ls-files", "--others", "-z")).split("\0")[:-1] if globs else []
        but, warnings = [name.rstrip("/") for name in own], []
        for glob in globs:
            passed_over = but if "node_modules" in glob else [*but, "**/node_modules"]
            names = [name for name in listed if matches(name, [glob]) and not matches(name, passed_over)]
            if not names:
                warnings.append(f"--copy {glob.removeprefix('**/')} matches no untracked file. Check its spelling.")
            for name in names:
                self._copy(self._main / name, self._top / name)
        return warnings

    def borrow_installed(self) -> None:
        """Give it stand-ins for the main tree's ignored virtual environments and `node_modules`, where it has none."""
        ignored = list_files(self._main, "--ignored", "--directory").names
        relocation, unfinished = Relocation(self._top, self._main), self.prepared.with_name("borrowing")
        if unfinished.exists():  # an earlier ralph died while it made the one that this file names
            shutil.rmtree(os.fsdecode(unfinished.read_bytes()), ignore_errors=True)
        for path in filter(is_installed, sorted(self._main / name for name in ignored)):
            place = relocation.place(path)
            if path.is_dir() and place.parent.is_dir() and not os.path.lexists(place):
                write_atomic(unfinished, bytes(place))
                mirror(path, relocation)
        unfinished.unlink(missing_ok=True)

    def variables(self) -> dict[str, str]:
        """For the agent and the commands."""
        install_hook(self._hook)
        lists = {name: value for name, value in os.environ.items() if name.endswith("PATH")}
        moved = {name: ":".join(map(self._moved, value.split(":"))) for name, value in lists.items()}
        return moved | {
            "PYTHONPATH": ":".join(filter(None, [str(self._hook), moved.get("PYTHONPATH")])),
            "RALPH_WORKTREE": f"{self._main}\n{self._top}",
        }

    def command(self, given: str) -> str:
        """With this tree's files in place of the main one's."""
        path = rf"(?<![\w./~-]){re.escape(str(self._main))}(?:/[^\s:;'\"`|&<>()=,]*)?(?![\w.@+~-])"
        return keeping_hook(re.sub(path, lambda found: self._moved(found[0]), given), shlex.quote(str(self._hook)))

    def leaks(self, cwd: Path, commands: Sequence[str]) -> Iterator[str]:
        """How the commands would still reach the main tree's code, each with the fix."""
        named = Named(self._top, cwd, list(map(self.command, commands)))
        scripts = {path: script_text(path) for path in (*named.runs, *named.make, *named.npm)}
        for script, text in scripts.items():
            for path in sorted(map(str, absolute_paths(text))):
                if self._moved(path) != path:
                    yield f"{script} names {path}. Make that path relative, and commit the change."
        if source := self._editable_install([*commands, *scripts.values()]):
            lost = [command for command in commands if _IGNORES_PYTHONPATH.search(command)]
            lost += [str(script) for script, text in scripts.items() if _drops_pythonpath(text, source)]
            for where in lost:
                yield (
                    f"Python has an editable install of {self._main / source}, and `{where}` drops the PYTHONPATH "
                    f"that ralph uses to redirect it. {_OWN_ENVIRONMENT}"
                )
        for link in self._node_links(cwd) if _NODE & named.words else ():
            yield f"Node finds {link}, which leads to {link.resolve()}. Give the worktree its own: --setup 'npm ci'"

    def _copy(self, source: Path, place: Path) -> None:
        if not (source.is_symlink() or source.is_file()):
            return
        place.parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)
        target = Path(os.path.normpath(source.parent / source.readlink())) if source.is_symlink() else None
        if target is None or (target.is_file() and not any(map(is_installed, source.parents))):
            shutil.copy2(source, place)
        else:
            place.symlink_to(source.readlink() if target.is_relative_to(self._main) else target)

    def _moved(self, name: str) -> str:
        """This tree's counterpart of a path in the main one, unless it has none or that is installed."""
        path = Path(name)
        if not path.is_relative_to(self._main) or path.is_relative_to(self._top):
            return name
        place = self._top / path.relative_to(self._main)
        is_source = place.exists() and not any(map(is_installed, (path, *path.parents)))
        return f"{self._top}{name.removeprefix(str(self._main))}" if is_source else name

    def _editable_install(self, texts: Sequence[str]) -> Path | None:
        """Where in the project it leads, unless this tree has an environment of its own."""
        if venvs_of(self._top.iterdir()):
            return None
        named = (path for text in (*texts, *os.environ.values()) for path in absolute_paths(text))
        paths = {*map(Path, os.get_exec_path()), *named}
        sources = sorted(source for venv in venvs_of(paths) for source in paths_installed_in(venv))
        return next((path.relative_to(self._main) for path in sources if self._moved(str(path)) != str(path)), None)

    def _node_links(self, cwd: Path) -> Iterator[Path]:
        """The packages of a workspace for which the nearest `node_modules` has a link into the main tree."""
        nearest: dict[Path, Path] = {}
        for folder in (place / "node_modules" for place in (cwd, *cwd.parents)):
            for package in (*folder.glob("*"), *folder.glob("@*/*")):
                nearest.setdefault(package.relative_to(folder), package)
        return (link for link in nearest.values() if self._moved(real := os.path.realpath(link)) != real)


def _drops_pythonpath(text: str, source: Path) -> bool:
    """One that is set to the project's own source needs no redirecting."""
    sought = "src" if "src" in source.parts else r"\.|PWD|CURDIR"
    values = _SETS_PYTHONPATH.findall(text)
    return bool(_IGNORES_PYTHONPATH.search(text)) or any(not re.search(f"PYTHONPATH|{sought}", one) for one in values)
