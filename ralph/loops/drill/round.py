"""The calls of one round: question, answers, selection and skeptics, ending in a move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, TypeVar

import msgspec

from ralph.looks import Passage
from ralph.loops.drill import rules
from ralph.loops.drill.evidence import Sources
from ralph.loops.drill.interview import Choice, Interview
from ralph.loops.drill.replies import Answer, CitingAnswer, Doubt, Question, Selection, selection_among
from ralph.loops.drill.rules import Move, Verdict
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Citation, Node, Tree, Vote, gist
from ralph.protocol import Ask, Context, Failure
from ralph.search.passages import joined
from ralph.system.text import one_line, printable

T = TypeVar("T")

_LONGEST_CHAIN = 40


class AnswerRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """One answer, for the record."""

    angle: str
    answer: Answer | None = None
    dropped: str | None = None
    error: str | None = None
    evidence: tuple[Citation, ...] = ()
    """Those of its quotes that were found."""


class Details(msgspec.Struct):
    """A drill round's `details`."""

    cursor: int | str
    question: str | None = None
    answers: list[AnswerRecord] = []
    picked: int | None = None
    """An index into `answers`."""
    reason: str | None = None
    skeptics: list[Doubt | None] = []
    """`null` for one who could not be heard."""
    person: list[Choice] = []
    """In an interview, what the person decided."""


def shared_values(
    tree: Tree, cursor: Node, settings: DrillSettings, passages: Sequence[Passage], spins: int = 0
) -> dict[str, Any]:
    """What every template of a round gets: the chain, and never anything beside it."""
    chain = [
        {"depth": depth, "claim": printable(node.claim), "basis": node.basis}
        for depth, node in enumerate(tree.chain(cursor))
    ]
    return {
        "chain": chain if len(chain) <= _LONGEST_CHAIN else [chain[0], *chain[1 - _LONGEST_CHAIN :]],
        "claim": cursor.claim,
        "cited": cursor.evidence,
        "passages": [{"path": one_line(p.path), "line": p.line, "text": p.text.strip("\n")} for p in joined(passages)],
        "depth": len(chain) - 1,
        "min_depth": settings.min_depth,
        "can_branch": cursor.parent is not None and tree.can_branch(cursor),
        "rejected": rules.rejected_for_prompt(tree, cursor),
        "spins": spins,
    }


def option(answer: Answer, evidence: Sequence[Citation] = ()) -> dict[str, Any]:
    """An answer as `select` and the skeptics see it."""
    claim, reason = one_line(answer.claim or ""), one_line(answer.reason or "", 500)
    return {"kind": answer.kind, "claim": claim, "category": answer.category, "reason": reason, "evidence": evidence}


@dataclass(frozen=True)
class _Case:
    """An answer that is still in the running."""

    answer: Answer
    evidence: tuple[Citation, ...] = ()
    by_person: bool = False


