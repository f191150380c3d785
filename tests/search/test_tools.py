"""The looks `list`, `search` and `read`, and the overview of a context."""

import json
from random import Random

import pytest

from ralph.looks import Look
from ralph.search.overview import file_map, material
from ralph.search.tools import show
from tests.search.samples import POOL, RECORDS, TAKE, function, index_of, is_true, size, write_project


@pytest.fixture
def index(box):
    write_project(box)
    with index_of() as index:
        yield index


def look(index, tool, path=None, query=None, line=None, budget=8000):
    seen = show(index, Look(tool, path, query, line), budget)
    assert size(seen.passages) + len(seen.note.encode()) <= budget
    assert all(is_true(index, passage) for passage in seen.passages if passage.path in index.files)
    return seen


def test_list_gives_files_and_outlines(index):
    for path, text in [
        (None, "src/: app.py 3KB, pool.py"),
        ("./src/", "3 files"),
        ("pool.py", "1: class Pool\n2:   def first(self)\n82:   def take(self)"),
        ("CHANGES.md", "1: # Changes\n3: ## 2.0"),
        ("data/pretty.json", "[900 records of {id, tags: [...], text}]\n2: r0"),
        ("data/flat.json", "{items: [900 records of {id"),
        ("data/load.csv", "time,load\n0,0"),
        ("data/app.log", "Last: 12:00:59 INFO café request 2999 served"),
    ]:
        seen = look(index, "list", path)
        assert (seen.passages, text in seen.note, "no heading" in seen.note) == ((), True, False), seen.note


def test_an_outline_has_every_style_of_rst_heading(box):
    headings = ["*****\nGuide\n*****", "#########\n  Setup\n#########", "Usage\n=====", "``run()``\n+++++++++", "----"]
    box.write("guide.rst", "".join(f"{heading}\n\nText.\n\n" for heading in headings))
    with index_of() as index:
        outline = look(index, "list", "guide.rst").note
        assert outline.split("\n")[1:] == ["2: Guide", "8: Setup", "13: Usage", "18: ``run()``"]
        assert "Line 8 is in Setup (lines 7-12)" in look(index, "read", "guide.rst", "Setup").note


def test_a_long_outline_keeps_the_methods_of_a_lone_class(box):
    box.write("big.py", "class Big:\n" + "\n".join(function(f"m{n}", 1, "    ") for n in range(400)))
    with index_of() as index:
        note = look(index, "list", "big.py", budget=1500).note
    assert "1: Big\n2:   m0\n6:   m1\n" in note and " more. `search`" in note


def test_search_puts_definitions_first_and_spreads_over_files(index):
    seen = look(index, "search", query="TAKE", budget=1500)
    assert {(p.path, p.line) for p in seen.passages[:2]} == {("src/pool.py", 82), ("src/queue.py", 2)}
    assert list(dict.fromkeys(p.path for p in seen.passages))[2:] == ["src/app.py", "tests/test_pool.py", "CHANGES.md"]
    assert f"206 matching lines in 5 files. {206 - len(seen.passages)} more" in seen.note
    assert look(index, "search", query="Queue.take").passages[0].path == "src/queue.py"
    assert {p.path for p in look(index, "search", "tests", "take").passages} == {"tests/test_pool.py"}
    assert {p.path for p in look(index, "search", "*.md", "take").passages} == {"CHANGES.md"}


def test_search_takes_a_query_as_a_model_means_it(index):
    for query in [
        "size (0) <",
        r"pool\.size \(0\)",
        "xyzzy|REFUSED",
        "xyzzy | refused",
        "error.*refused",
        '"refused:"',
    ]:
        seen = look(index, "search", query=query)
        assert ([p.line for p in seen.passages], seen.note) == ([1701], "1 matching line in 1 file."), query
    seen = look(index, "search", query="refusing requests error")
    assert (seen.passages[0].line, "No line holds" in seen.note) == (1701, True)
    assert look(index, "search", query="(x+x+)+xyzzy$").passages == ()


def test_search_folds_repeats_but_not_a_few_rows(index):
    seen = look(index, "search", "data/app.log", "request")
    assert [p.line for p in seen.passages] == [1, 1701, 3000]
    assert "data/app.log:1 is the first of 2,999 like it, up to line 3000." in seen.note
    assert len(look(index, "search", "load.csv", ",").passages) == 21


def test_a_hit_in_a_long_line_is_clipped_at_words(index):
    seen = look(index, "search", "data/flat.json", "valve")
    (hit,) = seen.passages
    assert hit.text.split()[0] in ("filler", "words") and "the valve stuck" in hit.text and len(hit.text) < 500
    assert look(index, "search", "data/flat.json", "filler").note.startswith("1 matching line in 1 file. Long lines")


def test_read_gives_whole_functions(index):
    seen = look(index, "read", "src/pool.py:120")
    assert TAKE in seen.passages[0].text and seen.passages[0].text.endswith("is done'\n")
    assert f"of {POOL.count(chr(10))}. Line 120 is in Pool.take (lines 82-149)." in seen.note
    for path, query in [("src/pool.py", "take"), ("pool.py", "def take("), (None, "Pool.take")]:
        assert look(index, "read", path, query).passages[0].text.startswith(TAKE)
    assert look(index, "read", "src/pool.py", line=120, budget=2400).passages[0].text.strip("\n") == TAKE.strip("\n")
    assert look(index, "read", "data/app.log").note == "Lines 1-100 of 3000."


