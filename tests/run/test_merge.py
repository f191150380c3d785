"""`ralph merge`: from a run's branch to the user's."""

import json
import os
import re
import shlex
import subprocess
import venv

import pytest

import ralph
from tests.released.archives import ARCHIVES, adopt, unpack
from tests.run.test_jobs import ByTask
from tests.support.sandbox import kill_tree, wait_for

PLAN = "- [ ] Add a\n  It holds one letter. Like so:\n  verify: test -f a.txt\n- [ ] Add b\n  verify: test -f b.txt\n"
A, B = "echo a > a.txt; claim", "echo b > b.txt; claim"


@pytest.fixture(autouse=True)
def identity(box):
    (box.user_home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")


def sh(box, line):
    subprocess.run(["sh", "-ec", f'user() {{ git "$@"; }}\n{line}'], cwd=box.cwd, check=True, capture_output=True)


def run_plan(project, *lines, plan=PLAN, **options):
    project.write("plan.md", plan)
    return project.run(*(lines or (A, B)), tasks="plan.md", **options)


def history(project, branch="main"):
    """The subject and the files of each commit since the first."""
    log = project.git("log", "--reverse", "--format=%x00%s", "--name-only", "--grep=^start$", "--invert-grep", branch)
    return [(lines[0], *filter(None, lines[1:])) for lines in map(str.splitlines, log.split("\0")[1:])]


def everything(project):
    files = {path: path.read_bytes() for path in project.box.cwd.iterdir() if path.is_file()}
    asked = ("for-each-ref", "status -sb", "diff --cached", "worktree list")
    return files, [project.git(*args.split()) for args in asked], list(project.box.temp.iterdir())


def refused(project, *args, code):
    before = everything(project)
    result = project.box.ralph("merge", *args, code=code)
    assert everything(project) == before
    return result


def hook(project, name, script, folder=".git/hooks"):
    project.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_each_task_becomes_one_commit_of_the_users_on_a_main_that_has_moved(box, project):
    project.make_dirty()
    before = project.users_side()
    first = f"echo draft > draft.txt; git add draft.txt; git commit -qm wip draft.txt; {project.on_main('touch m')}"
    outcome = run_plan(project, first, f"rm draft.txt; echo 'caveat: no capitals'; {A}", B)
    branch = outcome.result["branch"]
    rounds = project.git("rev-parse", branch)
    assert "main has moved by 1 commit" in project.summary()
    assert "main has moved by 1 commit" in box.ralph("report", "--format", "md").out
    assert "Add a\n" in refused(project, "--dry-run", code=0).out

    result = box.ralph("merge", "--json").json
    assert history(project) == [("upstream", "m"), ("Add a", "a.txt"), ("Add b", "b.txt")]
    assert (result["status"], result["verified"], result["left_out"]) == ("merged", True, ["plan.md"])
    assert [commit["id"] for commit in result["commits"]] == project.git("rev-parse", "main^", "main").split()
    assert project.git("log", "-1", "--format=%an %cn%n%b", "main^").startswith(
        "Ada Ada\nIt holds one letter.\n\nThe agent noted:\n- caveat: no capitals\n\nRalph-Merged: "
    )
    assert (project.git("branch", "--show-current"), project.git("rev-parse", branch)) == ("main\n", rounds)
    assert project.read("plan.md") == PLAN.replace("[ ]", "[x]") and (box.cwd / "m").exists()
    assert "Merged:   into main" in project.summary() and "has moved" not in project.summary()
    assert refused(project, "--json", code=0).json["status"] == "up-to-date"
    (box.cwd / "plan.md").unlink()
    assert project.users_side() == before


def test_keys_and_files_of_the_users_that_the_agent_committed_are_in_no_commit(box, project):
    project.make_dirty()
    run_plan(project, A, "echo k > id_rsa; echo b > b.txt; git add -A; git commit -qm all; claim")
    assert "The merge lacks the changes to id_rsa" in box.ralph("merge").out
    assert history(project) == [("Add a", "a.txt"), ("Add b", "b.txt")]


def test_a_resumed_run_merges_only_its_new_work(box, project):
    run_plan(project)
    project.git("switch", "-q", "main")
    box.ralph("merge")
    sh(box, "echo better > a.txt; git commit -qam 'Improve a'; echo '- [ ] Add c' >> plan.md")
    assert project.resume("echo c >> b.txt; claim").status == "done"
    box.ralph("merge")
    assert history(project)[2:] == [("Improve a", "a.txt"), ("Add c", "b.txt")]
    assert (project.read("a.txt"), project.read("plan.md").count("[x]")) == ("better\n", 3)


def test_after_a_conflict_the_printed_steps_lead_to_a_merge(box, project):
    run_plan(project, A, f"echo ours > app.txt; {B}")
    project.git("switch", "-q", "main")
    sh(box, "echo theirs > app.txt; git commit -qam upstream")
    result = refused(project, "--json", code=4).json
    assert (result["status"], result["paths"]) == ("conflict", ["app.txt"])
    sh(box, f"{result['reason'].splitlines()[1]} || echo both > app.txt; git commit -qa --no-edit")
    box.ralph("merge")
    assert history(project)[1:] == [("Add a", "a.txt"), ("Add b", "app.txt", "b.txt")]
    assert project.read("app.txt") == "both\n"


def test_work_that_fails_with_main_is_mended_by_a_second_run_which_leads_back_to_main(box, project):
    run_plan(project, verify=["! grep -s old a.txt || ! test -f rule"], holdout=["test -f b.txt"])
    sh(box, f"echo old > a.txt; git -c user.name=Bob commit -qam 'By hand'; {project.on_main('touch rule')}")
    assert "old\n(exit 1)" in refused(project, code=1).err
    project.run("git merge -q main; echo new > a.txt; claim", task="Obey the rule\nAs main has it.")
    assert "ralph/" not in project.summary().partition("Merge:")[2].splitlines()[0]
    checks = box.ralph("merge", "--json").json["checks"]
    assert [check["command"] for check in checks[1:]] == ["test -f a.txt", "test -f b.txt", "a hidden check"]
    assert [subject for subject, *_ in history(project)] == ["upstream", "Add a", "Add b", "By hand", "Obey the rule"]
    assert project.git("log", "-1", "--format=%an %cn", "main^") == "Bob Ada\n"


def test_an_earlier_run_that_is_not_done_still_has_its_commands_run(box, project):
    project.run("echo broken > app.txt", verify=["grep one app.txt"], max_rounds=1)
    project.run(A, task="Add a")
    assert "$ grep one app.txt\n(exit 1)" in refused(project, code=1).err
    assert "which is not done" in box.ralph("merge", "--verify", "true").out


def test_what_the_user_took_out_of_their_branch_stays_out(box, project):
    sh(box, "echo pw > secret.txt; echo two > app.txt; git add -A; git commit -qm feature")
    run_plan(project, plan="- [ ] Add a\n- [ ] Add b\n")
    sh(box, "git switch -q main; git rm -q secret.txt; echo three > app.txt; git commit -qa --amend -m feature")
    assert "Only later work is merged" in box.ralph("merge").out
    sh(box, "git revert --no-edit main^; rm plan.md; git switch -q @{-1}; git merge -q -X theirs --no-edit main")
    sh(box, "echo '- [ ] Add c' >> plan.md")
    project.resume("touch c.txt; claim")
    box.ralph("merge")
    assert history(project)[-1] == ("Add c", "c.txt") and project.read("app.txt") == "three\n"
    assert not {"secret.txt", "a.txt"} & set(project.tracked())


def test_the_line_that_tries_again_keeps_the_options_and_markers_never_land(box, project):
    project.run("echo ours > app.txt; claim")
    sh(box, "git switch -qc release main; echo theirs > app.txt; git commit -qam release")
    flags = ["--into", "release", "--message", "It's done", "--verify", "test -f app.txt", "--copy", ".env"]
    *_, first, _, again = refused(project, "--json", *flags, code=4).json["reason"].splitlines()
    assert shlex.split(again)[-len(flags) :] == flags
    sh(box, f"{first} || git commit -qa --no-edit")
    assert "conflict markers in app.txt" in refused(project, *flags, code=4).err
    sh(box, "echo both > app.txt; git commit -qam Resolve")
    box.ralph("merge", *flags)
    assert history(project, "release")[-1] == ("It's done", "app.txt")


def test_it_tells_of_the_users_work_that_comes_along_and_of_files_that_the_commands_rewrite(box, project):
    project.make_dirty()
    project.run("echo agent >> modified.txt; claim")
    assert "a merge brings it.\n  modified.txt\n" in project.summary()
    hook(project, "pre-commit", "git add -A")
    said = box.ralph("merge", "--copy", "idea.txt", "--verify", "cp notes/idea.txt app.txt").out
    assert (
        "uncommitted work in files that the agent changed: modified.txt." in said
        and "The verify commands changed app.txt." in said
    )
    assert history(project) == [("Make it work", "modified.txt")]


def test_a_revert_a_fork_and_a_persons_commit_are_described_as_what_they_are(box, project):
    project.write("plan.md", PLAN)
    project.commit()
    first = project.run(A, B, tasks="plan.md").run
    sh(box, "touch z; git add z; git commit -qm 'By hand'")
    box.ralph("merge")
    assert history(project)[2:] == [("By hand", "z"), ("Update the plan: Make it work", "plan.md")]
    box.ralph("fork", "--at", 1)
    project.resume(f"touch other.txt; {B}")
    box.ralph("merge")
    assert history(project)[4:] == [("Add b", "other.txt")]
    box.ralph("revert", first, "--round", 1)
    box.ralph("merge", first, "--unfinished")
    assert history(project)[5:] == [('Revert "Add a"', "a.txt", "plan.md")]


def test_a_merged_branch_is_not_taken_up_again_with_its_old_plan(box, project):
    project.write("plan.md", PLAN)
    project.commit()
    project.run(A, B, tasks="plan.md", branch="feature")
    box.ralph("merge")
    sh(box, "echo '- [ ] Add c' >> plan.md; git commit -qam 'Plan c'")
    with pytest.raises(ralph.UsageError, match="its task file lacks these tasks: Add c"):
        project.run(A, tasks="plan.md", branch="feature")


WRAPPED = "Have the exporter write a header row when the input has names"
TASKMASTER = {"id": 1, "title": "Set up", "status": "pending"}
TASKMASTER |= {"subtasks": [TASKMASTER | {"title": "Init npm", "description": "Make package.json"}]}


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (json.dumps({"master": {"tasks": [TASKMASTER]}}), "Init npm\n\nMake package.json\n\nTask 1.1."),
        ('[{"description": "a button makes a chat", "passes": false}]', "a button makes a chat"),
        ("- [ ] T012 [P] [US1] Create the model", "Create the model"),
        ("- [ ] Have the exporter write a header row when the\n  input has names", WRAPPED),
        ("- [ ] Add a parser\n  src/parser.py", "Add a parser\n\nsrc/parser.py"),
        ("- [ ] 3.5 inch floppy support", "3.5 inch floppy support"),
        ("- [ ] Parent\n  - [ ] 2.1 Read the file", "Read the file"),
        (None, "Added the parser"),
    ],
)
def test_the_messages_of_plans_as_people_write_them(box, project, plan, message):
    project.write("PROMPT.md", "0a. Study the specs.\n")
    project.write("plan.md", plan or "")
    project.run("touch $n.txt; echo Added the parser.; claim", tasks=plan and "plan.md")
    assert box.ralph("merge", "--dry-run", "--json").json["commits"][0]["message"].startswith(f"{message}\n\nRalph-")


