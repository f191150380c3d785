"""A drill with `--repro`, from the command to `fix.patch`."""

import signal
from pathlib import Path

import msgspec
import pytest

from ralph.store.folder import RunFolder
from ralph.views.report import render
from ralph.views.summary import summary_text
from tests.drill.players import CLAIM, Player, citing, nodes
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


def test_the_report_names_each_file_of_the_fix(box):
    write(box, {"calc.py": FAULTY, "my notes.txt": "add() subtracts\n", "repro.py": CHECK})
    answer = trying()
    answer["experiment"].append({"path": "my notes.txt", "old": "subtracts", "new": "adds"})
    Player(answer=answer).drill(repro=REPRO, max_rounds=1)
    page = render(RunFolder(box.latest), "html")
    assert all(f'<span class="file">{name}\n' in page for name in ("calc.py", "my notes.txt"))


def test_the_judge_reads_an_experiment_once_however_many_answers_made_it(box):
    write(box, {"calc.py": FAULTY, "repro.py": CHECK})
    player = Player(
        answer=lambda request: trying() | {"claim": f"Fault number {['one', 'two', 'three'][request.slot - 1]}."}
    )
    player.drill(context=["."], repro=REPRO, max_rounds=1, answers=3)
    [prompt] = player.prompts("select", 1)
    assert (prompt.count("+++ b/calc.py"), prompt.count("Its experiment is that of answer 1.")) == (1, 2)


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


DEFECT = {"kind": "bedrock", "category": "defect"}


@pytest.mark.parametrize(
    ("answers", "verdicts"),
    [
        ([trying(), DEFECT], ["DESCEND", "BEDROCK"]),
        ([trying() | {"final": True, "category": "defect"}], ["BEDROCK"]),
        ([trying() | DEFECT], ["BEDROCK"]),
        ([trying() | {"experiment": []}, trying() | DEFECT], ["DESCEND", "BEDROCK"]),
        ([trying(new="a * b"), {"kind": "retract"}, trying() | DEFECT], ["DESCEND", "RETRACT", "BEDROCK"]),
        ([trying(old="nowhere"), {"kind": "retract"}, trying() | DEFECT], ["DESCEND", "SPIN", "BEDROCK"]),
        ([trying(), trying(new="a * b") | {"kind": "retract"}, DEFECT], ["DESCEND", "SPIN", "BEDROCK"]),
    ],
)
def test_a_tested_defect_closes_at_any_depth_and_only_an_experiment_that_ran_and_failed_retracts(
    box, answers, verdicts
):
    write(box, {"calc.py": FAULTY, "check.sh": "grep -q 'a + b' calc.py"})
    outcome = Player(answer=lambda r: answers[r.round - 1]).drill(repro="sh check.sh", min_depth=5, max_rounds=3)
    [closed] = outcome.result["bedrocks"]
    assert (box.verdicts(), closed["claim"], closed["basis"], closed["depth"]) == (
        verdicts,
        "add() subtracts.",
        "tested",
        1,
    )
    folder = RunFolder(box.latest)
    assert all("fix.patch" in text for text in (summary_text(outcome), render(folder, "md"), render(folder, "html")))


def test_the_output_can_be_cited_and_a_token_in_the_command_is_masked(box):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    player = Player(answer=citing("repro:output", "the sum is off by two"))
    outcome = player.drill(repro=f"GH_TOKEN={token} echo the sum is off by two; false", verify=[f"true {token}"])
    assert (nodes(outcome)[1]["basis"], any(token in prompt for prompt in player.prompts())) == ("cited", False)


@pytest.mark.parametrize("flags", [("--good", "HEAD"), ("--verify", "true"), ("--repro", " ")])
def test_a_flag_that_needs_a_command_says_so(box, flags):
    assert "--repro" in box.ralph("drill", CLAIM, "--agent", box.agent(), *flags, code=2).err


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
        box.finish(process, code=130)
    assert not list(box.temp.glob("ralph-copy-*"))
