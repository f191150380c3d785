"""Which quotes are believed, and what is shown around them. The examples are model-written."""

import json
import random
import re
import sysconfig
from contextlib import closing
from pathlib import Path

import pytest

from ralph.looks import Passage
from ralph.search.files import list_context
from ralph.search.index import ContextIndex
from ralph.search.matching import Quote
from ralph.search.quotes import locate
from ralph.search.surroundings import around

DIFF = "@@ -1,4 +1,4 @@\n func f() {\n-\tif late(leeway) {\n-\t\treturn 1\n+\tif late() {\n+\t\t// no slack for\n+\t\t// slow clocks\n }\n"
COMMITS = json.dumps([{"sha": "aaa111", "diff": None}, {"sha": "bbb222", "files": ["jwt.go"], "diff": DIFF}], indent=2)

# The text, with the span that must be found between ⟦ and ⟧, and the quote if it is spelled otherwise.
HONEST = [
    (r'"a\n+\t⟦if late {⟧\n"', None),
    (r'"⟦one\n\ttwo \"three\" caf\u00e9 a\/b⟧"', 'one\n\ttwo "three" café a/b'),
    (r'"⟦one\n\ttwo \"three\" caf\u00e9⟧"', None),
    (r'"x\\n⟦said \\\"no\\\"\\nto caf\\u00e9⟧"', 'said "no" to café'),
    (r'"⟦said \\\"no\\\"\\nto it⟧"', r"said \"no\"\nto it"),
    ('⟦said "no"\nto it⟧', r"said \"no\"\nto it"),
    (r'"⟦up \ud83d\ude00 \u63a5\u7d9a⟧"', "up 😀 接続"),
    (r'"⟦\u001b[31mERROR\u001b[0m disk full⟧"', "ERROR disk full"),
    (r'"⟦C:\\temp\\new.txt is locked⟧"', r"C:\temp\new.txt is locked"),
    (r"C:\temp\⟦new.txt is locked⟧", None),
    ("⟦R&amp;D can&#39;t&nbsp;say x &lt; y &amp;amp; z⟧", "R&D can't say x < y & z"),
    ('<p>⟦It is <b>not</b> <a href="/x">safe</a><br/>to retry⟧</p>', "It is not safe to retry"),
    ("<tr><td>⟦pool</td><td>40⟧</td></tr>", "pool 40"),
    ('<a ⟦href="/x" class="y"⟧>', None),
    ("⟦It is **not** *at all* __very__ _safe_ to `retry`⟧.", "It is not at all very safe to retry"),
    ("⟦**not** safe⟧", "not safe"),
    ("⟦**very *much* so** here⟧", "very much so here"),
    ("⟦***very* much** so⟧", "very much so"),
    ("**⟦never** call it⟧", None),
    ("_⟦never retry⟧_", None),
    ("⟦**Note:** max\\_size is _per\nhost_⟧", "Note: max_size is per host"),
    ("⟦これは**重要**です⟧", "これは重要です"),
    ("⟦call retry() once⟧", "call `retry()` **once**"),
    ("⟦see [the pool](http://x/a_(b)) and [docs][1] now⟧", "see the pool and docs now"),
    ("⟦“It’s 5–10”—or −3… so⟧", '"It\'s 5-10" - or -3... so'),
    ("⟦slow — very⟧", "slow--very"),
    ("⟦slow -- very⟧", "slow—very"),
    ('⟦said "no"⟧', "said 'no'"),
    ("⟦the con\u00adnection\u00a0ﬁle\u200b is⟧", "the connection file is"),
    ("a ⟦cafe\u0301⟧ b", "café"),
    ("a ⟦café⟧ b", "cafe\u0301"),
    ("  # ⟦it is not\n  # safe⟧", "it is not safe"),
    ("x = 1  // ⟦it is not\n  // safe⟧", "it is not safe"),
    ("/* ⟦it is\n * not\n * safe⟧ */", "it is not safe"),
    ("> > ⟦it is not\r\n> > safe⟧", "it is not safe"),
    ("⟦a non-\nblocking lock⟧", "a non-blocking lock"),
    ('f("⟦too many "\n  f"open files⟧")', "too many open files"),
    ("⟦f(\n  a,\n  b\n)⟧", "f(a, b)"),
    ('⟦{"a":1,"b":"c"}⟧', '{"a": 1, "b": "c"}'),
    ("the ⟦pool ran dry⟧ again", "“pool ran dry”"),
    ("the ⟦pool ran dry⟧ again", '"...pool ran dry…"'),
    ("the ⟦pool ran dry⟧ again", "```\npool ran dry\n```"),
    ("⟦~~50~~ 5 s⟧", None),
    ("web,12,⟦250,ok⟧", None),
    ("⟦web,12⟧,250,ok", None),
    ("10:15:00,⟦250,ok⟧", None),
    ("2026-01-02,⟦250 rows⟧,ok", None),
    ("id,ms\n12,⟦250⟧\n", None),
    ("17,⟦404 Not Found⟧,web", None),
    ("0.5,⟦0.75⟧", None),
    ("- ⟦40 seconds⟧", None),
    ("@@ -1 +1 @@\n-⟦40 seconds⟧\n+50 seconds", None),
    ("-⟦timeout = 5⟧\n+timeout = 6", None),
    ("⟦-a = 1\n-b = 2⟧\n+c = 3", "a = 1\nb = 2"),
    ("ttl=⟦50 s⟧", None),
    ("⟦ttl=50⟧, or so", None),
    ("⟦it was 50⟧. 3 failed", None),
    ("self.⟦timeout = 5⟧", None),
    ("f'⟦too slow⟧'", None),
    ('⟦"GET / HTTP/1.1" 200⟧ 512', None),
    ("10:15:00 ⟦500 errors⟧", None),
    ("slow—⟦very slow⟧", None),
    ("夜間は⟦決済サーバー\nの接続⟧が足りない", "決済サーバーの接続"),
    ("连接池⟦40个⟧连接", None),
    ("⟦host 10.0.0.1⟧:5432", None),
    ("⟦see <https://a.b/c> and **/etc/hosts** now⟧", "see https://a.b/c and /etc/hosts now"),
    ('a,"⟦said ""no"" twice⟧",b', 'said "no" twice'),
    ("⟦-a = 1\n+\tb = 2⟧", "- a = 1\n+b = 2"),
    ("unsafe here, ⟦safe here⟧", None),
]