def test_read_gives_part_of_a_huge_function(index):
    seen = look(index, "read", "src/queue.py", line=500)
    assert seen.passages[0].line < 500 < seen.passages[0].line + seen.passages[0].text.count("\n")
    assert "is in huge (lines 9-1010, shown in part)" in seen.note


def test_read_knows_the_class_deep_in_a_long_file(box):
    box.write("big.py", "class Big:\n" + "\n".join(function(f"m{n}", 30, "    ") for n in range(400)))
    with index_of() as index:
        assert "is in Big.m390 " in look(index, "read", "big.py", "Big.m390").note


def test_read_gives_whole_records(index):
    for path, query, line in [("pretty.json", None, 4905), ("flat.json", "valve", None), ("flat.json", "valve", 1)]:
        (passage,) = look(index, "read", path, query, line).passages
        records = json.loads(f"[{passage.text.strip().strip(',')}]")
        assert RECORDS[700] in records and len(records) > 5
    assert look(index, "read", "flat.json").passages[0].text.startswith('{"items":[{"id":"r0"')


def test_a_bad_look_says_what_to_do_and_shows_nothing(box):
    box.write("outside.md", "HIDDEN"), box.write("ctx/.env", "TOKEN=HIDDEN"), box.write("ctx/empty.md", "")
    box.write("ctx/notes.md", "one\ntwo\n"), box.write("ctx/more.md", "x"), box.write("ctx/a.bin", bytes(range(256)))
    box.write("ctx/node_modules/a.js", "HIDDEN"), box.write("ctx/.gitignore", "build/\n"), box.write("ctx/build/b", "x")
    (box.cwd / "ctx/link.md").symlink_to("../outside.md")
    with index_of("ctx") as index:
        assert index.left_out == {
            "ctx/.env": "secret",
            "ctx/a.bin": "binary",
            "ctx/link.md": "linked",
            "ctx/node_modules/a.js": "ignored",
            "ctx/build/b": "ignored",
        }
        for arguments, note in [
            (("grep",), "Use one of: list, search"),
            (("search",), "needs a `query`"),
            (("read",), "needs the `path` of one file"),
            (("patterns", "ctx"), "such as: "),
            (("read", "ctx/note.md"), "Near names: ctx/notes.md"),
            (("read", "ctx/notes.md", None, 3), "from 1 to 2"),
            (("read", "ctx/notes.md", None, -1), "from 1 to 2"),
            (("read", "ctx/notes.md", "three"), "does not hold"),
            (("read", "ctx/notes.md\0"), "not a file's name"),
            (("read", "ctx/link.md"), "it is a link"),
            (("read", "ctx/.env"), "it holds keys"),
            (("read", "ctx/build/b"), "it is ignored"),
            (("read", "ctx/empty.md"), "is empty"),
            (("search", None, "HIDDEN"), "No line holds"),
            *((("read", path), "not among") for path in ("ctx/../outside.md", str(box.cwd / "outside.md"))),
            *((("list", path), "not among") for path in ("..", "/", "~")),
        ]:
            seen = look(index, *arguments)
            assert (seen.passages, note in seen.note) == ((), True), (arguments, seen.note)


def test_a_context_may_lie_outside_the_folder(box, monkeypatch):
    box.write("a/x/one.md", "one"), box.write("b/two.md", "two"), box.write("here/three.md", "three")
    monkeypatch.chdir(box.cwd / "here")
    with index_of("../a", str(box.cwd / "b"), ".") as index:
        assert all(name in look(index, "list").note for name in ("../a/x/: one.md", "b/: two.md", "./: three.md"))
        for path in ("../a", "x", str(box.cwd / "a"), "../b", "b/"):
            assert look(index, "list", path).note.startswith("1 file."), path
        assert look(index, "read", "../b/two.md").passages[0].text == "two"


def test_any_look_keeps_to_its_budget_and_to_the_text(index):
    random = Random(1)
    paths = [None, "", "data", "\ud800", "*", "[", *index.files, *index.files]
    queries = [None, None, "e", "take", "é", '"', "|", "a|", "\\", ".*", "\ud800", "$", "_", "x\ny", "OR", "a" * 9000]
    for _ in range(250):
        tool, line = random.choice(["list", "search", "read", "read"]), random.choice([None, 0, 1, 7, 230, 10**30])
        look(index, tool, random.choice(paths), random.choice(queries), line, random.choice([0, 90, 400, 1500, 9000]))


def test_the_map_folds_tests_and_docs_before_source(box):
    for folder in ("docs", "src/shop", "tests"):
        for number in range(30):
            box.write(f"{folder}/part_{number}.{'md' if folder == 'docs' else 'py'}", "x = 1\n")
    with index_of() as index:
        assert all(len(file_map(index, budget).encode()) <= budget for budget in range(0, 2000, 37))
        assert file_map(index, 600).count(".py 6B") >= 30 > file_map(index, 600).count(".md 6B")
        assert file_map(index, 9000).count(" 6B") == 90


def test_material(box):
    write_project(box)
    for paths, expected in [(["src", "CHANGES.md"], "code"), (["data"], "records"), (["CHANGES.md"], "prose")]:
        with index_of(*paths) as index:
            assert material(index) == expected
