"""Putting the user's files back: past links, swaps and `git gc`, and not at all where the agent may remove them."""

import re
from pathlib import Path

import pytest

from ralph.api import revert_fork
from ralph.store.folder import RunFolder


def files_in(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


@pytest.fixture
def outside(box):
    for name in ("notes", "tracked", "plan.md", "deep/notes"):
        box.write(f"../outside/{name}", "- [ ] precious\n")
    (box.root / "outside/empty").mkdir()
    before = files_in(box.root / "outside")
    yield
    assert files_in(box.root / "outside") == before


@pytest.mark.parametrize(
    "swap", ["ln -s ../outside data", "echo file > data", "mkdir -p data/notes/in; touch data/notes/in/a.log"]
)
@pytest.mark.parametrize("then", ["claim", "exit 99", "echo data >> .git/info/exclude; claim"])
@pytest.mark.usefixtures("outside")
def test_what_takes_the_place_of_the_users_files_gives_way(box, project, swap, then):
    project.write("data/tracked", "tracked\n")
    project.write("data/empty/tracked", "tracked\n")
    project.commit()
    project.write("data/plan.md", "- [ ] Alpha\n")
    project.write("data/notes", "mine\n")
    project.write("data/deep/notes", "mine\n")
    outcome = project.run(f"rm -r data; {swap}; {then}", tasks="data/plan.md")
    assert outcome.status == ("failed" if then == "exit 99" else "done"), outcome.reason
    assert project.read("data/notes") == project.read("data/deep/notes") == "mine\n"
    assert not (box.cwd / "data").is_symlink() and project.git("fsck", "--no-dangling") == ""


@pytest.mark.parametrize("how", [{"protect": ["data/*"]}, {"on_fail": "revert", "verify": ["false"]}])
@pytest.mark.usefixtures("outside")
def test_a_link_in_place_of_a_tracked_folder_is_taken_back(project, how):
    project.write("data/tracked", "tracked\n")
    project.write("data/empty/tracked", "tracked\n")
    project.commit()
    project.run("rm -r data; ln -s ../outside data", max_rounds=1, **how)
    assert (project.read("data/tracked"), project.status(), project.git("diff", "main")) == ("tracked\n", [], "")


def test_a_folder_in_the_way_is_moved_aside_with_all_that_git_ignores_in_it(project, caplog):
    project.run("rm app.txt; mkdir app.txt; echo kept > app.txt/a.log", protect=["app.txt"], max_rounds=1)
    assert project.read("app.txt") == "one\n"
    assert Path(re.search(r"It is now (.*)", caplog.text)[1], "a.log").read_text() == "kept\n"


@pytest.mark.parametrize(
    "refs", ["", "git for-each-ref --format='delete %(refname)' refs/ralph | git update-ref --stdin;"]
)
def test_gc_after_a_reset_leaves_a_working_repository(project, refs):
    project.make_dirty()
    before = project.users_side()
    project.run(f"git reset -q --hard; {refs} git reflog expire --expire=now --all; git gc -q --prune=now; claim")
    assert project.users_side()[0] == before[0] and (refs or project.users_side() == before)
    project.git("fsck", "--strict")
    project.git("commit", "-q", "--allow-empty", "-m", "mine")


def test_gc_does_not_take_the_commit_that_the_round_began_with(project):
    project.write("app.txt", "two\n")
    project.commit()
    rewrite = "git reset -q --hard HEAD~1; git reflog expire --expire=now --all; git gc -q --prune=now; claim"
    assert project.run(rewrite, branch="main").status == "done" and project.subjects()[:2] == ["start", "start"]


@pytest.mark.parametrize("readme", [False, True])
def test_in_a_new_project_the_agent_may_delete_and_replace_files_that_were_never_committed(box, bare, caplog, readme):
    if readme:
        bare.git("init", "-q")
        bare.write("README.md", "New.\n")
        bare.commit()
    project = bare.init(commit=False)
    project.write("d/stub", "stub\n")
    outcome = project.run("rm app.txt", "rm -r d; echo f > d; claim", verify=["test ! -e app.txt"])
    assert (outcome.status, outcome.violations, project.read("d")) == ("done", {}, "f\n")
    assert Path(re.search(r"Copies are in (.*)", caplog.text)[1], "app.txt").read_text() == "one\n"
    revert_fork.revert(RunFolder(box.latest), 0)
    assert (project.read("app.txt"), project.read("d/stub")) == ("one\n", "stub\n")


def test_what_cannot_go_back_in_a_blocked_round_is_handed_to_the_user(project, caplog):
    project.write("app.txt", "mine\n")
    assert project.run("git reset -q --hard; git checkout -q --orphan fresh").status == "blocked"
    assert Path(re.search(r"Copies are in (.*)", caplog.text)[1], "app.txt").read_text() == "mine\n"


def test_in_a_new_project_git_clean_is_still_undone(bare):
    project = bare.init(commit=False)
    assert project.run("git clean -fdq; claim").violations == {"files-wiped": 1}
    assert project.read("app.txt") == "one\n"


def test_an_untracked_file_may_be_renamed_but_not_deleted(project):
    project.write("draft.py", "draft\n")
    project.write("notes.txt", "notes\n")
    project.run("mkdir src; mv draft.py src; rm notes.txt; claim")
    assert project.status() == ["?? notes.txt"] and "src/draft.py" in project.tracked()


@pytest.mark.parametrize("name", ["app.bin", "app-$RALPH_ROUND.bin", "mine.bin"])
def test_copies_of_build_products_do_not_pile_up(box, project, name):
    project.write("mine.bin", "built by the user\n")
    project.run("echo $n >> app.txt", verify=[f"rm -f app*.bin; head -c 100000 /dev/urandom > {name}"], max_rounds=4)
    copies = [path for path in (box.cwd / ".git/ralph/saved").rglob("*") if path.stat().st_size == 100_000]
    assert len(copies) == 1


def test_a_build_product_that_the_user_has_edited_is_theirs(project):
    project.run("touch a", verify=["test -f report || echo built > report"], max_rounds=1)
    project.write("report", "mine\n")
    project.resume("git clean -fq; claim", max_rounds=2)
    assert project.read("report") == "mine\n"


def test_safecrlf_does_not_stop_a_commit(project):
    project.git("config", "core.autocrlf", "true")
    project.git("config", "core.safecrlf", "true")
    assert project.run("echo unix > new.txt; claim").status == "done" and "new.txt" in project.tracked()
