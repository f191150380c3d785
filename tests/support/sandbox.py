"""A test's own folder, with ways to run the real command in it."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from ralph import registry
from ralph.api.stored_job import stored_job
from ralph.engine.replay import replay
from ralph.store.folder import RunFolder
from ralph.views.listing import status_text
from tests.support.forked import run_forked

CHECKOUT = Path(__file__).resolve().parents[2]
RALPH = [sys.executable, "-m", "ralph"]
TIMEOUT = 240
_SETTINGS = ("user.name=Test", "user.email=test@example.com", "init.defaultBranch=main", "maintenance.auto=false")
_GIT = ["git", *(part for setting in _SETTINGS for part in ("-c", setting))]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Sandbox:
    def __init__(self, root, templates):
        self.root, self._templates = root, templates
        self.cwd, self.user_home, self.temp = root / "project", root / "home", root / "tmp"
        for folder in (self.cwd, self.user_home, self.temp):
            folder.mkdir()
        self.home = self.cwd / ".ralph"
        self._processes = []

    @property
    def latest(self):
        return (self.home / "runs" / "latest").resolve()

    def agent(self, snippet="", name="agent"):
        """The spec of a scripted agent: see scripted.py. Calling this again changes the script."""
        script = self.root / f"{name}.py"
        script.write_text(textwrap.dedent(snippet), encoding="utf-8")
        program = Path(__file__).with_name("scripted.py")
        return "cmd:" + shlex.join(map(str, [sys.executable, "-S", "-I", program, script, self.root / "calls.jsonl"]))

    def calls(self, **match):
        """The calls that scripted agents got, such as calls(role="answer", round=2)."""
        log = self.root / "calls.jsonl"
        calls = map(json.loads, log.read_text().split("\n")[:-1] if log.exists() else [])
        return [call for call in calls if match.items() <= call.items()]

    def start(self, *args, env=None, cwd=None, **popen):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | popen
        process = subprocess.Popen(
            [*RALPH, *map(str, args)], cwd=cwd or self.cwd, env=os.environ | (env or {}), **streams
        )
        self._processes.append(process)
        return process

    def finish(self, process, code=None, stdin=b"", timeout=TIMEOUT):
        out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout=timeout)
        return self._checked(process.returncode, out, err, code)

    def _checked(self, returned, out, err, code):
        result = Result(returned, (out or b"").decode(), (err or b"").decode())
        assert "Traceback (most recent" not in result.err, result.err
        assert code is None or result.code == code, f"exit {result.code}\n{result.out}\n{result.err}"
        return result

    def ralph(self, *args, code=0, stdin=b"", env=None, cwd=None):
        """Run the command, and check its exit code (None for any) and that it shows no traceback."""
        if threading.current_thread() is not threading.main_thread():
            return self.finish(self.start(*args, env=env, cwd=cwd), code, stdin)
        return self.at_once([args], code=code, stdin=stdin, env=env, cwd=cwd)[0]

    def at_once(self, commands, code=0, stdin=b"", env=None, cwd=None):
        """Like `ralph`, for several commands, each in a process of its own."""
        commands = [list(map(str, args)) for args in commands]
        env = {name: os.fspath(value) for name, value in (os.environ | (env or {})).items()}
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        with tempfile.TemporaryDirectory(dir=self.root.parent) as scratch:
            ended = run_forked(commands, stdin, cwd or self.cwd, env, Path(scratch), TIMEOUT, self._templates)
        return [self._checked(*one, code) for one in ended]

    def write(self, name, content):
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def git(self, *args, cwd=None):
        done = subprocess.run([*_GIT, *map(str, args)], cwd=cwd or self.cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def events(self, run=None):
        return [json.loads(line) for line in ((run or self.latest) / "events.jsonl").read_text().splitlines()]

    def verdicts(self, run=None):
        """From round 1 on."""
        return [event["verdict"] for event in self.events(run)[1:]]

    def end_processes(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def empty(self):
        """The folder itself stays, so that no later test gets its name."""
        for path in self.root.iterdir():
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def kill_tree(pid):
    """As a reboot does: a process and all that descend from it die at once, with no time to notice."""
    found = {pid}
    stopped = set()
    while found - stopped:
        for one in found - stopped:
            with contextlib.suppress(ProcessLookupError):
                os.kill(one, signal.SIGSTOP)
        stopped |= found
        listing = subprocess.run(["ps", "-Ao", "pid=,ppid=,pgid="], capture_output=True, text=True).stdout
        found |= {one for one, *kin in (map(int, row.split()) for row in listing.splitlines()) if found & set(kin)}
    for one in found:
        with contextlib.suppress(ProcessLookupError):
            os.kill(one, signal.SIGKILL)


def _folders_with_events(root):
    for path, folders, files in os.walk(root):
        if path.endswith("/.git/objects"):
            folders.clear()
        elif "events.jsonl" in files:
            yield Path(path)


def assert_replays(root):
    for path in _folders_with_events(root):
        folder = RunFolder(path)
        if (path / ".git").is_dir() and folder.read("run.json") and folder.info.loop in registry.LOOPS:
            found = replay(folder, stored_job(folder).loop)
            assert found.differs is None, f"{path}: round {found.differs}: {found.reason}"


def summary_of_run(path):
    """What `ralph status` prints for a run folder."""
    return status_text(RunFolder(path))
