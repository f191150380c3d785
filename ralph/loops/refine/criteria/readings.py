"""The figure in a metric's output, with its unit and the line that it stands on."""

import math
import re
from contextlib import suppress

import msgspec

from ralph.errors import UsageError
from ralph.loops.refine.criteria.patterns import REGEX_SECONDS, compile_pattern
from ralph.loops.refine.criteria.units import UnreadableError, convert, unit_at
from ralph.system.redaction import redact
from ralph.system.text import newlines, one_line, printable

GUESSED = "The score is only the last number that the metric's command prints, and may be the wrong one"
GUESSED_ADVICE = "Give the metric a `name` or a `pattern` that picks the right number."

_VALUE = r"[-+]?(?:(?:[0-9]+(?:[.,][0-9]+|_[0-9]{3})*|\.[0-9]+)(?:\.?e[-+]?[0-9]+)?|(?:nan|inf(?:inity)?)\b)"
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_SEPARATORS = "'’\xa0\u2009\u202f"
_NUMBER = re.compile(
    rf"(?<![\w.])(?:(?P<clock>[0-9]+(?::[0-9]+)+(?:[.,][0-9]+)?)"
    rf"|[-+]?[0-9]{{1,3}}(?:[{_SEPARATORS}][0-9]{{3}})++(?:\.[0-9]+)?|{_VALUE})",
    re.I,
)
_CLOCK = re.compile(r"[0-9]{1,9}(?::[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?|:[0-5][0-9]\.[0-9]+)")
_FIRST_TIME_PART = re.compile(r"([0-9]{1,9}) ?(h|hrs?|hours?|m|mins?|minutes?)(?![^\W\d])")
_TIME_PART = re.compile(r" ?([0-9]{1,2}(?:[.,][0-9]{1,12})?) ?(m|mins?|minutes?|s|secs?|seconds?)(?![^\W\d])")
_GLUED = re.compile(r"[a-z]+[0-9]\S*", re.I)
_AROUND = 100
_NO_NUMBER = "the metric's command printed no number"


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    value: float
    unit: str = ""
    line: str = ""
    guessed: bool = False
    """It is only the last number of a longer output."""


def read_figure(output: str, name: str | None, pattern: str | None = None) -> Reading:
    """Raises `UnreadableError` if there is none, and `TimeoutError` if the metric's pattern takes too long."""
    output = _plain(output)
    if pattern:
        return _by_pattern(output, pattern)
    if name:
        found = _labelled(output, name)
        start = found.end() - len(found[1].lstrip("\"'"))
        if not (number := _NUMBER.match(output, start)):
            raise _not_a_number(found[1])
        return _reading(number)
    if not (numbers := _numbers(output, 0, len(output))):
        raise UnreadableError(_NO_NUMBER)
    longer = len(numbers) > 1 or "\n" in output.strip()
    return msgspec.structs.replace(_reading(numbers[-1]), guessed=longer)


def read_amount(typed: str, where: str) -> tuple[float, str]:
    """A `goal` or a `min_delta`, and its unit if it has one."""
    with suppress(UnreadableError):
        if (found := _NUMBER.match(typed)) and _end_of(found) == len(typed) and (amount := _reading(found)).unit:
            return amount.value, amount.unit
    with suppress(ValueError):
        if math.isfinite(value := float(typed)):
            return value, ""
    raise UsageError(
        f"{where} must be a plain number, such as 0.95, or one with a unit, such as 200 ms, not {typed!r}."
    )


def read_without_unit(output: str, name: str | None) -> float:
    """How a run reads its metric when `harm_guards` is off."""
    output = _plain(output)
    if name:
        typed = _labelled(output, name)[1]
        start = re.match(rf"(?>{_VALUE})(?!:[0-9]|[a-z]+[0-9])", typed.strip("\"'"), re.I)
        return _finite(start[0] if start else typed)
    if numbers := re.findall(rf"(?<![\w.]){_VALUE}", output, re.I):
        return _finite(numbers[-1])
    raise UnreadableError(_NO_NUMBER)


def _plain(output: str) -> str:
    return printable(newlines(output)).replace("\u2212", "-")


