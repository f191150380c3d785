"""JSON Schemas for reply types, in the plain subset that model servers accept."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec

Schema = dict[str, Any]


def schema_of(reply: type) -> Schema:
    """Closed objects, with references written out."""
    whole = msgspec.json.decode(_derived(reply))
    definitions = whole.pop("$defs", {})

    def plain(node: Schema) -> Schema:
        if "$ref" in node:
            target = dict(definitions[node.pop("$ref").rpartition("/")[2]])
            target.pop("description", None)  # a class's docstring is for programmers
            node = rewrite({**target, **node}, plain)
        if "enum" in node and all(isinstance(value, str) for value in node["enum"]):
            node["type"] = "string"
        if "properties" in node:
            node["additionalProperties"] = False
        return {key: value for key, value in node.items() if key not in ("title", "default")}

    return rewrite(whole, plain)


@functools.lru_cache(maxsize=64)
def _derived(reply: type) -> bytes:
    """Cached, since each call needs it twice or more. As JSON, so that every caller gets a copy of its own."""
    return msgspec.json.encode(msgspec.json.schema(reply))


def grounds_of(reply: type) -> tuple[str, ...]:
    """The fields that a reply type names as `grounds_first`: what a model must write before its verdict."""
    return tuple(getattr(reply, "grounds_first", ()))


def with_grounds_first(schema: Schema, first: Sequence[str]) -> Schema:
    """Stricter than what is read. Engines write required fields first, so all up to the last of those are required."""
    if "properties" not in schema:
        return schema
    fields, required = schema["properties"], schema.get("required", ())
    grounds = {name: fields[name] for name in first if name in fields}
    if "reason" in grounds:
        grounds["reason"] = {"type": "string"}
    names = list(fields := grounds | {name: inner for name, inner in fields.items() if name not in grounds})
    leading = names[: max((at + 1 for at, name in enumerate(names) if name in (*required, *grounds)), default=0)]
    fields |= {name: _nullable(fields[name]) for name in leading if name not in (*required, *grounds)}
    return schema | {"properties": fields, "required": leading}


def without(schema: Mapping[str, Any], names: Collection[str]) -> Schema:
    """With no field and no choice of these names."""

    def change(node: Schema) -> Schema:
        if "properties" in node:
            node["properties"] = {name: inner for name, inner in node["properties"].items() if name not in names}
        if "enum" in node:
            node["enum"] = [choice for choice in node["enum"] if choice not in names]
        return node

    return rewrite(schema, change)


def unbounded(schema: Mapping[str, Any]) -> Schema:
    """Without the bounds that hosted APIs refuse. Replies are still checked against them here."""
    bounds = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
    return rewrite(schema, lambda node: {key: value for key, value in node.items() if key not in bounds})


def for_grammar(schema: Mapping[str, Any]) -> Schema:
    """With the short bounds, which keep a small model from rambling. llama.cpp cannot compile long ones."""
    sizes = ("minLength", "maxLength", "minItems", "maxItems")
    return rewrite(schema, lambda node: {k: v for k, v in node.items() if k not in sizes or v <= 1000})


def strict(schema: Mapping[str, Any], *, bounded: bool = False) -> Schema:
    """OpenAI's strict form: every field is required, and an optional one may be null instead."""

    def change(node: Schema) -> Schema:
        for name, inner in node.get("properties", {}).items():
            if name not in node.get("required", ()):
                node["properties"][name] = _nullable(inner)
        return node | {"required": list(node["properties"])} if "properties" in node else node

    return rewrite(for_grammar(schema) if bounded else unbounded(schema), change)


def _nullable(field: Schema) -> Schema:
    options = field.get("anyOf", [field])
    return field if {"type": "null"} in options else {"anyOf": [*options, {"type": "null"}]}


def rewrite(schema: Mapping[str, Any], change: Callable[[Schema], Schema]) -> Schema:
    """A copy of `schema` with `change` applied to it and to each schema within, innermost first."""
    node = dict(schema)
    if "properties" in node:
        node["properties"] = {name: rewrite(inner, change) for name, inner in node["properties"].items()}
    if isinstance(node.get("items"), dict):
        node["items"] = rewrite(node["items"], change)
    if "anyOf" in node:
        node["anyOf"] = [rewrite(inner, change) for inner in node["anyOf"]]
    return change(node)
