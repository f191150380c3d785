"""A drill, verdict by verdict."""

import json

import pytest

from ralph.store.folder import RunFolder
from tests.drill.players import REFUTED, Player

CLAIM = 'why does our $5 "checkout" keep regressing?'
BEDROCK = "if role == 'answer' and round >= 3: reply = {'kind': 'bedrock', 'category': 'constraint'}\n"


def drill(box, snippet="", *args, code=3):
    return box.ralph("drill", CLAIM, "--agent", box.agent(snippet), "--json", *args, code=code).json


def nodes(box):
    return json.loads((box.latest / "tree.json").read_text())["nodes"]


def test_four_rounds_take_five_calls_and_one_commit_each(box):
    outcome = drill(box, "", "--max-rounds", 4)
    assert (outcome["status"], outcome["rounds"], outcome["calls"], len(box.calls())) == ("limit", 4, 21, 21)
    assert [leaf["depth"] for leaf in outcome["result"]["open"]] == [4]
    trailers = box.git("log", "--format=%(trailers:key=Ralph-Round,valueonly)", cwd=box.latest).split()
    assert trailers == ["4", "3", "2", "1", "0"]
    last = box.git("show", "HEAD~1", cwd=box.latest)
    assert all(f"Cause 4-{slot}." in last for slot in (1, 2, 3))
    assert box.git("status", "--porcelain", cwd=box.latest) == box.git("fsck", "--strict", cwd=box.latest) == ""
    assert nodes(box)[0]["claim"] == CLAIM


def test_answers_run_at_the_same_time(box):
    barrier = f"""
        import time
        if role == "answer":
            Path("{box.root}", f"here-{{slot}}").touch()
            while len(list(Path("{box.root}").glob("here-*"))) < 3:
                time.sleep(0.01)
    """
    drill(box, barrier, "--max-rounds", 1, "--call-timeout", "30s")
    assert [call["role"] for call in box.calls()] == ["question", "answer", "answer", "answer", "select", "conclude"]
    assert not any("flaw" in path.read_text() for path in box.latest.glob("rounds/0001/*.call.json"))


def test_bedrock_in_the_last_round_is_done(box):
    shown = box.ralph("drill", CLAIM, "--agent", box.agent(BEDROCK), "--max-rounds=3")
    assert box.verdicts() == ["DESCEND", "DESCEND", "BEDROCK"]
    assert "survived 3 of 3 skeptics" in shown.out
    assert "git -C .ralph/runs/latest log" in shown.out
    assert "round 3: BEDROCK" in shown.err
    assert "done: reached bedrock\n" in shown.out


@pytest.mark.parametrize(
    ("votes", "verdict"),
    [("UUR", "BEDROCK"), ("UUX", "BEDROCK"), ("URR", "REFUTED"), ("UR", "REFUTED"), ("URX", "ERROR"), ("UXX", "ERROR")],
)
def test_the_gate_never_fails_open(box, votes, verdict):
    def doubt(request):
        refuted = {"refuted": True, "deeper_claim": f"Deeper {request.slot}"}
        return {"U": None, "R": refuted, "X": {}}[votes[request.slot - 1]]

    player = Player(answer={"kind": "bedrock", "category": "Identity"}, skeptic=doubt)
    assert player.drill(min_depth=0, skeptics=len(votes)).status == ("done" if verdict == "BEDROCK" else "limit")
    assert box.verdicts() == [verdict]
    assert (nodes(box)[0]["state"] == "bedrock") == (verdict == "BEDROCK")
    assert nodes(box)[-1]["claim"].startswith("Deeper") == (verdict == "REFUTED")
    assert len(player.prompts("select")) == 1 + (votes == "URR")


def test_three_spins_stall_with_fresh_prompts_and_a_resume_goes_on(box):
    player = Player(select={"choice": 1, "deeper": False})
    outcome = player.drill(answers=3, max_rounds=12)
    assert (outcome.status, outcome.violations, len(nodes(box))) == ("stalled", {"restatement": 3}, 1)
    questions = player.prompts("question")
    assert len(set(questions)) == 3
    assert "Cause 1-2." in questions[1]
    assert Player().resume(max_rounds=4).status == "limit"
    assert box.verdicts() == ["SPIN", "SPIN", "SPIN", "DESCEND"]


@pytest.mark.parametrize(
    ("answer", "verdict", "violation"),
    [
        ({"kind": "descend", "claim": "WHY does our $5 checkout keep  regressing"}, "SPIN", "restatement"),
        ({"kind": "bedrock", "category": "identity"}, "SPIN", "shallow-bedrock"),
        ({"kind": "branch", "claim": "Another."}, "DESCEND", "branch-at-root"),
        ({"kind": "descend"}, "ERROR", "invalid-reply"),
    ],
)
def test_violations(box, answer, verdict, violation):
    outcome = Player(answer=answer).drill(CLAIM, answers=3)
    assert (box.verdicts(), outcome.violations) == ([verdict], {violation: 1})


