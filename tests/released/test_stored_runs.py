"""Runs, lessons, criteria and config that a release stored still open, whole."""

import os
import tarfile
from pathlib import Path

import pytest

import ralph
from ralph.store.records import FORMAT
from tests.released.record import RECORDED_IN

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))
VERDICTS = {
    "drill": ["DESCEND", "SPIN", "REFUTED", "BEDROCK"],
    "refine": ["KEEP", "REVERT", "CRASH", "KEEP"],
    "run": ["PASS", "FAIL", "PASS"],
}


def test_the_current_format_is_stored():
    assert f"format-{FORMAT}.tar.xz" in [archive.name for archive in ARCHIVES]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
@pytest.mark.parametrize("loop", VERDICTS)
def test_a_stored_run_shows_replays_and_resumes(box, monkeypatch, archive, loop):
    with tarfile.open(archive) as stored:
        stored.extractall(box.root, [entry for entry in stored if entry.name.split("/")[0] == loop], filter="data")
    project = box.root / loop / "project"
    run = (project / ".ralph/runs/latest").resolve()
    assert VERDICTS[loop][1] in box.ralph("report", run, "--format", "html").out
    assert "rounds 0 to 2" in box.ralph("replay", run).out

    # A resume works on the paths that the run was made with, so those must follow it here.
    (run / "run.json").write_text((run / "run.json").read_text().replace(str(RECORDED_IN), str(box.root)))
    box.git("commit", "-qam", "move", cwd=run)
    monkeypatch.chdir(project)
    monkeypatch.setenv("CALL_LOG", os.devnull)
    assert ralph.resume(run, ralph.Options(max_rounds=9)).status == "done"
    assert box.verdicts(run) == VERDICTS[loop]
    assert "Keep it plain." in "".join(path.read_text() for path in run.glob("rounds/0003/*.prompt.md"))
