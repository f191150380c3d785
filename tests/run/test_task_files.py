"""Reading task files as people write them."""

import contextlib
import json
import resource
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from ralph import RalphError
from ralph.tasks.file import parse_tasks
from ralph.tasks.matching import pair
from ralph.tasks.task import Task

PLAN = """\
# Roadmap
1. [X] Scaffold
- [ ] Café menu
  Show prices.
  verify: `test -f menu.py`
  - Verify: it looks right
    + [/] **b.** Dates like [2031-05-06]
- [~] Abandoned
- [x](https://example.com) is a link
```
- [ ] In a fence
```
<!--
- [ ] In a comment
-->
## Optional arguments
-[] Sloppy

##\u00a0✨ Nice-to-have
### Looks
- [ ] Themes
## Release
- [ ] Tag
"""


def read(text, name="plan.md"):
    return parse_tasks(text.encode() if isinstance(text, str) else text, name)


@pytest.mark.parametrize(
    ("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\n", "utf-16")]
)
def test_checkboxes(newline, encoding):
    text = PLAN.replace("\n", newline)
    file = read(text.encode(encoding))
    assert [(task.title, task.progress, task.optional, task.verify) for task in file.tasks] == [
        ("Scaffold", "done", False, ()),
        ("Café menu", "open", False, ("test -f menu.py",)),
        ("**b.** Dates like [2031-05-06]", "open", False, ()),
        ("Abandoned", "cancelled", False, ()),
        ("Sloppy", "open", False, ()),
        ("Themes", "open", True, ()),
        ("Tag", "open", False, ()),
    ]
    ticked = file.marked(file.tasks, {1: replace(file.tasks[1], progress="done")})
    assert ticked == text.replace("[ ] Caf", "[x] Caf").encode(encoding)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"Features":[{"name":"a","x":{"passes":false},"passes" : false}]}', '"passes" : true'),
        ('{"tasks":[{"id":1,"status":"in-progress"}]}', '"status":"done"'),
        ('[{"description":"\\"passes\\": false"}]', '{"passes": true, "description"'),
    ],
)
def test_a_prd_is_ticked_in_its_own_terms(before, after):
    file = read(before, "prd.json")
    ticked = file.marked(file.tasks, {0: replace(file.tasks[0], progress="done")})
    assert after in ticked.decode()
    assert [task.progress for task in (*file.tasks, *read(ticked, "prd.json").tasks)] == ["open", "done"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"id":"a","dependencies":["b"]},{"id":"b","dependsOn":"a"}]', "a → b → a"),
        ('[{"id":"a","dependencies":["ghost"]}]', "a depends on ghost"),
        ('[{"id":"a"},{"id":"a"}]', "two tasks have the id a"),
        ('[{"id":"a",\n"passes":"maybe"}]', "line 2: cannot tell"),
        ('[{"id":"a","passes":false,"passes":true}]', "given twice"),
        ('[{"id":"a","priority":"soonish"}]', "priority soonish"),
        ('[{"id":"a"},\n]', "not valid JSON"),
        ('{"tasks":[{"id":1}],"stories":[{"id":2}]}', "several lists"),
        ('[{"a":' + "[" * 100_000, "nested too deeply"),
        ("- [ ] a\n" * 5001, "limit of 5,000 tasks"),
        ("[" + '{"name":"a"},' * 5000 + "{}]", "limit of 5,000 tasks"),
        ("- just a note", "no tasks"),
        ("- [ ] a\n  verify:\n", "line 2"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(RalphError, match=cause):
        read(text)


def test_a_task_is_known_again_after_words_are_added_but_is_not_taken_for_a_neighbour():
    old = [Task(title=title) for title in ("Step 1", "Step 10", "Parse the dates", "Write docs")]
    new = [Task(title=title) for title in ("~~Step 10~~ ✅ 3 tests", "Parse dates", "Deploy", "Step 1: see a.py")]
    assert pair(old, new) == {0: 1, 1: 2, 3: 0}


@pytest.mark.parametrize("change", ["{} (reviewed)", "Done: {}", "Done: {}, see a.py"])
def test_thousands_of_alike_tasks_are_known_again_in_any_order(change):
    old = [Task(title=f"Step {number} of part {number % 7}") for number in range(2000)]
    new = [Task(title=change.format(task.title)) for task in reversed(old)]
    assert pair(old, new) == {index: 1999 - index for index in range(2000)}


def test_tasks_with_one_title_stay_in_order():
    assert pair([Task(title="Test")] * 99, [Task(title=f"Test {n}") for n in range(10, 99)]) == {
        n: n for n in range(89)
    }


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("- [ ] a\n  ```\n  - [ ] code\n- [ ] b", "a b"),
        ("- [ ] a\n      ```\n      - [ ] code\n      ```\n- [ ] b", "a b"),
        ("````\n```\n- [ ] code\n~~~~\n````\n- [ ] a", "a"),
        ("> ```\n> - [ ] code\n\n- [ ] a", "a"),
        ("```inline```\n- [ ] a\n<!-- - [ ] no -->\n- [ ] b\n<!--\n\n- [ ] no", "a b"),
        ("- [ ] a\n\nFuture\n------\n- [ ] b\n\nNext\n====\n- [ ] c", "a b? c"),
        ("# Future\n- [ ] a\n---\n- [ ] b\n```\n# Next\n```\n- [ ] c", "a? b? c?"),
    ],
)
def test_fences_comments_and_headings(text, tasks):
    assert " ".join(task.title + ("?" if task.optional else "") for task in read(text).tasks) == tasks


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize(
    "text",
    ["- [ ] x\n" + "- y\n" * 490_000, '[{"id":"x","a":' + "[" * 300 + "1," * 900_000 + "1" + "]" * 300 + "}]"],
    ids=["bullets", "nested"],
)
def test_the_largest_file_is_read_in_300_mb(box, text):
    program = "import sys, ralph.tasks.file as f; print(f.read_task_file(f.Path(sys.argv[1])).tasks[0].title)"
    done = subprocess.run(
        [sys.executable, "-c", program, box.write("plan", text)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (300_000_000,) * 2),
        capture_output=True,
    )
    assert (done.stdout, done.stderr) == (b"x\n", b"")


