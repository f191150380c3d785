"""The files of `--context`: which ones count, and their lines, however they were saved."""

import codecs
import io
import os
import re
import stat
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.git import Git
from ralph.system.text import decode, encodable, one_line

_BLOCK = 1 << 18
_KEYS = re.compile(r"\.env(\..*)?|\.(netrc|npmrc|pypirc|pgpass)|id_(rsa|dsa|ecdsa|ed25519)|.*\.(pem|key)", re.I)
_TOOLING = frozenset({".hg", ".svn", ".venv", "node_modules", "__pycache__"})
_OTHER_FORMATS = (b"%PDF-", b"{\\rtf")


@dataclass
class Listing:
    files: dict[str, Path] = field(default_factory=dict)
    """By the name that prompts and citations use."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many were left out, by reason."""


def skipped_text(skipped: Counter[str]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in sorted(skipped.items())) or "none"


def list_context(paths: Sequence[str], cwd: Path) -> Listing:
    """A file that is named is always taken. Inside a folder, ignored files, key files and links are left out."""
    listing, seen = Listing(), set()
    for given in paths:
        root = cwd / os.path.expanduser(given)  # noqa: PTH111 - unlike Path's, it never raises
        try:
            mode = root.stat().st_mode
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot read --context {given}: {getattr(error, 'strerror', error)}. Check the path."
            ) from None
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise UsageError(f"--context {given} is not a file or a folder. Save its text to a file, and name that.")
        real, shown = root.resolve(), Path(os.path.normpath(root))
        shown = shown.relative_to(cwd) if shown.is_relative_to(cwd) else Path(os.path.normpath(given))
        for name in _files_in(real, listing.skipped) if stat.S_ISDIR(mode) else [""]:
            if (path := real / name) not in seen:
                seen.add(path)
                label = encodable(str(shown / name))
                listing.files[str(path) if label in listing.files else label] = path
    return listing


def require_text(listing: Listing) -> None:
    """Refuse a context that has nothing to show."""
    skipped = listing.skipped.copy()
    for path in listing.files.values():
        with closing(read_blocks(path, skipped)) as blocks:
            if any(block.strip() for block in blocks):
                return
    raise UsageError(
        f"--context holds no text (files skipped: {skipped_text(skipped)}). "
        "Give text files, or name an ignored file itself."
    )


def read_blocks(path: Path, skipped: Counter[str]) -> Generator[str, None, None]:
    """A file's text in pieces of bounded size, with every line end as a newline. Counts a file that has none."""
    try:
        with path.open("rb") as file:
            head = file.read(_BLOCK)
            if (encoding := _encoding(head)) is None:
                skipped["binary"] += 1
                return
            decoder = codecs.getincrementaldecoder(encoding[0])("ralph-cp1252" if encoding[0] == "utf-8" else "replace")
            lines = io.IncrementalNewlineDecoder(decoder, translate=True)
            data = head[encoding[1] :]
            while data:
                yield lines.decode(data)
                data = file.read(_BLOCK)
            yield lines.decode(b"", final=True)
    except OSError:
        skipped["unreadable"] += 1


def _encoding(head: bytes) -> tuple[str, int] | None:
    """With the length of the byte-order mark. `None` for what is not text."""
    if head.startswith(_OTHER_FORMATS):
        return None
    sample = head[:8192]
    # A sample may end inside a character. A log may hold stray bytes, or the run of zeros that a crash leaves.
    trials = [sample[: len(sample) - cut] for cut in (range(4) if len(head) > len(sample) else [0])]
    for trial in trials:
        try:
            trial.decode()
        except UnicodeDecodeError:
            continue
        trials = [trial]
        break
    for trial in trials:
        try:
            found = decode(trial, "")
        except UsageError:
            continue
        return "utf-8" if found.encoding == "cp1252" else found.encoding, len(found.bom)
    rest = re.sub(rb"\0{4,}", b"", sample.removeprefix(codecs.BOM_UTF8))
    odd = len(re.findall("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]", rest.decode(errors="replace")))
    return ("utf-8", 0) if b"\n" in rest and odd * 100 < len(rest) else None


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """Logs mix encodings, so what is not UTF-8 is read as Windows-1252, byte by byte."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("ralph-cp1252", _as_cp1252)


def _files_in(folder: Path, skipped: Counter[str]) -> Iterator[str]:
    if _is_run(folder):
        return
    for name in _unignored(folder, skipped):
        path = folder / name
        try:
            mode = path.lstat().st_mode
        except FileNotFoundError:  # tracked, but deleted
            continue
        except OSError:
            skipped["unreadable"] += 1
            continue
        if _TOOLING.intersection(name.split("/")):
            skipped["ignored"] += 1
        elif stat.S_ISDIR(mode):
            if (path / ".git").exists():  # git does not look into another repository
                yield from (f"{name.rstrip('/')}/{inner}" for inner in _files_in(path, skipped))
        elif not stat.S_ISREG(mode):
            skipped["linked"] += 1
        elif _KEYS.fullmatch(path.name):
            skipped["secret"] += 1
        else:
            yield name


def _is_run(folder: Path) -> bool:
    return all(os.path.lexists(folder / name) for name in ("run.json", "events.jsonl", "rounds"))


def _unignored(folder: Path, skipped: Counter[str]) -> list[str]:
    """Git knows the ignore rules. A folder that is in no repository, or is ignored itself, borrows an empty one."""
    if not os.access(folder, os.R_OK | os.X_OK):
        skipped["unreadable"] += 1
        return []
    if Git(folder).attempt("-c", "core.fsmonitor=false", "check-ignore", "-q", "--no-index", ".").returncode == 1:
        return _listed(Git(folder), skipped)
    with tempfile.TemporaryDirectory(prefix="ralph-") as empty:
        for name in ("objects", "refs"):
            Path(empty, name).mkdir()
        Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
        return _listed(Git(folder, {"GIT_DIR": empty, "GIT_WORK_TREE": str(folder)}), skipped)


def _listed(git: Git, skipped: Counter[str]) -> list[str]:
    def names(which: str) -> tuple[list[str], str]:
        done = git.attempt("-c", "core.fsmonitor=false", "ls-files", "-z", "--others", which, "--exclude-standard")
        complaints = done.stderr.decode(errors="replace")
        if done.returncode:
            raise UsageError(f"Cannot list {git.cwd}: {one_line(complaints, 300)}. Name its files instead.")
        found = set(os.fsdecode(done.stdout).split("\0")[:-1])
        return sorted(name for name in found if ".ralph" not in name.split("/")), complaints

    taken, complaints = names("--cached")
    ignored = [name for name in names("--ignored")[0] if not (name.endswith("/") and _is_run(git.cwd / name))]
    skipped += Counter(ignored=len(ignored), unreadable=complaints.count("could not open directory"))
    return taken
