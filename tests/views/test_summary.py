"""The text that ends a run or a batch."""

import json
import re
from pathlib import Path

import pytest

import ralph
from ralph.batch.view import batch_ending_text
from ralph.views.report import render
from ralph.views.summary import summary_text
from tests.batch import test_budget as batch
from tests.views.runs import Fake, coded, drilled, folder_of, page_of, refined


def higher_limits(text):
    return re.search(r"Continue: .* resume \S+(.*)", text)[1].strip()


@pytest.mark.parametrize(
    ("limits", "hint"),
    [
        ({"max_rounds": 2}, "--max-rounds 4"),
        ({"max_cost": 0.05}, "--max-cost 0.1"),
        ({"max_tokens": 550}, "--max-tokens 1100"),
        ({"max_tokens": 550, "max_rounds": 1}, "--max-tokens 1100 --max-rounds 2"),
        ({"time_box": "1ms", "max_cost": 5}, r"--time-box \S+"),
    ],
)
def test_a_run_goes_on_with_each_limit_that_ran_out_doubled(limits, hint):
    assert re.fullmatch(hint, higher_limits(summary_text(drilled(**limits).outcome())))


@pytest.mark.parametrize(
    ("limits", "hint"),
    [
        ({}, "--max-rounds 2"),
        ({"max_rounds": 9, "max_cost": 7}, "--max-cost 14"),
        ({"max_cost": 7}, "--max-cost 14 --max-rounds 2"),
        ({"max_rounds": 9999, "time_box": "0.3s"}, r"--time-box \S+"),
    ],
)
def test_a_batch_goes_on_with_each_limit_that_ran_out_doubled(limits, hint):
    outcome = batch.run(batch.Priced(), jobs=1, max_calls=1, **limits)
    assert re.fullmatch(hint, higher_limits(batch_ending_text(outcome)))


@pytest.mark.parametrize(
    ("make", "warnings"),
    [
        (refined, ["A hidden criterion was lost. The original passed", "nor the sources. 3 May 2031"]),
        (
            coded,
            ["Tests were changed or deleted. Check that none was weakened. --freeze prevents such changes. test_it.py"],
        ),
    ],
)
def test_a_warning_reads_the_same_in_the_summary_and_the_report(make, warnings):
    folder = make()
    for text in (" ".join(summary_text(folder.outcome()).split()), page_of(folder)["attention"]):
        assert [warning for warning in warnings if warning not in text] == []


@pytest.mark.tampered
def test_a_candidate_that_is_no_text_does_not_cost_the_report():
    folder = refined()
    (folder.path / "rounds/0002/candidate1.md").write_bytes(bytes(64))
    assert "Until 3 May 2031" in render(folder, "html")


def test_scoring_alone_tells_a_missed_goal_from_running_out_of_time(box):
    box.write("a.txt", "text\n")

    def reason(command, **options):
        criteria = box.write("c.yaml", f"- command: {command}")
        return ralph.refine("a.txt", criteria, ralph.RefineOptions(score_only=True, **options)).reason

    assert reason("exit 1") == "the file does not meet the goal"
    assert reason("sleep 600", time_box="0.2s") == "reached --time-box 0.2s"


def deep_drill():
    def answer(request):
        claim = f"Cause {request.round}-{request.slot} is " + " ".join(f"w{request.round}x{n}" for n in range(60))
        return {"question": "Why?", "choice": 1, "deeper": True, "kind": "descend", "claim": claim}

    return folder_of(ralph.drill("Why is it late?", ralph.DrillOptions(agent=Fake(answer), max_rounds=20)))


def long_refine():
    Path("draft.md").write_text("".join(f"## Part {n}\n\nOld text.\n\n" for n in range(200)))
    Path("criteria.json").write_text(json.dumps([{"contains": f"<{n}>"} for n in range(100)]))
    text = "".join(f"## Chapter {n}\n\nNew text <{n}>.\n\n" for n in range(200))
    options = ralph.RefineOptions(agent=Fake(lambda _: {"description": "All.", "text": text}))
    return folder_of(ralph.refine("draft.md", "criteria.json", options))


def many_tasks():
    Path("many.md").write_text("".join(f"- [ ] Task {n}\n" for n in range(60)))
    return coded(tasks="many.md", verify=[f"true {n}" for n in range(20)])


@pytest.mark.parametrize(
    ("make", "result"),
    [
        (deep_drill, "Best guess: Cause 20-"),
        (long_refine, "draft.md: 0/100 → 100/100; goal 100/100; kept 1 change"),
        (many_tasks, "limit: "),
    ],
)
def test_the_summary_of_a_large_run_leads_with_the_result_and_fits_on_a_screen(make, result):
    text = summary_text(make().outcome())
    assert text.startswith(result) and text.count(result) == 1
    assert sum(1 + len(line) // 100 for line in text.splitlines()) <= 36, text


def test_a_failure_comes_before_the_result_so_far():
    def answer(request):
        reply = {"question": "Why?", "choice": 1, "deeper": True, "kind": "descend", "claim": "The pool ran dry."}
        return reply if request.round == 1 else "no JSON"

    text = summary_text(ralph.drill("Why is it late?", ralph.DrillOptions(agent=Fake(answer))))
    assert text.startswith("failed: ") and text.count("The pool ran dry.") == 1
    assert "--context" in text


def test_show_has_the_conclusions_call_with_the_last_round(box):
    drilled(max_rounds=2)
    assert "=== conclude-1: reply" in box.ralph("show").out
    assert "=== conclude-1: reply" not in box.ralph("show", 1).out


def test_a_revert_names_the_file_and_the_command_that_brings_the_work_back(box):
    refined()
    best = Path("draft.md").read_text()
    said = box.ralph("revert", "--to", 0).out
    assert said.startswith("draft.md is back") and "TODO" in Path("draft.md").read_text()
    assert "later rounds" not in box.ralph(*re.search(r"back: .* (revert .*)", said)[1].split()).out
    assert Path("draft.md").read_text() == best


def test_why_a_task_is_parked_is_said_once_and_is_whole_in_the_outcome(box):
    why = "the test wants hyphens but the task says underscores, so one of them is wrong"
    box.git("init", "-q")
    box.write("tasks.md", "- [ ] Write slugify\n")
    said = box.ralph("run", "--tasks", "tasks.md", "--agent", f"cmd:echo BLOCKED: {why}", code=4).out
    assert said.startswith("blocked: ") and (said.count("Write slugify"), said.count(why)) == (1, 1)
    assert why in box.ralph("status", "latest", "--json").json["reason"]
