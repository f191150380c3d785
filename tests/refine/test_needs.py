"""Questions for the owner: the loop goes on, ends `blocked`, and resumes with an answer."""

import pytest

import ralph
from ralph import Options
from tests.refine.helpers import DRAFT, VALUE, WORDS, Fake, add, judge, metric, read, refine, summary, writer

CRITERIA = "- contains: alpha\n- {id: price, regex: 'costs \\d+'}\n"
QUESTION = "What does it cost?"
AGENT = """cmd:case "$(cat)" in
*"is 42"*) echo '{"description": "Price", "edits": [{"old": "week", "new": "week and costs 42"}]}' ;;
*) echo '{"needs": "What does it cost?"}' ;;
esac"""


@pytest.mark.parametrize(
    "needs",
    [QUESTION, [QUESTION], [{"criterion": "price", "question": QUESTION}], {"price": QUESTION}, {"question": QUESTION}],
)
def test_the_other_criteria_are_mended_first_and_asking_is_no_plateau(box, needs):
    agent = writer({"description": "Asked", "needs": needs}, add("alpha"), add("never asked"))
    outcome = refine(box, CRITERIA, agent, plateau=1)
    assert (box.verdicts(), outcome.violations) == (["NEEDS", "KEEP"], {})
    assert (outcome.status, outcome.result["needs"]) == ("blocked", [QUESTION])
    assert QUESTION in agent.prompts(round=2, role="revise")[0]
    assert QUESTION in summary(outcome) and QUESTION in box.ralph("report", "--format", "html").out


def test_a_change_and_a_question_may_come_together(box):
    outcome = refine(box, CRITERIA, writer(add("alpha") | {"needs": [{"criterion": "price", "question": QUESTION}]}))
    assert (box.verdicts(), outcome.status) == (["KEEP"], "blocked")


def test_a_question_about_what_was_mended_or_about_nothing_blocks_nothing(box):
    for needs in ({"criterion": "`price`", "question": QUESTION}, "No questions."):
        assert refine(box, CRITERIA, writer(add("costs 1") | {"needs": needs, "description": None})).status == "limit"
        assert box.verdicts() == ["KEEP"]


def test_a_run_that_is_blocked_in_its_last_round_says_how_to_get_another(box):
    assert "--max-rounds 2" in summary(refine(box, "- contains: price", writer({"needs": QUESTION})))


def test_a_question_lapses_when_its_criterion_passes(box):
    outcome = refine(box, CRITERIA, writer({"needs": {"price": QUESTION}}, add("costs 1"), add("x")))
    assert (outcome.status, outcome.result["needs"]) == ("limit", [])


def test_a_writer_that_only_asks_does_not_use_up_the_rounds(box):
    outcome = refine(box, WORDS, Fake("writer", lambda _: {"needs": QUESTION}), max_rounds=50)
    assert (outcome.status, box.verdicts()) == ("blocked", ["NEEDS"] * 4)


def test_with_a_metric_a_question_alone_blocks(box):
    assert refine(box, metric(), writer({"needs": QUESTION}, add("x")), VALUE).status == "blocked"


@pytest.mark.parametrize("way", ["note", "edited source", "new file in a folder", "added source"])
def test_an_answer_and_a_resume_carry_on(box, way):
    box.write("note.md", DRAFT + "alpha\n")
    box.write("criteria.yaml", CRITERIA)
    box.write("facts/a.txt", "Nothing yet.")
    flags = ["--no-new-facts", "--agent", AGENT, *([] if way in ("note", "added source") else ["--source", "facts"])]
    assert "ralph note" in box.ralph("refine", "note.md", "--criteria", "criteria.yaml", *flags, code=4).out
    assert box.ralph("resume", "--json", code=4).json["result"]["needs"] == [QUESTION]
    if way == "note":
        box.ralph("note", "latest", "The price is 42.")
    else:
        name = {"edited source": "facts/a.txt", "new file in a folder": "facts/b.txt"}.get(way, "price.txt")
        box.write(name, "The price is 42.")
    if way == "new file in a folder":
        (box.cwd / "facts/a.txt").unlink()
    result = box.ralph("resume", "--json", *(["--source", "price.txt"] if way == "added source" else [])).json["result"]
    assert (box.verdicts(), result["needs"], result["facts_to_check"]) == (["NEEDS", "NEEDS", "KEEP"], [], [])
    assert "costs 42" in read(box)


def test_the_answer_stays_with_later_writers_and_the_judge(box):
    agent, grader = writer({"needs": QUESTION}, add("x"), add("42")), judge()
    refine(box, "- Does it say 42?", agent, judge=grader)
    box.ralph("note", "latest", "It is forty-two.")
    assert ralph.resume(options=Options(agent=agent, judge=grader)).status == "done"
    for prompt in (agent.prompts(round=3)[0], grader.prompts(round=3)[0]):
        assert f"Asked: {QUESTION}\nThe owner: It is forty-two." in prompt


def test_only_a_refine_takes_a_source_on_resume(box):
    box.ralph("drill", "why?", "--agent", box.agent(), "--max-rounds", 1, code=3)
    assert "one run of refine" in box.ralph("resume", "--source", "a.txt", code=2).err