FALSE = [
    ("a * b * c", "a b c"),
    ("a*b*c", "abc"),
    ("f(*args, **kwargs)", "f(args, kwargs)"),
    ("x < y and y > z", "x z"),
    ("a<b and b>c", "ac"),
    ("x < y", "x > y"),
    ("List<int> xs", "List xs"),
    ("call _private now", "call private now"),
    ("call _private now", "private now"),
    ("_a = b_", "a = c"),
    ("def __init__(self)", "def init(self)"),
    ("x = table[key](arg)", "x = tablekey"),
    ("is -40 s", "is 40 s"),
    ("is\n-40 s", "is 40 s"),
    ("is 40 s", "is -40 s"),
    ("is - 40 s", "is -40 s"),
    ("is — 40 s", "is -40 s"),
    ("x = (a\n  - b)", "x = (a b)"),
    ("x = (a * c\n  * b)", "x = (a * c b)"),
    ("run()\n# stop()", "run() stop()"),
    ("10² rows", "102 rows"),
    ("10<sup>2</sup> rows", "102 rows"),
    ("is ~~not~~ safe", "is not safe"),
    ("is ~~not~~ safe", "is safe"),
    ("is <del>not</del> safe", "is not safe"),
    ("~~it is safe~~", "it is safe"),
    ("it is not safe", "it is safe"),
    ("it is not safe", "it is … safe"),
    ("a <b>not</b> b", "a b"),
    ("1, 250 rows", "1,250 rows"),
    ("now here", "nowhere"),
    ("@@ -1 +1 @@\n-old one\n+new one", "old one new one"),
    ("@@ -1 +1 @@\n-old one\n same\n+new one", "one same new"),
    ("@@ -1 +1 @@\n-old\n-one", "+old\n+one"),
    ("-old one\n+new one", "old one new one"),
    (r'"@@ f @@\n-old one\n+new one"', "old one\nnew one"),
    (r'{"diff": "-old one\n+new one"}', "old one\nnew one"),
    ("rm *.log tmp*", "rm .log tmp"),
    ("use `<div>` here", "use here"),
    ("anything", ""),
    ("anything", '"..."'),
]

