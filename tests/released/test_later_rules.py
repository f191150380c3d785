"""Stored runs under a later ralph: a copy of the package whose loops have been changed as a release might."""

import os
import re
import shutil

import pytest

from tests.released.archives import ARCHIVES, adopt, names_in, unpack
from tests.released.record import current_archive
from tests.released.scenarios import STORED
from tests.support.sandbox import CHECKOUT

pytestmark = pytest.mark.tampered  # what the later ralph plays is not for this one to replay

LOOPS = ("drill", "refine", "plan", "run")
NEW_FIELD = (r"(class State\(.*?)\n\n", r'\1\n    added: str = msgspec.field(default_factory=lambda: "new")\n\n')
NEXT_VERSION = (r"(rules_version = \d+)", r"\1 + 1")
REWORDED = {
    "refine/scoring/decision.py": ('"no gain"', '"it is no better"'),
    "refine/scoring/scores.py": (r"\{best\}/", "{best} of "),
    "run/repairs.py": ("Changes to protected files were undone", "Protected files were put back"),
    "drill/round.py": ("every answer was dropped", "no answer was left"),
}
CHANGED = {f"{loop}/state.py": NEW_FIELD for loop in LOOPS} | REWORDED
RAISED = {f"{loop}/loop.py": NEXT_VERSION for loop in LOOPS}
NEW_STEP = {"drill/round.py": (r"(        standing = )", r'        self._ctx.effect("look", int, int)\n\1')}


def changed_ralph(folder, edits):
    """The environment in which `ralph` is the changed copy."""
    for name in ("ralph", "prompts"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name, (pattern, replacement) in edits.items():
        path = folder / "ralph/loops" / name
        text, times = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.S)
        assert times, f"{name} no longer holds {pattern}"
        path.write_text(text)
    return {"PYTHONPATH": str(folder), "CALL_LOG": os.devnull}


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return changed_ralph(tmp_path_factory.mktemp("later"), CHANGED | RAISED)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_stored_runs_replay_after_a_new_field_and_a_reworded_message(box, later, archive):
    for name in names_in(archive):
        last = len(STORED[name].before.split())
        for run in unpack(box, archive, name)[1]:
            verdicts, left_out = box.ralph("replay", run, env=later).out.splitlines()
            assert verdicts.endswith(f"follows from its recorded replies (rounds 0 to {last}).")
            assert left_out.startswith(
                f"Not compared: the scores and state files of round{f's 0–{last}' if last else ' 0'}"
            )


def test_the_same_change_without_a_new_version_is_found_out(box):
    careless = changed_ralph(box.root / "careless", CHANGED)
    for loop in LOOPS:
        [run] = unpack(box, current_archive(loop), loop)[1]
        assert box.ralph("replay", run, env=careless, code=1).out.startswith("round 0 differs")


@pytest.mark.parametrize("loop", LOOPS)
def test_an_older_run_shows_resumes_reverts_and_forks(box, later, loop):
    project, [run] = unpack(box, current_archive(loop), loop)
    adopt(box, project, [run])

    def ralph(*args):
        return box.ralph(*args, cwd=project, env=later)

    before, after = STORED[loop].before.split(), STORED[loop].after.split()
    assert f"round 2: {before[1]}" in ralph("show", run, 2).out
    assert before[1] in ralph("report", run, "--format", "md").out
    ralph("resume", run, "--max-rounds", 9)
    assert box.verdicts(run) == before + after
    assert '"new"' in (run / "state.json").read_text()
    assert "state files of rounds 0–2, which ran under older rules" in ralph("replay", run).out

    for command in ("resume", "replay", "revert --to 1", "fork --at 1"):  # back under today's ralph
        assert "Upgrade ralph" in box.ralph(*command.split(), run, cwd=project, code=2).err

    (project / "TASKS.md").unlink(missing_ok=True)  # a plan's fork would not overwrite it
    fork = ralph("fork", run, "--at", 2, "--json").json["dir"]
    assert ralph("resume", fork, "--json").json["rounds"] == len(before + after)
    ralph("replay", fork)
    ralph("revert", fork, "--to", 1)
    assert box.git("log", "-1", "--format=%s", cwd=fork) == "revert: back to round 1\n"


@pytest.mark.parametrize(
    ("loop", "file", "old", "new", "reason"),
    [
        ("drill", "rounds/0001/select-1.reply.txt", "true", "false", "recorded as DESCEND, but its replies give SPIN"),
        ("drill", "rounds/0001/answer-1.reply.txt", "Cause", "Curse", "answer-1.reply.txt was altered"),
        ("drill", "events.jsonl", '"verdict":"DESCEND"', '"verdict":"BEDROCK"', "recorded as BEDROCK"),
        ("refine", "rounds/0001/revise-1.reply.txt", "round 1", "round 7", "revise-1.reply.txt was altered"),
        ("refine", "rounds/0001/grade-candidate1-vote1-3.reply.txt", "true", "maybe", "reply.txt was altered"),
        ("run", "rounds/0001/work-1.reply.txt", "<promise>", "Hello.\n<promise>", "work-1.reply.txt was altered"),
    ],
)
def test_the_replay_of_an_older_run_catches_what_was_altered(box, later, loop, file, old, new, reason):
    [run] = unpack(box, current_archive(loop), loop)[1]
    (run / file).write_text((run / file).read_text().replace(old, new))
    box.git("commit", "-qam", "cover up", cwd=run)
    said = box.ralph("replay", run, env=later, code=1).out
    assert said.startswith("round 1 differs")
    assert reason in said


def test_a_step_that_an_older_round_lacks_is_named(box):
    [run] = unpack(box, current_archive("drill"), "drill")[1]
    said = box.ralph("replay", run, env=changed_ralph(box.root / "later", NEW_STEP | RAISED)).out
    assert "Not recomputed: the verdict of rounds 1–2, which lacks the newer step look." in said
    assert "Every verdict" not in said
    said = box.ralph("replay", run, env=changed_ralph(box.root / "careless", NEW_STEP), code=1).out
    assert "round 1 differs: its replies lead to the step look" in said
