"""One version of the user's file, with all that it takes to change its text and no other byte."""

import json
import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from ralph.errors import UsageError
from ralph.system.diffs import compare
from ralph.system.redaction import redact
from ralph.system.text import MB, STRAY, Decoded, decode, newlines

LARGEST = 2 * MB
MASK = re.compile(r"\[redacted:[^\]\s]{1,200}\]")
"""What stands for a secret in a draft, as in everything that is stored or sent."""

_STORED_STRAY = re.compile("\0(dc[89a-f][0-9a-f])")


@dataclass(frozen=True, eq=False)
class Draft:
    raw: str
    """With its own line ends. JSON cannot hold a stray byte, so that is a NUL, which no text has, and its number."""
    encoding: str = "utf-8"
    bom: bool = False

    @classmethod
    def of(cls, data: bytes, source: str = "The kept version") -> "Draft":
        decoded = decode(data, source)
        raw = STRAY.sub(lambda byte: f"\0{ord(byte[0]):x}", decoded.raw)
        return cls(raw, decoded.encoding, bool(decoded.bom))

    @cached_property
    def text(self) -> str:
        """With a newline for every kind of line end."""
        return newlines(self._decoded.text)

    @cached_property
    def data(self) -> bytes:
        return self._decoded.data

    @property
    def _decoded(self) -> Decoded:
        raw = _STORED_STRAY.sub(lambda byte: chr(int(byte[1], 16)), self.raw)
        return Decoded(raw, self.encoding, "\ufeff".encode(self.encoding) if self.bom else b"")

    @cached_property
    def digest(self) -> str:
        return sha256(self.data).hexdigest()[:20]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Draft) and self.data == other.data

    def __hash__(self) -> int:
        return hash(self.data)

    def with_text(self, text: str) -> "Draft":
        """Lines that stay keep their own bytes. Raises `UnicodeEncodeError` if the encoding cannot hold the text."""
        text.encode(self.encoding)
        lines = zip(self.text.split("\n"), newlines(self.raw).split("\n"), strict=True)
        as_saved = dict(lines) if "\0" in self.raw else {}  # only a stray byte is saved otherwise than it reads
        raw = "\n".join(as_saved.get(line, line) for line in text.split("\n"))
        return Draft(redact(_with_ends(self.raw, raw) if "\r" in self.raw else raw), self.encoding, self.bom)

    def reads_back(self) -> bool:
        """Each round detects the encoding afresh, and must find the same text."""
        try:
            return Draft.of(self.data).text.lstrip("\ufeff") == self.text.lstrip("\ufeff")
        except UsageError:
            return "\0" in self.text  # which is for the guards to report

    def masked(self) -> "Draft":
        return Draft(redact(self.raw), self.encoding, self.bom)

    def unmasked(self, actual: "Draft | None") -> "Draft":
        """With the secrets back that `actual` holds, or with `None` any from the environment."""

        def secret(mask: re.Match[str]) -> str:
            forms = [form for form in _forms(mask[0]) if actual is None or form in actual.raw]
            if forms and (actual is None or mask[0] not in actual.raw):
                return forms[0]
            if actual is not None and not forms and mask[0] in actual.raw:
                return mask[0]  # the user's own words
            raise UsageError(
                f"The file's text has {mask[0]} in place of a secret, and ralph cannot tell which value belongs there. "
                "Take the secret out of the file, or set that variable as it was when the run began."
            )

        return Draft(MASK.sub(secret, self.raw), self.encoding, self.bom)


def _forms(mask: str) -> list[str]:
    """The texts that are redacted as `mask`: a variable's value, plain or escaped, or the password in its URL."""
    value = os.environ.get(mask[len("[redacted:") : -1], "").strip()
    forms = [value, json.dumps(value)[1:-1], *re.findall(r"://[^/:@\s]*:([^/@\s]+)@", value)]
    return [form for form in dict.fromkeys(forms) if redact(form) == mask]


def _with_ends(raw: str, text: str) -> str:
    ends = re.findall(r"\r\n?|\n", raw)
    kinds = Counter(ends)
    usual = kinds.most_common(1)[0][0]
    if len(kinds) == 1:
        return text.replace("\n", usual)
    new = text.split("\n")
    chosen = [usual] * len(new)
    for stretch in compare(newlines(raw).split("\n"), new):
        kept = ends[stretch.old][: stretch.new.stop - stretch.new.start]
        chosen[stretch.new.start : stretch.new.start + len(kept)] = kept
    chosen[-1] = ""
    # A lone CR before an empty line that ends in LF would read as one CRLF.
    for index in reversed(range(len(new) - 1)):
        if chosen[index] == "\r" and not new[index + 1] and chosen[index + 1] == "\n":
            chosen[index + 1] = "\r\n"
    return "".join(line + end for line, end in zip(new, chosen, strict=True))