def test_a_prompt_whose_first_sentence_is_wrapped_is_not_cut_at_the_line_end(box, project):
    project.write("PROMPT.md", "Have the exporter write a header row when the\ninput has names.\n\n- Use csv.\n")
    project.run(A)
    assert box.ralph("merge", "--dry-run", "--json").json["commits"][0]["message"].startswith(f"{WRAPPED}\n\n")


def test_a_hidden_check_refuses_without_showing_itself(box, project):
    project.run(A, holdout=["echo s3cret; test ! -f rule"])
    sh(box, project.on_main("touch rule"))
    result = refused(project, code=1)
    assert "a hidden check" in result.err and "s3cret" not in result.err + result.out


def test_uncommitted_or_ignored_files_in_the_way_are_named(box, project):
    project.run("echo two > app.txt; mkdir dir; touch dir/x new.txt; claim", worktree=True)
    sh(box, "echo mine | tee app.txt dir > new.txt; echo new.txt >> .git/info/exclude; touch unrelated")
    assert refused(project, "--json", code=4).json["paths"] == ["app.txt", "dir", "new.txt"]
    sh(box, "git checkout app.txt; rm dir new.txt")
    assert "NOT verified" in box.ralph("merge").out
    assert history(project) == [("Make it work", "app.txt", "dir/x", "new.txt")]
    assert project.status() == ["?? unrelated"]


