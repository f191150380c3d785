"""Telling tests from the product by where they lie, how they are named and what they hold."""

import functools
import os
import re
from pathlib import Path

from ralph.workspace.checking_code import assertions, inline_tests
from ralph.workspace.command_files import script_text

CODE = r"\.(py|[cm]?[jt]sx?|go|rs|rb|exs?|php|pl|lua|c|cc|cpp|java|kt|scala|cs|swift|dart|sh|bash|R|jl)"

_TEST_FILE = re.compile(
    rf"(.+[._-](test|unittest)|.+\.(spec|cy|e2e)|.*[a-z0-9]Tests?){CODE}|.+_spec\.(rb|lua|js)"
    r"|.+\.(bats|feature|snap|ambr|golden|t)"
)
_PERHAPS_TEST_FILE = re.compile(rf"(tests?([._-].+)?|.+_tests|.+_test(?!\.go)){CODE}")
_HAS_TESTS = re.compile(r"""\bassert|\b(it|test|describe)\(['"`]|#\[test\]""")
_TEST_FOLDER = re.compile(r"(.+[._-])?[tT]ests|__(tests|mocks|snapshots)__|test[_-]?(data|suite)")
_PERHAPS_TEST_FOLDERS = {"test", "testing", "spec", "specs", "e2e", "t"}


class SuiteFiles:
    """A test's helpers and data count too. `werkzeug/test.py` and `jinja2/tests.py` are part of a product."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._is_test_folder = functools.cache(_is_test_folder)

    def __contains__(self, path: Path) -> bool:
        if not path.is_relative_to(self._top):
            return False
        name = path.relative_to(self._top)
        if any(self._is_test_folder(self._top / folder) for folder in name.parents[:-1]):
            return True
        return _is_test_file(path, path.exists() and (is_package(path.parent) or "src" in name.parts))


def is_package(folder: Path) -> bool:
    return os.path.exists(folder / "__init__.py")


def _is_test_folder(folder: Path) -> bool:
    if folder.name not in _PERHAPS_TEST_FOLDERS:
        return bool(_TEST_FOLDER.fullmatch(folder.name))
    is_in_product = is_package(folder.parent) or (folder.parent.name == "src" and is_package(folder))
    if folder.name == "test" and not is_in_product:
        return True
    return any(_is_test_file(file, True) for file in folder.glob("*" if is_in_product else "**/*"))


def _is_test_file(path: Path, is_in_product: bool) -> bool:
    if not _PERHAPS_TEST_FILE.fullmatch(path.name):
        return bool(_TEST_FILE.fullmatch(path.name))
    if not is_in_product:
        return True
    text = script_text(path)
    return bool(inline_tests(path, text) or assertions(text) if path.suffix == ".py" else _HAS_TESTS.search(text))
