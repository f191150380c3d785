"""Work on the run's branch that is not the agent's: merges from main, and what the user does during and after a round."""

import os
import shutil
import time

import pytest

import ralph
from ralph.api import revert_fork
from ralph.store.folder import RunFolder
from tests.support.sandbox import kill_tree, wait_for

LINES = "".join(f"{number}\n" for number in range(1, 10))
NOT_ROUND_2 = ['test "$RALPH_ROUND" != 2']


@pytest.fixture
def project(project):
    project.write("shared.txt", LINES)
    project.write("tests/old.txt", "old\n")
    project.commit()
    return project


def upstream(project):
    return project.on_main(
        "echo theirs | tee theirs.txt tests/new.txt > tests/old.txt; sed -i.log s/9/nine/ shared.txt"
    )


def assert_upstream_survives(project):
    project.merge_as_printed()
    assert [project.read(name) for name in ("theirs.txt", "tests/new.txt", "tests/old.txt")] == ["theirs\n"] * 3
    assert project.read("shared.txt") == LINES.replace("1", "one").replace("9", "nine")


@pytest.mark.parametrize(
    "merge",
    [
        "git merge -q --no-edit main",
        "echo bad > early; git add early; git commit -qm early; git merge -q --no-edit main",
        "git pull -q --no-rebase --no-edit . main; git gc -q --prune=now",
        "git rebase -q main",
        "git merge -q -s ours --no-edit main",
        "user merge -q --no-edit main",
    ],
)
def test_a_failed_round_is_taken_back_and_what_it_merged_stays(project, merge):
    spoil = f"{upstream(project)}; {merge}; echo bad | tee bad >> shared.txt"
    outcome = project.run("sed -i.log s/1/one/ shared.txt", spoil, "claim", verify=NOT_ROUND_2, on_fail="revert")
    assert outcome.status == "done" and set(outcome.violations) == ({"left-branch"} if "rebase -q" in merge else set())
    assert_upstream_survives(project)
    assert not {"bad", "early"} & set(project.tracked())


@pytest.mark.parametrize("merge", ["git merge -q --no-edit main", "git rebase -q main"])
@pytest.mark.parametrize("cheats", [False, True])
def test_protect_tells_upstreams_changes_from_the_agents(box, project, merge, cheats):
    work = f"{upstream(project)}; {merge}; {'echo cheat > tests/new.txt;' * cheats} claim"
    outcome = project.run("sed -i.log s/1/one/ shared.txt", work, protect=["tests"], verify=["true"])
    assert ("protected-file" in outcome.violations) == cheats
    assert "Tests were changed" not in project.summary() and "not the agent's" in project.summary()
    assert "theirs" not in (box.latest / "rounds/0002/changes.diff").read_text()
    assert_upstream_survives(project)


@pytest.mark.parametrize("ending", ["true", "exit 99"], ids=["failed", "interrupted"])
def test_a_merge_with_conflicts_leaves_the_branch_with_its_round(project, ending):
    theirs = project.on_main("echo theirs | tee theirs.txt > app.txt")
    merge = f"{theirs}; git merge -q --no-edit -X ours main; {ending}"
    project.run("echo ours > app.txt", merge, verify=NOT_ROUND_2, on_fail="revert", max_rounds=2)
    assert (project.read("app.txt"), project.status(), project.subjects()[2:]) == (
        "ours\n",
        [],
        ["round 1: PASS app.txt"],
    )
    assert project.git("for-each-ref", "refs/ralph/*/merged-*") and "theirs.txt" not in project.tracked()


def test_upstreams_changes_to_the_task_file_are_believed(project):
    project.write("plan.md", "- [ ] Alpha\n- [ ] Beta\n- [ ] Gamma\n")
    project.commit()
    theirs = project.on_main("printf -- '- [x] Gamma\\n- [ ] Alpha\\n' > plan.md")
    outcome = project.run(f"{theirs}; git merge -q main; claim", tasks="plan.md")
    assert (outcome.status, outcome.rounds, outcome.violations) == ("done", 1, {})
    assert project.read("plan.md") == "- [x] Gamma\n- [x] Alpha\n"


