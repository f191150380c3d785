"""Verdicts, the plateau, the log and lessons, with measured criteria."""

import pytest

import ralph
from ralph import Options, Reply, UsageError
from tests.refine.helpers import DRAFT, WORDS, add, edit, read, refine, scores, summary, whole, writer


def test_gains_are_kept_and_the_rest_is_reverted_until_the_goal(box):
    agent = writer(add("alpha"), add("nothing"), edit("alpha", "beta too"), add("beta gamma"), add("never asked"))
    outcome = refine(box, WORDS, agent)
    assert box.verdicts() == ["KEEP", "REVERT", "REVERT", "KEEP"]
    assert scores(box) == ["0/3", "1/3 (+1)", "1/3 (+0)", "1/3 (+0)", "3/3 (+2)"]
    assert outcome.status == "done"
    figures = {"start_score": 0, "score": 3, "max_score": 3}
    unused = {"needs": [], "validate": None, "test": None}
    assert outcome.result == {**figures, "kept": [1, 4], "facts_to_check": [], "removed": [], **unused}
    assert read(box) == DRAFT.replace("Note\n", "Note\nbeta gamma\nalpha\n") == (box.latest / "note.md").read_text()
    assert "nothing" in (box.latest / "rounds/0002/candidate1.md").read_text()
    assert "+nothing" not in box.git("log", "-p", "--", "note.md", cwd=box.latest)
    assert "Round 2, REVERT: Added nothing" in agent.prompts(round=3)[0]
    assert "did not find `beta`" in agent.prompts(round=3)[0]


def test_no_writer_is_called_when_the_original_meets_the_goal(box):
    outcome = refine(box, "goal: 50%\ncriteria: [{contains: host}, {contains: absent}]", writer())
    assert (outcome.status, outcome.calls, outcome.rounds) == ("done", 0, 0)


def test_a_tie_is_kept_only_if_shorter_and_losing_nothing(box):
    agent = writer(edit("a new", "a  new"), edit("new host", "alpha"), edit(" next week", ""))
    refine(box, "- keywords: [host, alpha, beta]", agent, plateau=0)
    assert box.verdicts() == ["REVERT", "REVERT", "KEEP"]


def test_the_goal_needs_every_required_criterion_and_breaking_one_is_a_crash(box):
    criteria = (
        "goal: 1\ncriteria: [{contains: users, required: true}, {contains: alpha, required: yes}, {contains: beta}]"
    )
    outcome = refine(box, criteria, writer(add("beta"), edit("users", "alpha"), add("alpha")))
    assert (box.verdicts(), outcome.status) == (["KEEP", "CRASH", "KEEP"], "done")


PYTHON = "def alpha():\n    first = 1\n    second = 2\n    return first + second\n"
BROKEN = [
    ("note.md", DRAFT, "I would rather chat.", "invalid-reply"),
    ("note.md", DRAFT, {**add("alpha"), "text": "alpha"}, "invalid-reply"),
    ("note.md", DRAFT, '<think>I will say {"description": "x", "text": "alpha"}', "cut-off"),
    ("note.md", DRAFT, '```json\n{"description": "x", "text": "alpha beta', "cut-off"),
    ("note.md", DRAFT, Reply('{"description": "x", "text": "alpha"}', flaw="cut-off"), "cut-off"),
    ("note.md", DRAFT, edit("absent", "alpha"), "edit-does-not-apply"),
    ("note.md", DRAFT, edit("ne", "alpha"), "edit-does-not-apply"),
    ("note.md", DRAFT, whole(" \n"), "empty-text"),
    ("note.md", DRAFT, whole("alpha beta gamma"), "shrunk"),
    ("note.md", DRAFT, edit("Nothing changes for its users.", "alpha [rest of the text unchanged]"), "placeholder"),
    ("note.md", DRAFT, add("alpha\n```sh"), "does-not-parse"),
    ("note.md", DRAFT, add("<think>hm</think> alpha"), "stray-output"),
    ("note.md", "---\ntitle: A\n---\n" + DRAFT, edit("title: A", "title: [alpha"), "does-not-parse"),
    ("note.md", DRAFT.encode() + b"caf\xe9\n", add("alpha \u2192"), "cannot-be-saved"),
    ("a.py", PYTHON, edit("second = 2", "beta = (2"), "does-not-parse"),
    ("a.py", PYTHON, edit("second = 2", "# ... existing code ... beta"), "placeholder"),
    ("a.json", '{"a": 1}', edit("1", "alpha"), "does-not-parse"),
    ("a.yaml", "a: 1\n", edit("1", "alpha: b: c"), "does-not-parse"),
    ("a.toml", "a = 1\n", edit("1", "alpha"), "does-not-parse"),
]


