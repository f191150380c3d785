"""The first bad commit."""

import pytest

from ralph.errors import RalphError, UsageError
from ralph.workspace.repro.experiments import Repro, check_good
from tests.drill.repro_rig import CHECK, FAULTY, MENDED, PYTHON, Shell, commit, everything_in, write

REPRO = f"{PYTHON} repro.py"


def history(box, fault=None, start=None):
    good = commit(box, "Start", {"calc.py": MENDED} | (start or {}))
    commit(box, "Before", {"notes.txt": "1"})
    commit(box, "Guilty", fault or {"calc.py": FAULTY, "private.txt": "unseen\n"})
    commit(box, "After", {"notes.txt": "2"})
    commit(box, "Later", {"notes.txt": "3"})
    return good


def bisect(box, command, good, cwd=None, timeout=60):
    before = everything_in(box.cwd)
    text = Repro(cwd or box.cwd, command, timeout=timeout).first_bad_commit(
        Shell(), good, lambda path: path.name != "private.txt"
    )
    assert everything_in(box.cwd) == before
    return text


def assert_guilty(text):
    assert "first bad commit" in text and "Guilty" in text and "After" not in text and "Before" not in text, text


@pytest.mark.parametrize("script", ["untracked", "committed", "changed"])
def test_todays_script_runs_at_every_commit(box, script):
    good = history(box, start={"repro.py": "pass\n"} if script == "changed" else {})
    box.write("repro.py", CHECK)
    if script != "untracked":
        commit(box, "Add the check")
    text = bisect(box, REPRO, good)
    assert_guilty(text)
    assert "+    return a - b" in text and "unseen" not in text


def test_newer_tests_of_newer_features_do_not_make_the_good_commit_bad(box):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self):\n        assert {}\n"
    good = history(box)
    commit(box, "Feature", {"calc.py": FAULTY + "one = 1\n", "test_one.py": test.format("calc.one")})
    box.write("test_add.py", test.format("calc.add(1, 2) == 3"))
    assert_guilty(bisect(box, f"{PYTHON} -m unittest", good))


def test_the_program_that_the_command_runs_may_be_the_guilty_file(box):
    good = history(box, {"app.py": "print(1 / 0)\n"}, {"app.py": "print(1 / 1)\n"})
    assert_guilty(bisect(box, f"{PYTHON} app.py", good))


@pytest.mark.parametrize("failure", ["exit 125", "exit 255", "kill -SEGV $$", "sleep 60"])
def test_any_kind_of_failure_is_bad(box, failure):
    assert_guilty(
        bisect(box, f"grep -qF 'a + b' calc.py || {failure}", history(box), timeout=1 if "sleep" in failure else 60)
    )


def test_commits_where_it_cannot_run_leave_several_suspects(box):
    text = bisect(box, "grep -q 1 notes.txt && exit 125; grep -qF 'a + b' calc.py", history(box))
    assert "among 3 commits" in text and "Guilty" in text and "Later" not in text


def test_uncommitted_changes_are_named(box):
    good = commit(box, "Start", {"calc.py": MENDED, "private.txt": "old\n"})
    commit(box, "Harmless")
    write(box, {"calc.py": FAULTY, "repro.py": CHECK, "private.txt": "unseen\n"})
    text = bisect(box, REPRO, good)
    assert "only with the uncommitted changes" in text and "+    return a - b" in text and "unseen" not in text


def test_an_untracked_file_may_be_to_blame(box):
    good = commit(box, "Start", {"calc.py": MENDED})
    write(box, {"calc/__init__.py": FAULTY, "repro.py": CHECK})
    text = bisect(box, REPRO, good)
    assert "only with the uncommitted changes" in text and "calc/__init__.py" in text


def test_folders_above_the_project_do_not_hide_an_untracked_file(box):
    good = commit(box, "Start", {"calc.py": MENDED})
    linked = box.root / ".ralph" / "linked"
    box.git("worktree", "add", "--detach", linked)
    (linked / "calc").mkdir()
    (linked / "calc/__init__.py").write_text(FAULTY)
    (linked / "repro.py").write_text(CHECK)
    assert "calc/__init__.py" in bisect(box, REPRO, good, cwd=linked)


def test_a_good_commit_that_fails_is_an_error(box):
    history(box)
    box.write("repro.py", CHECK)
    with pytest.raises(RalphError, match=r"does not pass at --good .*AssertionError"):
        bisect(box, REPRO, "HEAD~1")


def test_from_a_subfolder_of_a_linked_work_tree_while_the_user_bisects(box):
    good = history(box)
    linked = box.root / "linked"
    box.git("worktree", "add", "--detach", linked)
    box.git("bisect", "start", "HEAD~3", good)
    box.git("bisect", "start", "--no-checkout", "HEAD", "HEAD~2", cwd=linked)
    (linked / "sub").mkdir()
    assert_guilty(bisect(box, f"grep -qF 'a + b' {linked}/calc.py", good, cwd=linked / "sub"))


def test_good_must_be_an_earlier_commit(box):
    with pytest.raises(UsageError, match="needs a git repository"):
        check_good(box.cwd, "HEAD")
    good = history(box)
    box.git("tag", "-am", "One", "v1", good)
    assert check_good(box.cwd, "v1") == check_good(box.cwd, ":/Start") == good
    for revision in ("v2", "", "--all", "HEAD:calc.py", "^v1", "v1..HEAD", "0" * 40):
        with pytest.raises(UsageError, match="is no commit"):
            check_good(box.cwd, revision)
    box.git("checkout", "-q", "v1")
    with pytest.raises(UsageError, match="not an ancestor"):
        check_good(box.cwd, "main")