def test_the_base_may_be_checked_out_elsewhere_or_nowhere(box, project):
    project.run(A)
    project.git("switch", "-qc", "third", "main")
    box.ralph("merge")
    assert history(project) == [("Make it work", "a.txt")] and not (box.cwd / "a.txt").exists()
    project.git("worktree", "add", "-qb", "release", box.root / "release", "third")
    box.ralph("merge", "--into", "release")
    assert (box.root / "release/a.txt").exists() and not project.git("status", "-s", cwd=box.root / "release")
    assert project.git("branch", "--show-current") == "third\n"


def test_a_base_that_moves_during_the_verification_is_verified_anew(box, project):
    project.run(A)
    moves = f'test -f m || (cd "$(cat {box.root}/place)"; user() {{ git "$@"; }}; {project.on_main("touch m")})'
    (box.root / "place").write_text(str(box.cwd))
    assert box.ralph("merge", "--verify", moves).err.count("verify: ") == 2
    assert history(project) == [("upstream", "m"), ("Make it work", "a.txt")]


def test_parked_and_unfinished_work_stays_behind(box, project):
    plan = f"- [ ] Add x\n  verify: false\n{PLAN}"
    run_plan(project, *["echo x >> x.txt; claim"] * 3, A, "echo half > half.txt", plan=plan, max_rounds=5)
    assert "--unfinished" in refused(project, code=2).err
    assert "Add b is left out" in project.merge_as_printed().out
    assert history(project) == [("Add a", "a.txt")]
    project.resume(B, "echo x >> x.txt; claim", max_rounds=6)
    box.ralph("merge", "--unfinished")
    assert history(project)[1:] == [("Add b", "b.txt", "half.txt")]


