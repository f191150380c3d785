"""A repository's commits, with each version of a file read and masked as a file of the context is.

Git only lists commits and hands over files. It makes no diff and matches no query: its diff could start in the middle
of a private key, and its matches would give away what is masked.
"""

import functools
import os
import subprocess
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from ralph.search.files import read_blocks
from ralph.search.masking import Masker
from ralph.search.passages import tidy
from ralph.system.git import Git, GitError
from ralph.system.secrets import is_key_file
from ralph.system.text import MB, Decoded, detect_encoding, encodable, newlines, one_line

SECONDS = 10
_LARGEST = 2 * MB
# A partial clone would fetch what it lacks, with the programs that its config names.
_ENV = {"GIT_FLUSH": "1", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_SETTINGS = ("-c", "core.fsmonitor=false", "-c", "log.follow=false", "-c", "diff.relative=false")
_LOG = (
    *("--literal-pathspecs", "log", "-z", "--raw", "--root"),
    *("--no-abbrev", "--no-color", "--no-notes", "--encoding=UTF-8"),
    *("--no-show-signature", "--no-ext-diff", "--no-textconv", "--find-renames", "-l200"),
    "--format=%H%x00%P%x00%aI%x00%cI%x00%ct%x00%an%x00%B",
)


class Version(NamedTuple):
    path: str
    """From the repository's top."""
    blob: str


class Change(NamedTuple):
    """A side is `None` where there is no regular file."""

    old: Version | None
    new: Version | None
    others: tuple[Version, ...] = ()
    """In a merge, the file as the other parents had it."""


class Commit(NamedTuple):
    id: str
    parents: list[str]
    written: str
    committed: str
    seconds: int
    author: str
    message: str
    changes: list[Change]


class Text(NamedTuple):
    lines: list[str]
    is_key: bool = False
    problem: str = ""
    """Why it has no lines."""


class Repository:
    """Once it is stopped, reading raises `TimeoutError`."""

    def __init__(self, git: Git, stack: ExitStack) -> None:
        self.git, self._stack = git, stack
        self._processes: list[subprocess.Popen[bytes]] = []
        self._late = False
        self._sizes, self._contents = self._start("cat-file", "--batch-check"), self._start("cat-file", "--batch")
        self.text = functools.lru_cache(16)(self._text)
        self.data = functools.lru_cache(16)(self._data)

    def stop(self) -> None:
        self._late = True
        for process in self._processes:
            process.kill()

    def resolve(self, revision: str) -> str | None:
        """The id of the commit that it names."""
        if "\0" in revision or revision.startswith(("-", "^", ":")):
            return None
        done = self.git.attempt("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", env=_ENV)
        return None if done.returncode else done.stdout.decode().strip()

    @functools.cached_property
    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository").strip() == b"true"

    def ignores(self, path: str) -> bool:
        """By today's ignore files."""
        process, fields = self._ignoring
        try:
            os.write(cast("IO[bytes]", process.stdin).fileno(), os.fsencode(f"./{path}\0"))
            _file, _line, rule, _path = (next(fields, None) for _ in range(4))
        except BrokenPipeError:
            rule = None
        if rule is None:
            raise self._failure(process)
        return bool(rule) and not rule.startswith(b"!")

    @functools.cached_property
    def _ignoring(self) -> tuple[subprocess.Popen[bytes], Iterator[bytes]]:
        process = self._start("check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
        return process, _fields(cast("IO[bytes]", process.stdout))

    def commit(self, commit_id: str, *paths: str) -> Commit | None:
        """A merge is compared with its first parent."""
        found = next(self.log("--no-walk", "-m", "--first-parent", commit_id, "--", *paths), None)
        return found if found and found.id == commit_id else None

    def log(self, *args: str) -> Iterator[Commit]:
        process = self._start(*_LOG, *args)
        fields, commit = _fields(cast("IO[bytes]", process.stdout)), None
        try:
            for field in fields:
                if commit and field.lstrip().startswith(b":"):
                    commit.changes.append(_change(field.strip().decode(), fields))
                elif field.strip():
                    if commit:
                        yield commit
                    parents, written, committed, seconds, author, message = (next(fields) for _ in range(6))
                    commit = Commit(
                        field.decode().strip(),
                        parents.decode().split(),
                        written.decode(),
                        committed.decode(),
                        int(seconds or 0),
                        _decoded(author),
                        _decoded(message),
                        [],
                    )
        except StopIteration:
            raise self._failure(process) from None
        if process.wait():
            raise self._failure(process)
        if commit:
            yield commit

    def _data(self, blob: str) -> bytes | None:
        """`None` if it is too large."""
        if (size := self._ask(self._sizes, blob)) > _LARGEST:
            return None
        self._ask(self._contents, blob)
        data = cast("IO[bytes]", self._contents.stdout).read(size + 1)
        if len(data) <= size:
            raise self._failure(self._contents)
        return data[:-1]

    def _text(self, version: Version) -> Text:
        data = self.data(version.blob)
        with _as_file(version.path, data or b"") as file:
            if is_key_file(file):
                return Text([], is_key=True)
            skipped: Counter[str] = Counter()
            text = tidy("".join(Masker().masked(version.path, read_blocks(file, skipped), is_key_file=False)))
        if data is None or skipped:
            return Text([], problem="too large to compare" if data is None else "binary")
        return Text(text.removesuffix("\n").split("\n") if text else [])

    def _ask(self, process: subprocess.Popen[bytes], blob: str) -> int:
        try:
            os.write(cast("IO[bytes]", process.stdin).fileno(), f"{blob}\n".encode())
            return int(cast("IO[bytes]", process.stdout).readline().split()[2])
        except (BrokenPipeError, IndexError):
            process.kill()
            raise self._failure(process) from None

    def _start(self, *args: str) -> subprocess.Popen[bytes]:
        process = self._stack.enter_context(self.git.started(*_SETTINGS, *args, env=_ENV))
        self._stack.callback(process.kill)
        self._processes.append(process)
        if self._late:
            raise TimeoutError
        return process

    def _failure(self, process: subprocess.Popen[bytes]) -> Exception:
        if self._late:
            return TimeoutError()
        complaint = one_line(cast("IO[bytes]", process.stderr).read().decode(errors="replace"), 150)
        return GitError(complaint or "The repository lacks an old version of a file.")


@contextmanager
def opened(git: Git, seconds: float = SECONDS) -> Iterator[Repository]:
    with ExitStack() as stack:
        repository = Repository(git, stack)
        timer = threading.Timer(seconds, repository.stop)
        timer.start()
        stack.callback(timer.cancel)
        yield repository


def masked(text: str) -> str:
    return tidy("".join(Masker().masked("", [newlines(text)], is_key_file=False)))


def shown(path: str) -> str:
    return one_line(masked(encodable(path)))


@contextmanager
def _as_file(path: str, data: bytes) -> Iterator[Path]:
    """The rules for keys and encodings take a file, and go by its name and its two nearest folders."""
    parts = [part for part in PurePosixPath(path).parts[-3:] if part not in ("..", "/")]
    with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
        file = Path(scratch, *parts)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        yield file


def _decoded(data: bytes) -> str:
    encoding, errors = detect_encoding(data)
    return Decoded(data.decode(encoding, errors), encoding).text


def _fields(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := os.read(stream.fileno(), 1 << 16):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole


def _change(raw: str, fields: Iterator[bytes]) -> Change:
    """From `:MODE MODE BLOB BLOB STATUS` and one or two paths. A merge has a colon, mode and blob for each parent."""
    *words, status = raw.lstrip(":").split()
    sides = len(words) // 2
    paths = [os.fsdecode(next(fields))] * sides
    if sides == 2 and status[0] in "RC":
        paths[1] = os.fsdecode(next(fields))
    old, *others, new = (
        Version(path, blob) if mode.startswith("100") else None
        for path, mode, blob in zip(paths, words[:sides], words[sides:], strict=True)
    )
    return Change(old, new, tuple(filter(None, others)))
