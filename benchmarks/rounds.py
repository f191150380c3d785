"""What a `ralph run` round costs with an instant agent: beside a bash loop, and late in a long run beside early."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

AGENT = "cat >/dev/null; for name in a b c; do echo $RALPH_ROUND > d0/$name.txt; done"
BASH_LOOP = """
for ((round = 1; round <= $2; round++)); do
    RALPH_ROUND=$round sh -c "$1" < PROMPT.md
    git add -A; git commit -qm "round $round"
    echo
done
"""
LONG_RUN = 1000
_WINDOW = 15


@dataclass(frozen=True)
class Ratio:
    name: str
    ours: float
    beside: float
    unit: str
    bar: float

    def __str__(self) -> str:
        figures = f"{self.ours:,.1f} {self.unit} beside {self.beside:,.1f}"
        return f"{self.name}: {self.ours / self.beside:.2f} times ({figures}; at most {self.bar})"


def environment(root: Path) -> dict[str, str]:
    kept = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
    return kept | {"HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}


def make_project(root: Path, name: str, files: int) -> Path:
    project = root / name
    for number in range(files):
        path = project / f"d{number // 100}" / f"f{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"file {number}\n")
    (project / "PROMPT.md").write_text("Change three files.\n")
    script = "git init -q; git config user.name B; git config user.email b@example.com; git config gc.auto 0"
    # The pause lets git trust the files' timestamps, as it does in any checkout that is not brand new.
    script += "; sleep 1; git add -A; git commit -qm start"
    subprocess.run(["sh", "-ec", script], cwd=project, env=environment(root), check=True)
    return project


def ralph(project: Path, *args: str) -> list[dict]:
    """Play until the round limit, and return the run's events."""
    command = [sys.executable, "-m", "ralph", *args, "--quiet"]
    done = subprocess.run(command, cwd=project, env=environment(project.parent), capture_output=True, text=True)
    if done.returncode != 3:
        raise SystemExit(done.stdout + done.stderr)
    lines = (project / ".ralph/runs/latest/events.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def milliseconds(events: list[dict]) -> list[float]:
    return gaps([datetime.fromisoformat(event["at"]).timestamp() for event in events])


def gaps(moments: list[float]) -> list[float]:
    return [1000 * (later - earlier) for earlier, later in pairwise(moments)]


def bash_rounds(project: Path, rounds: int) -> list[float]:
    command = ["bash", "-ec", BASH_LOOP, "bash", AGENT, str(rounds)]
    with subprocess.Popen(command, cwd=project, env=environment(project.parent), stdout=subprocess.PIPE) as loop:
        return gaps([time.perf_counter() for _ in loop.stdout or ()])


def beside_bash(root: Path, files: int, rounds: int, bar: float) -> Ratio:
    """Both loops take turns in one project. Start-up is left out of both."""
    project, ours, theirs = make_project(root, f"files-{files}", files), [], []
    for _ in range(4):
        ours += milliseconds(ralph(project, "run", "--agent", f"cmd:{AGENT}", "--max-rounds", str(rounds))[1:])
        theirs += bash_rounds(project, rounds)
    return Ratio(f"One round, {files:,} files", statistics.median(ours), statistics.median(theirs), "ms", bar)


def late_beside_early(root: Path) -> list[Ratio]:
    """A long run and a new one take turns, so that both meet the same load."""
    agent = ("--agent", f"cmd:{AGENT}; ps -o rss= -p $PPID")
    old, new = make_project(root, "old", 100), make_project(root, "new", 100)
    ralph(old, "run", *agent, "--max-rounds", str(LONG_RUN))
    run = old / ".ralph/runs/latest/rounds"
    memory = [int((run / f"{n:04d}/work-1.reply.txt").read_text()) / 1024 for n in (LONG_RUN, 10)]
    prompt = [(run / f"{n:04d}/work-1.prompt.md").stat().st_size for n in (LONG_RUN, 10)]
    late, early = [], []
    for turn in range(1, 6):
        early += milliseconds(ralph(new, "run", *agent, "--max-rounds", str(_WINDOW))[2:])
        late += milliseconds(ralph(old, "resume", "--max-rounds", str(LONG_RUN + turn * _WINDOW))[1 - _WINDOW :])
    name = f"Round {LONG_RUN:,} beside round 10"
    return [
        Ratio(f"{name}, time", statistics.median(late), statistics.median(early), "ms", 1.3),
        Ratio(f"{name}, memory", memory[0], memory[1], "MB", 1.3),
        Ratio(f"{name}, prompt", prompt[0], prompt[1], "bytes", 1.3),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="ralph-bench-") as scratch:
        root = Path(scratch)
        print(beside_bash(root, 100, 30, 4.0), flush=True)
        print(beside_bash(root, 20_000, 12, 1.3), flush=True)
        print(*late_beside_early(root), sep="\n")


if __name__ == "__main__":
    main()
