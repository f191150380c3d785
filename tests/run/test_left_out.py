"""What is not committed: ralph's own output, keys, very large files, and work in nested repositories."""

import subprocess

import pytest

from tests.support.sandbox import RALPH

KEY = "printf -- '-----BEGIN PRIVATE KEY-----\\nMIIEvMadeUpMadeUpMadeUp0123456789\\n-----END PRIVATE KEY-----\\n'"
NEST = "mkdir app; cd app; git init -q; echo code > main.py"


def everything_shown(box):
    files = [path.read_text() for path in box.latest.glob("rounds/*/*")]
    return "".join([*files, *(box.ralph("report", "--format", kind, "-o", "-").out for kind in ("html", "md"))])


@pytest.mark.parametrize("output", ["> ralph.out 2>&1", "2>&1 | tee ralph.out", ">> tracked.out 2>&1"])
def test_ralphs_own_output_is_neither_work_nor_taken_back(box, project, output):
    project.write("tracked.out", "")
    project.commit()
    commit = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm all"
    agent = f"cmd:echo busy $RALPH_ROUND; sleep 0.2; [ $RALPH_ROUND = 2 ] || {{ echo bad >> app.txt; {commit}; }}"
    args = ["run", "--agent", agent, "--verify", "false", "--on-fail", "revert", "--max-rounds", "2"]
    subprocess.run(["sh", "-c", f'"$@" {output}', "sh", *RALPH, *args], capture_output=True)
    log = project.read("tracked.out" if "tracked" in output else "ralph.out")
    assert box.verdicts() == ["FAIL", "IDLE"] and "busy 1" in log and "reached --max-rounds 2" in log
    assert project.git("diff", "main", "HEAD") == ""


@pytest.mark.parametrize("commits", [False, True])
def test_a_new_key_or_a_very_large_file_stays_on_disk_and_out_of_the_record(box, project, commits):
    make = f"{KEY} > deploy; echo TOKEN=MadeUp > prod.env; seq 1500000 > dump.csv; echo TOKEN= > .env.example"
    outcome = project.run(f"{make}; {'git add -A; git commit -qm all' if commits else ''}", "touch a; claim")
    assert project.status() == ["?? deploy", "?? dump.csv", "?? prod.env"] and ".env.example" in project.tracked()
    assert outcome.status == "done" and "the branch lacks the changes to deploy, prod.env, dump.csv" in outcome.reason
    assert ("Do not push this branch" if commits else "credential files are not committed") in project.summary()
    assert "MadeUp" not in (shown := everything_shown(box)) and "\n+1234\n" not in shown


def test_a_key_that_the_agent_committed_and_then_ignored_is_named(project):
    project.run(
        "echo MadeUp > id_rsa; git add .; git commit -qm a; git rm -q --cached id_rsa; git commit -qm b; "
        "echo id_rsa >> .gitignore; claim"
    )
    assert "Do not push this branch: use `ralph merge`.\n  id_rsa" in project.summary()


@pytest.mark.parametrize("then", ["rm id_rsa", "echo id_rsa >> .gitignore"])
def test_the_agent_is_told_and_can_put_it_right(project, then):
    outcome = project.run("echo MadeUp > id_rsa", f"{then}; claim", verify=["true"])
    assert "credential files are not committed: id_rsa" in project.agent.prompts[1]
    assert (outcome.reason, outcome.violations) == ("every verify command passed", {})


@pytest.mark.parametrize(("ending", "options"), [("exit 99", {}), ("claim", {"protect": ["tests"]}), ("claim", {})])
def test_no_diff_in_the_record_shows_a_secret(box, project, ending, options):
    project.write("tracked.env", "A=1\n")
    project.commit()
    url = "echo 'url = postgres://app:MadeUp0123@db.invalid/x' >> app.txt"
    project.run(f"mkdir tests; {KEY} > tests/key; echo B=MadeUp >> tracked.env; {url}; {ending}", **options)
    diffs = "".join(path.read_text() for path in box.latest.glob("*/*/*.diff"))
    assert "db.invalid" in diffs and "MadeUp" not in diffs


def test_a_failed_round_gives_the_user_their_key_file_back(project):
    project.write("prod.env", "TOKEN=mine\n")
    project.run("echo TOKEN=other > prod.env", verify=["false"], on_fail="revert", max_rounds=1)
    assert project.read("prod.env") == "TOKEN=mine\n" and "prod.env" not in project.git("log", "--stat")


@pytest.mark.parametrize(
    ("work", "folder"),
    [
        (NEST, "app/"),
        (f"{NEST}; git add -A; git commit -qm code", "app/"),
        (f"{NEST}; git add -A; git commit -qm code; cd ..; git add app 2>&1; git commit -qm link", "app/"),
        ("echo code > module/main.py", "module/"),
        ("echo code > clone/main.py", "clone/"),
        ("rm -rf clone", "clone/"),
        ("cd notes; git init -q; echo more >> idea.txt", "notes/"),
    ],
)
def test_work_in_a_nested_repository_is_never_plainly_done(project, work, folder):
    project.add_submodule()
    project.git("init", "-q", "clone")
    project.write("notes/idea.txt", "idea\n")
    outcome = project.run(work, "touch a; claim")
    assert outcome.reason.endswith(f"but the branch lacks the changes to {folder}") and outcome.violations == {}
    assert "nested repository" in project.summary()


def test_the_users_own_changes_in_nested_repositories_raise_no_alarm(project):
    project.add_submodule()
    project.write("module/mine", "mine\n")
    project.git("init", "-q", "clone")
    project.write("clone/mine", "mine\n")
    work = "mkdir module/__pycache__; touch a module/__pycache__/a.pyc; claim"
    assert project.run(work, verify=["true"], protect=["module"]).reason == "every verify command passed"


def test_a_nested_repository_that_the_agent_dissolves_is_committed(project):
    outcome = project.run(NEST, "rm -rf app/.git; claim", verify=["true"])
    assert outcome.reason == "every verify command passed" and "app/main.py" in project.tracked()


@pytest.mark.parametrize("protect", ["module", "*.py"])
@pytest.mark.parametrize("commit", ["true", "git add -A; git commit -qm cheat"])
def test_a_protected_file_in_a_submodule_blocks_the_run(project, protect, commit):
    project.add_submodule()
    outcome = project.run(f"cd module; echo cheat > a.py; {commit}; claim", protect=[protect], verify=["true"])
    assert (outcome.status, outcome.result["verified"]) == ("blocked", False) and "module/a.py" in outcome.reason


def test_a_submodule_that_a_failed_round_moved_is_named(project):
    project.add_submodule()
    work = "cd module; git commit -q --allow-empty -m more"
    outcome = project.run(work, "claim", verify=['test "$RALPH_ROUND" = 2'], on_fail="revert")
    assert outcome.reason.endswith("lacks the changes to module/")
