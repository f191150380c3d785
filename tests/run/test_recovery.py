"""Crashes, stops, locks, revert and fork."""

import os
import shutil
import signal
import time

import pytest

import ralph
from ralph.api import revert_fork
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from tests.support.sandbox import is_running, wait_for

WORK = 'cmd:echo $RALPH_ROUND >> app.txt; echo $RALPH_ROUND >> ../calls; echo "<promise>COMPLETE</promise>"'


def hanging(box, project):
    """A run whose agent is halfway through an edit, with a child that would write later."""
    agent = "cmd:echo half >> app.txt; touch half; (sleep 60; touch late) & echo $! > ../pid.new; mv ../pid.new ../pid; wait"
    process = box.start("run", "--agent", agent)
    wait_for((box.root / "pid").exists)
    return process, int((box.root / "pid").read_text())


def shelved(project):
    return project.git("for-each-ref", "--format=%(refname)", "refs/ralph/*/interrupted-*").split()


def test_a_second_run_is_refused_and_ctrl_c_sets_the_half_finished_edit_aside(box, project):
    process, child = hanging(box, project)
    with pytest.raises(ralph.UsageError, match=f"Run {box.latest.name} is still running in this working tree"):
        project.run("true")
    assert len(Home(box.home).all_runs()) == 1
    process.send_signal(signal.SIGINT)
    box.finish(process, 130)
    wait_for(lambda: not is_running(child))
    assert project.status() == [] and project.git("show", f"{shelved(project)[0]}:app.txt") == "one\nhalf\n"
    project.write("app.txt", "edited while stopped\n")
    project.resume("touch a; claim")
    assert project.status() == [" M app.txt"]


def test_after_kill_9_the_agents_edit_is_set_aside_and_the_users_later_edit_stays(box, project):
    process, child = hanging(box, project)
    process.kill()
    wait_for(lambda: not is_running(child) and list((box.cwd / ".git/ralph/left").iterdir()))
    time.sleep(0.05)  # past the granularity of file times
    project.write("mine.txt", "written after the crash\n")
    outcome = project.resume("echo whole >> app.txt; claim")
    assert (outcome.rounds, project.read("app.txt"), project.status()) == (1, "one\nwhole\n", ["?? mine.txt"])
    assert project.git("diff", "--name-only", "main", shelved(project)[0]).split() == ["app.txt", "half"]


@pytest.mark.parametrize(
    ("moment", "act"),
    [
        ("*update-ref*--stdin*", '$git "$@" >/dev/null; kill -9 $PPID'),
        ("*auto=false?update-index?--add*", "touch .git/index.lock; kill -9 $PPID"),
        ("*checkout-index?--all*", "rm .ralph/runs/latest/rounds/0001/round.json && kill -9 $PPID"),
    ],
    ids=["committed but not journalled", "git died holding its lock", "ended but not cleared up"],
)
def test_a_kill_inside_the_commit_loses_and_repeats_nothing(box, project, moment, act):
    project.write("plan.md", "- [ ] Alpha\n- [ ] Beta\n")
    project.commit()
    wrapper = f'#!/bin/sh\ngit={shutil.which("git")}\n[ -f {box.root}/calls ] && case "$*" in {moment}) {act}; exit;; esac\nexec $git "$@"\n'
    project.write("../bin/git", wrapper).chmod(0o755)
    env = {"PATH": f"{box.root / 'bin'}:{os.environ['PATH']}"}
    box.ralph("run", "--agent", WORK, "--tasks", "plan.md", "--verify", "true", env=env, code=-9)
    assert ralph.resume().status == "done"
    assert project.subjects()[2:] == ["round 1: PASS 1/2 Alpha", "round 2: PASS 2/2 Beta"]
    assert (project.read("app.txt"), project.read("../calls"), project.status()) == ("one\n1\n2\n", "1\n2\n", [])
    assert not list((box.cwd / ".git/ralph/mirrors").iterdir())
    assert box.git("status", "--porcelain", cwd=box.latest) == ""


def test_a_run_that_is_stopped_in_its_first_check_can_be_resumed(box, project):
    check = "test -f ../checked || { touch ../checked; sleep 60; }"
    process = box.start("run", "--agent", "cmd:false", "--until-verified", "--verify", check)
    wait_for((box.root / "checked").exists)
    process.terminate()
    box.finish(process, 130)
    assert ralph.resume().status == "done"


def test_someone_elses_lock_is_never_cleared(box, project):
    outcome = project.run("touch a .git/index.lock; claim")
    assert outcome.status == "failed" and "index.lock" in outcome.reason
    (box.cwd / ".git/index.lock").unlink()
    assert project.resume("exit 1").status == "done" and "a" in project.tracked()


def test_revert_goes_back_and_forward_and_restores_only_what_the_run_changed(box, project):
    project.make_dirty()
    before = project.users_side()
    project.run("echo 1 > app.txt", "echo 2 | tee app.txt new staged.txt notes/idea.txt", max_rounds=2)
    revert_fork.revert(RunFolder(box.latest), 1)
    assert (project.read("app.txt"), project.users_side()) == ("1\n", before) and "new" not in project.tracked()
    project.resume("touch other", max_rounds=3)
    revert_fork.revert(RunFolder(box.latest), 2)
    assert [project.read(name) for name in ("app.txt", "new", "staged.txt")] == ["2\n"] * 3
    revert_fork.revert(RunFolder(box.latest), 0)
    assert (project.git("diff", "main", "HEAD"), project.users_side()) == ("", before)
    assert sum(subject.startswith("round") for subject in project.subjects()) == 3


def test_revert_refuses_a_path_edited_since_and_force_saves_the_edit(box, project):
    project.write("plan.md", "- [ ] Alpha\n")
    project.run("echo 1 > app.txt; claim", tasks="plan.md")
    project.write("app.txt", "my edit\n")
    with pytest.raises(ralph.UsageError, match=r"app\.txt.*--force"):
        revert_fork.revert(RunFolder(box.latest), 0)
    assert project.read("app.txt") == "my edit\n"
    revert_fork.revert(RunFolder(box.latest), 0, force=True)
    assert (project.read("app.txt"), project.git("show", "HEAD~1:app.txt")) == ("one\n", "my edit\n")
    assert (project.read("plan.md"), project.status()) == ("- [ ] Alpha\n", ["?? plan.md"])
    assert project.resume("claim").calls == 2


@pytest.mark.parametrize("worktree", [False, True])
def test_a_fork_goes_on_from_that_round_on_a_branch_of_its_own(box, project, worktree):
    project.write("plan.md", "- [ ] Alpha\n")
    first = project.run("echo 1 > app.txt", "echo 2 > app.txt; claim", tasks="plan.md", worktree=worktree)
    revert_fork.fork(RunFolder(box.latest), 1, Home(box.home))
    second = project.resume("echo forked >> app.txt; claim")
    assert (second.status, second.rounds, second.result["branch"]) == ("done", 2, f"ralph/{second.run}")
    assert [project.git("show", f"{o.result['branch']}:app.txt") for o in (first, second)] == ["2\n", "1\nforked\n"]