@pytest.mark.parametrize(("name", "draft", "reply", "fault"), BROKEN, ids=[case[3] for case in BROKEN])
def test_a_broken_candidate_is_a_crash_and_the_file_is_untouched(box, name, draft, reply, fault):
    outcome = refine(box, WORDS, writer(reply), draft, name)
    assert box.verdicts() == ["CRASH"]
    assert [key.rpartition("-")[0] for key in outcome.violations] == [fault]
    assert (box.cwd / name).read_bytes() == (draft if isinstance(draft, bytes) else draft.encode())


@pytest.mark.parametrize(("criteria", "options"), [(WORDS, {"allow_shrink": True}), ("- max_words: 5", {})])
def test_halving_is_allowed_when_asked_for(box, criteria, options):
    refine(box, criteria, writer(whole("alpha beta gamma")), **options)
    assert read(box) == "alpha beta gamma\n"


def test_a_plateau_brings_a_rewrite_that_sees_none_of_the_text(box):
    down = Reply("no route", flaw="failed")
    fresh = "# Note\n\nAn alpha of an entirely different text, about as long as the first.\n"
    agent = writer(add("x"), edit("moves to a zebra", ""), down, edit(" next week", ""), whole(fresh), add("y"))
    outcome = refine(box, WORDS, agent)
    assert box.verdicts() == ["REVERT", "CRASH", "ERROR", "KEEP", "KEEP", "REVERT"]
    assert [request.role for request in agent.requests] == ["revise"] * 4 + ["rewrite", "revise"]
    [prompt] = agent.prompts(role="rewrite")
    assert "Added x" in prompt and "alpha" in prompt
    assert "moves" not in prompt and "Nothing changes" not in prompt
    assert "round 5 kept a rewrite" in summary(outcome)


def test_a_text_is_never_scored_twice(box):
    refine(box, "- command: echo >> runs.txt; grep -q alpha {file}", writer(add("x"), add("x"), edit("host", "host")))
    assert box.verdicts() == ["REVERT"] * 3
    assert read(box, "runs.txt") == "\n\n"


def test_an_edit_during_a_round_wins_and_becomes_the_baseline(box):
    mine = DRAFT + "beta, from 2031.\n"

    def meddle(_):
        box.write("note.md", mine)
        return add("alpha")

    outcome = refine(box, WORDS, writer(meddle, add("gamma")))
    assert box.verdicts() == ["SUPERSEDED", "KEEP"]
    assert scores(box)[2] == "2/3 (+1)"
    assert read(box) == mine.replace("Note\n", "Note\ngamma\n")
    assert outcome.result["facts_to_check"] == []


def test_an_edit_that_meets_the_goal_needs_no_writer(box):
    agent = writer(add("alpha"))
    refine(box, WORDS, agent)
    box.write("note.md", DRAFT + "alpha beta gamma\n")
    outcome = ralph.resume(options=Options(agent=agent, max_rounds=5))
    assert (outcome.status, box.verdicts(), len(agent.requests)) == ("done", ["KEEP", "BASELINE"], 1)


