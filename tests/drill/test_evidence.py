"""`--context`: what is shown, and which quotes are believed."""

import gzip
import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ralph
from ralph.search.files import list_context
from ralph.search.index import ContextIndex
from ralph.search.passages import LONGEST, split
from ralph.search.quotes import locate
from ralph.store.folder import RunFolder
from ralph.views.report import render, report_of
from tests.drill.players import BEDROCK, CLAIM, Player, citing, nodes
from tests.support.sandbox import summary_of_run

NOTES = "# Café notes\n\nAt night the pool of 40 connections\nran dry. It’s unsafe at ttl=50, or at 2.5 s.\n"


def markdown(folder):
    """The report's title, and the drill's own sections."""
    return render(folder, "md").partition("\n")[0] + "\n\n" + report_of(folder).markdown()


def index_of(*paths):
    return closing(ContextIndex(list_context(paths, Path.cwd()), Path.cwd(), lambda: None))


def test_a_true_quote_is_recorded_with_its_line_and_every_role_sees_it(box):
    box.write("ctx/notes.md", NOTES)
    answers = {
        1: citing("notes.md:3-4", "40 connections ran dry"),
        2: citing("ctx/notes.md", "It's unsafe at ttl=50", **BEDROCK),
    }
    player = Player(answer=lambda request: answers[request.round])
    outcome = player.drill(context=["ctx"], min_depth=1, max_rounds=2)
    assert (outcome.status, nodes(outcome)[1]["basis"]) == ("done", "cited")
    assert nodes(outcome)[1]["evidence"] == [
        {
            "path": "ctx/notes.md",
            "line": 3,
            "quote": "40 connections ran dry",
            "around": "At night the pool of 40 connections ran dry.",
        },
        {
            "path": "ctx/notes.md",
            "line": 4,
            "quote": "It’s unsafe at ttl=50",
            "around": "It’s unsafe at ttl=50, or at 2.5 s.",
        },
    ]
    assert all(NOTES.strip() in request.prompt for request in player.requests if request.role != "conclude")
    assert '"40 connections ran dry"' in player.prompts("select", 1)[0]
    assert all('"It’s unsafe at ttl=50, or at 2.5 s."' in prompt for prompt in player.prompts("skeptic"))
    assert "ctx/notes.md:3: “40 connections ran dry”" in markdown(RunFolder(box.latest))
    assert "ctx/notes.md:3: “At night the pool of 40 connections ran dry.”" in summary_of_run(box.latest)
    shutil.rmtree(box.cwd / "ctx")  # the replay that follows every test must not need it


@pytest.mark.parametrize(
    ("path", "quote"),
    [
        ("ctx/notes.md", "the pool of 50 connections"),
        ("ctx/notes.md", "At night ... ran dry"),
        ("ctx/notes.md", "safe at ttl=50"),
        ("ctx/notes.md", "unsafe at ttl=5"),
        ("ctx/notes.md", "ttl=50, or at 2"),
        ("ctx/notes.md", "pool of .* connections"),
        ("ctx/other.md", "the pool of 40 connections"),
        ("outside.md", "the pool of 40 connections"),
        ("ctx/../outside.md", "the pool of 40 connections"),
        ("ctx/link.md", "the pool of 40 connections"),
        ("ctx", "the pool of 40 connections"),
        ("", "the pool of 40 connections"),
    ],
)
def test_a_false_quote_is_not_found(box, path, quote):
    box.write("ctx/notes.md", NOTES), box.write("ctx/other.md", "Nothing."), box.write("outside.md", NOTES)
    (box.cwd / "ctx/link.md").symlink_to("../outside.md")
    with index_of("ctx") as index:
        shown = index.search([CLAIM], [], 8000)
        assert locate(index, "ctx/notes.md", "the pool of 40 connections", shown).line == 3
        assert locate(index, path, quote, shown) is None


def test_one_false_quote_drops_the_answer_and_its_honest_twin_stays(box):
    box.write("notes.md", NOTES)
    liar = citing("notes.md", "40 connections ran dry")
    liar["evidence"].append({"path": "notes.md", "quote": "the DBA confirmed it"})
    twin = {"kind": "descend", "claim": liar["claim"]}
    player = Player(answer=lambda request: twin if (request.round, request.slot) == (2, 2) else liar)
    outcome = player.drill(context="notes.md", answers=2, max_rounds=2)
    assert (box.verdicts(), outcome.violations) == (["SPIN", "DESCEND"], {"false-citation": 2})
    assert (nodes(outcome)[1]["basis"], "evidence" in nodes(outcome)[1]) == ("conjecture", False)
    assert not any("DBA" in prompt for prompt in player.prompts())
    assert "whose quote is not in the file" in player.prompts("answer", 2)[0]


def test_of_two_equal_answers_the_cited_one_stays(box):
    box.write("notes.md", NOTES)
    player = Player(answer=lambda request: citing("notes.md", "40 connections" if request.slot == 2 else ""))
    assert nodes(player.drill(context=["notes.md"], answers=2))[1]["basis"] == "cited"


