"""Small faulty projects, and the part of a context that an experiment needs."""

import os
import sys
import sysconfig
import venv
from pathlib import Path

from ralph.system.process import run_command
from ralph.workspace.repro.experiments import Edit, Repro

PYTHON = f"{sys.executable} -S"
FAULTY, MENDED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
CHECK = "from calc import add\nassert add(1, 2) == 3\n"
FIX = Edit("calc.py", "a - b", "a + b")


class Shell:
    def __init__(self):
        self.commands = []

    def shell(self, command, cwd, timeout=None, env=None):
        self.commands.append(command)
        return run_command(command, cwd=cwd, env=env, timeout=timeout or 60, merge=True)

    def check(self):
        pass


def write(box, files):
    for name, content in files.items():
        path = box.write(name, content)
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)


def commit(box, message, files=()):
    write(box, dict(files))
    if not (box.cwd / ".git").exists():
        box.git("init", "-q")
    box.git("add", "-A")
    box.git("commit", "-q", "--allow-empty", "-m", message)
    return box.git("rev-parse", "HEAD").strip()


def everything_in(folder):
    """Any write shows, even one that leaves the same bytes."""
    paths = (Path(at, name) for at, folders, files in os.walk(folder) for name in folders + files)
    return {path: (path.lstat().st_ctime_ns, path.lstat().st_size) for path in paths}


def experiment(box, command, *edits, verify=(), cwd=None):
    before = everything_in(box.cwd)
    trial = Repro(cwd or box.cwd, command, verify).experiment(Shell(), edits or [FIX])
    assert everything_in(box.cwd) == before
    return trial


def make_venv(folder):
    """Returns its site-packages."""
    venv.create(folder, symlinks=True)
    return Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
