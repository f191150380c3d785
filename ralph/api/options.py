"""The options that every loop takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import UsageError
from ralph.protocol import Agent
from ralph.store.records import Limits
from ralph.system.durations import parse_duration


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the flag of the same name. `None` leaves it to the variable, the config, then the default."""

    agent: str | Agent | None = None
    judge: str | Agent | None = None
    fallback: str | Agent | None = None
    max_rounds: int | None = None
    time_box: str | None = None
    """A duration with a unit, such as `10m`."""
    max_cost: float | None = None
    max_tokens: int | None = None
    call_timeout: str | None = None
    lessons: Sequence[str] = ()
    home: str | Path | None = None
    on_end: str | None = None
    """A shell command that gets the outcome's JSON on stdin. An empty one is none, whatever the config says."""


def limits_of(options: Options, defaults: Limits) -> Limits:
    cost = defaults.max_cost if options.max_cost is None else options.max_cost
    if cost is not None and not (isinstance(cost, int | float) and math.isfinite(cost) and cost > 0):
        raise UsageError(f"--max-cost must be an amount of US dollars above zero, such as 2.50, not {cost!r}.")
    tokens = defaults.max_tokens if options.max_tokens is None else whole(options.max_tokens, "--max-tokens", 1)
    return Limits(
        max_rounds=whole(options.max_rounds, "--max-rounds", defaults.max_rounds),
        time_box=_seconds(options.time_box, "--time-box") or defaults.time_box,
        call_timeout=_seconds(options.call_timeout, "--call-timeout") or defaults.call_timeout,
        max_cost=cost,
        max_tokens=tokens,
    )


def whole(value: int | None, name: str, default: int, least: int = 1, most: int = 10**15) -> int:
    """A whole-number option: refused when it is out of range, never clamped."""
    if value is None:
        return default
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        wanted = f"from {least} to {most}" if most < 10**15 else f"of at least {least}"
        raise UsageError(f"{name} must be a whole number {wanted}, not {value!r}.")
    return value


def texts(values: Sequence[str], name: str) -> list[str]:
    """A repeatable option. One bare string counts as one value, not as its letters."""
    found = [values] if isinstance(values, str) else list(values)
    if not all(isinstance(value, str) and value.strip() for value in found):
        raise UsageError(f"{name} cannot be empty. Give it a value, or leave it out.")
    return found


def _seconds(duration: str | None, name: str) -> float | None:
    return None if duration is None else parse_duration(str(duration), name)


def paths(given: Sequence[str | Path] | str | Path, flag: str) -> tuple[str, ...]:
    return tuple(texts([str(path) for path in ([given] if isinstance(given, str | Path) else given)], flag))
