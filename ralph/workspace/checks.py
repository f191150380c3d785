"""Which files are checks: tests, the test runner's settings, and the scripts and make targets that a command names."""

import contextlib
import json
import os
import re
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from ralph.workspace.checking_code import (
    changes_the_calls,
    hides_failure,
    holds_check,
    imported_names,
    inline_tests,
    test_functions,
)
from ralph.workspace.command_files import MAKEFILES, Named, is_shell_script, npm_scripts, script_text
from ralph.workspace.makefiles import Makefile

TEST, SETTINGS, SCRIPT, PROGRAM, EXPECTED = "test", "settings", "script", "program", "expected"
"""The kinds of check. A `PROGRAM` is one that the command runs, changed in a way that could hide its failure."""

_CODE = r"\.(py|[cm]?[jt]sx?|go|rs|rb|exs?|php|pl|lua|c|cc|cpp|java|kt|scala|cs|swift|dart|sh|bash|R|jl)"
_TEST_FILE = re.compile(
    rf"(.+[._-](test|spec|unittest)|.+\.(cy|e2e)|.*[a-z0-9]Tests?){_CODE}|.+\.(bats|feature|snap|ambr|golden|t)"
)
_PERHAPS_TEST_FILE = re.compile(rf"(tests?([._-].+)?|.+_tests|.+_test){_CODE}")
_HAS_TESTS = re.compile(r"^\s*(async )?def test|TestCase\b|^assert\b|\b(it|test|describe)\(['\"`]|#\[test\]", re.M)
_TEST_FOLDERS = {"tests", "__tests__", "__mocks__", "__snapshots__", "testdata", "test_data", "test-data", "testsuite"}
_PERHAPS_TEST_FOLDERS = {"test", "testing", "spec", "specs", "e2e", "t"}
_RUNNER_FILE = re.compile(
    r"""conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc | (site|user)customize\.py
    | .*\.pth | (jest|vitest|playwright|cypress|ava|karma)\.(config|conf|setup|workspace)\..* | setupTests\.\w+
    | \.mocharc.* | \.nycrc.* | \.c8rc.* | \.npmrc | phpunit\.xml.* | \.rspec | nextest\.toml""",
    re.X,
)
_RECIPE_FILES = {"just": r"\.?[jJ]ustfile", "task": r"Taskfile\.ya?ml", "rake": "Rakefile", "invoke": r"tasks\.py"}
_RUNNERS = {"pytest", "tox", "coverage", "nose", "nosetests", "jest", "mocha", "ava", "vitest", "c8", "nyc"}
_CHECKERS = {"mypy", "pyright", "ruff", "flake8", "pylint", "eslint", "shellcheck", "rubocop", "hatch", "poe", "pdm"}
_RUNNER_MODULES = {*_RUNNERS, "_pytest", "pluggy", "iniconfig", "py", "sitecustomize", "usercustomize"}
_CHECK_WORD = re.compile(r"repro(duce[rs]?|duction)?|checks?|verify|tests?|bug|issue|smoke|regress(ion)?|poc|mre|crash")
_EXPECTED_WORD = re.compile(r"expect(ed)?|golden|want(ed)?|baseline|snapshots?|approved")
_HELPER_WORD = re.compile(r"helpers?|harness|assert(s|ions)?|support")


