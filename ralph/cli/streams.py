"""stdout and stderr that outlast their reader, so that `| head -1` or a closed terminal changes no exit code."""

import io
import os
import sys
from typing import Any, TextIO


class _Output(io.FileIO):
    """After a failed write, the rest is thrown away."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._holds_result = descriptor == 1 and not self.isatty()

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            _discard(self.fileno())
            if self._holds_result and not isinstance(error, ConnectionError):
                raise  # such as a full disk: someone will look for this output
            return super().write(data)


def protect_output() -> None:
    if sys.stdout is sys.__stdout__:
        sys.stdout = _reopened(sys.stdout, 1)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopened(sys.stderr, 2)


def _reopened(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is None:  # closed from the start, as by `>&-`
        _discard(descriptor)
    output = io.BufferedWriter(_Output(descriptor))
    return io.TextIOWrapper(output, stream.encoding if stream else "utf-8", "replace", line_buffering=True)


def _discard(descriptor: int) -> None:
    if (null := os.open(os.devnull, os.O_WRONLY)) != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
