"""Kill ralph at seeded instants, resume it, and demand the same end as that of a run left alone.

`--loop merge` kills `ralph merge` instead, and merges again.

Some kills take every process, as a reboot does, and the user then works in the project before the resume.

python -m tests.faults.campaign [--kills 1000] [--seed 1] [--loop drill] [--reboots 0.25] [--break-write-order]
"""

import argparse
import importlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults.scenarios import BEFORE_THE_MERGE, SCENARIOS
from tests.faults.victim import LANDING, Kill, run_ralph
from tests.support.templates import compile_once


def git(folder, *args):
    done = subprocess.run(["git", "-C", folder, *args], capture_output=True, text=True)
    assert done.returncode == 0, f"git {args[0]}: {done.stderr}"
    return done.stdout + done.stderr


def ending_of(project, scenario):
    """All that must be the same however often ralph was killed."""
    (run,) = (path for path in (project / ".ralph/runs").glob("2*"))
    outcome = json.loads((run / "outcome.json").read_text())
    events = [json.loads(line) for line in (run / "events.jsonl").read_text().splitlines()]
    files = {path.name: (path.read_bytes(), path.stat().st_mode) for path in project.iterdir() if path.is_file()}
    if log := files.get("refinement_log.md"):  # its heading holds the time
        files["refinement_log.md"] = [line for line in log[0].splitlines() if b"|" in line]
    found = {
        "outcome": {key: outcome[key] for key in ("status", "reason", "rounds", "calls", "violations", "result")},
        "events": [[event.get(key) for key in ("round", "verdict", "score", "summary", "calls")] for event in events],
        "commits": git(run, "log", "--format=%s").splitlines(),
        "fsck": git(run, "fsck", "--strict"),
        "unrecorded": git(run, "status", "--porcelain"),
        "files": sorted(files.items()),
    }
    if scenario.repository:
        found["project"] = [
            git(project, *args.split()) for args in ("log --format=%s%T", "status --short", "fsck --no-dangling")
        ]
        found["mirrors"] = [path.name for path in project.glob(".git/ralph/mirrors/*")]
    return {key: repr(value).replace(run.name, "RUN") for key, value in found.items()}


def asked(folder):
    log = folder / "calls"
    return Counter(log.read_text().splitlines() if log.exists() else [])


def saved(project):
    records = (json.loads(path.read_text()) for path in project.glob(".ralph/runs/2*/*/*/*.call.json"))
    return Counter(f"{record['role']} {record['slot']}" for record in records)


def lock_files(project):
    """Those that are still there once a git that outlived ralph has had time to end."""
    deadline = time.monotonic() + 5
    while True:
        found = [
            f"{folder}/{name}" for folder, _, names in os.walk(project) for name in names if name.endswith(".lock")
        ]
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.01)


def work_as_the_user(project, repository):
    """Returns the uncommitted files that they wrote, and the branch of their commit."""
    time.sleep(0.02)  # past the granularity of file times
    files = {name: f"{name} after the reboot\n".encode() for name in ("new.txt", "committed.txt", "modified.txt")}
    for name, content in files.items():
        (project / name).write_bytes(content)
    commit = "git add committed.txt && git -c user.name=u -c user.email=u@example.com commit -qm mine committed.txt"
    # It fails where a git that died has left its lock.
    if not repository or subprocess.run(["sh", "-c", commit], cwd=project, capture_output=True).returncode:
        return files, None
    del files["committed.txt"]
    return files, git(project, "branch", "--show-current").strip()  # still main, if ralph had not switched yet


