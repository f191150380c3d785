"""Whether a place in a folded text is inside a word or a number. No I/O."""

import re
from http import HTTPStatus

import regex

from ralph.search.passages import UNSPACED

_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}_⁻⁺]--[{UNSPACED}]]"
_STATUS = "|".join(str(status.value) for status in HTTPStatus)
_JOINER = rf"""(?:
      (?<={_WORD}) - (?={_WORD})                        # non-blocking, 1e-5, 2026-09-14
    | (?<=\d) [./^'٫٬] (?=\d)                           # 2.5, 3/4, 10^6
    | (?<=\d) (?<!\d(?:\.\d{{1,3}}){{3}}) : (?=\d)      # 10:15, but not an address and its port
    | (?<=\d[eE]) \+ (?=\d)                             # 1e+5
    | (?<=\d[.:]\d{{1,9}}) [.+] (?=[a-z\d])             # 1.0.dev1, 10:15+02:00
    | (?<=\p{{L}}) ' (?=(?i:t|s|d|m|re|ve|ll)\b)        # can't
    | (?<=(?<![\w.,:/]|\w-)\d{{1,3}}(?:\ \d{{3}}){{0,6}})   # 1 500, but not a log's status and size
      (?:(?<!(?<!\d\ )\b(?:{_STATUS}))|(?=\ 000)) \  (?=\d{{3}}(?!\w|[:/-]\d|\.\d+\.\d))
)"""
_INSIDE = regex.compile(
    rf"""
      (?<={_WORD}) (?={_WORD}) | (?={_JOINER}) | (?<={_JOINER})
    | (?<=\p{{L}}) (?='\p{{L}})                         # O'Brien
    | (?<=[-±]) (?=\p{{Sc}}?\.?\d) | (?<=-\p{{Sc}}|(?<![\w.)])\.) (?=\d)   # -40, -$40, .5
    | (?<=\d) (?=<sup>|%|[十百千万億亿]) | (?<=\d<sup>)
    | (?<=[一二三四五六七八九十百千万]) (?=[十百千万億亿]) | (?<=[十百千万]) (?=[一二三四五六七八九])
    | (?<=[<>!=]) (?==) | (?<=[\ (]!) (?=\w)            # <=, !ready
    """,
    regex.VERBOSE | regex.V1,
)
_AT_COMMA = re.compile(r"(?<=\d)(?=,\d)|(?<=\d,)(?=\d)")
_NUMBER = re.compile(r"\d{1,3}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d{3})*,\d+")
_FIELD_COMMA = re.compile(r"[^\d\s],\S|,[^\d\s]")
_START_OF_TIME = re.compile(r"\d[-:/]$")
_ROW = re.compile(r"\S,\S")
_REACH = 200


def is_inside_word(text: str, at: int) -> bool:
    if _INSIDE.match(text, at):
        return True
    return bool(_AT_COMMA.match(text, at)) and _is_one_number(text[max(at - _REACH, 0) : at], text[at : at + _REACH])


def _is_one_number(before: str, after: str) -> bool:
    """Whether the comma between the two is that of `1,250` or `10:15:00,250`, and not one between fields."""
    (above, _, left), (right, _, below) = before.rpartition("\n"), after.partition("\n")
    head, tail = left.rstrip("0123456789,."), right.lstrip("0123456789,.")
    digits = left[len(head) :] + right[: len(right) - len(tail)]
    if not tail or tail.isspace():
        digits = digits.rstrip(".").removesuffix(",") if head else digits.rstrip(".")
    elif tail[0] in " \"')":
        digits = digits.rstrip(",.")
    if not _NUMBER.fullmatch(digits):
        return False
    if head and not _START_OF_TIME.search(head):
        return True
    if tail.strip():
        return not _FIELD_COMMA.search(tail.partition('"')[0])
    return not head and not _ROW.search(f"{above[-40:]} {below[:40]}")
