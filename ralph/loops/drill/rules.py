"""What a round's replies mean for the tree. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ralph.loops.drill.replies import Answer, Doubt
from ralph.loops.drill.tree import Category, Node, Tree, Vote, gist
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


@dataclass(frozen=True)
class Move:
    """A round's decision."""

    verdict: Verdict
    text: str
    """The new claim, or else the reason."""
    category: Category | None = None
    vote: Vote | None = None
    rejected: tuple[str, ...] = ()


def angles_for(number: int, answers: int) -> list[str]:
    """Round 1 starts with the first angle, and each round goes on where the last left off."""
    stride = answers if answers % len(ANGLES) else 1
    return [ANGLES[((number - 1) * stride + slot) % len(ANGLES)] for slot in range(answers)]


def is_compound(question: str) -> bool:
    unquoted = re.sub(r'"[^"]*"|“[^”]*”|「[^」]*」|`[^`]*`', "", question)
    return len(re.findall(r"[?؟]+(?=\s|$)|？+", unquoted)) > 1


def screen(tree: Tree, cursor: Node, answers: Sequence[Answer | Failure], min_depth: int) -> list[str | None]:
    """For each answer, why it is dropped before `select`: a violation's key, `failed` or `duplicate`."""
    taken, seen = tree.taken(cursor), set()

    def objection(answer: Answer | Failure) -> str | None:
        if isinstance(answer, Failure):
            return "invalid-reply" if answer.kind == "invalid" else "failed"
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

    return [objection(answer) for answer in answers]


def gate(doubts: Sequence[Doubt | Failure]) -> Verdict:
    """The skeptics' verdict. One who could not be heard counts for neither side, so the gate never fails open."""
    votes = [doubt.refuted for doubt in doubts if isinstance(doubt, Doubt)]
    if 2 * votes.count(False) > len(doubts):
        return Verdict.BEDROCK
    return Verdict.REFUTED if 2 * votes.count(True) >= len(doubts) else Verdict.ERROR


def apply(tree: Tree, cursor: Node, move: Move, question: str | None, number: int) -> Tree:
    """The tree after a move at the cursor."""
    fresh = {"basis": "conjecture", "round": number, "question": question}
    match move.verdict:
        case Verdict.DESCEND | Verdict.REFUTED:
            return tree.change(cursor, rejected=(), next_question=None).add(cursor, move.text, **fresh)
        case Verdict.BRANCH if cursor.parent is not None:
            parent = tree.by_id[cursor.parent]
            return tree.change(cursor, next_question=question).add(
                parent, move.text, **fresh | {"question": cursor.question}
            )
        case Verdict.BEDROCK:
            closed = {"category": move.category, "vote": move.vote, "rejected": (), "next_question": None}
            return tree.change(cursor, state="bedrock", **closed)
        case Verdict.SPIN:
            rejected = (*cursor.rejected, *(one_line(text, 400) for text in move.rejected))
            return tree.change(cursor, rejected=rejected[-_REJECTED_KEPT:], next_question=question)
    return tree


def rejected_for_prompt(tree: Tree, cursor: Node) -> list[str]:
    """What failed at this leaf. An answer that repeated another branch is only described, to keep that branch out."""
    if not cursor.rejected:
        return []
    elsewhere = {gist(node.claim) for node in tree.nodes} - {gist(node.claim) for node in tree.chain(cursor)}
    hidden = "(a cause that is already recorded on another branch)"
    return [hidden if gist(text) in elsewhere else text for text in cursor.rejected]
