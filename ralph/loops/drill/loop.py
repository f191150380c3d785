"""The drill's step: read the tree, run a round at its cursor, write the tree."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

import msgspec

from ralph.errors import RalphError
from ralph.looks import Passage
from ralph.loops.drill import rules
from ralph.loops.drill.cases import Case
from ralph.loops.drill.conclusion import CONCLUSION, conclude, conclusion_of, conclusion_values
from ralph.loops.drill.evidence import SKIPPED, Shown, Sources
from ralph.loops.drill.interview import Interview
from ralph.loops.drill.prompt_values import option, shared_values
from ralph.loops.drill.proof import FIX, Prover
from ralph.loops.drill.replies import Answer
from ralph.loops.drill.round import DrillRound
from ralph.loops.drill.rules import Move, Verdict
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.state import MOST_UNDOS, State
from ralph.loops.drill.tree import Node, Tree
from ralph.loops.drill.tree_file import TREE, dump_tree, load_tree
from ralph.protocol import Context, Ending, Loop, Round, Side, Status, Violation
from ralph.state_file import STATE, dump_state, load_state
from ralph.system.text import one_line

_SUPERSEDED = Move(Verdict.SUPERSEDED, f"{TREE} was edited during the round, so the round's result was discarded")
_REACHED_BEDROCK = "reached bedrock"
_LONGEST_REASON = 120
_ROLES: Mapping[str, Side] = {"question": "agent", "answer": "agent", "select": "judge", "skeptic": "judge"}


class Drill(Loop):
    name = "drill"
    rules_version = 2

    def __init__(
        self,
        settings: DrillSettings,
        cwd: Path,
        call_timeout: float | None = None,
        instructions: Callable[[], str] = str,
    ) -> None:
        """`instructions` reads the text of the prompts that ask for claims."""
        self.roles = {**_ROLES, "conclude": "agent"} if settings.concludes else _ROLES
        self._settings, self._instructions = settings, instructions
        self._sources, self._prover = Sources(settings, cwd), Prover(settings, cwd, call_timeout)

    def hold(self, run: str) -> AbstractContextManager[object]:
        return closing(self._sources)

    def step(self, ctx: Context) -> Round:
        if ctx.round == 0:
            files = {**_files(self._initial_tree(), State()), **self._prover.reproduce(ctx)}
            return Round("START", self._settings.claim, files)
        tree, state = load_tree(ctx.read(TREE)), load_state(ctx.read(STATE) or None, State)
        cursor = tree.cursor()
        if cursor is None:
            raise RalphError(f"{TREE} has no open claim to work on. Add or reopen one, then run `ralph resume`.")
        can_undo = bool(state.steps and rules.undo(tree, state.steps[-1]))
        played = DrillRound(ctx, self._settings, self._sources, self._prover, tree, state.spins, self._instructions)
        moves = played.decide(Interview(ctx, tree, cursor, can_undo) if self._settings.interactive else None)

        latest, steps, question = load_tree(ctx.reread(TREE)), state.steps, played.details.question
        moved = latest.cursor()
        if not moved or latest.chain_and_siblings(moved) != tree.chain_and_siblings(cursor):
            moves = [_SUPERSEDED]
        elif moves[0].verdict != Verdict.UNDO:
            before, latest = latest, rules.play(latest, moves, played.work, ctx.round)
            if self._settings.interactive and latest is not before:
                steps = (*steps, rules.step_between(before, latest, moved, question))[-MOST_UNDOS:]
        elif steps and (undone := rules.undo(latest, steps[-1])):
            latest, moves, steps = (
                undone,
                [Move(Verdict.UNDO, f"the current claim is again: {steps[-1].cursor.claim}")],
                steps[:-1],
            )
        else:
            moves = [_SUPERSEDED]

        move = moves[-1]
        spins = {Verdict.SPIN: state.spins + 1, Verdict.ERROR: state.spins}.get(move.verdict, 0)
        ending = None
        if move.verdict == Verdict.STOP:
            # The tree shows the missing evidence in full.
            ending = Ending(Status.BLOCKED, one_line(move.text, _LONGEST_REASON) if move.missing else move.text)
        elif spins >= rules.MOST_SPINS:
            ending, spins = Ending(Status.STALLED, f"{spins} rounds in a row found no deeper cause"), 0
        files = _files(latest, State(spins, steps))
        if moves[0].fix:
            files[FIX] = moves[0].fix.patch
        if played.shown.skipped and (played.shown.skipped.total or ctx.read(SKIPPED)):
            files[SKIPPED] = dump_state(played.shown.skipped)
        return Round(
            move.verdict,
            self._summary(move, moves[0].text if len(moves) > 1 else cursor.claim),
            files,
            violations=[Violation(key, rules.LESSONS[key]) for key in played.violations],
            details=played.details,
            ending=ending,
        )

    def done(self, ctx: Context) -> str | None:
        tree = load_tree(ctx.read(TREE))
        if tree.open_leaves():
            return None
        branches = len(tree.bedrocks())
        return f"{_REACHED_BEDROCK} on {branches} branches" if branches > 1 else _REACHED_BEDROCK

    def finish(self, ctx: Context, ending: Ending) -> Mapping[str, str | bytes]:
        if not (self._settings.concludes and ctx.round) or ending.status in (Status.FAILED, Status.STOPPED):
            return {}
        written = conclude(ctx, self._settings, self._sources, load_tree(ctx.read(TREE)), ending)
        return {CONCLUSION: dump_state(written)} if written else {}

    def result(self, ctx: Context) -> Mapping[str, Any]:
        unstarted = not ctx.round and ctx.read(TREE) is None  # it ended while --repro ran
        tree = self._initial_tree() if unstarted else load_tree(ctx.read(TREE))
        conclusion = msgspec.structs.replace(conclusion_of(tree, ctx.read(CONCLUSION)), tree="")

        def entry(node: Node) -> dict[str, Any]:
            fields = {"id": node.id, "claim": node.claim, "depth": tree.depths[node.id], "basis": node.basis}
            return fields | {key: value for key in ("evidence", "missing") if (value := getattr(node, key))}

        return {
            "conclusion": conclusion,
            "bedrocks": [entry(node) | {"category": node.category} for node in tree.bedrocks()],
            "open": [entry(node) for node in tree.open_leaves()],
        }

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        tree = self._initial_tree()
        stand_in = (
            [Passage("FILE", 1, "(the passages that best fit the current claim)")] if self._settings.context else []
        )
        first = shared_values(tree, tree.nodes[0], self._settings, Shown(stand_in))
        later = first | {"question": "Why?"}
        bedrock = option(Case(Answer("bedrock", category="constraint")))
        samples = {
            "question": first,
            "answer": later | {"angle": rules.angles_for(1, 1)[0]},
            "select": later | {"options": [option(Case(Answer("descend", "A cause.")))]},
            "skeptic": later | bedrock | {"angle": rules.SKEPTIC_ANGLES[0]},
            "conclude": conclusion_values(self._settings, tree, Ending(Status.DONE, _REACHED_BEDROCK), Shown()),
        }
        return [(role, samples[role]) for role in self.roles]

    def _summary(self, move: Move, claim: str) -> str:
        """`claim` is where the move was made. A new claim's basis is given if it can be anything but conjecture."""
        if move.verdict == Verdict.RETRACT:
            return f"“{one_line(claim, 80)}” is wrong: {move.text}"
        text = f"not bedrock, there is a deeper cause: {move.text}" if move.verdict == Verdict.REFUTED else move.text
        grew = move.verdict in (Verdict.DESCEND, Verdict.BRANCH, Verdict.REFUTED)
        if grew and (self._settings.has_sources or self._settings.interactive):
            return f"{one_line(text, 280)} ({move.basis})"
        return text

    def _initial_tree(self) -> Tree:
        return Tree((Node(id=0, parent=None, claim=self._settings.claim),))


def _files(tree: Tree, state: State) -> dict[str, str | bytes]:
    return {TREE: dump_tree(tree), STATE: dump_state(state, compact=True)}
