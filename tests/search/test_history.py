"""The look `history`, on real repositories."""

import itertools
import os
import random
import shutil
import string
from contextlib import closing

import pytest

from ralph.looks import Look
from ralph.search import history as module
from ralph.search.files import list_context
from ralph.search.history import commit_text, history
from ralph.search.index import ContextIndex
from ralph.system.git import Git, GitError
from tests.drill.players import Player

TOKEN = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
KEY_LINES = ["".join(random.Random(n).choices(string.ascii_letters + string.digits, k=64)) for n in range(20)]


@pytest.fixture
def commit(box, monkeypatch):
    box.git("init", "-q")
    minutes = itertools.count()

    def commit(message, files, cwd=None):
        for name, content in files.items():
            (box.cwd / name).unlink() if content is None else box.write(name, content)
        date = f"{1_700_000_000 + 60 * next(minutes)} +0000"
        for who in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{who}_DATE", date)
        box.git("add", "--all", "--force", cwd=cwd)
        box.git("commit", "-qm", message, cwd=cwd)
        return box.git("rev-parse", "HEAD", cwd=cwd).strip()

    return commit


def look(box, *context, budget=12_000, **fields):
    paths = context or (".",)
    with closing(ContextIndex(list_context(paths, box.cwd), box.cwd, lambda: None)) as index:
        seen = history(index, Look("history", **fields), budget)
    assert len((seen.note + "".join(p.path + p.text for p in seen.passages)).encode()) <= budget
    return seen


def subjects(seen):
    return [passage.text.split("\n\n")[1] for passage in seen.passages]


def everything(seen):
    return "".join(passage.text for passage in seen.passages) + seen.note


def test_a_drill_sees_the_commit_that_it_asks_for(box, commit):
    commit("Add the pool", {"pool.py": "SIZE = 50\n"})
    guilty = commit("Save memory", {"pool.py": "SIZE = 5\n"})
    replies = iter([{"look": [{"tool": "history", "path": "pool.py"}]}, {"question": "Why so small?"}])
    player = Player(question=lambda _: next(replies))
    player.drill(context=["."])
    first, second = player.prompts("question")
    assert guilty not in first
    assert guilty in second and "-SIZE = 50" in second


def test_commits_by_path_query_and_id(box, commit):
    commit("Start", {"src/pool.py": "SIZE = 50\n", "src/web.py": "PORT = 80\n", "README": "Hello\n"})
    shrink = commit("Save memory\n\nTicket 12.", {"src/pool.py": "SIZE = 5\n", "README": "Hello again\n"})
    commit("Move the port", {"src/web.py": "PORT = 81\n"})
    commit("Mention the size", {"README": "Hello again\nBye\n"})
    for fields, expected in [
        ({}, ["Mention the size", "Move the port", "Save memory", "Start"]),
        ({"path": "pool.py"}, ["Save memory", "Start"]),
        ({"path": str(box.cwd / "src") + "/"}, ["Move the port", "Save memory", "Start"]),
        ({"query": "size"}, ["Mention the size", "Save memory", "Start"]),
        ({"query": "size", "path": "src"}, ["Save memory", "Start"]),
        ({"query": "hello again"}, ["Save memory"]),
        ({"query": shrink[:7]}, ["Save memory"]),
        ({"path": f"commit:{shrink[:10]}"}, ["Save memory"]),
        ({"query": "HEAD~1"}, ["Move the port"]),
    ]:
        assert subjects(look(box, **fields)) == expected, fields
    (passage,) = look(box, query=shrink, path="src/pool.py").passages
    assert (passage.path, passage.line) == (f"commit:{shrink[:10]}", 1)
    assert passage.text.replace("+00:00", "Z") == (
        f"commit {shrink}\nDate: 2023-11-14T22:14:20Z\n"
        "Author: Test\n\nSave memory\n\nTicket 12.\n\n"
        "--- a/src/pool.py\n+++ b/src/pool.py\n@@ -1,1 +1,1 @@\n-SIZE = 50\n+SIZE = 5\n"
    )


def test_a_line_is_followed_through_moves_renames_and_unsaved_edits(box, commit):
    lines = [f"line_{n} = {n}\n" for n in range(100)]
    commit("Start", {"old.py": "".join(lines)})
    lines[50] = "line_50 = 'wrong'\n"
    commit("Break it", {"old.py": "".join(lines)})
    lines[:0] = [f"import m{n}\n" for n in range(30)]
    commit("Add imports", {"old.py": "".join(lines)})
    commit("Rename", {"old.py": None, "new.py": "".join(lines)})
    box.write("new.py", "# unsaved\n" * 20 + "".join(lines))
    assert subjects(look(box, path="new.py", line=101)) == ["Break it", "Start"]
    assert subjects(look(box, path="new.py:25")) == ["Add imports"]
    assert subjects(look(box, path="new.py")) == ["Rename", "Add imports", "Break it", "Start"]


