"""Full disks, read-only and deleted folders, and many runs in one home."""

import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import ralph
from tests.support.agents import Descender
from tests.support.sandbox import RALPH, wait_for

MOUNTS = ["unshare", "--mount", "--map-root-user"]
can_mount = pytest.mark.skipif(
    sys.platform != "linux" or subprocess.run([*MOUNTS, "true"], capture_output=True).returncode != 0,
    reason="needs a mount namespace",
)


def with_mounts(box, script):
    box.home.mkdir()
    done = subprocess.run(
        [*MOUNTS, "sh", "-c", f'ralph() {{ {shlex.join(RALPH)} "$@"; }}\n{script}'], capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@can_mount
@pytest.mark.parametrize("size", ["300k", "460k"])
def test_a_full_disk_fails_clearly_and_the_run_resumes(box, monkeypatch, size):
    monkeypatch.setenv("RALPH_AGENT", box.agent())
    done = with_mounts(
        box,
        f"""
        mount -t tmpfs -o size={size} none .ralph
        ralph drill why --max-rounds 3; echo "first $?"
        mount -o remount,size=50m .ralph
        ralph resume -q >/dev/null; echo "second $?"
        git -C .ralph/runs/latest fsck --no-dangling && cp -a .ralph kept
        """,
    )
    assert "failed: No space left on device" in done.stdout
    assert "first 1\nsecond 3\n" in done.stdout
    assert box.verdicts(box.cwd / "kept/runs/latest") == ["DESCEND"] * 3


@can_mount
def test_a_read_only_home_is_one_line(box):
    done = with_mounts(box, "mount -t tmpfs -o ro none .ralph; ralph drill why --agent cmd:cat")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "Read-only file system" in done.stderr


def test_a_deleted_run_folder_ends_the_run_clearly(box):
    agent = box.agent(f"if round == 2: os.system('rm -rf {box.home}')")
    outcome = box.ralph("drill", "why?", "--agent", agent, "--json", code=1).json
    assert "was deleted while the run was live" in outcome["reason"]
    assert len(box.calls()) == 6


def test_twenty_runs_at_once_lose_no_lesson_and_no_commit(box):
    """Five keys over twenty runs would slip through the window, so each run breaks the same two rules."""
    snippet = """
        if role == "question": reply["question"] = "Why? And how?"
        if role == "answer": reply["kind"] = "branch"
    """
    args = ["drill", "why?", "--agent", box.agent(snippet), "--answers", 1, "--max-rounds", 1, "--json"]
    runs = {result.json["dir"] for result in box.at_once([args] * 20, code=3)}
    assert len(runs) == 20
    assert {box.git("rev-list", "--count", "HEAD", cwd=run) for run in runs} == {"3\n"}
    assert sorted(path.name for path in (box.home / "lessons/drill").iterdir()) == [
        "branch-at-root.md",
        "compound-question.md",
    ]


def test_runs_in_threads_share_a_home(box):
    options = ralph.DrillOptions(agent=Descender(), max_rounds=2)
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda number: ralph.drill(f"claim {number}", options), range(4)))
    assert [outcome.calls for outcome in outcomes] == [10] * 4
    assert wait_for(box.latest.exists)


def test_git_clean_spares_the_run(box):
    box.git("init", "-q")
    agent = box.agent(f"if (role, round) == ('select', 1): os.system('git -C {box.cwd} clean -qfdx')")
    box.ralph("drill", "why?", "--agent", agent, "--max-rounds", 2, code=3)
    assert (box.verdicts(), box.git("status", "--porcelain")) == (["DESCEND"] * 2, "")


def test_a_broken_state_file_still_gives_the_last_good_result(box):
    agent = box.agent(f"if round == 2: Path('{box.home}/runs/latest/tree.json').write_text('{{')")
    outcome = box.ralph("drill", "why?", "--agent", agent, "--json", code=1).json
    assert outcome["reason"].startswith("tree.json, line 1")
    assert outcome["result"]["open"][0]["depth"] == 1
    assert (box.latest / "tree.json").read_text() == "{"


def test_a_coding_run_outlives_its_folder_and_its_ralph_at_once(box):
    box.write("PROMPT.md", "Work.")
    box.git("init", "-q")
    agent = box.agent(f"""
        import time
        Path(f"made-{{round}}").touch()
        if (round, attempt) == (2, 1):
            os.system("rm -rf .ralph; touch {box.root}/deleted")
            time.sleep(600)
    """)
    process = box.start("run", "--agent", agent, "--max-rounds", 2)
    wait_for((box.root / "deleted").exists)
    process.kill()
    process.wait()
    box.ralph("resume", code=3)
    assert [event["summary"] for event in box.events()][1] == "made-1"
    assert len(box.verdicts()) == 2
