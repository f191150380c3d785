"""Starting a run: the command line, the examples, and input that is refused."""

import shutil

import pytest

import ralph
from tests.support.sandbox import CHECKOUT


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"completion_promise": " "}, "--completion-promise"),
        ({"verify": [""]}, "--verify cannot be empty"),
        ({"until_verified": True}, "needs a verify command"),
        ({"on_fail": "undo"}, "keep or revert"),
        ({"branch": "a..b"}, "cannot be the name"),
        ({"branch": "main/x"}, "both the branches main/x and main"),
        ({"branch": "main", "worktree": True}, "is checked out"),
        ({"protect": ["../elsewhere"]}, "outside the project"),
        ({"tasks": "app.txt"}, "no tasks"),
        ({"tasks": "huge.md"}, "limit of 2 MB"),
        ({"prompt": "huge.md"}, "limit of 2 MB"),
        ({"prompt": "empty.md"}, "is empty"),
        ({"prompt": "fix the tests"}, "as text, use --task"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(box, project, options, cause):
    project.write("huge.md", b"- [ ] x\n" * 250_001)
    project.write("empty.md", "\n")
    with pytest.raises(ralph.UsageError, match=cause):
        project.run("true", **options)
    assert not box.home.exists() and not (box.cwd / ".git/ralph").exists()


def test_outside_a_repository_and_during_a_merge_it_says_what_to_do(bare):
    bare.write("PROMPT.md", "Go.\n")
    with pytest.raises(ralph.UsageError, match="git init"):
        bare.run("true")
    bare.init()
    bare.git("switch", "-qc", "side")
    bare.git("commit", "-q", "--allow-empty", "-m", "side")
    bare.git("switch", "-q", "main")
    bare.git("merge", "--no-ff", "--no-commit", "side")
    with pytest.raises(ralph.UsageError, match="git merge --abort"):
        bare.run("true")


def test_an_unfinished_git_am_is_not_taken_for_a_rebase(project):
    project.write(".git/rebase-apply/applying", "")
    with pytest.raises(ralph.UsageError, match="git am --abort"):
        project.run("true")


def test_with_no_agent_named_those_on_the_path_are_listed_and_none_is_run(box, project, monkeypatch):
    project.write("../bin/codex", "#!/bin/sh\n: > ran\n").chmod(0o755)
    (box.root / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(box.root / "bin"))
    with pytest.raises(ralph.UsageError, match=r"Found on PATH: codex\."):
        ralph.run()
    assert not (box.cwd / "ran").exists()


def test_the_example_runs_to_done_from_the_command_line(box, bare):
    shutil.copytree(CHECKOUT / "examples/three-tasks", box.cwd, dirs_exist_ok=True)
    bare.git("init", "-q")
    bare.commit()
    agent = box.agent("""
        code = [
            "",
            "import re\\ndef slugify(t): return re.sub('[^a-z0-9]+', '-', t.lower()).strip('-')",
            "def word_count(t): return len(t.split())",
            "import textwrap\\ndef truncate(t, w): return textwrap.shorten(t, w, placeholder='...')",
        ][round - 1]
        with open("textkit.py", "a") as file: file.write(code + "\\n")
        reply = "<promise>SHIPPED</promise>"
    """)
    flags = ["--agent", agent, "--tasks", "TASKS.md", "--protect", "tests", "--completion-promise", "SHIPPED"]
    assert "[open, first, verify: " in box.ralph("run", *flags, "--dry-run").out
    assert not box.home.exists() and bare.git("branch") == "* main\n"
    out = box.ralph("run", *flags, "--max-iterations=4").out
    assert box.verdicts() == ["FAIL", "PASS", "PASS", "PASS"] and len({call["pid"] for call in box.calls()}) == 4
    assert "Tasks: 3 done" in out and f"ralph merge {box.latest.name}\n" in out


def test_the_self_improving_example_names_each_broken_rule(box, bare):
    shutil.copytree(CHECKOUT / "examples/self-improving", box.cwd, dirs_exist_ok=True)
    bare.git("init", "-q")
    good = "printf '%s\\n' \"# What's new\" 'Reports export to CSV.' > NOTES.md; claim"
    outcome = bare.run("cp CHANGES.txt NOTES.md", good, verify=["python3 judge.py"], protect=["judge.py"])
    assert (outcome.status, set(outcome.violations)) == ("done", {"notes-heading", "notes-hashes", "notes-internals"})


def test_a_hanging_agent_or_command_times_out_and_the_loop_goes_on(box, project):
    agent = (
        "cmd:cat >/dev/null; [ $RALPH_ROUND = 1 ] && sleep 60; sleep 60 & touch a; echo '<promise>COMPLETE</promise>'"
    )
    ralph.run(None, ralph.RunOptions(agent=agent, verify=["sleep 60"], call_timeout="1s", max_rounds=2))
    assert box.verdicts() == ["ERROR", "FAIL"] and all("timed out" in event["summary"] for event in box.events()[1:])