def test_the_agents_own_side_branch_is_its_work(project):
    side = "git switch -qc side; echo cheat > tests/old.txt; git commit -qam cheat; git switch -q -; git merge -q side"
    assert project.run(f"{side}; claim", protect=["tests"]).violations == {"protected-file": 1}
    assert project.read("tests/old.txt") == "old\n" and "GIT_COMMITTER_NAME" not in os.environ


@pytest.mark.parametrize("commit", ["commit -qam cheat", "commit -qam cheat --amend"])
def test_an_agent_that_sets_its_own_committer_name_is_still_known(project, commit):
    work = f"echo cheat > tests/old.txt; (export GIT_COMMITTER_NAME='A (aider)'; git {commit})"
    outcome = project.run(f"{work}; claim", protect=["tests"])
    assert "protected-file" in outcome.violations and project.read("tests/old.txt") == "old\n"


def test_revert_to_a_round_keeps_what_others_changed_in_the_same_file(box, project):
    merge = f"{upstream(project)}; git merge -q --no-edit main"
    rounds = ["sed -i.log s/1/one/ shared.txt", "sed -i.log s/3/x/ shared.txt", merge, "sed -i.log s/5/x/ shared.txt"]
    project.run(*rounds, max_rounds=4)
    revert_fork.revert(RunFolder(box.latest), 1)
    assert_upstream_survives(project)


def test_an_upstream_change_of_a_submodule_is_not_committed_back(project):
    project.add_submodule()
    old, new = project.git("rev-parse", "HEAD:module").strip(), project.git("rev-parse", "HEAD").strip()
    bump = f"user update-index --cacheinfo 160000,{new},module"
    project.run(f"{project.on_main(bump)}; git merge -q main; touch a; claim")
    assert project.git("rev-parse", "HEAD:module").strip() == new != old


@pytest.mark.parametrize(
    "commit",
    [
        "user add mine.txt; user commit -qm mine",
        "user add mine.txt; user commit -qm mine --amend",
        "user add mine.txt; user commit -qm mine; touch early; git add early; git commit -q --amend --no-edit",
        "echo first > early; git add early; git commit -qm early; user add mine.txt; user commit -qm mine",
    ],
)
@pytest.mark.parametrize("ending", ["true", "exit 99"], ids=["failed", "interrupted"])
def test_the_users_commit_during_a_round_stays(project, caplog, commit, ending):
    project.write("mine.txt", "begun\n")
    work = f"echo finished >> mine.txt; {commit}; echo bad > bad; {ending}"
    outcome = project.run(work, verify=["false"], on_fail="revert", max_rounds=1)
    assert (project.read("mine.txt"), project.status(), outcome.violations) == ("begun\nfinished\n", [], {})
    assert not {"bad", "early"} & set(project.tracked()) and "mine" in project.subjects()
    assert "are kept: mine" in caplog.text or "--amend" in commit


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_the_users_commit_stays_when_the_agent_rebases(project, order):
    steps = ["touch mine; user add mine; user commit -qm mine", "git rebase -q main"][::order]
    work = "; ".join([upstream(project), *steps, "touch bad; git add bad; git commit -qm bad"])
    project.run("sed -i.log s/1/one/ shared.txt", work, verify=NOT_ROUND_2, on_fail="revert", max_rounds=2)
    assert_upstream_survives(project)
    assert {"mine", "bad"} & set(project.tracked()) == {"mine"}


def test_the_users_commit_during_the_checks_stays_in_a_file_that_the_agent_changed_too(project):
    mine = "git show HEAD:shared.txt | sed s/9/nine/ | git hash-object -w --stdin"
    commit = f"git update-index --cacheinfo 100644,$({mine}),shared.txt; git -c user.name=u -c user.email=u@example.com commit -qm mine"
    check = f"[ $RALPH_ROUND = 0 ] || {{ {commit}; false; }}"
    project.run("sed -i.log s/1/bad/ shared.txt", verify=[check], on_fail="revert", max_rounds=1)
    assert (project.read("shared.txt"), project.status()) == (LINES.replace("9", "nine"), [])


