"""A tighter schema to decode with. Small models loop on a phrase and leave out fields that they need."""

from collections.abc import Mapping
from typing import Any

from ralph.agents.schema import Schema, rewrite

_REMARKS = ("reason", "description")
_SENTENCE = 2000  # a string bounded by this or less is a sentence; a longer one is content, which a bound would cut


def guided(schema: Mapping[str, Any], *, tiny: bool) -> Schema:
    """Whatever fits the result also fits `schema`."""
    longest = 140 if tiny else 600

    def shorten(node: Schema) -> Schema:
        if node.get("type") != "string":
            return node
        return node | {"maxLength": min(node.get("maxLength", longest), longest)}

    def change(node: Schema) -> Schema:
        for name in node.get("properties", {}).keys() & _REMARKS:
            node["properties"][name] = rewrite(node["properties"][name], shorten)
        if node.get("properties", {}).get("reason", {}).get("type") == "string":
            reason = node["properties"]["reason"]
            reason.setdefault("minLength", min(10, reason["maxLength"]))
        return shorten(node) if 0 < node.get("maxLength", 0) <= _SENTENCE else node

    bounded = rewrite(schema, change)
    return rewrite(bounded, _for_tiny) if tiny else bounded


def _for_tiny(node: Schema) -> Schema:
    """For a tiny model that gets a full prompt, because its role has no short one or the user has overridden it.

    Such a model chooses almost at random, so it is left few ways to be invalid, to run on or to give up.
    """
    if "enum" in node and len(node["enum"]) > 1:
        node["enum"] = [choice for choice in node["enum"] if choice != "stop"]
    if node.get("type") == "array":
        node.setdefault("maxItems", 1)
    required = list(node.get("required", ()))
    for name, field in list(node.get("properties", {}).items()):
        given = next((option for option in field.get("anyOf", ()) if option.get("type") != "null"), field)
        if name in required:
            continue
        if name in _REMARKS:
            del node["properties"][name]
        elif "enum" in given or "maxLength" in given:
            node["properties"][name] = given | {"minLength": 20} if "maxLength" in given else given
            required.append(name)
    return node | {"required": required} if "properties" in node else node
