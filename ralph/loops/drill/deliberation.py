"""The calls of one round: question, answers, selection and skeptics, ending in a move."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec

from ralph.loops.drill import rules
from ralph.loops.drill.replies import Answer, Doubt, Question, Selection
from ralph.loops.drill.rules import Move, Verdict
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Citation, Node, Tree, Vote, gist
from ralph.protocol import Ask, Context, Failure
from ralph.system.text import one_line

T = TypeVar("T")

_LONGEST_CHAIN = 40


class Proposal(msgspec.Struct, frozen=True, omit_defaults=True):
    """One answer, for the record."""

    angle: str
    answer: Answer | None = None
    dropped: str | None = None
    error: str | None = None
    evidence: tuple[Citation, ...] = ()
    """Those of its quotes that were found."""


class Minutes(msgspec.Struct):
    """A drill round's `details`."""

    cursor: int | str
    question: str | None = None
    answers: list[Proposal] = []
    picked: int | None = None
    """An index into `answers`."""
    reason: str | None = None
    skeptics: list[Doubt | None] = []
    """`null` for one who could not be heard."""


def shared_values(tree: Tree, cursor: Node, settings: DrillSettings, spins: int = 0) -> dict[str, Any]:
    """What every template of a round gets: the chain, and never anything beside it."""
    chain = [{"depth": depth, "claim": node.claim} for depth, node in enumerate(tree.chain(cursor))]
    return {
        "chain": chain if len(chain) <= _LONGEST_CHAIN else [chain[0], *chain[1 - _LONGEST_CHAIN :]],
        "claim": cursor.claim,
        "depth": len(chain) - 1,
        "min_depth": settings.min_depth,
        "can_branch": cursor.parent is not None and tree.can_branch(cursor),
        "rejected": rules.rejected_for_prompt(tree, cursor),
        "spins": spins,
    }


def option(answer: Answer) -> dict[str, str | None]:
    """An answer as `select` sees it."""
    claim, reason = one_line(answer.claim or ""), one_line(answer.reason or "", 500)
    return {"kind": answer.kind, "claim": claim, "category": answer.category, "reason": reason}


