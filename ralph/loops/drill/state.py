"""`state.json`: what a drill must remember between rounds, besides its tree."""

import msgspec

from ralph.errors import RalphError
from ralph.loops.drill.rules import Step
from ralph.system.text import decode

STATE = "state.json"
MOST_UNDOS = 20


class State(msgspec.Struct, frozen=True, omit_defaults=True):
    spins: int = 0
    """Rounds in a row without a change to the tree."""
    steps: tuple[Step, ...] = ()
    """What an interview can take back, the latest last."""


def dump_state(state: State) -> bytes:
    return msgspec.json.encode(state) + b"\n"


def load_state(data: bytes | None) -> State:
    try:
        return msgspec.json.decode(decode(data or b"{}", STATE).text, type=State)
    except (msgspec.DecodeError, RecursionError) as error:
        raise RalphError(f"{STATE}, line 1: {error}. Set it to {{}}, then run `ralph resume`.") from None
