"""The figure in a metric's output: units, patterns, and the manual's recipes."""

import json
import math
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ralph import RalphError, UsageError
from ralph.loops.refine.criteria.file import parse_criteria
from ralph.loops.refine.criteria.readings import read_figure, read_without_unit
from ralph.loops.refine.criteria.units import convert
from tests.refine.helpers import edit, read, refine, scores, summary, whole, writer
from tests.support.sandbox import CHECKOUT

PLAIN = [
    ("METRIC loss=1\nMETRIC time=3 loss=0.5\nval_loss: 9\n", "loss", 0.5),
    ("loss:   2.5e-3\r\nstep 9, loss: 7\n", "loss", 0.0025),
    ('{"loss": -4, "n": 1}', "loss", -4),
    ('{"loss": "4"}', "loss", 4),
    ("\x1b[32mms: 1,234.5ms\x1b[0m", "ms", 1234.5),
    ("took 12.5s on x86_64 at p95.", None, 12.5),
    ("3\n\u22124\n", None, -4),
    ("loss: 1\nloss: nan", "loss", None),
    ("loss: 1\nloss:\n5", "loss", None),
    ("val_loss: 1", "loss", None),
    ("loss: 0,95", "loss", None),
    ("time: 1:30", "time", None),
    ("size: 3x4", "size", None),
    ("1 then inf", None, None),
    ("1e999", None, None),
    ("", None, None),
]


@pytest.mark.parametrize("reader", [read_without_unit, lambda *args: read_figure(*args).value])
@pytest.mark.parametrize(("output", "name", "value"), PLAIN)
def test_the_metric_is_read_or_refused(reader, output, name, value):
    if value is None:
        with pytest.raises(RalphError):
            reader(output, name)
    else:
        assert reader(output, name) == value


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["METRIC x={}", "x: {}"]))
def test_any_printed_float_is_read_back(value, form):
    for how in (("x",), (None,), (None, r"x.\s?(\S+)")):
        assert read_figure(form.format(value), *how).value == value


@given(
    st.text("x:= \n-+.,_e019naifmsh/'") | st.text(),
    st.sampled_from([(None,), ("x",), ("(",), (None, "x(.*)"), (None, r"(\d)?(?P<unit>\w)?"), (None, ",(.*),")]),
)
def test_any_output_gives_a_finite_value_or_a_ralph_error(output, how):
    try:
        assert math.isfinite(read_figure(output, *how).value)
    except RalphError as error:
        assert "metric" in str(error)


@pytest.mark.parametrize("name", ["x", None])
@pytest.mark.parametrize(
    ("first", "then", "value"),
    [
        ("307.0 ms", "1.106 s", 1106),
        ("307ms", "1.1s ± big", 1100),
        ("2 ms", "900 µs", 0.9),
        ("2 μs", "900ns", 0.9),
        ("2 us", "1,500 ns", 1.5),
        ("50 s", "1.5 min", 90),
        ("50 seconds", "1 second", 1),
        ("50 minutes", "2h", 120),
        ("59.1s", "1m2.5s", 62.5),
        ("0m0,103s", "1min 2s", 62),
        ("1 h", "1h30m", 1.5),
        ("1 s", "1h2m3s", 3723),
        ("0:01.23elapsed", "1:02:03elapsed", 3723),
        ("900 ms", "\x1b[1;32m1.2\x1b[0m \x1b[32ms\x1b[0m", 1200),
        ("900 ns/op", "1.2 µs/op", 1200),
        ("900 B", "1.1 kB", 1100),
        ("900 KiB", "1 MiB", 1024),
        ("900 bytes", "1\u202f200 kb", 1_200_000),
        ("900 MB/s", "1.1 GB/s", 1100),
        ("1 MB/s", "80 Mbps", 10),
        ("900 ops/s", "1.2 Kops/s", 1200),
        ("90 req/min", "2 req/s", 120),
        ("900K", "1.1M", 1100),
        ("900 MHz", "1.1 GHz", 1100),
        ("307 MS: done", "1.1 Seconds: done", 1100),
        ("307 (ms)", "1.1 [s]", 1100),
        ("3 errors", "1 error", 1),
        ("3", "2 (best so far)", 2),
        ("3 passed", "2 in all", 2),
        ("3", "2 must-fix", 2),
        ("3 ms", "2 ms per loop", 2),
        ("3 ms", "2", None),
        ("3", "2 s", None),
        ("3 ms", "2 MB", None),
        ("3 ms", "2 fortnights", None),
        ("3 MB", "2 MB/s", None),
        ("3 it/s", "2 s/it", None),
        ("90%", "0.95", None),
        ("900", "1.1k", None),
    ],
)
def test_a_reading_is_converted_to_the_first_unit_or_refused(name, first, then, value):
    unit, reading = read_figure(f"x: {first}", name).unit, read_figure(f"x: {then}\n", name)
    if value is None:
        with pytest.raises(RalphError, match="cannot be converted"):
            convert(reading.value, reading.unit, unit)
    else:
        assert convert(reading.value, reading.unit, unit) == value


def test_the_next_label_is_no_unit():
    assert read_figure("loss: 0.5 min: 0.2", "loss").unit == ""


