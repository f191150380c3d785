"""What the report and the live view say of refine and run."""

import csv
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

import ralph
from ralph.api import revert_fork
from ralph.loops.refine.views.chart import Chart, Point
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.views.live.rows import read_board
from ralph.views.report import render, report_of
from ralph.views.report.diffs import diff_lines, patch_lines
from tests.views.runs import FORMATS, Fake, coded, drilled, folder_of, page_of, refined
from tests.views.terminal import Terminal


def sheet(folder):
    return list(csv.reader(render(folder, "tsv").splitlines(), "excel-tab"))


def changes(lines):
    return [line.text for line in lines if line.kind in ("added", "removed")]


def test_refine_shows_scores_criteria_diffs_and_what_to_check(box):
    folder = refined()
    page = page_of(folder)
    assert "Score 0/3 → 2/3, with 2 changes kept" in page["outcome"]
    assert page["attention"].startswith("Needs review A hidden criterion was lost")
    for doubt in ("3 May 2031", "Still failing. Contains `refund`", "--max-rounds 8"):
        assert doubt in page["attention"]
    points = [(point.round, point.verdict, point.value) for point in report_of(folder).chart().points]
    assert points == [(0, "START", 0), (1, "KEEP", 1), (2, "REVERT", 1), (3, "CRASH", None), (4, "KEEP", 2)]
    assert "Does not contain `TODO` ✕ ✓ ✓ · ✓ ✓" in page["criteria"]
    assert "- the plan is TODO. - Kind regards + the plan is ready. + Until 3 May 2031" in page["changes"]
    assert "Dear all of you" in page["rounds"]
    assert "Dear all of you" not in page["changes"]
    assert "| Is there a date? | fail | pass |" in render(folder, "md")
    assert [row[1:3] for row in sheet(folder)[1:]] == [
        ["0", "keep"],
        ["1", "keep"],
        ["1", "discard"],
        ["", "crash"],
        ["2", "keep"],
    ]
    board = read_board(folder)
    assert board.headline == "0/3 → 2/3 · goal 3 · 2 kept · draft.md"
    assert [(row.mark, row.tag) for row in board.rows] == [("✓", "gained"), ("✓", "gained"), ("✗", "")]

    box.git("clone", "-q", "--no-local", folder.path, box.root / "clone")
    Path("draft.md").unlink()
    cloned = page_of(RunFolder(box.root / "clone"))
    assert (cloned["rounds"], cloned["criteria"]) == (page["rounds"], page["criteria"])


def test_a_metric_names_its_column_and_each_diff_starts_from_the_users_edit(box):
    box.write("model.txt", "loss: -1.0\r\nsize: 1\r\n".encode("utf-16"))
    box.write(
        "c.yaml", "metric: {command: 'iconv -f utf-16 -t utf-8 {file}', name: loss, direction: lower, repeats: 1}"
    )
    agent = Fake(
        lambda request: {
            "description": "-tune",
            "edits": [{"old": f"-{request.round}.0", "new": f"-{request.round + 1}.0"}],
        }
    )
    first = ralph.refine("model.txt", "c.yaml", ralph.RefineOptions(agent=agent, max_rounds=1))
    box.write("model.txt", "loss: -2.0\r\nsize: 7\r\n".encode("utf-16"))
    folder = folder_of(ralph.resume(first.run, ralph.Options(agent=agent, max_rounds=2)))
    assert [row[1] for row in sheet(folder)] == ["loss", "-1", "-2", "-3"]
    assert sheet(folder)[2][3] == "'-tune"
    report = report_of(folder)
    assert changes(report.attempt_diff(2, report.details[2].attempts[0])) == ["- loss: -2.0", "+ loss: -3.0"]
    assert "You edited the file before round 2" in page_of(folder)["attention"]


def test_a_refine_that_could_not_start_reports(box):
    box.write("a.txt", "text\n")
    box.write("c.yaml", "metric: {command: 'exit 9', direction: lower}")
    folder = folder_of(ralph.refine("a.txt", "c.yaml", ralph.RefineOptions(agent=Fake(None))))
    assert page_of(folder)["outcome"].startswith("failed The file was not scored")
    assert all(render(folder, kind) for kind in FORMATS)


