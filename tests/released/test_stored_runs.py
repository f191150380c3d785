"""Runs, batches, lessons, criteria and config that a release stored still open, whole."""

import json
import os
import shutil

import pytest

from ralph.registry import LOOPS
from tests.released.archives import ARCHIVES, adopt, names_in, unpack
from tests.released.record import current_archive
from tests.released.scenarios import STORED

EVERY_RUN = [pytest.param(one, name, id=f"{one.name}-{name}") for one in ARCHIVES for name in names_in(one)]


@pytest.mark.parametrize("loop", LOOPS)
def test_the_current_format_and_rules_are_stored(loop):
    assert current_archive(loop) in ARCHIVES, "Run `python -m tests.released.record`."


@pytest.mark.parametrize(("archive", "name"), EVERY_RUN)
def test_a_stored_run_shows_replays_and_resumes(box, archive, name):
    stored, (project, runs) = STORED[name], unpack(box, archive, name)
    before, after = stored.before.split(), stored.after.split()
    assert len(runs) == (2 if name == "batch" else 1)
    for run in runs:
        assert box.verdicts(run) == before
        assert ["START", *before][-1] in box.ralph("report", run, "--format", "html").out
        assert f"rounds 0 to {len(before)}" in box.ralph("replay", run).out

    adopt(box, project, runs)
    env = {"CALL_LOG": os.devnull}
    resumed = box.ralph("resume", "--max-rounds", 9, "--json", cwd=project, env=env, stdin=stored.typed[1])
    assert resumed.json["status"] == "done"
    for run in runs:
        assert box.verdicts(run) == before + after
        assert "Keep it plain." in "".join(path.read_text() for path in run.glob("rounds/0003/*.prompt.md"))


@pytest.mark.parametrize(("archive", "name"), [run for run in EVERY_RUN if STORED[run.values[1]].kill_at])
def test_a_killed_round_is_not_paid_for_twice(box, archive, name):
    stored, (project, [run]) = STORED[name], unpack(box, archive, name)
    adopt(box, project, [run])
    log, killed = box.root / "calls", len(stored.before.split()) + 1
    log.touch()
    box.ralph("resume", "--max-rounds", killed, cwd=project, env={"CALL_LOG": str(log)}, code=3)
    record = json.loads((run / "run.json").read_text())
    last_call = ["conclude"] if record["settings"].get("concludes") else []
    assert {line.split()[0] for line in log.read_text().splitlines()} == {*stored.asked_again, *last_call}
    if record["loop"] == "run":  # round 2 fails, and leaves nothing behind
        assert (project / "work.txt").read_text() == "round 1\n"


def test_a_stored_refine_with_a_noisy_metric_goes_on_under_its_own_rules(box):
    project, [run] = unpack(box, ARCHIVES[0].with_name("format-1-drill1-refine1-run1.tar.xz"), "metric")
    adopt(box, project, [run])
    noisy = 'echo >> n; echo "METRIC ms=$(cat delay.txt).$(($(wc -l < n) * 7 % 10))"\n'
    (project / "bench.sh").write_text(noisy)
    (project / "delay.txt").write_text("60\n")
    box.write("../metric/agent.sh", """echo '{"description": "d", "text": "'$((160 - RALPH_ROUND * 30))'"}'""")
    box.ralph("resume", "--max-rounds", 4, cwd=project, code=3)
    assert [event["summary"] for event in box.events(run)[3:]] == ["After your edit: d (no gain beyond the noise)", "d"]
    assert [len(list(run.glob(f"rounds/000{number}/metric-candidate1-*"))) for number in (3, 4)] == [1, 4]
    assert "METRIC" not in (run / "rounds/0004/revise-1.prompt.md").read_text()


def test_a_killed_run_whose_folder_is_gone_comes_back_from_a_stored_mirror(box):
    project, [run] = unpack(box, ARCHIVES[0].with_name("format-1-drill1-refine1-run1.tar.xz"), "killed-run")
    adopt(box, project, [run])
    box.git("--git-dir", project / ".git/ralph/mirrors" / run.name, "fetch", "-qu", run, "main:main")  # its new paths
    shutil.rmtree(run.parent)
    assert box.ralph("log", "--json", cwd=project).json[-1]["verdict"] == "PASS"