@pytest.mark.parametrize(
    ("replies", "summary"),
    [
        ({"answer": {"kind": "descend", "claim": CLAIM}}, "every answer was dropped: a repeat of an earlier claim"),
        ({"select": {"choice": 1, "deeper": False, "reason": "Too vague."}}, "no answer went deeper: Too vague."),
        (
            {"answer": {"kind": "bedrock", "category": "identity"}, "skeptic": REFUTED},
            "not bedrock, there is a deeper cause: Somebody chose that.",
        ),
    ],
)
def test_a_round_summary_explains_its_verdict(box, replies, summary):
    Player(**replies).drill(CLAIM, min_depth=0)
    assert RunFolder(box.latest).events()[1].summary == summary


def test_stop_blocks_with_its_reason(box):
    outcome = drill(box, "if role == 'answer': reply = {'kind': 'stop', 'reason': 'It is gibberish.'}", code=4)
    assert (outcome["status"], outcome["reason"]) == ("blocked", "the agent cannot go deeper: It is gibberish.")


def test_a_choice_out_of_range_is_asked_again_with_the_error(box):
    drill(box, "if role == 'select' and attempt == 1: reply['choice'] = 0", "--max-rounds", 1)
    assert box.verdicts() == ["DESCEND"]
    assert "must be from 1 to 3" in box.calls(role="select")[1]["prompt"]


def test_no_prompt_holds_a_siblings_claim(box):
    answers = {
        1: {"kind": "descend", "claim": "The LEFT cause."},
        2: {"kind": "branch", "claim": "The RIGHT cause."},
        3: {"kind": "descend", "claim": "The LEFT cause!"},
        4: {"kind": "descend", "claim": "UNDER the second."},
    }
    player = Player(answer=lambda request: answers.get(request.round, {"kind": "bedrock", "category": "constraint"}))
    outcome = player.drill(min_depth=1, answers=3, max_rounds=12)
    assert box.verdicts() == ["DESCEND", "BRANCH", "SPIN", "DESCEND", "BEDROCK", "BEDROCK"]
    assert [bedrock["claim"] for bedrock in outcome.result["bedrocks"]] == ["The LEFT cause.", "UNDER the second."]
    for request in player.requests[:-1]:  # the conclusion is drawn from the whole tree
        foreign = {3: ["LEFT"], 4: ["LEFT"], 5: ["LEFT"], 6: ["RIGHT", "UNDER"]}.get(request.round, [])
        assert not [word for word in foreign if word in request.prompt], request


def test_edits_of_prompt_lesson_and_tree_change_the_next_round(box):
    snippet = f"""
        home = Path("{box.home}")
        if (role, round) == ("select", 2):
            for name, text in [("prompts/drill/question.md", "MY PROMPT {{{{ claim }}}}"), ("lessons/drill/a.md", "MY LESSON")]:
                (home / name).parent.mkdir(parents=True)
                (home / name).write_text(text)
            path = home / "runs/latest/tree.json"
            tree = json.loads(path.read_text())
            tree["nodes"].append({{"id": "mine", "parent": 1, "claim": "MY CLAIM", "state": "open", "owner": "ops"}})
            path.write_text(json.dumps(tree))
    """
    drill(box, snippet, "--max-rounds", 3)
    assert box.verdicts() == ["DESCEND", "SUPERSEDED", "DESCEND"]
    assert box.calls(role="question", round=3)[0]["prompt"].startswith("MY PROMPT MY CLAIM")
    assert "MY LESSON" in box.calls(role="answer", round=3)[0]["prompt"]
    assert (nodes(box)[2]["owner"], nodes(box)[2]["basis"], nodes(box)[3]["parent"]) == ("ops", "human", "mine")


def test_a_broken_tree_fails_by_line_and_stays_in_place(box):
    drill(box, "", "--max-rounds", 1)
    path = box.latest / "tree.json"
    good = path.read_text()
    path.write_text(broken := good.replace('"parent": 0', '"parent": 7'))
    outcome = box.ralph("resume", "--max-rounds", 2, "--json", code=1).json
    assert outcome["reason"].startswith("tree.json, line 11: the parent 7")
    assert path.read_text() == broken
    path.write_bytes(good.replace("Cause", "Édité").replace("\n", "\r\n").encode("utf-16"))
    box.ralph("resume", code=3)
    assert "Édité" in box.calls(round=2)[0]["prompt"]
    assert "hand edit: tree.json" in box.git("log", "--format=%s", cwd=box.latest)