class Campaign:
    def __init__(self, name, root, broken):
        self.scenario, self.folder, self.broken = SCENARIOS[name], root / name, broken
        for _ in range(2):  # the first run warms the caches, so that the second gives a fair duration
            project = self.fresh()
            self.alone = self.go(project, None)
        assert self.alone.code == 0, self.alone.output
        self.unproven = 0
        self.expected, self.calls = ending_of(project, self.scenario), asked(self.folder)

    def fresh(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        return self.scenario.lay_out(self.folder)

    def go(self, project, kill):
        """Start the run, or resume it if there is one. Calls are logged afresh, out of reach of dying agents."""
        log = self.folder / f"calls-{os.urandom(4).hex()}"
        (self.folder / "calls").unlink(missing_ok=True)
        (self.folder / "calls").symlink_to(log)
        os.environ["CALL_LOG"] = str(log)
        args = ["resume"] if list(project.glob(".ralph/runs/2*")) else self.scenario.command(self.folder)
        ended = run_ralph(args, project, self.folder, kill, self.broken)
        assert "Traceback" not in ended.output, ended.output
        return ended

    def kill(self, rng, **how):
        if rng.random() < 0.75:
            return Kill(step=rng.randrange(self.alone.steps), **how)
        return Kill(delay=rng.random() * self.alone.seconds, **how)

    def reboot(self, rng, phases):
        project = self.fresh()
        if (ended := self.go(project, self.kill(rng, whole_tree=True))).code != -9:
            return
        phases["with every process"] += 1
        files, branch = work_as_the_user(project, self.scenario.repository)
        paid, last = saved(project), self.go(project, None)
        story = f"after a reboot {ended.phase}:\n{last.output}"
        found = {name: (project / name).read_bytes() for name in files if (project / name).exists()}
        assert found == files, f"the user's files changed {story}"
        if self.scenario.repository:
            assert not branch or git(project, "ls-tree", branch, "committed.txt"), story
            assert git(project, "fsck", "--no-dangling") == "" and not lock_files(project), story
            assert "staged.txt" in git(project, "diff", "--cached", "--name-only"), story
        kept = re.search("kept as yours: (.*?)\\. Look", last.output)
        if kept and set(kept[1].split(", ")) - set(files):  # the agent wrote it just before the end
            self.unproven += 1
        else:
            assert last.code == 0, story
            self.compare(project, paid, but=("files", "project"))
        self.replay(project)

    def trial(self, rng, phases):
        project = self.fresh()
        for _ in range(1 if rng.random() < 0.75 else 2):  # sometimes the resume is killed too
            if (ended := self.go(project, self.kill(rng))).code != -9:
                break
            phases[ended.phase] += 1
            assert not (locks := lock_files(project)), f"a kill {ended.phase} left {locks}"
            for name, versions in self.scenario.whole.items():
                assert (project / name).read_bytes() in versions, f"{name} is not whole after a kill {ended.phase}"
        paid = saved(project)
        last = self.go(project, None)
        assert last.code == 0, last.output
        self.compare(project, paid)
        self.replay(project)

    def compare(self, project, paid, but=()):
        assert asked(self.folder) + paid == self.calls, f"asked {asked(self.folder)} after saving {paid}"
        for key, value in ending_of(project, self.scenario).items():
            assert key in but or value == self.expected[key], f"{key} differs:\n{value}\n{self.expected[key]}"

    def replay(self, project):
        replayed = run_ralph(["replay"], project, self.folder)
        assert replayed.code == 0, replayed.output


class MergeCampaign:
    """The user is on the run's branch or back on main, which has moved."""

    def __init__(self, name, root, broken):
        self.scenario, self.folder, self.temp, self.unproven = SCENARIOS[name], root / name, root, 0
        self.project, self.saved = self.scenario.lay_out(self.folder), self.folder / "saved"
        os.environ["CALL_LOG"] = os.devnull
        assert (ran := run_ralph(self.scenario.command(self.folder), self.project, self.folder)).code == 0, ran.output
        subprocess.run(["sh", "-ec", BEFORE_THE_MERGE], cwd=self.project, check=True)
        shutil.copytree(self.project, self.saved, symlinks=True)
        self.fresh(on_main=False)
        self.alone = self.go(None)
        assert self.alone.code == 0, self.alone.output
        self.expected = self.ending()

    def fresh(self, on_main):
        shutil.rmtree(self.project)
        shutil.copytree(self.saved, self.project, symlinks=True)
        git(self.project, "update-index", "-q", "--refresh")
        if on_main:
            git(self.project, "switch", "-q", "main")

    def go(self, kill):
        ended = run_ralph(["merge"], self.project, self.folder, kill)
        assert "Traceback" not in ended.output, ended.output
        return ended

    def ending(self):
        project = self.project
        asked = (
            "log --format=%B%T",
            "status -sb",
            "diff --cached",
            "fsck --no-dangling",
            "for-each-ref refs/heads/ralph",
        )
        files = (path for path in project.rglob("*") if path.relative_to(project).parts[0] not in (".git", ".ralph"))
        left = [*project.glob(".git/worktrees/*"), *project.glob(".git/ralph/merge/*"), *self.temp.glob("ralph-*/in")]
        return {
            **{args: git(project, *args.split()) for args in asked},
            "files": {path: (path.read_bytes(), path.stat().st_mode) for path in files if path.is_file()},
            "left behind": [*left, *lock_files(project)],
        }

    def kill(self, rng, **how):
        """Half of them come while the user's files and branch change."""
        if rng.random() < 0.5:
            return Kill(step=rng.randrange(30), phase=LANDING, late=rng.choice((0, rng.random() / 100)), **how)
        return Campaign.kill(self, rng, **how)

    def trial(self, rng, phases, **how):
        self.fresh(on_main=rng.random() < 0.5)
        story, tips = "", {git(self.project, "log", "--format=%B%T", "main"), self.expected["log --format=%B%T"]}
        for _ in range(1 if rng.random() < 0.75 else 2):
            if (ended := self.go(kill := self.kill(rng, **how))).code != -9:
                break
            phases[ended.phase + (" with every process" if how else "")] += 1
            story += f" after {kill}"
            assert git(self.project, "log", "--format=%B%T", "main") in tips, f"main has a part of the work{story}"
        assert (last := self.go(None)).code == 0, last.output + story
        for key, value in self.ending().items():
            assert value == self.expected[key], f"{key} differs{story}:\n{value}\n{self.expected[key]}"

    def reboot(self, rng, phases):
        self.trial(rng, phases, whole_tree=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--loop", choices=SCENARIOS, action="append")
    parser.add_argument("--reboots", type=float, default=0.25, help="the share of trials that kill every process")
    parser.add_argument("--break-write-order", action="store_true", help="show that the campaign can fail")
    parser.add_argument("--keep-going", action="store_true")
    args = parser.parse_args()
    names = args.loop or list(SCENARIOS)
    for loop in (SCENARIOS[name].args[0] for name in names):  # once, rather than in every forked process
        for module in (f"cli.{loop}", f"loops.{loop}.views.text"):
            importlib.import_module(f"ralph.{module}")
    for module in ("api.resume", "cli.history", "cli.inspect", "cli.merge", "engine.replay", "views.progress"):
        importlib.import_module(f"ralph.{module}")
    importlib.import_module("ralph.search.quotes")

    with tempfile.TemporaryDirectory(prefix="ralph-faults-") as scratch:
        kept = {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch, "RALPH_SEED": "7", "LANG": "C.UTF-8"}
        os.environ.clear()
        os.environ.update(kept)
        tempfile.tempdir = None
        compile_once(Path(tempfile.mkdtemp()))
        kinds = {name: MergeCampaign if name == "merge" else Campaign for name in names}
        campaigns = [kinds[name](name, Path(scratch), args.break_write_order) for name in names]
        phases, trials, failures = {name: Counter() for name in names}, 0, 0
        while sum(counts.total() for counts in phases.values()) < args.kills and (args.keep_going or not failures):
            index = trials % len(names)
            rng, campaign = random.Random(f"{args.seed}/{trials}"), campaigns[index]
            try:
                (campaign.reboot if rng.random() < args.reboots else campaign.trial)(rng, phases[names[index]])
            except AssertionError as error:
                failures += 1
                print(f"FAILED: {names[index]}, seed {args.seed}, trial {trials}: {error}", flush=True)
            trials += 1
    for name, counts in phases.items():
        print(f"{name}: {counts.total()} kills: " + ", ".join(f"{n} {phase}" for phase, n in counts.most_common()))
    print(f"{sum(campaign.unproven for campaign in campaigns)} reboots left an edit of the run's as the user's")
    print(f"{trials - failures} of {trials} runs ended as they should")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
