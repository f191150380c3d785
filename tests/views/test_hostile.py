"""Whatever a user or a model writes stays text, in every format."""

import csv
import html
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph.system.text import newlines, one_line, printable
from ralph.views.escaping import markdown_block, markdown_table, markdown_text, mermaid_label, sheet_cell
from ralph.views.report import render
from tests.views import runs
from tests.views.runs import FORMATS, HOSTILE, TRAP, Page

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|~&#!-+=.:;\"' \n\t1aé", "```", "&amp;", "<b>", "http://a.b", "---", "    ", "\x1b[1m", "%%"]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join) | st.text()
MAKERS = [runs.drilled, runs.refined, runs.coded, runs.counted]


@given(TEXTS)
@example(HOSTILE)
def test_markdown_shows_text_letter_for_letter(text):
    line = one_line(text)
    for place in ("{}", "# {}", "- {}") if line else ():
        (inline,) = (token for token in MARKDOWN.parse(place.format(markdown_text(text))) if token.type == "inline")
        assert [(child.type, child.content) for child in inline.children] == [("text", line)]
    tokens = MARKDOWN.parse(markdown_table(("a", "b"), [(text, "end"), ("x", "y")]))
    cells = ["".join(child.content for child in token.children) for token in tokens if token.type == "inline"]
    assert cells == ["a", "b", line, "end", "x", "y"]
    (fence,) = MARKDOWN.parse(markdown_block(text, "diff"))
    assert fence.content.rstrip("\n") == printable(newlines(text)).rstrip("\n")


@given(TEXTS)
@example("go direction TB")
def test_a_mermaid_label_holds_no_syntax_and_loses_nothing(text):
    label = mermaid_label(text)[1:-1]
    assert not re.search(r'["<>`%:;#\[\]{}|*_$\\\n]|direction ', re.sub(r"#\d+;", "x", label))
    assert re.sub(r"#(\d+);", lambda found: chr(int(found[1])), label).strip() == one_line(text, 200)


@pytest.mark.parametrize("text", ["=A1", "+1", "-2+3", "@SUM(A1)", " \t=A1", "\r=A1", "＝A1", "\u200b=A1", "\x1b[m=A1"])
def test_no_text_starts_a_formula(text):
    assert sheet_cell(text).startswith("'")
    assert (sheet_cell(-2.5), sheet_cell("a=b"), sheet_cell(None)) == ("-2.5", "a=b", "")


@pytest.mark.parametrize("make", MAKERS)
def test_hostile_text_changes_no_structure(make):
    plain, hostile = make("harmless "), make(HOSTILE)
    shown = {kind: render(hostile, kind) for kind in FORMATS}
    assert all(text == printable(text) for text in shown.values())

    page = Page(shown["html"])
    assert {tag for tag, _ in page.elements} <= {tag for tag, _ in Page(render(plain, "html")).elements}
    assert not any(TRAP in str(attrs) for _, attrs in page.elements if "title" not in attrs)
    assert f"<script>{TRAP}</script>" in page["rounds"]

    tags = [set(re.findall(r"<(\w+)", MARKDOWN.render(text))) for text in (shown["md"], render(plain, "md"))]
    assert tags[0] == tags[1]
    assert html.escape("<script>") in MARKDOWN.render(shown["md"])

    statement = r'flowchart TD|(?:n\d+|lead)\["[^"]*"\]|n\d+ --> n\d+|classDef \w+ \S+|class [n\d,]+ \w+'
    assert all(re.fullmatch(statement, line.strip()) for line in shown["mermaid"].splitlines())

    rows = list(csv.reader(shown["tsv"].splitlines(), "excel-tab"))
    assert len(rows) == len(hostile.events()) + 1
    assert {len(row) for row in rows} == {12}
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row)


def in_chromium(box, document):
    """The page's elements after Chromium has loaded it and run whatever it can."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "These tests need chromium on PATH."
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
    command = [program, *flags.split(), f"--user-data-dir={box.root / 'profile'}", "--virtual-time-budget=2000"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    page = box.write("page.html", document.encode()).as_uri()
    # Chromium's socket path must be short, and a test's own temporary folder is not.
    env = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
    return Page(
        subprocess.run(
            [*command, "--dump-dom", page], capture_output=True, check=True, timeout=120, env=env
        ).stdout.decode()
    )


def sprung(page):
    return "data-sprung" in page.elements[0][1]


def without_policy(document):
    bare, found = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", document)
    assert found == 1
    return bare


@pytest.mark.browser
@pytest.mark.parametrize("make", MAKERS)
def test_in_a_browser_hostile_text_stays_text_even_without_the_policy(box, make):
    page = in_chromium(box, without_policy(render(make(HOSTILE), "html")))
    assert not sprung(page)
    assert not {"script", "img", "link", "iframe"} & {tag for tag, _ in page.elements}
    assert all(attrs["href"].startswith("#") for _, attrs in page.elements if "href" in attrs)
    assert f"<img src=x onerror={TRAP}>" in page["rounds"]


@pytest.mark.browser
def test_unescaped_text_would_spring_the_trap_and_the_policy_would_still_stop_it(box):
    leaky = render(runs.drilled(), "html").replace("</h1>", f"{HOSTILE}</h1>")
    assert sprung(in_chromium(box, without_policy(leaky)))
    assert not sprung(in_chromium(box, leaky))