pieces = ["- [ ] ", "[x]", "[]", "verify:", "```", "<!--", "# Optional", "\n", "\r", "  ", "\t", "a", "é", "---", "> "]
keys = st.sampled_from(["id", "title", "passes", "status", "priority", "dependencies", "verify", "tasks", "branchName"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["a", "done", "\ud800", "\0", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=6,
)
files = st.one_of(
    st.binary(max_size=60),
    st.lists(st.sampled_from(pieces), max_size=30).map(lambda parts: "".join(parts).encode()),
    st.lists(st.dictionaries(keys, values, max_size=4), max_size=3).map(lambda tasks: json.dumps(tasks).encode()),
)


@given(files)
@example(b'[{"id":"a","priority":' + b"9" * 5000 + b"}]")
def test_any_file_gives_tasks_that_can_be_ticked_or_a_ralph_error(data):
    file = None
    with contextlib.suppress(RalphError):
        file = read(data)
    if file:
        assert file.marked(file.tasks, {}) == data
        wanted = {index: replace(task, progress="done") for index, task in enumerate(file.tasks)}
        ticked = read(file.marked(file.tasks, wanted)).tasks
        assert [(task.title, task.progress) for task in ticked] == [(task.title, "done") for task in file.tasks]


def test_a_tick_leaves_a_stray_byte_as_it_is(box, project):
    before = "- [ ] Café ".encode() + b"isn\x92t open\n"
    path = box.write("TASKS.md", before)
    project.run("claim", tasks="TASKS.md", verify=["true"], max_rounds=1)
    assert "Café isn’t open" in project.agent.prompts[0]
    assert path.read_bytes() == before.replace(b"[ ]", b"[x]")
