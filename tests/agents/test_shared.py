"""One suite over every back end: no flawed reply ever becomes a bedrock, a keep or a done.

Each flawed reply holds the very text that would win, and the scenario "ok" shows that it does.
"""

import json

import pytest

import ralph
from ralph.protocol import Reply
from tests.agents import cli_rigs, hosted_rigs
from tests.agents.asking import YES, ask, call_records, configure, summary

RIGS = hosted_rigs.RIGS | cli_rigs.RIGS
UNDETECTABLE = hosted_rigs.UNDETECTABLE | cli_rigs.UNDETECTABLE
EDITORS = ["cmd", *cli_rigs.RIGS]
FLAWS = ["cut-off", "refusal", "early-end", "hang"]

DRAFT = "The tool copies files. TODO\n"
REVISION = json.dumps({"description": "Finished it", "text": "The tool copies files. Done\n"})


def cases(names, scenarios):
    return [(name, scenario) for name in names for scenario in scenarios if (name, scenario) not in UNDETECTABLE]


def patience(scenario):
    return {"call_timeout": "100ms"} if scenario == "hang" else {}


class Proposer:
    """The side that is not under test."""

    name = "proposer"

    def call(self, request):
        replies = {
            "question": '{"question": "Why?"}',
            "answer": '{"kind": "bedrock", "category": "constraint"}',
            "select": '{"choice": 1, "deeper": true}',
            "revise": REVISION,
        }
        return Reply(replies[request.role])


@pytest.mark.parametrize(("name", "scenario"), cases(RIGS, ["ok", *FLAWS]))
def test_only_a_sound_skeptic_makes_a_bedrock(box, name, scenario):
    with RIGS[name](box, [(scenario, '{"refuted": false}')]) as skeptic:
        configure(box, roles={"skeptic": skeptic})
        sizes = {"answers": 1, "skeptics": 1, "min_depth": 0, "max_rounds": 1}
        outcome = ralph.drill("why?", ralph.DrillOptions(agent=Proposer(), **sizes, **patience(scenario)))
    assert (outcome.status, box.verdicts()) == (("done", ["BEDROCK"]) if scenario == "ok" else ("limit", ["ERROR"]))
    assert any(call["role"] == "skeptic" for call in call_records(box))


@pytest.mark.parametrize(
    ("name", "scenario"), cases(RIGS, ["cut-off", "early-end"]) + cases(["openai"], ["ok", "refusal", "hang"])
)
def test_only_a_sound_revision_is_kept(box, name, scenario):
    draft, criteria = box.write("draft.md", DRAFT), box.write("criteria.yaml", "criteria: [{not_contains: TODO}]")
    with RIGS[name](box, [(scenario, REVISION)]) as agent:
        options = ralph.RefineOptions(agent=agent, max_rounds=1, **patience(scenario))
        outcome = ralph.refine(draft, criteria, options)
    if scenario == "ok":
        assert (outcome.status, box.verdicts()) == ("done", ["KEEP"])
    else:
        assert (outcome.status, draft.read_text()) == ("limit", DRAFT)
        assert box.verdicts() in (["CRASH"], ["ERROR"])


@pytest.mark.parametrize("scenario", ["ok", *FLAWS])
def test_only_a_sound_grade_keeps_a_revision(box, scenario):
    def grade(body):
        return ("ok", '{"passed": false}') if "TODO" in str(body) else (scenario, '{"passed": true}')

    draft, criteria = box.write("draft.md", DRAFT), box.write("criteria.yaml", "criteria: [Is it finished?]")
    with hosted_rigs.serving("openai", [grade]) as server:
        timeout = "2s" if scenario == "hang" else None
        options = ralph.RefineOptions(agent=Proposer(), judge=server.spec, max_rounds=1, call_timeout=timeout)
        ralph.refine(draft, criteria, options)
    assert (box.verdicts(), draft.read_text() == DRAFT) == (
        (["KEEP"], False) if scenario == "ok" else (["ERROR"], True)
    )


def test_the_default_judge_is_another_model_and_one_model_by_two_routes_is_noticed(box):
    draft, criteria = box.write("draft.md", DRAFT), box.write("criteria.yaml", "criteria: [Is it finished?]")
    with hosted_rigs.serving("anthropic", [("ok", '{"passed": true}')]) as server:
        assert ralph.refine(draft, criteria).status == "done"
        assert {body["model"] for body in server.bodies} == {"claude-opus-5-5"}
        with pytest.raises(ralph.UsageError, match="--allow-self-judge"):
            ralph.refine(draft, criteria, ralph.RefineOptions(judge="openai:anthropic/claude-sonnet-5-6"))


@pytest.mark.parametrize(("name", "scenario"), cases(EDITORS, ["ok", *FLAWS]))
def test_only_sound_work_is_done(box, name, scenario):
    box.write("PROMPT.md", "Finish the work.")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        box.git(*command)
    with RIGS[name](box, [(scenario, "<promise>COMPLETE</promise>")]) as agent:
        outcome = ralph.run("PROMPT.md", ralph.RunOptions(agent=agent, max_rounds=1, **patience(scenario)))
    assert (outcome.status, outcome.calls) == ("done" if scenario == "ok" else "limit", 1)


@pytest.mark.parametrize("name", RIGS)
def test_json_is_found_in_prose_and_after_reasoning_but_never_inside_it(box, name):
    texts = [
        f"Here is my answer:\n```json\n{YES}\n```\nI hope that helps.",
        f'<think>Perhaps {YES}? No.</think>\n{{"yes": false}}',
        f"<think>Perhaps {YES}",
    ]
    with RIGS[name](box, [("ok", text) for text in texts]) as agent:
        ask(box, agent, max_rounds=3)
    assert box.verdicts() == ["YES", "NO", "ERROR"]
    assert "cut off" in summary(box)


@pytest.mark.parametrize(("name", "scenario"), cases(RIGS, ["429"]))
def test_a_rate_limit_then_success_is_one_clean_round(box, name, scenario):
    with RIGS[name](box, [(scenario, YES), ("ok", '{"yes": false}')]) as agent:
        outcome = ask(box, agent)
    assert (box.verdicts(), outcome.violations) == (["NO"], {})


@pytest.mark.parametrize(("name", "scenario"), cases(RIGS, ["401"]))
def test_a_bad_key_fails_at_once_and_is_named_but_never_shown(box, name, scenario):
    with RIGS[name](box, [(scenario, YES), ("ok", YES)]) as agent:
        outcome = ask(box, agent)
    assert (outcome.status, outcome.rounds) == ("failed", 0)
    assert name == "opencode" or "_API_KEY" in outcome.reason  # OpenCode has a variable for each provider
    assert hosted_rigs.KEY not in outcome.reason + box.git("log", "-p", cwd=box.latest)
