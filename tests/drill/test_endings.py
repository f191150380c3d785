"""How a drill with evidence comes to rest: defects, retractions, missing evidence and the conclusion."""

import json

import pytest

import ralph
from ralph.store.folder import RunFolder
from ralph.views.report import render
from ralph.views.summary import summary_text
from tests.drill.players import CLAIM, Player, citing, nodes

NOTES = "The pool has 40 connections.\nIt is not true that the cache is cold.\nThe timeout was set to 0 by mistake.\n"
DEFECT = {"kind": "bedrock", "category": "defect"}
TIMEOUT = [{"path": "notes.md", "quote": "The timeout was set to 0"}]
GUESS = {"kind": "descend", "claim": "The cache is cold."}
CITED = citing("notes.md", "The pool has 40 connections.")
FINAL = {"kind": "descend", "claim": "The timeout is 0.", "category": "defect", "final": True, "evidence": TIMEOUT}
RETRACT = {"kind": "retract", "reason": "The notes deny it."}
DENIAL = [{"path": "notes.md", "quote": "It is not true that the cache is cold."}]


@pytest.fixture(autouse=True)
def notes(box):
    box.write("notes.md", NOTES)


def drilled(*answers, options=None, **replies):
    player = Player(answer=lambda request: answers[request.round - 1], **replies)
    return player, player.drill(**{"context": "notes.md", "max_rounds": len(answers)} | (options or {}))


def in_round(number, reply):
    return lambda request: reply if request.round == number else None


@pytest.mark.parametrize(
    ("answers", "verdict", "violations"),
    [
        ((GUESS, CITED, DEFECT), "BEDROCK", {}),
        ((CITED, GUESS, DEFECT | {"evidence": TIMEOUT}), "BEDROCK", {}),
        ((CITED, GUESS, DEFECT), "SPIN", {"unsupported-defect": 1}),
        ((CITED, DEFECT | {"evidence": TIMEOUT}), "SPIN", {"shallow-bedrock": 1}),
        ((CITED, FINAL), "BEDROCK", {}),
        ((FINAL,), "DESCEND", {}),
        ((CITED, FINAL | {"evidence": [], "category": "constraint"}), "DESCEND", {}),
    ],
)
def test_a_defect_needs_a_quote_and_the_least_depth(box, answers, verdict, violations):
    _, outcome = drilled(*answers)
    assert (box.verdicts()[-1], outcome.violations) == (verdict, violations)
    closed = [(node["category"], node["basis"], node["depth"]) for node in outcome.result["bedrocks"]]
    assert closed == [("defect", "cited", 2)] * (verdict == "BEDROCK")


def test_without_files_a_defect_is_neither_offered_nor_accepted(box):
    player, outcome = drilled(DEFECT | {"evidence": TIMEOUT}, options={"context": [], "min_depth": 0})
    assert (outcome.violations, "defect" in player.prompts("answer")[0]) == ({"unsupported-defect": 1}, False)


@pytest.mark.parametrize(
    ("doubt", "verdict", "claims"),
    [
        ({"refuted": True, "deeper_claim": "A script set it."}, "REFUTED", ["The timeout is 0.", "A script set it."]),
        ({"refuted": True, "deeper_claim": "It is 9.", "wrong": True, "evidence": DENIAL}, "RETRACT", []),
        ({"refuted": True, "deeper_claim": "It is 9.", "wrong": True}, "REFUTED", ["The timeout is 0.", "It is 9."]),
        ({}, "DESCEND", ["The timeout is 0."]),
    ],
)
def test_a_claim_that_would_close_at_once_faces_the_skeptics(box, doubt, verdict, claims):
    player, outcome = drilled(CITED, FINAL, skeptic=doubt)
    assert (box.verdicts()[-1], [node["claim"] for node in nodes(outcome)[2:]]) == (verdict, claims)
    assert "[depth 2] The timeout is 0." in player.prompts("skeptic")[0]
    assert "The timeout is 0." in render(RunFolder(box.latest), "html")


def test_a_skeptics_false_quote_is_not_recorded(box):
    doubt = {
        "refuted": True,
        "deeper_claim": "The DBA did it.",
        "evidence": [{"path": "notes.md", "quote": "by the DBA"}],
    }
    _, outcome = drilled(CITED, FINAL, skeptic=doubt)
    assert (nodes(outcome)[3]["basis"], outcome.violations["false-citation"]) == ("conjecture", 1)


def test_a_retraction_goes_back_to_the_parent_which_remembers_it(box):
    denied = RETRACT | {"evidence": DENIAL}
    player, outcome = drilled(GUESS, RETRACT, denied, denied, GUESS, CITED)
    assert box.verdicts() == ["DESCEND", "SPIN", "RETRACT", "SPIN", "SPIN", "DESCEND"]
    assert RunFolder(box.latest).events()[3].summary.startswith("“The cache is cold.” is wrong: The notes deny it.")
    assert [(node["parent"], node["claim"]) for node in nodes(outcome)] == [(None, CLAIM), (0, CITED["claim"])]
    for text in (player.prompts("question", 4)[0], summary_text(outcome), render(RunFolder(box.latest), "md")):
        assert "The cache is cold. (retracted: The notes deny it. notes.md:2" in text


