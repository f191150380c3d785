"""What a round's replies mean for the tree. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ralph.loops.drill.replies import Answer, Doubt
from ralph.loops.drill.tree import Basis, Category, Citation, Node, NodeId, Tree, Vote, gist
from ralph.protocol import Failure
from ralph.system.text import one_line

ANGLES = (
    "mechanism",
    "hidden assumption",
    "boundary",
    "root or symptom",
    "incentive",
    "concrete instance",
    "definition",
)
MOST_SPINS = 3
_REJECTED_KEPT = 6
_REJECTED_WIDTH = 400

LESSONS = {
    "restatement": "Never answer with the claim, or one above it, in other words. "
    "Name a cause that the chain does not mention yet.",
    "shallow-bedrock": "Do not declare bedrock near the top of the chain. "
    "While a contestable cause can be named, name it.",
    "bedrock-refuted": "Before declaring bedrock, ask one more 'why?' yourself. "
    "If it has an answer that could be disputed, descend into that answer.",
    "branch-at-root": "The starting claim has no parallel causes. When it is the only claim in the chain, descend.",
    "compound-question": "Ask exactly one question, with one question mark, about one thing.",
    "widening": "Stay on the current claim. Do not list other factors, compare options or ask what else could matter.",
    "drift": "Keep to causes that explain the starting claim. Do not move on to general truths about the subject.",
    "invalid-reply": "Reply with a single complete JSON object that fits the schema, "
    "with every field that your kind of answer needs.",
    "false-citation": "Quote evidence letter for letter from the passages shown, under their own path. "
    "With no such passage, give no evidence.",
}
JUDGED_VIOLATIONS = ("compound-question", "widening", "drift")
"""Those that only `select` can see, and so may report."""


class Verdict(StrEnum):
    DESCEND = "DESCEND"
    BRANCH = "BRANCH"
    BEDROCK = "BEDROCK"
    REFUTED = "REFUTED"
    SPIN = "SPIN"
    STOP = "STOP"
    ERROR = "ERROR"
    SUPERSEDED = "SUPERSEDED"
    UNDO = "UNDO"


@dataclass(frozen=True)
class Move:
    """A round's decision."""

    verdict: Verdict
    text: str
    """The new claim, or else the reason."""
    category: Category | None = None
    vote: Vote | None = None
    rejected: tuple[str, ...] = ()
    evidence: tuple[Citation, ...] = ()
    by_person: bool = False

    @property
    def basis(self) -> Basis:
        return "human" if self.by_person else "cited" if self.evidence else "conjecture"


@dataclass(frozen=True)
class Step:
    """What it takes to undo a move."""

    cursor: Node
    """As it was before, with the question that was asked of it."""
    added: NodeId | None = None


def angles_for(number: int, answers: int) -> list[str]:
    """Round 1 starts with the first angle, and each round goes on where the last left off."""
    stride = answers if answers % len(ANGLES) else 1
    return [ANGLES[((number - 1) * stride + slot) % len(ANGLES)] for slot in range(answers)]


def is_compound(question: str) -> bool:
    unquoted = re.sub(r'"[^"]*"|“[^”]*”|「[^」]*」|`[^`]*`', "", question)
    return len(re.findall(r"[?؟]+(?=\s|$)|？+", unquoted)) > 1