# No quote may start or end at a ¦.
CUTS = [
    "In all, 1¦,¦250 rows",
    "1,¦250 rows",
    "rows: 1,250¦,¦000.",
    "a\nrows=1,¦250\nb, c",
    'a,"1,¦250 rows",b',
    '{"a":"b","c":"1,¦250 rows"}',
    "took 1¦,¦5 s",
    "10:15:00¦,¦250 INFO up",
    "-¦40 seconds",
    "by −¦40 s",
    "by -¦$¦40 net",
    "by -**¦40** s",
    "by .¦5 s",
    "a non¦-¦blocking lock",
    "a non‑¦blocking lock",
    "a non-\n¦blocking lock",
    "a non-<b>¦blocking</b> lock",
    "is un**¦safe** now",
    "is un\u00ad¦safe now",
    "we can¦'¦t go",
    r"we can¦\u2019t go",
    "we can¦&#39;t go",
    r"a caf¦\u00e9 b",
    "a cafe¦\u0301 b",
    "at 1¦e¦-¦5 or 1e¦+¦5 s",
    "of 1¦ ¦500 rows",
    "of 200¦\u202f¦000 rows",
    "of 1 200¦ ¦500 rows",
    "in v1¦.¦2¦.¦3¦-¦rc1 and 1.0¦.¦dev1 too",
    "at 2026¦-¦09-14¦T¦10¦:¦15:00¦+¦02:00 sharp",
    "set max¦_¦pool¦Size now",
    "has 10¦² or 10¦^¦6 or 10¦<sup>2</sup> or 3¦/¦4 rows",
    "if a <¦= b",
    "if !¦ready {",
    "up 5¦% today",
    "total:1,¦250\nrows, ok",
    "共5¦万行",
    "यह भुगत¦ान है",
]


def find(quote, text):
    return next(Quote(quote).spans(text), None)


@pytest.mark.parametrize(("marked", "quote"), HONEST)
def test_an_honest_quote_is_found_in_the_texts_own_spelling(marked, quote):
    before, own, after = re.split("[⟦⟧]", marked)
    assert find(quote or own, before + own + after) == (len(before), len(before + own))


@pytest.mark.parametrize(("text", "quote"), FALSE)
def test_what_changes_the_meaning_counts(text, quote):
    assert find(quote, text) is None


@pytest.mark.parametrize("marked", CUTS)
def test_a_quote_may_not_cut_a_word_or_a_number(marked):
    parts, text = marked.split("¦"), marked.replace("¦", "")
    assert find(text, text) == (0, len(text))
    for at in range(1, len(parts)):
        assert [find("".join(half), text) for half in (parts[:at], parts[at:])] == [None, None], parts[:at]


@pytest.mark.parametrize("text", [DIFF, COMMITS, json.dumps(COMMITS)])
def test_a_diff_may_be_quoted_with_or_without_its_marks(text):
    for quote in ("func f() {\n if late(leeway) {", "if late() {\n// no slack for", "no slack for slow clocks"):
        assert find(quote, text)
    assert find("-\t\treturn 1\n+\tif late() {", text)
    assert not find("return 1\n\tif late() {", text)


