"""The drill's step: read the tree, play a round at its cursor, write the tree."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from ralph.errors import RalphError
from ralph.looks import Passage
from ralph.loops.drill import rules
from ralph.loops.drill.evidence import Sources
from ralph.loops.drill.interview import Interview
from ralph.loops.drill.replies import Answer
from ralph.loops.drill.round import DrillRound, option, shared_values
from ralph.loops.drill.rules import Move, Verdict
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.state import MOST_UNDOS, State
from ralph.loops.drill.tree import Node, Tree
from ralph.loops.drill.tree_file import TREE, dump_tree, load_tree
from ralph.protocol import Context, Ending, Loop, Round, Side, Status, Violation
from ralph.state_file import STATE, dump_state, load_state
from ralph.system.text import count, one_line

_SUPERSEDED = Move(Verdict.SUPERSEDED, f"{TREE} was edited during the round, and the edit wins")


class Drill(Loop):
    name = "drill"
    rules_version = 1
    roles: Mapping[str, Side] = {"question": "agent", "answer": "agent", "select": "judge", "skeptic": "judge"}

    def __init__(self, settings: DrillSettings, cwd: Path) -> None:
        self._settings = settings
        self._sources = Sources(settings.context, cwd)

    def hold(self, run: str) -> AbstractContextManager[object]:
        return closing(self._sources)

    def step(self, ctx: Context) -> Round:
        if ctx.round == 0:
            return Round("START", self._settings.claim, _files(self._seedling(), State()))
        tree, state = load_tree(ctx.read(TREE)), load_state(ctx.read(STATE) or None, State)
        cursor = tree.cursor()
        if cursor is None:
            raise RalphError(f"{TREE} has no open leaf, so there is no round to play.")
        can_undo = bool(state.steps and rules.undo(tree, state.steps[-1]))
        played = DrillRound(ctx, self._settings, self._sources, tree, cursor, state.spins)
        move = played.decide(Interview(ctx, tree, cursor, can_undo) if self._settings.interactive else None)

        latest, steps, question = load_tree(ctx.reread(TREE)), state.steps, played.details.question
        moved = latest.cursor()
        if not moved or latest.footing(moved) != tree.footing(cursor):
            move = _SUPERSEDED
        elif move.verdict != Verdict.UNDO:
            before, latest = latest, rules.apply(latest, moved, move, question, ctx.round)
            if self._settings.interactive and latest is not before:
                steps = (*steps, rules.step_between(before, latest, moved, question))[-MOST_UNDOS:]
        elif steps and (undone := rules.undo(latest, steps[-1])):
            latest, move, steps = undone, Move(Verdict.UNDO, f"back at: {steps[-1].cursor.claim}"), steps[:-1]
        else:
            move = _SUPERSEDED

        spins = {Verdict.SPIN: state.spins + 1, Verdict.ERROR: state.spins}.get(move.verdict, 0)
        ending = None
        if move.verdict == Verdict.STOP:
            ending = Ending(Status.BLOCKED, move.text)
        elif spins >= rules.MOST_SPINS:
            ending, spins = Ending(Status.STALLED, f"{spins} rounds in a row went no deeper"), 0
        return Round(
            move.verdict,
            self._summary(move),
            _files(latest, State(spins, steps)),
            violations=[Violation(key, rules.LESSONS[key]) for key in played.violations],
            details=played.details,
            ending=ending,
        )

    def done(self, ctx: Context) -> str | None:
        tree = load_tree(ctx.read(TREE))
        return None if tree.open_leaves() else f"no open leaf is left: {count(len(tree.bedrocks()), 'bedrock')}"

    def result(self, ctx: Context) -> Mapping[str, Any]:
        tree = load_tree(ctx.read(TREE))

        def entry(node: Node) -> dict[str, Any]:
            fields = {"id": node.id, "claim": node.claim, "depth": tree.depths[node.id], "basis": node.basis}
            return fields | {"evidence": node.evidence} if node.evidence else fields

        return {
            "bedrocks": [entry(node) | {"category": node.category} for node in tree.bedrocks()],
            "open": [entry(node) for node in tree.open_leaves()],
        }

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        tree = self._seedling()
        stand_in = (
            [Passage("FILE", 1, "(the passages that best fit the current claim)")] if self._settings.context else []
        )
        first = shared_values(tree, tree.nodes[0], self._settings, stand_in)
        later = first | {"question": "Why?"}
        return [
            ("question", first),
            ("answer", later | {"angle": rules.ANGLES[0]}),
            ("select", later | {"options": [option(Answer("descend", "A cause."))]}),
            ("skeptic", later | option(Answer("bedrock", category="constraint"))),
        ]

    def _summary(self, move: Move) -> str:
        """With the new claim's basis, in a drill where that can be anything but conjecture."""
        grew = move.verdict in (Verdict.DESCEND, Verdict.BRANCH, Verdict.REFUTED)
        if grew and (self._settings.context or self._settings.interactive):
            return f"{one_line(move.text, 280)} ({move.basis})"
        return move.text

    def _seedling(self) -> Tree:
        return Tree((Node(id=0, parent=None, claim=self._settings.claim),))


def _files(tree: Tree, state: State) -> dict[str, str | bytes]:
    return {TREE: dump_tree(tree), STATE: dump_state(state, compact=True)}
