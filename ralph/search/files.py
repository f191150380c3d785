"""The files of `--context`: which ones count, and their lines, however they were saved."""

import codecs
import io
import os
import re
import stat
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.git import Git
from ralph.system.text import decode, encodable, one_line

_BLOCK = 1 << 18
_KEYS = re.compile(r"\.env(\..*)?|\.(netrc|npmrc|pypirc|pgpass)|id_(rsa|dsa|ecdsa|ed25519)|.*\.(pem|key)", re.I)
_TOOLING = frozenset({".hg", ".svn", ".venv", "node_modules", "__pycache__"})
_CONTROLS = re.compile(rb"[\x00-\x07\x0e-\x1a\x1c-\x1f]")
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "euc_jp", "gb18030", "big5", "cp949"]
_OTHER_FORMATS = (b"%PDF-", b"{\\rtf")


LeftOut = dict[Path, str]
"""Each file with the reason."""


@dataclass(frozen=True)
class Listing:
    files: dict[str, Path]
    """By the name that prompts and citations use."""
    skipped: Counter[str]
    """How many were left out, by reason."""


def skipped_text(skipped: Counter[str]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in sorted(skipped.items())) or "none"


def list_context(paths: Sequence[str], cwd: Path) -> Listing:
    """A file that is named is always taken. Inside a folder, ignored files, key files and links are left out."""
    files: dict[str, Path] = {}
    left_out: LeftOut = {}
    seen = set()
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
        for name in _files_in(real, left_out) if stat.S_ISDIR(mode) else [""]:
            if (path := real / name) not in seen:
                seen.add(path)
                label = encodable(str(shown / name))
                files[encodable(str(path)) if label in files else label] = path
    return Listing(files, Counter(reason for path, reason in left_out.items() if path not in seen))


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
    if b"\0" in sample or sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        for trial in (sample, sample[:-2]):  # a sample may end inside a character
            with suppress(UsageError):
                found = decode(trial, "")
                return found.encoding, len(found.bom)
        sample = re.sub(rb"\0{16,}", b"", sample)  # a crash leaves a run of zeros in a log
        if b"\n" not in sample:
            return None
    if 50 * len(_CONTROLS.findall(sample)) > len(sample):
        return None
    return _code_page(head) or "utf-8", len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0


def _code_page(head: bytes) -> str | None:
    """A guess for Cyrillic, Chinese and the like. Western text has only an accent here and there."""
    if head.isascii():
        return None
    lines = head[: head.rfind(b"\n") + 1] if len(head) == _BLOCK else head
    beyond_ascii = sum(map(len, re.findall(rb"[\x80-\xff]+", lines)))
    in_runs = sum(map(len, re.findall(rb"(?:[\x80-\xff][@-~]?){2}[\x80-\xff]+", lines)))
    if 4 * lines.decode(errors="replace").count("\ufffd") <= beyond_ascii or 2 * in_runs < beyond_ascii:
        return None
    from charset_normalizer import from_bytes

    best = from_bytes(lines, cp_isolation=_CODE_PAGES).best()
    return best.encoding if best else None


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """Logs mix encodings, so what is not UTF-8 is read as Windows-1252, byte by byte."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("ralph-cp1252", _as_cp1252)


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
        if _TOOLING.intersection(name.split("/")):
            left_out[path] = "ignored"
        elif stat.S_ISDIR(mode):
            if (path / ".git").exists():  # git does not look into another repository
                yield from (f"{name.rstrip('/')}/{inner}" for inner in _files_in(path, left_out))
        elif not stat.S_ISREG(mode):
            left_out[path] = "linked"
        elif _KEYS.fullmatch(path.name):
            left_out[path] = "secret"
        else:
            yield name


def _is_run(folder: Path) -> bool:
    return all(os.path.lexists(folder / name) for name in ("run.json", "events.jsonl", "rounds"))


def _unignored(folder: Path, left_out: LeftOut) -> list[str]:
    """Git knows the ignore rules. A folder that is in no repository, or is ignored itself, borrows an empty one."""
    if not os.access(folder, os.R_OK | os.X_OK):
        left_out[folder] = "unreadable"
        return []
    if Git(folder).attempt("-c", "core.fsmonitor=false", "check-ignore", "-q", "--no-index", ".").returncode == 1:
        return _listed(Git(folder), left_out)
    with tempfile.TemporaryDirectory(prefix="ralph-") as empty:
        for name in ("objects", "refs"):
            Path(empty, name).mkdir()
        Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
        return _listed(Git(folder, {"GIT_DIR": empty, "GIT_WORK_TREE": str(folder)}), left_out)


def _listed(git: Git, left_out: LeftOut) -> list[str]:
    def names(which: str) -> tuple[list[str], str]:
        done = git.attempt("-c", "core.fsmonitor=false", "ls-files", "-z", "--others", which, "--exclude-standard")
        complaints = done.stderr.decode(errors="replace")
        if done.returncode:
            raise UsageError(f"Cannot list {git.cwd}: {one_line(complaints, 300)}. Name its files instead.")
        found = set(os.fsdecode(done.stdout).split("\0")[:-1])
        return sorted(name for name in found if ".ralph" not in name.split("/")), complaints

    taken, complaints = names("--cached")
    ignored = [name for name in names("--ignored")[0] if not (name.endswith("/") and _is_run(git.cwd / name))]
    left_out |= {git.cwd / name: "ignored" for name in ignored}
    left_out |= {git.cwd / name: "unreadable" for name in re.findall("could not open directory '(.*)'", complaints)}
    return taken
