"""Stores the runs of `scenarios.py`, each with its project, lessons and config, in an archive for each loop.

Run `python -m tests.released.record` after raising the format or a loop's `rules_version`.
Never replace an archive that has been released.
"""

import importlib
import os
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from ralph import registry
from ralph.store.records import FORMAT
from tests.released.scenarios import STORED
from tests.support.sandbox import RALPH, wait_for

RECORDED_IN = Path("/tmp/stored-runs")


def rules_version(loop):
    classes = vars(importlib.import_module(f"{registry.LOOPS[loop]}.loop")).values()
    return next(one.rules_version for one in classes if isinstance(one, type) and getattr(one, "name", "") == loop)


def current_archive(loop):
    """The one with runs of the loop's present rules. It need not exist yet."""
    folder, version = Path(__file__).parent, f"{loop}{rules_version(loop)}"
    return next(folder.glob(f"format-{FORMAT}*-{version}[.-]*"), folder / f"format-{FORMAT}-{version}.tar.xz")


def anonymous(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    is_reflog = "/.git/" in entry.name and entry.name.endswith("/logs")  # it names the machine
    return None if is_reflog or entry.name.endswith(".sample") else entry


def record(folder, stored):
    env = {"PATH": os.environ["PATH"], "HOME": str(RECORDED_IN), "CALL_LOG": os.devnull, "KILL_AT": stored.kill_at}
    project, loop = stored.scenario.lay_out(folder), stored.scenario.args[0]
    (project / ".ralph").mkdir()
    (project / ".ralph/config.yaml").write_text(f"time_box: 1h\n{loop}:\n  max_rounds: 2\n")
    subprocess.run([*RALPH, "lessons", "add", loop, "Keep it plain."], cwd=project, env=env, check=True)
    command = [*RALPH, *stored.scenario.command(folder)]
    with subprocess.Popen(command, cwd=project, env=env, stdin=subprocess.PIPE, text=True) as ralph:
        if stored.kill_at:
            wait_for((RECORDED_IN / "waiting").exists)
            ralph.kill()
            time.sleep(2)  # until its children have gone too
            (RECORDED_IN / "waiting").unlink()
        ralph.communicate(stored.typed[0])
    assert ralph.returncode == (-9 if stored.kill_at else 3)


def store(path, names):
    RECORDED_IN.mkdir()
    try:
        with tarfile.open(path, "x:xz") as archive:
            for name in names:
                record(RECORDED_IN / name, STORED[name])
                archive.add(RECORDED_IN / name, name, filter=anonymous)
    finally:
        shutil.rmtree(RECORDED_IN)


def main():
    for loop in registry.LOOPS:
        if not current_archive(loop).exists():
            store(current_archive(loop), [name for name, stored in STORED.items() if stored.scenario.args[0] == loop])


if __name__ == "__main__":
    main()
