"""`python -m benchmarks.bugs lay-out DIR` sets up real bugs to drill. `score RUN_FOLDER...` marks those drills."""

import argparse
import json
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import venv
from pathlib import Path

import msgspec

REPRO = ".venv/bin/python repro.py"


class Bug(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    package: str
    bad: str
    fixed: str
    question: str
    file: str
    function: str
    lines: tuple[int, int]
    tests: str
    repro: str
    named: str = ""
    needs: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.package}-{self.bad}"

    @property
    def verify(self) -> str:
        return f".venv/bin/python -m pytest -q {self.tests}"


def bugs() -> list[Bug]:
    data = tomllib.loads(Path(__file__).with_name("bugs.toml").read_text(encoding="utf-8"))
    return msgspec.convert(data["bug"], list[Bug])


def run(command: list[str], cwd: Path, *, fails: bool = False) -> None:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if bool(done.returncode) != fails:
        said = (done.stdout + done.stderr)[-3000:]
        sys.exit(f"{said}\nIn {cwd}, `{shlex.join(command)}` should {'fail' if fails else 'pass'}, but did not.")


def install(bug: Bug, version: str, folder: Path) -> None:
    """The environment has no pip, which holds a fixed copy of `packaging`."""
    pip = [sys.executable, "-m", "pip", "-q"]
    with tempfile.TemporaryDirectory() as temp:
        run([*pip, "download", "--no-deps", "--no-binary", bug.package, f"{bug.package}=={version}"], Path(temp))
        with tarfile.open(next(Path(temp).glob("*.tar.gz"))) as sdist:
            sdist.extractall(temp, filter="data")
        shutil.move(next(Path(temp).glob("*/")), folder)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "-b", "main"], ["add", "-Af"], [*identity, "commit", "-m", f"{bug.package} {version}"]):
        run(["git", *words], folder)
    (folder / ".git/info/exclude").write_text(".venv/\n__pycache__/\n.pytest_cache/\n")
    (folder / "repro.py").write_text(bug.repro)
    venv.create(folder / ".venv", symlinks=True)
    run([*pip, "--python", ".venv/bin/python", "install", "-e", ".", "pytest==8.3.5", *bug.needs], folder)
    run(shlex.split(REPRO), folder, fails=version == bug.bad)
    run(shlex.split(bug.verify), folder)


def lay_out(root: Path) -> None:
    if taken := [bug.name for bug in bugs() if (root / bug.name).exists()]:
        sys.exit(f"{root} already holds {', '.join(taken)}. Name a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    for bug in bugs():
        install(bug, bug.bad, root / bug.name)
        with tempfile.TemporaryDirectory() as temp:
            install(bug, bug.fixed, Path(temp, "fixed"))
        drill = ["ralph", "drill", bug.question, "--context", ".", "--repro", REPRO, "--verify", bug.verify]
        print(f"cd {shlex.quote(str(root / bug.name))} && {shlex.join(drill)}", flush=True)


def marks(folder: Path) -> tuple[Bug, dict[str, bool], int]:
    """The run's bug, which is known by its question, what the conclusion got right, and the number of calls."""
    try:
        outcome, tree = (json.loads((folder / name).read_bytes()) for name in ("outcome.json", "tree.json"))
    except OSError as error:
        sys.exit(f"Cannot read {error.filename}. Name the folder of a drill that has ended.")
    nodes = {node["id"]: node for node in tree["nodes"]}
    bug = next((bug for bug in bugs() if bug.question == tree["nodes"][0]["claim"]), None)
    if bug is None:
        sys.exit(f"{folder} asks none of the questions that `lay-out` prints.")
    conclusion = outcome["result"].get("conclusion") or {}
    chain = [nodes.get(conclusion.get("node"), {})]
    while chain[-1].get("parent") is not None:
        chain.append(nodes[chain[-1]["parent"]])
    cited = [quote for node in chain for quote in node.get("evidence", ())]
    named = bug.named or rf"\b{bug.function.rpartition('.')[2]}\b"
    first, last = bug.lines
    right = {
        "names the function": bool(re.search(named, conclusion.get("text", ""))),
        "cites its lines": any(f"/{q['path']}".endswith(f"/{bug.file}") and first <= q["line"] <= last for q in cited),
        "tested": chain[0].get("basis") == "tested",
    }
    return bug, right, outcome["calls"]


def score(folders: list[Path]) -> None:
    runs = [marks(folder) for folder in folders]
    for bug, right, calls in runs:
        answers = "; ".join(f"{what}: {'yes' if is_right else 'no'}" for what, is_right in right.items())
        print(f"{bug.name:16} {answers}; calls: {calls}")
    print(f"median of calls: {statistics.median(calls for _, _, calls in runs):g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("lay-out").add_argument("dir", type=Path)
    commands.add_parser("score").add_argument("run_folder", type=Path, nargs="+")
    args = parser.parse_args()
    if args.command == "score":
        score(args.run_folder)
    else:
        lay_out(args.dir.resolve())


if __name__ == "__main__":
    main()
