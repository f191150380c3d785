"""The hidden checks. Their commands and their output stay out of the project, where the agent could read them."""

import os
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice
from pathlib import Path

import msgspec

from ralph.errors import UsageError
from ralph.loops.run.runner_output import had_nothing_to_run, how_it_ended
from ralph.protocol import Context
from ralph.system.files import change_stamp, read_if_there, write_atomic
from ralph.system.globs import is_cache
from ralph.system.process import Finished
from ralph.system.xdg import xdg_folder
from ralph.workspace.copies import is_installed
from ralph.workspace.project.paths import is_test
from ralph.workspace.repro.scratch import Scratch
from ralph.workspace.suite_files import CODE

SHOWN_AS = "a hidden check"
_MOST_FILES = 5000
_WORD = re.compile(r"""(?<=['"])[^'"]+|[^\s'";&|<>()=:]+""")


class Hidden(msgspec.Struct, frozen=True):
    """All that the run's record has of one."""

    ok: bool
    seconds: float
    started: bool = True
    """False if the command was not found, or found no test."""


def name_of(command: str) -> str:
    """What a run stores in its place."""
    return sha256(command.encode()).hexdigest()[:32]


def put_away(commands: Sequence[str]) -> None:
    for command in commands:
        _write(_folder() / name_of(command), command)


def command_named(name: str) -> str:
    if not re.fullmatch("[0-9a-f]+", name) or (data := read_if_there(_folder() / name)) is None:
        raise UsageError(
            f"The command of this run's hidden check is missing from {_folder()}. "
            "Give it again: ralph resume --holdout CMD"
        )
    return data.decode()


def output_folder(run: str) -> Path:
    return _folder() / run


def keep_output(run: str, name: str, command: str, done: Finished) -> Path:
    _write(path := output_folder(run) / f"{name}.txt", f"$ {command}\n{done.stdout}\n({how_it_ended(done)})\n")
    return path


def run_hidden(ctx: Context, name: str, cwd: Path, label: str, began: float) -> Hidden:
    """In a copy, so that no cache or test file of it is left for the agent to find."""
    command = command_named(name)
    in_home = [path for path in _paths_in(command, cwd) if path.is_relative_to(cwd) and _is_in_a_home(path, cwd)]
    done = Scratch(cwd, [command], None).run(ctx, command, also=in_home, unnamed=True, rebuild_since=began)
    keep_output(ctx.run, f"round-{ctx.round}-{label}", command, done)
    started = done.ok or not (done.code in (126, 127) or had_nothing_to_run(done.stdout))
    return Hidden(done.ok, round(done.seconds, 3), started)


def in_sight(commands: Sequence[str], cwd: Path, top: Path) -> list[Path]:
    """The tests that the commands name within the project."""
    paths = {path for command in commands for path in _paths_in(command, cwd) if top in path.parents}
    hints = re.compile("hidden|held.?out|holdout|secret", re.I)
    names = {path: f"{path.relative_to(top)}{'/' * path.is_dir()}" for path in paths}
    return sorted(path for path, name in names.items() if is_test(name) or hints.search(name))


def fingerprint(names: Sequence[str], cwd: Path, top: Path) -> str:
    """Of the code that the commands name outside the project, and of their tests within it."""
    commands = list(map(command_named, names))
    named = {path for command in commands for path in _paths_in(command, cwd)}
    outside = [path for path in named if not (path.is_relative_to(top) or top.is_relative_to(path))]
    files = (file for path in sorted({*outside, *in_sight(commands, cwd, top)}) for file in _code_in(path))
    stamps = [(file, change_stamp(file)) for file in islice(files, _MOST_FILES)]
    return sha256(repr(stamps).encode(errors="replace")).hexdigest()[:16] if stamps else ""


def _code_in(path: Path) -> Iterator[Path]:
    """With the data in a folder, but not a log that the command names."""
    if re.fullmatch(CODE, path.suffix) or (path.is_file() and os.access(path, os.X_OK)):
        yield path
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if not (is_cache(name) or is_installed(Path(folder, name))))
        yield from (Path(folder, name) for name in sorted(files))


def _paths_in(command: str, cwd: Path) -> list[Path]:
    paths = (Path(os.path.normpath(cwd / word)) for word in _WORD.findall(command))
    return [path for path in paths if os.path.exists(path)]


def _is_in_a_home(path: Path, cwd: Path) -> bool:
    return ".ralph" in path.relative_to(cwd).parts[:-1]


def _folder() -> Path:
    return xdg_folder("XDG_STATE_HOME", only_absolute=True) / "holdout"


def _write(path: Path, text: str) -> None:
    try:
        _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        path.parent.mkdir(exist_ok=True)
        write_atomic(path, text.encode(errors="replace"))
    except OSError as error:
        raise UsageError(
            f"Cannot store the hidden check in {_folder()} ({error.strerror}). Set XDG_STATE_HOME to a writable folder."
        ) from None
