"""A failure that was there before the run is not the agent's."""

import json
import signal

import pytest

import ralph
from ralph.loops.run.old_failures import first_seen, is_within
from ralph.loops.run.runner_output import failed_tests
from ralph.loops.run.runner_output import tests_run as number_of_tests
from tests.support.sandbox import wait_for

TASKS = "".join(f"- [ ] Task {name}\n" for name in "ABCDE")
WORK = "echo $n > work-$n; claim"


def correct(*verify, agent, **options):
    return ralph.resume("latest", ralph.RunOptions(verify=verify, agent=agent, **options))


@pytest.fixture
def tasks(project):
    project.write("TASKS.md", TASKS)
    project.commit()
    return project


def test_the_user_and_the_agent_are_told_and_mending_it_leaves_a_clean_run(box, project, caplog):
    outcome = project.run(
        "touch a; claim", "touch fixed; claim", verify=["test -f fixed || { echo no widget; false; }"]
    )
    assert "already fails (exit 1)" in caplog.text
    assert "no widget" in project.agent.prompts[0] and "already failed before" in project.agent.prompts[0]
    assert (box.verdicts(), outcome.violations, outcome.result["flags"]) == (["FAIL", "PASS"], {}, [])


def test_an_unchanged_failure_blocks_the_run_by_name_and_parks_nothing(box, tasks):
    noisy = 'echo "FAILED tests/test_db.py::test_connect - 0x$$"; echo "1 failed, $(ls | wc -l) passed"; false'
    outcome = tasks.run(WORK, tasks="TASKS.md", verify=["true", noisy])
    assert (outcome.status, outcome.rounds, outcome.violations) == ("blocked", 3, {})
    assert "test_db.py" in outcome.reason and "ralph resume --verify" in outcome.reason
    assert (outcome.result["tasks"]["parked"], outcome.result["flags"]) == (0, ["failing-before"])
    assert (box.cwd / "work-1").exists()

    outcome = correct("true", agent=tasks.agent)
    assert (outcome.status, outcome.result["tasks"]["done"], outcome.result["flags"]) == ("done", 5, [])
    assert "Ralph-Verify: true" in box.git("log", cwd=box.latest)
    assert "After round 3 you gave the verify commands true in place of true, echo" in tasks.summary()


def test_a_failure_that_shrinks_blocks_nothing(tasks):
    check = 'for n in 1 2 3 4 5; do [ -f work-$n ] || { echo "FAILED test_$n"; bad=1; }; done; [ -z "$bad" ]'
    outcome = tasks.run(WORK, tasks="TASKS.md", verify=[check])
    assert (outcome.status, outcome.violations) == ("done", {})


def test_an_agent_that_is_blocked_by_it_does_not_park_each_task(tasks):
    outcome = tasks.run("echo 'BLOCKED: the database is down'", tasks="TASKS.md", verify=["exit 3"])
    assert (outcome.status, outcome.rounds, outcome.result["tasks"]["parked"]) == ("blocked", 2, 1)
    assert "`exit 3` failed before the run" in outcome.reason


@pytest.mark.parametrize("word", ["FAILED test_{}", "error: {} is broken"])
def test_a_new_failure_beside_the_old_one_is_a_false_claim(project, word):
    check = f"echo '{word.format('old')}'; [ ! -f a ] || echo '{word.format('new')}'; false"
    assert project.run("touch a; claim", verify=[check], max_rounds=1).violations == {"false-done": 1}


def test_what_was_mended_is_the_agents_if_it_breaks_again(project):
    outcome = project.run("touch ok", "rm ok; claim", verify=["test -f ok"], max_rounds=2)
    assert (outcome.violations, outcome.result["flags"]) == ({"false-done": 1}, [])


def test_only_a_new_violation_counts_towards_a_lesson(project):
    check = "echo 'VIOLATION old: Tidy up.'; [ ! -f a ] || echo 'VIOLATION new: Do not.'; false"
    assert project.run("touch a", verify=[check], max_rounds=1).violations == {"new": 1}


def test_a_failure_is_run_again_before_it_reverts(box, project):
    check = "[ $RALPH_ROUND = 0 ] || [ -f ../ran ] || { touch ../ran; false; }"
    outcome = project.run(WORK, verify=[check], on_fail="revert")
    assert (box.verdicts(), outcome.violations, outcome.result["flags"]) == (["PASS"], {}, ["flaky"])
    assert "flaky" in project.summary()


def test_and_before_it_parks_but_not_otherwise(box, project):
    project.write("TASKS.md", "- [ ] One\n  verify: `echo >> ../runs; [ $(wc -l < ../runs) -ge 4 ]`\n")
    outcome = project.run(WORK, tasks="TASKS.md")
    assert (box.verdicts(), outcome.result["flags"]) == (["FAIL", "FAIL", "PASS"], ["flaky"])


def test_a_correction_outlasts_a_revert_and_reaches_a_fork(box, project):
    project.run(WORK, verify=["mistyped"], max_rounds=2)
    assert correct("true", agent=project.agent, max_rounds=9).status == "done"
    box.ralph("revert", "latest", "--to", 1)
    assert project.resume(WORK).status == "done"
    box.ralph("fork", "latest", "--at", 0)
    assert project.resume(WORK).status == "done"
    assert "mistyped" not in project.agent.prompts[0]


def test_a_done_run_is_checked_again_with_no_agent(box, project):
    project.run(WORK)
    done = box.ralph("resume", "--verify", "test -f work-1", "--agent", "cmd:false", "--json").json
    assert (done["calls"], done["result"]["verified"]) == (1, True)


def test_a_command_that_hangs_in_round_0_can_be_corrected(box, project):
    process = box.start(
        "run", "--agent", "cmd:touch a; echo '<promise>COMPLETE</promise>'", "--verify", "touch ../up; sleep 60"
    )
    wait_for((box.root / "up").exists)
    process.send_signal(signal.SIGTERM)
    process.wait()
    assert box.ralph("resume", "--verify", "test -f a", "--json").json["result"]["flags"] == []
    assert json.loads((box.latest / "state.json").read_text())["corrections"] == [{"after": 0, "verify": ["test -f a"]}]


@pytest.mark.parametrize(
    ("output", "failed", "ran"),
    [
        (
            "FAILED t.py::a[1] - assert 1\nERROR u.py\n= 1 failed, 2 passed, 4 skipped in 1s =",
            {"t.py::a[1]", "u.py"},
            3,
        ),
        ("FAIL: test_a (m.C.test_a)\nRan 7 tests in 0.1s\n\nFAILED (failures=1)", {"test_a (m.C.test_a)"}, 7),
        ("✖ adds (1.5ms)\nℹ pass 2\nℹ fail 1\n✖ failing tests:", {"adds"}, 3),
        ("\x1b[31m  ● sums\x1b[0m\r\nTest Suites: 1 failed\r\nTests: 1 failed, 5 passed", {"sums"}, 6),
        ("test a::b ... FAILED\ntest result: FAILED. 3 passed; 1 failed", {"a::b"}, 4),
        ("ERROR: file or directory not found: t.py", set(), 0),
    ],
)
def test_what_runners_print(output, failed, ran):
    assert (failed_tests(output), number_of_tests(output)) == (failed, ran)


def test_times_addresses_and_line_numbers_do_not_make_a_failure_new():
    old = first_seen("a.c:12: error: no x at 0x7f1 in /tmp/a1/b\ndone in 1.5s", ())
    assert is_within(first_seen("a.c:40: error: no x at 0x99 in /tmp/zz/b\nbuilt b.c", ()), old)
    assert not is_within(first_seen("a.c:12: error: no y", ()), old)
