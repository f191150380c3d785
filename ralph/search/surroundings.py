"""Enough of the text around a quote to tell what it means. No I/O."""

import re
from itertools import pairwise
from pathlib import PurePath

from ralph.search.passages import Span, indent
from ralph.system.text import one_line

LONGEST = 400
_HEAD = 120
"""Characters kept from the start of a long line or record, which say when and what it is."""
_LINES = 30
"""How far a sentence or a statement is followed."""

_PROSE_FILES = {"", ".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc", ".org", ".html", ".htm", ".tex", ".eml"}
_LOG_LINE = re.compile(
    r"""\s*+(?:\{"|\W?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)\b|\W?\d{4}-\d\d-\d\d"""
    r"|(?:\S{1,30} ){0,2}\S{0,20}?\d\d:\d\d:\d\d)"
)
_COMMENT = re.compile(r"\s*+(?:#+:?|//+|/?\*+|--|>[> ]*)(?:\s|$)")
_NEW_ITEM = re.compile(r"\s*+(?:[-+*•] |\d+[.)] |\||```|[-=~^]{3}|<(?:li|p|tr|h\d|div)\b)")
_SETTING = re.compile(r"\s*+(?:[\w-]++: |[\w.]++ ?=)")
_MID_SENTENCE = re.compile(
    r"(?<!\S)[a-z]+ [a-z']+,?\n\s*+(?!(?:return|raise|import|from|if|for|with|assert) )[a-z']+:? [a-z]"
)
_BULLET = re.compile(r"\s*+(?:[-+*•]|\d+[.)]) ")
_CLOSED = re.compile(r"(?:```\w*|[-=~^]{3}|\||</(?:li|p|tr|h\d|div)>)\s*$")
_CODE = re.compile(r"[=;{}\t]|\w[(\[]|\S,\S|:$|^\s*(?:import|from \S+ import|return|raise|assert|yield)\b")
_SENTENCE_END = re.compile(
    r"""(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[DM]r)[.!?]["'”’)*_]{0,4}(?=\s+[^\sa-z\d])|[。！？]|</(?:p|li|tr)>"""
)
_BRACKETS = re.compile(r""""(?:[^"\\]|\\.){0,300}+"|'(?:[^'\\]|\\.){0,300}+'|(?:#|//) .*|[=(,:] ?\{|[()\[\]{}]""")
_UNFINISHED = re.compile(r"(?:\\|&&|\|\|| [-+*=])$")
_GOES_ON = re.compile(r"\s+(?:\.\w|&&|\|\||\? )")
_JSON_LINE = re.compile(r'\s+(?:"|[-\d][\d.e+-]*,?$)')
_ESCAPED_BREAK = re.compile(r"\\n")
_ARRAY_ITEM = re.compile(r'[\[,] ?(\{")')


def around(text: str, span: Span, name: str) -> str:
    """The sentence, statement, line or record that holds the span, on one line. Empty if the span is all of it."""
    start, end = span
    low, high = text.rfind("\n", 0, start) + 1, _line_end(text, end)
    above = text[max(low - 20_000, 0) : low].split("\n")[:-1]
    is_prose = PurePath(name).suffix.lower() in _PROSE_FILES and ":" not in name
    label = _record_label(above, text[low:high])
    if not label and not _LOG_LINE.match(text, low):
        low, high = _passage(text, span, (low, high), above[-_LINES:], is_prose)
    elif high - low + len(label) > LONGEST:
        low = _array_item(text, low, start)
    if high - low + len(label) > LONGEST and (breaks := list(_ESCAPED_BREAK.finditer(text, low, start))):
        label = label or _first(one_line(text[low : breaks[0].start()]), _HEAD).removesuffix("…").strip()
        following = _ESCAPED_BREAK.search(text, end, high)
        low, high = breaks[-1].end(), following.start() if following else high
    if is_prose and not label and _BULLET.match(text, low):
        label = _lead_in(text[max(low - 20_000, 0) : low].split("\n"))
    before, after = text[low:start], text[end:high]
    is_bullet = is_prose and _BULLET.fullmatch(before)
    if not label and (is_bullet or not before.strip()) and after.strip() in ("", ".", "。"):
        return ""
    label = f"{label} … " if label else ""
    return label + _shortened(before, text[start:end], after, LONGEST - len(label))


def _line_end(text: str, at: int) -> int:
    found = text.find("\n", at)
    return len(text) if found < 0 else found


def _record_label(above: list[str], line: str) -> str:
    """For a line of indented JSON: the first field of its record, and the keys that lead from there to the line."""
    if not _JSON_LINE.match(line):
        return ""
    depth, keys = indent(line), list[str]()
    for at in reversed(range(len(above))):
        if not (opener := above[at].strip()) or indent(above[at]) >= depth:
            continue
        if opener in ("{", "[{", "}, {"):
            first = [_first(one_line(field), _HEAD) for field in above[at + 1 : at + 2] if field[-1:] not in "{["]
            return _first(" … ".join([*first, *keys]), _HEAD + 40)
        if not opener.endswith(('": {', '": [')):
            break
        depth = indent(above[at])
        keys.insert(0, opener)
    return ""


