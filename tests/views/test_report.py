"""`ralph report`: the command, the drill, and runs in every condition."""

import csv
import os
import re
import shutil
import subprocess

import pytest

import ralph
from ralph.store.folder import RunFolder
from ralph.views.report import render
from tests.support.sandbox import wait_for
from tests.views.runs import FORMATS, Fake, Page, counted, drilled, folder_of, page_of
from tests.views.terminal import Terminal


def test_a_drill_leads_with_its_outcome_cost_and_doubts():
    folder = drilled(max_cost=5)
    page = page_of(folder)
    assert list(page.sections)[:3] == ["header", "outcome", "attention"]
    assert "done 1 bedrock, 1 hypothesis to check, nothing left open" in page["outcome"]
    assert f"Cost${folder.outcome().calls / 100:.4f} of $5.00" in page["outcome"]
    for doubt in ("Hypothesis to check", "Refuter 4. (survived 2 of 3 skeptics)", "Every cause is conjecture"):
        assert doubt in page["attention"]
    for part in ("Cause 1-1.", "Cause 1-2.", "Cause 1-3.", "2 losing answers", "refuted Refuter 5. Doubt 5-2."):
        assert part in page["tree"]
    assert "bedrock-refuted" in page["violations"]
    anchors = [attrs["id"] for _, attrs in page.elements if "id" in attrs]
    assert len(anchors) == len(set(anchors))
    assert {attrs["href"][1:] for tag, attrs in page.elements if tag == "a"} <= set(anchors)


def test_evidence_is_shown_with_its_file_and_line(box):
    box.write("notes/ops.md", "Tuesday.\nThe pool holds five connections.\n")
    cited = {
        "kind": "descend",
        "claim": "The pool is small.",
        "evidence": [{"path": "notes/ops.md", "quote": "The pool holds five connections."}],
    }
    replies = {"question": {"question": "Why?"}, "answer": cited, "select": {"choice": 1, "deeper": True}}
    options = ralph.DrillOptions(agent=Fake(lambda request: replies[request.role]), context=["notes"], max_rounds=1)
    folder = folder_of(ralph.drill("Why does the pool run out of connections?", options))
    page = page_of(folder)
    assert "The pool holds five connections. notes/ops.md:2" in page["tree"]
    assert "conjecture" not in page["attention"]
    assert "notes/ops.md:2" in render(folder, "md")


def test_a_drill_as_mermaid_is_its_tree_and_as_tsv_its_commits(box):
    folder = drilled()
    assert re.findall(r"n(\d) --> n(\d)", render(folder, "mermaid")) == [("0", "1"), ("1", "2"), ("1", "3"), ("3", "4")]
    header, *rows = csv.reader(render(folder, "tsv").splitlines(), "excel-tab")
    assert header[:4] == ["commit", "score", "status", "description"]
    commits = box.git("log", "--reverse", "--format=%H", "--grep=^Ralph-Round", cwd=folder.path).split()
    assert [row[0] for row in rows] == [commit[:7] for commit in commits]
    concluding = 0.01  # it belongs to no round
    assert sum(float(row[-1] or 0) for row in rows) + concluding == pytest.approx(folder.outcome().usage.cost_usd)


def test_moved_cloned_and_copied_runs_report_the_same(box):
    folder = drilled()
    expected = {kind: render(folder, kind) for kind in FORMATS}
    tree = page_of(folder)["tree"]
    box.git("clone", "-q", "--no-local", folder.path, box.root / "clone")
    moved = RunFolder(folder.path.rename(box.root / "moved"))
    for other in (moved, RunFolder(box.root / "clone")):
        assert {kind: render(other, kind) for kind in FORMATS} == expected
    shutil.rmtree(moved.path / ".git")
    assert page_of(RunFolder(moved.path))["tree"] == tree


