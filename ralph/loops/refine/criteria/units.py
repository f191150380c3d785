"""The units that benchmarks print, and conversion between those of one kind."""

import re
from collections.abc import Mapping
from fractions import Fraction

from ralph.errors import RalphError

_SMALL = {"p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "": 0}
_LARGE = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5}
_SPELT_SMALL = {"pico": -12, "nano": -9, "micro": -6, "milli": -3}
_SPELT_LARGE = {"kilo": 1, "mega": 2, "giga": 3, "tera": 4}
_FRACTIONS = {prefix: Fraction(10) ** power for prefix, power in (_SMALL | _SPELT_SMALL).items()}
_THOUSANDS = {prefix: 1000**power for prefix, power in (_LARGE | _SPELT_LARGE).items()}
_BINARY = {f"{prefix}i": 1024**power for prefix, power in _LARGE.items() if prefix}
_LOWER = {prefix.lower(): factor for prefix, factor in (_THOUSANDS | _BINARY).items() if prefix}

# Each row is a kind, its names, their size and their prefixes. Of two rows with one name, the later wins.
_ROWS: tuple[tuple[str, str, int | Fraction, Mapping[str, int | Fraction]], ...] = (
    ("size", "b byte bytes", 1, _LOWER),
    ("size", "B byte bytes Byte Bytes", 1, _THOUSANDS | _BINARY),
    ("size", "bit bits", Fraction(1, 8), _THOUSANDS | _BINARY),
    ("size", "b", Fraction(1, 8), {prefix: _THOUSANDS[prefix] for prefix in "KMGT"}),
    ("size", "", 1, _BINARY),
    ("size/time", "bps", Fraction(1, 8), _THOUSANDS),
    ("time", "s sec secs second seconds", 1, _FRACTIONS),
    ("time", "m min mins minute minutes", 60, {"": 1}),
    ("time", "h hr hrs hour hours", 3600, {"": 1}),
    ("time", "day days", 86400, {"": 1}),
    ("multiple", "", 1, {**{p: _THOUSANDS[p] for p in "kKMGT"}, "thousand": 10**3, "million": 10**6, "billion": 10**9}),
    ("share", "%", 1, {"": 1}),
    *((name, name, 1, _FRACTIONS | _THOUSANDS) for name in ("Hz", "W", "Wh", "J", "V", "g", "FLOPS")),
)
_UNITS = {
    prefix + name: (kind, Fraction(size) * factor)
    for kind, names, size, prefixes in _ROWS
    for name in names.split(" ")
    for prefix, factor in prefixes.items()
}
_UNITS |= {
    spelling: unit
    for name, unit in _UNITS.items()
    if unit[0] == "time" and len(name) > 1
    for spelling in (name.upper(), name.capitalize())
}
_WORD = r"(?:[^\W\d_]{1,20}+|%)"
_NEXT_LABEL = r"(?:min|[a-z])[=:] ?[-+.\d]"  # as in `loss: 0.5 min: 0.2`
_UNIT = re.compile(
    rf"[ \t\xa0\u202f]{{0,3}}(?!{_NEXT_LABEL})(?:[(\[](?=\S{{1,40}}[)\]]))?({_WORD})(?: ?/ ?({_WORD}))?+(?!\w|['’-]\w)"
)


class UnreadableError(RalphError):
    """A metric's output holds no figure that can be compared with the others."""


def unit_at(text: str, start: int) -> tuple[str, int]:
    """The unit that follows a number, and where it ends. An ordinary word is none, unless it is part of a rate."""
    found = _UNIT.match(text, start)
    if found and (found[1] in _UNITS or (found[2] and _kind_and_size(found[2])[0] == "time")):
        return "/".join(filter(None, found.groups())), found.end()
    return "", start


def convert(value: float, unit: str, wanted: str) -> float:
    """Raises `UnreadableError` if the two are not of one kind. No unit is a kind of its own."""
    if unit == wanted:
        return value
    (kind, size), (wanted_kind, wanted_size) = _kind_and_size(unit), _kind_and_size(wanted)
    if kind == wanted_kind and abs(value) < 1e250:
        return float(Fraction(repr(value)) * size / wanted_size)  # exactly, so that 1.1 s equals 1100 ms
    given = f"{value:g} {unit}" if unit else f"{value:g}, with no unit,"
    raise UnreadableError(f"{given} cannot be converted to {wanted or 'a plain number'}")


def _kind_and_size(unit: str) -> tuple[str, Fraction]:
    top, _, bottom = unit.partition("/")
    if bottom:
        (kind, size), (per, divisor) = _kind_and_size(top), _kind_and_size(bottom)
        return f"{kind}/{per}", size / divisor
    if unit in _UNITS:
        return _UNITS[unit]
    # What a rate counts, as in `Kops/s` and `Melem/s`. A capital that only starts a word, as in `Tokens/s`, stays.
    if found := re.fullmatch(r"([kKMGT])(ops?|elem|it|req|tok|flops?)", unit):
        return found[2].removesuffix("s"), Fraction(_THOUSANDS[found[1]])
    return unit.lower().removesuffix("s"), Fraction(1)
