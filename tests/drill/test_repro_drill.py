"""A drill with `--repro`, from the command to `fix.patch`."""

import signal
from pathlib import Path

import msgspec
import pytest

from tests.drill.players import CLAIM, Player, nodes
from tests.drill.repro_rig import CHECK, FAULTY, FIX, MENDED, PYTHON, commit, write
from tests.support.sandbox import kill_tree, wait_for

REPRO = f"{PYTHON} repro.py"


def trying(**edit):
    experiment = [msgspec.structs.asdict(FIX) | edit]
    return {"kind": "descend", "claim": "add() subtracts.", "experiment": experiment}


def test_a_tested_cause_with_its_first_bad_commit_and_its_patch(box):
    good = commit(box, "Start", {"calc.py": MENDED})
    commit(box, "Guilty", {"calc.py": FAULTY, "private.txt": "unseen"})
    box.write("repro.py", CHECK)
    player = Player(answer=trying())
    outcome = player.drill(context=["calc.py"], repro=REPRO, good=good, verify=["true"])
    first = player.prompts()[0]
    assert "AssertionError" in first and "Guilty" in first and "unseen" not in first
    assert nodes(outcome)[1]["basis"] == "tested" and (box.cwd / "calc.py").read_text() == FAULTY
    box.git("apply", Path(outcome.dir, "fix.patch"))
    assert (box.cwd / "calc.py").read_text() == MENDED


@pytest.mark.parametrize(
    ("edit", "said"),
    [({"new": "a * b"}, "still fails with exit code 1"), ({"path": "repro.py", "old": "3", "new": "-1"}, "own script")],
)
def test_a_failed_experiment_reaches_the_judge_and_the_next_round(box, edit, said):
    write(box, {"calc.py": FAULTY, "repro.py": CHECK})
    player = Player(answer=lambda request: trying(**edit) if request.round == 1 else None)
    outcome = player.drill(context=["."], repro=REPRO, max_rounds=2)
    assert said in player.prompts("select", 1)[0] and said in player.prompts("answer", 2)[0]
    assert "tested" not in [node["basis"] for node in nodes(outcome)] and not Path(outcome.dir, "fix.patch").exists()


def test_a_command_that_passes_ends_the_run_before_any_call(box):
    result = box.ralph("drill", CLAIM, "--agent", box.agent(), "--repro", "true", code=1)
    assert "does not show the problem" in " ".join((result.out + result.err).split()) and not box.calls()


@pytest.mark.parametrize("killed", [False, True])
def test_no_copy_outlasts_a_stop_or_the_resume_after_a_kill(box, killed):
    started = box.root / "started"
    command = f"test -e {started} && exit 1; touch {started}; sleep 60"
    process = box.start("drill", CLAIM, "--agent", box.agent(), "--repro", command, "--max-rounds", 1)
    wait_for(started.exists)
    assert list(box.temp.glob("ralph-copy-*"))
    if killed:
        kill_tree(process.pid)
        box.finish(process)
        box.ralph("resume", code=3)
    else:
        process.send_signal(signal.SIGTERM)
        box.finish(process)
    assert not list(box.temp.glob("ralph-copy-*"))
