"""The values of a JSON or YAML file, each with its place in the text, so that one can be changed alone."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import yaml

from ralph.system import yaml_nodes

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Value:
    key: str
    value: Any
    start: int
    end: int
    members: Callable[[], Iterator["Value"]]
    """Those of an object or a list."""


def json_root(text: str) -> Value:
    return _json(text, "", _DECODER.decode(text), len(text) - len(text.lstrip()), len(text))


def yaml_root(text: str, source: str) -> Value:
    node = yaml_nodes.compose(text, source)
    return _yaml("", node, source) if node else json_root("[]")


def _json(text: str, name: str, value: Any, start: int, end: int) -> Value:
    def members() -> Iterator[Value]:
        position = start + 1
        for index in count():
            if text[position := _skip(text, position)] in "]}":
                return
            key = ""
            if isinstance(value, dict):
                key, position = _DECODER.raw_decode(text, position)
            after = _DECODER.raw_decode(text, position := _skip(text, position))[1]
            # The parent's copy of the value, so that a large one is not held once for each level.
            yield _json(text, key, value[key if isinstance(value, dict) else index], position, after)
            position = after

    return Value(name, value, start, end, members)


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _yaml(name: str, node: yaml.Node, source: str) -> Value:
    def members() -> Iterator[Value]:
        if isinstance(node, yaml.MappingNode):
            return (_yaml(key, value, source) for key, (_, value) in yaml_nodes.fields(node, source).items())
        return (_yaml("", item, source) for item in node.value)

    return Value(name, yaml_nodes.plain(node, source), node.start_mark.index, node.end_mark.index, members)
