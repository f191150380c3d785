"""Git in the user's project."""

import os
import subprocess

import pytest

import ralph


def test_each_round_is_a_commit_with_the_trails_message_and_only_its_own_paths(box, project):
    project.make_dirty()
    before = project.users_side()
    odd = "mkdir -p 'a b'; echo x > 'a b/[*]'; echo y > \"$(printf 'new\\nline')\"; ln -s app.txt link; touch x.log"
    outcome = project.run(odd, "rm app.txt; mkdir app.txt; touch app.txt/in; chmod +x 'a b/[*]'; claim")
    assert project.users_side() == before
    assert project.git("branch", "--show-current").strip() == outcome.result["branch"] == f"ralph/{outcome.run}"
    assert project.git("log", "-2", "--format=%B") == box.git("log", "-2", "--format=%B", "HEAD~1", cwd=box.latest)
    changes = project.git("diff", "--name-status", "--no-renames", "main", "HEAD").splitlines()
    assert changes == ["A\ta b/[*]", "D\tapp.txt", "A\tapp.txt/in", "A\tlink", 'A\t"new\\nline"']
    assert "100755" in project.git("ls-tree", "HEAD:a b") and project.git("fsck", "--strict", "--no-dangling") == ""
    assert "+++ b/link" in (box.latest / "rounds/0001/changes.diff").read_text()


@pytest.mark.parametrize(
    "havoc",
    [
        "git clean -ffdxq",
        "git reset -q --hard",
        "git stash -qu",
        "git checkout -q .",
        "git add -A; git commit -qm everything",
        "git add -f .env; git commit -qam everything",
        "git add -Af .env notes modified.txt",
        "git reset -q --hard HEAD~1",
        "git commit -q --amend -m rewritten",
        "git switch -qc elsewhere",
        "rm -rf .ralph",
    ],
)
def test_the_users_files_and_the_recorded_rounds_survive_an_unruly_agent(box, project, havoc):
    project.make_dirty()
    steering = {
        ".ralph/PROMPT.md": "Go.\n",
        ".ralph/config.yaml": "max_rounds: 3\n",
        ".ralph/lessons/run/a.md": "Be brief.\n",
    }
    for name, text in steering.items():
        project.write(name, text)
    before = project.users_side()
    outcome = project.run("echo 1 > first", f"{havoc}; echo 2 > second", "claim", prompt=".ralph/PROMPT.md")
    assert (outcome.status, len(box.verdicts())) == ("done", 3)
    assert project.users_side() == before
    assert {name: project.read(name) for name in steering} == steering
    assert project.git("branch", "--show-current").strip() == outcome.result["branch"]
    assert [s[:7] for s in project.subjects() if s.startswith("round")] == ["round 1", "round 2"]
    assert set(project.git("diff", "--name-only", "main", "HEAD").split()) - {"first"} == {"second"}


def test_an_ignored_file_is_not_committed_when_the_agent_drops_the_rule(project):
    project.write(".env", "secret\n")
    project.run("rm .gitignore", "touch a; claim")
    assert project.tracked() == ["PROMPT.md", "a", "app.txt"] and project.read(".env") == "secret\n"


def test_a_switch_to_another_line_of_history_stops_the_run_and_a_resume_returns(project):
    outcome = project.run("touch a", "git switch -q main")
    assert outcome.status == "blocked" and f"git switch {outcome.result['branch']}" in outcome.reason
    assert project.subjects() == ["start"]
    assert project.resume("test -f a; claim").status == "done"


def test_on_fail_revert_records_the_attempt_and_restores_even_a_file_of_the_users(project):
    project.make_dirty()
    before = project.users_side()
    spoil = "echo bad | tee app.txt staged.txt notes/idea.txt > new; rm modified.txt"
    project.run(spoil, "touch good; claim", verify=["test -f good"], on_fail="revert")
    assert project.users_side() == before
    assert [subject[:14] for subject in project.subjects()[2:]] == [
        "round 1: FAIL ",
        "revert round 1",
        "round 2: PASS ",
    ]
    assert project.git("diff", "--name-only", "main", "HEAD") == "good\n"