def test_run_shows_tasks_verify_results_and_false_claims(box):
    folder = coded()
    page = page_of(folder)
    assert "1 of 2 tasks done, not verified" in page["outcome"]
    for doubt in ("(exit 1, round 2)", "claimed completion falsely in round 2", "test_it.py"):
        assert doubt in page["attention"]
    assert "✓ First round 1 ○ Second round 2" in page["tasks"]
    assert "a bug" in page["verification"]
    assert "- fine + a bug" in page["rounds"]
    assert sheet(folder)[-1][:2] == [box.git("rev-parse", "HEAD")[:7], "1"]
    assert "| open | Second | round 2 |" in render(folder, "md")
    assert [(row.mark, row.tag) for row in read_board(folder).rows] == [("✓", ""), ("●", "failed 1×"), ("✗", "exit 1")]


def test_done_on_the_agents_word_alone_is_the_first_thing_flagged():
    page = page_of(coded(tasks=None, verify=[]))
    assert page["outcome"].startswith("done 2 files touched, not verified")
    assert page["attention"].startswith("Needs review Nothing verified this work")


def test_verified_work_raises_no_flag():
    page = page_of(coded(tasks=None))
    assert page["outcome"].startswith("done 2 files touched, verified")
    assert page["attention"] == "Needs review ralph has nothing to flag."


LINES = st.lists(st.sampled_from(["a b", "a c", "b", "", " x 1.5", "é"]), min_size=1, max_size=12)


@given(LINES, LINES)
@example(["a"] * 3000, ["b"] * 3000)
def test_a_diff_accounts_for_every_changed_line(old, new):
    found = changes(diff_lines("\n".join(old) + "\n", "\n".join(new) + "\n", 10_000))
    removed, added = ([text[2:] for text in found if text[0] == sign] for sign in "-+")
    assert sorted(old + added) == sorted(new + removed)
    assert bool(found) == (old != new)


def test_a_patch_keeps_lines_that_look_like_headers_and_is_cut_with_a_word():
    patch = "diff --git a/q.sql b/q.sql\nindex 1..2\n--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- old\n+++ new\n"
    assert [line.text for line in patch_lines(patch, 9)] == ["q.sql", "@@ -1 +1 @@", "- -- old", "+ ++ new"]
    assert "the rest is in the run's git history" in patch_lines(patch, 3)[-1].text


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
@example([1.7e308, -1.7e308])
@example([0.0, 5e-324])
@example([1e-7, 1.0000001e-7])
def test_any_metric_fits_its_chart(values):
    chart = Chart([Point(n, "KEEP", value, "") for n, value in enumerate(values)], list(enumerate(values)), None, None)
    assert all(0 <= float(chart.y(value)[:-1]) <= 100 for value in values)
    assert 2 <= len(chart.y_ticks) == len({label for _, label in chart.y_ticks}) <= 9


def test_forked_and_reverted_runs_of_every_loop_report(box):
    for make in (refined, coded, drilled):
        folder = make()
        fork = revert_fork.fork(folder, 1, Home(box.home))
        revert_fork.revert(folder, 1)
        for run, step in ((fork, "fork: from round 1"), (folder, "revert: back to round 1")):
            page = page_of(run)
            assert page["outcome"].startswith("ready")
            assert step in page["attention"]
            assert all(render(run, kind) for kind in FORMATS)
    assert "Cause 2" not in page["tree"]
    assert "Cause 2" in page["rounds"]


def test_an_interview_keeps_plain_lines_and_its_report_shows_the_persons_part(box):
    terminal = Terminal(
        box, "drill", "Why?", "--interactive", "--agent", box.agent(), "--answers", 2, "--max-rounds", 1
    )
    terminal.expect("Type your answer")
    terminal.type("We skipped the review.\n")
    assert terminal.wait() == 3
    assert "round 1: DESCEND We skipped the review." in terminal.text
    page = page_of(RunFolder(box.latest))
    assert "We skipped the review. open human" in page["tree"]
    assert "2 losing answers" in page["tree"]
    assert "you We skipped the review." in page["rounds"]
