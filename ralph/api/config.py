"""`<home>/config.yaml` and the `RALPH_*` variables. Flags beat variables, which beat the file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from ralph.api.options import Options, limits_of
from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.store.records import Limits
from ralph.system.text import MB, did_you_mean, read_text

if TYPE_CHECKING:
    import yaml

AnyOptions = TypeVar("AnyOptions", bound=Options)

_COMMON: dict[str, Any] = {
    "agent": str,
    "judge": str,
    "fallback": str,
    "max_rounds": int,
    "time_box": str,
    "max_cost": float,
    "max_tokens": int,
    "call_timeout": str,
}
# What a loop's own section may hold, besides the common settings.
_SECTIONS: dict[str, dict[str, Any]] = {
    "drill": {"answers": int, "skeptics": int, "min_depth": int},
    "refine": {"plateau": int, "candidates": int},
    "run": {"verify": list[str], "protect": list[str], "on_fail": str, "completion_promise": str},
}
_VARIABLES = {"agent": "RALPH_AGENT", "judge": "RALPH_JUDGE"}
_WANTED = {int: "a whole number", float: "a number", str: "text", list[str]: "a list of texts"}


@dataclass(frozen=True)
class Config:
    home: Home
    common: Mapping[str, Any] = field(default_factory=dict)
    sections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    roles: Mapping[str, str] = field(default_factory=dict)
    """An agent for single roles."""

    def fill(self, options: AnyOptions, loop: str) -> AnyOptions:
        """The options, with what they leave open taken from the variables and the file."""
        variables = {key: os.environ[name] for key, name in _VARIABLES.items() if os.environ.get(name)}
        found = {**self.common, **self.sections.get(loop, {}), **variables}
        return replace(options, **{k: v for k, v in found.items() if getattr(options, k, "") in (None, (), [])})


def load_config(home: Home) -> Config:
    if not os.path.lexists(home.config):
        return Config(home)
    from ralph.system.yaml_nodes import compose

    source = str(home.config)
    document = compose(read_text(home.config, MB), source)
    found = _settings(document, _COMMON | _SECTIONS, source) if document else {}
    sections = {loop: found.pop(loop) for loop in _SECTIONS if loop in found}
    return Config(home, found, sections)


def _settings(node: "yaml.Node", known: Mapping[str, Any], source: str) -> dict[str, Any]:
    import yaml

    from ralph.system.yaml_nodes import fields, line, plain

    if not isinstance(node, yaml.MappingNode):
        raise UsageError(f"{source}, line {line(node)}: expected settings, one `name: value` to a line.")
    found = {}
    for typed, (key, value) in fields(node, source).items():
        name, where = typed.lower().replace("-", "_"), f"{source}, line {line(key)}"
        if name not in known or name in found:
            hint = "It is given twice." if name in found else did_you_mean(name, list(known))
            raise UsageError(f"{where}: cannot use the setting `{typed}`. {hint}")
        if plain(value, source) is None:
            continue
        if isinstance(known[name], dict):
            found[name] = _settings(value, _COMMON | known[name], source)
        else:
            found[name] = _convert(name, plain(value, source), known[name], where)
    return found


def _convert(name: str, raw: Any, kind: Any, where: str) -> Any:
    try:
        value = msgspec.convert([raw] if kind == list[str] and isinstance(raw, str) else raw, kind, strict=False)
        if name in _COMMON:
            limits_of(Options(**{name: value}), Limits(max_rounds=1, time_box=1))
    except msgspec.ValidationError:
        raise UsageError(f"{where}: `{name}` must be {_WANTED[kind]}, not {raw!r}.") from None
    except UsageError as error:
        raise UsageError(f"{where}: {str(error).replace('--' + name.replace('_', '-'), f'`{name}`')}") from None
    return value
