"""Calls that look through `--context` before they reply."""

import json

import pytest

import ralph
from ralph.agents.backend import CustomAgent
from ralph.agents.schema import strict
from tests.drill.players import BEDROCK, CLAIM, Player, citing, nodes

DEEP = "def drain(pool):\n    return pool.size - RESERVED_SLOTS\n"
READ = {"tool": "read", "path": "src/deep.py"}
QUESTION = {"question": "Why is that?"}


@pytest.fixture(autouse=True)
def project(box):
    """Too large to be shown whole, so that the code is shown only to those who ask for it."""
    box.write("src/deep.py", DEEP)
    box.write("src/notes.md", f"{'A filler paragraph. ' * 6}\n\n" * 1100 + "Checkouts fail at night.")


def looks_once(*looks, then=QUESTION):
    return lambda request: then if "<look>" in request.prompt else {"look": list(looks)}


def test_what_the_question_found_reaches_answers_and_judge_and_can_be_cited(box):
    player = Player(question=looks_once(READ), answer=citing("src/deep.py", "pool.size - RESERVED_SLOTS"))
    outcome = player.drill(context="src")
    assert ["RESERVED_SLOTS" in prompt for prompt in player.prompts("question")] == [False, True]
    assert all(DEEP in prompt for role in ("answer", "select") for prompt in player.prompts(role))
    assert ["look" in r.schema["properties"] for r in player.requests] == [True, True, False, False, False]
    assert (nodes(outcome)[1]["basis"], outcome.calls, outcome.violations) == ("cited", 5, {})
    assert DEEP in player.requests[2].prompt[: player.requests[2].shared]
    (box.cwd / "src/deep.py").unlink()  # the replay that follows every test must not need it


def test_without_a_context_nothing_is_offered(box):
    player = Player(question={"look": [READ]})
    player.drill()
    assert box.verdicts() == ["ERROR"]
    assert not any("look" in request.schema["properties"] or DEEP in request.prompt for request in player.requests)


def test_an_agent_that_only_looks_runs_out_of_turns_and_bytes(box):
    for number in range(30):
        box.write(f"src/big{number}.py", "".join(f"value_{number}_{line} = '{'x' * 90}'\n" for line in range(400)))
    names = (f"src/big{number % 30}.py" for number in range(999))
    player = Player(question=lambda _: {"look": [{"tool": "read", "path": next(names)} for _ in range(50)]})
    player.drill(context="src")
    assert (box.verdicts(), len(player.requests)) == (["ERROR"], 6)
    assert "Only the first 6 of 50 looks" in player.prompts()[1]
    assert "No more looks are possible" in player.prompts()[4]
    assert 40_000 < len(player.prompts()[4]) < 66_000


@pytest.mark.parametrize(
    "look",
    [
        "read src/deep.py",
        {"path": "src/deep.py"},
        {"tool": "shell", "query": "cat outside.txt"},
        {"tool": "read", "path": ["src"]},
        {"tool": "read", "path": "outside.txt"},
        {"tool": "read", "path": "src/../outside.txt"},
        {"tool": "read", "path": "src/link.txt"},
        {"tool": "read", "path": "src/.env"},
        {"tool": "read", "path": "src/\0\ud800", "line": -(10**30)},
        {"tool": "search", "query": "OUTSIDE" * 9000, "path": "/"},
    ],
    ids=range(10),
)
def test_a_bad_look_costs_neither_the_round_nor_the_other_looks(box, look):
    box.write("outside.txt", "not for the agent"), box.write("src/.env", "TOKEN=not for the agent")
    (box.cwd / "src/link.txt").symlink_to("../outside.txt")
    player = Player(question=looks_once(look, READ | {"line": "2", "query": None}))
    player.drill(context="src")
    first, second = player.prompts("question")
    assert (box.verdicts(), DEEP in second, "not for the agent" in second) == (["DESCEND"], True, False)
    assert len(second) - len(first) < 2000


def test_the_echo_of_a_look_is_no_evidence(box):
    search = {"tool": "search", "query": "the DBA confirmed it", "path": "src/deep.py"}
    player = Player(question=looks_once(search), answer=citing("src/deep.py", "the DBA confirmed it"))
    assert player.drill(context="src").violations == {"false-citation": 1}


def test_a_reply_in_the_strict_form_is_read(box):
    def question(request):
        assert set(strict(request.schema)["required"]) == {"look", "question"}
        if "<look>" in request.prompt:
            return QUESTION | {"look": None}
        return {"look": [READ | {"query": None, "line": None}], "question": None}

    assert Player(question=question).drill(context="src").violations == {}
    assert box.verdicts() == ["DESCEND"]


