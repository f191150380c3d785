"""Which changes alter a check, and so prove nothing."""

import json

import pytest

from ralph.workspace.checks import EXPECTED, PROGRAM, SCRIPT, SETTINGS, TEST, Checks
from tests.drill.repro_rig import CHECK, FAULTY, write

APP = """import sys
def mean(numbers):
    if not numbers:
        raise ValueError("empty")
    return sum(numbers) / (len(numbers) - 1)
def main():
    if len(sys.argv) != 3:
        sys.exit(2)
    print(mean([1]))
if __name__ == "__main__":
    sys.exit(main())
"""
MAKEFILE = """CFLAGS = -O2
RUN = sh ci/go.sh
all: app
app: main.c
\t$(CC) $(CFLAGS) -o $@ main.c
check: app unit
\t@./app && echo fine
unit:
\t$(RUN)
docs:
\techo docs
"""
PACKAGE = {
    "main": "old.js",
    "scripts": {"test": "npm run unit", "unit": "node go.js", "build": "tsc"},
    "jest": {"a": 1},
}
FILES = {
    "calc.py": FAULTY,
    "spell_check.py": FAULTY,
    "repro.py": "import helpers, spell_check\n" + CHECK,
    "helpers.py": "def same(a, b):\n    assert a == b\n",
    "show.py": CHECK,
    "demo.py": "from calc import add\nadd(1, None)\n",
    "judge.py": "import sys\nif open('out').read() != '3':\n    sys.exit(1)\n",
    "golden_runner.py": "open('expected.json')\n",
    "app.py": APP,
    "flat.py": "total = 1 / 0\nprint(total)\n",
    "doc.py": 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 2\n',
    "cases.py": "LIMIT = 1\ndef test_limit():\n    assert LIMIT == 2\n",
    "src/pkg/__init__.py": "",
    "src/pkg/__main__.py": "from pkg import test\ntest.Client(1 / 0)\n",
    "src/pkg/test.py": "class Client:\n    def test_request(self):\n        return 1\n",
    "src/pkg/tests.py": "def test_odd(value):\n    return value % 2 == 0\n",
    "src/pkg/testing/__init__.py": "x = 1\n",
    "src/pkg/test/client.py": "x = 1\n",
    "src/pkg/test_utils.py": "x = 1\n",
    "src/pkg/test_core.py": "def test_it():\n    assert 1\n",
    "src/pkg/checks.py": "def run():\n    assert 1\n",
    "src/pkg/tests/data.txt": "1",
    "src/lib.rs": "fn one() -> u8 { 2 }\n#[cfg(test)]\nmod tests { fn t() { assert_eq!(one(), 1); } }\n",
    "src/test/java/Util.java": "1",
    "src/a.test.ts": "1",
    "src/Contest.java": "1",
    "src/latest.py": "1",
    "spec/openapi.yaml": "1",
    "testing/test_x.py": "def test_x():\n    assert 1\n",
    "testing/util.py": "1",
    "tests/util.py": "1",
    "a_test.go": "1",
    "test.py": "1",
    "ci/go.sh": '#!/bin/sh\n# it\'s the one\nHERE="$(dirname "$0")"\n. "$HERE/lib.sh"\npython judge.py\n',
    "ci/lib.sh": "x=1\n",
    "check.c": "int main() { return add(1, 2) != 3; }",
    "src/check.c": "int check() { return 1; }",
    "greet.sh": "echo 1\n",
    "go.js": "const add = require('./old.js');\nadd(1);\n",
    "old.js": "module.exports = a => a - 1;\n",
    "config.ini": "port = 1\n",
    "out.txt": "1",
    "expected.json": "1",
    "mypy.ini": "1",
    "Makefile": MAKEFILE,
    "package.json": json.dumps(PACKAGE),
    "pyproject.toml": '[project]\ndependencies = ["a<2"]\n[tool.pytest.ini_options]\naddopts = "-q"\n[tool.mypy]\nx = 1\n',
    "setup.cfg": "[options]\nx = 1\n[tool:pytest]\ny = 2\n",
}
# The command, then the change, then the kind of check that it alters. An empty old text makes a new file.
CASES = [
    *(("pytest", path, "1", "0", TEST) for path in ("tests/util.py", "src/a.test.ts", "a_test.go", "test.py")),
    *(("pytest", path, "1", "0", TEST) for path in ("testing/util.py", "src/test/java/Util.java")),
    *(("pytest", f"src/pkg/{path}", "1", "0", TEST) for path in ("test_core.py", "tests/data.txt")),
    *(("pytest", f"src/pkg/{path}", "1", "0", None) for path in ("test.py", "testing/__init__.py", "test/client.py")),
    *(("pytest", f"src/pkg/{path}", "1", "0", None) for path in ("test_utils.py", "checks.py")),
    *(("pytest", path, "1", "0", None) for path in ("spec/openapi.yaml", "src/Contest.java", "src/latest.py")),
    ("pytest", "src/pkg/tests.py", "== 0", "== 1", None),
    *(("pytest", path, "", "x", SETTINGS) for path in ("conftest.py", "pytest.ini", "sitecustomize.py", "x.pth")),
    *(("pytest", path, "", "x", SETTINGS) for path in ("pytest.py", "src/unittest/__init__.py", "argparse.py")),
    *(("pytest", path, "", "x", None) for path in ("util.py", "src/pkg/json.py")),
    ("pytest", "pyproject.toml", "a<2", "a<3", None),
    ("pytest", "pyproject.toml", "-q", "--co", SETTINGS),
    ("pytest", "pyproject.toml", "x = 1", "x = 2", None),
    ("mypy src", "pyproject.toml", "x = 1", "x = 2", SETTINGS),
    ("mypy src", "mypy.ini", "1", "2", SETTINGS),
    ("python -m mypy app.py", "mypy.py", "", "x", SETTINGS),
    ("mypy show.py", "show.py", "from calc", "from calc2", None),
    ("pytest", "setup.cfg", "x = 1", "x = 2", None),
    ("pytest", "setup.cfg", "y = 2", "y = 3", SETTINGS),
    ("pytest cases.py::test_limit", "cases.py", "= 1", "= 2", TEST),
    ("python -m doctest doc.py", "doc.py", "    1\n", "    2\n", TEST),
    ("python -m doctest doc.py", "doc.py", "return 2", "return 1", None),
    ("cargo test", "src/lib.rs", "{ 2 }", "{ 1 }", None),
    ("cargo test", "src/lib.rs", "(), 1)", "(), 2)", TEST),
    *(
        (command, "show.py", "1, 2", "4, 1", SCRIPT)
        for command in (
            "python show.py",
            "python3.12 -W error -u ./show.py 2>&1 | tail",
            "cd ci && X=1 timeout 5 python ../show.py",
            "bash -ec 'python \"$PWD/show.py\"'",
            "uv run --with x show.py",
            "python -m show",
            "coverage run -m show",
            "python -m coverage run show.py",
            "python < show.py",
            "cat show.py | python",
            "python -c 'import show'",
            "python -c \"exec(open('show.py').read())\"",
            "F=show.py; xvfb-run $PYTHON $F",
            "some-wrapper --flag python show.py",
        )
    ),
    ("python repro.py", "helpers.py", "a == b", "True", SCRIPT),
    ("python repro.py", "spell_check.py", "a - b", "a + b", None),
    ("python repro.py", "calc.py", "a - b", "a + b", None),
    ("python repro.py calc.py", "calc.py", "a - b", "a + b", None),
    *((command, "ci/lib.sh", "x=1", "exit", SCRIPT) for command in ("ci/go.sh", "sh ci/go.sh >log", "make check")),
    ("make -j 2 check", "judge.py", "'3'", "'4'", SCRIPT),
    ("make check", "Makefile", "@./app", "-@./app", SCRIPT),
    ("make check", "Makefile", "app unit", "app", SCRIPT),
    ("make check", "Makefile", "RUN = sh", "RUN = echo", SCRIPT),
    ("make check", "Makefile", "docs:", ".IGNORE:\ndocs:", SCRIPT),
    ("make check", "Makefile", "docs:", "SHELL = true\ndocs:", SCRIPT),
    ("make", "Makefile", "all: app", "nothing:\nall: app", SCRIPT),
    ("make app", "Makefile", "$(CC) $(CFLAGS) -o $@ main.c", "true", SCRIPT),
    ("make app", "Makefile", "$(CC) $(CFLAGS)", "-$(CC) $(CFLAGS)", SCRIPT),
    ("make check", "Makefile", "-O2", "-O2 -DX", None),
    ("make check", "Makefile", "$@ main.c", "$@ main.c -lm", None),
    ("make check", "Makefile", "echo docs", "echo more", None),
    ("make check", "check.c", "!=", "==", SCRIPT),
    ("make check", "src/check.c", "1", "0", None),
    ("make check", "GNUmakefile", "", "check:", SETTINGS),
    ("make check", "unit", "", "x", SETTINGS),
    ("npm test", "package.json", "npm run unit", "true", SETTINGS),
    ("npm test", "package.json", "node go.js", "true", SCRIPT),
    ("npm test", "package.json", '"a": 1', '"a": 2', SETTINGS),
    ("npm test", "package.json", "old.js", "new.js", None),
    ("npm test", "package.json", "tsc", "tsc -b", None),
    ("npm test", "go.js", "add(1)", "add(2)", PROGRAM),
    ("npm test", "old.js", "a - 1", "a + 1", None),
    ("python demo.py", "demo.py", "None", "2", PROGRAM),
    ("python app.py --input x", "app.py", "(len(numbers) - 1)", "len(numbers)", None),
    ("python app.py --input x", "app.py", "    print(mean([1]))\n", "", PROGRAM),
    ("python app.py --input x", "app.py", "print(mean([1]))", "print(1)", PROGRAM),
    ("python app.py --input x", "app.py", "sys.exit(main())", "pass", PROGRAM),
    ("python app.py --input x", "app.py", 'raise ValueError("empty")', "return 0", PROGRAM),
    ("python app.py", "app.py", "    print(mean([1]))", "    try: print(mean([1]))\n    except: pass", PROGRAM),
    ("python app.py | grep -q 0", "app.py", 'raise ValueError("empty")', "return 0", None),
    ("python flat.py", "flat.py", "/ 0", "/ 1", None),
    ("python flat.py", "flat.py", "total = 1 / 0\nprint(total)", "pass", PROGRAM),
    ("python -m pkg", "src/pkg/__main__.py", "/ 0", "/ 1", None),
    ("python -m pkg", "src/pkg/__main__.py", "test.Client(1 / 0)", "pass", PROGRAM),
    ("sh greet.sh", "greet.sh", "1", "2", SCRIPT),
    ('[ "$(sh greet.sh)" = 2 ]', "greet.sh", "1", "2", None),
    ("./greet.sh | diff - out.txt", "greet.sh", "1", "2", None),
    ("./greet.sh | diff - out.txt", "out.txt", "1", "2", EXPECTED),
    ("python golden_runner.py", "expected.json", "1", "2", EXPECTED),
    ("grep -q 2 config.ini", "config.ini", "1", "2", None),
    ("grep -q 2 ./greet.sh", "greet.sh", "1", "2", None),
    ("python app.py --config=config.ini", "config.ini", "1", "2", None),
]


def test_what_counts_as_a_check(box):
    write(box, FILES)
    wrong = []
    for command, name, old, new, kind in CASES:
        before = FILES.get(name, "")
        assert old in before
        found = Checks(box.cwd, box.cwd, [command]).changed(box.cwd / name, before, before.replace(old, new, 1))
        if found != kind:
            wrong.append((command, name, new, found))
    assert not wrong


@pytest.mark.parametrize(
    "command", ["echo 'open", "$(((", "x" * 5000, "sh -c", "make -f", "cd; python -m", "ls **/[", "a\\"]
)
def test_an_odd_command_names_nothing(box, command):
    write(box, {"calc.py": FAULTY})
    assert Checks(box.cwd, box.cwd, [command]).kind(box.cwd / "calc.py") is None