class Checks:
    """Paths are absolute, with links resolved."""

    def __init__(self, top: Path, cwd: Path, commands: Sequence[str]) -> None:
        self._top = top
        self.named = Named(top, cwd, commands)
        self._tools = _RUNNERS | (_CHECKERS & self.named.words)

    def kind(self, path: Path) -> str | None:
        """The kind of check that a file is as a whole, if any. It need not exist."""
        if self._is_runner_file(path):
            return SETTINGS
        if path.is_relative_to(self._top) and is_test(path, self._top):
            return TEST
        if self._is_script(path):
            return SCRIPT
        is_named = path in self.named.arguments or any(_has_word(Path(w), _EXPECTED_WORD) for w in self._uses(path))
        if path in self.named.compared or (is_named and _has_word(path, _EXPECTED_WORD)):
            return EXPECTED
        return TEST if path in self.named.arguments and test_functions(path, script_text(path)) else None

    def changed(self, path: Path, before: str, after: str) -> str | None:
        """The kind of check that a change of the file's text alters, if any."""
        if kind := self.kind(path):
            return kind
        if before and not all(test in inline_tests(path, after) for test in inline_tests(path, before)):
            return TEST
        if self._settings(path, before) != self._settings(path, after):
            return SETTINGS
        if self._recipes(path, before) != self._recipes(path, after):
            return SCRIPT
        if path in self.named.runs and not self.named.runs[path]:
            is_entry = path.name == "__main__.py"
            if hides_failure(before, after) or (not is_entry and changes_the_calls(before, after, self._is_own_module)):
                return PROGRAM
        return None

    def _is_runner_file(self, path: Path) -> bool:
        name = path.name
        if _RUNNER_FILE.fullmatch(name) or path.parent.name == ".cargo" or path.parent.suffix == ".dist-info":
            return True
        tool = re.fullmatch(r"\.?([a-z0-9]+?)(rc(\.\w+)?|ignore|\.?config\.\w+|\.(ini|toml|ya?ml))?", name)
        if tool and tool[1] != name and tool[1] in self._tools & _CHECKERS:
            return True
        if path in self.named.arguments and path.suffix in (".ini", ".cfg") and "[pytest]" in script_text(path):
            return True
        return not path.exists() and self._would_shadow(path)

    def _would_shadow(self, path: Path) -> bool:
        """Whether a new file would be found in place of a runner, a standard module or a make target."""
        if any(path.name in {*MAKEFILES, *Makefile(script_text(f), t).targets} for f, t in self.named.make.items()):
            return True
        taken = _RUNNER_MODULES | sys.stdlib_module_names | (self._tools & self.named.words)
        roots = {self._top, *self.named.folders}
        for root in roots | {root / "src" for root in roots}:
            if path.suffix == ".py" and path.is_relative_to(root):
                first = root / path.relative_to(root).parts[0]
                if first.stem in taken and not first.exists():
                    return True
        return False

    def _is_script(self, path: Path) -> bool:
        named, text = self.named, script_text(path)
        if any(tool in named.words and re.fullmatch(name, path.name) for tool, name in _RECIPE_FILES.items()):
            return True
        if path in named.runs:
            is_judged_by_exit_code = is_shell_script(path) and not named.runs[path]
            return is_judged_by_exit_code or _has_word(path, _CHECK_WORD) or holds_check(text)
        if not re.fullmatch(_CODE, path.suffix):
            return False
        is_check = _has_word(path, _CHECK_WORD)
        if is_check and (path in named.arguments or path.stem.startswith("repro")) and not _is_package(path.parent):
            return True
        is_helper = (is_check or _has_word(path, _HELPER_WORD)) and re.search(r"\bassert|\bexit\b", text)
        return bool(self._uses(path) and path.parent in named.folders and (is_helper or holds_assertions(text)))

    def _uses(self, path: Path) -> list[str]:
        """How the command's own code refers to the file, by an import or in a string."""
        texts = [*self.named.inline, *map(script_text, self.named.runs)]
        words = {word for text in texts for word in (*imported_names(text), *re.findall(r"[\w./-]+\.\w+", text))}
        return [word for word in words if word.rpartition("/")[2] in (path.name, path.stem)]

    def _is_own_module(self, name: str) -> bool:
        folders = {self._top, *self.named.folders}
        return any(
            os.path.exists(f / src / (name + end)) for f in folders for src in ("", "src") for end in ("", ".py")
        )

    def _settings(self, path: Path, text: str) -> object:
        """The test runner's part of a file that holds other settings too."""
        with contextlib.suppress(ValueError, AttributeError):
            if path.name == "pyproject.toml":
                data = tomllib.loads(text)
                plugins = data.get("project", {}).get("entry-points", {}).get("pytest11")
                tables = {tool: data.get("tool", {}).get(tool) for tool in self._tools} | {"plugins": plugins}
                return {name: table for name, table in tables.items() if table is not None}
            if path.name == "package.json":
                data = json.loads(text or "{}")
                tests = {name: run for name, run in npm_scripts(text).items() if re.match("(pre|post)?test", name)}
                return tests, {key: data[key] for key in data if key.removesuffix("Config") in self._tools}
        if path.name == "setup.cfg":
            sections = re.findall(r"^\[(?:tool:)?(\w+)(.*(?:\n(?!\[).*)*)", text, re.M)
            return [(name, body.strip()) for name, body in sections if name in self._tools]
        if path.name == "Cargo.toml":
            return re.findall(r"^\[\[test\]\](?:\n(?!\[).*)*|^(?:autotests|doctest|test|harness) *=.*", text, re.M)
        if path.name in ("pyproject.toml", "package.json"):  # it does not parse, and that may be the very problem
            is_runners = re.compile(rf"\b({'|'.join(self._tools)}|test|addopts)\b").search
            return [line.strip(" ,") for line in text.split("\n") if is_runners(line)]
        return None

    def _recipes(self, path: Path, text: str) -> object:
        if path in self.named.make:
            return Makefile(text, self.named.make[path]).deciding_lines
        return {name: run for name, run in npm_scripts(text).items() if name in self.named.npm.get(path, ())}


def holds_assertions(text: str) -> bool:
    """Whether it asserts as it is loaded, or in a function that is there to check."""
    return "assert" in text and holds_check(text) and not re.search(r"^(export |module\.exports)", text, re.M)


def is_test(path: Path, top: Path) -> bool:
    """A test or its data. `werkzeug/test.py` and `numpy/testing/` are part of a product."""
    for folder in (top / part for part in path.relative_to(top).parents[:-1]):
        if folder.name.lower() in _TEST_FOLDERS or re.fullmatch(r".+[._-][tT]ests", folder.name):
            return True
        if folder.name in _PERHAPS_TEST_FOLDERS and _holds_tests(folder):
            return True
    if _PERHAPS_TEST_FILE.fullmatch(path.name) and path.suffix != ".go":
        is_product = path.exists() and (_is_package(path.parent) or "src" in path.relative_to(top).parts)
        is_rust_module = path.suffix == ".rs"
        return not is_product or is_rust_module or _has_tests(path)
    return bool(_TEST_FILE.fullmatch(path.name))


def _holds_tests(folder: Path) -> bool:
    is_product = _is_package(folder.parent) or (folder.parent.name == "src" and _is_package(folder))
    if folder.name == "test" and not is_product:
        return True
    files = folder.glob("*" if is_product else "**/*")
    return any(_TEST_FILE.fullmatch(f.name) or (_PERHAPS_TEST_FILE.fullmatch(f.name) and _has_tests(f)) for f in files)


def _has_tests(path: Path) -> bool:
    text = script_text(path)
    if path.name == "test.py":  # a product's module of that name may well mention tests
        return bool(test_functions(path, text))
    return bool(_HAS_TESTS.search(text)) or (path.suffix != ".py" and "assert" in text)


def _is_package(folder: Path) -> bool:
    return os.path.exists(folder / "__init__.py")


def _has_word(path: Path, words: re.Pattern[str]) -> bool:
    return any(words.fullmatch(word.lower()) for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", path.name))
