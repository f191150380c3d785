"""What the writer sees and may do: output, earlier attempts, notes, looks and loose edits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph import UsageError
from ralph.loops.refine.writing.loose_edits import loose_places
from ralph.system.replacements import Replacement, replaced
from tests.refine.helpers import DRAFT, VALUE, WORDS, Fake, add, edit, metric, read, refine, summary, whole, writer

PROFILED = 'echo "profile of $(tail -n 1 note.md | tr -dc 0-9)"; seq 100000; cat note.md; ! grep -q 13 note.md'


def test_it_sees_the_output_of_the_kept_version_and_of_the_last_attempt(box):
    agent = writer(edit("10", "11"), edit("10", "13"), edit("10", "9"), add("x"))
    refine(box, metric(PROFILED), agent, VALUE, plateau=0)
    seen = [[n for n in (9, 10, 11, 13) if f"\nprofile of {n}\n" in prompt] for prompt in agent.prompts()]
    assert seen == [[10], [10, 11], [10, 13], [9]]
    assert max(map(len, agent.prompts())) < 22_000
    assert "Round 1, REVERT: Edited [11 (+1), worse; no gain]" in agent.prompts()[3]
    assert "Round 3, KEEP: Edited [9 (-1)]" in agent.prompts()[3]


def test_it_may_find_no_change_worth_making(box):
    outcome = refine(box, metric(), writer({"description": "Nothing is left", "edits": []}), VALUE)
    assert (box.events()[1]["summary"], outcome.calls) == ("Nothing is left (it changes nothing)", 1)


@pytest.mark.parametrize(("name", "is_flagged"), [("prompt.md", True), ("weights.py", False)])
def test_a_tuned_number_in_code_is_no_fact_to_check(box, name, is_flagged):
    outcome = refine(box, metric("cat {file}"), writer(edit("10", "2.5")), "loss: 10\n", name)
    assert ("Facts to check" in summary(outcome)) == is_flagged


def test_show_output_false_also_hides_that_of_a_failure(box):
    agent = writer(edit("10", "13"), edit("10", "n/a"), add("x"))
    refine(box, metric(PROFILED, show_output="false"), agent, VALUE)
    assert box.verdicts()[:2] == ["CRASH", "CRASH"]
    assert not any(word in prompt for prompt in agent.prompts() for word in ("profile of 1", "99999"))


def test_a_rewrite_gets_the_output_and_the_notes_without_the_text(box):
    notes = "Try a table.", "Nothing changes for its users is weak."
    agent = writer(*(add(f"x{n}") | {"notes": note} for n, note in enumerate(notes)), whole(DRAFT))
    refine(box, metric("echo $((6 * 7)) misses; cat note.md; echo loss: 1"), agent, plateau=2)
    [prompt] = agent.prompts(role="rewrite")
    assert "42 misses" in prompt and "Try a table." in prompt
    assert "new host" not in prompt and "Nothing changes" not in prompt


@pytest.mark.parametrize("notes", ["A dead end.", ["A dead end."], {"dead_ends": ["A dead end."], "count": 1}])
def test_notes_outlast_a_crash_and_a_keep(box, notes):
    agent = writer(edit("absent", "") | {"notes": notes}, add("alpha") | {"notes": "An idea."}, add("x"))
    refine(box, WORDS, agent)
    assert "Round 1: A dead end.\n- Round 2: An idea." in agent.prompts(round=3)[0]


def test_the_prompt_stays_bounded_and_old_keeps_outlast_old_reverts(box):
    def reply(request):
        return add("alpha" if request.round == 1 else f"filler{request.round:02}") | {
            "notes": f"{request.round} " * 400
        }

    agent = Fake("writer", reply)
    refine(box, WORDS, agent, plateau=0, max_rounds=60)
    before, last = agent.prompts(round=55)[0], agent.prompts(round=60)[0]
    assert len(last) == len(before) < 13_000
    assert "Round 1, KEEP: Added alpha" in last and "Too old to list: 19 REVERT.\n" in last


def test_it_looks_through_the_project_and_what_it_saw_is_no_new_fact(box):
    box.write("src/limits.py", "MOST_USERS = 1200\n")
    criteria = WORDS + "- {contains: unspoken, hidden: true}\n"
    looks = [{"tool": "read", "path": path} for path in ("src/limits.py", "criteria.yaml", "note.md")]
    agent = writer(
        lambda request: add("alpha for 1200 users") if "<look>" in request.prompt else {"look": looks}, add("beta")
    )
    outcome = refine(box, criteria, agent, context=["."], no_new_facts=True)
    first, second, third = agent.prompts()
    assert "limits.py" in first and "MOST_USERS" not in first
    assert "MOST_USERS = 1200" in second and "MOST_USERS = 1200" in third
    assert "unspoken" not in second and second.count("new host") == 1
    assert (box.verdicts(), outcome.result["facts_to_check"]) == (["KEEP", "KEEP"], [])


def test_a_context_that_is_not_there_is_refused(box):
    with pytest.raises(UsageError, match="Cannot read --context nowhere"):
        refine(box, WORDS, writer(), context=["nowhere"])


FRAME = "# Note\n\n{}\n\nThe end.\n"
EDITS = [
    ("It’s a small limit.", "It's a small limit.", "It's a small limit, alpha.", "It’s a small limit, alpha."),
    ("Say “no” — twice…", 'Say "no" - twice...', 'Say "alpha" - twice...', "Say “alpha” — twice…"),
    ("It's plain.", "It’s plain", "It’s alpha", "It's alpha."),
    ("A line that\nwraps here.", "that wraps here", "that wraps alpha", "A line that\nwraps alpha."),
    ("At 5\u00a0MB, stop.", "5 MB, stop", "5 MB, alpha", "At 5\u00a0MB, alpha."),
    ("A **very** big cap.", "A very big cap.", "A very alpha cap.", "A **very** alpha cap."),
    ("A **very** big cap.", "A very big cap.", "alpha", "alpha"),
    ("Cafe\u0301 menu.", "Café menu", "Café alpha", "Cafe\u0301 alpha."),
    ("  - It’s so.\n  - Next.", "  - It's so.\n", "", None),
    ("Wait.….now", "Wait.....now", "Then ..now", "Then ..now"),
    ("这是第一行\n这是第二行", "第一行这是第二行", "第一行这是第三行", "这是第一行\n这是第三行"),
    ("- A long item\n  that wraps.", "item that wraps", "item that alpha", "- A long item\n  that alpha."),
    ("It’s so. It's so.", "It's so.", "alpha", "It’s so. alpha"),
]


@pytest.mark.parametrize(("text", "old", "new", "expected"), EDITS)
def test_an_edit_is_forgiven_its_typography_and_the_text_keeps_its_own(box, text, old, new, expected):
    refine(box, "- contains: absent", writer(edit(old, new)), FRAME.format(text), allow_shrink=True)
    assert (box.latest / "rounds/0001/candidate1.md").read_text() == FRAME.format(expected or "  - Next.")


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("It’s so. It‘s so.", "It's so.", "alpha"),
        ("It’s 1500 ms.", "It's 15", "alpha"),
        ("It’s one. Two. Three.", "It's one...", "alpha"),
        ("A **big** cap.", "big cap", "alpha"),
        ("s:\n  a: 1\n  b: 2", "a: 1\nb: 2", "a: 1\nb: 2\nalpha: 3"),
        ("first line\nsecond line", "line\\nsecond", "line\\nalpha\\nsecond"),
        ('x = "one\\ntwo"', "one\ntwo", "one\nalpha"),
        ("- one", "—", "alpha"),
    ],
)
def test_a_loose_edit_that_could_go_wrong_is_a_crash(box, text, old, new):
    refine(box, WORDS, writer(edit(old, new)), FRAME.format(text))
    assert box.verdicts() == ["CRASH"]


def test_all_replaces_every_occurrence_in_any_typography(box):
    edits = [{"old": "user's", "new": "alpha's", "all": True}, {"old": "end", "new": "beta"}]
    draft = FRAME.format("The user's file, the user’s log, the user's key.")
    refine(box, WORDS, writer({"description": "Renamed", "edits": edits}), draft)
    assert read(box) == draft.replace("user", "alpha").replace("end", "beta")


@pytest.mark.parametrize(("old", "new"), [("—", ","), (" — ", ", "), ("’", "'"), ("a — b", "a, b")])
def test_all_leaves_the_plain_look_alikes_of_a_mark_alone(box, old, new):
    draft = FRAME.format('It’s a — b, a - b.\n\n- one\n- `--force`, {"a": 1}')
    edits = [{"old": old, "new": new, "all": True}]
    refine(box, WORDS, writer({"description": "Plainer", "edits": edits}), draft)
    assert (box.latest / "rounds/0001/candidate1.md").read_text() == draft.replace(old, new)


def test_a_gain_under_min_delta_is_called_that(box):
    refine(box, metric(min_delta=5), agent := writer(edit("10", "8.5"), add("x")), VALUE)
    assert "less than the `min_delta` of 5" in agent.prompts(round=2)[0]


PIECES = st.lists(st.sampled_from(["a", "bb", " ", "\n", "’", "'", "—", "-", "**", "`", ".", "é"]), max_size=12)


@given(PIECES.map("".join), st.booleans())
def test_an_edit_that_changes_nothing_leaves_the_text_as_it_is(text, everywhere):
    old = " ".join(text.translate(str.maketrans("’—", "'-", "*`")).split())
    if old and len(places := loose_places(text, same := Replacement(old, old, everywhere))) == 1:
        assert replaced(text, [same], lambda *_: places) == text