def test_reverted_work_leaves_no_trace_and_a_task_done_twice_is_one_commit(box, project):
    project.write("plan.md", f"{PLAN}- [ ] Add c\n")
    project.commit()
    project.run(A, B, "echo secret > c.txt; claim", tasks="plan.md")
    box.ralph("revert", "--to", 2)
    sh(box, "sed -i.log 's/x] Add a/ ] Add a/' plan.md")
    project.resume("echo again >> a.txt; claim", "echo c > c2.txt; claim")
    box.ralph("merge")
    assert history(project) == [("Add a", "a.txt"), ("Add b", "b.txt"), ("Add c", "c2.txt", "plan.md")]
    assert project.git("show", "main~2:a.txt") == "a\nagain\n"


def test_a_round_that_was_taken_back_from_under_later_ones_stays_behind(box, project):
    run_plan(project)
    box.ralph("revert", "--round", 1)
    box.ralph("merge", "--unfinished")
    assert history(project) == [("Add b", "b.txt")]


def test_a_run_on_a_branch_of_the_users_own_is_not_followed_back(box, project):
    project.git("branch", "feature")
    project.run(A, branch="feature")
    project.run(B)
    assert box.ralph("merge", "--json").json["into"] == "feature" and not history(project)


def test_commits_of_the_upstream_are_not_made_again(box, project):
    sh(box, "git switch -qc up; touch m; git add m; git commit -qm upstream; git switch -q main; git branch -qu up")
    project.run(f"git merge -q up; {A}")
    assert "git pull" in refused(project, code=4).err


