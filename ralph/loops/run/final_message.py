"""The final message inside the JSON that an agent CLI prints when it is run through `cmd:`."""

import json
from dataclasses import replace
from typing import Any

from ralph.protocol import Failure, Reply
from ralph.system.text import encodable, one_line


def unwrap(reply: Reply | Failure) -> Reply | Failure:
    """Plain text stays as it is. In an envelope, tools' output is not the agent's word."""
    if isinstance(reply, Failure):
        return reply
    text, denied, known = "", list(reply.denied), False
    for event in _events(reply.text):
        match event:
            case {"type": "result", "is_error": True} | {"type": "turn.failed"}:
                return Failure("failed", one_line(str(event.get("result") or event.get("error") or event), 500))
            case {"type": "result", "result": str(text), "permission_denials": list(refusals)}:
                denied += [one_line(str(tool.get("tool_name")), 80) for tool in refusals if isinstance(tool, dict)]
            case (
                {"type": "result", "result": str(text)}
                | {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}
                | {"type": "text", "part": {"text": str(text)}}
                | {"response": str(text)}
            ):
                pass
            case {"type": "message", "role": "assistant", "content": str(piece)}:
                text = text + piece if event.get("delta") else piece
            case {"type": "tool_use"}:
                text = ""
            case _:
                continue
        known = True
    return replace(reply, text=encodable(text), denied=tuple(dict.fromkeys(denied))) if known else reply


def _events(text: str) -> list[Any]:
    """One JSON value, or one to a line. A message that merely quotes JSON does not end with it."""
    text = text.strip()
    if not text.endswith(("}", "]")):
        return []
    if (whole := _parse(text)) is not None:
        return whole if isinstance(whole, list) else [whole]
    events = [_parse(line) for line in text.split("\n") if line.startswith("{")]
    return events if len(events) > 1 and events[-1] is not None else []


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
