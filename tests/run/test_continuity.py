"""What one round hands to the next, and to the user."""

import pytest

from ralph.loops.run.completion import caveats_in
from tests.run.conftest import DONE


@pytest.fixture
def tasks(project):
    project.write("TASKS.md", "- [ ] One\n- [ ] Two\n")
    project.commit()
    return project


def test_a_caveat_reaches_the_next_round_the_commit_and_the_report(box, tasks):
    first = "touch a; echo 'Added it.'; echo 'Not done: the Windows path'; claim"
    outcome = tasks.run(first, "touch b; claim", tasks="TASKS.md", verify=["true"])
    assert outcome.result["flags"] == ["caveats"]
    places = [tasks.agent.prompts[1], tasks.git("log", "-1", "HEAD^"), tasks.summary()]
    for text in (*places, box.ralph("report", "--format", "md").out):
        assert "not done: the Windows path" in text


def test_a_blocked_run_names_each_parked_task_with_its_reason(tasks):
    tasks.write("TASKS.md", "- [ ] One\n- [ ] Two\n- [ ] Three\n")
    why = "the staging database refuses every password that I could find"
    outcome = tasks.run(f"echo 'BLOCKED: {why}'", tasks="TASKS.md")
    assert outcome.reason.startswith("no task can continue. Parked: One (the staging database")
    assert outcome.reason.endswith(f"Three ({why})") and f"Three ({why})" in tasks.summary()


def test_a_caveat_of_several_rounds_is_listed_once(tasks):
    tasks.run("touch $n; echo 'caveat: slow'; claim", tasks="TASKS.md", verify=["true"])
    assert tasks.summary().count("caveat: slow") == 1
    assert "caveat: slow (rounds 1, 2)" in tasks.summary()


@pytest.mark.parametrize(
    ("verify", "verdict", "start"),
    [
        (["true"], "PASS", "the checks pass, but "),
        (["test ! -f a"], "FAIL", "a check fails, and "),
        ([], "UNCHECKED", ""),
    ],
)
def test_the_summary_of_a_blocked_round_explains_its_verdict(box, project, verify, verdict, start):
    project.run("touch a; echo 'BLOCKED: no key'", verify=verify)
    event = box.events(box.latest)[-1]
    assert (event["verdict"], event["summary"]) == (verdict, f"{start}the agent is blocked: no key")


@pytest.mark.parametrize(
    ("message", "caveats"),
    [
        ("Did a. Not done: b.", ["not done: b."]),
        ("- **NOT DONE:** b\r\nCaveat: c", ["not done: b", "caveat: c"]),
        ("## Not done\n- b\n- c\nThanks.\n", ["not done: b", "not done: c"]),
        (f"NOT DONE: nothing.\n{DONE}", []),
        (f"NOT DONE: Nothing, all is finished.\n{DONE}", []),
        (f"NOT DONE:\n{DONE}", []),
        ("```\n# TODO: b\n```\nIt was not done before.", []),
    ],
)
def test_caveats(message, caveats):
    assert caveats_in(message) == caveats


@pytest.mark.parametrize("line", [f"**{DONE}**", f"_{DONE}_", f"## {DONE}", f"{DONE}."])
def test_a_stressed_claim_counts_unless_it_is_an_echo(project, line):
    project.write("PROMPT.md", f"Work.\nAt the end, print:\n{line}\n")
    assert project.run("cat", f"touch a; echo '{line}'").rounds == 2


def test_so_does_a_stressed_blocked(project):
    assert project.run("echo '**BLOCKED:** no key'").reason == "no key"


@pytest.mark.parametrize(
    "message",
    [
        f"All done. {DONE}",
        f"`{DONE}`",
        "```\n---RALPH_STATUS---\nEXIT_SIGNAL: true\n---END_RALPH_STATUS---\n```",
        "<promise>DONE</promise>",
        "COMPLETE",
    ],
)
def test_any_other_near_miss_is_explained(project, message):
    project.run(f"touch a; echo '{message}'", "touch b; echo 'The list is complete.'", "claim")
    assert ["not read as a claim" in prompt for prompt in project.agent.prompts] == [False, True, False]


def test_a_claim_with_no_change_is_flagged_unless_an_earlier_round_did_the_work(tasks):
    tick = "sed -i.log 's/\\[ \\] Two/[x] Two/' TASKS.md"
    outcome = tasks.run("touch a", "claim", tick, tasks="TASKS.md", verify=["true"])
    assert outcome.result["flags"] == ["no-change"] and "already done.\n  Two\n" in tasks.summary()
    assert tasks.run("claim", verify=["true"]).result["flags"] == ["no-change"]


def test_a_parked_tasks_work_is_set_aside_so_that_the_next_starts_from_passing_code(box, tasks):
    tasks.make_dirty()
    before = tasks.users_side()
    breaks = "echo $n > broken; echo $n >> modified.txt; claim"
    lines = (f"echo '- [ ] Three' >> TASKS.md; {breaks}", breaks, breaks, "touch work-$n; claim")
    outcome = tasks.run(*lines, tasks="TASKS.md", verify=["test ! -f broken"])
    assert (outcome.result["tasks"], outcome.result["flags"]) == ({"done": 2, "open": 0, "parked": 1}, ["parked"])
    assert tasks.users_side() == before and "What failed" not in tasks.agent.prompts[3]
    ref = tasks.git("for-each-ref", "--format=%(refname)", "refs/ralph/*/parked-*").strip()
    assert tasks.git("show", f"{ref}:broken") == "3\n"

    assert tasks.resume("touch one; claim").status == "done"
    command = tasks.agent.prompts[0].partition("set aside. To see it: git ")[2].partition("\n")[0]
    assert "+++ b/broken" in tasks.git(*command.split())
    box.ralph("revert", "latest", "--to", 2)
    assert tasks.read("broken") == "2\n"


def test_it_stays_if_the_user_has_edited_it(tasks, caplog):
    tasks.run("echo half > a", tasks="TASKS.md", max_rounds=1)
    tasks.write("a", "mine\n")
    tasks.resume("echo 'BLOCKED: no key'", max_rounds=2)
    assert tasks.read("a") == "mine\n" and "since the user has edited it: a" in caplog.text


@pytest.mark.parametrize("commit", [False, True])
def test_a_task_that_is_unticked_after_done_is_done_again(tasks, commit):
    tasks.run("touch work-$n; claim", tasks="TASKS.md", verify=["true"])
    tasks.write("TASKS.md", "- [ ] One\n- [x] Two\n")
    if commit:
        tasks.commit()
    outcome = tasks.resume("touch again; claim")
    assert (outcome.status, outcome.rounds, tasks.read("TASKS.md")) == ("done", 3, "- [x] One\n- [x] Two\n")
    assert "the user has unticked it" in tasks.agent.prompts[0]


def test_the_open_boxes_of_another_branch_reopen_nothing(tasks):
    tasks.run("touch work-$n; claim", tasks="TASKS.md")
    tasks.git("switch", "-q", "main")
    assert (tasks.resume("exit 1").rounds, tasks.git("branch", "--show-current")) == (2, "main\n")