def screen(
    tree: Tree,
    cursor: Node,
    answers: Sequence[Answer | Failure],
    evidence: Sequence[Sequence[Citation] | None],
    min_depth: int,
) -> list[str | None]:
    """For each answer, why it is dropped before `select`: a violation's key, `failed` or `duplicate`.

    An answer's `evidence` is `None` when it gave a false quote.
    """
    taken, seen = tree.taken(cursor), set()

    def objection(answer: Answer | Failure, cited: Sequence[Citation] | None) -> str | None:
        if isinstance(answer, Failure):
            return "invalid-reply" if answer.kind == "invalid" else "failed"
        if cited is None:
            return "false-citation"
        grows = answer.kind in ("descend", "branch")
        if answer.kind == "bedrock" and tree.depths[cursor.id] < min_depth:
            return "shallow-bedrock"
        if grows and gist(answer.claim or "") in taken:
            return "restatement"
        if answer.kind == "branch" and not tree.can_branch(cursor):
            return "widening"
        identity = gist(answer.claim or "") if grows else (answer.kind, answer.kind == "bedrock" and answer.category)
        if identity in seen:
            return "duplicate"
        seen.add(identity)
        return None

    cited_first = sorted(range(len(answers)), key=lambda index: not evidence[index])  # of two twins, that one stays
    objections = {index: objection(answers[index], evidence[index]) for index in cited_first}
    return [objections[index] for index in range(len(answers))]


def gate(doubts: Sequence[Doubt | Failure]) -> Verdict:
    """The skeptics' verdict. One who could not be heard counts for neither side, so the gate never fails open."""
    votes = [doubt.refuted for doubt in doubts if isinstance(doubt, Doubt)]
    if 2 * votes.count(False) > len(doubts):
        return Verdict.BEDROCK
    return Verdict.REFUTED if 2 * votes.count(True) >= len(doubts) else Verdict.ERROR


def apply(tree: Tree, cursor: Node, move: Move, question: str | None, number: int) -> Tree:
    """The tree after a move at the cursor."""
    fresh = {"basis": move.basis, "evidence": move.evidence, "round": number}
    settled = {"category": move.category, "vote": move.vote, "rejected": (), "next_question": None}
    match move.verdict:
        case Verdict.DESCEND | Verdict.REFUTED:
            return tree.change(cursor, **settled).add(cursor, move.text, question=question, **fresh)
        case Verdict.BRANCH if cursor.parent is not None:
            parent = tree.by_id[cursor.parent]
            return tree.change(cursor, next_question=question).add(parent, move.text, question=cursor.question, **fresh)
        case Verdict.BEDROCK:
            basis = move.basis if cursor.basis == "conjecture" else cursor.basis
            evidence = tuple(dict.fromkeys((*cursor.evidence, *move.evidence)))
            return tree.change(cursor, state="bedrock", basis=basis, evidence=evidence, **settled)
        case Verdict.SPIN:
            rejected = dict.fromkeys((*cursor.rejected, *(one_line(text, _REJECTED_WIDTH) for text in move.rejected)))
            return tree.change(cursor, rejected=tuple(rejected)[-_REJECTED_KEPT:], next_question=question)
    return tree


def step_between(before: Tree, after: Tree, cursor: Node, question: str | None) -> Step:
    added = after.nodes[-1].id if len(after.nodes) > len(before.nodes) else None
    return Step(replace(cursor, next_question=question), added)


def undo(tree: Tree, step: Step) -> Tree | None:
    """The tree without that step, or `None` if it has been edited so that the step no longer stands alone."""
    was = step.cursor
    now = tree.by_id.get(was.id)
    if now is None or (now.parent, now.claim) != (was.parent, was.claim):
        return None
    if step.added is not None:
        added = tree.by_id.get(step.added)
        if added is None or added.parent is None or tree.children(added.id):
            return None
        tree = tree.remove(added)
    restored = ("state", "category", "basis", "evidence", "vote", "next_question", "rejected")
    return tree.change(now, **{name: getattr(was, name) for name in restored})


def rejected_for_prompt(tree: Tree, cursor: Node) -> list[str]:
    """What failed at this leaf. An answer that repeated another branch is only described, to keep that branch out."""
    if not cursor.rejected:
        return []
    chain = {node.id for node in tree.chain(cursor)}
    elsewhere = {gist(one_line(node.claim, _REJECTED_WIDTH)) for node in tree.nodes if node.id not in chain}
    hidden = "(a cause that is already recorded on another branch)"
    return [hidden if gist(text) in elsewhere else text for text in cursor.rejected]
