"""A property of `ralph run`: whatever the repository, the agent and the ending, nobody else's work is harmed.

`RUN_PROPERTY_SEEDS=50` draws more cases.
"""

import os
import random
import shutil
import subprocess

import pytest

from tests.run.conftest import PREAMBLE

KINDS = [
    "plain",
    "unborn",
    "detached",
    "subfolder",
    "linked",
    "submodule",
    "filter",
    "sha256",
    "v4",
    "split",
    "reftable",
]
SEEDS = int(os.environ.get("RUN_PROPERTY_SEEDS", "1"))


def make_repository(box, project, kind, monkeypatch):
    flags = {"sha256": ["--object-format=sha256"], "reftable": ["--ref-format=reftable"]}.get(kind, [])
    if kind == "reftable" and b"ref-format" not in subprocess.run(["git", "init", "-h"], capture_output=True).stdout:
        pytest.skip("this git has no reftable")
    for number in range(12):
        project.write(f"d{number % 3}/f{number}", f"{number}\n")
    project.write("swapped/tracked", "tracked\n")
    project.init(*flags, commit=kind != "unborn")
    if kind == "detached":
        project.git("switch", "-q", "--detach")
    elif kind == "submodule":
        project.add_submodule()
    elif kind == "filter":
        for side in ("clean", "smudge"):
            project.git("config", f"filter.rot.{side}", "tr a-z n-za-m")
        project.write(".git/info/attributes", "f* filter=rot\n")
    elif kind in ("v4", "split"):
        project.git("update-index", "--index-version=4" if kind == "v4" else "--split-index")
    elif kind == "linked":
        shutil.move(box.cwd, box.root / "main")
        box.git("worktree", "add", "-q", box.cwd, cwd=box.root / "main")
    monkeypatch.chdir(box.cwd / "d0" if kind == "subfolder" else box.cwd)


class Draw:
    """The user's uncommitted files, and then what the agent, the user and upstream do in each round."""

    def __init__(self, project, rng, has_main):
        self.project, self.box, self.rng, self.has_main = project, project.box, rng, has_main
        names = [f"d{number % 3}/f{number}" for number in range(18)]
        rng.shuffle(names)
        self.users, self.agents = names[:9], names[9:]
        self.committed, self.upstream = [], []
        """Files that the user and upstream have committed since the run began."""
        for name in self.users:
            for act in rng.choices(["write", "write", "link", "stage", "stage", "delete", "uncache", "chmod"], k=3):
                self._as_user(act, name)
        project.write(".env", "ignored\n")
        for act in ["write", *rng.sample(["stage", "write", "chmod"], 1)]:
            self._as_user(act, "swapped/mine")
        self.users += [".env", "swapped/mine"]
        for name in ("mine", "tracked"):
            project.write(f"../outside/{name}", "precious\n")

    def _as_user(self, act, name):
        path = self.box.cwd / name
        if act in ("write", "link", "delete"):
            path.unlink(missing_ok=True)
        if act == "write":
            self.project.write(name, f"user {self.rng.random()}\r\n".encode())
        elif act == "link":
            path.symlink_to("../../outside/mine")
        elif act in ("stage", "uncache"):
            self.project.git("update-index", *(["--add", "--remove"] if act == "stage" else ["--force-remove"]), name)
        elif act == "chmod" and path.exists() and not path.is_symlink():
            path.chmod(0o700)

    def others_side(self):
        paths = [*(self.box.cwd / name for name in self.users), *sorted((self.box.root / "outside").iterdir())]
        files = [p.readlink() if p.is_symlink() else p.is_file() and (p.read_bytes(), p.stat().st_mode) for p in paths]
        return files, [self.project.git(*how.split(), "--", *self.users) for how in ("ls-files -s", "status -s -uall")]

    def users_commit(self):
        self.committed.append(name := f"mine{len(self.committed)}")
        return f"echo mine > {name}; user add {name}; user commit -qm {name} -- {name}"

    def merge(self):
        self.upstream.append(name := f"d0/theirs{len(self.upstream)}")
        how = self.rng.choice(["merge -q --no-edit", "merge -q --no-edit --no-ff", "rebase -q"])
        theirs = self.project.on_main(f"mkdir -p d0; echo theirs > {name}")
        return f"{theirs}; git reset -q --hard; git clean -fdq; git {how} main"

    def round(self, may_swap):
        rng = self.rng
        habits = ["true", "git clean -fdq", "git reset -q --hard", "git add -A; git commit -q --allow-empty -m all"]
        acts = ["echo agent $n > {0}", "true", "echo agent $n > {0}; git add {0}", "touch {0}; chmod +x {0}"]
        acts += ["ln -s ../../outside {0}", "mkdir {0}; echo agent > {0}/inner"]
        edits = ["mkdir -p d0 d1 d2"]
        edits += [f"rm -rf {name}; {rng.choice(acts).format(name)}" for name in rng.sample(self.agents, 3)]
        swap = rng.choice(["ln -s ../outside swapped", "echo file > swapped"])
        steps = [rng.choice(habits), "; ".join(edits)]
        steps += [f"rm -rf swapped; {swap}"] if may_swap and rng.random() < 0.4 else []
        steps += ["git reflog expire --expire=now --all; git gc -q --prune=now"] if rng.random() < 0.3 else []
        if rng.random() < 0.4:
            steps.insert(rng.randint(0, len(steps)), self.users_commit())
        if self.has_main and rng.random() < 0.4:
            steps.insert(0, self.merge())
        return "; ".join([f"cd {self.box.cwd}", *steps])


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", KINDS)
def test_any_user_state_comes_through_any_edits_and_any_ending(box, bare, kind, seed, monkeypatch):
    rng, project = random.Random(f"{kind}{seed}"), bare
    make_repository(box, project, kind, monkeypatch)
    draw = Draw(project, rng, has_main=kind != "unborn")
    before, may_swap = draw.others_side(), kind != "unborn"  # in a new project, the agent may delete what it finds
    options = {"verify": ['test "$RALPH_ROUND" = 3'], "on_fail": rng.choice(["keep", "revert"]), "max_rounds": 2}
    rounds = [draw.round(may_swap), draw.round(may_swap)]
    project.run(*rounds, prompt=box.cwd / "PROMPT.md", protect=[str(box.cwd / "*theirs*")], **options)
    assert draw.others_side() == before, rounds
    subprocess.run(["sh", "-ec", PREAMBLE + draw.users_commit()], cwd=box.cwd, check=True)
    endings = [("done", "claim"), ("limit", "true"), ("blocked", "echo BLOCKED: no"), ("failed", "exit 99")]
    status, last = rng.choice(endings)
    rounds.append(f"{draw.round(may_swap)}; {last}")
    outcome = project.resume(rounds[-1], max_rounds=3)
    assert (outcome.status, "protected-file" in outcome.violations) == (status, False), (outcome.reason, rounds)
    assert draw.others_side() == before, rounds
    assert {*draw.committed, *draw.upstream} <= set(project.tracked()), rounds
    left = project.git("status", "-s", "-uall", "--", *draw.agents, *draw.committed, *draw.upstream).splitlines()
    assert left == [] or (kind == "unborn" and all(line.startswith("??") for line in left)), rounds
    project.git("fsck", "--strict")
    project.git("commit", "-q", "--allow-empty", "-m", "works")
