"""The one connection to Ray that a process can have, shared by every run in it."""

import functools
import importlib
import importlib.util
import os
import re
import socket
import threading
from typing import Any

from ralph.errors import UsageError
from ralph.system.text import one_line

_ADDRESS = re.compile(r"(ray://)?(\[[0-9a-fA-F:]+\]|[\w.-]+):([0-9]{1,5})")
_PORT_TIMEOUT = 3.0
_INIT_TIMEOUT = 30.0

_mutex = threading.Lock()
_address: str | None = None
_users = 0


def check_address(address: str) -> None:
    """All that can be said without touching the network."""
    match = _ADDRESS.fullmatch(address)
    if address != "auto" and not (match and 0 < int(match[3]) < 65536):
        raise UsageError(f"--ray must be HOST:PORT, ray://HOST:PORT or auto, not {address!r}.")
    if importlib.util.find_spec("ray") is None:
        raise UsageError("--ray needs Ray, which is not installed. In a clone of ralph, run: pip install '.[ray]'")


def connect(address: str) -> Any:
    """Returns the `ray` module. A connection that the calling program made itself is used as it is."""
    global _address, _users
    with _mutex:
        if _address not in (None, address) and _users:
            raise UsageError(f"This process is using the Ray cluster at {_address}, and cannot use two at once.")
        _check_port(address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")  # SIGTERM must stop a run, not abort it
        ray: Any = importlib.import_module("ray")
        if _address not in (None, address):
            ray.shutdown()
            _address = None
        if not ray.is_initialized():
            _keep_off_stdout()
            _init(ray, address)
            _address = address
        _users += 1
        return ray


def release() -> None:
    """The connection stays for the next run of a batch. Ray closes it when the process ends."""
    global _users
    with _mutex:
        _users -= 1


def _check_port(address: str) -> None:
    """Ray itself would try a closed port for minutes."""
    if match := _ADDRESS.fullmatch(address):
        try:
            socket.create_connection((match[2].strip("[]"), int(match[3])), timeout=_PORT_TIMEOUT).close()
        except (OSError, UnicodeError) as error:
            raise _unreachable(address, getattr(error, "strerror", None) or str(error)) from None


@functools.cache
def _keep_off_stdout() -> None:
    """Ray prints news of a lost node on stdout, which is for the outcome alone, and has no setting for that."""
    worker: Any = importlib.import_module("ray._private.worker")
    if original := getattr(worker, "print_to_stdstream", None):
        worker.print_to_stdstream = lambda data, *args, **more: original({**data, "is_err": True}, *args, **more)


def _init(ray: Any, address: str) -> None:
    """In a thread, where Ray can be given up on, and cannot replace ralph's signal handlers."""
    failures: list[Exception] = []

    def init() -> None:
        try:
            ray.init(address=address, log_to_driver=False, logging_level="ERROR")
        except Exception as error:  # Ray has no error family for this
            failures.append(error)

    thread = threading.Thread(target=init, daemon=True)
    thread.start()
    thread.join(_INIT_TIMEOUT)
    if thread.is_alive():
        raise _unreachable(address, f"no answer from Ray in {_INIT_TIMEOUT:g} s")
    if failures:
        raise _unreachable(address, one_line(str(failures[0]), 400))


def _unreachable(address: str, why: str) -> UsageError:
    return UsageError(
        f"Cannot reach a Ray cluster at {address} ({why}). "
        "Check it with `ray status`. From a machine outside the cluster, use ray://HEAD:10001."
    )