def _lead_in(above: list[str]) -> str:
    """The line that introduces a list, such as "Never do this:"."""
    line = next((line for line in reversed(above) if line[:1].strip() and not _BULLET.match(line)), "")
    return _last(one_line(line), _HEAD) if line.rstrip("* ").endswith(":") else ""


def _array_item(text: str, low: int, start: int) -> int:
    """Where the record begins, if the line is a whole array of them."""
    for item in reversed(list(_ARRAY_ITEM.finditer(text, max(low, start - 20_000), start))[-20:]):
        if text.count("{", item.start(), start) > text.count("}", item.start(), start):
            return low if _LOG_LINE.match(text, low) and item.start() - low < LONGEST else item.start(1)
    return low


def _passage(text: str, span: Span, lines: Span, above: list[str], is_prose: bool) -> Span:
    """The span's lines, widened to their statement or fitted to their sentence."""
    low, high = lines
    own = text[low:high].split("\n")
    if (item := _array_item(text, low, span[0])) > low and high - low > LONGEST:
        return item, high
    every = [*above, *own, *text[high : high + 20_000].split("\n")[1 : _LINES + 1]]
    is_words = is_prose or bool(_COMMENT.match(own[0])) or not _CODE.search(own[0])
    joins = [_is_wrapped(*pair, is_prose) for pair in pairwise(every)]
    if not is_prose and not _COMMENT.match(own[0]):
        statement = _statement_joins(every)
        is_words = is_words and not any(statement[max(len(above) - 1, 0) : len(above) + 1])
        joins = [a or b for a, b in zip(joins, statement, strict=True)]
    first, last = len(above), len(above) + len(own) - 1
    while first and joins[first - 1]:
        first -= 1
        low -= len(every[first]) + 1
    while last < len(joins) and joins[last]:
        last += 1
        high += len(every[last]) + 1
    if is_words:
        ends = [found.end() for found in _SENTENCE_END.finditer(text, low, high)]
        low = max([low, *(at for at in ends if at <= span[0] and not text[low : at - 1].strip().isdigit())])
        high = min([high, *(at for at in ends if at >= span[1])])
    return low, high


def _is_wrapped(upper: str, lower: str, is_prose: bool) -> bool:
    """Whether a sentence may run from one line on to the next."""
    marks = [found[0] if (found := _COMMENT.match(line)) else "" for line in (upper, lower)]
    if is_prose and (marks[0].startswith("#") != marks[1].startswith("#") or marks[1].strip() == "*"):
        return False
    if not is_prose and bool(marks[0]) != bool(marks[1]):
        return False
    upper, lower = upper[len(marks[0]) :], lower[len(marks[1]) :]
    if not (upper.strip() and lower.strip()) or _NEW_ITEM.match(lower) or _CLOSED.search(upper[-20:]):
        return False
    if _LOG_LINE.match(upper) or _LOG_LINE.match(lower):
        return False
    if _MID_SENTENCE.search(f"{upper[-60:].rstrip()}\n{lower[:200]}"):
        return True
    if _SETTING.match(lower):
        return False
    return is_prose or bool(marks[0]) or (len(upper.split()) > 4 and not _CODE.search(upper))


def _statement_joins(lines: list[str]) -> list[bool]:
    """For each line but the last, whether its statement goes on. The brace of a block does not hold lines together."""
    joins: list[bool] = []
    holds: list[bool] = []
    for line, following in pairwise(lines):
        for mark in _BRACKETS.findall(line[:2000]):
            if mark in (")", "]", "}"):
                del holds[-1:]
            elif mark[-1] in "([{" and mark[0] not in "#/":
                holds.append(mark != "{")
        if not line.strip():
            holds.clear()
        is_open = bool(holds and holds[-1])
        joins.append(is_open or bool(_UNFINISHED.search(line[-3:]) or _GOES_ON.match(following)))
    return joins


def _shortened(before: str, quote: str, after: str, room: int) -> str:
    """What stands next to the quote matters most, then how the whole begins, then the middle of a long quote."""
    before, quote, after = (re.sub(r"\s+", " ", part) for part in (before, quote, after))
    if len(before + quote + after) > room:
        size = max(room - len(before + after), room // 3)
        if len(quote) > size:
            quote = _first(quote, size // 2) + _last(quote, size // 2).removeprefix("…")
        left = room - len(quote)
        after = _first(after, max(left - len(before), left // 3))
        left -= len(after)
        if len(before) > left:
            head = _first(before, min(_HEAD, left * 3 // 5))
            before = head + _last(before, left - len(head)).removeprefix("…")
    return one_line(before + quote + after)


def _first(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    kept = text[: size - 1]
    cut = max(kept.rfind(" "), kept.rfind('","') + 2)
    return f"{kept[:cut] if cut > size // 3 else kept[:-1]} …"


def _last(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    kept = text[-(size - 1) :]
    cut = kept.find(" ")
    return f"… {kept[cut + 1 :] if 0 <= cut < size * 2 // 3 else kept[1:]}"
