"""What follows `verify:` is run only if it is surely a command."""

import json

import pytest

from ralph.tasks.file import parse_tasks

COMMANDS = r"""
pytest
true
make
make test
make lint test docs
make -C web all
make -C docs html
npm run build
npm test -- --watch=false
pytest tests/test_reader.py
pytest -k store
pytest -k "not slow and works"
pytest tests/a.py::test_b[the-case]
pytest -q  # all of them should pass, it's quick
python3.12 -m unittest -q tests.test_slugify
python -c "import a; assert a.f(1) > 0, 'it is low'"
go test ./...
ruff check .
cargo test parser
cargo clippy -- -D warnings
bundle exec rake db:migrate
docker compose run --rm web pytest
kubectl rollout status deployment web
git diff --exit-code
git diff --quiet HEAD -- src
uv run pytest tests
CI=1 LANG=C npm test
./script
./check.sh fast
./gradlew :app:test
scripts/check.sh
.venv/bin/pytest -q
/usr/bin/env python3 a.py
check.sh
"$HOME/bin/check" --all
$PYTHON -m pytest
. .venv/bin/activate && pytest
source .venv/bin/activate && pytest
cd web && npm ci && npm test
(cd web && make) || exit 1
{ make; make test; } > log 2>&1
make 2>&1 | tail -n 5
test -f x
test -f a -a -f done
test -f café
test ! -e build
test "$(cat n)" = ok
test $(wc -l < out.txt) -ge 3
test `cat n` -eq 3
[ -f x ] && [ "$(cat x)" = "it works" ]
! grep -q TODO README.md
grep -q 'some words' f
grep -q 'run `make`' README.md
grep -q works out.txt
grep the notes.txt
grep -c TODO: a.py
cut -d, -f1 a.csv | sort | uniq -d
awk -F'\t' '{print $1}' a.tsv
find . -name '*.py' -exec python -m py_compile {} \;
find src -name '*.orig'
diff expected actual
diff <(sort a) <(sort b)
echo this is it | grep -q it
echo 1 > n
echo ok
touch escaped
exit 1
curl -fsS http://localhost:8000/health | jq -e .ok
for f in *.py; do python "$f" || exit 1; done
if test -f a; then true; else false; fi
timeout 60 make test
time make test
mytool
mytool check
todo list
app --version
bin/todo add milk
make && mytool greet Ada
mytool --check
mytool convert in.csv out.json
mytool greet --name Ada
slugify "The Title" | grep -qx the-title
Rscript tests/run.R
""".strip().split("\n")

PROSE = """
the README explains `rm -rf build`
README explains `rm -rf build`
docs mention $(rm -rf build)
grep finds "`rm -rf build`"
`rm -rf build` is documented
`make` and `make test`
`make` `make test`
`pytest -q` (all green)
run `pytest`
test `rm -rf build`
pytest passes
pytest -q passes
pytest -q should pass
pytest -q (takes a minute)
pytest -q, then look
pytest tests/a.py - slow one
pytest.
npm test exits 0
grep -r TODO src returns nothing
./check.sh prints OK
make sure that it builds
make sure
make tests pass
make pages load much quicker
git clean -fdx removes leftovers
test that the page loads
test login
test login flow
find the cause
find dead links
install works on Linux
touch targets are large
rm leaves nothing behind
sort order stable
git history is clean
git reset --hard discards edits
[ ] page loads
docker image builds
go to /health
open index.html
run pytest -q
see docs/testing.md
echo mode is off
All tests pass
Make test
tests pass
page loads
looks right
it's fine
the user's and admin's pages
manually
manual check
n/a
TBD
config.yaml exists
README.md
output matches expected.txt
help lists --verbose
/health returns 200
GET /health
http://localhost:3000
status 200
coverage > 80%
latency < 200 ms
count >= 3
input -> output
"Saved" appears
issue #12 closed
build ok; tests green
if it fails, retry
die Seite lädt
Seite lädt ohne Fehler
make test läuft durch
la page se charge
pytest doit passer
npm test pasa sin errores
sivu latautuu oikein
страница открывается
ページが表示される
pytest が通る
make test通过
""".strip().split("\n")


def read(line):
    return parse_tasks(f"# Plan\r\n- [ ] Alpha\r\n  {line}\r\n".encode(), "plan.md")


def read_prd(verify):
    return parse_tasks(json.dumps([{"title": "Alpha", "verify": verify}], indent=1).encode(), "prd.json")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_run_as_typed(command):
    for file in (read(f"verify: {command}"), read(f"**Verify:** {command}"), read_prd(command)):
        assert (file.tasks[0].verify, file.warnings) == ((command,), [])


@pytest.mark.parametrize("text", PROSE)
def test_prose_goes_to_the_agent_with_a_warning(text):
    for label in ("verify:", "VERIFY:", "**Verify:**", "- verify:", "1. _Verify_:"):
        file = read(f"{label} {text}")
        [task], [warning] = file.tasks, file.warnings
        assert task.verify == () and text in task.body
        assert "plan.md, line 3" in warning and "backticks" in warning
    assert read_prd(text).tasks[0].verify == ()


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("verify: `make sure`", "make sure"),
        ("- **Verify**: `make sure`.", "make sure"),
        ("*Verify:* **`make sure`**", "make sure"),
        ("**Verify: make test**", "make test"),
        ("Verify: `` echo `date` ``", "echo `date`"),
        ("- verify: make clean", "make clean"),
        ("- Verify: make clean", None),
        ("**Verify:**", None),
    ],
)
def test_labels_and_code_spans(line, command):
    file = read(line)
    assert (file.tasks[0].verify, len(file.warnings)) == (((command,), 0) if command else ((), 1))


def test_each_entry_of_a_prds_list_is_read_by_itself():
    scripts = [
        "cd web\nmake test \\\n  -j2",
        "python - <<'E'\nassert it is not None\nE",
        "for f in *\ndo\n  sh $f\ndone",
    ]
    file = read_prd(["`make sure`", "", "the page loads", *scripts])
    assert file.tasks[0].verify == ("make sure", *scripts) and "the page loads" in file.tasks[0].body
    assert [warning.partition(":")[0] for warning in file.warnings] == ["prd.json, line 7"]


def test_many_warnings_are_counted_and_those_of_open_tasks_come_first():
    plan = "- [x] Done\n  verify: it works\n" * 30 + "- [~] Gone\n  verify: it works\n- [ ] Open\n  verify: it works\n"
    first, *others, last = parse_tasks(plan.encode(), "plan.md").warnings
    assert "line 64" in first and len(others) == 19 and "11 more lines" in last


def test_a_sentence_is_never_run(box, project):
    project.write("plan.md", "- [ ] Alpha\n  **Verify:** the README explains `touch ran`\n  verify: test -f alpha\n")
    outcome = project.run("touch alpha; claim", tasks="plan.md")
    assert outcome.result["verified"] and not (box.cwd / "ran").exists()
    assert "the README explains `touch ran`" in project.agent.prompts[0]


def test_a_dry_run_lists_every_command_whole(box, project):
    long = "echo " + "x" * 9000
    project.write("plan.md", f"- [x] Alpha\n  verify: {long}\n- [ ] Beta\n  verify: make\n  verify: `make sure`\n")
    flags = ["run", "--tasks", "plan.md", "--agent", "cmd:true", "--dry-run"]
    for shown in (box.ralph(*flags).out, "".join(box.ralph(*flags, "--json").json["outline"])):
        assert f"verify: {long}]" in shown and "verify: make, verify: make sure]" in shown
