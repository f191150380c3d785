"""Noisy metrics: pairs of readings, what they cost, and the headline."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.loops.refine.criteria.model import Metric
from ralph.loops.refine.scoring import pairs
from ralph.loops.refine.scoring.pairs import Pairs, t_tail
from tests.refine.helpers import VALUE, add, edit, metric, read, refine, summary, writer

LOWER = Metric(command="x", direction="lower")


def timed(box, factor):
    """The text's figure times `factor`, a shell expression of `v`, that figure, and `n`, the number of its reading."""
    box.write(
        "bench.sh",
        'v=$(sed -n "s/^loss: //p" note.md); echo $v >> order; n=$(grep -cx $v order)\n'
        f'echo "loss: $((v * ({factor})))"\n',
    )
    return "sh bench.sh"


def test_t_matches_its_tables():
    found = [t_tail(*pair) for pair in ((6.314, 1), (2.920, 2), (4.541, 3), (8.610, 4), (3.499, 7), (2.921, 16))]
    assert found == pytest.approx([0.05, 0.05, 0.01, 0.0005, 0.005, 0.005], rel=0.01)


def test_rounding_is_no_evidence():
    assert Pairs(LOWER, [0.12] * 3, [0.11] * 3).standing(left=6) is None


def test_nine_wins_of_nine_are_a_gain_even_when_no_more_can_be_read():
    old = [100, 180, 95, 240, 101, 130, 99, 300, 104]
    assert Pairs(LOWER, old, [value - 1 for value in old]).standing(left=0) == "better"


READINGS = st.lists(st.tuples(st.floats(-1e300, 1e300), st.floats(-1e300, 1e300)), min_size=1, max_size=20)


@given(READINGS, st.integers(0, 30))
def test_a_gain_has_won_most_pairs_and_one_pair_settles_nothing(readings, left):
    found = Pairs(LOWER, *zip(*readings, strict=True))
    assert found.standing(left) != "better" or found.wins > found.losses
    assert found.standing(0) is not None
    assert Pairs(LOWER, found.old[:1], found.new[:1]).standing(left + 1) is None
    interval = found.interval()
    assert interval.low <= interval.middle <= interval.high
    assert (interval.confidence >= 0.95) == (len(readings) >= 6)


def test_a_large_steady_gain_takes_few_pairs_in_alternating_order(box):
    refine(box, metric(timed(box, "1000 + n % 3")), writer(edit("10", "5")), VALUE)
    assert box.verdicts() == ["KEEP"]
    assert read(box, "order").split()[:9] == ["10", "10", "10", "10", "5", "5", "10", "10", "5"]
    assert len(list(box.latest.glob("rounds/0001/metric-candidate1-*"))) <= 4


@pytest.mark.parametrize("noise", ["n % 3", "0"], ids=["noisy", "steady so far"])
@pytest.mark.parametrize("slow", [1, 2, 5])
def test_one_slow_reading_does_not_bury_a_gain(box, noise, slow):
    factor = f"v == 5 && n == {slow} ? 900 : 100 + {noise}"
    refine(box, metric(timed(box, factor)), writer(edit("10", "5")), VALUE)
    assert box.verdicts() == ["KEEP"]


def test_one_lucky_reading_is_not_kept_and_the_final_figure_is_fresh(box):
    command = timed(box, "v == 11 && n == 1 ? 1 : 100 + n")
    outcome = refine(box, metric(command), writer(edit("10", "11")), VALUE)
    assert (box.verdicts(), read(box)) == (["REVERT"], VALUE)
    assert outcome.result["score"] == 10 * (100 + read(box, "order").split().count("10") - 1)


def test_the_writer_hears_what_was_worse_and_what_was_level(box):
    agent = writer(edit("10", "20"), add("same"), add("last"))
    refine(box, metric(timed(box, "100 + n % 2")), agent, "# Note\n" + VALUE)
    lines = [line for line in agent.prompts(round=3)[0].splitlines() if line.startswith("- Round")]
    assert [", worse;" in lines[0], ", level;" in lines[1]] == [True, True]


def test_costly_readings_stop_early_and_an_undecided_text_is_measured_further(box, monkeypatch):
    monkeypatch.setattr(pairs, "CHEAP_SECONDS", 0)
    agent = writer(edit("10", "5"), edit("10", "5"))
    refine(box, metric(timed(box, "v == 5 && n == 2 ? 900 : 100 + n % 3")), agent, VALUE)
    assert box.verdicts() == ["REVERT", "KEEP"]
    assert "won 8 of 9 pairs" in box.events()[1]["summary"]
    assert "undecided" in agent.prompts(round=2)[0] and "+loss: 5" in agent.prompts(round=2)[0]
    assert len(list(box.latest.glob("rounds/0002/metric-candidate1-*"))) < 9


def test_the_headline_compares_both_versions_at_the_same_time(box):
    command = timed(box, "(v == 10 && n <= 3 ? 300 : 100) + n % 3")  # the machine was busy when the run began
    outcome = refine(box, metric(command), writer(edit("10", "5")), VALUE)
    assert (outcome.result["start_score"], outcome.result["score"]) == (1010, 505)
    for text in (summary(outcome), box.ralph("report", "--format", "md").out.replace("\\", "")):
        assert "1010 → 505" in text and "-50% (96% interval -5" in text and "15 pairs" in text


def test_the_best_of_several_noisy_candidates_survives_a_slow_reading(box):
    log = box.root / "order"
    box.write("bench.sh", read(box, timed(box, "v == 5 && n == 1 ? 900 : 100 + n % 3")[3:]).replace("order", str(log)))
    agent = writer(lambda request: edit("10", ["9", "5", "8", "12"][request.slot - 1]))
    refine(box, metric("sh bench.sh"), agent, VALUE, candidates=4)
    assert read(box) == VALUE.replace("10", "5")
