"""Refining many files at once."""

import pytest

ADD = 'reply = {"description": "Sign it", "edits": [{"old": "Draft", "new": "Signed draft"}]}'


@pytest.fixture
def refine(box):
    box.write("c.yaml", "criteria:\n  - {contains: Signed}\n")
    for name in "abc":
        box.write(f"docs/{name}.md", f"Draft {name}.\n")
    return lambda *args, **more: box.ralph("refine", *args, "--criteria", "c.yaml", "--agent", box.agent(ADD), **more)


def test_each_good_file_is_refined_once_and_logged(box, refine):
    box.write("docs/empty.md", "")
    box.write("docs/refinement_log.md", "# My own notes\n")
    names = ["a.md", "empty.md", "b.md", "../docs/a.md", "gone.md", "c.md", "refinement_log.md"]
    result = refine(*(f"docs/{name}" for name in names), "--jobs", 8, code=1)
    assert [(box.cwd / f"docs/{name}.md").read_text() for name in "abc"] == [
        f"Signed draft {name}.\n" for name in "abc"
    ]
    rows = [line.split()[1:8] for line in result.out.splitlines()[4:9]]
    assert rows[0] == ["docs/a.md", "done", "0", "→", "1", "of", "1"]
    assert [row[1] for row in rows] == ["done", "failed", "done", "failed", "done"]
    assert "gone.md does not exist" in result.out and "the same file as docs/a.md" in result.err
    log = (box.cwd / "docs/refinement_log.md").read_text()
    assert log.startswith("# My own notes\n") and log.count("KEEP") == 3 == len(box.calls())


def test_a_mended_file_joins_on_resume_under_the_criteria_of_the_start(box, refine):
    refine("docs/a.md", "late.md", code=1)
    box.write("late.md", "Draft, late.\n")
    box.write("c.yaml", "criteria:\n  - {contains: Draft}\n")
    assert box.ralph("resume", "--json").json["reason"] == "2 done"
    assert (box.cwd / "late.md").read_text() == "Signed draft, late.\n"


def test_broken_criteria_are_one_message(box, refine):
    box.write("c.yaml", "criteria:\n  - {max_wrds: 3}\n")
    result = refine("gone.md", "docs/a.md", "docs/b.md", code=2)
    assert result.err.count("max_wrds") == result.err.count("\n") == 1 and not box.home.exists()


def test_a_cluster_that_cannot_be_used_is_one_message(box, refine):
    box.write("c.yaml", "criteria:\n  - {command: 'true'}\n")
    result = refine("docs/a.md", "docs/b.md", "--ray", "no port", code=2)
    assert result.err.count("\n") == 1 and "HOST:PORT" in result.err


def test_one_file_keeps_its_own_output(refine):
    outcome = refine("docs/a.md", "--jobs", 8, "--json").json
    assert outcome["result"]["score"] == 1 and "items" not in outcome


def test_a_command_never_sees_the_candidate_of_another_run(box, refine):
    """These candidates all lose. In place at the same time, each would be scored with the other's."""
    box.write("c.yaml", "metric: {command: sh check.sh; cat docs/?.md | wc -c, direction: lower, repeats: 1}\n")
    box.write("check.sh", f"sleep 0.1; cat docs/?.md | grep -c Signed >> {box.root}/seen")
    refine("docs/a.md", "docs/b.md", "docs/c.md", "--max-rounds", 1, code=3)
    assert sorted((box.root / "seen").read_text().split()) == ["0"] * 3 + ["1"] * 3