class DrillRound:
    def __init__(
        self, ctx: Context, settings: DrillSettings, sources: Sources, tree: Tree, cursor: Node, spins: int
    ) -> None:
        self.details = Details(cursor.id)
        self.violations: list[str] = []
        self._ctx, self._settings, self._sources, self._tree, self._cursor = ctx, settings, sources, tree, cursor
        self._passages = sources.passages(ctx, tree.chain(cursor))
        self._values = shared_values(tree, cursor, settings, self._passages, spins)

    def decide(self, interview: Interview | None) -> Move:
        """In an interview, the person takes the place of `select`."""
        # A person who comes back to a leaf expects the question that they left there.
        waiting = self._cursor.next_question if interview and gist(self._cursor.next_question or "") else None
        asked = Question(waiting) if waiting else self._ask(Ask("question", Question, self._values))
        if isinstance(asked, Failure):
            return Move(Verdict.ERROR, f"no question: {asked.message}")
        self.details.question = self._values["question"] = one_line(asked.question)
        if not waiting and rules.is_compound(asked.question):
            self.violations.append("compound-question")
        standing = self._gather_answers()
        return self._consult(interview, standing) if interview else self._judge(standing)

    def _gather_answers(self) -> dict[int, _Case]:
        """Those that pass the screen, by their place among the answers."""
        angles = rules.angles_for(self._ctx.round, self._settings.answers)
        shape = CitingAnswer if self._settings.context else Answer
        answers = self._fan_out("answer", shape, [{"angle": angle} for angle in angles])
        evidence = [
            self._sources.check(self._ctx, slot, a.evidence, self._passages) if isinstance(a, CitingAnswer) else ()
            for slot, a in enumerate(answers, 1)
        ]
        objections = rules.screen(self._tree, self._cursor, answers, evidence, self._settings.min_depth)
        self.violations += [key for key in objections if key in rules.LESSONS]
        self.details.answers = [
            AnswerRecord(angle, None, dropped, answer.message)
            if isinstance(answer, Failure)
            else AnswerRecord(angle, answer, dropped, evidence=cited or ())
            for angle, answer, cited, dropped in zip(angles, answers, evidence, objections, strict=True)
        ]
        return {
            i: _Case(p.answer, p.evidence) for i, p in enumerate(self.details.answers) if p.answer and not p.dropped
        }

    def _judge(self, standing: dict[int, _Case]) -> Move:
        if not standing:
            return self._nothing_left()
        picked = self._select(list(standing.values()), "")
        if isinstance(picked, Failure):
            return Move(Verdict.ERROR, f"no selection: {picked.message}")
        case, selection = picked
        self.details.picked = next(index for index, other in standing.items() if other is case)
        self.details.reason = selection.reason
        named = {gist(key) for key in selection.violations}
        self.violations += [key for key in rules.JUDGED_VIOLATIONS if gist(key) in named]
        if not selection.deeper and case.answer.kind != "stop":
            return self._spin(selection.reason or "no answer went deeper", [c.answer for c in standing.values()])
        if case.answer.kind != "bedrock":
            return self._follow(case)
        doubts = self._doubts(case, "")
        verdict = rules.gate(doubts)
        if verdict == Verdict.BEDROCK:
            return self._close(case, doubts)
        if verdict == Verdict.ERROR:
            failed = [doubt.message for doubt in doubts if isinstance(doubt, Failure)]
            heard = f"only {len(doubts) - len(failed)} of {len(doubts)} skeptics were heard"
            return Move(verdict, f"{heard}, too few to tell: {failed[0]}")
        self.violations.append("bedrock-refuted")
        return self._follow_refuters(doubts)

    def _consult(self, interview: Interview, standing: dict[int, _Case]) -> Move:
        offers = {index: Choice("take", _plain(case.answer), case.evidence) for index, case in standing.items()}
        for turn in count(1):
            choice = interview.answer(turn, self._values["question"], list(offers.values()))
            self.details.person.append(choice)
            self.details.picked = next((index for index, offer in offers.items() if offer == choice), None)
            self.details.skeptics = []
            if choice.answer is None:
                break
            case = _Case(choice.answer, choice.evidence, choice.action == "own")
            move = self._defend(interview, case, turn) if case.answer.kind == "bedrock" else self._follow(case)
            if move:
                return move
        return Move(Verdict.UNDO, "")

    def _defend(self, interview: Interview, case: _Case, turn: int) -> Move | None:
        """The person has the last word on a bedrock. `None` when they withdraw it."""
        doubts = self._doubts(case, f"turn{turn}" if turn > 1 else "")
        verdict = rules.gate(doubts)
        if verdict == Verdict.BEDROCK:
            return self._close(case, doubts)
        unheard = sum(isinstance(doubt, Failure) for doubt in doubts)
        choice = interview.challenge(turn, _vote(doubts), unheard, [Choice("take", a) for a in self._refuters(doubts)])
        self.details.person.append(choice)
        if choice.answer is None:
            return self._close(case, doubts) if choice.action == "overrule" else None
        if verdict == Verdict.REFUTED and not case.by_person:  # lessons are for the model's mistakes
            self.violations.append("bedrock-refuted")
        move = self._follow(_Case(choice.answer, by_person=choice.action == "own"))
        return replace(move, verdict=verdict) if (move.verdict, verdict) == (Verdict.DESCEND, Verdict.REFUTED) else move

    def _nothing_left(self) -> Move:
        heard = [record for record in self.details.answers if record.answer]
        if not heard:
            return Move(Verdict.ERROR, f"no answer: {self.details.answers[0].error}")
        why = ", ".join(sorted({record.dropped or "" for record in heard}))
        # The claim behind a false quote may well be right, so it is the quote that the next round hears of.
        misquoted = ("(an answer whose quote is not in the file that it named)",) if "false-citation" in why else ()
        rejected = _named([p.answer for p in heard if p.answer and p.dropped != "false-citation"])
        return Move(Verdict.SPIN, f"every answer was dropped ({why})", rejected=(*rejected, *misquoted))

    def _select(self, cases: list[_Case], label: str) -> tuple[_Case, Selection] | Failure:
        self._ctx.random(f"select{label}").shuffle(cases)
        values = self._values | {"options": [option(case.answer, case.evidence) for case in cases]}
        selection = self._ask(Ask("select", selection_among(len(cases)), values, label=label))
        return selection if isinstance(selection, Failure) else (cases[selection.choice - 1], selection)

    def _follow(self, case: _Case) -> Move:
        """Any answer but a bedrock."""
        answer, at_root = case.answer, self._cursor.parent is None
        if answer.kind == "stop":
            return Move(Verdict.STOP, answer.reason or answer.claim or "the agent gave no reason")
        if answer.kind == "branch" and at_root:
            self.violations.append("branch-at-root")
        verdict = Verdict.BRANCH if answer.kind == "branch" and not at_root else Verdict.DESCEND
        return Move(verdict, one_line(answer.claim or ""), evidence=case.evidence, by_person=case.by_person)

    def _doubts(self, case: _Case, label: str) -> list[Doubt | Failure]:
        plea = option(case.answer, case.evidence) | {"claim": self._cursor.claim}
        doubts = self._fan_out("skeptic", Doubt, [plea] * self._settings.skeptics, label)
        self.details.skeptics = [doubt if isinstance(doubt, Doubt) else None for doubt in doubts]
        return doubts

    def _close(self, case: _Case, doubts: Sequence[Doubt | Failure]) -> Move:
        vote, category = _vote(doubts), case.answer.category
        summary = f"{category}, {vote}: {self._cursor.claim}"
        return Move(Verdict.BEDROCK, summary, category, vote, evidence=case.evidence, by_person=case.by_person)

    def _refuters(self, doubts: Sequence[Doubt | Failure]) -> list[Answer]:
        """Their deeper claims, without those that repeat each other or the tree."""
        taken = self._tree.taken(self._cursor)
        fresh: dict[str, Answer] = {}
        for answer in _deeper_claims(doubts):
            if (key := gist(answer.claim or "")) not in taken:
                fresh.setdefault(key, answer)
        return list(fresh.values())

    def _follow_refuters(self, doubts: Sequence[Doubt | Failure]) -> Move:
        cases = [_Case(answer) for answer in self._refuters(doubts)]
        if not cases:
            return self._spin("the skeptics refuted bedrock, but only by repeating the tree", _deeper_claims(doubts))
        if len(cases) > 1:
            picked = self._select(cases, "refuters")
            if isinstance(picked, Failure):
                return Move(Verdict.ERROR, f"no selection among the refuters: {picked.message}")
            cases = [picked[0]]
        return Move(Verdict.REFUTED, one_line(cases[0].answer.claim or ""))

    def _spin(self, why: str, answers: list[Answer]) -> Move:
        self.violations.append("restatement")
        return Move(Verdict.SPIN, why, rejected=_named(answers))

    def _fan_out(
        self, role: str, reply: type[T], each: Sequence[Mapping[str, Any]], label: str = ""
    ) -> list[T | Failure]:
        asks = [Ask(role, reply, {**self._values, **own}, slot, label) for slot, own in enumerate(each, 1)]
        return self._ctx.parallel([partial(self._ask, ask) for ask in asks])

    def _ask(self, ask: Ask[T]) -> T | Failure:
        value = self._ctx.ask(ask)
        if isinstance(value, Failure) and value.kind == "invalid":
            self.violations.append("invalid-reply")
        return value


def _plain(answer: Answer) -> Answer:
    """Without its unchecked quotes."""
    return Answer(answer.kind, answer.claim, answer.category, answer.reason)


def _vote(doubts: Sequence[Doubt | Failure]) -> Vote:
    return Vote(sum(isinstance(doubt, Doubt) and not doubt.refuted for doubt in doubts), len(doubts))


def _deeper_claims(doubts: Sequence[Doubt | Failure]) -> list[Answer]:
    return [Answer("descend", d.deeper_claim, reason=d.reason) for d in doubts if isinstance(d, Doubt) and d.refuted]


def _named(answers: Sequence[Answer]) -> tuple[str, ...]:
    names = (f"(that the claim is bedrock: {a.category})" if a.kind == "bedrock" else a.claim for a in answers)
    return tuple(dict.fromkeys(filter(None, names)))
