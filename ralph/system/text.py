"""Reading people's files however they were saved, and keeping untrusted text inert."""

import codecs
import re
import stat
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ralph.errors import UsageError

MB = 1_000_000

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_SURROGATES = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Decoded:
    """A file's text, with what it takes to write the same bytes back."""

    text: str
    encoding: str
    bom: bytes = b""


def decode(data: bytes, source: str) -> Decoded:
    """Decode by byte-order mark, else as UTF-8, else as Windows-1252. Line ends are left alone."""
    bom, encoding = next(((b, e) for b, e in _BOMS if data.startswith(b)), (b"", "utf-8"))
    if not bom and b"\0" in data:
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
        if max(data[1::2].count(0), data[::2].count(0)) * 4 < len(data):
            raise UsageError(f"{source} is a binary file. Give a text file.")
    for attempt in (encoding, "cp1252") if encoding == "utf-8" and not bom else (encoding,):
        try:
            text = data[len(bom) :].decode(attempt)
        except UnicodeDecodeError:
            continue
        if "\0" in text:
            raise UsageError(f"{source} is a binary file. Give a text file.")
        if attempt != "cp1252" or _looks_western(data):
            return Decoded(text, attempt, bom)
    raise UsageError(f"{source} is not text in an encoding that ralph knows. Save it as UTF-8.")


def _looks_western(data: bytes) -> bool:
    """Western text has an accent here and there. Long runs of such bytes are another script, in its own code page."""
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", data)))
    return 2 * in_runs <= len(data) - len(data.decode("ascii", errors="ignore"))


def read_bytes(path: Path, limit: int = 2 * MB) -> bytes:
    """An input file's bytes, refused quickly when it is missing or too large."""
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            raise UsageError(f"{path} is a folder. Give a file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit / MB:g} MB. Split it or use a smaller file.")
    return data


def read_text(path: Path, limit: int = 2 * MB) -> str:
    """An input file's text, with every kind of line end read as a newline."""
    return newlines(decode(read_bytes(path, limit), str(path)).text)


def newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON escapes and undecodable arguments can bring in."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def printable(text: str) -> str:
    """Drop whatever could move a terminal's cursor or reorder its text. Newlines and tabs stay."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def one_line(text: str, width: int | None = None) -> str:
    """Printable text on a single line, cut to `width` characters."""
    line = " ".join(printable(re.sub(r"\s", " ", text)).split())
    return line if width is None or len(line) <= width else line[: width - 1].rstrip() + "…"


def clip(text: str, limit: int = MB) -> str:
    """At most `limit` bytes of text: its head and its tail."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    half = max(limit // 2 - 40, 1)
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{head}\n[... {len(data) - 2 * half} bytes left out ...]\n{tail}"


def shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines two texts share at their start, and how many of the rest at their end."""
    head = sum(takewhile(bool, map(str.__eq__, old, new)))
    return head, sum(takewhile(bool, map(str.__eq__, old[head:][::-1], new[head:][::-1])))


def count(number: int, noun: str) -> str:
    """`1 round`, `2 rounds`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, known: list[str]) -> str:
    """A sentence that suggests the nearest known word, or lists them all."""
    import difflib

    near = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"Use one of: {', '.join(known)}."
