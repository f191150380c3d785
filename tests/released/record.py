"""Stores a half-finished run of each loop, with its project, lessons and config, as `format-N.tar.xz`.

Run `python -m tests.released.record` once for each new format, and never replace an archive that has been released.
The replies come from the scripted agents of the fault campaign.
"""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from ralph.store.records import FORMAT
from tests.faults.scenarios import SCENARIOS
from tests.support.sandbox import RALPH

RECORDED_IN = Path("/tmp/stored-runs")


def anonymous(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return None if entry.name.endswith(".sample") else entry


def main():
    RECORDED_IN.mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(RECORDED_IN), "CALL_LOG": os.devnull, "EMAIL": "u@example.com"}
    try:
        with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.xz"), "x:xz") as archive:
            for name, scenario in SCENARIOS.items():
                project = scenario.lay_out(RECORDED_IN / name)
                (project / ".ralph").mkdir()
                (project / ".ralph/config.yaml").write_text(f"time_box: 1h\n{name}:\n  max_rounds: 2\n")
                subprocess.run([*RALPH, "lessons", "add", name, "Keep it plain."], cwd=project, env=env, check=True)
                assert subprocess.run([*RALPH, *scenario.command(project.parent)], cwd=project, env=env).returncode == 3
                shutil.rmtree(project / ".git/logs", ignore_errors=True)  # they name the machine
                archive.add(project.parent, name, filter=anonymous)
    finally:
        shutil.rmtree(RECORDED_IN)


if __name__ == "__main__":
    main()