@pytest.mark.parametrize("module", ["argparse.py", "http/cookies.py", "email/_header_value_parser.py"])
def test_runs_of_words_from_real_code_are_found_as_they_are_and_inside_json(module):
    source, rng = Path(sysconfig.get_path("stdlib"), module).read_text(encoding="utf-8"), random.Random(1)
    for _ in range(60):
        at = rng.randrange(len(source) - 2000)
        text = source[at : at + 2000]
        words = text.split()[1:-1]
        first = rng.randrange(len(words))
        quote = " ".join(words[first : first + rng.randint(1, 25)])
        assert find(quote, text) and find(quote, json.dumps({"text": text})), quote


@pytest.mark.parametrize(
    ("name", "marked", "expected"),
    [
        ("a.md", "We tried. It is not ⟦safe to retry⟧. So we wait.", "It is not safe to retry."),
        ("a.md", "# Title\nIt is not\n⟦safe to retry⟧\nat night. Wait.", "It is not safe to retry at night."),
        ("a.md", "Do not, e.g. On Call, ⟦retry⟧.", "Do not, e.g. On Call, retry."),
        ("a.md", "We tried. ⟦It is not safe⟧. So we wait.", ""),
        ("a.md", "- one\n- ⟦the pool is small⟧\n- three", ""),
        ("a.md", "調べた。夜は⟦接続が足り⟧ない。待つ。", "夜は接続が足りない。"),
        (
            "a.txt",
            "10:15:00 INFO up\n10:15:01 WARN Slow. ⟦Pool full⟧\n10:15:02 INFO up",
            "10:15:01 WARN Slow. Pool full",
        ),
        ("a.log", "INFO up\n⟦ERROR pool full⟧\nINFO up", ""),
        ("a.md", "Never:\n\n- wait\n- ⟦retry the job⟧\n", "Never: … - retry the job"),
        ("a.html", "<p>One.</p><p>Not\n⟦safe⟧.</p><p>Two.</p>", "<p>Not safe.</p>"),
        (
            "a.py",
            'def f():\n    """Calling f() is not\n    ⟦safe to retry⟧.\n    """',
            '"""Calling f() is not safe to retry.',
        ),
        ("a.csv", "at,name,ms\n1,⟦web,250⟧\n2,db,3", "1,web,250"),
        ("a.py", "x = 1\nif not f(\n    ⟦a > b⟧,\n    c,\n):\n    y = 2", "if not f( a > b, c, ):"),
        ("a.py", "x = 1\n    ⟦y = f(2)⟧\nz = 3", ""),
        ("a.py", "x = 1\n# It is not\n# ⟦safe to retry⟧.\ny = 2", "# It is not # safe to retry."),
        ("a.go", "func f() {\n\tx := ⟦g(1)⟧\n\ty := 2\n}", "x := g(1)"),
        ("commit:abc", "@@ -1 +1 @@\n-⟦ttl = 5⟧\n+ttl = 6", "-ttl = 5"),
        ("a.json", COMMITS.replace('"jwt.go"', '⟦"jwt.go"⟧'), '"sha": "bbb222", … "files": [ … "jwt.go"'),
    ],
)
def test_what_is_shown_around_a_quote(name, marked, expected):
    before, own, after = re.split("[⟦⟧]", marked)
    assert around(before + own + after, (len(before), len(before + own)), name) == expected


@pytest.mark.parametrize("indent", [2, None])
def test_a_line_of_a_long_diff_in_json_is_shown_with_its_record_and_its_mark(indent):
    filler = " same line\n" * 200
    records = [{"sha": f"c{n}", "diff": f"@@ f @@\n{filler}-\tttl = {n}\n{filler}"} for n in range(5)]
    text = json.dumps(records, indent=indent)
    shown = around(text, find("ttl = 3", text), "commits.json")
    assert re.fullmatch(r'\{?"sha": "c3",.* … -\\tttl = 3', shown)