@pytest.mark.parametrize(("quote", "context"), [("the", ["notes.md"]), ("40 connections ran dry", [])])
def test_a_trivial_quote_or_one_with_no_context_is_no_evidence(box, quote, context):
    box.write("notes.md", NOTES)
    player = Player(answer=citing("notes.md", quote))
    assert nodes(player.drill(context=context))[1]["basis"] == "conjecture"
    assert ("evidence" in player.requests[1].schema["properties"]) == bool(context)


def test_an_empirical_conjecture_is_a_hypothesis(box):
    player = Player(answer=lambda request: BEDROCK | {"category": "empirical"} if request.round == 2 else None)
    player.drill(min_depth=1, max_rounds=2)
    assert "[conjecture, bedrock: empirical, hypothesis to check, survived 3 of 3" in summary_of_run(box.latest)
    found, unchecked = markdown(RunFolder(box.latest)).split("## Bedrock")[1].split("## Still to check")
    assert "Cause 1-1." not in found
    assert "- [ ] Hypothesis to check: Cause 1-1." in unchecked


def test_text_stays_text_in_markdown(box):
    from markdown_it import MarkdownIt

    hostile = "1. <img src=x> [a](http://b) **c** `d` | e"
    box.write("<b>*n*.md", hostile)
    Player(answer=citing("<b>*n*.md", hostile, claim=f"# So {hostile} came from step 2")).drill(hostile, context=["."])
    html = MarkdownIt().render(markdown(RunFolder(box.latest)))
    assert not [tag for tag in ("<img", "<a ", "<strong", "<code", "<b>", "<ol", "<em>n") if tag in html]
    assert html.count("<h1>") == 1
    assert "&lt;b&gt;*n*.md:1: “1. &lt;img src=x&gt; [a](http://b) **c** `d` | e”" in html


@pytest.mark.parametrize("repository", [True, False])
def test_skipped_files_are_counted_and_runs_are_not_indexed(box, repository):
    if repository:
        box.git("init")
    box.write(".gitignore", "*.tmp\nbuild/\n")
    for name in ("a.tmp", "build/b.md", "node_modules/c.js", ".env", "vendor/d.log"):
        box.write(name, "checkouts HIDDEN")
    box.write("vendor/.gitignore", "*.log\n"), box.write("vendor/e.md", "checkouts NESTED")
    box.git("init", cwd=box.cwd / "vendor")
    box.write("old.gz", gzip.compress(os.urandom(900))), box.write("doc.pdf", "%PDF-1.4 HIDDEN")
    (box.cwd / "loop").symlink_to(".")
    os.mkfifo(box.cwd / "pipe")
    Player().drill("An EARLIER claim about checkouts")
    player = Player()
    player.drill(context=[".", "vendor"])
    assert [word in player.prompts()[0] for word in ("NESTED", "HIDDEN", "EARLIER")] == [True, False, False]
    found = json.loads((box.latest / "rounds/0001/context.effect.json").read_text())["result"]
    assert (found["files"], found["skipped"]) == (3, {"binary": 2, "ignored": 4, "linked": 1, "secret": 1})
    assert list(list_context(["a.tmp", "build"], box.cwd).files) == ["a.tmp", "build/b.md"]
    assert not list(box.temp.iterdir())


def test_a_subfolder_obeys_the_repositorys_rules_and_tracked_files_count(box):
    box.git("init")
    box.write(".gitignore", "*.log\n")
    for name in ("sub/kept.log", "sub/noise.log", "sub/deleted.md", "sub/naïve name.md"):
        box.write(name, "text")
    box.git("add", "-f", "sub/kept.log", "sub/deleted.md")
    (box.cwd / "sub/deleted.md").unlink()
    listing = list_context(["sub/"], box.cwd)
    assert (list(listing.files), listing.skipped) == (["sub/kept.log", "sub/naïve name.md"], {"ignored": 1})


def test_tracked_files_count_where_a_repository_ignores_everything(box):
    box.git("init")
    box.write(".gitignore", "*\n"), box.write("kept.md", "text"), box.write("noise.md", "text")
    box.git("add", "-f", "kept.md")
    assert list(list_context(["."], box.cwd).files) == ["kept.md"]


