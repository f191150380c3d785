"""The look `patterns`: the kinds of line in a log, and the shifts in a table."""

import json
import random
import re
import string
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pytest

from ralph.looks import Look
from ralph.search.files import list_context
from ralph.search.index import ContextIndex
from ralph.search.line_kinds import kind_of
from ralph.search.patterns import patterns
from ralph.search.shifts import find_shifts
from tests.drill.players import Player

TRACE = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n{}\n'


def at(minute):
    return (datetime(2026, 3, 1) + timedelta(minutes=minute)).isoformat() + "Z"


def look(box, content, query=None, budget=8000):
    box.write("data", content.encode() if isinstance(content, str) else content)
    with closing(ContextIndex(list_context(["data"], box.cwd), box.cwd, lambda: None)) as index:
        seen = patterns(index, "data", Look("patterns", "data", query), budget)
    assert len((seen.note + "".join(p.path + p.text for p in seen.passages)).encode()) <= budget
    assert [(p.path, p.line) for p in seen.passages] in ([], [("patterns:data", 1)])
    return "".join(passage.text for passage in seen.passages), seen.note


def kinds(text):
    """The count, first line and last line of each."""
    found = re.findall(r"^([\d,]+)x, (?:first )?line (\d+)(?:.*last line (\d+))?", text, re.M)
    return [(int(number.replace(",", "")), int(first), int(last or first)) for number, first, last in found]


def shifts(text):
    return re.findall(r"^(\S*) ?\(?line (\d+)\)?: (.*?) (steps \w+|ramps \w+|spikes|dips|has its \w+)", text, re.M)


def test_a_drill_sees_the_patterns_that_it_asks_for(box):
    box.write("app.log", "".join(f"{at(n)} {'INFO ok' if n < 90 else 'ERROR pool empty'} {n}\n" for n in range(100)))
    replies = iter([{"look": [{"tool": "patterns", "path": "app.log"}]}, {"question": "Why empty?"}])
    player = Player(question=lambda _: next(replies))
    player.drill(context=["app.log"])
    summary = f"10x, first line 91 ({at(90)}), last line 100 ({at(99)})"
    assert [summary in prompt for prompt in player.prompts("question")] == [False, True]


@pytest.mark.parametrize(
    ("form", "one", "other", "is_same"),
    [
        ("{} INFO ready", "2026-01-02T03:04:05.678Z", "2027-11-12T13:14:15.001Z", True),
        ("{} web sshd[12]: ready", "Jan  2 03:04:05", "Feb 12 13:14:15", True),
        ("[{}] ready", "Mon Jan 02 03:04:05 2026", "Tue Feb 12 13:14:15 2026", True),
        ("took {}", "5ms", "1200.5ms", True),
        ("offset {}", "-5", "7", True),
        ("from {}", "10.0.0.1:80", "fe80::1ff:fe23:4567:890a", True),
        ("job {}", "deadbeef-aaaa-4bbb-8ccc-ddddeeeeffff", "123e4567-e89b-12d3-a456-426614174000", True),
        ("at {}", "0x7ffe12", "a94a8fe5ccb19ba6", True),
        ("mail to {}", "ann@example.com", "b.c@example.org", True),
        ('{{"request_id": "{}", "msg": "ok"}}', "xKqpZ", "abQ", True),
        ('"GET /items/7 HTTP/1.1" 200 {}', "200", "500", True),
        ("query returned {} rows", "200", "500", True),
        ('"GET /items/7 HTTP/1.1" {} 512', "200", "500", False),
        ("GET /items/7 {} 12ms", "200", "500", False),
        ('{{"status":{},"ms":3}}', "200", "500", False),
        ("msg=done status={} ms=3", "200", "503", False),
        ("worker exited with code {}", "0", "137", False),
        ('{{"level":{},"msg":"done"}}', "30", "50", False),
        ("connection {}", "added", "faded", False),
        ("upload to {} failed", "s3", "db", False),
    ],
)
def test_kinds_of_line(box, form, one, other, is_same):
    assert (kind_of(form.format(one)) == kind_of(form.format(other))) == is_same
    text, _ = look(box, f"{form.format(one)}\n{form.format(other)}\n")
    assert len(kinds(text)) == (1 if is_same else 2)


RECORDS = [{"time": at(n), "msg": "served {x}", "status": 500 if n in (40, 45) else 200, "ms": n} for n in range(50)]


