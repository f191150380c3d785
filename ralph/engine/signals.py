"""Ctrl-C, SIGTERM and SIGHUP become a request to stop, which every run in this process obeys."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ralph.protocol import Ending, Status

_received: list[str] = []
_NAMES = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "SIGTERM", signal.SIGHUP: "SIGHUP"}


def received() -> str | None:
    return _received[0] if _received else None


def ending() -> Ending | None:
    name = received()
    return Ending(Status.STOPPED, f"stopped by {name}") if name else None


def _handle(number: int, _frame: object) -> None:
    _received.append(_NAMES[signal.Signals(number)])
    if _received.count("Ctrl-C") > 2:  # `make` and shells may pass one press on twice
        raise KeyboardInterrupt


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Does nothing off the main thread, or inside another use of itself."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) is _handle:
        yield
        return
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    before = {n: signal.signal(n, _handle) for n in _NAMES if not (n == signal.SIGHUP and under_nohup)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        _received.clear()
