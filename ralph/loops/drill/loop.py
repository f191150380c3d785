"""The drill's step: read the tree, deliberate at its cursor, write the tree."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ralph.errors import RalphError
from ralph.loops.drill import rules
from ralph.loops.drill.deliberation import Deliberation, option, shared_values
from ralph.loops.drill.replies import Answer
from ralph.loops.drill.rules import Move, Verdict
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Node, Tree
from ralph.loops.drill.tree_file import TREE, dump_tree, load_tree
from ralph.protocol import Context, Ending, Loop, Round, Side, Status, Violation
from ralph.system.text import count

_STATE = "state.json"


class _State(msgspec.Struct, frozen=True):
    spins: int = 0
    """Rounds in a row without a change to the tree."""


class Drill(Loop):
    name = "drill"
    roles: Mapping[str, Side] = {"question": "agent", "answer": "agent", "select": "judge", "skeptic": "judge"}

    def __init__(self, settings: DrillSettings) -> None:
        self._settings = settings

    def step(self, ctx: Context) -> Round:
        if ctx.round == 0:
            return Round("START", self._settings.claim, {TREE: dump_tree(self._seedling()), _STATE: _dump(_State())})
        tree, spins = load_tree(ctx.read(TREE)), _load(ctx.read(_STATE)).spins
        cursor = tree.cursor()
        if cursor is None:
            raise RalphError(f"{TREE} has no open leaf, so there is no round to play.")
        deliberation = Deliberation(ctx, self._settings, tree, cursor, spins)
        move = deliberation.decide()

        latest = load_tree(ctx.reread(TREE))
        if (moved := latest.cursor()) and _path(latest, moved) == _path(tree, cursor):
            latest = rules.apply(latest, moved, move, deliberation.minutes.question, ctx.round)
        else:
            move = Move(Verdict.SUPERSEDED, f"{TREE} was edited during the round, and the edit wins")

        spins = {Verdict.SPIN: spins + 1, Verdict.ERROR: spins}.get(move.verdict, 0)
        ending = None
        if move.verdict == Verdict.STOP:
            ending = Ending(Status.BLOCKED, move.text)
        elif spins >= rules.MOST_SPINS:
            ending, spins = Ending(Status.STALLED, f"{spins} rounds in a row went no deeper"), 0
        return Round(
            move.verdict,
            move.text,
            {TREE: dump_tree(latest), _STATE: _dump(_State(spins))},
            violations=[Violation(key, rules.LESSONS[key]) for key in deliberation.violations],
            details=deliberation.minutes,
            ending=ending,
        )

    def done(self, ctx: Context) -> str | None:
        tree = load_tree(ctx.read(TREE))
        return None if tree.open_leaves() else f"no open leaf is left: {count(len(tree.bedrocks()), 'bedrock')}"

    def result(self, ctx: Context) -> Mapping[str, Any]:
        tree = load_tree(ctx.read(TREE))

        def entry(node: Node) -> dict[str, Any]:
            return {"id": node.id, "claim": node.claim, "depth": tree.depths[node.id], "basis": node.basis}

        return {
            "bedrocks": [entry(node) | {"category": node.category} for node in tree.bedrocks()],
            "open": [entry(node) for node in tree.open_leaves()],
        }

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        tree = self._seedling()
        first = shared_values(tree, tree.nodes[0], self._settings)
        later = first | {"question": "Why?"}
        return [
            ("question", first),
            ("answer", later | {"angle": rules.ANGLES[0]}),
            ("select", later | {"options": [option(Answer("descend", "A cause."))]}),
            ("skeptic", later | {"category": "constraint", "reason": ""}),
        ]

    def _seedling(self) -> Tree:
        return Tree((Node(id=0, parent=None, claim=self._settings.claim),))


def _path(tree: Tree, cursor: Node) -> tuple[list[tuple[object, str]], int]:
    """All that a move at the cursor relied on."""
    return [(node.id, node.claim) for node in tree.chain(cursor)], len(tree.children(cursor.parent))


def _dump(state: _State) -> bytes:
    return msgspec.json.encode(state) + b"\n"


def _load(data: bytes | None) -> _State:
    try:
        return msgspec.json.decode(data or b"{}", type=_State)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RalphError(f'{_STATE}, line 1: {error}. Set it to {{"spins": 0}}, then run `ralph resume`.') from None
