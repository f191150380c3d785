"""From launch to the first call of a command agent, for each loop, beside ralphify."""

import compileall
import os
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.rig import CHECKOUT, RALPH, interleave, peer, row, run, scratch

VERSION = "0.3.0"
TIMES = 11

# The first call of a run writes to a pipe, and the clock stops when that is read.
FILES = {
    "agent.sh": 'if mkdir "$HOME/called" 2>/dev/null; then echo > "$HOME/pipe"; fi; cat > /dev/null\n',
    "RALPH.md": "---\nagent: sh agent.sh\n---\n\nFix the tests.\n",
    "PROMPT.md": "Fix the tests.\n",
    "draft.md": "# Release notes\n\nThis release is faster.\n",
    "criteria.yaml": "criteria:\n  - {contains: upgrade}\n",
}
LOOPS = {
    "drill": ["drill", "Releases slip."],
    "refine": ["refine", "draft.md", "--criteria", "criteria.yaml"],
    "run": ["run", "PROMPT.md"],
}


def _first_call(command: Sequence[str | Path]) -> list[float]:
    with scratch(FILES) as project:
        pipe, called = project.parent / "pipe", []
        os.mkfifo(pipe)
        listener = threading.Thread(target=lambda: called.append((pipe.read_bytes(), time.monotonic())), daemon=True)
        listener.start()
        started = time.monotonic()
        output = run(command, project, codes=(0, 3))
        listener.join(1)
        if not called:
            raise SystemExit(f"{command} never called its agent:\n{output}")
        return [called[0][1] - started]


def main() -> None:
    compileall.compile_dir(CHECKOUT / "ralph", quiet=1)
    commands = {name: [RALPH, *args, "--agent", "cmd:sh agent.sh", "--max-rounds", "1"] for name, args in LOOPS.items()}
    commands["ralphify"] = [str(peer("ralphify", VERSION) / "ralph"), "run", ".", "-n", "1"]
    trials = {name: partial(_first_call, command) for name, command in commands.items()}
    interleave(trials, 1)  # fills the page cache, and compiles whatever was not
    found = interleave(trials, TIMES)
    for loop in LOOPS:
        row(f"Launch to the first call, {loop}", found[loop], f"ralphify {VERSION}", found["ralphify"], 1.5)
