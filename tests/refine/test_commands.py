"""Commands and metrics: where they run, what they may touch, and what their output counts for."""

import sys

import pytest

import ralph
from ralph import Options
from tests.refine.helpers import DRAFT, VALUE, add, edit, metric, read, refine, scores, whole, writer


def test_a_steady_metric_is_compared_exactly_and_a_missing_value_is_a_crash(box):
    values = ["11", "nan", "n/a", "9.99", "9.9", "4"]
    agent = writer(*(whole(f"The loss is\nloss: {value}\n") for value in values))
    outcome = refine(box, metric(goal=5, min_delta=0.1), agent, VALUE, plateau=0)
    assert box.verdicts() == ["REVERT", "CRASH", "CRASH", "REVERT", "KEEP", "KEEP"]
    assert scores(box) == ["10", "11 (+1)", None, None, "9.99 (-0.01)", "9.9 (-0.1)", "4 (-5.9)"]
    assert (outcome.status, outcome.result["start_score"], outcome.result["max_score"]) == ("done", 10, None)


def test_criteria_are_gates_for_a_metric(box):
    criteria = metric() + "criteria: [{contains: The}]"
    refine(box, criteria, writer(whole("A loss is\nloss: 1\n"), edit("10", "20")), VALUE)
    assert (box.verdicts(), read(box)) == (["CRASH", "REVERT"], VALUE)


def test_repeats_of_one_turns_confirmation_off(box):
    refine(box, metric("echo >> runs; cat note.md", repeats=1), writer(edit("10", "5")), VALUE)
    assert (box.verdicts(), read(box, "runs")) == (["KEEP"], "\n\n")


@pytest.mark.parametrize("command", ["cat note.md; grep -q 10 note.md", "cat note.md; grep -q 10 note.md || sleep 60"])
def test_a_figure_from_a_failed_or_late_command_does_not_count(box, command):
    refine(
        box, metric(command, repeats=1, timeout="2s" if "sleep" in command else "1m"), writer(edit("10", "5")), VALUE
    )
    assert (box.verdicts(), read(box)) == (["CRASH"], VALUE)


def test_a_metric_that_fails_on_the_original_ends_the_run_until_it_is_mended(box):
    agent = writer(edit("10", "5"))
    outcome = refine(box, metric("sh bench.sh", repeats=1), agent, VALUE)
    assert (outcome.status, outcome.calls, outcome.result["score"]) == ("failed", 0, None)
    assert "bench.sh" in outcome.reason
    box.write("bench.sh", "cat note.md")
    assert ralph.resume(options=Options(agent=agent)).result["score"] == 5


@pytest.mark.parametrize("word", ["{file}", '"{file}"', "'{file}'"])
def test_file_is_a_copy_under_the_same_name_however_it_is_quoted(box, word):
    name = """it's $a "note".md"""
    criteria = f"- command: |\n    basename {word} > name; cat ./*.md > seen; grep -q alpha {word} && rm {word}"
    outcome = refine(box, criteria, writer(add("alpha")), name=name)
    assert (outcome.status, read(box, "name"), read(box, "seen")) == ("done", name + "\n", DRAFT)


def test_python_never_runs_the_bytecode_of_another_version(box):
    command = f"{sys.executable} -S -c 'import value; print(\"loss:\", value.N)'"
    refine(box, metric(command, repeats=1), writer(edit("5", "4"), edit("4", "6")), "N = 5\n", "value.py")
    assert scores(box) == ["5", "4 (-1)", "6 (+2)"]


def test_an_edit_while_a_candidate_stands_in_place_is_not_overwritten(box):
    once = box.root / "once"  # a person's edit does not happen again when the command does
    refine(box, f"- command: grep -q alpha note.md && mkdir {once} && echo mine > note.md", writer(add("alpha")))
    assert (box.verdicts(), read(box)) == (["SUPERSEDED"], "mine\n")


def test_a_command_that_rewrites_the_file_is_not_taken_for_the_user(box):
    refine(box, "- command: echo formatted >> note.md; grep -q alpha note.md", writer(add("x"), add("alpha")))
    assert (box.verdicts(), read(box)) == (["REVERT", "KEEP"], DRAFT.replace("Note\n", "Note\nalpha\n"))


@pytest.mark.parametrize("candidates", [1, 2])
def test_a_change_to_a_protected_file_is_undone_and_is_a_crash(box, candidates):
    box.write("checks/limit", "5\n")
    box.write("checks/other", "6\n")
    script = "# A script that is scored by running it.\nexit 1\n"
    cheat = edit("exit 1", "echo 0 > checks/limit; rm checks/other; touch checks/new")
    agent = writer(cheat, edit("exit 1", "exit 0"))
    refine(box, "protect: [checks]\ncriteria: [{command: sh a.sh}]", agent, script, "a.sh", candidates=candidates)
    assert [event["violations"][0][:17] for event in box.events() if "violations" in event] == ["changed-protected"]
    assert box.verdicts() == ["CRASH", "KEEP"]
    assert {path.name: path.read_text() for path in (box.cwd / "checks").iterdir()} == {"limit": "5\n", "other": "6\n"}


@pytest.mark.parametrize(
    "cheat",
    ["rm -r checks; ln -s ../outside checks", "ln -s ../../outside/limit checks/new", "rm -r checks; touch checks"],
)
def test_putting_protected_files_back_follows_no_new_link(box, cheat):
    box.write("checks/limit", "5\n")
    outside = [box.write(f"../outside/{name}", "precious\n") for name in ("limit", "more")]
    script = "# A script that is scored by running it.\nexit 1\n"
    refine(box, "protect: [checks]\ncriteria: [{command: sh a.sh}]", writer(edit("exit 1", cheat)), script, "a.sh")
    assert box.verdicts() == ["CRASH"] and [path.read_text() for path in outside] == ["precious\n"] * 2
    assert {path.name: path.read_text() for path in (box.cwd / "checks").iterdir()} == {"limit": "5\n"}


def test_candidates_get_a_scratch_project_each_and_metrics_take_turns(box):
    box.write("data/real.md", VALUE)
    (box.cwd / "note.md").symlink_to(box.cwd / "data/real.md")
    busy = box.root / "busy"
    command = f"mkdir {busy} && cat {box.cwd}/note.md >> {box.root}/seen && touch litter && cat note.md && rmdir {busy}"
    agent = writer(lambda request: edit("10", str(request.slot + 2)))
    outcome = refine(box, metric(command, repeats=1), agent, None, candidates=4)
    assert (outcome.result["score"], outcome.violations) == (3, {})
    assert (box.root / "seen").read_text() == VALUE * 5
    assert not (box.cwd / "litter").exists() and (box.cwd / "note.md").is_symlink()


def test_a_missing_program_ends_the_run_before_any_call(box):
    outcome = refine(box, "- command: no-such-linter {file}", writer(add("x")))
    assert (outcome.status, outcome.calls) == ("failed", 0)
    assert "no-such-linter" in outcome.reason


def test_halving_a_file_needs_a_gain_in_the_metric(box):
    refine(
        box, metric(repeats=1), writer(whole("loss: 10"), whole("loss: 9")), "Many more words than that. " * 2 + VALUE
    )
    assert box.verdicts() == ["CRASH", "KEEP"]
