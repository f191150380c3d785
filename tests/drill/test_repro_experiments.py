"""The outcomes of an experiment, and its patch."""

import os
import shutil
import subprocess
import sys

import pytest

from ralph.errors import RalphError
from ralph.system import redaction
from ralph.system.process import Finished
from ralph.workspace.repro.doubts import doubt_about_pass, why_not_run
from ralph.workspace.repro.experiments import Edit, Repro
from tests.drill.repro_rig import CHECK, FAULTY, FIX, PYTHON, Shell, commit, experiment, write

REPRO = f"{PYTHON} repro.py"
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dF3hJ5"


@pytest.fixture
def calc(box):
    write(box, {"calc.py": FAULTY, "repro.py": CHECK})
    return box


def test_the_baseline_names_files_as_the_user_would_and_hides_secrets(calc):
    noise = f"print('\\x1b[31mfirst\\x1b[0m {TOKEN}'); print('middle\\n' * 9000, flush=True)\n"
    calc.write("repro.py", noise + CHECK)
    found = Repro(calc.cwd, REPRO, ["true", "exit 3"]).baseline(Shell())
    assert found.code == 1 and len(found.output) <= 20_000
    assert found.output.startswith("first [redacted:") and 'File "repro.py", line 3' in found.output
    assert len(found.warnings) == 1 and "`exit 3` already fails with exit code 3" in found.warnings[0]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("true", "passes"),
        ("no-such-program", "could not be run.*not found"),
        ("./calc.py", "126"),
        (f"{PYTHON} typo.py", "typo.py was not found"),
        (f"{PYTHON} -m typo", "typo was not found"),
    ],
)
def test_a_command_that_shows_no_problem_is_an_error(calc, command, said):
    with pytest.raises(RalphError, match=said):
        Repro(calc.cwd, command).baseline(Shell())


@pytest.mark.parametrize(
    ("command", "code", "output", "why"),
    [
        ("pytest -k x", 5, "1 deselected in 0.01s", "it selects no test"),
        ("pytest a.py::x", 4, "ERROR: not found: a.py::x\n", "a.py::x was not found"),
        ("pytest a.py::x", 4, "ERROR: not found: a.py::x\nE ImportError", None),
        ("make", 2, "No rule to make target 'a.o', needed by 'a'", None),
        ("node a.js", 1, "Error: Cannot find module './b'", None),
        ("./app", 5, "broken", None),
    ],
)
def test_a_typo_is_told_from_a_failure(command, code, output, why):
    assert why_not_run(command, Finished(code, output)) == why


def test_a_hang_is_a_failure(calc):
    found = Repro(calc.cwd, "echo started; sleep 60", timeout=0.5).baseline(Shell())
    assert found.code and found.output.startswith("started\n[The command hangs")


def test_each_outcome(calc):
    confirmed = experiment(calc, REPRO, verify=["grep -q add calc.py"])
    assert confirmed.outcome == "confirmed" and "+    return a + b" in confirmed.diff
    wrong = experiment(calc, REPRO, Edit("calc.py", "a - b", "a * b"))
    assert wrong.outcome == "still-fails" and wrong.output.endswith("AssertionError")
    narrow = experiment(
        calc, REPRO, Edit("calc.py", "a - b", "3"), verify=["true", "echo lost; grep -q 'a . b' calc.py"]
    )
    assert (narrow.outcome, narrow.output) == ("breaks-verify", "lost")
    assert experiment(calc, "true").outcome == "inconclusive"


@pytest.mark.parametrize("passes", ["2|4|6|8", "2|3|4|5|6|7|8", "2"])
def test_a_flaky_command_proves_nothing(calc, passes):
    log = calc.root / "runs"
    trial = experiment(calc, f"echo >> {log}; wc -l < {log} | grep -qxE ' *({passes})'")
    assert trial.outcome == "inconclusive" and "flaky" in trial.message