def test_a_live_run_reports_and_so_does_it_once_killed(box):
    agent = box.agent("if (round, role) == (2, 'answer'): __import__('time').sleep(60)")
    process = box.start("drill", "Why?", "--agent", agent, "--answers", 1)
    wait_for(lambda: box.calls(round=2, role="answer"))
    live = page_of(RunFolder(box.latest))
    assert "running No bedrock yet, 1 level down" in live["outcome"]
    assert "Calls4" in live["outcome"]
    process.kill()
    process.wait()
    killed = page_of(RunFolder(box.latest))
    assert killed["outcome"].startswith("interrupted")
    assert "Costunknown" in killed["outcome"]
    assert f"ralph resume {box.latest.name}" in killed["attention"]


def test_the_commands_in_a_summary_work_when_another_ralph_is_on_the_path(box):
    box.write("bin/ralph", "#!/bin/sh\nexit 9\n").chmod(0o755)
    env = {"PATH": f"{box.cwd / 'bin'}:{os.environ['PATH']}"}
    counted(rounds=1)
    command = re.search("^Report: +(.*)", box.ralph("status", "latest", env=env).out, re.M)[1]
    assert subprocess.check_output(command, shell=True, env=os.environ | env).startswith(b"<!doctype html>")


def test_a_failed_run_names_its_errors():
    def refuse(_):
        raise ralph.AgentError("no route to the model")

    page = page_of(folder_of(ralph.drill("Why?", ralph.DrillOptions(agent=Fake(refuse)))))
    assert page["outcome"].startswith("failed No cause was found")
    assert page["attention"].index("The run failed") < page["attention"].index("no route to the model (rounds 1–3)")


@pytest.mark.tampered
def test_damage_costs_only_what_it_touches():
    folder = drilled()
    (folder.path / "tree.json").write_text("{oops")
    (folder.path / "rounds/0001/round.json").write_text("")
    assert "Refuter 4." in page_of(folder)["tree"]
    shutil.rmtree(folder.path / ".git")
    page = page_of(RunFolder(folder.path))
    assert "tree.json, line 1" in page["attention"]
    assert "Refuter 4." in page["rounds"]
    for name in ("events.jsonl", "outcome.json"):
        (folder.path / name).unlink()
    assert "No round was run" in page_of(RunFolder(folder.path))["outcome"]
    assert all(render(RunFolder(folder.path), kind) for kind in FORMATS)


def test_a_custom_loop_is_told_by_its_rounds_with_the_early_ones_folded():
    folder = counted(rounds=40)
    page = page_of(folder)
    assert "limit 40 rounds, last score 40" in page["outcome"]
    assert "26 earlier rounds" in page["rounds"]
    assert page.classes("details").count("round") == 41
    assert "Count in twos. (rounds 1, 3, 5, 7, 9, 11, 13, 15 and 12 more)" in page["violations"]
    assert "ralph resume" not in page["attention"]
    assert "| 40 | TICK | 40 | Counted 40. |" in render(folder, "md")


def test_a_key_is_redacted_before_escaping_respells_it(box):
    drilled("uses s3cr&t-*v4lue* ", max_rounds=1)
    for kind in FORMATS:
        assert "v4lue" not in box.ralph("report", "--format", kind, env={"SOME_TOKEN": "s3cr&t-*v4lue*"}).out


def test_the_format_follows_the_file_and_a_terminal_gets_a_link(box):
    folder = drilled("Überlast ", max_rounds=1)
    assert "Überlast" in Page(box.ralph("report", env={"PYTHONIOENCODING": "ascii"}).out)["header"]
    box.ralph("report", "latest", "-o", "out/late.md")
    assert (box.cwd / "out/late.md").read_text() == render(folder, "md")
    terminal = Terminal(box, "report")
    assert terminal.wait() == 0
    beside = box.home / "runs" / f"{folder.path.name}.html"
    assert terminal.text.strip() == f"Wrote {beside.as_uri()}"
    assert beside.read_text() == render(folder, "html")


@pytest.mark.parametrize(
    ("target", "message"),
    [(".", "is a folder"), (".ralph/runs/latest/run.json", "inside the run"), ("file/a.html", "Cannot write")],
)
def test_a_bad_target_is_refused(box, target, message):
    counted(rounds=1)
    box.write("file", "mine")
    assert message in box.ralph("report", "-o", target, code=2).err
    assert box.git("status", "--porcelain", cwd=box.latest) == ""