@pytest.mark.parametrize(
    ("pattern", "output", "value", "unit"),
    [
        (r"mean ([\d.]+)", "mean 1 s\nmean 2.5 ms, 5 runs", 2.5, "ms"),
        (r"([\d.]+) ms", "1,106.5 ms", 1106.5, "ms"),
        (r"mean (\d+)", "mean 1.5 s", 1.5, "s"),
        (r"p95 .*", "p95 12 ms of 40", 12, "ms"),
        (r"^a,(\d+),", "a,1,234,5", 1, ""),
        (r",(\d+)$", "a,1,234", 234, ""),
        (r"x(\d+)", "x12", 12, ""),
        (r"(\d+)m", "real 1m2.5s", 62.5, "s"),
        (r"a=(\d+)|b=(\d+)", "b=7", 7, ""),
        (r"(mean|avg) (?P<value>\d+)", "avg 7", 7, ""),
        (r"in (?P<unit>\w+): (\d+)", "in us: 7", 7, "us"),
    ],
)
def test_a_pattern_picks_a_whole_number_with_its_unit(pattern, output, value, unit):
    reading = read_figure(output, None, pattern)
    assert (reading.value, reading.unit, reading.guessed) == (value, unit, False)


def metric(**fields):
    return json.dumps({"metric": {"command": "cat note.md", "direction": "lower", "repeats": 1, **fields}})


def test_scores_stay_in_the_first_unit_and_the_goal_may_have_its_own(box):
    texts = ["1.106 s", "12 MB", "5", "0.3 s", "0.25 s", "90000 µs"]
    agent = writer(*(whole(f"time: {text}\n") for text in texts))
    outcome = refine(box, metric(name="time", goal="0.1 s", min_delta="0.01s"), agent, "time: 307 ms\n", plateau=0)
    assert box.verdicts() == ["REVERT", "CRASH", "CRASH", "REVERT", "KEEP", "KEEP"]
    assert scores(box) == ["307", "1106 (+799)", None, None, "300 (-7)", "250 (-57)", "90 (-160)"]
    assert "12 MB cannot be converted to ms" in box.events()[2]["summary"]
    assert outcome.result["removed"] == []
    assert outcome.reason == "the file meets the goal"
    assert "307 ms → 90 ms" in summary(outcome) and "0.1 s" in summary(outcome)
    assert "The best so far is 307 ms." in agent.prompts()[0]


def test_a_goal_in_another_kind_of_unit_ends_the_run_before_any_call(box):
    outcome = refine(box, metric(goal="1 MB"), writer(), "307 ms\n")
    assert (outcome.status, outcome.calls) == ("failed", 0)
    assert "1 MB cannot be converted to ms" in outcome.reason


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({}, False),
        ({"name": "time"}, True),
        ({"pattern": "time: (.*)"}, True),
        ({"command": "head -n 1 note.md"}, True),
    ],
)
def test_only_the_last_number_of_a_longer_output_keeps_no_ties(box, caplog, fields, kept):
    outcome = refine(box, metric(**fields), writer(edit("really ", "")), "time: 9 ms\nIt really took 5 runs\n")
    assert box.verdicts() == ["KEEP" if kept else "REVERT"]
    assert box.events()[0]["summary"].endswith("first measurement: time: 9 ms" if kept else "It really took 5 runs")
    assert ("only the last number" in summary(outcome)) == ("only the last number" in caplog.text) == (not kept)


def test_score_only_shows_the_line(box):
    box.write("note.md", "mean 9 ms\n5 runs\n")
    said = box.ralph("refine", "note.md", "--criteria", box.write("c.yaml", metric()), "--score-only", code=3).out
    assert "Read from: 5 runs\nThe score is only the last number" in said


def test_a_pattern_that_is_slow_or_finds_nothing_is_a_crash(box):
    agent = writer(whole("a" * 60 + " bc 1\n"), whole("nothing at all\n"))
    refine(box, metric(pattern=r"(?:(?:a|aa)+(?=b)c|took) (\d+)"), agent, "took 5\n")
    assert (box.verdicts(), read(box)) == (["CRASH", "CRASH"], "took 5\n")
    assert "took over 1s" in box.events()[1]["summary"]
    assert "nothing that matches" in box.events()[2]["summary"]


@pytest.mark.parametrize(
    ("fields", "problem"), [({"pattern": "("}, "not a valid regular"), ({"goal": "5 apples"}, "one with a unit")]
)
def test_a_bad_pattern_or_goal_is_refused_with_its_line(fields, problem):
    with pytest.raises(UsageError, match=f"line 1.*{problem}"):
        parse_criteria(metric(**fields), "c.json")


def test_criteria_without_a_pattern_keep_the_scope_of_their_lessons():
    text = "metric: {command: x, name: ms, direction: lower%s}\ncriteria: [{contains: a}]"
    assert parse_criteria(text % "", "c.yaml")[0].fingerprint == "38ca68d8"
    assert parse_criteria(text % ", pattern: x", "c.yaml")[0].fingerprint != "38ca68d8"


RECIPES = re.findall(r"```yaml\n# ([\w-]+)(.*?)```", (CHECKOUT / "docs/criteria.md").read_text(), re.S)
OUTPUT = Path(__file__).with_name("benchmark_output")
"""What each tool printed for a job that sleeps, a slower one and a faster one."""
FIGURES = {
    "hyperfine": ["304.3", "1104", "55.6"],
    "pytest-benchmark": ["4.1432", "1001.2", "0.384759"],
    "go": ["9941843", "1100154063", "1386857"],
    "criterion": ["3.2848", "12.719", "0.4138"],
    "time": ["1.227", "61.014", "0.323"],
}


@pytest.mark.parametrize("tool", FIGURES)
def test_the_recipes_of_the_manual_read_real_output(box, tool):
    recipe = yaml.safe_load("#" + dict(RECIPES)[tool])["metric"]
    original, *others = ((OUTPUT / f"{tool}-{name}.txt").read_text() for name in ("original", "slower", "faster"))
    refine(box, metric(**recipe | {"command": "cat note.md"}), writer(*map(whole, others)), original)
    assert box.verdicts() == ["REVERT", "KEEP"]
    assert [score.split()[0] for score in scores(box)] == FIGURES[tool]