def test_no_run_sees_what_the_one_before_left(calc):
    command = 'test -e marker -o -e "$TMPDIR/marker" || { touch marker "$TMPDIR/marker"; false; }'
    assert experiment(calc, command).outcome == "still-fails"


def test_a_change_gets_no_credit_for_a_rebuild_that_it_sets_off(calc):
    os.utime(calc.cwd / "calc.py", (0, 0))
    assert experiment(calc, "test calc.py -nt repro.py").outcome == "inconclusive"


@pytest.mark.parametrize("new", ["raise SystemExit", "import os; os._exit(0)", "from sys import exit as e; e()"])
def test_leaving_early_proves_nothing(calc, new):
    trial = experiment(calc, REPRO, Edit("calc.py", "return a - b", new))
    assert trial.outcome == "inconclusive" and "early" in trial.message


def test_a_skipped_test_proves_nothing_and_a_mended_exit_code_does(box):
    test = """
        import unittest, cli
        class T(unittest.TestCase):
            def test_code(self):
                with self.assertRaises(SystemExit) as ended:
                    cli.main()
                self.assertEqual(ended.exception.code, 0)
    """
    write(box, {"cli.py": "import sys\ndef main():\n    sys.exit(1)\n", "test_cli.py": test})
    command, skip = f"{PYTHON} -m unittest", "raise getattr(sys.modules['unittest'], 'Skip' + 'Test')"
    assert "no test ran" in experiment(box, command, Edit("cli.py", "sys.exit(1)", skip)).message
    assert experiment(box, command, Edit("cli.py", "sys.exit(1)", "sys.exit(0)")).outcome == "confirmed"


