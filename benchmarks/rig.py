"""What the timed benchmarks share: scratch projects, other tools' environments, and ratios."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RALPH = str(Path(sys.executable).with_name("ralph"))


@contextmanager
def scratch(files: Mapping[str, str]) -> Iterator[Path]:
    """A git repository with these files committed."""
    with tempfile.TemporaryDirectory(prefix="ralph-bench-") as name:
        folder = Path(name, "project")
        folder.mkdir()
        for file, text in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text)
        identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.com")
        for command in (("init", "-q"), ("add", "."), ("commit", "-qm", "start")):
            run(["git", *identity, *command], folder)
        yield folder


def run(command: Sequence[str | Path], project: Path, codes: Sequence[int] = (0,)) -> str:
    """With none of the user's keys, settings or state."""
    env = {"PATH": os.environ["PATH"], "HOME": str(project.parent), "LANG": "C.UTF-8"}
    done = subprocess.run(command, cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in codes:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def round_seconds(project: Path, args: Sequence[str], verdict: str) -> list[float]:
    """The time from each round's record to the next, in a run whose rounds must all have `verdict`."""
    outcome = json.loads(run([RALPH, *args, "--json", "--quiet"], project, codes=(0, 3)))
    events = [json.loads(line) for line in Path(outcome["dir"], "events.jsonl").read_text().splitlines()]
    if {event["verdict"] for event in events[1:]} != {verdict}:
        raise SystemExit(f"Not every round was a {verdict}: {events}")
    return [later["elapsed"] - earlier["elapsed"] for earlier, later in pairwise(events)]


def interleave(trials: Mapping[str, Callable[[], list[float]]], times: int) -> dict[str, float]:
    """Each trial's median. They take turns, in an order that rotates, so that load and drift hit all alike."""
    names = list(trials)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(times):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            samples[name] += trials[name]()
    return {name: statistics.median(values) for name, values in samples.items()}


def row(figure: str, seconds: float, beside: str, baseline: float, bar: float) -> None:
    ratio = seconds / baseline
    verdict = "holds" if ratio <= bar else "FALLS SHORT"
    print(f"{figure}: {seconds:.3f} s; {beside}: {baseline:.3f} s; {ratio:.2f} times (at most {bar}: {verdict})")


def peer(package: str, version: str) -> Path:
    """The `bin` of another tool's own environment: the same Python, byte-compiled, installed on first use."""
    folder = CHECKOUT / ".tools" / package
    if not any(folder.glob(f"lib/*/site-packages/{package}-{version}.dist-info")):
        print(f"Installing {package} {version} into {folder}...", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-qq", f"{package}=={version}"], check=True)
    return folder / "bin"
