"""Runs ralph's command line in a forked process, and kills it with SIGKILL at a chosen instant.

An instant is either a delay, or the n-th step that changes the disk or starts a process. Counting steps reaches
windows far too narrow for a timer, such as the one between a commit and the files that follow it.
"""

import itertools
import os
import signal
import sys
import threading
import time
import traceback
from dataclasses import dataclass

from ralph.cli import main
from ralph.store.checkpoints import Checkpoints
from tests.support.sandbox import kill_tree

STEPS = {"os.rename", "os.mkdir", "os.remove", "os.link", "os.symlink", "os.chmod", "subprocess.Popen"}
WRITING = os.O_WRONLY | os.O_RDWR
LANDING = "landing a merge"
PHASES = {
    ("home.py", "create"): "creating the run",
    ("checkpoints.py", "commit"): "inside a commit",
    ("journal.py", "save"): "saving to the journal",
}


@dataclass(frozen=True)
class Kill:
    step: int | None = None
    delay: float | None = None
    phase: str = ""
    """Only the steps of this phase are counted."""
    late: float = 0
    """It comes so long after the step has begun, which reaches into a command that the step starts."""
    whole_tree: bool = False
    """Its agents, its git commands and its watchers die with it, as in a reboot."""


@dataclass(frozen=True)
class Ended:
    code: int
    output: str
    steps: int
    phase: str
    seconds: float


def run_ralph(args, cwd, scratch, kill=None, broken=False):
    kill, started = kill or Kill(), time.monotonic()
    output, marks = scratch / "output", scratch / "marks"
    for file in (output, marks):  # here, since the kill may come before the child has opened them
        file.write_bytes(b"")
    if (pid := os.fork()) == 0:
        _child(args, cwd, output, marks, kill, broken)
    if kill.delay is not None:
        time.sleep(kill.delay)
        os.kill(pid, signal.SIGSTOP)
    if os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED)[1]):
        kill_tree(pid) if kill.whole_tree else os.kill(pid, signal.SIGKILL)
        status = os.waitpid(pid, 0)[1]
    code = os.waitstatus_to_exitcode(status)
    dots, _, phase = marks.read_text().partition("!")
    return Ended(code, output.read_text(), len(dots), phase.strip(".") or "by the clock", time.monotonic() - started)


def _child(args, cwd, output, marks, kill, broken):
    code = 70
    try:
        os.chdir(cwd)
        log = os.open(output, os.O_WRONLY)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        sys.argv = ["ralph", *args]
        if broken:
            _write_files_before_the_commit()
        sys.addaudithook(_counter(kill, os.open(marks, os.O_WRONLY | os.O_APPEND)))
        main()
    except SystemExit as end:
        code = end.code
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _counter(kill, marks):
    steps = itertools.count()

    def hook(event, args):
        if event not in STEPS and not (event == "open" and args[2] & WRITING):
            return
        frames = list(_callers(sys._getframe()))
        if any(file.endswith("heartbeat.py") for file, _ in frames) or (kill.phase and _phase(frames) != kill.phase):
            return
        os.write(marks, b".")
        if next(steps) == kill.step:
            os.write(marks, b"!" + _phase(frames).encode())
            if kill.late:
                threading.Timer(kill.late, os.kill, (os.getpid(), signal.SIGSTOP)).start()
            else:
                os.kill(os.getpid(), signal.SIGSTOP)

    return hook


def _callers(frame):
    """Without line numbers, which `traceback.walk_stack` is slow to work out."""
    while frame:
        yield frame.f_code.co_filename, frame.f_code.co_name
        frame = frame.f_back


def _phase(frames):
    if any(file.endswith("landing.py") and function in ("land", "recover") for file, function in frames):
        return LANDING
    for file, function in frames:
        if phase := PHASES.get((file.rpartition("/")[2], function)):
            return phase
        if "/ralph/workspace/" in file:
            return "changing the user's files"
    return "elsewhere"


def _write_files_before_the_commit():
    """The fault that the campaign must be able to find."""
    commit = Checkpoints.commit

    def wrong_order(self, message, files, folders=None):
        for name, data in files.items():
            if data is not None:
                (self.folder.path / name).write_bytes(data)
        commit(self, message, files, folders)

    Checkpoints.commit = wrong_order
