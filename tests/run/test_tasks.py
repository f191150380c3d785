"""Tasks in a run: order, ticks, parking, and what an agent may not do to the file."""

import json

import pytest

from ralph.api import revert_fork
from ralph.store.folder import RunFolder

PLAN = "# Plan\r\n\r\n- [ ] Alpha\r\n  verify: test -f alpha\r\n* [/] Beta\r\n  verify: test -f beta\r\n\r\n## Future\r\n- [ ] Gamma"


@pytest.fixture
def planned(project):
    project.write("plan.md", PLAN.encode("utf-8-sig"))
    project.commit()
    return project


def current(prompt):
    return prompt.partition("## Your task\n\n")[2].partition("\n")[0]


def test_a_promise_ticks_one_task_and_changes_no_other_byte(box, planned):
    outcome = planned.run("touch alpha; claim", "touch beta; claim", tasks="plan.md")
    assert list(map(current, planned.agent.prompts)) == ["Alpha", "Beta"]
    assert outcome.result["tasks"] == {"done": 2, "open": 0, "parked": 0} and outcome.result["verified"]
    ticked = PLAN.replace("[ ] A", "[x] A").replace("[/]", "[x]")
    assert (box.cwd / "plan.md").read_bytes() == ticked.encode("utf-8-sig")
    assert planned.status() == []


def test_a_tick_while_red_is_undone_and_a_green_one_stays_with_its_appended_text(box, planned):
    tick = "touch alpha; sed -i.log 's/. . Alpha/[x] Alpha (done, 3 files)/; s,./. Beta,[x] Beta,' plan.md"
    outcome = planned.run(tick, tasks="plan.md", max_rounds=1)
    assert "- [x] Alpha (done, 3 files)\n" in planned.read("plan.md") and "* [/] Beta" in planned.read("plan.md")
    assert (outcome.result["tasks"]["open"], outcome.violations) == (1, {"false-done": 1})


def test_a_task_that_never_verifies_is_parked_by_name_and_a_resume_tries_it_again(box, planned):
    outcome = planned.run("claim", "claim", "claim", "touch beta; claim", tasks="plan.md")
    assert (outcome.status, outcome.result["tasks"]) == ("blocked", {"done": 1, "open": 0, "parked": 1})
    assert "Alpha (it failed 3 rounds)" in outcome.reason
    assert planned.resume("touch alpha; claim").status == "done"


def test_blocked_parks_the_task_and_the_run_moves_on(planned):
    outcome = planned.run("echo 'BLOCKED: no key'", "echo 'BLOCKED: no disk'", tasks="plan.md")
    assert (outcome.status, outcome.rounds) == ("blocked", 2)
    assert "Alpha (no key); Beta (no disk)" in outcome.reason


@pytest.mark.parametrize(
    "edit", ["/eta/d", "s,./. Beta,[~] Beta,", "s/^\\* /## Optional\\n* /", "s/test -f beta/true/"]
)
def test_an_agent_cannot_edit_its_way_out_of_a_task(planned, edit):
    outcome = planned.run(f"touch alpha; sed -i.log '{edit}' plan.md; claim", "claim", tasks="plan.md", max_rounds=2)
    assert (outcome.status, outcome.result["tasks"]) == ("limit", {"done": 1, "open": 1, "parked": 0})
    assert current(planned.agent.prompts[1]) == "Beta"


def test_the_users_edits_between_rounds_are_believed(planned):
    planned.run("touch alpha; claim", tasks="plan.md", max_rounds=1)
    planned.write("plan.md", "- [x] Alpha\n- [ ] Delta\n  verify: test -f delta\n")
    outcome = planned.resume("claim", "touch delta; claim", max_rounds=5)
    assert (outcome.status, outcome.rounds, outcome.result["tasks"]["done"]) == ("done", 3, 2)


def test_an_agent_may_add_a_task_but_its_command_is_never_run(box, project):
    project.write("plan.md", "- [ ] Alpha\n")
    add = "printf -- '- [ ] Added\\n  verify: touch escaped\\n' >> plan.md; claim"
    assert project.run(add, "touch b; claim", tasks="plan.md").status == "done"
    assert current(project.agent.prompts[1]) == "Added" and not (box.cwd / "escaped").exists()


def test_a_task_added_after_the_last_claim_is_worked_on(box, project):
    project.write("plan.md", "- [ ] Alpha\n")
    project.run("touch a; claim", tasks="plan.md")
    revert_fork.revert(RunFolder(box.latest), 1)  # as after a kill between the last round and the outcome
    project.write("plan.md", "- [x] Alpha\n- [ ] Late\n")
    assert project.resume("touch b; claim").rounds == 2 and current(project.agent.prompts[0]) == "Late"


def test_a_later_task_that_breaks_an_earlier_one_is_not_the_end(box, planned):
    planned.run("touch alpha; claim", "mv alpha beta; claim", "touch alpha", tasks="plan.md")
    assert box.verdicts() == ["PASS", "FAIL", "PASS"]


def test_with_every_task_done_verify_runs_and_no_agent_is_called(project):
    project.write("plan.md", "- [x] Alpha\n")
    outcome = project.run("exit 1", tasks="plan.md", verify=["true"])
    assert (outcome.status, outcome.calls, outcome.result["verified"]) == ("done", 0, True)
    assert project.run("touch a", tasks="plan.md", verify=["test -f a"]).calls == 1


def test_a_prd_goes_by_dependencies_then_priority_on_its_own_branch_and_is_put_back_if_broken(project):
    stories = [
        {"id": "C", "title": "Last", "priority": 3, "passes": False},
        {"id": "B", "title": "Needs A", "priority": 1, "dependencies": ["A"], "passes": False},
        {"id": "A", "title": "First", "priority": 2, "passes": False},
    ]
    text = json.dumps({"branchName": "feature/x", "userStories": stories}, indent=3)
    project.write("prd.json", text)
    outcome = project.run("echo '{' > prd.json", "touch $n; claim", tasks="prd.json")
    assert list(map(current, project.agent.prompts)) == ["A: First", "A: First", "B: Needs A", "C: Last"]
    assert project.read("prd.json") == text.replace("false", "true")
    assert (outcome.result["branch"], outcome.violations) == ("feature/x", {"task-file-broken": 1})


def test_an_ignored_task_file_is_ticked_but_never_committed_or_removed(project):
    project.write("plan.log", "- [ ] Alpha\n")
    tick = "touch $n; echo '- [x] Alpha' > plan.log"
    outcome = project.run(tick, tasks="plan.log", verify=["test -f 2"], on_fail="revert")
    assert (outcome.rounds, project.read("plan.log")) == (2, "- [x] Alpha\n")
    assert "plan.log" not in project.git("log", "--name-only", "--format=")


def test_the_user_is_warned_once_about_a_verify_line_that_is_prose(box, project):
    project.write("plan.md", "- [ ] Alpha\n  Verify: the page loads\n")
    args = ("--tasks", "plan.md", "--agent", "cmd:echo $RALPH_ROUND >> app.txt", "--max-rounds", 2)
    said = [
        box.ralph("run", *args, "--dry-run").out,
        box.ralph("run", *args, "-q", code=3).err,
        box.ralph("resume", "--max-rounds", 3, code=3).err,
    ]
    assert [text.count("plan.md, line 2: this `verify` is read as prose") for text in said] == [1, 1, 1]