class Deliberation:
    def __init__(self, ctx: Context, settings: DrillSettings, tree: Tree, cursor: Node, spins: int) -> None:
        self.minutes = Minutes(cursor.id)
        self.violations: list[str] = []
        self._ctx, self._settings, self._tree, self._cursor = ctx, settings, tree, cursor
        self._values = shared_values(tree, cursor, settings, spins)

    def decide(self) -> Move:
        asked = self._ask(Ask("question", Question, self._values))
        if isinstance(asked, Failure):
            return Move(Verdict.ERROR, f"no question: {asked.message}")
        self.minutes.question = self._values["question"] = one_line(asked.question)
        if rules.is_compound(asked.question):
            self.violations.append("compound-question")

        standing = self._gather_answers()
        if not standing:
            return self._nothing_left()
        picked = self._select(list(standing.values()), "")
        if isinstance(picked, Failure):
            return Move(Verdict.ERROR, f"no selection: {picked.message}")
        answer, selection = picked
        self.minutes.picked = next(index for index, other in standing.items() if other is answer)
        self.minutes.reason = selection.reason
        self.violations += [key for key in rules.JUDGED_VIOLATIONS if key in map(str.lower, selection.violations)]
        if answer.kind == "stop":
            return Move(Verdict.STOP, answer.reason or answer.claim or "the agent gave no reason")
        if not selection.deeper:
            return self._spin(selection.reason or "no answer went deeper", list(standing.values()))
        return self._challenge(answer) if answer.kind == "bedrock" else self._grow(answer)

    def _gather_answers(self) -> dict[int, Answer]:
        """Those that pass the screen, by their place in the minutes."""
        angles = rules.angles_for(self._ctx.round, self._settings.answers)
        answers = self._fan_out("answer", Answer, [{"angle": angle} for angle in angles])
        objections = rules.screen(self._tree, self._cursor, answers, self._settings.min_depth)
        self.violations += [key for key in objections if key in rules.LESSONS]
        self.minutes.answers = [
            Proposal(angle, None, dropped, answer.message)
            if isinstance(answer, Failure)
            else Proposal(angle, answer, dropped)
            for angle, answer, dropped in zip(angles, answers, objections, strict=True)
        ]
        return {i: p.answer for i, p in enumerate(self.minutes.answers) if p.answer and not p.dropped}

    def _nothing_left(self) -> Move:
        heard = [proposal for proposal in self.minutes.answers if proposal.answer]
        if not heard:
            return Move(Verdict.ERROR, f"no answer: {self.minutes.answers[0].error}")
        why = ", ".join(sorted({proposal.dropped or "" for proposal in heard}))
        return Move(
            Verdict.SPIN, f"every answer was dropped ({why})", rejected=_named([p.answer for p in heard if p.answer])
        )

    def _select(self, answers: list[Answer], label: str) -> tuple[Answer, Selection] | Failure:
        self._ctx.random(f"select{label}").shuffle(answers)

        def in_range(selection: Selection) -> str | None:
            return None if 1 <= selection.choice <= len(answers) else f"`choice` must be from 1 to {len(answers)}"

        values = self._values | {"options": [option(answer) for answer in answers]}
        selection = self._ask(Ask("select", Selection, values, label=label, check=in_range))
        return selection if isinstance(selection, Failure) else (answers[selection.choice - 1], selection)

    def _grow(self, answer: Answer) -> Move:
        at_root = self._cursor.parent is None
        if answer.kind == "branch" and at_root:
            self.violations.append("branch-at-root")
        verdict = Verdict.BRANCH if answer.kind == "branch" and not at_root else Verdict.DESCEND
        return Move(verdict, one_line(answer.claim or ""))

    def _challenge(self, answer: Answer) -> Move:
        case = {"category": answer.category, "reason": one_line(answer.reason or "", 500)}
        doubts = self._fan_out("skeptic", Doubt, [case] * self._settings.skeptics)
        self.minutes.skeptics = [doubt if isinstance(doubt, Doubt) else None for doubt in doubts]
        heard = [doubt for doubt in doubts if isinstance(doubt, Doubt)]
        vote = Vote(sum(not doubt.refuted for doubt in heard), len(doubts))
        verdict = rules.gate(doubts)
        if verdict == Verdict.BEDROCK:
            summary = f"{answer.category}, survived {vote.upheld} of {vote.skeptics} skeptics: {self._cursor.claim}"
            return Move(verdict, summary, answer.category, vote)
        if verdict == Verdict.ERROR:
            why = next(doubt.message for doubt in doubts if isinstance(doubt, Failure))
            return Move(verdict, f"only {len(heard)} of {len(doubts)} skeptics were heard, too few to tell: {why}")
        self.violations.append("bedrock-refuted")
        return self._follow_refuters([Answer("descend", d.deeper_claim, reason=d.reason) for d in heard if d.refuted])

    def _follow_refuters(self, refuters: list[Answer]) -> Move:
        taken = self._tree.taken(self._cursor)
        fresh = list({gist(a.claim or ""): a for a in reversed(refuters) if gist(a.claim or "") not in taken}.values())
        if not fresh:
            return self._spin("the skeptics refuted bedrock, but only by repeating the tree", refuters)
        if len(fresh) > 1:
            picked = self._select(fresh, "refuters")
            if isinstance(picked, Failure):
                return Move(Verdict.ERROR, f"no selection among the refuters: {picked.message}")
            fresh = [picked[0]]
        return Move(Verdict.REFUTED, one_line(fresh[0].claim or ""))

    def _spin(self, why: str, answers: list[Answer]) -> Move:
        self.violations.append("restatement")
        return Move(Verdict.SPIN, why, rejected=_named(answers))

    def _fan_out(self, role: str, reply: type[T], each: Sequence[Mapping[str, Any]]) -> list[T | Failure]:
        asks = [Ask(role, reply, {**self._values, **own}, slot) for slot, own in enumerate(each, 1)]
        return self._ctx.parallel([partial(self._ask, ask) for ask in asks])

    def _ask(self, ask: Ask[T]) -> T | Failure:
        value = self._ctx.ask(ask)
        if isinstance(value, Failure) and value.kind == "invalid":
            self.violations.append("invalid-reply")
        return value


def _named(answers: Sequence[Answer]) -> tuple[str, ...]:
    names = (f"(that the claim is bedrock: {a.category})" if a.kind == "bedrock" else a.claim for a in answers)
    return tuple(dict.fromkeys(filter(None, names)))
