"""Judged criteria: what the judge sees, what it takes to be believed, and what its silence means."""

import itertools

import pytest

import ralph
from ralph import Options, UsageError
from tests.refine.helpers import DRAFT, add, edit, judge, read, refine, scores, summary, writer

ASKED = "- Does it say alpha?\n- Does it say beta?\n- Does it say host?\n"


def test_the_judge_sees_one_criterion_and_the_text_and_no_history(box):
    grader = judge()
    refine(box, ASKED, writer(edit("week", "week alpha", "A masterly change")), judge=grader)
    assert box.verdicts() == ["KEEP"]
    for prompt in grader.prompts():
        assert prompt.count("Does it say") == 1
        assert "masterly" not in prompt and "1/3" not in prompt
    # One each on the candidate, and two more on each text for the one criterion in dispute.
    assert (len(grader.prompts(round=0)), len(grader.prompts(round=1))) == (3, 3 + 4)


def test_a_change_that_misses_its_aim_costs_one_call(box):
    grader, agent = (
        judge(),
        writer(add("x") | {"mends": ["say-beta"]}, add("y"), add("beta alpha") | {"mends": "say-beta"}),
    )
    refine(box, ASKED, agent, judge=grader)
    assert [len(grader.prompts(round=number)) for number in (1, 2)] == [1, 2]
    assert "it still fails say-beta: because" in agent.prompts(round=2)[0]
    assert scores(box)[3] == "3/3 (+2)"


def test_a_text_that_was_dropped_for_its_mends_may_come_again(box):
    refine(box, ASKED, writer(*(add("beta") | {"mends": [name]} for name in ("say-alpha", "say-beta"))), judge=judge())
    assert box.verdicts() == ["REVERT", "KEEP"]


def test_a_judge_that_has_wavered_is_asked_more_often(box):
    calls = []
    for luck in ([], [True]):
        grader = judge(
            lambda question, text, _, luck=luck: (
                question[12:-1] in text or ("x\n" in text and any(luck and [luck.pop()]))
            )
        )
        refine(box, ASKED, writer(add("x") | {"mends": "say-alpha"}, add("alpha beta")), judge=grader)
        calls.append(len(grader.prompts(round=2)))
        assert box.verdicts() == ["REVERT", "KEEP"]
    assert calls[0] == 3 + 2 + 1 < calls[1]


def test_one_lucky_answer_is_not_kept_and_the_wavering_is_reported(box):
    luck = iter([True])
    grader = judge(lambda question, text, _: "alpha" in question and "filler" in text and next(luck, False))
    outcome = refine(box, ASKED, writer(add("filler")), judge=grader)
    assert (box.verdicts(), read(box)) == (["REVERT"], DRAFT)
    assert "contradicted itself on say-alpha" in summary(outcome)


def test_the_goal_is_confirmed_before_it_is_declared(box):
    luck = iter([True])
    outcome = refine(box, "- Is it good?", writer(add("x")), judge=judge(lambda *_: next(luck, False)))
    assert (outcome.status, scores(box)[0]) == ("limit", "0/1")


def test_a_judge_that_never_settles_has_not_said_yes(box):
    answers = itertools.cycle([True, False])
    outcome = refine(box, "- Is it good?", writer(edit("host", "host")), judge=judge(lambda *_: next(answers)))
    assert (outcome.status, outcome.result["score"], outcome.calls) == ("limit", 0, 15 + 1)


def test_the_judge_is_skipped_when_the_candidate_cannot_win(box):
    grader = judge()
    refine(box, "- Does it say alpha?\n- keywords: [host, week]", writer(edit("host next week", "place")), judge=grader)
    assert (scores(box)[1], grader.prompts(round=1)) == ("≤1/3", [])


@pytest.mark.parametrize(
    "answer", [{"reason": "fine"}, "garbage", {"passed": True, "quote": "made up"}, {"passed": "y"}]
)
def test_a_judge_that_cannot_be_heard_is_an_error_and_changes_nothing(box, answer):
    grader = judge(lambda question, text, request: answer if request.round == 3 else False)
    agent = writer(add("x"), add("y"), add("alpha"), add("z"))
    outcome = refine(box, "- Does it say alpha?", agent, judge=grader)
    assert box.verdicts() == ["REVERT", "REVERT", "ERROR", "REVERT"]
    assert len(grader.prompts(round=3)) == 2
    assert (agent.requests[3].role, outcome.result["score"], outcome.violations, read(box)) == ("revise", 0, {}, DRAFT)


def test_a_fenced_answer_with_an_honest_quote_counts(box):
    fenced = '```json\n{"passed": true, "quote": "next week. Nothing changes"}\n```'
    assert refine(box, "- Is it calm?", writer(), judge=judge(lambda *_: fenced)).status == "done"


def test_a_baseline_that_could_not_be_scored_is_tried_again(box):
    grader = judge(lambda question, text, request: "" if request.round == 0 else "alpha" in text)
    outcome = refine(box, "- Does it say alpha?", writer(add("alpha")), judge=grader)
    assert [event["verdict"] for event in box.events()] == ["ERROR", "KEEP"]
    assert (outcome.result["start_score"], outcome.status) == (0, "done")


def test_one_model_may_not_judge_itself_unless_allowed(box):
    both = writer(add("x"))
    both.script = lambda request: {"passed": True}
    with pytest.raises(UsageError, match="--allow-self-judge"):
        refine(box, ASKED, both, judge=both)
    assert not box.home.exists()
    refine(box, ASKED, both, judge=both, allow_self_judge=True)
    assert "--allow-self-judge" in read(box, "refinement_log.md")
    refine(box, ASKED, agent := writer(add("x")), judge=judge())
    with pytest.raises(UsageError, match="--allow-self-judge"):
        ralph.resume(options=Options(agent=agent, judge=agent))


def test_gaming_is_flagged_by_hidden_criteria_and_by_echoes(box):
    criteria = """
        - {id: reader, question: 'Does the opening say who should read this alpha?'}
        - {id: caveat, question: 'Does it reassure its users?', hidden: true}
    """
    agent = writer(edit("Nothing changes for its users.", "The opening say who should read this alpha."))
    outcome = refine(box, criteria, agent, judge=judge())
    assert (outcome.status, outcome.result["max_score"]) == ("done", 1)
    assert "reassure" not in agent.prompts()[0] and "caveat" not in agent.prompts()[0]
    assert "repeats the wording of the criteria reader" in summary(outcome)
    assert "passed the hidden caveat" in summary(outcome)


def test_a_negated_rubric_passes_on_no(box):
    criteria = "assert: [{type: not-llm-rubric, value: Says alpha}]"
    assert refine(box, criteria, writer(), judge=judge()).status == "done"


def test_a_lucky_best_candidate_gives_way_to_a_real_one(box):
    luck = {"alpha": iter([True]), "beta": iter([True])}

    def rule(question, text, _):
        word = question.split()[-1].rstrip("?")
        return word in text or ("filler" in text and next(luck[word], False))

    agent = writer(lambda request: add(["filler", "alpha"][request.slot - 1]))
    refine(box, ASKED, agent, judge=judge(rule), candidates=2)
    assert "alpha" in read(box) and scores(box)[1] == "2/3 (+1)"