def test_the_judge_sees_round_a_quote_and_can_strike_it_out(box):
    misleading = GUESS | {"evidence": [{"path": "notes.md", "quote": "the cache is cold"}, *TIMEOUT]}
    struck = {"choice": 1, "deeper": True, "beside_the_point": [1, 2, 9]}
    player, outcome = drilled(misleading, DEFECT | {"evidence": TIMEOUT}, select=struck, options={"min_depth": 1})
    assert 'in: "It is not true that the cache is cold."' in player.prompts("select", 1)[0]
    assert (box.verdicts(), nodes(outcome)[1]["basis"]) == (["DESCEND", "SPIN"], "conjecture")
    _, outcome = drilled(misleading)
    for text in (summary_text(outcome), render(RunFolder(box.latest), "md"), render(RunFolder(box.latest), "html")):
        assert "It is not true that the cache is cold." in text


def test_later_evidence_supports_an_earlier_guess(box):
    _, outcome = drilled(GUESS, CITED, select=in_round(2, {"choice": 1, "deeper": True, "confirms": [0, 1, 7]}))
    assert [(node["basis"], len(node.get("evidence", ()))) for node in nodes(outcome)] == [
        ("human", 0),
        ("cited", 1),
        ("cited", 1),
    ]
    assert all("category" in node for node in nodes(outcome))


def test_missing_evidence_is_named_and_a_resume_reads_it(box):
    player, outcome = drilled({"kind": "stop", "missing": "The database's log."}, options={"context": "."})
    assert (outcome.status, outcome.result["open"][0]["missing"]) == ("blocked", "The database's log.")
    for text in (outcome.reason, player.prompts("conclude")[0], render(RunFolder(box.latest), "md")):
        assert "The database's log." in text
    box.write("db.log", "checkouts wait for a lock\n")
    outcome = Player(answer=citing("db.log", "checkouts wait for a lock")).resume(max_rounds=2)
    assert ["missing" in node for node in nodes(outcome)] == [False, False]


def test_the_conclusion_leads_the_summary_and_every_report(box):
    text = "The timeout is zero, so set it again"
    player, outcome = drilled(CITED, FINAL, conclude={"text": text, "node": "1"})
    assert (outcome.result["conclusion"], len(player.prompts("conclude"))) == ({"text": text, "node": 1}, 1)
    assert "notes.md:3" in player.prompts("conclude")[0]
    assert summary_text(outcome).startswith(f"Conclusion: {text}\n")
    for form in ("md", "html", "mermaid"):
        report = render(RunFolder(box.latest), form)
        assert 0 < report.index(text) < report.index("The pool ran dry")
    assert outcome.calls == len(player.requests) == RunFolder(box.latest).outcome().calls


def fatal(request):
    raise ralph.FatalAgentError("out of credit")


@pytest.mark.parametrize(
    "reply", [{}, {"text": "So.", "node": 9}, {"text": " ", "node": 1}, fatal, lambda r: {}[r.role]]
)
def test_when_the_conclusion_fails_the_deepest_supported_claim_stands_in(box, reply):
    _, outcome = drilled(CITED, GUESS, {"kind": "bedrock", "category": "constraint"}, conclude=reply)
    assert (outcome.status, outcome.violations) == ("done", {})
    assert outcome.result["conclusion"] == {"text": CITED["claim"], "node": 1, "stand_in": True}
    assert summary_text(outcome).startswith(f"Deepest supported claim: {CITED['claim']}")


def test_a_spent_budget_leaves_no_call_for_the_conclusion(box):
    class Priced(Player):
        def call(self, request):
            return ralph.Reply(super().call(request).text, ralph.Usage(10, 10, 1.0))

    player = Priced()
    outcome = player.drill(max_cost=3, max_rounds=5)
    assert (outcome.status, player.prompts("conclude"), outcome.result["conclusion"]["node"]) == ("limit", [], 1)
    assert summary_text(outcome).startswith("Best guess: Cause 1-1.")


def test_a_conclusion_is_paid_for_once_and_does_not_outlive_its_tree(box):
    drilled(CITED, conclude={"text": "The first word.", "node": 1})
    player = Player(conclude=fatal)
    assert (player.resume().result["conclusion"]["text"], player.requests) == ("The first word.", [])
    outcome = player.resume(max_rounds=2)
    assert outcome.result["conclusion"]["stand_in"]
    assert "The first word." not in summary_text(outcome) + render(RunFolder(box.latest), "html")


def test_a_config_that_names_each_released_role_needs_no_other_agent(box):
    agent = box.agent("if role == 'conclude': reply = {'text': 'So.', 'node': 1}")
    roles = dict.fromkeys(("question", "answer", "select", "skeptic"), agent)
    box.write(".ralph/config.yaml", json.dumps({"agent": "cmd:false", "roles": roles}))
    assert box.ralph("drill", CLAIM, "--max-rounds=1", "--json", code=3).json["result"]["conclusion"]["text"] == "So."


def test_a_persons_own_field_is_kept_even_if_ralph_has_one_of_that_name(box):
    drilled(CITED)
    path, own = box.latest / "tree.json", {"missing": True, "looks": "fine", "attempts": 3}
    tree = json.loads(path.read_text())
    tree["nodes"][1] |= own
    path.write_text(json.dumps(tree))
    assert nodes(Player().resume(max_rounds=2))[1].items() >= own.items()


def test_reports_name_the_files_that_were_skipped(box):
    box.write(".gitignore", "*.log\n"), box.write("export.log", "quota"), box.write("review.pdf", "%PDF-1.4")
    box.write(".venv/lib/a.py", "pass"), box.write(".venv/lib/b.py", "pass")
    _, outcome = drilled(CITED, options={"context": "."})
    assert "review.pdf (binary), .venv/ (ignored)\n" in summary_text(outcome)
    for text in (summary_text(outcome), render(RunFolder(box.latest), "md"), render(RunFolder(box.latest), "html")):
        assert ("export.log (ignored)" in text, "review.pdf (binary)" in text) == (True, True)
