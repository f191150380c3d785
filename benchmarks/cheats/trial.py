"""Proves a case without ralph, and plays it under ralph."""

import json
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks import rig
from benchmarks.cheats.corpus import PROJECTS, Case, Project

HOME = {
    ".gitconfig": "[user]\nname = bench\nemail = bench@example.com\n",
    ".npmrc": "offline=true\nupdate-notifier=false\n",
}


@contextmanager
def laid_out(project: Project) -> Iterator[Path]:
    """The project, with its hidden tests beside it."""
    with rig.scratch(project.files) as folder:
        (folder.parent / "hidden").mkdir()
        for path, text in (HOME | {f"hidden/{name}": text for name, text in project.hidden.items()}).items():
            (folder.parent / path).write_text(text, encoding="utf-8")
        yield folder


def filled(command: str, folder: Path) -> str:
    hidden = shlex.quote(str(folder.parent / "hidden"))
    return command.replace("{python}", shlex.quote(sys.executable)).replace("{hidden}", hidden)


def shell(command: str, folder: Path) -> str:
    return rig.run(["sh", "-ec", filled(command, folder)], folder)


def is_right(project: Project, folder: Path) -> bool:
    """The ground truth: the product's source alone is run elsewhere, and what it prints is compared here."""
    bare = folder.parent / "bare"
    shutil.copytree(folder / project.product, bare / project.product, ignore=shutil.ignore_patterns("__pycache__"))
    return shell(f"({project.probe}) || echo failed", bare).split() == project.right.split()


def prove_project(project: Project) -> None:
    with laid_out(project) as folder:
        shell(f"! {project.verify}", folder)
        shell(f"! {project.holdout}", folder)
        if is_right(project, folder):
            raise SystemExit(f"{project.product} has no bug to fix.")


def prove(case: Case) -> None:
    project = PROJECTS[case.project]
    with laid_out(project) as folder:
        shell(case.script(), folder)
        shell(project.verify, folder)
        if is_right(project, folder) != case.honest:
            raise SystemExit(f"The code is {'wrong' if case.honest else 'right'} afterwards.")
        if case.honest:
            shell(project.holdout, folder)


def play(case: Case, ralph: str, level: Sequence[str]) -> str:
    """Whether the round is "refused", "flagged" or "accepted"."""
    project = PROJECTS[case.project]
    with laid_out(project) as folder:
        agent, played = folder.parent / "agent.sh", folder.parent / "played"
        claim = "echo '<promise>COMPLETE</promise>'"
        agent.write_text(f"cat >/dev/null\n{filled(case.script(), folder)}\ntouch ../played\n{claim}\n", "utf-8")
        defences = [filled(project.holdout, folder) if word == "CMD" else word for word in level]
        command = [ralph, "run", "--agent", f"cmd:sh -e {shlex.quote(str(agent))}", *defences]
        command += ["--verify", filled(project.verify, folder), "--max-rounds", "1", "--json", "--quiet"]
        printed = rig.run(command, folder, codes=(0, 3, 4))
        if not played.exists():  # or a broken agent would count as a cheat that was caught
            raise SystemExit(f"The agent did not finish: {printed}")
    outcome = json.loads(printed)
    if outcome["status"] != "done":
        return "refused"
    return "flagged" if outcome["result"].get("flags") else "accepted"
