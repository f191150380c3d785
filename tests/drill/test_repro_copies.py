"""A command runs the copy's code, and leaves the user's files alone."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ralph.protocol import Ending, Halt, Status
from ralph.workspace.copies import temporary_folder
from ralph.workspace.redirect import Redirect
from ralph.workspace.repro.experiments import Edit, Repro
from tests.drill.repro_rig import CHECK, FAULTY, PYTHON, Shell, commit, everything_in, experiment, make_venv, write
from tests.support.sandbox import CHECKOUT

FIX = Edit("src/calc/__init__.py", "a - b", "a + b")
FINDER = """
import importlib.util, sys
MAPPING = {{"calc": "{}/src/calc"}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""


@pytest.fixture
def calc(box):
    write(box, {FIX.path: FAULTY, "repro.py": CHECK})
    return box


def install(site, project, how):
    if how == "pth":
        (site / "calc.pth").write_text(f"{project}/src\n")
    else:
        (site / "calc.pth").write_text("import __editable___calc_finder\n")
        (site / "__editable___calc_finder.py").write_text(FINDER.format(project))


@pytest.mark.parametrize(
    ("place", "how", "command"),
    [
        ("project/.venv", "pth", ".venv/bin/python -I repro.py"),
        ("project/env", "finder", ". env/bin/activate && python repro.py"),
        ("project/.venv", "finder", ".venv/bin/tool"),
        ("outside", "pth", "tool"),
        ("outside", "finder", "PYTHONPATH=. python repro.py"),
        ("linked", "pth", ".venv/bin/python -I repro.py"),
    ],
)
def test_an_editable_install_leads_to_the_copy(calc, monkeypatch, place, how, command):
    venv = calc.root / place
    install(make_venv(venv), calc.cwd, how)
    write(calc, {venv / "bin/tool": f"#!{venv}/bin/python -I\n{CHECK}"})
    if place == "outside":
        monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    if place == "linked":
        (calc.cwd / ".venv").symlink_to(venv)
    before = everything_in(venv)
    assert experiment(calc, command, FIX).outcome == "confirmed"
    assert everything_in(venv) == before


@pytest.mark.parametrize("how", ["pth", "finder"])
def test_so_does_one_of_an_interpreter_that_ralph_cannot_see(calc, monkeypatch, how):
    site = make_venv(calc.root / "hidden")
    install(site, calc.cwd, how)
    write(calc, {"../bin/shim": f'#!/bin/sh\nexec {calc.root}/hidden/bin/python "$@"\n'})
    write(calc, {"../own/sitecustomize.py": "print('own hook')"})
    monkeypatch.setenv("PATH", f"{calc.root}/bin:{os.environ['PATH']}")
    trial = experiment(calc, f"PYTHONPATH={calc.root}/own shim repro.py", FIX)
    assert (trial.outcome, trial.output) == ("confirmed", "own hook")


def test_so_it_does_at_each_commit_of_a_bisection(calc):
    install(make_venv(calc.cwd / ".venv"), calc.cwd, "pth")
    good = commit(calc, "Start", {".gitignore": ".venv\n", FIX.path: FAULTY.replace("-", "+")})
    commit(calc, "Guilty", {FIX.path: FAULTY})
    commit(calc, "After")
    assert "Guilty" in Repro(calc.cwd, ".venv/bin/python repro.py").first_bad_commit(Shell(), good, lambda _: True)


def test_a_plain_install_is_reported(calc):
    shutil.copytree(calc.cwd / "src/calc", make_venv(calc.cwd / ".venv") / "calc")
    command = ".venv/bin/python repro.py"
    assert "pip install -e" in Repro(calc.cwd, command).baseline(Shell()).warnings[0]
    trial = experiment(calc, command, FIX)
    assert trial.outcome == "inconclusive" and "pip install -e" in trial.message
    assert experiment(calc, f"PYTHONPATH=src {command}", Edit(FIX.path, "-", "*")).outcome == "still-fails"


def test_paths_into_the_project_lead_to_the_copy(calc, monkeypatch):
    (calc.root / "alias").symlink_to(calc.cwd)
    script = f"#!/bin/sh\ncd {calc.root}/alias && touch left && {PYTHON} repro.py\n"
    write(calc, {"bin/go": script, "../outer.sh": script})
    monkeypatch.setenv("PYTHONPATH", f"{calc.cwd}/src")
    monkeypatch.setenv("PATH", f"{calc.cwd}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(calc.root))
    command = (
        f'go && ../outer.sh && {calc.root}/outer.sh && cd ~/project && cd "$HOME/project" && touch {calc.cwd}/left'
    )
    assert experiment(calc, command, FIX).outcome == "confirmed"


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("cd /my/app && cc -I/my/app/x", "cd /B/my/app && cc -I/B/my/app/x"),
        ("A=/x:/my/app:${B:-/my/app} file:///my/app/y", "A=/x:/B/my/app:${B:-/B/my/app} file:///B/my/app/y"),
        (r"'/my app/x' /my\ app", r"'/B/my app/x' /B/my\ app"),
        ("/my/app2 /my/app.old /my/app-x /other/my/app $X/my/app ./my/app", None),
    ],
)
def test_only_whole_paths_are_redirected(text, moved):
    assert Redirect(Path("/B"), [Path("/my/app"), Path("/my app")]).text(text) == (moved or text)


