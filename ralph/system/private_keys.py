"""The lines of private keys inside other text."""

import re
from collections.abc import Iterator

from ralph.system.secret_values import looks_generated

LONGEST_KEY = 16_000
"""Characters from a private key's first line to its last."""

_EDGE = re.compile(r"---- ?(BEGIN|END) [A-Z0-9 ]{0,30}(?:PRIVATE KEY|Static key V1)(?: BLOCK)? ?-{4,5}")
_BASE64 = re.compile(r"^\+|\\+[nr]|((?:[A-Za-z0-9+/=]|\\/)++)", re.M)  # an escape, and a diff's sign, stay
_BREAK = r"(?:\s|\\+[nr])"
_ONLY_BASE64 = re.compile(rf"(?:{_BREAK}|[A-Za-z0-9+/=-])*+")
_ENDS_LINE = re.compile(r"""["',; +]{0,4}(?:[\r\n]|\\+[nr]|-----)""")
_FULL_LINE = 40
_BETWEEN_LINES = 200


def find_private_keys(text: str) -> Iterator[list[tuple[int, int]]]:
    """For each key, where its lines are. A log may put a prefix on each, or have lost the key's start or end."""
    edges = list(_EDGE.finditer(text))
    for before, after in zip([None, *edges], [*edges, None], strict=True):
        start, end = before.end() if before else 0, after.start() if after else len(text)
        opened, closed = bool(before and before[1] == "BEGIN"), bool(after and after[1] == "END")
        if opened and closed and end - start < LONGEST_KEY:
            lines = _whole_key(text, start, end)
        elif opened:
            lines = _lines_next_to(start, _runs(text, start, min(end, start + LONGEST_KEY)))
        elif closed:
            lines = _lines_next_to(end, _runs(text, max(start, end - LONGEST_KEY), end)[::-1])[::-1]
        else:
            continue
        if lines:
            yield lines


def _runs(text: str, start: int, end: int) -> list[re.Match[str]]:
    return [run for run in _BASE64.finditer(text, start, end) if run[1]]


def _whole_key(text: str, start: int, end: int) -> list[tuple[int, int]]:
    runs = _runs(text, start, end)
    if _ONLY_BASE64.fullmatch(text, start, end) and not re.search(r"\b[a-z]+ [a-z]+\b", text[start:end]):
        return [run.span() for run in runs]
    lines, previous = [], None
    for run in runs:
        if _is_full(run):
            previous = run
        elif previous and _ENDS_LINE.match(text, run.end()) and len(run[0]) % 4 == 0:
            previous = None  # the last line is shorter
        else:
            continue
        lines.append(run.span())
    return lines


def _lines_next_to(edge: int, runs: list[re.Match[str]]) -> list[tuple[int, int]]:
    lines = []
    for run in runs:
        distance = min(abs(run.start() - edge), abs(run.end() - edge))
        if distance > _BETWEEN_LINES:
            break
        if _is_full(run) or (distance <= 4 and looks_generated(run[0], 8)):
            lines.append(run.span())
            edge = run.end() if run.start() >= edge else run.start()
    return lines


def _is_full(run: re.Match[str]) -> bool:
    return len(run[0]) >= _FULL_LINE and not re.fullmatch("[0-9a-f]+|=+", run[0])