def test_only_what_the_context_allows(box, commit):
    hidden = {
        "other/notes.txt": "canary outside\n",
        "other/gone.txt": "canary outside, deleted\n",
        "app/.env": "COLOUR=canary\n",
        "app/id_rsa": "canary\n",
        "app/dump.sql": "canary, ignored since\n",
        "app/node_modules/x/index.js": "canary\n",
        "app/linked.txt": "canary, a link since\n",
        "app/account.json": '{"type": "service_account", "private_key": "canary"}',
    }
    commit("Start", {**hidden, "app/main.py": "run()\n", "app/legacy/old.py": "retired()\n"})
    gone = [name for name in hidden if name != "other/notes.txt"]
    private = commit("Only a canary", {"app/.env": "COLOUR=canary2\n", "other/notes.txt": "canary again\n"})
    commit("Clean up", {**dict.fromkeys([*gone, "app/legacy/old.py"]), "app/.gitignore": "*.sql\n"})
    shutil.rmtree(box.cwd / "app/legacy")
    (box.cwd / "app/linked.txt").symlink_to("../other/notes.txt")
    commit("Link", {"app/account.json": "{}\n"})
    asks = [{}, {"query": "canary"}, {"query": private}, {"path": "."}, {"path": ".."}, *({"path": p} for p in hidden)]
    for fields in asks:
        assert "canary" not in everything(look(box, "app", **fields)), fields
    assert not look(box, "app", query="canary").passages
    assert subjects(look(box, "app", query="retired")) == ["Clean up", "Start"]
    assert subjects(look(box, "app", path="app/legacy/old.py")) == ["Clean up", "Start"]
    assert "retired" not in everything(look(box, "app/main.py"))


def test_a_named_store_of_keys_has_no_history(box, commit):
    commit("Start", {".env": "COLOUR=canary\n"})
    assert not look(box, ".env").passages


def test_secrets_are_masked_and_cannot_be_guessed(box, commit):
    def source(lines):
        return 'KEY = """\n-----BEGIN PRIVATE KEY-----\n' + "\n".join(lines) + '\n-----END PRIVATE KEY-----\n"""\n'

    commit(f"Use {TOKEN}", {"a.py": f'token = "{TOKEN}"\n', "b.py": source(KEY_LINES[:-1])})
    commit("Mend the key", {"b.py": source([*KEY_LINES[:10], KEY_LINES[-1], *KEY_LINES[11:-1]])})
    text = everything(look(box)) + commit_text(Git(box.cwd), "HEAD~", lambda _: True, 5000)
    assert "[redacted:" in text and "a masked secret changed" in text
    assert not [secret for secret in (TOKEN, *KEY_LINES) if secret[4:16] in text]
    wrong = look(box, query="ghp_notthesecret")
    for guess in (TOKEN[:12], f'"{TOKEN[:6]}', KEY_LINES[-1][:8], KEY_LINES[3][:8], "redacted"):
        seen = look(box, query=guess)
        assert (seen.passages, seen.note) == ((), wrong.note)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_encoding(box, commit, encoding):
    commit(
        "Start", {"menu é.txt": "Le café est prêt.\r\nprix = 2\r\n".encode(encoding), "logo.png": b"\x89PNG\0\1" * 50}
    )
    commit("Hausse", {"menu é.txt": "Le café est prêt.\r\nprix élevé = 3\r\n".encode(encoding)})
    for query in ("ÉLEVÉ", "= 3"):
        (passage,) = look(box, query=query).passages
        assert passage.text.endswith(
            "+++ b/menu é.txt\n@@ -1,2 +1,2 @@\n Le café est prêt.\n-prix = 2\n+prix élevé = 3\n"
        )


def test_names_and_queries_are_not_options_and_config_runs_nothing(box, commit):
    names = ["--output=made", ":(top)*", "*"]
    for name in names:
        commit(f"Add {name}", {name: f"text of {name}\n"})
    commit("Attributes", {".gitattributes": "* diff=mine\n"})
    signed = box.git("cat-file", "commit", "HEAD").replace("\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n\n", 1)
    (box.root / "signed").write_text(signed)
    box.git("update-ref", "HEAD", box.git("hash-object", "-w", "-t", "commit", box.root / "signed").strip())
    program = box.root / "program"
    program.write_text(f"#!/bin/sh\ntouch {box.cwd}/made\n")
    program.chmod(0o755)
    for key in (
        "diff.external",
        "diff.mine.textconv",
        "diff.mine.command",
        "gpg.program",
        "core.fsmonitor",
        "core.pager",
    ):
        box.git("config", key, program)
    for key in ("log.showSignature=true", "color.ui=always", "log.showRoot=false", "i18n.logOutputEncoding=UTF-16"):
        box.git("config", *key.split("="))
    for name in names:
        assert subjects(look(box, path=name)) == subjects(look(box, query=name, path=name)) == [f"Add {name}"]
    assert len(look(box).passages) == 4
    with pytest.raises(GitError):
        commit_text(Git(box.cwd), "--output=made", lambda _: True, 1000)
    assert not os.path.exists(box.cwd / "made")


