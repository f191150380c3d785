"""Eight independent tasks whose calls take 2 s, with `--jobs 4` and with `--jobs 1`, from start to exit."""

import json
import time
from functools import partial

from benchmarks.rig import RALPH, interleave, row, run, scratch

TASKS, TIMES = 8, 3

AGENT = """
name=$(grep -m1 -o '^Write part-[0-9]*'); sleep 2
echo done > "${name#Write }.txt"; echo '<promise>COMPLETE</promise>'
"""
PLAN = "".join(f"- [ ] Write part-{n}\n  verify: test -f part-{n}.txt\n" for n in range(TASKS))


def _seconds(jobs: int) -> list[float]:
    with scratch({"agent.sh": AGENT, "TASKS.md": PLAN}) as project:
        args = [
            "--tasks",
            "TASKS.md",
            "--verify",
            "test -f agent.sh",
            "--agent",
            "cmd:sh agent.sh",
            "--jobs",
            str(jobs),
        ]
        started = time.monotonic()
        outcome = json.loads(run([RALPH, "run", *args, "--json", "--quiet"], project))
        seconds = time.monotonic() - started
    if (outcome["calls"], outcome["result"]["tasks"]["done"]) != (TASKS, TASKS):
        raise SystemExit(f"Not every task took one call: {outcome}")
    return [seconds]


def main() -> None:
    found = interleave({"four": partial(_seconds, 4), "one": partial(_seconds, 1)}, TIMES)
    row("Eight tasks with calls of 2 s, --jobs 4", found["four"], "--jobs 1", found["one"], 0.4)
