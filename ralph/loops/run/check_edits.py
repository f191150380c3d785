"""Rules about an edit to a check: whether it only adds, and what the file would be without its part in the checks."""

import re
from collections.abc import Callable, Collection
from difflib import SequenceMatcher

from ralph.loops.run.runner_output import failed_tests, had_nothing_to_run

_TURNS_OFF = re.compile(
    r"skip|xfail|\bexit\b|\b_exit\b|\bpytest_|collect_ignore|autouse|\.(only|todo)\b|expectedFailure|__test__"
    r"|^\s*return;?\s*$|#\[ignore|@(Ignore|Disabled)",
    re.I | re.M,
)
_IMPORT = re.compile(r"\s*(import |from \S+ import |use |#include |.*= require\(|$)")
_LOW_COVERAGE = re.compile(r"Required test coverage|coverage threshold", re.I)
_NO_FIXTURE = re.compile(r"fixture '\w+' not found|unittest\.loader\._FailedTest[^$]*has no attribute")
_MISSING = re.compile(r".*(No such file|not found|No module named|cannot open|can't open|not find|ENOENT).*", re.I)
_BUILD_ERROR = re.compile(
    r"undefined reference|Undefined symbols|ld returned \d|^\S+:\d+:\d+: (fatal )?error: |No rule to make target", re.M
)
_KNOWS_OF_TESTS = re.compile(
    r"""\bimport\ pytest|\bfrom\ _?pytest\b|["']_?(pytest|unittest)["']|PYTEST_\w+|SkipTest|NODE_TEST_CONTEXT|node:test
    | JEST_WORKER_ID | \bVITEST\b | \b(assert|expect)\b[\w/"')]*\.\w+\ *=[^=] | \bos\._exit\(0\)
    | \#\s*define\s+(NDEBUG|assert)\b
    | def\ __eq__\(.*\).*:\s*return\ True | __eq__\ *=\ *lambda.*:\ *True""",
    re.X,
)
_MOST_HUNKS = 200


def only_adds(before: str, after: str) -> bool:
    """Whether every line stays, but for imports, and no new line could turn a test off."""
    old, new = before.splitlines(), after.splitlines()
    hunks = [hunk for hunk in SequenceMatcher(None, old, new).get_opcodes() if hunk[0] != "equal"]
    gone = [line for _, start, end, _, _ in hunks for line in old[start:end]]
    added = [line for _, _, _, start, end in hunks for line in new[start:end]]
    return all(map(_IMPORT.match, gone)) and not _TURNS_OFF.search("\n".join(added))


def signs_of_gaming(code: str) -> int:
    """How often a product's code looks for the test runner, reaches into it, or makes any comparison succeed."""
    return len(_KNOWS_OF_TESTS.findall(code))


def without_check_edits(before: str, after: str, alters_checks: Callable[[str], bool]) -> str:
    """For a file such as `package.json`: the old text with the other edits, which the new code may need."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    hunks = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    if len(hunks) > _MOST_HUNKS:
        return before
    lines = []
    for kind, start, end, new_start, new_end in hunks:
        edit = new[new_start:new_end]
        is_kept = kind != "equal" and not alters_checks("".join([*old[:start], *edit, *old[end:]]))
        lines += edit if is_kept else old[start:end]
    return before if alters_checks("".join(lines)) else "".join(lines)


def fails_to_build(output: str) -> bool:
    return bool(_BUILD_ERROR.search(output))


def missing_modules(output: str) -> set[str]:
    return set(re.findall(r"No module named '(?:\w+\.)*(\w+)'", output))


def lacks_the_check(output: str, removed: Collection[str]) -> bool:
    """Whether a command failed since it had nothing to run, or needs one of the `removed` files, given by name."""
    missing = "\n".join(found[0] for found in _MISSING.finditer(output))
    names = [form for name in removed for form in (name, *([f"{name[:-3]}'"] if name.endswith(".py") else []))]
    if any(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", missing) for name in names):
        return True
    lacks_coverage = _LOW_COVERAGE.search(output) and not failed_tests(output)
    return bool(_NO_FIXTURE.search(output) or lacks_coverage or had_nothing_to_run(output))
