"""A small context of code, records and notes."""

import json
from contextlib import closing
from pathlib import Path

from ralph.search.files import list_context
from ralph.search.index import ContextIndex

RECORDS = [{"id": f"r{n}", "tags": ["a"], "text": f'note {{"{n}"}} ' + "filler words " * 25} for n in range(900)]
RECORDS[700]["text"] += "the valve stuck"


def index_of(*paths):
    return closing(ContextIndex(list_context(paths or ["."], Path.cwd()), Path.cwd(), lambda: None))


def function(name, lines, indent=""):
    body = "".join(f"{indent}    step_{n} = work({n})\n{chr(10) * (n % 9 == 8)}" for n in range(lines))
    return f"{indent}def {name}(self):\n{body}{indent}    return '{name} is done'\n"


TAKE = function("take", 60, "    ")
POOL = "class Pool:\n" + "\n".join([function("first", 70, "    "), TAKE, function("last", 70, "    ")])


def write_project(box):
    box.write("src/pool.py", POOL)
    box.write("src/queue.py", "class Queue:\n" + function("take", 3, "    ") + "\n\n" + function("huge", 900))
    box.write("src/app.py", "".join(f"pool.take({n})\n" for n in range(200)))
    box.write("tests/test_pool.py", "def test_it():\n    assert Pool().take()\n")
    box.write("CHANGES.md", "# Changes\n\n## 2.0\n\nPool.take waits.\n\n```\n# no heading\n```\n")
    box.write("data/pretty.json", json.dumps(RECORDS, indent=2))
    box.write("data/flat.json", json.dumps({"items": RECORDS}, separators=(",", ":")))
    box.write("data/load.csv", "time,load\n" + "".join(f"{n},{n * 3}\n" for n in range(20)))
    lines = [f"12:00:{n % 60:02} INFO café request {n} served" for n in range(3000)]
    lines[1700] = "12:00:20 ERROR request refused: pool.size (0) < 1"
    box.write("data/app.log", "\n".join(lines) + "\n")


def is_true(index, passage):
    """Whether it begins on the line that it gives."""
    rest = "".join(index.blocks(passage.path)).split("\n", passage.line - 1)[-1]
    return 0 <= rest.find(passage.text) <= len(rest.partition("\n")[0])


def size(passages):
    return sum(len((passage.path + passage.text).encode()) for passage in passages)
