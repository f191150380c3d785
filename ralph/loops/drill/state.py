"""`state.json`: what a drill must remember between rounds, besides its tree."""

import msgspec

from ralph.loops.drill.rules import Step


class State(msgspec.Struct, frozen=True, omit_defaults=True):
    spins: int = 0
    """Rounds in a row without a change to the tree."""
    steps: tuple[Step, ...] = ()
    """What an interview can undo, the latest last."""


MOST_UNDOS = 20
"""How many `steps` are kept."""
