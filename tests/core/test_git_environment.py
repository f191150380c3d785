"""Whatever the caller's git variables, settings and folder names are, ralph's commits go where they belong."""

import json
import shutil

import pytest

from tests.faults.scenarios import SCENARIOS

REPORTING = 'echo "$GIT_DIR $GIT_PYTHON_REFRESH" > "$SEEN"\n'


def variables(decoy):
    places = {"DIR": "", "COMMON_DIR": "", "OBJECT_DIRECTORY": "objects", "INDEX_FILE": "index", "TRACE": "trace"}
    places |= {"WORK_TREE": "tree", "TEMPLATE_DIR": "hooks", "PYTHON_GIT_EXECUTABLE": "git"}
    values = {"AUTHOR_NAME": "Other", "AUTHOR_DATE": "never", "COMMITTER_DATE": "2001-01-01T00:00:00Z"}
    values |= {"CONFIG_COUNT": "many", "DEFAULT_HASH": "sha256", "NAMESPACE": "other", "PYTHON_REFRESH": "bogus"}
    return {f"GIT_{name}": value for name, value in ({n: str(decoy / p) for n, p in places.items()} | values).items()}


@pytest.fixture
def decoy(box, tmp_path_factory, decoy_exists):
    """Made anew at the same path, since each new value of a git variable costs a new process to fork from."""
    path = tmp_path_factory.getbasetemp() / f"decoy-{decoy_exists}"
    shutil.rmtree(path, ignore_errors=True)
    if decoy_exists:
        box.git("init", "-q", "--bare", path)
    return path


@pytest.mark.parametrize(
    ("loop", "decoy_exists"),
    [*((loop, True) for loop in SCENARIOS), ("drill", False), ("refine", False), ("run", False)],
)
def test_git_variables_reach_the_agent_and_nothing_else(box, loop, decoy):
    scenario, folder = SCENARIOS[loop], box.root / "case"
    project = scenario.lay_out(folder)
    (folder / "agent.sh").write_text(REPORTING + (folder / "agent.sh").read_text())
    before = sorted(decoy.rglob("*"))
    env = variables(decoy) | {"CALL_LOG": str(folder / "calls"), "SEEN": str(folder / "seen")}
    run = box.ralph(*scenario.command(folder), "--json", cwd=project, env=env).json["dir"]
    for command in ("replay", "show 1", "report", "fork --at 1"):
        box.ralph(*command.split(), cwd=project, env=env)
    assert sorted(decoy.rglob("*")) == before
    assert (folder / "seen").read_text() == f"{decoy} bogus\n"
    for repository in [run, project] if scenario.repository else [run]:
        name, date, commit = box.git("log", "-1", "--format=%an %cs %H", cwd=repository).split()
        assert (name, date > "2020", len(commit)) == ("ralph", True, 40)
        assert box.git("fsck", "--strict", "--no-dangling", cwd=repository) == ""


def test_a_folder_name_is_never_expanded(box):
    project = box.root / "$HOME" / "~ 100%HOME%"
    project.mkdir(parents=True)
    box.git("init", "-q", cwd=project)
    (project / "PROMPT.md").write_text("Work.")
    box.ralph("run", "--agent", "cmd:touch made", "--max-rounds", 1, cwd=project, code=3)
    assert box.git("ls-tree", "--name-only", "HEAD", cwd=project) == "made\n"


def test_a_drill_needs_no_working_git_config(box):
    (box.user_home / ".gitconfig").write_text("[broken\n")
    assert box.ralph("drill", "why?", "--agent", box.agent(), "--max-rounds", 1, "--json", code=3).json["rounds"] == 1


def test_without_git_a_run_can_be_read_but_not_started(box):
    box.ralph("drill", "why?", "--agent", box.agent(), "--max-rounds", 1, code=3)
    env = {"PATH": str(box.temp)}
    assert "+++ b/tree.json" in box.ralph("show", 1, env=env).out
    assert "rounds 0 to 1" in box.ralph("replay", env=env).out
    assert "Install git" in box.ralph("resume", env=env, code=2).err


def test_a_live_run_can_be_packed_and_committed_to_by_hand(box):
    git = f"git -C {box.home}/runs/latest -c user.name=A -c user.email=a@example.com"
    agent = box.agent(
        f"if role == 'select': os.system('{git} gc -q; {git} reset -q; {git} commit -q --allow-empty -m mine')"
    )
    box.ralph("drill", "why?", "--agent", agent, "--max-rounds", 3, code=3)
    assert box.verdicts() == ["DESCEND"] * 3
    assert json.loads((box.latest / "outcome.json").read_text())["calls"] == 16
    assert box.git("fsck", "--strict", "--no-dangling", cwd=box.latest) == ""
