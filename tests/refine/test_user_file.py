"""The user's file: its bytes, its secrets, its repository, and going back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ralph
from ralph import Options, UsageError
from ralph.api import revert_fork
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.workspace.onefile.draft import Draft
from tests.refine.helpers import DRAFT, WORDS, add, edit, read, refine, text_in, whole, writer

TEXT = "Café one\nline two\nline three"
SAVED = [
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r\n", 1).encode() + b"\n\n",
    lambda text: text.replace("\n", "\r").encode() + b"\r",
    lambda text: text.encode("utf-8-sig"),
    lambda text: (text + "\n").replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.encode("cp1252"),
    lambda text: ("\ufeff" + text).encode("utf-16-be"),
    lambda text: text.encode("utf-16-le"),
]


@pytest.mark.parametrize("save", SAVED)
def test_only_the_edit_changes_however_the_file_was_saved(box, save):
    agent = writer(edit("one\nline two", "one\nline alpha"), whole(TEXT.replace("two", "alpha beta") + "\n"))
    refine(box, WORDS, agent, save(TEXT))
    assert box.verdicts() == ["KEEP", "KEEP"]
    assert (box.cwd / "note.md").read_bytes() == save(TEXT.replace("two", "alpha beta"))


def test_a_stray_byte_stays_and_the_writer_sees_the_text_around_it(box):
    agent = writer(edit("one", "alpha →"), edit("two", "beta"))
    refine(box, WORDS, agent, "Café one\r\nline two\r\n".encode() + b"it\x92s\r\n")
    assert box.verdicts() == ["KEEP", "KEEP"]
    assert all("Café" in prompt and "it’s" in prompt for prompt in agent.prompts())
    assert (box.cwd / "note.md").read_bytes() == "Café alpha →\r\nline beta\r\n".encode() + b"it\x92s\r\n"


def test_a_candidate_that_would_be_read_back_as_another_text_is_not_kept(box):
    agent = writer(edit("Café", "alpha CafÃ©"), edit("two", "beta"))
    refine(box, WORDS, agent, TEXT.encode("cp1252"))
    assert box.verdicts() == ["CRASH", "KEEP"]
    assert (box.cwd / "note.md").read_bytes() == TEXT.replace("two", "beta").encode("cp1252")


@given(st.text("ab\r\n"), st.text("ab\n"))
def test_line_ends_never_alter_the_text(raw, text):
    assert Draft(raw).with_text(text).text == text
    assert Draft(raw).with_text(Draft(raw).text).raw == raw


def test_a_large_draft_is_refined_through_small_edits(box):
    lines = [
        f"Line {number} of a long text, with trailing space. " + ["\r\n", "\n"][number % 2] for number in range(4500)
    ]
    before = "".join(lines)
    assert len(before) > 200_000
    refine(box, WORDS, writer(edit("Line 7 of", "alpha of"), edit("Line 4400 of", "beta of")), before)
    assert read(box) == before.replace("Line 7 of", "alpha of").replace("Line 4400 of", "beta of")


def test_a_link_and_a_mode_are_kept_and_nothing_is_left_beside_the_file(box):
    real = box.write("real/a.md", DRAFT)
    real.chmod(0o640)
    (box.cwd / "note.md").symlink_to("real/a.md")
    refine(box, "- command: grep -q alpha note.md", writer(add("x"), add("alpha")), None)
    assert (box.cwd / "note.md").is_symlink() and "alpha" in real.read_text()
    assert (real.stat().st_mode & 0o777, list(real.parent.iterdir())) == (0o640, [real])


@pytest.mark.parametrize("name", ["run.json", "state.json", ".gitignore", "rounds"])
def test_a_name_that_a_run_uses_itself_is_no_problem(box, name):
    assert refine(box, WORDS, writer(edit("x", "alpha beta gamma")), '"x"', name).status == "done"
    assert read(box, name) == (box.latest / f"draft-{name}").read_text() == '"alpha beta gamma"'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_secret_stays_in_the_file_and_out_of_everything_else(box, monkeypatch, encoding):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "s3cr3t-Value-42")
    monkeypatch.setenv("OTHER_TOKEN", "an0ther-Value-43")
    before = f"{DRAFT}Use {secret}.\n"
    agent = writer(lambda request: whole(text_in(request.prompt) + "alpha\n"), add("beta [redacted:OTHER_TOKEN]"))
    refine(box, WORDS, agent, before.encode(encoding))
    assert box.verdicts() == ["KEEP", "CRASH"]
    assert (box.cwd / "note.md").read_bytes() == (before + "alpha\n").encode(encoding)
    stored = b"".join(path.read_bytes() for path in box.latest.rglob("*") if path.is_file())
    assert secret.encode() not in stored.replace(b"\0", b"") and secret not in "".join(agent.prompts())
    revert_fork.revert(RunFolder(box.latest), 0)
    assert (box.cwd / "note.md").read_bytes() == before.encode(encoding)


def test_commit_takes_that_path_alone_and_says_that_it_skips_hooks(box):
    box.git("init", "-q")
    box.write("note.md", DRAFT), box.write("other.txt", "1")
    box.git("add", "."), box.git("commit", "-qm", "Start")
    box.write("other.txt", "2"), box.git("add", "other.txt")
    box.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    box.write("criteria.yaml", WORDS)
    agent = box.agent(f"reply = [{add('alpha')}, {add('x')}, {add('beta')}][round - 1]")
    result = box.ralph(
        "refine", "note.md", "--criteria", "criteria.yaml", "--agent", agent, "--commit", "--max-rounds=3", code=3
    )
    assert "skip the repository's pre-commit hook" in result.err
    log = box.git("log", "--format=%s", "--name-only", "-2").split("\n")
    assert log == ["Added beta (2/3)", "", "note.md", "Added alpha (1/3)", "", "note.md", ""]
    assert box.git("status", "--porcelain", "-uno") == "M  other.txt\n"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "ralph <ralph@localhost>, ralph <ralph@localhost>"),
        ({"user.name": "U"}, "U <ralph@localhost>, U <ralph@localhost>"),
        ({"user.name": "U", "user.email": "u@x", "author.name": "A", "committer.email": "c@x"}, "A <u@x>, U <c@x>"),
    ],
)
def test_a_commit_has_the_names_that_git_would_give_it_or_else_ralphs(box, settings, expected):
    box.git("init", "-q")
    for key, value in settings.items():
        box.git("config", key, value)
    refine(box, WORDS, writer(add("alpha")), commit=True, max_rounds=1)
    assert box.git("log", "-1", "--format=%an <%ae>, %cn <%ce>").strip() == expected


def test_revert_restores_the_file_and_refuses_to_lose_an_edit(box):
    agent = writer(add("alpha"), add("beta"), add("gamma"))
    refine(box, WORDS, agent, max_rounds=2)
    folder, mine = RunFolder(box.latest), read(box) + "Mine.\n"
    box.write("note.md", mine)
    with pytest.raises(UsageError, match="--force"):
        revert_fork.revert(folder, 1)
    assert read(box) == mine
    revert_fork.revert(folder, 1, force=True)
    assert read(box) == DRAFT.replace("Note\n", "Note\nalpha\n")
    assert [path.read_text() for path in box.latest.glob("saved-*")] == [mine]
    outcome = ralph.resume(options=Options(agent=agent, max_rounds=3))
    assert (outcome.result["kept"], outcome.result["score"]) == ([1, 3], 2)
    assert "2 | 2/3 | +1 | KEEP | Added beta" in (box.latest / "refinement_log.md").read_text()


def test_a_fork_goes_on_from_its_own_round(box):
    refine(box, WORDS, writer(add("alpha"), add("beta")))
    parents = read(box)
    revert_fork.fork(RunFolder(box.latest), 1, Home(box.home))
    assert read(box) == parents
    outcome = ralph.resume(options=Options(agent=writer(None, add("gamma"))))
    assert (outcome.result["kept"], read(box)) == ([1, 2], DRAFT.replace("Note\n", "Note\ngamma\nalpha\n"))
