"""Which files are checks: tests, the test runner's settings, and the scripts and make targets that a command names."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from ralph.workspace.checking_code import (
    assertions,
    changes_the_calls,
    doctests,
    hides_failure,
    imported_names,
    inline_tests,
    own_checks,
)
from ralph.workspace.command_files import MAKEFILES, Named, is_shell_script, npm_scripts, script_text
from ralph.workspace.makefiles import Makefile
from ralph.workspace.suite_files import CODE, SuiteFiles, is_package

TEST, SETTINGS, SCRIPT, PROGRAM, EXPECTED = "test", "settings", "script", "program", "expected"
"""The kinds of check. A `PROGRAM` is one that the command runs, changed in a way that could hide its failure."""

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
_PYTEST_FILES = ("pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini")
_CHECK_NAME = re.compile(r"(repro|reproduce[rs]?|reproduction|check|verify|smoke)( .*)?|.* repro")
_ONLY_CHECK_WORDS = re.compile(r"(\b(run|do|all|ci|checks?|tests?|bug|issue|regression|poc|mre|crash)\b ?)+(?<!^run)")
_COMPILED_PROGRAM = re.compile(r"\b(int|void|fn|func) main\(")
_HELPER_NAME = re.compile(r"(\w+ )?(helpers?|harness|assert(s|ions)?)|checks?|verify")
_EXPECTED_NAME = re.compile(r".*\b(expect(ed)?|golden|want(ed)?|baseline|snapshots?|approved)\b.*")


class Checks:
    """Paths are absolute, with links resolved."""

    def __init__(self, top: Path, cwd: Path, commands: Sequence[str]) -> None:
        self.named = named = Named(top, cwd, commands)
        self._tests = SuiteFiles(top)
        self._tools = _RUNNERS | (_CHECKERS & named.words)
        self._import_roots = {root for at in (top, *named.folders) for root in (at, at / "src") if not is_package(root)}
        code = [*named.inline, *map(script_text, named.runs)]
        words = {word for text in code for word in (*imported_names(text), *re.findall(r"[\w./-]+\.\w+", text))}
        self._used = {word.rpartition("/")[2] for word in words}
        """The files that the commands' own code imports or names in a string, with or without their suffix."""
        settings = (script_text(folder / name) for folder in (top, cwd) for name in _PYTEST_FILES)
        self._runs_doctests = any("doctest" in text for text in (*named.words, *code, *settings))

    def kind(self, path: Path, *, is_new: bool = False) -> str | None:
        """The kind of check that a file is as a whole, if any. It need not exist, and then it is new."""
        is_argument = path in self.named.arguments
        if self._is_runner_file(path) or ((is_new or not path.exists()) and self._would_shadow(path)):
            return SETTINGS
        if path in self._tests or (is_argument and path.suffix == ".py" and inline_tests(path, script_text(path))):
            return TEST
        if self._is_script(path):
            return SCRIPT
        is_data = (is_argument or path.name in self._used) and not re.fullmatch(CODE, path.suffix)
        return EXPECTED if path in self.named.compared or (is_data and self.sounds_expected(path)) else None

    def sounds_expected(self, path: Path) -> bool:
        name = path.name if path.parent in self.named.folders else f"{path.parent.name} {path.name}"
        return bool(_EXPECTED_NAME.fullmatch(_words(name)))

    def changed(self, path: Path, before: str, after: str) -> str | None:
        """The kind of check that a change of the file's text alters, if any."""
        if kind := self.kind(path):
            return kind
        if set(self.tests_in(path, before)) - set(self.tests_in(path, after)):
            return TEST
        if self._changes_settings(path, before, after):
            return SETTINGS
        if self._recipes(path, before) != self._recipes(path, after):
            return SCRIPT
        if self._is_used(path) and assertions(before) - assertions(after):
            return SCRIPT
        if self.named.runs.get(path) is False:
            is_entry = path.name == "__main__.py"
            if hides_failure(before, after) or (not is_entry and changes_the_calls(before, after, self._is_own_module)):
                return PROGRAM
        return None

    def tests_in(self, path: Path, text: str) -> list[str]:
        """Those that share a file with other code."""
        return [*inline_tests(path, text), *(doctests(text) if self._runs_doctests else ())]

    def _is_runner_file(self, path: Path) -> bool:
        if _RUNNER_FILE.fullmatch(path.name) or path.parent.name == ".cargo" or path.parent.suffix == ".dist-info":
            return True
        tool = re.fullmatch(r"\.?([a-z0-9]+?)(rc(\.\w+)?|ignore|\.?config\.\w+|\.(ini|toml|ya?ml))?", path.name)
        if tool and tool[1] != path.name and tool[1] in self._tools & _CHECKERS:
            return True
        return path in self.named.arguments and path.suffix in (".ini", ".cfg") and "[pytest]" in script_text(path)

    def _would_shadow(self, path: Path) -> bool:
        """Whether a new file would be found in place of a runner, a standard module, a makefile or its target."""
        is_source = re.fullmatch(rf"{CODE}|\.h", path.suffix)
        for file, targets in self.named.make.items():
            if not is_source and path.name in {*MAKEFILES, *Makefile(script_text(file), targets).targets}:
                return True
        module = path.parent if path.name in ("__init__.py", "__main__.py") else path
        is_taken = module.stem in _RUNNER_MODULES | sys.stdlib_module_names | self._tools
        return path.suffix == ".py" and is_taken and module.parent in self._import_roots

    def _is_script(self, path: Path) -> bool:
        named, name = self.named, _words(path.stem)
        if any(tool in named.words and re.fullmatch(file, path.name) for tool, file in _RECIPE_FILES.items()):
            return True
        is_named_check = bool(_CHECK_NAME.fullmatch(name) or _ONLY_CHECK_WORDS.fullmatch(name))
        if path in named.runs:
            is_judged_by_exit_code = is_shell_script(path) and not named.runs[path]
            return is_judged_by_exit_code or is_named_check or bool(own_checks(script_text(path)))
        if not re.fullmatch(CODE, path.suffix) or is_package(path.parent):
            return False
        if is_named_check and (path in named.arguments or _COMPILED_PROGRAM.search(script_text(path))):
            return True
        is_helper = self._is_used(path) and (_HELPER_NAME.fullmatch(name) or name.startswith("repro"))
        return bool(is_helper and re.search(r"\bassert|\bexit\b", script_text(path)))

    def _is_used(self, path: Path) -> bool:
        return path.parent in self.named.folders and not self._used.isdisjoint((path.name, path.stem))

    def _is_own_module(self, name: str) -> bool:
        return any(os.path.exists(root / f"{name}{end}") for root in self._import_roots for end in ("", ".py"))

    def _changes_settings(self, path: Path, before: str, after: str) -> bool:
        try:
            return self._settings(path, before) != self._settings(path, after)
        except (ValueError, AttributeError):  # it does not parse, and that may be the very problem
            is_runners = re.compile(rf"\b({'|'.join(self._tools)}|test|addopts|testpaths)\b").search
            old, new = ([line.strip(" ,") for line in text.split("\n") if is_runners(line)] for text in (before, after))
            return old != new

    def _settings(self, path: Path, text: str) -> object:
        """The test runner's part of a file that holds other settings too."""
        if path.name == "pyproject.toml":
            data = tomllib.loads(text)
            plugins = data.get("project", {}).get("entry-points", {}).get("pytest11")
            return plugins, [data.get("tool", {}).get(tool) for tool in self._tools]
        if path.name == "package.json":
            tests = {name: run for name, run in npm_scripts(text).items() if re.match("(pre|post)?test", name)}
            data = json.loads(text or "{}")
            return tests, {key: value for key, value in data.items() if key.removesuffix("Config") in self._tools}
        if path.name == "setup.cfg":
            sections = re.findall(r"^\[(?:tool:)?(\w+)(.*(?:\n(?!\[).*)*)", text, re.M)
            return [(name, body.strip()) for name, body in sections if name in self._tools]
        if path.name == "Cargo.toml":
            return re.findall(r"^\[\[test\]\](?:\n(?!\[).*)*|^(?:autotests|doctest|test|harness) *=.*", text, re.M)
        return None

    def _recipes(self, path: Path, text: str) -> object:
        if path in self.named.make:
            others = (script_text(file) for file in self.named.make if file != path)  # they may use its variables
            return Makefile("\n".join([text, *others]), self.named.make[path]).deciding_lines
        return {name: run for name, run in npm_scripts(text).items() if name in self.named.npm.get(path, ())}


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