def test_nothing_is_written_through_a_link(calc):
    site = make_venv(calc.cwd / ".venv")
    write(
        calc,
        {
            "../data/a.txt": "a",
            "../data/z.txt": "",
            "../b.txt": "b",
            "node_modules/.cache/c": "c",
            "d.txt": "d",
            site / "e/e.py": "e",
        },
    )
    links = {
        "data": "../data",
        "b": calc.root / "b.txt",
        "d": calc.cwd / "d.txt",
        "self": "../project",
        "up": "..",
        "a": "../data/a.txt",
        "loop": "loop",
    }
    for name, target in links.items():
        (calc.cwd / name).symlink_to(target)
    os.mkfifo(calc.cwd / "pipe")
    targets = "data/a.txt data/new b d self/d.txt up/project/d.txt a .venv/new node_modules/new node_modules/.cache/c"
    command = f"mkdir -p node_modules/.cache; cat data/?.txt data/z.txt b d; echo | tee {targets} && rm .venv/lib/*/*/e/e.py; exit 7"
    before = everything_in(calc.root).items() - everything_in(calc.temp).items()
    assert Repro(calc.cwd, command).baseline(Shell()).output == "abd\n"
    after = everything_in(calc.root)
    assert all(after[path] == facts for path, facts in before if path != calc.temp)


@pytest.mark.parametrize("folder", [".", "node_modules/calc"])
def test_a_project_that_is_or_lies_in_an_install_is_copied_too(box, folder):
    commit(box, "Start", {"pyvenv.cfg": "", f"{folder}/lib/calc.py": FAULTY})
    command, edit = "echo >> lib/calc.py; grep -qF + lib/calc.py", Edit("lib/calc.py", "-", "+")
    assert experiment(box, command, edit, cwd=box.cwd / folder).outcome == "confirmed"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_an_npm_workspace_leads_to_the_copy(box):
    check = "require('assert').equal(require('@my/calc')(require('one'), 2), 3)"
    write(box, {"packages/calc/index.js": "module.exports = (a, b) => a - b", "repro.js": check})
    write(box, {"node_modules/one/index.js": "module.exports = 1", "node_modules/@my/other/index.js": ""})
    (box.cwd / "node_modules/@my/calc").symlink_to("../../packages/calc")
    assert experiment(box, "node repro.js", Edit("packages/calc/index.js", "a - b", "a + b")).outcome == "confirmed"
    early = experiment(box, "node --test repro.js", Edit("packages/calc/index.js", "a - b", "process.exit(0)"))
    assert early.outcome == "inconclusive"


def test_git_works_in_a_subfolder_of_the_copy_and_the_users_repository_stays(calc, monkeypatch):
    commit(calc, "Start", {"sub/a.txt": "a", "top.txt": "committed"})
    calc.git("tag", "-am", "One", "v1")
    write(calc, {"top.txt": "edited\n", "sub/new.txt": ""})
    calc.git("add", "sub/new.txt")
    monkeypatch.setenv("GIT_DIR", str(calc.cwd / ".git"))
    before = everything_in(calc.cwd)
    command = "cat ../top.txt; git describe --dirty; git status -s; git branch -q x; git push -q origin x 2>/dev/null"
    assert Repro(calc.cwd / "sub", command).baseline(Shell()).output == "edited\nv1-dirty\nA  new.txt\n M ../top.txt\n"
    assert everything_in(calc.cwd) == before


def test_copies_go_on_a_stop_and_after_a_kill(calc, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(calc.temp))
    killed = "import os\nfrom ralph.workspace.copies import *\nwith temporary_folder(): os.kill(os.getpid(), 9)"
    subprocess.run([sys.executable, "-c", killed], cwd=CHECKOUT)
    assert len(list(calc.temp.iterdir())) == 1

    class Stopped(Shell):
        def shell(self, command, cwd, *options):
            super().shell(command, cwd, *options)
            raise Halt(Ending(Status.STOPPED, "stopped"))

    with temporary_folder() as in_use:
        with pytest.raises(Halt):
            Repro(calc.cwd, "chmod -R a-w .").baseline(Stopped())
        assert list(calc.temp.iterdir()) == [in_use.parent]
    assert not list(calc.temp.iterdir())
