"""The files of `--context` and `--source` that a writer must not see, such as held-out data."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ralph.loops.refine.settings import LOG, RefineSettings
from ralph.search.file_kinds import kind_of_file
from ralph.search.files import short_name

_HELD_OUT_NAMES = ("valid", "holdout", "heldout")
_RUN_ID = re.compile(rb"\b\d{8}-\d{6}-refine-[0-9a-f]{4}\b")
_REPORT_START = 100_000


def withheld(settings: RefineSettings, written: Sequence[str], files: Sequence[Path]) -> dict[Path, str]:
    """Each with the reason. The file would give a rewrite its prose, and the criteria file has the hidden criteria."""
    own = {Path(settings.file).resolve(): "the file to refine", Path(settings.criteria_file).resolve(): "the criteria"}
    is_held_out = _held_out_filter(settings)
    return (
        {path: "held out" for path in files if is_held_out(path) or short_name(path, Path(settings.cwd)) in written}
        | {path: "ralph's own output" for path in files if _is_report(path)}
        | {path: own[path] for path in files if path in own}
    )


def held_out_sources(settings: RefineSettings, files: Sequence[str]) -> list[str]:
    """Those that may hold the data of `validate` or `test`, or a report of their figures."""
    if not (settings.checklist.metric and settings.checklist.metric.held_out):
        return []
    is_held_out = _held_out_filter(settings)
    return [file for file in files if is_held_out(Path(file)) or _is_report(Path(file))]


def _held_out_filter(settings: RefineSettings) -> Callable[[Path], bool]:
    """Whether a file may hold the data of `validate` or `test`, to go by its path, its folder or a word of its name."""
    checklist, cwd = settings.checklist, Path(settings.cwd).resolve()
    if not (held_out := list(checklist.metric.held_out.values()) if checklist.metric else []):
        return lambda _: False
    from ralph.workspace.command_files import Named  # slow to load

    others = [command for command in checklist.commands if command not in held_out]
    held, shown = Named(cwd, cwd, held_out), Named(cwd, cwd, others)
    open_files = {*shown.arguments, *shown.runs}
    files = {*held.arguments, *held.runs} - open_files
    words = _words(held_out, held.words) - _words(others, shown.words)

    stems = (*_HELD_OUT_NAMES, *(word for word in words if len(word) > 2))

    def test(path: Path) -> bool:
        *folders, name = Path(os.path.relpath(path, cwd)).parts
        parts = {part.lower() for part in (*folders, name, name.rpartition(".")[0], *re.split(r"[._-]", name)[:-1])}
        is_data = kind_of_file(name, "") not in ("code", "prose") or name.endswith(".txt")
        is_named = not words.isdisjoint(parts) or (is_data and any(part.startswith(stems) for part in parts))
        return path in files or (is_named and path not in open_files)

    return test


def _is_report(path: Path) -> bool:
    """The log, a report or a saved summary. Those have every figure and criterion."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return path.name == LOG or bool(_RUN_ID.search(file.read(_REPORT_START)))
    return False


def _words(commands: Sequence[str], in_scripts: set[str]) -> set[str]:
    """The last part of each path, each option's name, and each value."""
    typed = (word for command in commands for word in re.split(r"""[\s"']+""", command))
    found = (part.rstrip("/").rpartition("/")[2] for word in (*typed, *in_scripts) for part in word.split("="))
    return {word.lstrip("-").lower() for word in found if any(map(str.isalpha, word))}
