"""Scoring commands as Ray tasks. Ray places and retries them; decisions and git stay here."""

import contextlib
import importlib
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ralph.errors import RalphError, UsageError
from ralph.system.process import Finished
from ralph.system.redaction import redact
from ralph.system.text import one_line
from ralph.workspace.cluster import connection, upload

_RETRIES = 3
_POLL = 0.1
_LOOK_EVERY = 2.0
# How long a command waits for a fit node to come back, once the last one has gone.
_NO_NODE_FOR = 20.0
_CANCEL_GRACE = 2.0
_BUILT_IN = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


class ClusterError(RalphError):
    """The cluster could not run a command. That says nothing about the candidate, and is never a score."""


@dataclass(frozen=True)
class Remote:
    finished: Finished
    """Its `stdout` holds both streams."""
    changed: list[str]
    """The watched paths that the command altered, made or removed in its copy."""
    node: str
    """Pass it to a later command to have that run on the same machine, if it can."""


class Cluster:
    """A context manager. `run` may be called from several threads at once."""

    def __init__(self, address: str, *, leave_out: Sequence[Path] = ()) -> None:
        """`leave_out` names folders never to ship, besides `.git`, `.ralph` and what git ignores."""
        connection.check_address(address)
        self.address = address
        self._leave_out = [path.resolve() for path in leave_out]
        self._mutex = threading.Lock()
        self._shipped: tuple[object, Any] | None = None

    def __enter__(self) -> "Cluster":
        self._ray = connection.connect(self.address)
        self._task = self._ray.remote(_make_task())
        return self

    def __exit__(self, *_: object) -> None:
        self._shipped = None
        connection.release()

    def require(self, resources: Mapping[str, float]) -> None:
        """Refuse, before a run exists, what no node could provide."""
        if lack := self._lack(_needs(resources)):
            raise UsageError(lack)

    def run(
        self,
        command: str,
        *,
        project: Path,
        files: Mapping[str, bytes],
        watch: Sequence[str] = (),
        timeout: float,
        resources: Mapping[str, float] | None = None,
        exclusive: bool = False,
        node: str | None = None,
        check: Callable[[], None] = lambda: None,
        env: Mapping[str, str | None] | None = None,
    ) -> Remote:
        """Run a shell command in a private copy of `project`, with `files` laid over it.

        `exclusive` commands take turns on each machine, and `timeout` counts from the command's own start.
        When `check` raises, the command is ended with its children.
        """
        check()
        project, needs = project.resolve(), _needs(resources or {})
        order = {
            "command": command,
            "name": project.name or "project",
            "files": {name: content.decode("latin-1") for name, content in files.items()},
            "watch": list(watch),
            "timeout": timeout,
            "exclusive": exclusive,
            "env": dict(env or {}),
        }
        try:
            if lack := self._lack(needs):
                raise ClusterError(lack)
            task = self._task.options(**self._placement(needs, node))
            pending = task.remote(upload.program(), self._ship(project), json.dumps(order).encode())
            where, printed = self._wait(pending, needs, check)
        except (self._ray.exceptions.RayError, ConnectionError, ValueError) as error:
            why = one_line(redact(str(getattr(error, "cause", None) or error)), 300)
            raise ClusterError(f"Ray could not run `{one_line(command, 60)}`: {why} See `ray status`.") from None
        result = json.loads(printed)
        if "error" in result:
            raise ClusterError(f"A Ray worker could not run `{one_line(command, 60)}`: {result['error']}.")
        finished = Finished(**result["finished"])
        return Remote(replace(finished, stdout=redact(finished.stdout)), result["changed"], where)

    def _ship(self, project: Path) -> Any:
        """The project in Ray's object store, from which each node fetches it once for as long as it is unchanged."""
        with self._mutex:
            leave_out = [path for path in self._leave_out if not project.is_relative_to(path)]
            listing = upload.list_project(project, leave_out)
            if not self._shipped or self._shipped[0] != (project, listing):
                self._shipped = (project, listing), self._ray.put(upload.pack_project(project, listing))
            return self._shipped[1]

    def _placement(self, needs: Mapping[str, float], node: str | None) -> dict[str, Any]:
        near = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        return {
            "name": "ralph",
            "max_retries": _RETRIES,
            "retry_exceptions": True,
            "scheduling_strategy": near(node, soft=True) if node else "SPREAD",
            "resources": {name: amount for name, amount in needs.items() if name not in _BUILT_IN},
            **{option: needs[name] for name, option in _BUILT_IN.items() if name in needs},
        }

    def _wait(self, pending: Any, needs: Mapping[str, float], check: Callable[[], None]) -> tuple[str, bytes]:
        looked = last_fit = time.monotonic()
        try:
            while not self._ray.wait([pending], timeout=_POLL)[0]:
                check()
                if time.monotonic() - looked > _LOOK_EVERY:
                    looked = time.monotonic()
                    if not (lack := self._lack(needs)):
                        last_fit = looked
                    elif looked - last_fit > _NO_NODE_FOR:  # Ray would keep the task waiting for ever
                        raise ClusterError(f"A Ray worker was lost. {lack}")
        except BaseException:
            self._cancel(pending)
            raise
        result: tuple[str, bytes] = self._ray.get(pending)
        return result

    def _cancel(self, pending: Any) -> None:
        with contextlib.suppress(self._ray.exceptions.RayError, ConnectionError):
            self._ray.cancel(pending)
            if not self._ray.wait([pending], timeout=_CANCEL_GRACE)[0]:
                self._ray.cancel(pending, force=True)

    def _lack(self, needs: Mapping[str, float]) -> str | None:
        offers = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        if any(all(offer.get(name, 0) >= amount for name, amount in needs.items()) for offer in offers):
            return None
        wanted = " and ".join(f"{amount:g} {name}" for name, amount in needs.items())
        most = ", ".join(f"{max((offer.get(name, 0) for offer in offers), default=0):g} {name}" for name in needs)
        return (
            f"No node of the Ray cluster at {self.address} has {wanted}; the most on any is {most}. "
            "Add such a node, or change the metric's `resources`."
        )


def _needs(resources: Mapping[str, float]) -> dict[str, float]:
    spelt = {name.lower(): name for name in _BUILT_IN}
    return {"CPU": 1, **{spelt.get(name.lower(), name): amount for name, amount in resources.items()}}


def _make_task() -> Callable[[bytes, bytes, bytes], tuple[str, bytes]]:
    # A nested function is pickled by value, so the worker imports nothing of ralph's to get it.
    def task(program: bytes, project: bytes, order: bytes) -> tuple[str, bytes]:
        scratch = tempfile.TemporaryDirectory(prefix="ralph-task-", ignore_cleanup_errors=True)
        with scratch as folder, tempfile.TemporaryFile() as output:
            for name, content in (("program.zip", program), ("project.tar", project), ("order.json", order)):
                Path(folder, name).write_bytes(content)
            command = [sys.executable, "-I", "-S", f"{folder}/program.zip", folder]
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, start_new_session=True)
            try:
                while child.poll() is None:
                    time.sleep(0.01)  # Ray cancels with a KeyboardInterrupt, which a blocking wait would miss
            finally:
                child.communicate()  # closes its lifeline, and waits
            if child.returncode:
                raise RuntimeError(f"the worker's helper process ended with code {child.returncode}.")
            output.seek(0)
            return importlib.import_module("ray").get_runtime_context().get_node_id(), output.read()

    return task
