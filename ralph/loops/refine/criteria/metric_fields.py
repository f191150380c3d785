"""The `metric` of a criteria file."""

import math
import re
from typing import Any

import yaml
from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.loops.refine.criteria.entries import read_pattern
from ralph.loops.refine.criteria.model import Metric
from ralph.loops.refine.criteria.readings import read_amount
from ralph.loops.refine.criteria.yaml_values import Source
from ralph.system.durations import parse_duration
from ralph.system.text import did_you_mean, one_line

_FIELDS = (
    *("command", "validate", "test", "show_output", "name", "pattern", "direction", "goal"),
    *("repeats", "min_delta", "timeout", "jobs", "resources"),
)
_DIRECTIONS: dict[str, Any] = {
    **dict.fromkeys(("lower", "low", "min", "minimize", "minimise", "down", "less"), "lower"),
    **dict.fromkeys(("higher", "high", "max", "maximize", "maximise", "up", "more"), "higher"),
}


def read_metric(source: Source, node: yaml.Node) -> Metric:
    found = source.fields(node) if isinstance(node, yaml.MappingNode) else {}
    for word, (key, _) in found.items():
        if word not in _FIELDS:
            raise source.error(
                key, f"a metric has no `{one_line(key.value, 60)}`. {did_you_mean(word[:60], list(_FIELDS))}"
            )
    if "command" not in found or "direction" not in found:
        example = "metric: {command: python bench.py, direction: lower}"
        raise source.error(node, f"a metric needs a `command` and a `direction`, as in `{example}`.")
    typed = {word: source.text(value, f"`{word}`").strip() for word, (_, value) in found.items() if word != "resources"}
    where = {word: f"{source.where(key)}: `{word}`" for word, (key, _) in found.items()}
    direction = _DIRECTIONS.get(re.sub(r"[-_ ]is[-_ ]better$", "", typed["direction"].lower()))
    if direction is None:
        raise UsageError(f"{where['direction']} must be lower or higher, not {one_line(typed['direction'], 40)!r}.")
    goal, goal_unit = read_amount(typed["goal"], where["goal"]) if "goal" in found else (None, "")
    min_delta, min_delta_unit = read_amount(typed["min_delta"], where["min_delta"]) if "min_delta" in found else (0, "")
    if min_delta < 0:
        raise UsageError(f"{where['min_delta']} is the least gain that counts, so it cannot be negative.")
    for split, other in (("validate", "command"), ("test", "command"), ("test", "validate")):
        if split in typed and typed[split] == typed.get(other):
            source.warn(found[split][0], f"`{split}` is the same as `{other}`, so its data is not held out.")
    usual = Metric(command=typed["command"], direction=direction)
    return replace(
        usual,
        name=typed.get("name"),
        validate=typed.get("validate", ""),
        test=typed.get("test", ""),
        show_output="show_output" not in found or source.flag(found["show_output"][1], "`show_output`"),
        pattern=_pattern(source, found["pattern"][1]) if "pattern" in found else None,
        goal=goal,
        goal_unit=goal_unit,
        repeats=source.whole(found["repeats"][1], "`repeats`", 1, 100) if "repeats" in found else usual.repeats,
        min_delta=float(min_delta),
        min_delta_unit=min_delta_unit,
        timeout=parse_duration(typed["timeout"], where["timeout"]) if "timeout" in found else None,
        jobs=source.whole(found["jobs"][1], "`jobs`", 1, 64) if "jobs" in found else usual.jobs,
        resources=_resources(source, found["resources"][1]) if "resources" in found else {},
    )


def _pattern(source: Source, node: yaml.Node) -> str:
    return read_pattern(source, node, source.prose(node, "`pattern`").removesuffix("\n"))


def _resources(source: Source, node: yaml.Node) -> dict[str, float]:
    if not isinstance(node, yaml.MappingNode):
        raise source.error(node, "`resources` must give an amount for each name, such as {GPU: 1}.")
    amounts = {
        key.value: _number(source.text(value, "an amount"), f"{source.where(key)}: an amount")
        for key, value in source.fields(node).values()
    }
    if min(amounts.values(), default=0) < 0:
        raise source.error(node, "an amount in `resources` cannot be negative.")
    return amounts


def _number(text: str, where: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise UsageError(f"{where} must be a plain number, such as 0.95, not {text!r}.")