def _labelled(output: str, name: str) -> re.Match[str]:
    """The last `METRIC name=1.5` or `name: 1.5`. Group 1 is what follows the sign, up to a space."""
    label = rf"""(?:^|(?<=[\s,;|{{]))["']?{re.escape(name)}["']?[ \t]*[=:][ \t]*(\S*)"""
    # A line of its own, as documented, beats a mention in the middle of a line of progress.
    for pattern in (rf"^[ \t]*+(?:METRIC[ \t].*?)?{label}", label):
        if found := list(re.finditer(pattern, output, re.M)):
            return found[-1]
    raise UnreadableError(f"the metric's command printed no line such as `METRIC {name}=1.5` or `{name}: 1.5`")


def _by_pattern(output: str, pattern: str) -> Reading:
    matches = list(compile_pattern(redact(pattern)).finditer(output, timeout=REGEX_SECONDS))
    if not matches:
        raise UnreadableError(
            f"the metric's command printed nothing that matches the pattern `{one_line(pattern, 100)}`"
        )
    match, names = matches[-1], matches[-1].re.groupindex
    groups = [names["value"]] if "value" in names else [n for n in range(1, len(match)) if n != names.get("unit")]
    start, end = match.span(next((group for group in groups if match[group] is not None), 0))
    # `(\d+)` in `1,106.5` means the whole number, unless the pattern itself takes the comma for a separator.
    text = output
    if start > match.start() and output[start - 1] == ",":
        text = f"{text[: start - 1]};{text[start:]}"
    if end < match.end() and output[end] == ",":
        text = f"{text[:end]};{text[end + 1 :]}"
    numbers = (n for n in _numbers(text, text.rfind("\n", 0, start) + 1, end) if _end_of(n) > start)
    if not (number := next(numbers, None) or _NUMBER.match(output[start:end])):
        raise _not_a_number(output[start:end])
    reading = msgspec.structs.replace(_reading(number), line=_line(output, start))
    unit = (match["unit"] or "").strip() if "unit" in names else ""
    is_compound = reading.unit and _end_of(number) > unit_at(number.string, number.end())[1]
    return msgspec.structs.replace(reading, unit=one_line(unit, 40)) if unit and not is_compound else reading


def _numbers(text: str, start: int, end: int) -> list[re.Match[str]]:
    """Those that begin in this range. `1m 2s` is one."""
    found = []
    while (number := _NUMBER.search(text, start)) and number.start() < end:
        found.append(number)
        start = _end_of(number)
    return found


def _end_of(number: re.Match[str]) -> int:
    parts = _time_parts(number)
    return parts[-1].end() if parts else unit_at(number.string, number.end())[1]


def _time_parts(number: re.Match[str]) -> list[re.Match[str]]:
    """Those of a time such as `1h2m3.5s`, or none."""
    text = number.string
    first = _FIRST_TIME_PART.match(text, number.start())
    parts = [first] if first else []
    while parts and (part := _TIME_PART.match(text, parts[-1].end())):
        if convert(1, part[2], "s") >= convert(1, parts[-1][2], "s"):
            break
        parts.append(part)
    return parts if len(parts) > 1 else []


def _reading(number: re.Match[str]) -> Reading:
    text, typed, line = number.string, number[0], _line(number.string, number.start())
    if number["clock"]:
        if not _CLOCK.fullmatch(typed):  # 1:30 may be hours or minutes
            raise _not_a_number(typed)
        return Reading(_sum([float(part) * 60**place for place, part in enumerate(typed.split(":")[::-1])]), "s", line)
    if parts := _time_parts(number):
        return Reading(_sum([convert(float(part[1].replace(",", ".")), part[2], "s") for part in parts]), "s", line)
    if rest := _GLUED.match(text, number.end()):
        raise _not_a_number(typed + rest[0])
    return Reading(_finite(re.sub(f"[{_SEPARATORS}]", "", typed)), unit_at(text, number.end())[0], line)


def _finite(typed: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(typed.replace(",", "") if _GROUPED.fullmatch(typed) else typed)):
            return value
    raise _not_a_number(typed)


def _sum(seconds: list[float]) -> float:
    return round(math.fsum(seconds), 12)


def _line(text: str, place: int) -> str:
    before, after = text[max(place - _AROUND, 0) : place], text[place : place + _AROUND]
    return one_line(before.rpartition("\n")[2] + after.partition("\n")[0])


def _not_a_number(typed: str) -> UnreadableError:
    return UnreadableError(f"the metric's value `{one_line(typed, 40)}` is not a finite number such as 1.5")
