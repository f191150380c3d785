"""The calls of one round: question, answers, selection and skeptics, ending in its moves."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice
from typing import Any, TypeVar

import msgspec

from ralph.loops.drill import rules
from ralph.loops.drill.cases import Case, as_judged, failed_attempt, lacks, move_of, refutations, screen, with_trial
from ralph.loops.drill.details import AnswerRecord, Details
from ralph.loops.drill.evidence import Sources
from ralph.loops.drill.interview import Choice, Interview
from ralph.loops.drill.non_claims import objection_to
from ralph.loops.drill.prompt_values import option, shared_values
from ralph.loops.drill.proof import Prover
from ralph.loops.drill.replies import Answer, Doubt, Question, Selection, selection_among, unasked
from ralph.loops.drill.rules import Move, Verdict
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Attempt, Citation, Node, Tree, Vote, gist
from ralph.protocol import Ask, Context, Failure
from ralph.system.text import one_line

T = TypeVar("T")

_LOOK_TURNS = {"question": 4, "skeptic": 2}
_WHY_DROPPED = {
    "false-citation": "a quote that is not in its file",
    "not-a-claim": "no cause named",
    "restatement": "a repeat of an earlier claim",
    "shallow-bedrock": "bedrock declared before --min-depth",
    "unsupported-defect": "a defect declared without evidence",
    "unsupported-retraction": "a retraction without evidence, or of a claim that cannot be retracted",
    "widening": "too many parallel causes",
}


class DrillRound:
    def __init__(
        self,
        ctx: Context,
        settings: DrillSettings,
        sources: Sources,
        prover: Prover,
        tree: Tree,
        spins: int,
        instructions: Callable[[], str],
    ) -> None:
        self._ctx, self._settings, self._sources, self._prover = ctx, settings, sources, prover
        self._tree, self._spins, self._instructions = tree, spins, instructions
        self._non_claims: dict[str, str] = {}
        self.details = Details(self._cursor.id)
        self.violations: list[str] = []
        self._attempts: list[Attempt] = []
        self.shown = sources.before_question(ctx, tree.chain(self._cursor))

    @property
    def _cursor(self) -> Node:
        cursor = self._tree.cursor()
        assert cursor
        return cursor

    @property
    def work(self) -> rules.Work:
        looks = dict.fromkeys(one.look for one in self.shown.seen if one.passages)
        return rules.Work(self.details.question, self._attempts, list(looks))

    def decide(self, interview: Interview | None) -> list[Move]:
        """In an interview, the person takes the place of `select`."""
        # A person who comes back to a leaf expects the question that they left there.
        waiting = self._cursor.next_question if interview and gist(self._cursor.next_question or "") else None
        asked = Question(waiting) if waiting else self._question()
        if isinstance(asked, Failure):
            return [Move(Verdict.ERROR, f"the agent asked no question: {asked.message}")]
        question = self.details.question = one_line(asked.question)
        if not waiting and rules.is_compound(asked.question):
            self.violations.append("compound-question")
        self.shown = self._sources.after_question(self._ctx, self._tree.chain(self._cursor), question, self.shown)
        standing = self._gather_answers()
        return [self._consult(interview, question, standing)] if interview else self._judge(standing)

    def _question(self) -> Question | Failure:
        ask = self._request("question", Question, {})
        asked = self._ask(ask)
        if ask.looking:
            self.shown = replace(self.shown, seen=ask.looking.seen, first_looks=())
            self.details.looks = [one.look for one in ask.looking.seen]
        return asked

    def _gather_answers(self) -> dict[int, Case]:
        """Those that pass the screen, by their place among the answers."""
        angles = rules.angles_for(self._ctx.round, self._settings.answers, self.shown.material)
        asks = [self._request("answer", Answer, {"angle": angle}, slot) for slot, angle in enumerate(angles, 1)]
        cases = [self._checked(slot, answer) for slot, answer in enumerate(self._fan_out(asks), 1)]
        experiments = [c.answer.experiment if isinstance(c, Case) and not c.misquotes else () for c in cases]
        for index, trial in enumerate(self._prover.try_each(self._ctx, experiments)):
            if trial and isinstance(case := cases[index], Case):
                cases[index] = case = with_trial(self._cursor, case, trial)
                self._attempts += filter(None, [failed_attempt(self._cursor, case)])
        self._find_non_claims("answers", (case.answer.claim for case in cases if isinstance(case, Case)))
        objections = screen(self._tree, self._cursor, cases, self._settings.min_depth, self._non_claims)
        self.violations += [key for key in objections if key in rules.LESSONS]
        self.details.answers = [
            AnswerRecord(angle, None, dropped, case.message)
            if isinstance(case, Failure)
            else AnswerRecord(angle, case.answer, dropped, evidence=case.evidence, trial=case.trial)
            for angle, case, dropped in zip(angles, cases, objections, strict=True)
        ]
        return {i: case for i, case in enumerate(cases) if isinstance(case, Case) and not objections[i]}

    def _find_non_claims(self, name: str, given: Iterable[str | None]) -> None:
        """It is recorded, since the instructions may be edited before the round is replayed."""
        claims, chain = list(filter(None, given)), [node.claim for node in self._tree.chain(self._cursor)]

        def find() -> list[str | None]:
            instructions = "\n".join((self._instructions(), *rules.LESSONS.values()))
            return [objection_to(claim, instructions, chain) for claim in claims]

        if claims and self._settings.screens_claims:
            found = self._ctx.effect(f"{name}-screened", list[str | None], find, key=repr((claims, chain)))
            self._non_claims |= {claim: why for claim, why in zip(claims, found, strict=True) if why}

    def _checked(self, slot: int, answer: Answer | Failure) -> Case | Failure:
        if isinstance(answer, Failure):
            return answer
        cited = self._sources.check(self._ctx, str(slot), answer.evidence, self.shown)
        return Case(answer, cited or (), misquotes=cited is None)

    def _judge(self, standing: dict[int, Case]) -> list[Move]:
        if not standing:
            return [self._all_dropped()]
        picked = self._select(list(standing.values()), "")
        if isinstance(picked, Failure):
            return [Move(Verdict.ERROR, f"the judge picked no answer: {picked.message}")]
        case, selection = picked
        self.details.picked = next(index for index, other in standing.items() if other is case)
        self.details.reason = selection.reason
        named = {gist(key) for key in selection.violations}
        self.violations += [key for key in rules.JUDGED_VIOLATIONS if gist(key) in named]
        if not selection.deeper and case.answer.kind not in ("stop", "retract"):
            why = f"no answer went deeper: {selection.reason}" if selection.reason else "no answer went deeper"
            return [self._spin(why, list(standing.values()))]
        case = as_judged(self._tree, self._cursor, case, selection)
        if lack := lacks(self._tree, self._cursor, case, self._settings.min_depth):
            return [self._spin("the judge found that the best answer's quotes do not support it", [case], lack)]
        if case.answer.kind == "bedrock":
            return [self._challenge(case)]
        move = self._follow(case)
        return [move, *self._challenge_new_claim(case, move)]

    def _challenge_new_claim(self, case: Case, move: Move) -> list[Move]:
        """A supported claim that says it is bedrock goes to the skeptics now, which saves a round of calls."""
        answer = case.answer
        if not (answer.final and answer.category and move.verdict == Verdict.DESCEND and (case.evidence or case.fix)):
            return []
        self._tree = rules.play(self._tree, [move], self.work, self._ctx.round)
        bedrock = Case(Answer("bedrock", category=answer.category, reason=answer.reason))
        if lacks(self._tree, self._cursor, bedrock, self._settings.min_depth):
            return []
        second = self._challenge(bedrock)
        return [] if second.verdict in (Verdict.ERROR, Verdict.SPIN) else [second]

    def _challenge(self, case: Case) -> Move:
        doubts = self._doubts(case, "")
        verdict = rules.gate(doubts)
        if verdict == Verdict.BEDROCK:
            return self._close(case, doubts)
        if verdict == Verdict.ERROR:
            failed = [doubt.message for doubt in doubts if isinstance(doubt, Failure)]
            heard = f"only {len(doubts) - len(failed)} of {len(doubts)} skeptics replied"
            return Move(verdict, f"{heard}, too few to decide: {failed[0]}")
        self.violations.append("bedrock-refuted")
        return self._follow_refuters()

    def _consult(self, interview: Interview, question: str, standing: dict[int, Case]) -> Move:
        offers = {index: _offer(case) for index, case in standing.items()}
        for turn in count(1):
            choice = interview.answer(turn, question, list(offers.values()))
            self.details.person.append(choice)
            self.details.picked = next((index for index, offer in offers.items() if offer == choice), None)
            self.details.skeptics = []
            if choice.answer is None:
                break
            case = Case(choice.answer, choice.evidence, choice.trial, choice.action == "own")
            move = self._defend(interview, case, turn) if case.answer.kind == "bedrock" else self._follow(case)
            if move:
                return move
        return Move(Verdict.UNDO, "")

    def _defend(self, interview: Interview, case: Case, turn: int) -> Move | None:
        """The person has the last word on a bedrock. `None` when they withdraw it."""
        doubts = self._doubts(case, f"turn{turn}" if turn > 1 else "")
        verdict = rules.gate(doubts)
        if verdict == Verdict.BEDROCK:
            return self._close(case, doubts)
        unheard = sum(isinstance(doubt, Failure) for doubt in doubts)
        choice = interview.challenge(turn, _vote(doubts), unheard, [_offer(one) for one in self._refuters()])
        self.details.person.append(choice)
        if choice.answer is None:
            return self._close(case, doubts) if choice.action == "overrule" else None
        if verdict == Verdict.REFUTED and not case.by_person:  # lessons are for the model's mistakes
            self.violations.append("bedrock-refuted")
        move = self._follow(Case(choice.answer, choice.evidence, by_person=choice.action == "own"))
        return replace(move, verdict=verdict) if (move.verdict, verdict) == (Verdict.DESCEND, Verdict.REFUTED) else move

    def _all_dropped(self) -> Move:
        heard = [record for record in self.details.answers if record.answer]
        if not heard:
            return Move(Verdict.ERROR, f"the agent gave no usable answer: {self.details.answers[0].error}")
        dropped = {record.dropped for record in heard}
        why = "; ".join(text for key, text in _WHY_DROPPED.items() if key in dropped)
        # The claim behind a false quote may well be right, so it is the quote that the next round hears of.
        misquoted = ("(an answer whose quote is not in the file that it named)",) if "false-citation" in dropped else ()
        rejected = _named([p.answer for p in heard if p.answer and p.dropped != "false-citation"])
        return Move(Verdict.SPIN, f"every answer was dropped: {why}", rejected=(*rejected, *misquoted))

    def _select(self, cases: list[Case], label: str) -> tuple[Case, Selection] | Failure:
        self._ctx.random(f"select{label}").shuffle(cases)
        own = {"options": [option(case) for case in cases]}
        selection = self._ask(self._request("select", selection_among(len(cases)), own, label=label))
        return selection if isinstance(selection, Failure) else (cases[selection.choice - 1], selection)

    def _follow(self, case: Case) -> Move:
        """Any answer but a bedrock."""
        if case.answer.kind == "branch" and self._cursor.parent is None:
            self.violations.append("branch-at-root")
        return move_of(self._cursor, case)

    def _doubts(self, case: Case, label: str) -> list[Doubt | Failure]:
        own = option(case) | {"claim": self._cursor.claim}
        angles = islice(cycle(rules.SKEPTIC_ANGLES if self._settings.concludes else [None]), self._settings.skeptics)
        asks = [self._request("skeptic", Doubt, own | {"angle": a}, slot, label) for slot, a in enumerate(angles, 1)]
        doubts = self._fan_out(asks)
        self.details.challenged, self.details.skeptics_evidence = self._cursor.id, []
        self.details.skeptics = [doubt if isinstance(doubt, Doubt) else None for doubt in doubts]
        for ask, doubt in zip(asks, self.details.skeptics, strict=True):
            quotes = doubt.evidence if doubt and self._settings.investigates else ()
            shown = replace(self.shown, seen=ask.looking.seen) if ask.looking else self.shown
            cited = self._sources.check(self._ctx, f"skeptic-{label}{ask.slot}", quotes, shown)
            self.details.skeptics_evidence.append(cited or ())
            if cited is None:  # the vote stands, as one with no evidence
                self.violations.append("false-citation")
        self._find_non_claims(
            f"skeptics{label}", (d.deeper_claim for d in doubts if isinstance(d, Doubt) and d.refuted)
        )
        return doubts

    def _close(self, case: Case, doubts: Sequence[Doubt | Failure]) -> Move:
        vote, category = _vote(doubts), case.answer.category
        if not (case.evidence or self._cursor.evidence):
            case = replace(case, evidence=next((cited for d, cited in self._heard() if cited and not d.refuted), ()))
        move = case.move(Verdict.BEDROCK, f"{category}, {vote}: {self._cursor.claim}")
        reasons = (one_line(doubt.reason or "", 400) for doubt, _ in self._heard() if not doubt.refuted)
        return replace(move, category=category, vote=vote, upheld_because=tuple(islice(filter(None, reasons), 5)))

    def _heard(self) -> list[tuple[Doubt, tuple[Citation, ...]]]:
        pairs = zip(self.details.skeptics, self.details.skeptics_evidence, strict=True)
        return [(doubt, cited) for doubt, cited in pairs if doubt]

    def _refuters(self) -> list[Case]:
        return refutations(self._tree, self._cursor, self._heard(), self._non_claims)

    def _follow_refuters(self) -> Move:
        cases = self._refuters()
        if not cases:
            repeats = [Case(Answer("descend", doubt.deeper_claim)) for doubt, _ in self._heard() if doubt.refuted]
            return self._spin("the skeptics rejected the bedrock, but named no new cause", repeats)
        case = cases[0]
        if len(cases) > 1:
            picked = self._select(cases, "refuters")
            if isinstance(picked, Failure):
                return Move(Verdict.ERROR, f"the judge picked none of the skeptics' causes: {picked.message}")
            case = as_judged(self._tree, self._cursor, *picked)
        if lack := lacks(self._tree, self._cursor, case, self._settings.min_depth):
            return self._spin("the judge found that the skeptic's quotes do not disprove the claim", [case], lack)
        move = self._follow(case)
        return replace(move, verdict=Verdict.REFUTED) if move.verdict == Verdict.DESCEND else move

    def _spin(self, why: str, cases: Sequence[Case], violation: str = "restatement") -> Move:
        self.violations.append(violation)
        return Move(Verdict.SPIN, why, rejected=_named([case.answer for case in cases]))

    def _request(self, role: str, reply: type[T], own: Mapping[str, Any], slot: int = 1, label: str = "") -> Ask[T]:
        values = shared_values(self._tree, self._cursor, self._settings, self.shown, self._spins)
        values |= {"question": self.details.question, **own} if self.details.question else own
        looking = self._sources.looking(self._ctx, self.shown, _LOOK_TURNS.get(role, 0))
        return Ask(role, reply, values, slot, label, unasked=unasked(self._settings, values), looking=looking)

    def _fan_out(self, asks: Sequence[Ask[T]]) -> list[T | Failure]:
        return self._ctx.parallel([partial(self._ask, ask) for ask in asks])

    def _ask(self, ask: Ask[T]) -> T | Failure:
        value = self._ctx.ask(ask)
        if isinstance(value, Failure) and value.kind == "invalid":
            self.violations.append("invalid-reply")
        return value


def _offer(case: Case) -> Choice:
    """Without the answer's unchecked quotes."""
    return Choice("take", msgspec.structs.replace(case.answer, evidence=()), case.evidence, case.trial)


def _vote(doubts: Sequence[Doubt | Failure]) -> Vote:
    return Vote(sum(isinstance(doubt, Doubt) and not doubt.refuted for doubt in doubts), len(doubts))


def _named(answers: Sequence[Answer]) -> tuple[str, ...]:
    def name(answer: Answer) -> str | None:
        if answer.kind == "retract":
            return "(a retraction, with no quote or failed experiment that bears it out)"
        return f"(that the claim is bedrock: {answer.category})" if answer.kind == "bedrock" else answer.claim

    return tuple(dict.fromkeys(filter(None, map(name, answers))))
