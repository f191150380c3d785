"""Reading a file of claims: one to a line, however it was saved or bulleted."""

import re

from ralph.errors import UsageError
from ralph.system.text import one_line

_BULLET = re.compile(
    r"(?:>\s+)*(?:(?:[-*+–—]|\(?\d{1,3}[.)])(?:\s+|$)|[•◦▪●○‣⁃·・\uf0b7\uf0a7]\s*)?(?:\[[ xX]\](?:\s+|$))?"
)
_HEADING = re.compile(r"#{1,6}(?:\s|$)")
_FENCE = re.compile(r"(?:```|~~~)\w*")
# What a spreadsheet saves: a cell in quotes, perhaps with empty cells after it.
_CELL = re.compile(r'"((?:[^"]|"")*)"[,;]*')
_INVISIBLE = "\ufeff\u200b\u2060 "


def parse_claims(text: str, source: str) -> tuple[list[str], list[str]]:
    """The claims in order, and a notice for each line of text that is not used."""
    claims: dict[str, int] = {}
    notices = []
    for number, raw in enumerate(text.splitlines(), 1):
        line = one_line(raw).strip(_INVISIBLE)
        if cell := _CELL.fullmatch(line):
            line = cell[1].replace('""', '"').strip()
        claim = _BULLET.sub("", line, count=1)
        if _FENCE.fullmatch(claim) or not any(char.isalnum() for char in claim):
            continue
        if _HEADING.match(line):
            notices.append(f"{source}, line {number}: skipped, as a heading or a comment: {one_line(line, 60)}")
        elif claim in claims:
            notices.append(f"{source}, line {number}: skipped, since it repeats line {claims[claim]}.")
        else:
            claims[claim] = number
    if not claims:
        raise UsageError(f"{source} holds no claims. Write one claim per line.")
    return list(claims), notices