def test_a_resume_repeats_no_call_and_no_look(box):
    def out(request):
        raise ralph.FatalAgentError("out of credit")

    assert Player(question=looks_once(READ), answer=out).drill(context="src").status == "failed"
    box.write("src/deep.py", "changed since")
    player = Player()
    player.resume()
    assert [request.role for request in player.requests] == ["answer", "select", "conclude"]
    assert DEEP in player.prompts("answer")[0]


@pytest.mark.parametrize("stated", [True, False])
def test_results_fit_a_small_context_whether_or_not_it_is_stated(box, monkeypatch, stated):
    tokens = 10_000
    box.write("src/big.py", "".join(f"value_{line} = '{'x' * 90}'\n" for line in range(900)))
    if stated:
        monkeypatch.setattr(CustomAgent, "context_tokens", lambda self: tokens)

    class Small(Player):
        overflows = 0

        def call(self, request):
            if len(request.prompt) > 3 * tokens:
                self.overflows += 1
                raise ralph.AgentError("too much text")
            return super().call(request)

    player = Small(question=looks_once(*({"tool": "read", "path": "src/big.py", "line": n} for n in (100, 400, 700))))
    player.drill(context="src")
    assert (box.verdicts(), bool(player.overflows)) == (["DESCEND"], not stated)
    assert "value_700" in player.prompts("answer")[0] or "value_6" in player.prompts("answer")[0]


def test_each_skeptic_has_an_angle_and_looks_and_cites_for_itself(box):
    refuted = {"refuted": True, "deeper_claim": "Slots are reserved."}
    refuted["evidence"] = [{"path": "src/deep.py", "quote": "pool.size - RESERVED_SLOTS"}]
    player = Player(answer=BEDROCK, skeptic=lambda r: looks_once(READ, then=refuted)(r) if r.slot < 3 else None)
    outcome = player.drill(context="src", min_depth=0)
    assert (box.verdicts(), nodes(outcome)[1]["basis"], nodes(outcome)[1]["evidence"][0]["line"]) == (
        ["REFUTED"],
        "cited",
        2,
    )
    angles = {prompt.split("Your angle: ")[1].split("\n")[0] for prompt in player.prompts("skeptic")}
    assert len(angles) == 3
    assert [DEEP in r.prompt for r in player.requests if (r.role, r.slot) == ("skeptic", 3)] == [False]


def test_an_agent_that_never_looks_sees_the_map_and_what_its_question_and_the_chain_name(box):
    asked = {1: {"question": "What does `drain` return?"}, 2: QUESTION}
    player = Player(question=lambda r: asked[r.round], answer=citing("src/deep.py", "RESERVED_SLOTS"))
    player.drill(context="src", max_rounds=2)
    first = player.prompts("question", 1)[0]
    assert (DEEP in first, "## The user's files" in first) == (False, True)
    assert DEEP in player.prompts("answer", 1)[0]
    assert DEEP in player.prompts("question", 2)[0]


def test_angles_suit_code_and_an_override_of_the_released_prompts_still_works(box):
    box.write("code/pool.py", DEEP)
    names = ["mechanism", "hidden assumption", "boundary", "root or symptom", "incentive", "concrete instance"]
    box.write(".ralph/prompts/drill/answer.md", f"Angle {{{{ {json.dumps(dict.fromkeys(names, 1))}[angle] }}}}.")
    box.write(".ralph/prompts/drill/question.md", "Ask about {{ claim }}")
    player = Player(question=looks_once({"tool": "read", "path": "code/pool.py"}))
    player.drill(CLAIM, context="code", answers=3, max_rounds=3)
    assert box.verdicts() == ["DESCEND"] * 3
    assert all(DEEP in prompt and "incentive" not in prompt for prompt in player.prompts("answer"))


def test_rounds_further_down_see_what_was_looked_at_but_no_other_branch_does(box):
    answers = {2: {"kind": "branch", "claim": "Another cause."}}

    def seen(request):
        return DEEP in request.prompt

    player = Player(
        question=lambda request: looks_once(READ)(request) if request.round > 1 else None,
        answer=lambda request: answers.get(request.round),
    )
    player.drill(context="src", max_rounds=4)
    assert [[seen(r) for r in player.requests if (r.role, r.round) == ("question", n)] for n in (1, 2, 3, 4)] == [
        [False],
        [False, True],
        [False, True],
        [True],
    ]
    assert DEEP in player.prompts("conclude")[0]


def test_a_long_log_is_summarized_unasked(box):
    box.write("logs/app.log", "".join(f"01:{n // 60:02}:{n % 60:02} WARN lease {n} expired\n" for n in range(1234)))
    player = Player()
    player.drill(context="logs")
    assert all('path="patterns:logs/app.log"' in prompt and "1,234" in prompt for prompt in player.prompts())
