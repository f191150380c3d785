"""Bounded capture of a stream: its head and its tail, in flat memory."""

from collections.abc import Callable

from ralph.system.redaction import redact
from ralph.system.text import MB, clip

_HALF = MB // 2
_LONGEST_LINE = 4 * MB
# Kept beyond each cut until redaction is done, so that a cut cannot leave half of a key behind.
_MARGIN = 8192


class Capture:
    """Keeps at most 1 MB of what it is fed, and hands each whole line to `on_line`."""

    def __init__(
        self, on_line: Callable[[str], None] | None = None, on_chunk: Callable[[bytes], None] | None = None
    ) -> None:
        self._head, self._tail, self._line = bytearray(), bytearray(), bytearray()
        self._size = 0
        self._on_line, self._on_chunk = on_line, on_chunk
        self._skipping = False

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = max(_HALF + _MARGIN - len(self._head), 0)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -(_HALF + _MARGIN)]
        if self._on_line:
            self._split(chunk)
        if self._on_chunk:
            self._on_chunk(chunk)

    def close(self) -> None:
        if self._line:
            self._split(b"\n")

    @property
    def clipped(self) -> bool:
        return self._size > MB

    def text(self) -> str:
        if self._size == len(self._head) + len(self._tail):
            return clip(redact((self._head + self._tail).decode(errors="replace")))
        head = redact(self._head.decode(errors="replace")).encode()[:-_MARGIN][: _HALF - 50]
        tail = redact(self._tail.decode(errors="replace")).encode()[_MARGIN:][-(_HALF - 50) :]
        note = f"\n[... {self._size - len(head) - len(tail)} bytes left out ...]\n"
        return head.decode(errors="ignore") + note + tail.decode(errors="ignore")

    def _split(self, chunk: bytes) -> None:
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline and self._on_line:
            lines = redact((self._line + whole).decode(errors="replace")).split("\n")
            for line in lines[1:] if self._skipping else lines:
                self._on_line(line)
            self._line.clear()
            self._skipping = False
        self._line += rest
        if len(self._line) > _LONGEST_LINE:
            self._line.clear()
            self._skipping = True
