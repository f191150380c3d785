"""What a round collects on its way: its details, its violations, and what to tell the next round and the user."""

from collections.abc import Collection, Iterable

from ralph.loops.run.changes import MOST_PATHS
from ralph.loops.run.flags import Key
from ralph.loops.run.state import Details, State
from ralph.protocol import Context
from ralph.system.text import one_line


class Notes:
    def __init__(self, ctx: Context, state: State, *, flagging: bool) -> None:
        self._ctx, self._flagging = ctx, flagging
        self.details = Details()
        self.violations: list[str] = []
        self.remarks: list[str] = []
        self.flagged = dict(state.flagged)

    def violation(self, key: str, remark: str) -> None:
        self.violations.append(key)
        self.remark(remark)

    def remark(self, text: str) -> None:
        """To the next round and to the user. It is stored in the state, so replay compares its wording."""
        self.remarks.append(one_line(text, 700))
        self.warn(self.remarks[-1])

    def warn(self, text: str) -> None:
        self._ctx.say(f"Round {self._ctx.round}: {text}", warning=True)

    def flag(self, key: Key, items: Iterable[str]) -> None:
        if self._flagging and (found := list(dict.fromkeys([*self.flagged.get(key, ()), *items]))):
            self.flagged[key] = found[:MOST_PATHS]

    def unflag(self, key: Key, but: Collection[str] = ()) -> None:
        self.flag(key, [item for item in self.flagged.pop(key, ()) if item in but])
