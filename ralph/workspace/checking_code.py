"""The parts of a program that check something. Python is parsed, and other languages are read line by line."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

_CHECKS = re.compile(
    r"\bassert|\bexpect\s*\(|\bexit\w*\s*[(=][^)\n]*(\?|[!=]=)|^\s*if\b.*[!=]=.*\s*.*\b(exit|throw)\b"
    r"|\bgrep -\w*q|^\s*(diff|cmp) |\bpytest\b|\bFAIL",
    re.M,
)
_FAILS = re.compile(r"\bassert|\bexpect\s*\(|\bexit|\bthrow\b|\braise\b|\bdie\b|\bpanic\b|\babort\b", re.I)
_SWALLOWS = re.compile(r"\bexcept\b|\bcatch\b|\brescue\b|\bsuppress\(|\brecover\(|\|\|\s*(true|:)")
_LOADS_OWN_CODE = re.compile(r"""(require\w*|from|import)\s*\(?\s*['"]\.""")
_DEFINES = re.compile(r"\b(function|def|func|sub|class)\s+(?!main\b)\w+|^(const|let) \w+ = .*=>", re.M)
_MAIN = re.compile(r"_?(main|check|verify|repro|tests?(_\w+)?)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def doctests(text: str) -> list[str]:
    return re.findall(r"^[ \t]*>>> .*(?:\n(?![ \t]*(?:$|\"\"\"|'''|```)).*)*", text, re.M)


def inline_tests(path: Path, text: str) -> list[str]:
    """The tests in a file, wherever it lies: Python's test functions and classes, and Rust's test modules."""
    if path.suffix == ".rs":
        return re.findall(r"#\[(?:cfg\(test\)|test)\](?!\s*(?:mod|use) [^{\n]*;).*", text, re.S)
    tree = _parsed(text) if path.suffix == ".py" else None
    return [ast.unparse(node) for node in (tree.body if tree else ()) if _is_test(node)]


def own_checks(text: str) -> Counter[str]:
    """Where a program compares what happened with what should have, as opposed to rejecting bad input."""
    if (tree := _parsed(text)) is None:
        return Counter(found[0] for found in _CHECKS.finditer(text))
    return Counter(ast.dump(node) for outer in _outer_statements(tree) for node in ast.walk(outer) if _is_check(node))


def assertions(text: str) -> Counter[str]:
    """Those that run when a Python module is imported."""
    tree = _parsed(text)
    return Counter(ast.dump(node) for node in (tree.body if tree else ()) if isinstance(node, ast.Assert))


def changes_the_calls(before: str, after: str, is_own_module: Callable[[str], bool]) -> bool:
    """Whether a script only drives the project's code, and the change alters what it asks of that code."""
    old, new = _parsed(before), _parsed(after)
    if old is None or new is None:
        return bool(_LOADS_OWN_CODE.search(before)) and not _DEFINES.search(before)
    if not any(map(is_own_module, imported_names(before))):
        return False
    return list(map(ast.dump, _outer_statements(old))) != list(map(ast.dump, _outer_statements(new)))


def hides_failure(before: str, after: str) -> bool:
    """Whether the change takes away a way to fail, catches the failure, or no longer reaches the code that fails."""
    if len(_SWALLOWS.findall(after)) > len(_SWALLOWS.findall(before)):
        return True
    old, new = _parsed(before), _parsed(after)
    if old is None or new is None:
        return bool(_failing_lines(before) - _failing_lines(after))
    defined = {node.name for node in ast.walk(old) if isinstance(node, _FUNCTIONS)}
    is_emptied = _work(new) < _work(old) and not _statements(new) - _statements(old)
    is_unreached = (_names_used(old) & defined) - _names_used(new)
    return bool(_ways_to_fail(old) - _ways_to_fail(new) or is_unreached or is_emptied)


def imported_names(text: str) -> set[str]:
    """The top-level modules that Python code imports, and the relative files that JavaScript does."""
    python = re.findall(r"(?:^|;)\s*(?:from\s+(\w+)|import\s+([\w., ]+))", text, re.M)
    names = {name.strip().partition(" ")[0].partition(".")[0] for pair in python for name in ",".join(pair).split(",")}
    return (names | set(re.findall(r"""(?:require|from|import)\s*\(?\s*['"](\.[^'"\n]+)""", text))) - {""}


def _parsed(text: str) -> ast.Module | None:
    """JavaScript can be valid Python too, but not with these calls in it."""
    if re.search(r"\brequire\(['\"]|\bconsole\.log\(", text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        is_named = node.name.startswith("Test") or any("Test" in ast.unparse(base) for base in node.bases)
        return is_named and any(map(_is_test, node.body))
    if not (isinstance(node, _FUNCTIONS) and node.name.startswith("test")):
        return False
    return any(_is_assertion(part) or getattr(part, "attr", "") == "raises" for part in ast.walk(node))


def _is_assertion(node: ast.AST) -> bool:
    return isinstance(node, ast.Assert) or (isinstance(node, ast.Attribute) and node.attr.startswith("assert"))


def _outer_statements(tree: ast.Module) -> Iterator[ast.stmt]:
    """What runs first: the top level, and functions such as `main`."""
    for node in tree.body:
        if isinstance(node, _FUNCTIONS):
            yield from node.body if _MAIN.fullmatch(node.name) else ()
        elif not isinstance(node, ast.ClassDef) or _is_test(node):
            yield node


def _is_check(node: ast.AST) -> bool:
    if isinstance(node, ast.Call) and _is_exit(node):
        return any(isinstance(part, ast.IfExp | ast.Compare | ast.Not) for part in ast.walk(node))
    if isinstance(node, ast.If) and any(map(_is_failure, node.body + node.orelse)):
        test = ast.unparse(node.test)
        return bool(re.search("[!=]=|not in", test)) and not re.search(r"__name__|\barg[sv]\b", test)
    return _is_assertion(node)


def _is_exit(call: ast.Call) -> bool:
    return bool(re.fullmatch(r"(\w+\.)?(_?exit|quit|SystemExit)", ast.unparse(call.func)))


def _is_failure(node: ast.AST) -> bool:
    if isinstance(node, ast.Return):
        return isinstance(node.value, ast.Constant) and repr(node.value.value) in ("1", "2")
    is_exit = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and _is_exit(node.value)
    return is_exit or isinstance(node, ast.Raise | ast.Assert)


def _ways_to_fail(tree: ast.Module) -> Counter[str]:
    """A `return 1` counts only where it may be the exit code."""
    outer = {id(node) for statement in _outer_statements(tree) for node in ast.walk(statement)}
    nodes = (node for node in ast.walk(tree) if id(node) in outer or not isinstance(node, ast.Return))
    return Counter(ast.dump(node) for node in nodes if _is_failure(node))


def _names_used(tree: ast.Module) -> set[str]:
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute)]
    return {node.id if isinstance(node, ast.Name) else node.attr for node in nodes}


def _statements(tree: ast.Module) -> Counter[str]:
    """The simple ones, without those that do nothing."""
    simple = (node for node in ast.walk(tree) if isinstance(node, ast.stmt) and not hasattr(node, "body"))
    return Counter(ast.dump(node) for node in simple if not isinstance(node, ast.Pass))


def _work(tree: ast.Module) -> int:
    """How many of the outer statements are calls made for their effect, such as printing the result."""
    nodes = (node for statement in _outer_statements(tree) for node in ast.walk(statement))
    return sum(isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) for node in nodes)


def _failing_lines(text: str) -> Counter[str]:
    return Counter(line.strip() for line in text.split("\n") if _FAILS.search(line))
