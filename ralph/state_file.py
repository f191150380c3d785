"""`state.json`, in which a loop keeps what it must remember between rounds. People may edit it."""

import json
import re
from typing import TypeVar

import msgspec

from ralph.errors import RalphError, UsageError
from ralph.system.text import decode

T = TypeVar("T")

STATE = "state.json"


def dump_state(state: msgspec.Struct, *, compact: bool = False) -> bytes:
    """Stored runs replay against these very bytes."""
    return msgspec.json.format(msgspec.json.encode(state), indent=-1 if compact else 2) + b"\n"


def load_state(data: bytes | None, kind: type[T]) -> T:
    """Without a file, every field has its default."""
    try:
        text = "{}" if data is None else decode(data, STATE).text
        json.loads(text)  # unlike msgspec, it tells the line of a syntax error
        return msgspec.json.decode(text, type=kind)
    except UsageError:
        line, problem = 1, "it is not text"
    except json.JSONDecodeError as error:
        line, problem = error.lineno, f"not valid JSON ({error.msg})"
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        line, problem = _line_of_field(text, str(error)), str(error)
    raise RalphError(f"{STATE}, line {line}: {problem}. Fix it or undo that edit, then run `ralph resume`.")


def _line_of_field(text: str, problem: str) -> int:
    """Where the top-level field starts that msgspec names by a path such as `$.tasks[0]`."""
    field = re.search(r"`\$\.(\w+)", problem)
    found = field and re.search(rf'^ {{0,2}}"{field[1]}"', text, re.M)
    return text.count("\n", 0, found.start()) + 1 if found else 1
