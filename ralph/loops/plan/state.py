"""`state.json`: the latest draft, and what is wrong with it."""

import msgspec

from ralph.looks import Look
from ralph.loops.plan.draft import Draft


class State(msgspec.Struct, frozen=True, kw_only=True):
    draft: Draft | None = None
    faults: list[str] = []
    looks: list[Look] = []
    """The last that were made for the draft. The next round starts with their results."""

    @property
    def accepted(self) -> Draft | None:
        return None if self.faults else self.draft
