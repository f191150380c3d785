"""What a writer may look through with `--context`, and what is withheld from it."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ralph.looks import Look, Looking
from ralph.loops.refine.settings import LOG, RefineSettings
from ralph.protocol import Context
from ralph.search.context_files import ContextFiles

_TURNS = 4
_MAP = 2000


class Project:
    def __init__(self, settings: RefineSettings) -> None:
        self._settings = settings
        self._files = ContextFiles(settings.context, Path(settings.cwd), partial(withheld, settings))

    def close(self) -> None:
        self._files.close()

    def file_map(self, ctx: Context) -> str:
        def act() -> str:
            from ralph.search.overview import file_map  # slow to load

            return file_map(self._files.index(ctx), _MAP)

        return ctx.effect("file-map", str, act) if self._settings.context else ""

    def looking(self, ctx: Context, earlier: Sequence[Look]) -> Looking | None:
        """For one call. The looks of earlier rounds are done again, which saves asking for them."""
        return Looking([], partial(self._files.show, ctx), _TURNS, earlier) if self._settings.context else None


def withheld(settings: RefineSettings, files: Sequence[Path]) -> dict[Path, str]:
    """Each with the reason. The file would give a rewrite its prose, and the criteria file has the hidden criteria."""
    own = {Path(settings.file).resolve(): "the file to refine", Path(settings.criteria_file).resolve(): "the criteria"}
    is_held_out = held_out_test(settings)
    return (
        {path: "held out" for path in files if is_held_out(path)}
        | {path: "ralph's log" for path in files if path.name == LOG}
        | {path: own[path] for path in files if path in own}
    )


def held_out_test(settings: RefineSettings) -> Callable[[Path], bool]:
    """Whether only `validate` or `test` names a file: by its path, its folder, or a word of its name."""
    checklist, cwd = settings.checklist, Path(settings.cwd).resolve()
    if not (sealed := list(checklist.metric.held_out.values()) if checklist.metric else []):
        return lambda _: False
    from ralph.workspace.command_files import Named  # slow to load

    others = [command for command in checklist.commands if command not in sealed]
    held, shown = Named(cwd, cwd, sealed), Named(cwd, cwd, others)
    open_files = {*shown.arguments, *shown.runs}
    files = {*held.arguments, *held.runs} - open_files
    words = _words(sealed, held.words) - _words(others, shown.words)

    def test(path: Path) -> bool:
        *folders, name = Path(os.path.relpath(path, cwd)).parts
        parts = {part.lower() for part in (*folders, name, name.rpartition(".")[0], *re.split(r"[._-]", name)[:-1])}
        return path in files or (path not in open_files and not words.isdisjoint(parts))

    return test


def _words(commands: Sequence[str], in_scripts: set[str]) -> set[str]:
    """The last part of each path, each option's name, and each value."""
    typed = (word for command in commands for word in re.split(r"""[\s"']+""", command))
    found = (part.rstrip("/").rpartition("/")[2] for word in (*typed, *in_scripts) for part in word.split("="))
    return {word.lstrip("-").lower() for word in found if any(map(str.isalpha, word))}
