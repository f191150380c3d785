"""Properties of the decision and of whole runs, and the bars on noise."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import noise
from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric
from ralph.loops.refine.scoring.decision import decide, may_win
from ralph.loops.refine.scoring.noise import is_gain, tail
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


READINGS = st.lists(st.floats(-1e300, 1e300), min_size=3, max_size=3).map(tuple)


@given(READINGS, READINGS, st.sampled_from(["lower", "higher"]))
def test_a_metric_is_never_kept_for_a_worse_value(before, after, direction):
    metric = Metric(command="x", direction=direction)
    old, new = Scorecard(2).read_as(before), Scorecard(1).read_as(after)
    assert decide(Checklist(metric=metric), old, new).verdict != "KEEP" or metric.gain(old.value, new.value) >= 0


def test_the_t_distribution_matches_its_tables_and_rounding_is_no_evidence():
    assert (tail(2.920, 2), tail(8.610, 4), tail(2.921, 16)) == pytest.approx((0.05, 0.0005, 0.005), rel=0.01)
    assert not is_gain(Metric(command="x", direction="lower"), [0.12] * 3, [0.11] * 3)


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


@pytest.mark.parametrize(("case", "least", "most"), [(0, 0, 0.02), (1, 0.84, 1), (2, 0, 0.06), (3, 0.92, 1)])
def test_noise_is_seldom_kept_and_real_gains_mostly_are(case, least, most):
    """A small sample, so the bounds are a little wider than those that the benchmark shows."""
    assert least <= noise.rate(noise.with_ralph, noise.CASES[case], 1, 200)[0] <= most
