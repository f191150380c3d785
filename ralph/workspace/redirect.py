"""Making a command in a copy of a project run the copy's code, and leave the project alone.

The copy of `/home/me/app` is `BASE/home/me/app`, and so is that of anything else that has to move with it. Relative
paths then lead where they did, and an absolute one only needs `BASE` in front.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from ralph.system.text import MB

_HOOK = Path(__file__).with_name("redirect_hook.py")
_ABSOLUTE = re.compile(r"""(?<![\w.~/})*])/[^\s:;'"`|&<>()=,]+|(?<=['"])/[^'"\n]+""")
# The start of a path: also after `file://`, and after an option such as `-I`.
_START = r"(?:(?<![\w.~/})*])|(?<=://)|(?<=\s-[A-Za-z]))"
_END = r"(?![\w@+~-]|\.\w)"
_SETS_PYTHONPATH = re.compile(r"\bPYTHONPATH=(?=\S)")
_GIT_PLACES = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)")


def absolute_paths(text: str) -> set[Path]:
    """Those in a command, a script or a variable's value. They need not exist."""
    text = re.sub(r"(?:(?<![\w/])~|\$HOME|\$\{HOME\})(?=/)", lambda _: os.path.expanduser("~"), text)
    return {Path(os.path.normpath(path)) for path in _ABSOLUTE.findall(text) if "\0" not in path}


def install_hook(folder: Path) -> None:
    """With the folder in PYTHONPATH, Python's editable installs follow RALPH_COPY and RALPH_WORKTREE."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(_HOOK, folder / "sitecustomize.py")


def keeping_hook(shell_text: str, folder: Path | str) -> str:
    return _SETS_PYTHONPATH.sub(lambda found: f"{found[0]}{folder}:", shell_text)


class Redirect:
    """Turns paths into `roots` into paths into their copies under `base`."""

    def __init__(self, base: Path, roots: Iterable[Path], mentioned: Iterable[Path] = ()) -> None:
        """Any of the `mentioned` paths that reaches a root through a link is redirected too."""
        self.base, self._roots = base, list(roots)
        self._aliases: dict[Path, Path] = {}
        for path in mentioned:
            for part in () if self.covers(path) else reversed((path, *path.parents)):
                if self.covers(real := Path(os.path.realpath(part))):
                    self._aliases[part] = real
                    break
        self._spellings = {
            spelling: copy
            for name, real in [*zip(self._roots, self._roots, strict=True), *self._aliases.items()]
            for spelling, copy in _spellings(name, self.place(real))
        }
        names = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        self._pattern = re.compile(f"{_START}(?:{names}){_END}")
        self._needles = list(map(os.fsencode, self._spellings))

    def covers(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self._roots)

    def place(self, path: Path) -> Path:
        """Where the copy of an absolute path lies."""
        return self.base / path.relative_to("/")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._spellings[found[0]], text)

    def shell(self, text: str) -> str:
        """For a command or a shell script, which may set a PYTHONPATH of its own."""
        return keeping_hook(self.text(text), self._hook_folder)

    def file(self, copy: Path, *, is_shell: bool = False) -> None:
        """Redirect the paths in a copied text file. Its time stays, so that no build takes it for changed."""
        if copy.is_symlink() or not copy.is_file() or (facts := copy.stat()).st_size > MB:
            return
        data = copy.read_bytes()
        if (is_shell or any(needle in data for needle in self._needles)) and b"\0" not in data:
            copy.unlink()
            copy.write_bytes(os.fsencode((self.shell if is_shell else self.text)(os.fsdecode(data))))
            copy.chmod(stat.S_IMODE(facts.st_mode))
            os.utime(copy, ns=(facts.st_atime_ns, facts.st_mtime_ns))

    def link_target(self, link: Path, target: str) -> str | None:
        """What a copy of the link should point at. `None` if it leads to something that has no copy."""
        if not target.startswith("/") and self.covers(Path(os.path.normpath(link.parent / target))):
            return target
        real = Path(os.path.realpath(link.parent / target))
        return str(self.place(real)) if self.covers(real) else None

    def environment(self, cwd: Path) -> Mapping[str, str | None]:
        """The variables to change for a command that the user would run in `cwd`. Makes the folders that they name."""
        temporary = self.base / ".tmp"
        temporary.mkdir(exist_ok=True)
        install_hook(self._hook_folder)
        moved = {name: self.text(value) for name, value in os.environ.items()}
        return {
            **{name: value for name, value in moved.items() if value != os.environ[name]},
            **dict.fromkeys(filter(_GIT_PLACES.fullmatch, os.environ)),
            "PWD": str(self.place(cwd)),
            "TMPDIR": str(temporary),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self._hook_folder), moved.get("PYTHONPATH")])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "RALPH_COPY": "\n".join(map(str, [self.base, *self._roots])),
        }

    def undo(self, output: str, cwd: Path) -> str:
        """A command's output with the user's own paths, and relative to `cwd` for the files of the project."""
        for steps, folder in enumerate(filter(self.covers, (cwd, *cwd.parents))):
            output = re.sub(f"(?<!://){re.escape(str(self.place(folder)))}/(?=[\\w.])", "../" * steps, output)
        return output.replace(f"{self.base}/.tmp", "$TMPDIR").replace(str(self.base), "")

    @property
    def _hook_folder(self) -> Path:
        return self.base / ".hook"


class Relocation(Redirect):
    """For a copy of one folder that lies at `base` itself."""

    def __init__(self, base: Path, root: Path) -> None:
        self._root = root
        super().__init__(base, [root])

    def place(self, path: Path) -> Path:
        return self.base / path.relative_to(self._root)


def _spellings(path: Path, copy: Path) -> Iterable[tuple[str, str]]:
    """The ways to write a path, each with the same way to write its copy."""
    names, home = [str(path)], Path(os.path.expanduser("~"))
    if home in path.parents:
        names += [f"{start}/{path.relative_to(home)}" for start in ("~", "$HOME", "${HOME}")]
    for space in (r"\ ", "%20", " "):
        yield from ((name.replace(" ", space), str(copy).replace(" ", space)) for name in names)