@pytest.mark.parametrize(
    ("content", "first", "last"),
    [
        ("".join(json.dumps(record) + "\r\n" for record in RECORDS).encode("utf-16"), 41, 46),
        (json.dumps(RECORDS), 1, 1),
        (json.dumps(RECORDS, indent=2), 242, 272),
        (json.dumps({"Records": RECORDS}, indent=2), 243, 273),
        ("\n".join(json.dumps(record, indent=2) for record in RECORDS), 241, 271),
        ("\n".join(" ".join(f"{key}={value}" for key, value in record.items()) for record in RECORDS), 41, 46),
        ("time,msg,status,ms\n" + "\n".join(",".join(map(str, record.values())) for record in RECORDS), 42, 47),
    ],
    ids=["lines", "array", "indented", "wrapped", "objects", "logfmt", "csv"],
)
def test_forms_of_log(box, content, first, last):
    text, note = look(box, content)
    assert kinds(text)[-2][0] == 48 and not note
    assert f"2x, first line {first} ({at(40)}), last line {last} ({at(45)}):" in text


def test_a_stack_trace_belongs_to_its_line_all_through_a_long_log(box):
    java = (
        "java.lang.IllegalStateException: no\n\tat A.b(A.java:3)\nCaused by: java.io.IOException: disk\n\t... 9 more\n"
    )
    traces = [TRACE.format("KeyError: 'a'"), TRACE.format("pool.Empty"), java]
    text, _ = look(box, "".join(f"{at(n)} ERROR job {n} failed\n{traces[n % 3]}" for n in range(9000)))
    assert kinds(text) == [(3000, 1, 44986), (3000, 6, 44991), (3000, 11, 44996)]
    assert all(trace in text for trace in traces)


def test_errors_and_rare_lines_outlast_routine_ones(box):
    rng = random.Random(1)
    routine = [" ".join("".join(rng.choices(string.ascii_lowercase[6:], k=6)) for _ in range(4)) for _ in range(200)]
    lines = [f"{at(n)} INFO {routine[n % 200]}" for n in range(4000)]
    lines[3000] = f"{at(3000)} INFO config reloaded"
    lines[3010::10] = [f"{at(n)} ERROR pool empty" for n in range(3010, 4000, 10)]
    text, note = look(box, "\n".join(lines), budget=1500)
    assert {(1, 3001, 3001), (99, 3011, 3991)} <= set(kinds(text))
    assert f"Left out: {202 - len(kinds(text))} kinds (0 of errors)" in note
    text, note = look(box, "\n".join(lines), query="POOL EMP")
    assert kinds(text) == [(99, 3011, 3991)] and "POOL" not in text


def test_lines_that_differ_in_a_name_are_one_kind_however_many(box):
    rng = random.Random(2)
    lines = [f"{at(n)} INFO user {''.join(rng.choices(string.ascii_letters, k=9))} signed in" for n in range(30_000)]
    lines[25_000] = f"{at(0)} INFO user root signed off"
    assert kinds(look(box, "\n".join(lines))[0]) == [(29_999, 1, 30_000), (1, 25_001, 25_001)]


def test_a_rare_value_among_common_ones_stays_apart(box):
    events = ["open", "shut", "read", "write", "seek", "list", "link", "move", "copy", "sync"]
    lines = [f"{at(n)} INFO event={'wipe' if n == 700 else events[n % 10]} by worker" for n in range(1000)]
    assert kinds(look(box, "\n".join(lines), budget=1500)[0]) == [(999, 1, 1000), (1, 701, 701)]


def test_nothing_to_show_gets_a_note(box):
    assert look(box, "a line\n", query="other") == ("", "No line holds that. Try a shorter `query`, or none.")
    assert look(box, "\n \n") == ("", "The file is blank.")
    assert look(box, "a line\n", budget=60) == ("", "No room is left for this look.")


def readings(size=120):
    rng = random.Random(3)
    return [
        {
            "time": at(n),
            "latency": round(rng.gauss(2000 if n >= 80 else 200, 5), 1),
            "memory": round(rng.gauss(300, 1) + 20 * min(max(n - 39, 0), 30), 1),
            "queue": round(rng.gauss(900 if n == 60 else 50, 2), 1),
            "load": round(rng.gauss(40, 2), 1),
        }
        for n in range(size)
    ]


def wide(delimiter=",", cell=str, rows=None):
    rows = rows or readings()
    cells = ([row["time"], *map(cell, list(row.values())[1:])] for row in rows)
    return "".join(delimiter.join(row) + "\n" for row in [rows[0], *cells])


