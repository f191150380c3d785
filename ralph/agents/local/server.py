"""llama.cpp in a child process, behind a Unix socket that only this user can open and a key that only ralph knows."""

import http.client
import json
import secrets
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ralph.agents.backend import Speed
from ralph.agents.local.queue import Queue
from ralph.errors import AgentError, FatalAgentError, UsageError
from ralph.system.process import Child
from ralph.system.text import one_line

_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path must fit in about 100 bytes

_mutex = threading.Lock()
_running: dict[Path, tuple["Server", int]] = {}


@contextmanager
def serving(model: Path, context: int) -> Iterator["Server"]:
    """The runs of one process share a server, which ends with the last of them."""
    with _mutex:
        server, users = _running.get(model) or (Server(model, context), 0)
        _running[model] = (server, users + 1)
    try:
        yield server
    finally:
        with _mutex:
            users = _running.pop(model)[1] - 1
            if users:
                _running[model] = (server, users)
            else:
                server.end()


class Server:
    def __init__(self, model: Path, context: int) -> None:
        self.queue = Queue()
        parent = None if len(tempfile.gettempdir()) < _LONGEST_SOCKET_FOLDER else "/tmp"
        self._folder = Path(tempfile.mkdtemp(prefix="ralph-llama-", dir=parent))
        self._socket, self._key = str(self._folder / "s.sock"), secrets.token_hex(16)
        with (self._folder / "log").open("wb") as log:
            # Out of process, so that a crash or a stop in native code cannot take the run with it.
            command = [sys.executable, "-P", str(Path(__file__).with_name("serve.py"))]
            # Threads that spin while they wait slow the model tenfold when other work shares the cores.
            env = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "3000"}
            self._child = Child(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        try:
            self._start({"model": str(model), "socket": self._socket, "key": self._key, "context": context})
            self.parameters: int = self._exchange("GET", "/v1/models")[1]["data"][0]["meta"]["n_params"]
            self.speed = self._measure()
        except BaseException:
            self.end()
            raise

    def post(self, path: str, body: object, cancelled: Callable[[], bool]) -> tuple[int, Any]:
        """The status and the JSON of the response. Hanging up makes the server drop the work."""
        return self._exchange("POST", path, json.dumps(body), cancelled)

    def _exchange(
        self, method: str, path: str, body: str | None = None, cancelled: Callable[[], bool] = lambda: False
    ) -> tuple[int, Any]:
        try:
            with closing(http.client.HTTPConnection("localhost")) as connection:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.connect(self._socket)
                headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
                connection.request(method, path, body, headers)
                while not select.select([connection.sock], [], [], 0.05)[0]:
                    if cancelled():
                        raise AgentError("the local model took too long; see --call-timeout")
                response = connection.getresponse()
                return response.status, json.loads(response.read().decode(errors="replace"))
        except (OSError, http.client.HTTPException, ValueError) as error:
            if self._child.process.poll() is None:
                raise AgentError(f"the local model gave no reply ({error})") from None
            raise FatalAgentError(
                f"The local model crashed ({self._logged_error()}). Check free memory, then resume."
            ) from None

    def end(self) -> None:
        with self._child.process:
            self._child.process.kill()
            self._child.end()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self, settings: dict[str, object]) -> None:
        process = self._child.process
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(settings).encode() + b"\n")
        if not any(line.startswith(b"ready") for line in process.stdout):
            raise UsageError(
                f"llama.cpp cannot load {settings['model']} ({self._logged_error()}). Give a GGUF chat model."
            )

    def _measure(self) -> Speed:
        """The first request only warms up, and leaves the start of every prompt in the model's cache."""
        for words, tokens in (("Hello", 1), ("one two three four five six seven eight " * 2, 5)):
            body = {"messages": [{"role": "user", "content": words}], "max_tokens": tokens, "ignore_eos": True}
            status, found = self._exchange("POST", "/v1/chat/completions", json.dumps(body))
            if status != 200:
                raise UsageError(f"The local model does not answer ({self._logged_error()}). Give a GGUF chat model.")
        return Speed(found["timings"]["prompt_per_second"], found["timings"]["predicted_per_second"])

    def _logged_error(self) -> str:
        lines = (self._folder / "log").read_text(errors="replace").strip().splitlines()
        return one_line(
            next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "killed"), 200
        )
