"""`--review`."""

import json

import pytest

import ralph

WORK = 'echo "line of round $n" > work-$n; echo Wrote it.; claim'
YES = {"approved": True, "findings": []}


def no(problem="It is off by one.", path="work-1", quote=None):
    return {"approved": False, "findings": [{"path": path, "quote": quote, "problem": problem}]}


class Judge:
    """Gives its replies in turn, the last one from then on."""

    name = "judge"

    def __init__(self, *replies):
        self.replies, self.prompts = replies, []

    def call(self, request):
        assert request.role == "review"
        self.prompts.append(request.prompt)
        reply = self.replies[min(len(self.prompts), len(self.replies)) - 1]
        return ralph.Reply(reply if isinstance(reply, str) else json.dumps(reply))


@pytest.fixture
def tasks(project):
    project.write("TASKS.md", "- [ ] Count the sheep\n  From one.\n- [ ] Shear them\n")
    project.commit()
    return project


def test_findings_reach_the_next_round_and_the_task_stays_open(box, tasks):
    judge = Judge(no(quote="line  of round 1"), YES)
    outcome = tasks.run(WORK, tasks="TASKS.md", verify=["true"], review=True, judge=judge)
    assert (outcome.rounds, outcome.result["reviewed"], outcome.result["flags"]) == (3, True, [])
    assert [event["score"] for event in box.events()[1:]] == ["0/2", "1/2", "2/2"]
    assert "work-1:1: “line of round 1” It is off by one." in tasks.agent.prompts[1]
    assert "off by one" not in tasks.agent.prompts[2]
    first, again, second, whole = judge.prompts
    assert all(part in first for part in ("Count the sheep", "From one.", "+line of round 1", "Wrote it."))
    assert all(part in again for part in ("+line of round 1", "+line of round 2", "off by one"))
    assert "+line of round 3" in second and "round 2" not in second and "Count the sheep" not in second
    assert all(f"+line of round {n}" in whole for n in (1, 2, 3)) and "TASKS.md" not in whole
    assert "off by one" in box.ralph("report", "--format", "md").out


def test_an_approval_with_a_finding_is_none(project):
    outcome = project.run(WORK, review=True, judge=Judge(no() | {"approved": True}, YES))
    assert outcome.rounds == 2 and "off by one" in project.agent.prompts[1]


@pytest.mark.parametrize("worktree", [False, True])
def test_it_may_look_and_a_quote_that_stands_nowhere_is_dropped(project, worktree):
    judge = Judge({"look": [{"tool": "read", "path": "app.txt"}]}, no(quote="made up"), YES)
    project.run("echo 'a needle' >> app.txt; touch work-1; claim", review=True, judge=judge, worktree=worktree)
    assert '<passage path="app.txt" line="1">\none\na needle' in judge.prompts[1]
    assert "off by one" in project.agent.prompts[1] and "made up" not in project.agent.prompts[1]


def test_it_cannot_look_at_hidden_tests(project):
    project.write("holdout/check.sh", "true # s3cret\n")
    judge = Judge({"look": [{"tool": "read", "path": "holdout/check.sh"}, {"tool": "search", "query": "true"}]}, YES)
    project.run(WORK, review=True, judge=judge, holdout=["sh holdout/check.sh"])
    assert len(judge.prompts) == 2 and "s3cret" not in judge.prompts[1]


def test_a_claim_that_fails_its_commands_is_not_reviewed(project):
    judge = Judge(YES)
    outcome = project.run("touch a", "claim", WORK, verify=["test -f work-3"], review=True, judge=judge)
    assert (outcome.rounds, len(judge.prompts), outcome.result["reviewed"]) == (3, 1, True)


def test_refusals_are_bounded_revert_nothing_and_what_is_left_is_flagged(tasks):
    judge = Judge(no(), no(), no("Still wrong."), YES)
    outcome = tasks.run(
        WORK, "claim", "claim", WORK, tasks="TASKS.md", verify=["true"], review=True, judge=judge, on_fail="revert"
    )
    assert (outcome.status, outcome.rounds, outcome.result["flags"]) == ("done", 4, ["review-open"])
    assert "Still wrong." in tasks.summary() and "work-1" in tasks.tracked()


def test_what_the_last_review_finds_is_mended_and_only_that_is_read_again(tasks):
    judge = Judge(YES, YES, no("They do not fit together."), YES)
    outcome = tasks.run(WORK, tasks="TASKS.md", verify=["true"], review=True, judge=judge)
    assert (outcome.rounds, outcome.result["flags"], len(judge.prompts)) == (3, [], 4)
    assert "do not fit together" in tasks.agent.prompts[2]
    assert "+line of round 3" in judge.prompts[3] and "+line of round 1" not in judge.prompts[3]


@pytest.mark.parametrize("reply", ["Looks good to me!", {"approved": False, "findings": []}, {"findings": []}])
def test_a_failed_review_is_never_an_approval(tasks, reply):
    outcome = tasks.run(WORK, tasks="TASKS.md", verify=["true"], review=True, judge=Judge(reply))
    assert (outcome.status, outcome.result["tasks"]["done"], outcome.result["reviewed"]) == ("blocked", 0, False)
    assert outcome.result["flags"] == ["review-failed"]
    outcome = tasks.resume(WORK, judge=Judge(YES))
    assert (outcome.status, outcome.result["reviewed"], outcome.result["flags"]) == ("done", True, [])


def test_the_agent_reviews_cold_when_there_is_no_judge(box, project):
    project.write(".ralph/config.yaml", "run:\n  review: yes\n")
    agent = f"""cmd:case $RALPH_ROLE in work) touch a; echo '<promise>COMPLETE</promise>';; review) echo '{json.dumps(YES)}';; esac"""
    assert box.ralph("run", "--agent", agent, "--json").json["result"]["reviewed"] is True
    assert box.ralph("run", "--agent", agent, "--no-review", "--json").json["result"]["reviewed"] is False


def test_a_judge_without_review_is_told_of(project, caplog):
    judge = Judge(YES)
    project.run(WORK, judge=judge)
    assert "without --review" in caplog.text and judge.prompts == []