def test_a_merge_counts_for_what_it_wrote_itself(box, commit):
    commit("Start", {"a.py": "x = 1\n", "b.py": "y = 1\n"})
    box.git("checkout", "-qb", "side")
    commit("Side", {"a.py": "x = 2\n", "b.py": "y = 2\n"})
    box.git("checkout", "-q", "main")
    commit("Main", {"a.py": "x = 3\n"})
    box.git("merge", "--no-commit", "-Xtheirs", "side")
    merge = commit("Merge", {"a.py": "x = 23\n"})
    assert subjects(look(box, query="x = 23")) == ["Merge"]
    assert subjects(look(box, query="y = 2")) == ["Side"]
    assert "+y = 2" in look(box, query=merge).passages[0].text


def test_several_repositories_a_worktree_and_a_shallow_clone(box, commit):
    commit("One", {"a.py": "a = 1\n"})
    commit("Two", {"a.py": "a = 2\n"})
    box.git("worktree", "add", "-q", box.root / "tree")
    box.git("clone", "-q", "--depth=1", f"file://{box.cwd}", box.root / "shallow")
    box.git("init", "-q", "inner")
    commit("Inner", {"inner/b.py": "b = 1\n"}, cwd=box.cwd / "inner")
    assert subjects(look(box)) == ["Inner", "Two", "One"]
    assert subjects(look(box, path="inner")) == ["Inner"]
    assert subjects(look(box, "../tree", path="a.py")) == ["Two", "One"]
    shallow = everything(look(box, "../shallow"))
    assert "shallow clone" in shallow and "+a = 2" not in shallow


def test_a_bad_look_says_what_to_do(box, commit):
    box.write("a.py", "a = 1\n")
    assert "`search`" in look(box).note  # the repository is empty
    commit("Start", {"b.py": "b = 1\n"})
    for fields, words in [
        ({"path": "nowhere"}, "`list`"),
        ({"path": "x" * 5000}, "No "),
        ({"path": "a.py", "line": 9}, "has 1 line"),
        ({"line": 1}, "one file"),
        ({"query": "abcdef123"}, "shorter `query`"),
    ]:
        seen = look(box, **fields)
        assert not seen.passages and words in seen.note, fields
    shutil.rmtree(box.cwd / ".git/objects")
    assert "could not read" in look(box).note
    shutil.rmtree(box.cwd / ".git")
    assert "no git repository" in look(box).note


def test_the_budget_is_shared_and_the_rest_is_counted(box, commit):
    for n in range(12):
        commit(f"Change {n}", {"a_big.txt": "".join(f"é {n} {i}\n" for i in range(500)), "z_small.py": f"z = {n}\n"})
    for budget in (0, 100, 1500, 8000):
        seen = look(box, budget=budget)
        if budget > 1000:
            assert f"{12 - len(seen.passages)} older commits left out" in seen.note
            assert "+z = 11" in seen.passages[0].text and "more lines" in seen.passages[0].text
    assert "+é 11 400" in look(box, query="11 400", budget=1500).passages[0].text
    assert len(commit_text(Git(box.cwd), "HEAD", lambda _: True, 900).encode()) <= 900


def test_many_small_commits_say_that_there_are_more(box, commit):
    for n in range(32):
        commit(f"Change {n}", {"a.py": f"a = {n}\n"})
    seen = look(box)
    assert len(seen.passages) == 30 and "At least 1 older commit left out" in seen.note


def test_a_search_that_runs_out_of_time_says_so(box, commit, monkeypatch):
    commit("Start", {"a.py": "a = 1\n"})
    monkeypatch.setattr(module, "SECONDS", 0)
    assert "Time ran out" in look(box, query="nothing").note


def test_one_commit_shows_only_allowed_paths_from_any_folder(box, commit):
    commit("Start", {"src/a.py": "a = 1\n", "b.py": "b = 1\n", "src/.env": "COLOUR=canary\n"})
    text = commit_text(Git(box.cwd / "src"), "main", lambda path: path.startswith("src/"), 2000)
    assert "+a = 1" in text and "b.py" not in text and "canary" not in text
    assert "Start" not in commit_text(Git(box.cwd), "main", lambda _: False, 2000)
