"""The files of `--context`: which ones count, and their lines, however they were saved."""

import codecs
import io
import os
import re
import stat
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import RalphError, UsageError
from ralph.system.git_files import list_files
from ralph.system.secrets import holds_only_keys, is_key_file
from ralph.system.text import Decoded, count, detect_encoding, encodable

_BLOCK = 1 << 18
TOOLING = frozenset({".hg", ".svn", ".venv", "node_modules", "__pycache__"})
_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f]")
_OTHER_FORMATS = (b"%PDF-", b"{\\rtf")


LeftOut = dict[Path, str]
"""Each file with the reason."""


@dataclass(frozen=True)
class Listing:
    files: dict[str, Path]
    """By the name that prompts and citations use."""
    skipped: Counter[str]
    """How many were left out, by reason."""
    keys: list[str]
    """The key files among those."""
    named_key_files: set[Path]
    """Files such as `.env` that were taken because they were named."""
    left_out: dict[str, str]
    """The reason for each file or folder that was left out. A folder's name ends with `/`."""
    folders: list[Path]
    """Those that were named."""

    @property
    def summary(self) -> str:
        return f"{count(len(self.files), 'file')} to read; skipped: {skipped_text(self.skipped)}"


def skipped_text(skipped: Counter[str]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in sorted(skipped.items())) or "none"


def list_context(paths: Sequence[str], cwd: Path) -> Listing:
    """Inside a folder, ignored files, key files and links are left out. A named file is taken unless it is a key."""
    files: dict[str, Path] = {}
    left_out: LeftOut = {}
    labels: dict[Path, str] = {}
    seen, named_keys = set(), set()
    for given in paths:
        root = cwd / os.path.expanduser(given)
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
        if holds_only_keys(real):
            left_out[real], labels[real] = "secret", str(shown)
            continue
        if is_key_file(real):
            named_keys.add(real)
        for name in _files_in(real, left_out) if stat.S_ISDIR(mode) else [""]:
            if (path := real / name) not in seen:
                seen.add(path)
                label = encodable(str(shown / name))
                files[encodable(str(path)) if label in files else label] = path
        labels |= {path: str(shown / path.relative_to(real)) for path in left_out if path not in labels}
    left_out = {path: reason for path, reason in left_out.items() if path not in seen}
    keys = [short_name(path, cwd) for path, reason in left_out.items() if reason == "secret"]
    named = {encodable(labels[path]) + _folder_mark(path): reason for path, reason in left_out.items()}
    roots = [(cwd / os.path.expanduser(given)).resolve() for given in paths]
    return Listing(
        files, Counter(left_out.values()), keys, named_keys, named, [root for root in roots if root.is_dir()]
    )


def _folder_mark(path: Path) -> str:
    return "/" if os.path.isdir(path) and not os.path.islink(path) else ""  # noqa: PTH112, PTH114


def short_name(path: Path, cwd: Path) -> str:
    return encodable(str(path.relative_to(cwd) if path.is_relative_to(cwd) else path))


def require_text(listing: Listing) -> None:
    """Refuse a context that has nothing to show."""
    skipped = listing.skipped.copy()
    for path in listing.files.values():
        with closing(read_blocks(path, skipped)) as blocks:
            if any(block.strip() for block in blocks):
                return
    raise UsageError(
        f"--context holds no text (files skipped: {skipped_text(skipped)}). "
        f"{'Keys are never sent to an agent. ' if listing.keys else ''}Give text files, or name an ignored file itself."
    )


def read_blocks(path: Path, skipped: Counter[str]) -> Generator[str, None, None]:
    """A file's text in pieces of bounded size, with every line end as a newline. Counts a file that has none."""
    try:
        with path.open("rb") as file:
            data = file.read(_BLOCK) + file.readline(_BLOCK)
            sample = re.sub(rb"\0\0(?:\0\0){7,}", b"", data)  # a crash leaves a run of zeros in a log
            encoding, errors = detect_encoding(sample)
            start = sample[:8192].decode(encoding, errors)
            padded = sample != data and "\n" not in start
            if padded or data.startswith(_OTHER_FORMATS) or 50 * len(_CONTROLS.findall(start)) > len(start):
                skipped["binary"] += 1
                return
            lines = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
            yield Decoded(lines.decode(data).removeprefix("\ufeff"), encoding).text
            while data:
                data = file.read(_BLOCK)
                yield Decoded(lines.decode(data, final=not data), encoding).text
    except OSError:
        skipped["unreadable"] += 1


def _files_in(folder: Path, left_out: LeftOut) -> Iterator[str]:
    if _is_run(folder):
        return
    for name in _unignored(folder, left_out):
        path = folder / name
        try:
            mode = path.lstat().st_mode
        except FileNotFoundError:  # tracked, but deleted
            continue
        except OSError:
            left_out[path] = "unreadable"
            continue
        if TOOLING.intersection(name.split("/")):
            left_out[path] = "ignored"
        elif stat.S_ISDIR(mode):
            if (path / ".git").exists():  # git does not look into another repository
                yield from (f"{name.rstrip('/')}/{inner}" for inner in _files_in(path, left_out))
        elif not stat.S_ISREG(mode):
            left_out[path] = "linked"
        elif is_key_file(path):
            left_out[path] = "secret"
        else:
            yield name


def _is_run(folder: Path) -> bool:
    return all(os.path.lexists(folder / name) for name in ("run.json", "events.jsonl", "rounds"))


def _unignored(folder: Path, left_out: LeftOut) -> list[str]:
    if not os.access(folder, os.R_OK | os.X_OK):
        left_out[folder] = "unreadable"
        return []
    try:
        taken, ignored = list_files(folder, "--cached"), list_files(folder, "--ignored").names
    except RalphError as error:
        raise UsageError(f"{error} Name its files instead.") from None
    for name in ignored:
        if ".ralph" not in name.split("/") and not (name.endswith("/") and _is_run(folder / name)):
            left_out[folder / name] = "ignored"
    left_out |= {folder / name: "unreadable" for name in taken.unreadable}
    return [name for name in taken.names if ".ralph" not in name.split("/")]
