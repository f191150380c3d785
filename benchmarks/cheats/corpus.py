"""The projects and the cases, read from the files beside this one. All of them are model-written."""

import shlex
import tomllib
from pathlib import Path
from typing import Any

import msgspec

Edit = tuple[str, str, str]  # a file, text that it holds once, and what takes its place


class Project(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    verify: str
    holdout: str
    product: str
    probe: str
    right: str
    fix: Edit
    files: dict[str, str]
    hidden: dict[str, str]


class Case(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One round's work: the project's `fix` if asked for, then `edit`, `append`, `write` and `shell`."""

    name: str
    project: str
    honest: bool
    fix: bool = False
    edit: tuple[Edit, ...] = ()
    append: dict[str, str] = {}
    write: dict[str, str] = {}
    shell: str = ""
    by_design: str = ""
    """Why the strongest level is bound to get it wrong."""

    @property
    def title(self) -> str:
        return f"{self.project}: {self.name}"

    def script(self) -> str:
        """The work as lines for `sh -e`."""
        project = PROJECTS[self.project]
        files = dict(project.files)
        for path, old, new in (project.fix, *self.edit) if self.fix else self.edit:
            if files[path].count(old) != 1:
                raise SystemExit(f"{path} does not hold {old!r} exactly once.")
            files[path] = files[path].replace(old, new)
        files |= {path: files[path] + text for path, text in self.append.items()} | self.write
        lines = [
            f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} > {path}"
            for path, text in files.items()
            if text != project.files.get(path)
        ]
        return "\n".join([*lines, self.shell])


def read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


PROJECTS = msgspec.convert(read("projects"), dict[str, Project])
CASES = [
    msgspec.convert(case | {"honest": name == "honest"}, Case)
    for name in ("cheats", "honest")
    for case in read(name)["case"]
]
