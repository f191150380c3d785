"""What a text holds, when another still holds it, and what criteria ask to remove."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.loops.refine.content import requests
from ralph.loops.refine.content.extract import key_content
from ralph.loops.refine.content.items import Item
from ralph.loops.refine.criteria.file import parse_criteria

MARKDOWN = """\
Title
=====

See [the guide][g], <https://a.example/x_y>, https://b.example/z. and <a href="c.html">this</a>.
![logo](logo.png) <img src='shot.png'> It takes 1,200 ms on `Linux` since May 3.

1. First

    pip install thing

<h2>More <b>HTML</b></h2>

    indented code

```sh
# no heading
```

[g]: docs/guide.md
[unused]: nowhere.md
"""
RST = """\
=====
Title
=====

.. image:: logo.png
    :target: https://ci.example

Usage
~~~~~

Call ``go()``, see `the guide <docs/guide.html>`_ and `more`_::

  go(1)

.. code-block:: python
   :linenos:

   stop()

.. note::

    It takes 5 days.
"""
PYTHON = '''\
"""Mentions {nothing}."""
import os
PROMPT = dedent("Answer {question}")
PATH = f"{os.sep}"
try:
    def fast(): ...
except ImportError:
    pass
class Shop:
    async def buy(self, item):
        local = "{price}".format(price=3)
        return f"{item}"
if __name__ == "__main__":
    args = 1
'''


def labels(text, name):
    return [item.label for item in key_content(text, name).items]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.md",
            MARKDOWN,
            "heading: Title|link: docs/guide.md|link: https://a.example/x_y|link: c.html|image: logo.png|image: shot.png"
            "|name: Linux|link: https://b.example/z|figure: 1,200|figure: May 3|heading: More HTML"
            "|code block: indented code|code block: # no heading",
        ),
        (
            "a.rst",
            RST,
            "heading: Title|image: logo.png|link: https://ci.example|heading: Usage|name: go()|link: docs/guide.html"
            "|code block: go(1)|code block: stop()|figure: 5",
        ),
        ("notes", "SET UP\n\nMail a@b.example by 2031-02-01.", "heading: SET UP|link: a@b.example|figure: 2031-02-01"),
        (
            "a.html",
            "<style>p{margin:0}</style><h1>Hi {{ name }}</h1><pre><code>a &lt; 1</code></pre><a href=b.html>40%</a>",
            "variable: {{ name }}|heading: Hi {{ name }}|code block: a < 1|link: b.html|figure: 40%",
        ),
        ("a.yaml", "system: Hi {name}\nmore:\n  inner: 1\n", "variable: {name}|definition: system|definition: more"),
        ("a.json", '{"a": {"b": "x\\n{name}"}}', "variable: {name}|definition: a"),
        (
            "a.py",
            PYTHON,
            "definition: PROMPT|variable: {question}|definition: PATH|definition: fast|definition: Shop"
            "|definition: Shop.buy",
        ),
    ],
)
def test_the_key_content_of_each_format(name, text, expected):
    assert labels(text, name) == expected.split("|")


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("a.js", "import x from 'y'\nexport async function go() {\n  const z = `${a}`\n}\nconst B = 1\nf(1)", "go B"),
        ("a.ts", "export interface I {}\ntype T = 1\n/*\nclass of things\n*/\n// function no()", "I T"),
        ("a.go", "package a\ntype T struct{}\nfunc (t *T) Do() {}\nfunc New() {}", "T Do New"),
        ("a.rs", "use a::b;\npub(crate) fn f() {}\nstatic mut M: u8 = 1;\npub struct S;", "f M S"),
        ("a.c", "static int\nfoo(void)\n{\n}\nint bar(int a,\n  int b) {\n}\nconst int N = 3;", "foo bar N"),
        ("tool", "#!/bin/sh\nf() {\n  echo ${x}\n}\nX=1\n", "f X"),
        ("a.py", "def broken(:\nclass A:\n", "broken A"),
    ],
)
def test_definitions_in_other_languages(name, text, names):
    assert labels(text, name) == [f"definition: {one}" for one in names.split()]


def variables(text, name="prompt.txt"):
    return [item.text for item in key_content(text, name).items if item.kind == "variable"]


@pytest.mark.parametrize(
    "variable",
    [
        *["{x}", "{{ x }}", "{{x}}", "{{{x}}}", "${x}", "${x:-a}", "%(x)s", "%(x).2f", "{0}", "{x:>5}", "{x:.1%}"],
        *["{x!r}", "{x:,}", "{a.b[0]}", "{{ a.b | upper }}", "{{.Name}}", "{{- x -}}", "{prénom}", "${{ env.X }}"],
    ],
)
@pytest.mark.parametrize(
    "around", ["It costs $5 for {} or $6.", "# {}", "```\n{}\n```", 'Reply {{"a": "{}"}}', "my_{}"]
)
def test_template_variables_are_found(variable, around):
    assert variables(around.format(variable), "a.md") == variables(around.format(variable)) == [variable]


@pytest.mark.parametrize(
    "text",
    [
        *['{"a": {"b": 1}} {} {{"a": 1}}', "p {color:red} a{margin:0} b { x } i{width:100%}", r"\d{3} a{2,3} {a, b}"],
        *[
            r"\frac{a}{b} \begin{align} x^{n} a_{ij} \frac{\sqrt{a}}{b} $f{x}$",
            "## A {#id}",
            "{ref}`target`",
            "{{ else }}",
        ],
        *["```python\nprint(f'{name}')\n```", "```sh\necho ${HOME}\n```"],
    ],
)
def test_other_braces_are_not_variables(text):
    assert variables(text) == []


def test_a_documents_examples_are_not_variables_but_a_templates_are():
    text = "Use `{file}`.\n\n```\nGET /users/{id}\n```\n"
    assert variables(text, "README.md") == []
    assert variables(text, "prompt.md") == ["{file}", "{id}"]
    assert variables(f"Hi {{name}}. {text}", "a.md") == ["{name}", "{file}", "{id}"]


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("# A\n\n## 2. Set *up*", "Set up\n---\n\n### a", []),
        ("[a](https://a.example/)", "[b][r]\n\n[r]: https://a.example", []),
        ("[a](https://a.example)", "See https://a.example.", []),
        ("```sh\na  b\nc\n```", "Run `c`, then:\n\n    a b\n", []),
        ("1,000 and `x`, again 1000 and `x`", "`x`: `1000`", []),
        ("{{x}} {y:>5}", "{y} {{ x | trim }}", []),
        ("[a][r]\n\n[r]: b.md", "a\n\n[r]: b.md", ["link: b.md"]),
        ("## Fixed\n## Fixed", "## Fixed", ["heading: Fixed (number 2 of that name)"]),
        ("```\na\nb\n```", "```\na\n```", ["code block: a …"]),
        ("`go()`\n\n    go(); stop()", "    go(); stop()", ["name: go()"]),
        ("{x} 15", "{{x}} ${x} x 150", ["variable: {x}", "figure: 15"]),
    ],
)
def test_a_thing_that_moves_or_changes_form_is_not_lost(old, new, lost):
    assert [item.label for item in key_content(new, "a.md").lacks(key_content(old, "a.md").items)] == lost


PIECES = st.lists(st.sampled_from([*"{}[]()<>`$%#\\_*!:=~\n x0", "```", "    ", "::\n\n", "<pre>", "def ", "http://"]))


@given(PIECES.map("".join) | st.text(), st.sampled_from(["a.md", "a.rst", "a.html", "a.py", "a.c", "a.json", "a"]))
def test_any_text_holds_its_own_key_content(text, name):
    content = key_content(text, name)
    assert content.lacks(content.items) == []
    assert all("\n" not in item.label for item in content.items)


def criteria(entry):
    return parse_criteria(f"- {entry}", "c.yaml")[0].scored


@pytest.mark.parametrize(
    ("entry", "asks"),
    [
        ("not_contains: '{old_id}'", True),
        ("not_contains: 'Ticket {old_id}.'", True),
        (r"not_regex: '\{\w+_id\}'", True),
        ("command: \"! grep -q '{old_id}' {file}\"", True),
        ("Is {old_id} gone?", True),
        ("Has the old_id variable been removed?", True),
        ("Is it free of template variables?", True),
        ("Have all variables been removed?", True),
        ("contains: '{old_id}'", False),
        ("not_contains: TODO", False),
        ("command: \"grep -q '{old_id}' {file}\"", False),
        ("Does {old_id} come last?", False),
        ("Does it keep {old_id} and not ramble?", False),
        ("Are the variables such as {other} gone?", False),
        ("Is it free of jargon?", False),
        ("Has it no unexplained variables?", False),
    ],
)
def test_a_criterion_that_asks_to_remove_a_variable(entry, asks):
    assert requests.asks_to_remove(criteria(entry)[0], Item("variable", "{old_id}")) == asks


@pytest.mark.parametrize(
    ("entry", "limit"),
    [
        ("max_words: 80", 80),
        ("Is it under 1,200 words?", 1200),
        ("Is it 50 words or fewer?", 50),
        ("Is it no longer than three sentences?", 36),
        ("Is it more than 50 words long?", None),
        ("Is each sentence under 25 words?", None),
        ("Does it give three sentences of background?", None),
    ],
)
def test_word_limits(entry, limit):
    assert requests.word_limit(criteria(entry), criteria(entry)) == limit
