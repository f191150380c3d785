"""Reading people's files however they were saved, and keeping untrusted text inert."""

import difflib
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ralph.errors import UsageError

MB = 1_000_000

LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
STRAY = re.compile("[\udc80-\udcff]")
"""A byte of a UTF-8 file that is not UTF-8, as Python's `surrogateescape` holds it."""

_REVERSIBLE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"]
_CODE_PAGES = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949"]
# How much likelier than Windows-1252 another encoding must be: `£5` alone fits any of them.
_LEAD = 0.1
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_SURROGATES = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Decoded:
    """A file's text, with what it takes to write the same bytes back."""

    raw: str
    """The same characters in the same places as `text`, but for stray bytes."""
    encoding: str
    bom: bytes = b""

    @property
    def text(self) -> str:
        """A stray byte is read as Windows-1252."""
        return STRAY.sub(lambda byte: byte[0].encode(errors="surrogateescape").decode("cp1252", "replace"), self.raw)

    @property
    def data(self) -> bytes:
        return self.bom + self.raw.encode(self.encoding, "surrogateescape")


def detect_encoding(data: bytes) -> tuple[str, str]:
    """The codec and the error handler to read these bytes with: UTF-8, or else what chardet takes them for."""
    text = data.decode(errors="ignore")
    # chardet rules out UTF-8 for a single stray byte. Valid characters outweigh those, and an `é` breaks a tie.
    stray, valid = len(data) - len(text.encode()), len(text.encode()) - len(text)
    is_utf8 = not stray or stray < valid + bool(re.search("[\xa0-\xff]", text)) or text.startswith("\ufeff")
    encoding = "utf-8" if is_utf8 else "cp1252"
    if not is_utf8 or re.search(rb"\0[^\0]\0", data):  # English in UTF-16 is valid UTF-8 too
        import chardet

        # It weighs only the first 16 KB, so it gets the lines that tell. Colour codes would pass for binary data.
        telling = data if b"\0" in data else b"".join(line for line in data.splitlines(True) if not line.isascii())
        ranking = chardet.detect_all(
            telling.replace(b"\x1b", b" "),
            ignore_threshold=True,
            max_bytes=len(data),
            compat_names=False,
            include_encodings=_REVERSIBLE + _CODE_PAGES,
        )
        western = next((guess["confidence"] for guess in ranking if guess["encoding"] == "cp1252"), 0)
        if ranking[0]["confidence"] > western + _LEAD:
            encoding = ranking[0]["encoding"] or encoding
    if encoding in ("utf-16", "utf-32"):  # these codecs would write back in this machine's byte order
        encoding += "-le" if data[0] == 0xFF else "-be"
    return encoding, "surrogateescape" if encoding == "utf-8" else "replace"


def decode(data: bytes, source: str) -> Decoded:
    """Only what can be written back byte for byte is accepted. Line ends are left alone."""
    encoding, errors = detect_encoding(data)
    raw = data.decode(encoding, errors)
    if "\0" in raw:
        raise UsageError(f"{source} is a binary file. Give a text file.")
    if encoding not in _REVERSIBLE or raw.encode(encoding, errors) != data:
        raise UsageError(f"{source} is not text in an encoding that ralph knows. Save it as UTF-8.")
    return Decoded(raw[1:], encoding, raw[0].encode(encoding)) if raw.startswith("\ufeff") else Decoded(raw, encoding)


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
    return _SURROGATES.sub("\ufffd", text)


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


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few, for a message."""
    shown = ", ".join(one_line(name, 100) for name in names[:most])
    return f"{shown} and more" if len(names) > most else shown


def count(number: int, noun: str) -> str:
    """`1 round`, `2 rounds`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, known: list[str]) -> str:
    """A sentence that suggests the nearest known word, or lists them all."""
    near = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"Use one of: {', '.join(known)}."
