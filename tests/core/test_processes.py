"""Signals, time limits, orphans and floods, with real processes."""

import signal
import subprocess
import sys

import pytest

from tests.support.sandbox import RALPH, is_running, wait_for

LINUX = sys.platform == "linux"


def hanging(box, when="(role, round) == ('select', 2)"):
    """An agent that ignores SIGTERM and hangs, with one child in its group and one that left it."""
    return box.agent(f"""
        import signal, subprocess, time
        if {when}:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            children = [subprocess.Popen(["sleep", "600"], start_new_session=own).pid for own in (False, {LINUX})]
            Path("{box.root}/new").write_text(json.dumps([os.getpid(), *children]))
            os.rename("{box.root}/new", "{box.root}/pids")
            time.sleep(600)
    """)


def pids(box):
    wait_for((box.root / "pids").exists)
    return [int(pid) for pid in (box.root / "pids").read_text().strip("[]").split(",")]


def assert_all_end(processes):
    wait_for(lambda: not any(map(is_running, processes)))


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP", "stop --now"])
def test_stopping_ends_the_children_and_keeps_paid_replies(box, how):
    process = box.start("drill", "why?", "--agent", hanging(box), "--max-rounds", 2)
    family = pids(box)
    if how.startswith("SIG"):
        process.send_signal(getattr(signal, how))
    else:
        box.ralph(*how.split())
    assert "ralph resume " in box.finish(process, code=130).out
    assert_all_end(family)
    assert "rounds/0002/answer-3.reply.txt" in box.git("ls-files", cwd=box.latest)
    box.agent("")
    assert box.ralph("resume", "--json", code=3).json["calls"] == 11
    assert [call["role"] for call in box.calls(round=2)] == [
        "question",
        *["answer"] * 3,
        "select",
        "select",
        "conclude",
    ]


def test_a_live_run_is_exclusive_and_a_killed_one_leaves_nothing(box):
    process = box.start("drill", "why?", "--agent", hanging(box), "--max-rounds", 2)
    family = pids(box)
    assert box.ralph("status", "latest", "--json").json["status"] == "running"
    assert box.latest.name in box.ralph("resume", code=2).err
    process.kill()
    assert_all_end(family)
    assert box.ralph("status", "latest", "--json").json["status"] == "interrupted"
    (box.latest / ".git/index.lock").touch()
    with (box.latest / "events.jsonl").open("a") as log:
        log.write('{"round":2,"ver')
    box.agent("")
    box.ralph("resume", code=3)
    assert box.verdicts() == ["DESCEND", "DESCEND"]
    assert box.git("status", "--porcelain", cwd=box.latest) == ""


def test_stop_lets_the_round_finish_and_follow_sees_it(box):
    gate = box.root / "gate"
    agent = box.agent(f"import time\nwhile not os.path.exists('{gate}'): time.sleep(0.01)")
    process = box.start("drill", "why?", "--agent", agent, "--json")
    wait_for(box.calls)
    follower = box.start("status", "--follow")
    box.ralph("stop")
    gate.touch()
    assert box.finish(process, code=130).json["rounds"] == 1
    assert "stopped" in box.finish(follower, code=0).out


def test_the_time_box_is_hard_and_adds_up_across_resumes(box):
    outcome = box.ralph("drill", "why?", "--agent", hanging(box, "True"), "--time-box", "1s", "--json", code=3).json
    assert (outcome["reason"], outcome["rounds"]) == ("reached --time-box 1s", 0)
    assert_all_end(call["pid"] for call in box.calls())
    box.agent("")
    assert box.ralph("resume", "--json", code=3).json["calls"] == 0
    assert box.ralph("resume", "--time-box", "1h", "--max-rounds", 1, "--json", code=3).json["calls"] == 6


def test_three_timeouts_fail_the_run_and_teach_nothing(box):
    outcome = box.ralph(
        "drill", "why?", "--agent", "cmd:cat; sleep 600", "--call-timeout", "0.1s", "--json", code=1
    ).json
    assert (box.verdicts(), outcome["violations"]) == (["ERROR"] * 3, {})
    assert "timed out" in outcome["reason"]


def test_a_server_that_holds_stdout_does_not_hang_the_call(box):
    agent = box.agent(f"""
        import subprocess
        if role == "question":
            Path("{box.root}/pids").write_text(str([subprocess.Popen(["sleep", "600"], start_new_session={LINUX}).pid]))
    """)
    box.ralph("drill", "why?", "--agent", agent, "--max-rounds", 1, code=3)
    assert box.verdicts() == ["DESCEND"]
    assert_all_end(pids(box))


def test_a_flood_of_500_mb_leaves_memory_flat_and_the_run_small(box):
    agent = box.agent("if (role, attempt) == ('question', 1): os.system('yes flood | head -c 500000000')")
    # Through a small parent, since a child starts with the peak of the process that forked it.
    meter = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", meter, *RALPH, "drill", "why?", "--agent", agent, "--max-rounds", "1"]
    peak = int(subprocess.check_output(command).split()[-1])
    assert box.verdicts() == ["DESCEND"]
    assert max(path.stat().st_size for path in box.latest.glob("rounds/*/*")) <= 1_000_000
    assert peak * (1024 if LINUX else 1) < 100_000_000


def test_a_relative_script_is_found_from_the_empty_folder_and_gets_its_schema(box):
    box.write(
        "my tools/agent.sh",
        """[ -z "$(ls -A)" ] && grep -q question "$RALPH_SCHEMA" && echo '{"question": "Why so?"}'""",
    )
    box.ralph("drill", "why?", "--agent", "cmd:sh 'my tools/agent.sh'", "--max-rounds", 1, code=3)
    assert "Why so?" in (box.latest / "rounds/0001/answer-1.prompt.md").read_text()


def test_a_command_that_does_not_exist_fails_at_once(box):
    outcome = box.ralph("drill", "why?", "--agent", "cmd:no-such-program", "--json", code=1).json
    assert outcome["rounds"] == 0
    assert "no-such-program" in outcome["reason"]


def test_an_ending_that_a_crash_kept_from_the_user_is_told_before_it_is_passed(box):
    agent = box.agent(f"""
        if role == "answer": reply = {{"kind": "stop", "reason": "No."}}
        if role == "select": os.system("cp {box.home}/runs/latest/.git/ralph/live.json {box.root}")
    """)
    box.ralph("drill", "why?", "--agent", agent, code=4)
    (box.root / "live.json").rename(
        box.latest / ".git/ralph/live.json"
    )  # as a kill just after the last commit leaves it
    assert [box.ralph("resume", "--json", code=4).json["rounds"] for _ in range(2)] == [1, 2]
