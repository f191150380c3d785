"""Child processes with deadlines, bounded output, and no life after ralph's."""

import contextlib
import functools
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from ralph.system.capture import Capture

CANNOT_RUN = (126, 127)
"""The shell's exit codes for a program that is missing or not executable."""
_MARK = "RALPH_CHILD"
_GRACE = 0.5
_INHERITED: ContextVar[Mapping[str, str]] = ContextVar("variables")

# Each child's process group holds a watcher that blocks on a pipe whose other end only ralph has. However ralph
# dies, the pipe closes and the watcher ends the group, and (on Linux) whatever left the group but carries the mark.
_WATCHED = f"""
( ( trap '' TERM; read _ <"/dev/fd/$1"; kill -s TERM 0; sleep {_GRACE}
    for file in $(grep -lsaF "{_MARK}=$2." /proc/[0-9]*/environ); do
        pid=${{file#/proc/}}; kill -s KILL "${{pid%/environ}}"
    done
    kill -s KILL 0 ) </dev/null >/dev/null 2>&1 & )
export {_MARK}="$2."; shift 2; exec "$@"
"""


@dataclass(frozen=True)
class Finished:
    """How a command ended. Its output is redacted, and cut to a head and a tail of 1 MB in all."""

    code: int
    stdout: str
    stderr: str = ""
    seconds: float = 0.0
    timed_out: bool = False
    clipped: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


@contextlib.contextmanager
def children_get(variables: Mapping[str, str]) -> Iterator[None]:
    """For the processes of this thread alone, and of any that runs in a copy of its context."""
    token = _INHERITED.set(variables)
    try:
        yield
    finally:
        _INHERITED.reset(token)


@functools.cache
def _lifeline() -> int:
    return os.pipe()[0]  # the write end stays open, and unused, for as long as this process lives


class Child:
    """A command in a process group of its own."""

    def __init__(
        self,
        command: str | Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str | None] | None = None,
        family: str = "",
        **streams: Any,
    ) -> None:
        """A string runs in the shell. `env` adds to ralph's environment; `None` there removes a variable.

        `end_strays(family)` ends whatever the child leaves behind.
        """
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        variables = {**os.environ, **_INHERITED.get({}), **(env or {})}
        merged = {key: value for key, value in variables.items() if value is not None}
        self._mark = f"{family}.{os.urandom(6).hex()}"
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHED, "sh", str(_lifeline()), self._mark, *argv],
            cwd=cwd,
            env=merged,
            pass_fds=[_lifeline()],
            start_new_session=True,
            **streams,
        )

    def end(self) -> None:
        """End the whole group, politely at first if the command itself still runs."""
        running = self.process.poll() is None
        if running:
            self._signal(signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(_GRACE)
        self._signal(signal.SIGKILL)
        self.process.wait()
        if running:
            end_strays(self._mark)

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


def end_strays(family: str) -> None:
    """Kill the processes of a family that left their group, as daemons do. Linux only."""
    if not family:
        return
    needle = f"{_MARK}={family}.".encode()
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if needle in (entry / "environ").read_bytes():
                os.kill(int(entry.name), signal.SIGKILL)


def run_command(
    command: str | Sequence[str],
    *,
    timeout: float,
    stdin: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    family: str = "",
    cancelled: Callable[[], bool] = lambda: False,
    on_line: Callable[[str], None] | None = None,
    on_chunk: Callable[[bytes], None] | None = None,
    merge: bool = False,
) -> Finished:
    """Run a command to its end, its timeout or its cancellation, which also counts as timed out.

    `on_line` sees each line of stdout as it arrives, and `on_chunk` (cheaper, unredacted) each read.
    `merge` sends stderr to stdout.
    """
    started = time.monotonic()
    pipe = subprocess.PIPE
    errors = subprocess.STDOUT if merge else pipe
    child = Child(command, cwd=cwd, env=env, family=family, stdin=pipe, stdout=pipe, stderr=errors, bufsize=0)
    out, err = Capture(on_line, on_chunk), Capture()
    with child.process:
        pipes = _Pipes(child.process, stdin.encode(errors="replace"), out, err)
        try:
            while child.process.poll() is None and time.monotonic() < started + timeout and not cancelled():
                pipes.pump(0.05)
            timed_out = child.process.poll() is None
            seconds = time.monotonic() - started
        finally:
            child.end()
        pipes.drain()
    out.close()
    return Finished(child.process.returncode, out.text(), err.text(), seconds, timed_out, out.clipped)


class _Pipes:
    """Feeds a child and reads from it without ever blocking on it."""

    def __init__(self, process: subprocess.Popen[Any], stdin: bytes, out: Capture, err: Capture) -> None:
        self._input = memoryview(stdin)
        self._selector = selectors.PollSelector()
        for stream, capture in ((process.stdin, None), (process.stdout, out), (process.stderr, err)):
            if stream:
                os.set_blocking(stream.fileno(), False)
                self._selector.register(stream, selectors.EVENT_READ if capture else selectors.EVENT_WRITE, capture)

    def pump(self, wait: float) -> bool:
        """Move what can be moved. True if any output was ready."""
        ready = self._selector.select(wait if self._selector.get_map() else min(wait, 0.001))
        for key, _ in ready:
            if not (self._read(key.fd, key.data) if key.data else self._write(key.fd)):
                self._selector.unregister(key.fd)
                cast("IO[bytes]", key.fileobj).close()
        return any(key.data for key, _ in ready)

    def drain(self) -> None:
        """Take what is left in the pipes. A daemon may hold them open, so do not wait for their end."""
        deadline = time.monotonic() + _GRACE
        while self.pump(0) and time.monotonic() < deadline:
            pass

    def _read(self, descriptor: int, capture: Capture) -> bool:
        chunk = os.read(descriptor, 1 << 16)
        capture.feed(chunk)
        return bool(chunk)

    def _write(self, descriptor: int) -> bool:
        try:
            self._input = self._input[os.write(descriptor, self._input[: 1 << 16]) :]
        except BlockingIOError:
            return True
        except BrokenPipeError:
            return False
        return bool(self._input)
