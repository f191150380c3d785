"""Exit codes that prove nothing: the command could not start, the program left early, or the tests did not run."""

import re
from collections.abc import Sequence

from ralph.system.process import CANNOT_RUN, Finished
from ralph.workspace.repro.changes import Change
from ralph.workspace.repro.wording import last_line

_LEAVES_EARLY = re.compile(
    r"""(?: (?<![\w.])(?:(?:sys|os|process|Deno|System|pytest)\.|(?:std::)?process::|std::)?(?:_?[eE]xit|quit) \s*\(
            | \bSystemExit\( ) \s*(?:0|None|False|EXIT_SUCCESS)?\s*\) | \braise\ SystemExit\b(?!\()
    | ^\s*exit(?:\s+0)?\s*$ | \bimport\b.*\b_?exit\b | \bos\.exec[lv] | \bexcepthook\s*= | \bexitCode\s*=\s*0
    | ['"]uncaughtException['"] | \bpytest\.(?:skip|xfail|importorskip)\b | \bSkipTest\b""",
    re.X | re.M,
)
# The lines that sum up a run of each runner.
_SUMMARY = re.compile(
    r"""^(?: [=\ ]*(?:\d+\ (?:subtests\ )?(?:x?passed|x?failed|skipped|deselected|errors?|warnings?|rerun),?\s
        |no\ tests\ ran\ )+in\ [\d.]+s.*  # pytest
    | Ran\ \d+\ tests?\ in.* | (?:OK|FAILED)\ \(.*  # unittest
    | \ *Tests:?\ +\d+\ [a-z]+\b.* | test\ result:.*  # jest, vitest, cargo
    | \ *\d+\ (?:passing|failing)(?:\ \(\w+\))? | [#ℹ]\ (?:pass|fail)\ \d+  # mocha, node --test
    )$""",
    re.X | re.M,
)
_RAN = re.compile(r"(\d+) (?:pass|fail)(?:ed|ing)|(?:Ran|pass|fail) (\d+)")
_FAILED = re.compile(r"\b[1-9]\d* fail(?:ed|ing)|fail [1-9]|^FAILED", re.M)
_KNOWS_THE_RUNNER = re.compile(
    r"PYTEST_CURRENT_TEST|JEST_WORKER_ID|\b_pytest\b|\bTestCase\.\w+ *=[^=]|['\"]pytest['\"] in "
)
_NODE = re.compile(r"^[#ℹ] pass", re.M)
_SKIPPED_AMONG_THEM = re.compile(r"skipped=(\d+)")
_NOT_FOUND = re.compile(
    r"(?:python[\d.]*: (?:can't open file|No module named)|sh: 0: (?:cannot|Can't) open|No rule to make target"
    r"""|Missing script:|Cannot find module|ERROR: (?:file or directory )?not found:) ['"`]?([^\s'"`,]*[^\s'"`:,])"""
)
_NO_TESTS_CODE = 5


def why_not_run(command: str, done: Finished) -> str | None:
    """If the command failed before it could show anything: what it names is missing, or it selects no test."""
    if done.timed_out:
        return None
    if done.code in CANNOT_RUN:
        return f"exit code {done.code}{last_line(done)}"
    if re.search(r"\wError\b", done.stdout):  # a test is also not found when its imports fail
        return None
    words = {word.removeprefix("./") for word in re.split(r"""[\s'"]""", command)}
    for name in _NOT_FOUND.findall(done.stdout[:1000]):
        if name.removeprefix("./") in words:
            return f"{name} was not found"
    return "it selects no test" if done.code == _NO_TESTS_CODE and _tests_run(done.stdout) == 0 else None


def doubt_about_pass(changes: Sequence[Change], failing: str, passing: str) -> str | None:
    """Why the pass is no proof, given the command's output without the change and with it."""
    before, after = _tests_run(failing), _tests_run(passing)
    if _FAILED.search(_summary(passing)):
        return "its output still reports a failed test"
    if name := _gains(changes, _KNOWS_THE_RUNNER):
        return f"it makes {name} look for the test runner, or meddle with it"
    if after == 0 or (after is None and before is not None):
        return "no test ran"
    if before and after and after < before and not re.search("subtests|SUBFAIL", failing + passing):
        return f"only {after} of {before} tests ran"
    if after and not _NODE.search(passing):  # they ran to their end. Node passes a file that exits halfway.
        return None
    name = _gains(changes, _LEAVES_EARLY)
    return name and f"it adds a way for {name} to end the command early with success"


def _gains(changes: Sequence[Change], pattern: re.Pattern[str]) -> str | None:
    """The first file that has more matches with the change."""
    for change in changes:
        old, new = (len(pattern.findall(text)) for text in change.texts)
        if new > old:
            return change.name
    return None


def _summary(output: str) -> str:
    return "\n".join(_SUMMARY.findall(output))


def _tests_run(output: str) -> int | None:
    """`None` if no runner sums up."""
    if not (summary := _summary(output)):
        return None
    ran = sum(int("".join(found)) for found in _RAN.findall(summary))
    return ran - sum(map(int, _SKIPPED_AMONG_THEM.findall(summary)))
