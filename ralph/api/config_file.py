"""Reading `config.yaml`: each value is checked, and each complaint names its line."""

import math
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import yaml

from ralph import registry
from ralph.agents.backend import BackendSettings
from ralph.agents.prices import Price
from ralph.agents.specs import BACKENDS, kind_of
from ralph.api.options import Options, limits_of
from ralph.errors import UsageError
from ralph.store.records import Limits
from ralph.system.text import did_you_mean
from ralph.system.yaml_nodes import compose, fields, line, plain

_COMMON: dict[str, Any] = {
    "agent": str,
    "judge": str,
    "fallback": str,
    "max_rounds": int,
    "time_box": str,
    "max_cost": float,
    "max_tokens": int,
    "call_timeout": str,
    "on_end": str,
}
_AGENT = {"spec": str, "base_url": str, "key_env": str, "effort": str, "args": list[str], "max_output_tokens": int}
_PRICE = dict.fromkeys(("input", "output", "cached_input", "cache_write"), float)
_WANTED = {int: "a whole number", float: "a number", str: "text", list[str]: "a list of strings", bool: "true or false"}


def read_config(text: str, source: str, roles: list[str]) -> dict[str, Any]:
    """The fields of `Config` that the file gives."""
    document = compose(text.replace("\xa0", " "), source)  # a paste from a web page brings no-break spaces
    if document is None or plain(document, source) is None:
        return {}
    reader = _Reader(source)
    found: dict[str, Any] = {"common": {}, "sections": {}}
    for name, where, node in reader.known(document, [*_COMMON, *registry.LOOPS, "roles", "agents", "prices"]):
        if name in _COMMON:
            found["common"][name] = reader.value(name, where, node, _COMMON[name])
        elif name in registry.LOOPS:
            found["sections"][name] = reader.settings(node, _COMMON | registry.module(name, "api").CONFIG)
        elif name == "roles":
            found[name] = {role: reader.value(role, at, spec, str) for role, at, spec in reader.known(node, roles)}
        else:
            read = reader.agent if name == "agents" else reader.price
            found[name] = {key: read(key, at, value) for key, at, value in reader.entries(node)}
    return found


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source

    def entries(self, node: yaml.Node) -> Iterator[tuple[str, str, yaml.Node]]:
        """Each key of a mapping, with its place and its value."""
        if not isinstance(node, yaml.MappingNode):
            raise UsageError(f"{self._source}, line {line(node)}: expected settings, one `name: value` to a line.")
        for typed, (key, value) in fields(node, self._source).items():
            yield typed.strip(), f"{self._source}, line {line(key)}", value

    def known(self, node: yaml.Node, names: list[str]) -> Iterator[tuple[str, str, yaml.Node]]:
        """Entries under their proper names, however those were spelt. One with no value is left out."""
        proper, seen = {_plain_name(name): name for name in names}, set()
        for typed, where, value in self.entries(node):
            name = proper.get(_plain_name(typed))
            if name is None or name in seen:
                hint = "It is given twice." if name else did_you_mean(_plain_name(typed), names)
                raise UsageError(f"{where}: cannot use the setting `{typed}`. {hint}")
            seen.add(name)
            if plain(value, self._source) is not None:
                yield name, where, value

    def settings(self, node: yaml.Node, kinds: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.value(name, at, value, kinds[name]) for name, at, value in self.known(node, list(kinds))}

    def value(self, name: str, where: str, node: yaml.Node, kind: Any) -> Any:
        raw = plain(node, self._source)
        try:
            value = msgspec.convert(_as_meant(name, raw, kind), kind, strict=False)
            if name in _COMMON:
                limits_of(Options(**{name: value}), Limits(max_rounds=1, time_box=1))
        except (ValueError, msgspec.ValidationError):
            shown = "" if name == "key_env" else f", not {raw!r}"
            raise UsageError(f"{where}: `{name}` must be {_WANTED[kind]}{shown}.") from None
        except UsageError as error:
            raise UsageError(f"{where}: {str(error).replace('--' + name.replace('_', '-'), f'`{name}`')}") from None
        return value

    def agent(self, name: str, where: str, node: yaml.Node) -> BackendSettings:
        # Released configs may use these two names for agents of their own.
        if name in BACKENDS.keys() - {"bedrock", "vertex"} or not re.fullmatch(r"\w[\w.-]*", name):
            raise UsageError(
                f"{where}: an agent cannot be named `{name}`. Use one word that is not the name of a back end."
            )
        found = {"spec": node.value} if isinstance(node, yaml.ScalarNode) else self.settings(node, _AGENT)
        kind = kind_of(found.get("spec", ""))
        if kind not in BACKENDS:
            hint = did_you_mean(kind, sorted(BACKENDS))
            raise UsageError(f"{where}: `{name}` needs a `spec` that starts with a back end. {hint}")
        if extra := sorted(found.keys() - {"spec", *BACKENDS[kind].settings}):
            raise UsageError(f"{where}: `{extra[0]}` does not apply to a `{kind}` agent. Remove it from `{name}`.")
        variable = found.get("key_env", "UNUSED")
        if not (re.fullmatch("[A-Z_][A-Z0-9_]*", variable) or variable in os.environ):  # it may be the key: never shown
            raise UsageError(f"{where}: `key_env` of `{name}` must be the name of a variable, such as MY_API_KEY.")
        if found.get("max_output_tokens", 1) < 1:
            raise UsageError(f"{where}: `max_output_tokens` of `{name}` must be at least 1.")
        return msgspec.convert(found, BackendSettings)

    def price(self, model: str, where: str, node: yaml.Node) -> Price:
        rates = self.settings(node, _PRICE)
        if not ({"input", "output"} <= rates.keys() and all(math.isfinite(r) and r >= 0 for r in rates.values())):
            raise UsageError(f"{where}: `{model}` needs `input` and `output`, in US dollars per million tokens.")
        return Price(**rates)


def _plain_name(typed: str) -> str:
    return re.sub("[- ]", "_", typed.lower())


def _as_meant(name: str, raw: Any, kind: Any) -> Any:
    """Scalars arrive as they were typed."""
    if not isinstance(raw, str):
        return raw
    if kind == list[str]:
        return shlex.split(raw) if name == "args" else [raw]
    if kind is bool:
        return {"yes": True, "on": True, "no": False, "off": False}.get(raw.strip().lower(), raw.strip())
    if kind is int:
        return int(raw)
    if kind is float:
        return float(raw.removeprefix("$"))
    return raw if name == "completion_promise" else raw.strip()