def test_a_crash_among_the_files_is_taken_back_but_for_what_the_user_has_written_since(box, project):
    project.run("echo a | tee a.txt b.txt c.txt > z.slow; claim", worktree=True)
    project.write(".git/info/attributes", "*.slow filter=slow\n")
    project.git("config", "filter.slow.smudge", f"test $PWD != {box.cwd} || sleep 60; cat")
    killed = box.start("merge")
    wait_for(lambda: (box.cwd / "c.txt").exists() and project.read("c.txt"))
    kill_tree(killed.pid)
    sh(box, "git config --unset filter.slow.smudge; echo mine > b.txt; : > c.txt")
    assert box.ralph("merge", "--json", code=4).json["paths"] == ["b.txt"]
    assert (project.status(), project.read("b.txt"), history(project)) == (["?? b.txt"], "mine\n", [])
    (box.cwd / "b.txt").unlink()
    box.ralph("merge")
    assert project.read("c.txt") == "a\n" and not project.status() and not list(box.temp.iterdir())


def test_parallel_tasks_are_merged_and_an_unfinished_job_is_pointed_to(box, project):
    tasks = [{"id": name, "title": name, "description": f"About {name}.", "passes": False} for name in "ab"]
    project.write("prd.json", json.dumps(tasks))
    agent = ByTask(a=["echo half > a.txt", A], b=B)
    ralph.run(None, ralph.RunOptions(agent=agent, tasks="prd.json", jobs=2, max_rounds=2))
    assert "+half" in project.git(*re.search(r"\n  a: git (diff .*)", project.summary())[1].split())
    ralph.resume("latest", ralph.RunOptions(agent=agent, max_rounds=5))
    box.ralph("merge")
    assert history(project) == [("b", "b.txt"), ("a", "a.txt")] and "About a." in project.git("log", "-1")


def test_replies_of_jobs_are_not_said_to_be_in_the_work_tree(project):
    project.write("plan.md", "- [ ] a\n- [ ] b\n")
    agent = ByTask(
        2,
        a=A,
        b=f"until test -f {project.box.home}/runs/latest/rounds/0001/work-1.call.json; do sleep 0.05; done; exit 99",
    )
    ralph.run(None, ralph.RunOptions(agent=agent, tasks="plan.md", jobs=2))
    assert "The work of 1 job is saved" in project.summary() and "in the work tree" not in project.summary()


def test_hooks_decide_and_what_they_rewrite_is_verified(box, project):
    run_plan(project)
    project.git("config", "core.hooksPath", ".hooks")
    hook(project, "post-commit", f"touch {box.root}/pushed", ".hooks")
    hook(project, "commit-msg", "grep -q '^feat' \"$1\" || { echo no type; exit 1; }", ".hooks")
    assert "commit-msg hook refused “Add a”" in (said := refused(project, code=1).err) and "no type" in said
    hook(project, "commit-msg", 'echo "Change-Id: 1" >> "$1"', ".hooks")
    hook(project, "pre-commit", "grep -q A a.txt || { echo A > a.txt; exit 1; }", ".hooks")
    refused(project, "--verify", "grep a a.txt", code=1)
    box.ralph("merge")
    assert history(project) == [("Add a", "a.txt"), ("Add b", "b.txt")] and project.read("a.txt") == "A\n"
    assert "Change-Id: 1" in project.git("log", "-1") and not (box.root / "pushed").exists()


def test_a_squash_is_short_and_signed(box, project):
    run_plan(project)
    hook(project, "gpg", "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signature")
    sh(box, "git config commit.gpgSign true; git config gpg.program false")
    assert "signing key" in refused(project, "--squash", code=1).err
    project.git("config", "gpg.program", box.cwd / ".git/hooks/gpg")
    box.ralph("merge", "--squash")
    assert history(project) == [("Make it work", "a.txt", "b.txt")]
    assert "gpgsig signature\n\nMake it work\n\n- Add a\n- Add b\n\nRalph-" in project.git("cat-file", "-p", "main")