def test_the_log_beside_the_file_gets_each_row_once(box):
    box.write("refinement_log.md", b"Mine\r\n")
    agent = writer(add("alpha"), edit("host", "hosts", "a | b\n9 | <i>c</i>"), add("beta"))
    run = refine(box, WORDS, agent, max_rounds=2).run
    for _ in range(2):
        ralph.resume(options=Options(agent=agent, max_rounds=3))
    header = ["Iteration | Score | Delta | Verdict | Description", "--- | --- | --- | --- | ---"]
    assert read(box, "refinement_log.md").split("\r\n") == [
        *["Mine", "", f"## note.md, run {run}, rounds 0 to 2", "", *header],
        "0 | 0/3 | - | START | note.md",
        "1 | 1/3 | +1 | KEEP | Added alpha",
        r"2 | 1/3 | +0 | REVERT | a \| b 9 \| \<i\>c\</i\> (no gain)",
        *["", f"## note.md, run {run}, rounds 3 to 3", "", *header],
        *["3 | 2/3 | +1 | KEEP | Added beta", ""],
    ]


def test_new_facts_are_listed_or_refused(box):
    box.write("facts/a.txt", "We have 1,200 users since May 3.")
    reply = add("alpha: 1200 users since 3 May, 40% more by 2031-02-01, see https://example.com/a.\n1. Go")
    outcome = refine(box, WORDS, agent := writer(reply), sources=["facts"])
    assert outcome.result["facts_to_check"] == ["40%", "2031-02-01", "https://example.com/a"]
    assert "Facts to check" in summary(outcome)
    assert "We have 1,200 users" in agent.prompts()[0]
    refine(box, WORDS, writer(reply, add("alpha: 1200 users")), sources=["facts"], no_new_facts=True)
    assert box.verdicts() == ["CRASH", "KEEP"]


SECTIONS = (
    "---\na: 1\n---\n# Top\n\nIntro.\n\n## Plan\n\nIntro.\n```\n## Not a heading\n```\n### Sub\n\nMore.\n\n## End\nBye."
)


def test_only_the_section_may_change(box):
    body = "Intro, with alpha and beta, and enough other words.\n"
    agent = writer(
        edit("Bye", "alpha"),
        edit("More.", "## alpha"),
        edit("## Plan", "## alpha"),
        edit("Intro.", "alpha"),
        whole(body),
    )
    refine(box, WORDS, agent, SECTIONS, section="plan", plateau=0)
    assert box.verdicts() == ["CRASH", "CRASH", "CRASH", "KEEP", "KEEP"]
    assert read(box) == f"---\na: 1\n---\n# Top\n\nIntro.\n\n## Plan\n\n{body}\n## End\nBye."
    with pytest.raises(UsageError, match=r"no section 'Plon'\. Did you mean `Plan`"):
        refine(box, WORDS, agent, SECTIONS, section="Plon")


def test_lessons_reach_later_runs_on_the_same_checklist_only(box):
    criteria = "- {id: audience, contains: users}\n- contains: alpha"
    for _ in range(2):
        refine(box, criteria, writer(edit("users", "people"), edit("absent", "")))
    refine(box, criteria, same := writer(add("x")))
    refine(box, WORDS, other := writer(add("x")))
    assert "keep losing this criterion" in same.prompts()[0] and "to occur only once" in same.prompts()[0]
    assert "Lessons" not in other.prompts()[0]


def test_a_slow_regex_is_cut_short_and_is_no_score(box):
    refine(box, "- regex: '(?:a|aa)+(?=b)c'", writer(add("a" * 60 + " bc")))
    assert box.verdicts() == ["CRASH"]
    assert "took over 1s" in box.events()[1]["summary"]


def test_several_candidates_are_told_apart_and_the_best_is_kept(box):
    replies = {1: add("alpha"), 2: add("beta gamma"), 3: add("alpha"), 4: edit("absent", "")}
    agent = writer(lambda request: replies[request.slot])
    refine(box, WORDS, agent, candidates=4)
    assert scores(box) == ["0/3", "2/3 (+2)"]
    assert len({request.prompt.partition("of 4,")[2] for request in agent.requests}) == 4
    assert len({request.prompt[: request.shared] for request in agent.requests}) == 1
    committed = box.git("show", "--name-only", "--format=", "HEAD~1", cwd=box.latest)
    assert all(f"rounds/0001/candidate{slot}.md" in committed for slot in (1, 2, 3))