@pytest.mark.parametrize(
    ("content", "line_of"),
    [
        (wide(), lambda n: n + 2),
        (wide("\t").replace("\n", "\r\n").encode("utf-16"), lambda n: n + 2),
        (wide(";", lambda value: f"{value:_}".replace(".", ",").replace("_", ".")), lambda n: n + 2),
        (wide(",", lambda value: f'"{value:,} ms"'), lambda n: n + 2),
        ("Export of Monday\n\n" + wide("  "), lambda n: n + 4),
        (wide(rows=readings()[::-1]), lambda n: 121 - n),
        ("".join(json.dumps(row) + "\n" for row in readings()), lambda n: n + 1),
        (json.dumps(readings(), indent=1), lambda n: 7 * n + 2),
    ],
    ids=["csv", "tsv", "semicolons", "units", "title", "newest-first", "json-lines", "json-array"],
)
def test_forms_of_table(box, content, line_of):
    text, note = look(box, content)
    expected = [(40, "memory", "ramps up"), (60, "queue", "spikes"), (80, "latency", "steps up")]
    assert shifts(text) == [(at(n), str(line_of(n)), name, shape) for n, name, shape in expected]
    before, after = map(float, re.search(r"steps up from (\S+) to (\S+)", text).groups())
    assert (before, after) == pytest.approx((200, 2000), abs=3)
    assert re.search(r"^Steady.*: load 3[\d.]+ to 4[\d.]+$", text, re.M) and not note


@pytest.mark.parametrize("hosts", [("web", "db"), ("1", "2"), ("the one in the east", "the one in the west")])
@pytest.mark.parametrize("by_series", [False, True])
def test_a_long_table_has_a_series_for_each_label(box, hosts, by_series):
    cells = [(hosts[1], "latency"), (hosts[0], "load"), (hosts[0], "memory"), (hosts[1], "load")]
    rows = [(row["time"], host, name, str(row[name])) for row in readings() for host, name in cells]
    rows.sort(key=lambda row: row[2] if by_series else "")
    content = "time,host,metric,value\n" + "\n".join(map(",".join, rows))
    found = shifts(look(box, content)[0])
    assert [(time, shape) for time, _, _, shape in found] == [(at(40), "ramps up"), (at(80), "steps up")]
    assert hosts[1] in found[1][2] and rows[int(found[1][1]) - 2][:3] == (at(80), hosts[1], "latency")
    assert shifts(look(box, content, query=f"Latency {hosts[1]}")[0]) == found[1:]


@pytest.mark.parametrize("is_backwards", [False, True])
def test_a_large_table_gives_the_exact_rows(box, is_backwards):
    rng = random.Random(4)
    rows = [
        {"time": at(n), "a": rng.gauss(90 if n < 20_011 else 40, 3), "b": 70 if n == 7777 else rng.gauss(9, 1)}
        for n in range(30_000)
    ]
    found = shifts(look(box, wide(rows=rows[::-1] if is_backwards else rows))[0])
    assert [(time, name, shape) for time, _, name, shape in found] == [
        (at(7777), "b", "spikes"),
        (at(20_011), "a", "steps down"),
    ]


def test_a_counter_shifts_where_its_growth_does_and_a_series_may_stop(box):
    rows = [{"time": at(n), "sent": 10 * n + 90 * max(n - 59, 0), "up": 1 if n < 70 else ""} for n in range(100)]
    text, _ = look(box, wide(rows=rows))
    assert "(line 62): sent (only grows), its growth per row steps up from 10 to 100\n" in text
    assert "(line 71): up has its last value\n" in text


def test_the_largest_shifts_are_kept_and_the_rest_counted(box):
    rows = [{"time": at(n)} | {f"s{k}": 100 + (n > 20) * (20 + k * k) for k in range(60)} for n in range(40)]
    text, note = look(box, wide(rows=rows), budget=1500)
    assert "s59 steps" in text and f"Left out: {60 - len(shifts(text))} shifts" in note


NOISES = {
    "normal": lambda rng, size: rng.normal(100, 10, size),
    "round zero": lambda rng, size: rng.normal(0, 1, size),
    "uniform": lambda rng, size: rng.uniform(0, 1, size),
    "skewed": lambda rng, size: rng.gamma(3, 1, size),
    "counts": lambda rng, size: rng.poisson(3, size).astype(float),
    "constant": lambda rng, size: np.full(size, 0.1),
}


@pytest.mark.parametrize("noise", NOISES)
def test_noise_has_no_shifts_and_a_step_in_it_is_found(noise):
    rng = np.random.default_rng(5)
    for size in [20, 50, 120, 400] * 15:
        values = NOISES[noise](rng, size)
        assert find_shifts(values, values, values) == []
        start = int(rng.integers(size // 3, size - 4))
        values[start:] += 15 * values.std() + 0.05
        assert [(s.shape, s.start) for s in find_shifts(values, values, values)] == [("step", start)]