@pytest.mark.parametrize("setup", [[], ["echo ready > made.log"]])
def test_the_commands_get_ignored_files_and_test_the_merged_code(box, project, monkeypatch, setup):
    project.write("src/lib.py", "N = 1\n")
    project.write(".git/info/exclude", ".venv\n__pycache__\n")
    project.commit()
    venv.create(box.cwd / ".venv", symlinks=True)
    next(box.cwd.glob(".venv/lib/*/site-packages")).joinpath("lib.pth").write_text(f"{box.cwd}/src\n")
    project.write(".env", "key\n")
    monkeypatch.setenv("PATH", f"{box.cwd}/.venv/bin:{os.environ['PATH']}")
    python = "python" if setup else ".venv/bin/python"
    project.write("check.sh", f"test -f .env && {python} -c 'import lib; assert lib.N == 22'\n")
    options = {"worktree": True, "setup": setup, "copy": [".env", "check.sh"]} if setup else {}
    project.run(
        "echo 'N = 22' > src/lib.py; claim", verify=["sh check.sh", *["test -f made.log"][: len(setup)]], **options
    )
    project.git("switch", "-q", "main")
    assert box.ralph("merge", "--json").json["verified"] and history(project) == [("Make it work", "src/lib.py")]
    assert not (box.cwd / "made.log").exists()


def test_only_a_failure_that_the_run_knew_is_let_through(box, project):
    project.run(A, verify=["echo 'FAILED t.py::old'; cat new 2>/dev/null; false"], max_rounds=1)
    sh(box, f"git branch before main; {project.on_main('echo FAILED t.py::new > new')}")
    refused(project, "--unfinished", code=1)
    result = box.ralph("merge", "--unfinished", "--into", "before", "--json").json
    assert (result["status"], result["verified"], result["checks"][0]["old"]) == ("merged", False, True)


def test_a_repository_with_no_commit_gets_its_first_ones(box, bare):
    run_plan(bare.init(commit=False))
    box.ralph("merge")
    assert history(bare) == [("Add a", "a.txt"), ("Add b", "b.txt")] and "?? plan.md" in bare.status()


def test_what_cannot_be_merged_is_refused_with_the_next_step(box, project):
    assert "no coding run" in refused(project, code=2).err
    project.git("switch", "-q", "--detach")
    live = box.start(
        "run", "--agent", f"cmd:until test -f {box.root}/go; do sleep 0.05; done; touch a", "--max-rounds", 1
    )
    wait_for(lambda: list(box.home.glob("runs/latest/rounds/0001/work-1.prompt.md")))
    assert "ralph stop" in box.ralph("merge", code=2).err
    (box.root / "go").touch()
    assert "--unfinished --into BRANCH" in box.finish(live, 3).out
    for flags, cause in [
        ([], "detached HEAD"),
        (["--into", "mian"], "no branch 'mian'"),
        (["--into", f"ralph/{box.latest.name}"], "itself"),
        (["--into", "main", "-m", " "], "is empty"),
    ]:
        assert cause in refused(project, "--unfinished", *flags, code=2).err
    (box.user_home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert "git config user.name" in refused(project, "--unfinished", "--into", "main", code=2).err


@pytest.mark.parametrize("name", ["run", "worktree", "killed-run-in-a-check"])
def test_a_stored_run_can_be_merged_before_and_after_its_resume(box, name):
    project, runs = unpack(box, ARCHIVES[0].with_name("format-1-drill1-refine1-run1.tar.xz"), name)
    adopt(box, project, runs)
    assert box.ralph("merge", "--unfinished", "--json", cwd=project).json["status"] == "merged"
    assert box.git("log", "--format=%s", "main", cwd=project).splitlines() == ["First", "start"]
    box.ralph("resume", "--max-rounds", 9, cwd=project, env={"CALL_LOG": os.devnull})
    box.ralph("merge", cwd=project)
    assert box.git("log", "--format=%s", "main", cwd=project).splitlines() == ["Second", "First", "start"]


def test_a_run_that_started_on_the_users_branch_is_shown_without_opening_other_runs(project, monkeypatch):
    project.run(A)
    monkeypatch.setattr("ralph.loops.run.merge.runs.coding_runs", None)
    assert "Merge:" in project.summary()


@pytest.mark.tampered
def test_damaged_settings_of_another_run_do_not_stop_a_merge(box, project):
    project.run(A)
    damaged = box.latest.resolve() / "run.json"
    project.git("switch", "-q", "main")
    project.run(B)
    damaged.write_text(json.dumps(json.loads(damaged.read_text()) | {"settings": {}}))
    assert project.merge_as_printed().out.startswith("merged")
