"""How a command ended, and what the usual test runners print: which tests failed, and how many ran."""

import re

from ralph.system.process import Finished
from ralph.system.text import newlines, printable

_FAILED_TEST = re.compile(
    r"^[ \t]*(?:FAILED |ERROR |FAIL:? |ERROR: (?=\w+ \()|--- FAIL: |not ok \d*|[✖✕×✗●] )(?!\(|failing tests:|Required)"
    r"(.+?)(?: - .*| \([\d.]+ ?m?s\))?$|^test (\S+) \.\.\. FAILED$",
    re.M,
)
_TALLY = re.compile(
    r"\b(\d{1,9}) (?:passed|failed|passing|failing)\b|^[#ℹ] (?:pass|fail) (\d{1,9})$|^Ran (\d{1,9}) tests?"
)
_NOTHING_TO_RUN = re.compile(
    r"no tests? (ran|found|files|specified|were found)|^=*\s*\d+ deselected|^ERROR: (file or directory )?not found"
    r"|^Ran 0 tests|Missing script|no makefile found|No rule to make target [`'\"]?\w+'\."
    r"|^\S*(sh|python[\d.]*): (\d+: )?(can't|cannot) open|^Could not find '",
    re.I | re.M,
)
_OF_FILES = re.compile(r"\s*Test (Suites|Files)\b")


def how_it_ended(done: Finished) -> str:
    return "timed out" if done.timed_out else f"exit {done.code}"


def failed_tests(output: str) -> set[str]:
    return {"".join(found).strip() for found in _FAILED_TEST.findall(printable(newlines(output)))}


def had_nothing_to_run(output: str) -> bool:
    return bool(_NOTHING_TO_RUN.search(output)) and not failed_tests(output)


def tests_run(output: str) -> int:
    """Without those that were skipped. 0 if it does not say."""
    lines = (line for line in printable(newlines(output)).split("\n")[-200:] if not _OF_FILES.match(line))
    return sum(int("".join(found)) for line in lines for found in _TALLY.findall(line))