def test_the_users_commit_is_no_work_of_an_idle_agent(box, project):
    project.run("user commit -q --allow-empty -m mine", max_rounds=1)
    assert box.verdicts() == ["IDLE"]


def reboot(box, *args):
    """Every process dies at once, while the command `wait` runs."""
    wait = "test -f ../waiting || { touch ../waiting; sleep 60; }"
    process = box.start("run", *(arg.replace("wait", wait) for arg in args))
    wait_for((box.root / "waiting").exists)
    since = time.time()
    wait_for(lambda: all(mark.stat().st_mtime > since for mark in box.cwd.glob(".git/ralph/alive/*")))
    kill_tree(process.pid)
    process.wait()
    time.sleep(0.05)  # past the granularity of file times


def work_as_the_user(project):
    project.write("untracked.txt", "mine\n")
    project.write("committed.txt", "mine\n")
    project.git("add", "committed.txt")
    project.git("commit", "-qm", "mine")
    project.write("staged.txt", "mine\n")
    project.git("add", "staged.txt")
    project.write("shared.txt", "mine\n")
    (project.box.cwd / "tests/old.txt").unlink()
    return [" M shared.txt", "A  staged.txt", " D tests/old.txt", "?? untracked.txt"]


def test_after_a_reboot_only_what_is_proven_to_be_the_agents_is_set_aside(box, project, caplog):
    commit = "touch early; git add early; git -c user.name=a -c user.email=a@example.com commit -qm early"
    reboot(box, "--agent", f"cmd:{commit}; echo half | tee -a app.txt shared.txt; wait")
    status = work_as_the_user(project)
    outcome = project.resume("echo whole >> app.txt; claim")
    assert (project.status(), project.read("app.txt"), project.read("shared.txt")) == (status, "one\nwhole\n", "mine\n")
    assert "committed.txt" in project.tracked() and "early" not in project.tracked() and outcome.violations == {}
    assert "kept as yours: shared.txt, staged.txt, tests/old.txt, untracked.txt" in caplog.text
    assert "are kept: mine" in caplog.text


@pytest.mark.parametrize("code", [0, 1])
def test_after_a_reboot_in_the_checks_the_round_is_finished_around_the_users_work(box, project, code):
    agent = "cmd:echo agent | tee -a app.txt shared.txt; echo '<promise>COMPLETE</promise>'"
    reboot(
        box, "--agent", agent, "--verify", f"[ $RALPH_ROUND = 0 ] || {{ wait; exit {code}; }}", "--on-fail", "revert"
    )
    status = work_as_the_user(project)
    outcome = project.resume("exit 1", max_rounds=1)
    assert (project.status(), project.read("shared.txt"), project.read("committed.txt")) == (status, "mine\n", "mine\n")
    assert project.read("app.txt") == ("one\n" if code else "one\nagent\n")
    assert code or outcome.reason.endswith("but the branch lacks the changes to shared.txt")


def test_in_a_copy_of_a_crashed_project_nothing_is_proven(box, project, monkeypatch):
    reboot(box, "--agent", "cmd:echo half >> app.txt; wait")
    (mark,) = box.cwd.glob(".git/ralph/alive/*")
    mark.write_text(str(time.time() - 60))  # a minute passes
    project.write("mine.txt", "mine\n")
    copy = shutil.copytree(box.cwd, box.root / "copy", symlinks=True)
    os.utime(copy / mark.relative_to(box.cwd))
    monkeypatch.chdir(copy)
    assert project.resume("claim").status == "done" and (copy / "mine.txt").exists()


def test_a_switch_by_the_user_is_not_blamed_on_the_agent(project):
    outcome = project.run("user switch -qc mine")
    assert (outcome.status, outcome.violations) == ("blocked", {})
    assert project.git("branch", "--show-current") == "mine\n"
    assert ralph.resume("latest", ralph.Options(agent="cmd:echo '<promise>COMPLETE</promise>'")).status == "done"