def test_what_verify_leaves_behind_is_not_committed(project):
    project.run("touch a", "rm report.xml; touch b; claim", verify=["touch report.xml"])
    assert project.status() == ["?? report.xml"]
    assert ralph.resume().violations == {}


def test_hooks_and_signing_are_skipped_and_ralph_says_so_once(box, project, caplog):
    project.write("hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.git("config", "core.hooksPath", "hooks")
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "user.name", "Some One")
    project.run("touch a", "touch b; claim")
    assert project.git("log", "-2", "--format=%an") == "Some One\n" * 2
    assert caplog.text.count(f"--verify {box.cwd}/hooks/pre-commit") == 1


def test_filters_and_line_end_rules_apply_as_they_do_for_git_add(project):
    project.write("dos.txt", b"a\r\n")
    project.commit()
    project.git("config", "core.autocrlf", "true")
    project.git("config", "filter.shout.clean", "tr a-z A-Z")
    project.write(".git/info/attributes", "*.big filter=shout\n")
    project.run("echo quiet > a.big; printf 'b\\r\\n' | tee new.txt >> dos.txt; claim")
    sizes = [project.git("cat-file", "-s", f"HEAD:{name}").strip() for name in ("new.txt", "dos.txt")]
    assert (project.git("show", "HEAD:a.big"), sizes, project.status()) == ("QUIET\n", ["2", "6"], [])


def test_a_worktree_run_leaves_the_users_tree_alone_and_its_commands_merge_it(box, project):
    project.write("plan.md", "- [ ] Alpha\n")
    outcome = project.run("mv app.txt a; claim", tasks="plan.md", worktree=True, verify=["test ! -f app.txt"])
    assert (outcome.status, project.status(), project.read("plan.md")) == ("done", ["?? plan.md"], "- [ ] Alpha\n")
    assert project.git("branch", "--show-current") == "main\n"
    project.merge_as_printed()
    subprocess.run(project.summary().partition("Clean up:")[2].splitlines()[0], shell=True, check=True)
    assert "a" in project.tracked() and project.subjects() == ["start", "Alpha"]
    assert (project.status(), project.read("plan.md")) == (["?? plan.md"], "- [ ] Alpha\n")


def test_a_submodules_new_commit_is_recorded(project):
    project.add_submodule()
    project.run("cd module; git commit -q --allow-empty -m more; claim")
    assert (project.git("diff", "--name-only", "main", "HEAD"), project.status()) == ("module\n", [])


def test_a_file_name_that_is_not_utf8_is_committed_and_reverted(box, project):
    try:
        project.write(os.fsdecode(b"mine\xe9"), "x")
    except OSError:
        pytest.skip("this file system refuses such names")
    before = project.status()
    project.run("echo y | tee mine* > $(printf 'new\\351')", verify=["false"], on_fail="revert", max_rounds=1)
    assert project.status() == before and len(project.subjects()) == 3


def test_a_long_diff_is_cut_in_the_run_and_whole_in_the_project(box, project):
    project.run("seq 100000 > numbers; claim")
    saved = (box.latest / "rounds/0001/changes.diff").read_text()
    assert saved.endswith("\n\n[... the rest is in the project's git log ...]\n") and len(saved) < 201_000
    assert project.git("show", "HEAD:numbers").endswith("\n100000\n")


def test_a_staged_mode_is_kept_where_git_ignores_the_file_systems(project):
    project.git("config", "core.fileMode", "false")
    project.run("echo a > tool; git add --chmod=+x tool; echo b >> tool; claim")
    assert project.git("ls-tree", "HEAD", "tool").startswith("100755")
    assert (project.git("show", "HEAD:tool"), project.status()) == ("a\nb\n", [])


@pytest.mark.parametrize("sparse_index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_keeps_the_files_that_it_leaves_out(box, project, sparse_index):
    for name in ("in/a", "out/b"):
        project.write(name, "old\n")
    project.commit()
    project.git("sparse-checkout", "set", sparse_index, "in")
    project.run("echo new > in/a", "echo new > in/c; claim")
    assert project.git("diff", "--name-status", "main", "HEAD") == "M\tin/a\nA\tin/c\n"
    assert (project.status(), list(box.cwd.glob(".git/ralph/index*"))) == ([], [])
