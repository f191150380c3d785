"""The rules of looking: how much a call may ask for, the shape in which it asks, and what of the results fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ralph.agents.backend import BYTES_PER_TOKEN
from ralph.agents.replies import read_reply
from ralph.agents.schema import Schema, schema_of
from ralph.looks import Look, Looking, Passage, Seen
from ralph.protocol import Ask, Failure, Reply
from ralph.system.text import one_line

TOOLS = ("list", "search", "read", "patterns", "history")
MOST_LOOKS = 6
"""In one turn."""

# In bytes of results.
ROOM, FIRST_ROOM, SMALL_ROOM, LEAST_ROOM = 48_000, 24_000, 6_000, 3_000
_PER_TURN, _PER_LOOK, _HEADING = 30_000, 12_000, 40
_LONGEST_ARGUMENT = 500


@dataclass(frozen=True)
class Turn:
    """One of the calls that an `Ask` takes."""

    complaint: str | None = None
    """What was wrong with the last reply."""
    looks_left: int = 0
    room: int = ROOM


class _LookRequest(msgspec.Struct, frozen=True):
    """Any reply that asks to look. Each look is checked by itself, so that a bad one costs no other."""

    look: list[Any] | dict[str, Any]


def looks_in(reply: Reply) -> list[Any]:
    asked = read_reply(reply, Ask("", _LookRequest))
    if isinstance(asked, Failure) or not asked.look:
        return []
    return asked.look if isinstance(asked.look, list) else [asked.look]


def too_many(requested: Sequence[Any]) -> list[Seen]:
    note = f"Only the first {MOST_LOOKS} of {len(requested)} looks were done."
    return [Seen(Look("?"), note=note)] if len(requested) > MOST_LOOKS else []


def or_looks(schema: Mapping[str, Any], grounds: Sequence[str] = ()) -> Schema:
    """One object that requires only its grounds, since the hosted APIs take no choice of objects at the top."""
    look = schema_of(Look)
    look["properties"]["tool"]["enum"] = list(TOOLS)
    first = {name: inner for name, inner in schema["properties"].items() if name in grounds}
    fields = first | {"look": {"type": "array", "items": look}} | schema["properties"]
    return {**schema, "properties": fields, "required": list(first)}


def room_in(context_tokens: int | None, prompt: str) -> int:
    """What a model's context leaves for results, with a quarter of it kept for the reply."""
    return ROOM if context_tokens is None else context_tokens * BYTES_PER_TOKEN * 3 // 4 - len(prompt.encode())


def do_looks(requested: Sequence[Any], looking: Looking, room: int) -> list[Seen]:
    assert looking.show
    results = []
    left = max(min(room, _PER_TURN), LEAST_ROOM)
    for done, asked in enumerate(requested):
        try:
            look = _checked(asked)
        except msgspec.ValidationError as error:
            results.append(Seen(Look("?"), note=f"That is not a look: {one_line(str(error), 200)}."))
            continue
        results.append(looking.show(look, min(left // (len(requested) - done), _PER_LOOK)))
        left = max(left - size_of(results[-1:]), LEAST_ROOM)
    return results


def size_of(seen: Sequence[Seen]) -> int:
    return sum(len(one.note.encode()) + sum(map(_cost, one.passages)) for one in seen)


def fitted(seen: Sequence[Seen], room: int) -> list[Seen]:
    """Each look once. The latest results are kept whole, and the earliest give way."""
    kept: list[Seen] = []
    for one in reversed(seen):
        if one in kept:
            continue
        kept.append(one if size_of([one]) <= room else _cut(one, room))
        room -= size_of(kept[-1:])
    return kept[::-1]


def _checked(asked: Any) -> Look:
    look = msgspec.convert(asked, Look, strict=False)
    path, query = ((text and text[:_LONGEST_ARGUMENT]) or None for text in (look.path, look.query))
    return Look(one_line(look.tool, 40).lower(), path, query, look.line and max(min(look.line, 10**12), 1))


def _cost(passage: Passage) -> int:
    return len(f"{passage.path}{passage.text}".encode()) + _HEADING


def _cut(one: Seen, room: int) -> Seen:
    passages = []
    for passage in one.passages:
        spare = room - _cost(Passage(passage.path, passage.line, ""))
        text = passage.text.encode()[: max(spare, 0)].decode(errors="ignore")
        if text := text if text == passage.text else text.rpartition("\n")[0]:
            passages.append(Passage(passage.path, passage.line, text))
        room -= _cost(passage)
    return Seen(one.look, tuple(passages), "(There is no room for more of this result.)")
