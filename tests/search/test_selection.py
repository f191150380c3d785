"""The passages that a prompt gets without a look."""

import json
from random import Random

import pytest

from ralph.looks import Look
from ralph.search.tools import show
from tests.search.samples import RECORDS, TAKE, index_of, is_true, size, write_project

CAUSE = "01:11:00 export aborted: column invoice_total is missing"


@pytest.fixture
def index(box):
    write_project(box)
    with index_of() as index:
        yield index


def search(index, claim, hints=(), budget=8000, **more):
    found = index.search([claim], hints, budget, **more)
    assert size(found) <= budget and all(is_true(index, passage) for passage in found)
    return found


def test_what_a_claim_or_a_traceback_names_comes_first_and_whole(index):
    for claim, hint in [
        ("Why does Pool.take block?", ""),
        ("Why does `pool.take()` block when a request is served?", ""),
        ("Why does src/pool.py:100 fail?", ""),
        (
            "Why?",
            'File "/tmp/copy/tests/test_pool.py", line 2, in test_it\nFile "/tmp/copy/src/pool.py", line 100, in x',
        ),
        ("Why?", "at x (C:\\copy\\src\\pool.py:100:7)\nat y (/usr/lib/other/queue.py:3:1)"),
    ]:
        assert TAKE in search(index, claim, [hint], budget=5000)[0].text, claim
    assert search(index, "Why is huge() slow?")[0].text.startswith("def huge(self):\n    step_0")


def test_cited_lines_are_shown_in_their_functions_and_records(index):
    cited = [("commit:3f2a1c9", 1), ("src/pool.py", 100), ("src/pool.py", 10**9), ("data/flat.json", 1)]
    first, second = search(index, "Why?", ["valve stuck"], cited=cited)[:2]
    assert TAKE in first.text
    assert json.dumps(RECORDS[700], separators=(",", ":")) in second.text


def test_nothing_is_shown_twice(index):
    first = search(index, "Why does Pool.take refuse a request?")
    second = search(index, "Why does Pool.take refuse a request? Is it Queue.take?", shown=first)
    lines = [(p.path, p.line + n) for p in (*first, *second) for n in range(len(p.text.splitlines()))]
    assert len(lines) == len(set(lines))
    assert any(p.path == "src/queue.py" and "take is done" in p.text for p in (*first, *second))


@pytest.mark.parametrize("name", ["data/pretty.json", "data/flat.json"])
def test_a_matching_record_is_whole(box, name):
    write_project(box)
    with index_of(name) as index:
        (passage,) = [p for p in search(index, "valve stuck") if "valve" in p.text]
        assert RECORDS[700] in json.loads(f"[{passage.text.strip().strip(',')}]")


def test_a_matching_function_is_whole(box):
    write_project(box)
    box.write("src/pool.py", (box.cwd / "src/pool.py").read_text().replace("step_65", "leaked", 1))
    with index_of("src") as index:
        (passage,) = [p for p in search(index, "what leaked?") if "leaked" in p.text]
        assert "def first(" in passage.text and "first is done" in passage.text


def warnings(kind):
    random = Random(1)
    for n in range(10_000):
        name = "".join(random.choices("ghijklmnopqrstuvwxyz", k=8)) if kind == "names" else f"pod-{n}"
        text = f"network plugin failed to assign address to export worker {name}, retrying"
        if kind == "json":
            yield json.dumps({"time": n, "message": text})
        else:
            yield text if kind == "bare" else f"01:00:{n % 60:02} WARN {text}"


@pytest.mark.parametrize("kind", ["numbers", "names", "json", "bare"])
@pytest.mark.parametrize("files", [1, 70])
def test_no_amount_of_noise_crowds_out_one_line(box, kind, files):
    lines = list(warnings(kind))
    lines[9432] = json.dumps({"time": 1, "message": CAUSE}) if kind == "json" else CAUSE
    for number in range(files):
        box.write(f"{number}.txt", "\n".join(lines[number::files]))
    with index_of() as index:
        hits = show(index, Look("search", query="export"), 8000).passages
        assert any(CAUSE in hit.text for hit in hits)
        text = "".join(passage.text for passage in search(index, "why did the export worker fail?"))
    assert CAUSE in text
    assert 0 < text.count("network plugin") <= (20 if kind == "names" else 8)


def test_a_repeated_line_is_shown_for_the_id_in_it(index):
    assert "request 2345 served" in "".join(p.text for p in search(index, "Why was request 2345 served?"))


def test_licences_and_lock_files_stay_out_unless_they_are_the_matter(box):
    box.write("LICENSE", "".join(f"Clause {n}: the software may fail without notice.\n\n" for n in range(300)))
    box.write("yarn.lock", "".join(f'software-{n}@^1:\n  version "1.{n}"\n\n' for n in range(3000)))
    box.write("licence-server.md", "The software fails when its seat expires.")
    with index_of() as index:
        found = search(index, "Why does the software fail?")
        assert {p.path for p in found} - {"yarn.lock"} == {"licence-server.md"} and size(found) < 1400
        assert "LICENSE" in {p.path for p in search(index, "Does the licence let the software fail?")}
        assert 'version "1.2345"' in "".join(p.text for p in search(index, "Why is software-2345 old?"))
