"""A run in a work tree of its own has what it needs there, and tests that tree's code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FINDER = """import importlib.util, sys
MAPPING = {{"calc": "{}/src/calc"}}
class Finder:
    @classmethod
    def find_spec(cls, name, *_):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""
IMPORT = "python -c 'import calc'"
NONSENSE = "echo 'non sense' > src/calc/__init__.py; claim"


@pytest.fixture(params=["path", "finder"])
def editable(request, box, project, monkeypatch):
    """The two forms in which pip installs a project, in an environment that is active."""
    project.write("src/calc/__init__.py", "")
    project.write(".gitignore", ".venv\n__pycache__\n")
    project.commit()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.cwd / ".venv"], check=True)
    [site] = box.cwd.glob(".venv/lib/*/site-packages")
    (site / "__editable___calc_finder.py").write_text(FINDER.format(box.cwd) * (request.param == "finder"))
    line = f"{box.cwd}/src" if request.param == "path" else "import __editable___calc_finder"
    (site / "__editable__.calc.pth").write_text(f"{line}\n")
    monkeypatch.setenv("PATH", f"{box.cwd}/.venv/bin:{os.environ['PATH']}")
    return project


@pytest.mark.parametrize("verify", [IMPORT, f"PYTHONPATH=tests {IMPORT}", f"cd TOP && TOP/.venv/bin/{IMPORT}"])
def test_an_editable_install_leads_to_the_work_tree(box, editable, verify):
    mend = f"! {IMPORT}; echo 'x = 1' > src/calc/__init__.py; claim"
    verify = verify.replace("TOP", str(box.cwd))
    editable.run(NONSENSE, mend, verify=[verify], holdout=["python -c 'from calc import x'"], worktree=True)
    assert box.verdicts() == ["FAIL", "PASS"] and "SyntaxError" in editable.agent.prompts[1]


@pytest.mark.parametrize("options", [{"worktree": True}, {"jobs": 2}], ids=["worktree", "jobs"])
def test_without_a_set_up_a_new_tree_borrows_what_is_installed(box, editable, options):
    editable.write("TASKS.md", "- [ ] a\n")
    editable.write("web/node_modules/left/index.js", "pad")
    editable.write("web/package.json", "{}")
    editable.write(".git/info/exclude", "node_modules/\n")
    editable.commit()
    check = ".venv/bin/python -c 'from calc import x' && test -f web/node_modules/left/index.js"
    work = f"echo 'x = 1' > src/calc/__init__.py; {check} || exit 1; touch .venv/bin/new; claim"
    assert editable.run(work, verify=[check], tasks="TASKS.md", **options).status == "done"
    assert not (box.cwd / ".venv/bin/new").exists() and editable.read("web/node_modules/left/index.js") == "pad"


def test_an_environment_that_only_a_variable_names_is_seen(box, editable, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(":")[2])
    monkeypatch.setenv("PY", f"{box.cwd}/.venv/bin/python")
    outcome = editable.run(NONSENSE, verify=["env -i $PY -c 'import calc'"], worktree=True)
    assert (outcome.status, outcome.calls) == ("failed", 0) and "editable install" in outcome.reason


def test_a_command_that_ralph_cannot_redirect_is_refused_before_any_call(editable):
    outcome = editable.run(NONSENSE, verify=["python -I -c 'import calc'"], worktree=True)
    assert (outcome.status, outcome.calls) == ("failed", 0) and "--setup 'python3 -m venv" in outcome.reason


def test_so_is_a_script_that_names_the_main_tree(box, project):
    project.write("check.sh", f"cd {box.cwd} && test -f app.txt\n")
    project.commit()
    outcome = project.run("claim", verify=["sh check.sh"], worktree=True)
    assert outcome.calls == 0 and "Make that path relative" in outcome.reason


def test_and_a_workspace_package_that_node_would_find_in_the_main_tree(box, project):
    project.write("packages/lib/index.js", "")
    project.write(".gitignore", "node_modules\n")
    project.commit()
    (box.cwd / "node_modules/@app").mkdir(parents=True)
    (box.cwd / "node_modules/@app/lib").symlink_to("../../packages/lib")
    options = {"verify": ["true || npm test"], "worktree": True}
    assert "--setup 'npm ci'" in project.run("claim", **options).reason
    assert project.run("touch a; claim", copy=["node_modules"], **options).status == "done"


def test_setup_runs_once_after_the_copies_and_before_the_checks_and_again_for_a_fork(box, project):
    project.write(".env", "KEY=1\n").chmod(0o600)
    project.write("deep/.env", "KEY=2\n")
    setup = f"cat .env deep/.env > built.log; pwd >> {box.root}/ran"
    project.run("touch a", verify=["grep KEY=2 built.log"], worktree=True, copy=[".env"], setup=[setup], max_rounds=1)
    outcome = project.resume("claim", max_rounds=2)
    [tree] = (box.root / "ran").read_text().splitlines()
    assert (outcome.status, outcome.result["flags"], Path(tree, ".env").stat().st_mode & 0o777) == ("done", [], 0o600)
    assert project.git("diff", "--name-only", "main", outcome.result["branch"]) == "a\n"
    box.ralph("fork", "latest", "--at", 1)
    assert project.resume("claim").status == "done" and len((box.root / "ran").read_text().splitlines()) == 2


def test_a_failed_setup_costs_no_call_and_a_resume_tries_it_again(box, project):
    outcome = project.run("claim", worktree=True, setup=[f"cat {box.root}/needed"])
    assert (outcome.status, outcome.calls) == ("failed", 0) and "No such file" in outcome.reason
    (box.root / "needed").touch()
    assert project.resume("claim").status == "done"


@pytest.mark.parametrize(("line", "danger"), [("setup: make", "run `make`"), ("copy: .env", "copy `.env`")])
def test_in_a_tracked_config_they_need_trust_and_only_with_a_work_tree(box, project, line, danger):
    project.write(".ralph/config.yaml", f"run:\n  {line}\n")
    project.commit()
    assert danger in box.ralph("run", "--agent", "cmd:true", "--worktree", code=2).err
    assert project.run("claim").status == "done"


def test_the_flags_need_a_work_tree(box, project):
    assert "Add --worktree" in box.ralph("run", "--agent", "cmd:true", "--setup", "make", code=2).err
