"""A person at the terminal, or a pipe in their place. Questions go to stderr, so that stdout stays the result's."""

import contextlib
import os
import select
import shutil
import sys
from collections.abc import Callable
from typing import Literal

from ralph.system.redaction import redact
from ralph.system.text import decode, one_line, printable
from ralph.system.wrapping import hanging

_STYLES = {"plain": "", "bold": "\x1b[1m", "dim": "\x1b[2m"}
_WIDEST = 100
_LONGEST_LINE = 1 << 20


def show(text: str = "", lead: str = "", style: Literal["plain", "bold", "dim"] = "plain") -> None:
    """One paragraph, hanging from `lead`."""
    text = one_line(redact(text))
    if not sys.stderr.isatty():
        return _write(f"{lead}{text}\n")
    width = max(min(shutil.get_terminal_size().columns - 1, _WIDEST), len(lead) + 20)
    text = hanging(text, width, lead, " " * len(lead))
    plain = not _STYLES[style] or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return _write(f"{text}\n" if plain else f"{_STYLES[style]}{text}\x1b[0m\n")


def read_line(prompt: str, check: Callable[[], None]) -> str | None:
    """`None` at the end of input. `check` is called all the while, and may raise."""
    _write(prompt)
    line, echoed = None, False
    try:
        line, echoed = _next_line(check), bool(sys.stdin and not sys.stdin.closed and sys.stdin.isatty())
    finally:
        if line is None or not echoed:
            _write(f"{printable(redact(line or '')).rstrip()}\n")
    return line


def _next_line(check: Callable[[], None]) -> str | None:
    if sys.stdin is None or sys.stdin.closed:
        return None
    try:
        descriptor = sys.stdin.fileno()
    except OSError:  # a program put an object of its own there
        return sys.stdin.readline() or None
    data = bytearray()
    # Byte by byte, so that the lines which this run does not use are left for whatever reads next.
    while not data.endswith(b"\n") and len(data) < _LONGEST_LINE:
        check()
        try:
            if select.select([descriptor], [], [], 0.05)[0]:
                if not (byte := os.read(descriptor, 1)):
                    break
                data += byte
        except OSError:  # the terminal has gone
            return None
    return decode(bytes(data), "The answer on stdin").text if data else None


def _write(text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)
