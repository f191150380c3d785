"""From what an agent said to a typed value, or to the reason why there is none."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from ralph.agents.schema import schema_of
from ralph.protocol import Ask, Failure, Reply
from ralph.system.text import encodable, one_line

T = TypeVar("T")

_TAGS = "think|thinking|thought|reasoning"
_LANDMARK = re.compile(rf"""\{{\s*(?:"|\Z)|<({_TAGS})>|</(?:{_TAGS})>|^ {{0,3}}```|```[ \t\r]*$""", re.I | re.M)
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}]', re.S)
_CUT_OFF = Failure("cut-off", "the reply was cut off before its end")


def read_reply(reply: Reply, ask: Ask[T]) -> T | Failure:
    """The one JSON object in the reply that fits the role. Two that differ are no answer."""
    if failure := flaw_of(reply):
        return failure
    found = _objects(reply.text)
    if isinstance(found, Failure):
        return found
    values: list[T] = []
    problem = "the reply holds no JSON object" if reply.text.strip() else "the reply is empty"
    for text in dict.fromkeys(found):
        try:
            raw = json.loads(text, strict=False, object_pairs_hook=_no_repeats, parse_constant=_no_constant)
            value = msgspec.convert(_tidy(raw, schema_of(ask.reply)), ask.reply)
        except (ValueError, RecursionError, OverflowError, msgspec.ValidationError) as error:
            problem = one_line(str(error), 300)
            continue
        if values and value != values[0]:
            return Failure("invalid", "the reply holds several different JSON objects, where one is needed")
        values.append(value)
    if not values:
        return Failure("invalid", problem)
    if ask.check and (complaint := ask.check(values[0])):
        return Failure("invalid", complaint)
    return values[0]


def flaw_of(reply: Reply) -> Failure | None:
    if reply.flaw == "cut-off":
        return _CUT_OFF
    if reply.flaw == "refused":
        return Failure("refused", f"the model refused: {one_line(reply.text, 300)}")
    return Failure("failed", one_line(reply.text, 500)) if reply.flaw else None


def _objects(text: str) -> list[str] | Failure:
    """The outermost brace-balanced spans outside reasoning blocks, in one pass. Tags inside JSON are just text."""
    found: list[str] = []
    position, fenced = 0, False
    while mark := _LANDMARK.search(text, position):
        position = mark.end()
        if mark[1]:
            closing = re.compile(f"</{mark[1]}>", re.I).search(text, position)
            if not closing:
                return _CUT_OFF
            position = closing.end()
        elif mark[0].startswith("</"):  # some servers put the opening tag in the prompt: all so far was reasoning
            found, fenced = [], False
        elif mark[0].startswith("{"):
            end = _end_of_object(text, mark.start())
            if end is None:
                closing = re.compile(f"</(?:{_TAGS})>", re.I).search(text, position)
                if not closing or not text[: mark.start()].strip():
                    return _CUT_OFF
                position = closing.start()
            else:
                found.append(text[mark.start() : end])
                position = end
            if len(found) > 100:
                return Failure("invalid", "the reply holds many JSON objects, where one is needed")
        else:
            fenced = not fenced and text[mark.start() - 1 : mark.start()] != "}"
    return _CUT_OFF if fenced else found


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0][0], 0)
        if depth == 0:
            return token.end()
    return None


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if any(fields[key] != value for key, value in pairs):
        raise ValueError("a field is given twice, with different values")
    return fields


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _tidy(value: Any, schema: Mapping[str, Any]) -> Any:
    """Fix what models get wrong harmlessly: the letter case of a choice, a null or blank for "none"."""
    for option in schema.get("anyOf", ()):
        value = _tidy(value, option)
    if isinstance(value, dict):
        known, required = schema.get("properties", {}), schema.get("required", ())
        return {
            encodable(key): _tidy(item, known.get(key, {}))
            for key, item in value.items()
            if key in required or key not in known or not (item is None or (item == "" and _is_choice(known[key])))
        }
    if isinstance(value, list):
        return [_tidy(item, schema.get("items") or {}) for item in value]
    if isinstance(value, str):
        wanted = re.sub("[ _]", "-", value.strip().lower()) if "enum" in schema else None
        return next((choice for choice in schema.get("enum", ()) if choice == wanted), encodable(value))
    return value


def _is_choice(schema: Mapping[str, Any]) -> bool:
    return "enum" in schema or any("enum" in option for option in schema.get("anyOf", ()))
