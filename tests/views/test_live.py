"""Progress: the live view on a terminal, and plain lines elsewhere."""

import re
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.protocol import Usage
from ralph.store.folder import RunFolder
from ralph.store.records import Flight, Limits, Live
from ralph.system.text import printable
from ralph.views.live.frame import Scene, frame
from ralph.views.live.rows import Board, Row
from ralph.views.progress import PlainProgress, waiting_line
from ralph.views.text import table, wrapped
from tests.support.sandbox import wait_for
from tests.views.runs import HOSTILE
from tests.views.terminal import Terminal

QUICK = ("--answers", 1, "--max-rounds", 2)


def held(box, claim="A cause."):
    """An agent that stays in round 2 until the returned file exists."""
    gate = box.root / "gate"
    snippet = f"""
        import time
        if role == "answer": reply["claim"] = {claim!r} + str(round)
        while round == 2 and not os.path.exists("{gate}"): time.sleep(0.02)
    """
    return box.agent(snippet), gate


def test_a_run_and_its_follower_show_the_same_tree_calls_and_limits(box):
    agent, gate = held(box, HOSTILE)
    runner = Terminal(box, "drill", "Why so late?", "--agent", agent, *QUICK, "--time-box", "3h")
    runner.expect("depth 1")
    follower = Terminal(box, "status", "--follow", columns=140, env={"NO_COLOR": "1"})
    for terminal in (runner, follower):
        terminal.expect(
            r"● Why so late\? +human\n ○ =1\+1 </title>.*… +open · conjecture\n\n . question.*\n.*round 2 of 2 .* (2h59m|3h) left"
        )
    gate.touch()
    assert (runner.wait(), follower.wait()) == (3, 0)
    for terminal in (runner, follower):
        assert re.findall(r"^round (\d) +([A-Z]+)", terminal.text, re.M) == [
            ("0", "START"),
            ("1", "DESCEND"),
            ("2", "DESCEND"),
        ]
        assert "limit: reached --max-rounds 2" in terminal.text
        assert not re.search("\x1b\\[2J|\x1b\\]|\x07", terminal.raw)
        assert terminal.raw.rfind("\x1b[?25h") > terminal.raw.rfind("\x1b[?25l")
    assert "\x1b[36m" in runner.raw
    assert not re.search(r"\x1b\[(\d+;)*3\d", follower.raw)


@pytest.mark.parametrize(("flags", "env", "rounds"), [(["--quiet"], {}, 0), ([], {"TERM": "dumb"}, 3)])
def test_quiet_and_dumb_terminals_get_no_redrawing(box, flags, env, rounds):
    terminal = Terminal(box, "drill", "Why?", "--agent", box.agent(), *QUICK, *flags, env=env)
    assert terminal.wait() == 3
    assert "\x1b" not in terminal.raw
    assert len(re.findall(r"^round \d:", terminal.text, re.M)) == rounds


def test_ctrl_c_ends_the_follower_and_not_the_run(box):
    agent, gate = held(box)
    process = box.start("drill", "Why?", "--agent", agent, *QUICK)
    wait_for(lambda: box.calls(round=2))
    follower = Terminal(box, "status", "--follow")
    follower.expect("round 2 of 2")
    follower.process.send_signal(signal.SIGINT)
    assert follower.wait() == 130
    assert "The run continues" in follower.text
    gate.touch()
    box.finish(process, 3)


def test_a_run_outlives_its_terminal(box):
    agent, gate = held(box)
    terminal = Terminal(box, "drill", "Why?", "--agent", agent, *QUICK)
    terminal.expect("round 2 of 2")
    terminal.hang_up()
    gate.touch()
    terminal.wait()
    assert RunFolder(box.latest).outcome().status == "limit"


def test_off_a_terminal_lines_are_plain_and_rich_is_not_imported(box):
    agent, gate = held(box)
    process = box.start("drill", "Why?", "--agent", agent, *QUICK, env={"PYTHONPROFILEIMPORTTIME": "1"})
    wait_for(lambda: box.calls(round=2))
    wait_for(lambda: re.fullmatch(r"round 2, waiting for question\S* \(\d+s\)", waiting_line(RunFolder(box.latest))))
    gate.touch()
    err = box.finish(process, 3).err
    assert "round 2: DESCEND A cause.2\n" in err
    assert "ralph.views.progress" in err
    assert not re.search(r"\| +rich\b|\x1b", err)


def test_a_chatty_agent_does_not_flood_the_log(capsys):
    progress = PlainProgress()
    for step in range(5000):
        progress.activity("work", f"step {step}")
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "  step 0"
    assert len(lines) < 20


def scene(rows=(), flights=(), **limits):
    live = Live(pid=1, family="", round=3, elapsed=60, calls=9, usage=Usage(900, 100, 1.25), flights=list(flights))
    return Scene("drill", Board("so far", rows), Limits(max_rounds=12, time_box=600, **limits), live, now=1000)


def test_a_frame_counts_down_waits_and_shows_what_is_left():
    wait = Flight(name="select", since=990, activity="rate limit", waiting_until=1089.5)
    busy = [Flight(name=f"answer-{slot}", since=995) for slot in range(30)]
    shown = "\n".join(map(str, frame(scene([], [*busy, wait], max_cost=5, max_tokens=4000), 60, 24)))
    for part in (
        "trying again in 1m30s: rate limit",
        "and 28 more",
        "round 3 of 12",
        "9m left",
        "$3.75 left",
        "3,000 tokens left",
    ):
        assert part in shown


@given(st.integers(1, 200), st.integers(1, 60), st.integers(0, 99), st.text() | st.just(HOSTILE) | st.just("原因" * 99))
def test_a_frame_fits_any_window_and_keeps_the_current_row(width, height, current, text):
    rows = [Row("*" if index == current else "o", text, tag=text, current=index == current) for index in range(100)]
    lines = frame(scene(rows, [Flight(name=text, since=0, activity=text)], max_cost=2), width, height)
    assert len(lines) <= max(height - 1, 1)
    assert all(line.cell_len <= width and line.plain == printable(line.plain) for line in lines)
    assert not any("\n" in line.plain or "\t" in line.plain for line in lines)
    if width >= 40 and height >= 14:
        assert sum(line.plain.startswith(" * ") for line in lines) == 1


def test_a_summary_wraps_between_words_inside_its_tree_lines():
    assert wrapped("top\n│ ├ one two three four five six\n\nend", 20).split("\n") == [
        "top",
        "│ ├ one two three",
        "│ │   four five six",
        "",
        "end",
    ]


def test_wide_letters_wrap_by_their_columns_and_markup_stays_text():
    assert wrapped("├ 原因原因原因原因\n[b]one :smile: two", 12).split("\n") == [
        "├ 原因原因",
        "│   原因原因",
        "[b]one",
        "  :smile:",
        "  two",
    ]


def test_a_table_aligns_wide_letters_and_neither_cuts_nor_interprets_text():
    long = "[red]word[/] :smile: " * 20
    assert table(("A", "B"), [("原因", long), ("e\u0301", 1)]).split("\n") == [
        "A     B",
        f"原因  {long.strip()}",
        "e\u0301     1",
    ]
