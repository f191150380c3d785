"""In a copied or moved project, `resume`, `revert` and `fork` act on that project, or refuse."""

import json
import shutil

import pytest

APPEND = "cmd:echo r$RALPH_ROUND >> a.txt"
EDIT = {"description": "d", "edits": [{"old": "TODO one", "new": "DONE one"}]}


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def project(box):
    box.git("init", "-q")
    box.write("PROMPT.md", "Do it.\n")
    box.write("a.txt", "one\n")
    box.write("sub/d.md", "TODO one\nTODO two\n")
    box.write("c.yaml", "- not_contains: TODO one\n- not_contains: TODO two\n")
    box.git("add", "-A")
    box.git("commit", "-qm", "start")


@pytest.fixture
def copy(box, project):
    """Copies the project. From then on, nothing in the original may change."""
    before = {}

    def make():
        before.update(everything_in(box.cwd))
        return shutil.copytree(box.cwd, box.root / "copy", symlinks=True)

    yield make
    assert everything_in(box.cwd) == before


def refine(box, *args, files=("sub/d.md",)):
    agent = box.agent(f"print({json.dumps(EDIT)!r}.replace('one', 'one' if round == 1 else 'two'))")
    box.ralph("refine", *files, "--criteria", "c.yaml", "--agent", agent, "--max-rounds", 1, *args, code=3)


@pytest.mark.parametrize("flags", [[], ["--worktree"]])
def test_a_coding_run_goes_on_in_the_copy(box, copy, flags):
    box.write("plan.md", "- [ ] Alpha\n")
    box.ralph("run", "--agent", APPEND, "--tasks", "plan.md", "--max-rounds", 1, *flags, code=3)
    there = copy()
    box.ralph("revert", "--to", 0, cwd=there)
    resumed = box.ralph("resume", "--max-rounds", 2, cwd=there, code=3)
    assert box.git("show", f"ralph/{box.latest.name}:a.txt", cwd=there) == "one\nr2\n"
    assert str(box.cwd) not in resumed.out
    box.ralph("fork", "--at", 1, cwd=there)
    fork = box.ralph("resume", "--json", cwd=there, code=3).json
    assert box.git("show", f"{fork['result']['branch']}:a.txt", cwd=there) == "one\nr1\nr2\n"


@pytest.mark.parametrize("files", [["sub/d.md"], ["sub/d.md", "sub/e.md"]], ids=["one", "batch"])
def test_a_refine_goes_on_in_the_copy(box, copy, files):
    box.write("sub/e.md", "TODO one\nTODO two\n")
    refine(box, "--source", box.cwd / "a.txt", files=[box.cwd / name for name in files])
    there = copy()
    box.ralph("resume", "--max-rounds", 2, cwd=there / "sub")
    assert {(there / name).read_text() for name in files} == {"DONE one\nDONE two\n"}
    box.ralph("revert", "--to", 0, cwd=there)
    assert "TODO one\nTODO two\n" in {(there / name).read_text() for name in files}


def test_a_moved_project_goes_on_even_from_a_subfolder_with_a_home_of_its_own(box, project):
    box.ralph("run", "../PROMPT.md", "--home", "h", "--agent", APPEND, "--max-rounds", 1, cwd=box.cwd / "sub", code=3)
    moved = box.cwd.rename(box.root / "moved")
    box.ralph("resume", "--home", "h", "--max-rounds", 2, cwd=moved / "sub", code=3)
    assert (moved / "sub/a.txt").read_text() == "r1\nr2\n" and not box.cwd.exists()


@pytest.mark.parametrize("loop", ["run", "refine"])
def test_with_the_home_outside_the_copy_is_refused(box, copy, loop):
    home = ["--home", box.root / "outside"]
    refine(box, *home) if loop == "refine" else box.ralph("run", "--agent", APPEND, "--max-rounds", 1, *home, code=3)
    there = copy()
    for command in (["resume", "--max-rounds", 2], ["revert", "--to", 0]):
        assert "would change the original" in box.ralph(*command, *home, cwd=there, code=2).err


def test_a_command_that_names_the_original_is_refused(box, copy):
    box.ralph("run", "--agent", APPEND, "--verify", f"touch {box.cwd}/built-$RALPH_ROUND", "--max-rounds", 1, code=3)
    assert "would reach the original" in box.ralph("resume", "--max-rounds", 2, cwd=copy(), code=2).err


def test_a_link_that_leads_back_to_the_original_is_refused(box, copy):
    (box.cwd / "link.md").symlink_to(box.cwd / "sub/d.md")
    refine(box, files=["link.md"])
    assert "would change the original" in box.ralph("revert", "--to", 0, cwd=copy(), code=2).err


def test_a_copy_of_a_linked_work_tree_is_refused(box, project):
    box.git("worktree", "add", "-q", box.root / "linked")
    box.ralph("run", "--agent", APPEND, "--max-rounds", 1, cwd=box.root / "linked", code=3)
    there = shutil.copytree(box.root / "linked", box.root / "copy", symlinks=True)
    assert "share one index" in box.ralph("resume", "--max-rounds", 2, cwd=there, code=2).err
