"""Durations as people write them: `90s`, `10m`, `1h30m`."""

import re

from ralph.errors import UsageError

_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_PART = re.compile(rf"(?<![0-9])([0-9]+(?:\.[0-9]+)?|\.[0-9]+) *({'|'.join(_UNITS)})(?![a-z]) *")
_LONGEST = 365 * 86400


def seconds_in(text: str) -> float:
    """The sum of the durations in any text, such as `2h3m4s` or `2 days and 17 hours.`"""
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text.lower()))


def parse_duration(text: str, name: str) -> float:
    """Seconds, from a text that holds nothing else. `name` is the setting to blame."""
    seconds = seconds_in(text)
    if _PART.sub("", text.strip().lower()) or not 0 < seconds <= _LONGEST:
        raise UsageError(f"{name} must be a duration above zero with a unit, such as 90s, 10m or 1h30m, not {text!r}.")
    return seconds


def format_duration(seconds: float) -> str:
    """A short form that `parse_duration` reads back."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "m"), (0 if hours else rest, "s"))
    return "".join(f"{value}{unit}" for value, unit in parts if value)
