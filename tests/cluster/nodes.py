"""A real Ray cluster on this machine: each node is a `ray start --block` of our own."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.sandbox import wait_for

RAY = str(Path(sys.executable).with_name("ray"))
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_memory_monitor_refresh_ms": "0", "RAY_enable_worker_prestart": "0"}
QUICK_TO_NOTICE = {"RAY_health_check_period_ms": "1000", "RAY_health_check_failure_threshold": "3"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def descendants(root):
    table = subprocess.run(["ps", "-eo", "pid=,ppid="], capture_output=True, text=True, check=True).stdout
    pairs = [tuple(map(int, line.split())) for line in table.splitlines()]
    found = [root]
    for pid in found:
        found += [child for child, parent in pairs if parent == pid]
    return found


class Nodes:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))  # Ray's socket paths must be short
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.processes = {}
        self.access = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        # Workers must not need ralph, so importing it there is an error.
        (self.folder / "path").mkdir()
        (self.folder / "path" / "ralph.py").write_text("raise ImportError('ralph is not installed on workers')\n")

    def start_head(self):
        head = ["--head", f"--port={self.port}", "--include-dashboard=false", f"--temp-dir={self.folder}"]
        self._start("head", *head, "--num-cpus=0")

    def start_worker(self, name, *flags):
        self._start(name, f"--address={self.address}", "--num-cpus=2", *flags)

    def _wait(self, name):
        log = self.folder / f"{name}.log"
        wait_for(lambda: "--block" in log.read_text() or self.processes[name].poll() is not None, 180)
        assert self.processes[name].poll() is None, log.read_text()

    def kill(self, name):
        """As a power cut would: the node, its workers and their commands, all at once."""
        process = self.processes.pop(name)
        for pid in descendants(process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for name in reversed(list(self.processes)):
            self.kill(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _start(self, name, *flags):
        common = ["--block", "--node-ip-address=127.0.0.1", "--disable-usage-stats", "--object-store-memory=80000000"]
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        own = {"HOME": str(self.folder), "TMPDIR": str(self.folder), "PYTHONPATH": str(self.folder / "path")}
        env = {"PATH": os.environ["PATH"], "PYTHONUNBUFFERED": "1", "NODE": name} | own | QUIET | QUICK_TO_NOTICE
        env |= self.access
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [RAY, "start", *common, *ports, *flags], env=env, cwd=self.folder, stdout=log, stderr=log
            )
        self._wait(name)  # two nodes that start at once pick the same socket name
