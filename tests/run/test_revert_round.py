"""`ralph revert --round`."""

import pytest

from ralph.api import revert_fork
from ralph.store.checkpoints import Checkpoints
from ralph.store.folder import RunFolder

LINES = "".join(f"{n}\n" for n in range(20))
THREE = (
    "sed -i s/^2$/a/ app.txt; touch a.txt; claim",
    "sed -i s/^17$/b/ app.txt; claim",
    "git mv app.txt new.txt; claim",
)


@pytest.fixture
def three(project):
    project.write("app.txt", LINES)
    project.commit()
    project.write("TASKS.md", b"- [ ] a\r\n- [ ] b\r\n- [ ] c\r\n")
    return project


def tasks(project):
    return (project.box.cwd / "TASKS.md").read_bytes().decode()


def test_later_work_stays_the_task_is_done_again_and_the_revert_can_be_undone(three, box):
    three.run(*THREE, tasks="TASKS.md", verify=["true"])
    done = three.git("rev-parse", "HEAD^{tree}")
    three.write("mine.txt", "mine")
    assert "Open again: a" in box.ralph("revert", "--round", 1).out
    assert (three.read("new.txt"), three.status()) == (LINES.replace("17", "b"), ["?? mine.txt"])
    assert "a.txt" not in three.tracked() and tasks(three) == "- [ ] a\r\n- [x] b\r\n- [x] c\r\n"
    assert three.subjects()[-1] == "revert round 1: a" and len(three.subjects()) == 6
    assert "already reverted" in box.ralph("revert", "--round", 1, code=2).err

    outcome = three.resume("touch better.txt; claim")
    assert (outcome.status, outcome.rounds, outcome.result["tasks"]["done"]) == ("done", 4, 3)
    assert "The user took round 1 back" in three.agent.prompts[0]
    box.ralph("revert", "--to", 3)
    assert three.git("rev-parse", "HEAD^{tree}") == done
    box.ralph("revert", "--round", 1)
    box.ralph("revert", "--to", 0)
    assert (three.read("app.txt"), three.status()) == (LINES, ["?? TASKS.md", "?? mine.txt"])


def test_a_round_that_later_ones_build_on_is_refused_with_the_order_that_works(project, box):
    project.run("echo two > app.txt", "touch other.txt", "echo three > app.txt", "true", "claim")
    head = project.git("rev-parse", "HEAD")
    assert "in app.txt. Nothing was changed. First revert round 3. " in box.ralph("revert", "--round", 1, code=2).err
    assert "changed nothing" in box.ralph("revert", "--round", 4, code=2).err
    assert "has no round 9" in box.ralph("revert", "--round", 9, code=2).err
    assert "either --to" in box.ralph("revert", "--round", 1, "--to", 0, code=2).err
    assert (project.git("rev-parse", "HEAD"), RunFolder(box.latest).state()) == (head, "done")
    box.ralph("revert", "--round", 3)
    box.ralph("revert", "--round", 1)
    assert project.read("app.txt") == "one\n" and "other.txt" in project.tracked()
    project.resume("claim")
    assert "The user took round 1 back" in project.agent.prompts[0]


def test_the_users_own_versions_are_never_lost(project, box):
    project.make_dirty()
    before = project.users_side()
    project.run("echo agent | tee modified.txt notes/idea.txt app.txt", "touch later.txt; claim")
    project.write("app.txt", "my edit\n")
    assert "edited after the run changed them: app.txt" in box.ralph("revert", "--round", 1, code=2).err
    box.ralph("revert", "--round", 1, "--force")
    assert (project.users_side(), project.read("app.txt")) == (before, "one\n")
    assert project.git("show", "HEAD~:app.txt") == "my edit\n"


def test_an_earlier_round_of_a_task_reopens_it_in_an_ignored_file_of_a_work_tree(project, box):
    project.write("tasks.log", "- [ ] a\n- [ ] b\n")
    outcome = project.run("touch half.txt", "touch rest.txt; claim", "claim", tasks="tasks.log", worktree=True)
    assert "Open again: a" in box.ralph("revert", "--round", 1).out
    assert "Open again: b" in box.ralph("revert", "--round", 3).out
    tree = box.home / "worktrees" / outcome.run
    assert (tree / "tasks.log").read_text() == "- [ ] a\n- [ ] b\n"
    assert ((tree / "half.txt").exists(), (tree / "rest.txt").exists()) == (False, True)


def test_one_that_died_before_it_was_recorded_is_finished_by_the_next(three, box, monkeypatch):
    three.run(*THREE, tasks="TASKS.md")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Checkpoints, "commit", lambda *_: 1 / 0)
        revert_fork.revert_round(RunFolder(box.latest), 2)
    box.ralph("revert", "--round", 2)
    assert three.subjects().count("revert round 2: b") == 1 and tasks(three) == "- [x] a\r\n- [ ] b\r\n- [x] c\r\n"
    box.ralph("revert", "--to", 3)
    assert "\nb\n" in three.read("new.txt") and "[ ]" not in tasks(three)


def test_after_a_merge_it_says_which_branch_has_what(three, box):
    (box.user_home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    three.run(*THREE, tasks="TASKS.md")
    box.ralph("merge")
    said = box.ralph("revert", "--round", 1).out
    assert "You are on the run's branch, ralph/" in said and "main still has that work" in said
    box.ralph("merge", "--unfinished")
    assert three.git("branch", "--show-current") == "main\n" and "a.txt" not in three.tracked()
    assert three.read("new.txt") == LINES.replace("17", "b")


def test_other_loops_are_pointed_to_the_flag_that_they_have(box):
    box.ralph("drill", "why?", "--answers", 1, "--max-rounds", 1, "--agent", box.agent(), code=3)
    assert "--to 0" in box.ralph("revert", "--round", 1, code=2).err