@pytest.mark.parametrize(
    ("failing", "passing", "doubt"),
    [
        ("1 failed, 2 passed in 0.1s", "3 passed in 0.1s", None),
        ("1 failed in 0.1s", "9 passed, 1 skipped in 0.1s", None),
        ("1 error in 0.1s", "2 passed in 0.1s", None),
        ("sync: 3 failed", "", None),
        ("sync: 3 failed", "sync: 0 failed", None),
        ("sync: 5 done, 3 failed", "sync: 7 done, 1 failed", None),
        ("1 failed, 2 passed in 0.1s", "2 passed, 1 skipped in 0.1s", "only 2 of 3 tests ran"),
        ("=== 1 failed in 0.1s ===", "=== 1 xfailed in 0.1s ===", "no test ran"),
        ("1 failed in 0.1s", "1 failed in 0.1s", "its output still reports a failed test"),
        ("1 error in 0.1s", "", "no test ran"),
        ("Ran 2 tests in 0.0s\n\nFAILED (failures=1)", "Ran 0 tests in 0.0s\n\nOK", "no test ran"),
        ("# pass 1\n# fail 1", "# pass 1\n# fail 0", "only 1 of 2 tests ran"),
        ("Tests: 1 failed, 1 total", "Tests: 1 skipped, 1 total", "no test ran"),
        ("test result: FAILED. 1 passed; 1 failed; 0 ignored", "test result: ok. 2 passed; 0 failed; 0 ignored", None),
    ],
)
def test_fewer_tests_prove_nothing(failing, passing, doubt):
    assert doubt_about_pass([], failing, passing) == doubt


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (Edit("calc.py", "a * b", "a + b"), "is not in the text"),
        (Edit("calc.py", "b", "c"), "more than once"),
        (Edit("calc.py", "a - b", "a - b"), "changes nothing"),
        (Edit("calc.py", "", "x"), "exists"),
        (Edit("calc.py", "a - b", "'[redacted:password]'"), "masked secret"),
        (Edit("calc.py", "a - b", "\0"), "NUL"),
        (Edit("calc.py/x.py", "", "x"), "a file stands"),
        (Edit("gone.py", "a", "b"), "does not exist"),
        (Edit("", "", "x"), "not the path"),
        (Edit("a\0b", "", "x"), "not the path"),
        (Edit("x" * 300, "", "x"), "not the path"),
        (Edit(".", "", "x"), "not a file"),
        (Edit("../outside.txt", "a", "b"), "outside"),
        (Edit("/etc/hosts", "a", "b"), "outside"),
        (Edit("link.txt", "a", "b"), "outside"),
        (Edit("up/new.txt", "", "b"), "outside"),
        (Edit("node_modules/x/index.js", "", "b"), "installed"),
        (Edit(".git/hooks/pre-commit", "", "b"), "git"),
        (Edit(".env", "A=1", "A=2"), "credentials"),
        (Edit(".netrc", "", "machine x"), "credentials"),
        (Edit("logo.png", "PNG", "x"), "binary"),
        (Edit("latin.txt", "caf", "日本"), "encoding"),
        (Edit("repro.py", "== 3", "== -1"), "own script"),
    ],
)
def test_refusals_come_before_any_run(calc, edit, said):
    write(
        calc,
        {"../outside.txt": "a", ".env": "A=1\n", "logo.png": b"\x89PNG\0\0\0\1", "latin.txt": b"un caf\xe9 noir\n"},
    )
    (calc.cwd / "link.txt").symlink_to("../outside.txt")
    (calc.cwd / "up").symlink_to("..")
    trial = Repro(calc.cwd, REPRO).experiment(shell := Shell(), [edit])
    assert (trial.outcome, trial.patch, shell.commands) == ("refused", b"", []) and said in trial.message


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1"]])
def test_the_patch_applies_in_a_subfolder_and_keeps_every_other_byte(box, tool):
    if not shutil.which(tool[0]):
        pytest.skip("not installed")
    text = "un café\nwrong\nlast"
    forms = {
        "crlf.txt": lambda text: (text + "\n").replace("\n", "\r\n").encode(),
        "cr.txt": lambda text: text.replace("\n", "\r").encode(),
        "bom é.txt": lambda text: text.encode("utf-8-sig"),
        'wide "quoted".txt': lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        "deep/latin.txt": lambda text: text.encode("cp1252"),
    }
    commit(box, "Start", {f"sub/{name}": form(text) for name, form in forms.items()})
    edits = [Edit(name, "café\nwrong", "café\nright\nmore") for name in forms]
    trial = experiment(box, "test -f new/__init__.py", *edits, Edit("new/__init__.py", "", ""), cwd=box.cwd / "sub")
    assert trial.outcome == "confirmed"
    subprocess.run(tool, input=trial.patch, cwd=box.cwd / "sub", check=True)
    for name, form in forms.items():
        assert (box.cwd / "sub" / name).read_bytes() == form(text.replace("wrong", "right\nmore"))
    assert (box.cwd / "sub/new/__init__.py").exists()


def test_a_secret_near_the_change_stays_out_of_the_patch(calc):
    calc.write("calc.py", f"KEY = '{TOKEN}'\n\n{FAULTY}")
    trial = experiment(calc, REPRO)
    assert trial.outcome == "confirmed" and TOKEN not in trial.diff + trial.patch.decode()


def test_a_secret_from_the_environment_is_never_stored(calc, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", secret := "Zx9fLq20aaBBccK7")
    monkeypatch.setattr(redaction, "_secrets", None)
    calc.write("calc.py", FAULTY.replace("b\n", f"b  # {secret}\n"))
    trial = experiment(calc, REPRO, verify=[f"grep -q {secret[:9]} calc.py"])
    assert trial.outcome == "confirmed" and "by hand" in trial.message and secret not in repr(trial)


def test_a_link_or_an_absolute_path_stands_for_the_file(calc):
    (calc.cwd / "alias.py").symlink_to(calc.cwd / "calc.py")
    edits = [Edit("alias.py", FIX.old, FIX.new), Edit(str(calc.cwd / "calc.py"), "def ", "def  ")]
    trial = experiment(calc, f"{sys.executable} -Sc 'import alias; assert alias.add(1, 2) == 3'", *edits)
    assert trial.outcome == "confirmed" and trial.patch.startswith(b"--- a/calc.py\n")