def test_a_long_line_keeps_its_start_and_the_quotes_neighbours():
    text = f"10:15:00 ERROR {'filler ' * 300}not safe to retry today {'filler ' * 300}"
    shown = around(text, find("safe to retry", text), "a.log")
    assert re.fullmatch(r"10:15:00 ERROR (filler )+… (filler )+not safe to retry today (filler )+…", shown)
    assert len(shown) <= 400


def index_of(*paths):
    return closing(ContextIndex(list_context(paths, Path.cwd()), Path.cwd(), lambda: None))


def test_a_clipped_or_stale_passage_proves_nothing(box):
    box.write("a.md", "Intro.\n\nIt is unsafe to retry.\n")
    shown = [Passage("a.md", 3, "safe to retry."), Passage("a.md", 1, "It is unsafe"), Passage("b.md", 1, "Gone now")]
    with index_of("a.md") as index:
        assert locate(index, "a.md", "safe to retry", shown) is None
        assert locate(index, "b.md", "Gone now", shown) is None
        found = locate(index, "a.md", "It is unsafe", shown)
        assert (found.line, found.around) == (3, "It is unsafe to retry.")


def test_a_large_file_has_no_seams(box, monkeypatch):
    monkeypatch.setattr("ralph.search.quotes._PIECE", 1000)
    monkeypatch.setattr("ralph.search.quotes._MARGIN", 50)
    monkeypatch.setattr("ralph.search.index._BATCH", 1)
    box.write("a.log", "".join(f"INFO unsafe job {n}0\n" for n in range(1, 301)))
    with index_of("a.log") as index:
        for n in range(1, 300):
            assert locate(index, "a.log", f"job {n}0 INFO", []).line == n
        assert locate(index, "a.log", "safe job", []) is None
        assert locate(index, "a.log", "INFO unsafe", [Passage("a.log", 250, "INFO unsafe job 2500\n")]).line == 250


MADE = [
    Passage("patterns:logs/app.log", 1, "312 times: pool full after <n> ms\n"),
    Passage(
        "commit:3f2a1c9",
        1,
        "Tune it\ndiff --git a/src/a.py b/src/a.py\n@@ -1 +1 @@\n-ttl = 50\n+ttl = 5\ndiff --git a/b.py b/b.py\n+other = 1\n",
    ),
    Passage("repro:output", 1, "KeyError: 'ttl'\n"),
    Passage("repro:first-bad-commit", 1, "commit 9e8d7c6b5a\nDrop the lock\n"),
]


@pytest.mark.parametrize(
    ("path", "quote", "expected"),
    [
        *((path, "312 times", 0) for path in ("patterns:logs/app.log", "patterns:app.log", "logs/app.log", "app.log")),
        *((path, "ttl = 50", 1) for path in ("commit:3f2a1c9", "commit:3f2a1", "3f2a1c9e77", "src/a.py", "a.py:1")),
        *((path, "KeyError: 'ttl'", 2) for path in ("repro:output", "repro", "repro:output:1")),
        *((path, "Drop the lock", 3) for path in ("repro:first-bad-commit", "commit:9e8d7c6")),
        *((path, "ttl = 50", None) for path in ("commit:3f2a1d0", "b.py", "repro:output", "")),
        ("other.log", "312 times", None),
        ("src/a.py", "Tune it", None),
        ("patterns:app.log", "12 times", None),
    ],
)
def test_a_text_that_ralph_made_may_be_named_loosely(box, path, quote, expected):
    box.write("logs/app.log", "pool full after 3 ms\n"), box.write("src/a.py", "ttl = 5\n")
    with index_of(".") as index:
        for found in (locate(index, path, quote, MADE), locate(None, path, quote, MADE)):
            assert (found and found.path) == (None if expected is None else MADE[expected].path)
