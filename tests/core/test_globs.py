"""One rule for `protect` globs, which covers all that either loop's own rule did in released runs."""

import glob
import json
import os
import posixpath
import random
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from ralph.system.globs import matches, matching, normalized
from ralph.workspace.backups import Backups
from ralph.workspace.onefile.protection import Protection
from ralph.workspace.project.paths import lineage
from tests.refine.helpers import edit, refine, writer
from tests.run.conftest import Project

FOLDERS = ["src", "deep", ".hid", "[id]", "i"]
FILES = ["a.py", "conftest.py", "[x].py", "x.py", ".env"]
PARTS = [*FOLDERS, *FILES, "*", "**", "**", "*.py", "?.py", "[!a]*", "s*", "s**", ".", "..", ""]


def released_run_glob(given):
    anywhere = "**/" if "/" not in given.rstrip("/") and given.strip("./") else ""
    stored = posixpath.relpath(f"/top/{anywhere}{given}", "/top")
    return "*" if stored == "." else stored


def released_run_rule(path, stored):
    forms = (stored, stored.replace("**/", ""))
    return any(name == form or fnmatchcase(name, form) for form in forms for name in lineage(path))


def released_refine_rule(root, pattern):
    found = set()
    for name in (pattern, *glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True)):  # noqa: PTH207
        match = Path(os.path.normpath(root / name))
        found |= {Path(folder, file) for folder, _, files in os.walk(match) for file in files}
        if match.is_file():
            found |= {match, match.resolve()} if match.is_symlink() else {match}
    return found


@pytest.mark.parametrize("seed", range(4))
def test_the_rule_covers_all_that_either_released_rule_did(box, seed):
    chance, root = random.Random(seed), box.cwd / "up[1]" / "project"
    names = {"/".join([*chance.choices(FOLDERS, k=chance.randrange(4)), chance.choice(FILES)]) for _ in range(40)}
    for name in [*(root / name for name in names), root.parent / "i/a.py"]:
        box.write(name, "text")
    (root / "shared").symlink_to("../i")
    (root / "link.py").symlink_to("../i/a.py")
    for _ in range(60):
        given = "/".join(chance.choices(PARTS, k=chance.randint(1, 3))).lstrip("/") or "."
        if given.count("..") > 1:
            continue
        found = set(matching(root, [given]))
        assert found >= released_refine_rule(root, given), given
        assert set(matching(root, [f"{root}/{given}"])) >= released_refine_rule(root, f"{root}/{given}"), given
        if not (stored := released_run_glob(given)).startswith(".."):
            covered = {name for name in names if matches(name, [stored])}
            assert normalized(given) == stored or ".." in given
            assert covered >= {name for name in names if released_run_rule(name, stored)}, given
            on_disk = {name for name in names if root / name in found}
            assert on_disk >= covered or ".." in given, given
            assert on_disk == covered or ".." in given or "/**" in given, given  # to a shell, `a.py/**` is `a.py`


@pytest.mark.parametrize("loop", ["run", "refine"])
@pytest.mark.parametrize(
    ("pattern", "path", "protected"),
    [
        ("src/*.py", "src/deep/a.py", True),
        ("conftest.py", "src/conftest.py", True),
        ("./conftest.py", "src/conftest.py", False),
        ("a/**/b/**/c.py", "a/b/x/c.py", True),
        ("[id].tsx", "app/[id].tsx", True),
        ("src/*.py", "lib/src/a.py", False),
    ],
)
def test_both_loops_protect_the_same_files(box, loop, pattern, path, protected):
    file, change = box.write(path, "old\n"), f"echo new > '{path}'"
    if loop == "run":
        Project(box).init().run(change, protect=[pattern], max_rounds=1)
    else:
        criteria = json.dumps({"protect": [pattern], "criteria": [{"command": "sh a.sh"}]})
        refine(box, criteria, writer(edit("exit 1", change)), "# It is scored by running it.\nexit 1\n", "a.sh")
    assert file.read_text() == ("old\n" if protected else "new\n")


def test_only_folders_that_can_match_are_read(box, monkeypatch):
    for name in ("src/deep/a.py", "test_a/b.py", "data/big/c.py"):
        box.write(name, "text")
    read, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: read.append(str(path)) or scandir(path))
    assert len(matching(box.cwd, ["src/*.py", "test_*/b.py", "./score.py"])) == 2
    assert read and not [path for path in read if path.startswith(str(box.cwd / "data"))]


def test_a_bare_name_leaves_installed_packages_and_runs_alone(box):
    box.write(".venv/pyvenv.cfg", ""), box.write(".venv/a.json", ""), box.write("node_modules/b/b.json", "")
    refine(box, "- command: grep -q alpha {file}", writer(edit("host", "alpha")), home=box.cwd)
    (box.cwd / "runs/.learning").unlink()  # as during a home's first run
    assert matching(box.cwd, ["*.json"]) == []
    assert matching(box.cwd, [".venv/*.json"]) == [box.cwd / ".venv/a.json"]


def test_recovery_from_a_crash_of_the_released_version_deletes_no_file_that_it_did_not_cover(box):
    top, deep, records = box.write("check.py", "old"), box.write("lib/check.py", "mine"), box.temp / "records"
    records.mkdir()
    before = {str(top): Backups(records / "vault").keep(top)}
    top.write_text("changed")
    (records / "protected.pending").write_text(json.dumps([str(box.cwd), ["check.py"], before]))
    Protection(records, ["check.py"], ()).recover()
    assert (top.read_text(), deep.read_text()) == ("old", "mine")