@pytest.mark.parametrize(("path", "message"), [("nowhere", "No such file"), ("pics", "1 binary"), ("", "empty")])
def test_a_context_with_nothing_in_it_is_refused(box, path, message):
    box.write("pics/a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    with pytest.raises(ralph.UsageError, match=message):
        Player().drill(context=[path])
    assert not box.home.exists()


def test_the_command_counts_files_and_resumes_from_elsewhere(box):
    box.write("ctx/notes.md", NOTES), box.write("ctx/a.bin", bytes(range(256)))
    agent = box.agent(f"if (role, round) == ('answer', 2): reply = {citing('ctx/notes.md', 'ran dry. It’s')}")
    shown = box.ralph("drill", CLAIM, "--agent", agent, "--context", "ctx", "--max-rounds=1", "--answers=1", code=3)
    assert "context: 1 file indexed; skipped: 1 binary" in shown.err
    shown = box.ralph("resume", box.latest, "--max-rounds=2", cwd=box.user_home, code=3)
    assert "ctx/notes.md:4" in shown.out


def test_a_context_that_has_gone_fails_the_resume_by_name(box):
    path = box.write("notes.md", NOTES)
    Player().drill(context=["notes.md"])
    path.unlink()
    outcome = Player().resume(max_rounds=2)
    assert (outcome.status, "--context notes.md" in outcome.reason) == ("failed", True)


@pytest.mark.parametrize(
    "data",
    [
        NOTES.replace("\n", "\r\n").encode("utf-8-sig"),
        NOTES.replace("\n", "\r").encode("cp1252"),
        NOTES.encode("utf-16"),
        (NOTES + "été 😀 " * 3000).encode("utf-16-le"),
        NOTES.encode("utf-32"),
        NOTES.replace("é", "e\u0301").replace("the pool", "the\u00a0pool").encode(),
        NOTES.replace("pool", "\x1b[31mpool\x1b[0m").encode(),
        NOTES.encode() + b"stray \xe9 byte\n" * 3,
        NOTES.encode() + b"\0" * 500 + b"after a crash\n",
        NOTES.replace("dry.", "dry.\0").encode(),
        (NOTES + "€" * 9000).encode(),
        (NOTES * 9).encode() + b"\0" * 501 + b"after a crash\n",
    ],
    ids=range(12),
)
def test_files_are_read_however_they_were_saved(box, data):
    box.write("n.txt", data)
    with index_of("n.txt") as index:
        assert any("Café notes" in passage.text for passage in index.search(["cafe"], [], 8000))
        assert locate(index, "n.txt", "Café notes At night the pool", []).line == 1
        assert locate(index, "n.txt", "It’s unsafe", []).line == 4


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp932", "夜間は決済サーバーの接続が足りない。原因を調べている。"),
        ("gbk", "夜间订单服务的连接池耗尽。我们正在调查原因。"),
        ("cp1251", "Платежей ночью больше, чем соединений. Ищем причину."),
        ("cp1251", "A plain line.\n" * 20 + "Платежей ночью больше, чем соединений."),
        ("cp1252", "Größe und Maße: “été” à Zürich, für 5 €."),
    ],
)
def test_older_code_pages(box, encoding, text):
    box.write("n.txt", text.encode(encoding))
    with index_of("n.txt") as index:
        assert [passage.text for passage in index.search([text], [], 8000)] == [text]


@pytest.mark.parametrize(
    ("claim", "note"),
    [
        ("なぜ決済が遅いのか", "夜間は決済サーバーの接続が足りない。"),
        ("为什么订单超时", "夜间订单服务的连接池耗尽。"),
        ("왜 결제가 느린가", "밤에는 결제서버의 연결이 부족하다."),
        ("Почему задерживаются платежи?", "Платежей ночью больше, чем соединений."),
        ("भुगतान धीमा क्यों है", "रात में भुगतान सर्वर व्यस्त रहता है"),
        ("Warum stocken Zahlungen?", "Der Zahlungsdienst hat nachts zu wenige Verbindungen."),
        ("Why is the retry budget spent?", "int maxRetryBudget = 3;"),
    ],
)
def test_the_matching_passage_is_found_in_any_language(box, claim, note):
    box.write("n.md", f"{'A filler paragraph. ' * 6}\n\n" * 1100 + note)
    with index_of("n.md") as index:
        assert [passage.text for passage in index.search([claim], [], 8000)] == [note]
        assert locate(index, "n.md", note, []).line == 2201


def test_a_large_log_stays_within_the_budget_and_a_repeated_line_is_cited_where_it_was_shown(box):
    lines = [f"{number} INFO request served" for number in range(30_000)]
    lines[10] = lines[29_000] = "ERROR connection refused"
    lines[29_001] = "checkouts fail"
    box.write("app.log", "\n".join(lines))
    with index_of("app.log") as index:
        assert 0 < sum(len(p.text) for p in index.search(["request"], [], 8000)) <= 1000  # repeats are folded
        shown = [p for p in index.search([CLAIM], [], 700) if "checkouts" in p.text]
        assert locate(index, "app.log", "ERROR connection refused", shown).line == 29_001
        assert locate(index, "app.log", "ERROR connection refused", []).line == 11
        # A file is searched in pieces of 300 KB, and this quote lies across the end of the first.
        assert locate(index, "app.log", " ".join(lines[11_500:12_900]), []).line == 11_501


@given(st.lists(st.tuples(st.text("ab. \n。", max_size=6), st.integers(1, 300)), max_size=8))
def test_passages_add_up_to_the_text(parts):
    blocks = [text * times for text, times in parts]
    so_far = ""
    for line, text in split(blocks):
        assert (line, 0 < len(text) <= LONGEST) == (so_far.count("\n") + 1, True)
        so_far += text
    assert so_far == "".join(blocks)
