"""Batches through the command line."""

import json
import signal

import pytest

from tests.support.sandbox import wait_for

BEDROCK = """
if role == "answer":
    reply = {"kind": "bedrock", "claim": "It is the law.", "category": "constraint"}
"""
HOLD_BRAVO = f"""{BEDROCK}
import time
while "bravo" in prompt and role == "answer" and not Path(sys.argv[1]).with_name("go").exists():
    time.sleep(0.02)
"""
SMALL = ("--answers", 1, "--skeptics", 1, "--min-depth", 0)


def drill(box, snippet, claims="alpha\nbravo\ncharlie\n"):
    box.write("claims.txt", claims)
    return ("drill", "--claims", "claims.txt", "--agent", box.agent(snippet), *SMALL)


def held(box):
    process = box.start(*drill(box, HOLD_BRAVO), "--jobs", 1, "--json")
    wait_for(lambda: len(box.calls(role="answer")) == 2)
    return process


def statuses(result):
    return [item["status"] for item in result.json["items"]]


def test_one_bad_item_gets_a_row_and_the_rest_run(box):
    result = box.ralph(*drill(box, BEDROCK, f"alpha\n{'x' * 20_001}\nchar\x1b[2Jlie\n"), code=1)
    rows = [line.split() for line in result.out.splitlines()[4:7]]
    assert [row[:5] for row in rows[::2]] == [
        ["1", "alpha", "done", "1", "bedrock"],
        ["3", "charlie", "done", "1", "bedrock"],
    ]
    assert rows[1][2] == "failed" and "2: The claim is longer than the limit" in result.out
    assert "failed: 2 done, 1 failed" in result.out and "[3/3 charlie] round 1:" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--max-rounds", 0), "--max-rounds must be"),
        (("--interactive",), "one claim at a time"),
        (("a claim",), "not both"),
    ],
)
def test_a_fault_common_to_all_is_one_message(box, flags, message):
    result = box.ralph(*drill(box, ""), *flags, code=2)
    assert message in result.err and result.err.count("\n") == 1 and not box.home.exists()


def test_after_kill_9_each_item_runs_once_even_from_another_folder(box):
    process = held(box)
    assert "is still running in another process" in box.ralph("resume", code=2).err
    process.kill()
    process.wait()
    [record] = (box.home / "runs").glob("*/batch.json")
    stored = json.loads(record.read_text())
    (box.home / "runs" / f".new-{stored['items'][2]['run']}" / ".git").mkdir(parents=True)  # killed while being made
    (box.root / "go").touch()
    result = box.ralph("resume", record.parent, "--json", cwd=box.temp, env={"RALPH_AGENT": "cmd:false"})
    assert stored["format"] == result.json["format"] == 1 and statuses(result) == ["done"] * 3
    assert len(box.calls(role="question")) == len(list((box.home / "runs").glob("2*/run.json"))) == 3
    calls = len(box.calls())
    assert box.ralph("resume", "--json").json["calls"] == result.json["calls"] and len(box.calls()) == calls

    record.write_text(json.dumps(stored | {"format": 2}))
    assert "has format 2" in box.ralph("resume", stored["id"], code=2).err


@pytest.mark.parametrize("how", ["Ctrl-C", "ralph stop"])
def test_a_stop_ends_the_whole_batch(box, how):
    process = held(box)
    if how == "Ctrl-C":
        process.send_signal(signal.SIGINT)
    else:
        assert "Batch" in box.ralph("stop", "--now").out
    result = box.finish(process, 130)
    assert statuses(result) == ["done", "stopped", "waiting"] and how in result.json["reason"]
    (box.root / "go").touch()
    assert statuses(box.ralph("resume", "--json")) == ["done"] * 3


def test_latest_is_a_later_single_run_and_a_member_can_go_on_alone(box):
    first = box.ralph(*drill(box, "", "alpha\nbravo\n"), "--max-rounds", 1, "--json", code=3).json["items"][0]["run"]
    alone = box.ralph(
        "drill", "x", "--agent", box.agent(), *SMALL, "--max-rounds", 1, "--max-calls", 1, "--json", code=3
    )
    assert box.ralph("resume", "--json", code=3).json["run"] == alone.json["run"]
    assert box.ralph("resume", first, "--max-rounds", 2, "--json", code=3).json["rounds"] == 2


def test_a_batch_that_came_with_a_repository_starts_nothing(box):
    box.ralph(*drill(box, ""), "--time-box", "1ms", code=3)
    box.git("init")
    box.git("add", "--force", *(box.home / "runs").glob("*/batch.json"))
    assert "came with a repository" in box.ralph("resume", "--time-box", "1m", code=2).err
    assert not box.calls()
