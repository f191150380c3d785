"""Properties of the decision and of whole runs, and the bars on noise."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import noise
from ralph.loops.refine.criteria.model import Checklist, Criterion
from ralph.loops.refine.scoring.decision import decide, may_win
from ralph.loops.refine.scoring.scores import Scorecard, measured
from tests.refine.helpers import DRAFT, WORDS, read, refine, whole, writer

FLAGS = st.lists(st.booleans(), min_size=4, max_size=4)
CARDS = st.builds(
    lambda size, flags: Scorecard(size, dict(zip("abcd", map(measured, flags), strict=True))), st.integers(1, 3), FLAGS
)
CHECKLISTS = FLAGS.map(
    lambda flags: Checklist(
        criteria=tuple(Criterion(name, "?", required=f) for name, f in zip("abcd", flags, strict=True))
    )
)


@settings(max_examples=150)
@given(CHECKLISTS, CARDS, CARDS, st.sets(st.sampled_from("abcd")))
def test_a_keep_never_lowers_the_score_and_is_never_skipped(checklist, old, new, unscored):
    lost = [c for c in checklist.criteria if old.passes(c) and not new.passes(c)]
    gain = new.points(checklist) - old.points(checklist)
    keeps = decide(checklist, old, new).verdict == "KEEP"
    assert keeps == (
        not any(c.required for c in lost) and (gain > 0 or (gain == 0 and not lost and new.size < old.size))
    )
    partial = Scorecard(new.size, {name: mark for name, mark in new.marks.items() if name not in unscored})
    assert may_win(checklist, old, partial) or not keeps
    assert decide(checklist, old, partial).verdict != "KEEP" or not unscored


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.sets(st.sampled_from(["alpha", "beta", "[unchanged]", "x"])), st.booleans()),
        min_size=1,
        max_size=5,
    )
)
def test_the_file_ends_as_the_original_an_edit_or_a_kept_version(box, rounds):
    texts = [f"{DRAFT}With {' '.join(sorted(words))}.\n" for words, _ in rounds]

    def reply(request):
        if rounds[request.round - 1][1]:
            box.write("note.md", f"{DRAFT}Mine, in round {request.round}.\n")
        return whole(texts[request.round - 1])

    refine(box, WORDS + "- command: grep -q alpha note.md", writer(*[reply] * len(rounds)))
    expected = DRAFT
    for number, verdict in enumerate(box.verdicts(), 1):
        assert (verdict == "SUPERSEDED") == rounds[number - 1][1]
        expected = {"KEEP": texts[number - 1], "SUPERSEDED": f"{DRAFT}Mine, in round {number}.\n"}.get(
            verdict, expected
        )
    assert read(box) == expected


BARS = [(0, 0, 0.02), (1, 0.84, 1), (2, 0, 0.06), (3, 0.92, 1), (4, 0, 0.06), (5, 0.92, 1), (6, 0, 0.07)]


@pytest.mark.parametrize(("case", "least", "most"), BARS)
def test_noise_is_seldom_kept_and_real_gains_mostly_are(case, least, most):
    """A small sample, so the bounds are a little wider than those that the benchmark shows."""
    assert least <= noise.rate(noise.with_ralph, noise.CASES[case], 1, 200)[0] <= most


@pytest.mark.parametrize("case", [1, 3, 5])
def test_a_real_gain_is_found_among_eight_candidates(case):
    assert noise.rate(noise.with_ralph, noise.CASES[case], 8, 200)[0] >= 0.84


def test_a_steady_judge_is_asked_little():
    assert noise.steady_judge_calls() == 31
