"""Which answers stand on the support that they have, and the move that each makes. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from ralph.loops.drill.replies import Answer, Doubt, Selection
from ralph.loops.drill.rules import Move, Verdict
from ralph.loops.drill.tree import Attempt, Basis, Citation, Node, NodeId, Tree, gist
from ralph.protocol import Failure
from ralph.system.text import one_line
from ralph.workspace.repro.experiments import Trial


@dataclass(frozen=True)
class Case:
    """An answer, with what the runner has checked of it."""

    answer: Answer
    evidence: tuple[Citation, ...] = ()
    trial: Trial | None = None
    by_person: bool = False
    misquotes: bool = False
    confirms: tuple[NodeId, ...] = ()
    """Earlier guesses that, to the judge, its quotes support too."""

    @property
    def fix(self) -> Trial | None:
        return self.trial if self.trial and self.trial.outcome == "confirmed" else None

    @property
    def basis(self) -> Basis:
        return "tested" if self.fix else "human" if self.by_person else "cited" if self.evidence else "conjecture"

    def move(self, verdict: Verdict, text: str) -> Move:
        return Move(verdict, text, basis=self.basis, evidence=self.evidence, fix=self.fix, confirms=self.confirms)


def with_trial(cursor: Node, case: Case, trial: Trial) -> Case:
    """The user's question is no defect, so a tested one that is declared there becomes a claim of its own."""
    case, answer = replace(case, trial=trial), case.answer
    says_more = gist(answer.claim or "") not in ("", gist(cursor.claim))
    if case.fix and cursor.parent is None and (answer.kind, answer.category) == ("bedrock", "defect") and says_more:
        return replace(case, answer=msgspec.structs.replace(answer, kind="descend", final=True))
    return case


def failed_attempt(cursor: Node, case: Case) -> Attempt | None:
    if not case.trial or case.fix:
        return None
    claim = one_line(case.answer.claim or "") if case.answer.kind in ("descend", "branch") else cursor.claim
    return Attempt(claim, case.trial.outcome, case.trial.message, case.trial.diff, case.trial.output)


def screen(
    tree: Tree, cursor: Node, cases: Sequence[Case | Failure], min_depth: int, non_claims: Mapping[str, str]
) -> list[str | None]:
    """For each answer, why it is dropped before `select`: a violation's key, `failed` or `duplicate`."""
    taken, seen = tree.taken(cursor), set()
    disproved = {gist(retraction.claim) for retraction in cursor.retracted}

    def objection(case: Case | Failure) -> str | None:
        if isinstance(case, Failure):
            return "invalid-reply" if case.kind == "invalid" else "failed"
        if case.misquotes:
            return "false-citation"
        if lack := lacks(tree, cursor, case, min_depth):
            return lack
        answer = case.answer
        grows = answer.kind in ("descend", "branch")
        if grows and gist(answer.claim or "") in (taken if case.fix else taken | disproved):
            return "restatement"
        if grows and not case.fix and (why := non_claims.get(answer.claim or "")):
            return why
        if answer.kind == "branch" and not tree.can_branch(cursor):
            return "widening"
        identity = gist(answer.claim or "") if grows else (answer.kind, answer.kind == "bedrock" and answer.category)
        if identity in seen:
            return "duplicate"
        seen.add(identity)
        return None

    def weakness(index: int) -> tuple[bool, bool]:
        """Of two equal answers, the better supported one stays."""
        case = cases[index]
        return (not case.fix, not case.evidence) if isinstance(case, Case) else (True, True)

    objections = {index: objection(cases[index]) for index in sorted(range(len(cases)), key=weakness)}
    return [objections[index] for index in range(len(cases))]


def lacks(tree: Tree, cursor: Node, case: Case, min_depth: int) -> str | None:
    """Why a bedrock or a retraction cannot stand on the support that it has, as a violation's key."""
    answer = case.answer
    if answer.kind == "retract":
        outcomes = [attempt.outcome for attempt in tree.attempts(cursor) if attempt.claim == cursor.claim]
        disproved = case.evidence or "still-fails" in (*outcomes, case.trial and case.trial.outcome)
        return None if disproved and can_retract(cursor) and not case.fix else "unsupported-retraction"
    if answer.kind != "bedrock":
        return None
    if answer.category == "defect":
        if case.fix or cursor.basis == "tested":
            return None
        if not (case.evidence or cursor.has_proof):
            return "unsupported-defect"
    return "shallow-bedrock" if tree.depths[cursor.id] < min_depth else None


def can_retract(cursor: Node) -> bool:
    """Neither the user's question, nor what an experiment has confirmed."""
    return cursor.parent is not None and cursor.basis != "tested"


def as_judged(tree: Tree, cursor: Node, case: Case, selection: Selection) -> Case:
    """With only the quotes that the judge let stand."""
    evidence = tuple(cited for n, cited in enumerate(case.evidence, 1) if n not in selection.beside_the_point)
    guesses = (node for node in tree.chain(cursor) if node.basis == "conjecture")
    confirms = tuple(node.id for node in guesses if evidence and tree.depths[node.id] in selection.confirms)
    return replace(case, evidence=evidence, confirms=confirms)


def refutations(
    tree: Tree, cursor: Node, heard: Sequence[tuple[Doubt, tuple[Citation, ...]]], non_claims: Collection[str]
) -> list[Case]:
    """What the refuting skeptics propose, without what repeats another of them or the tree."""
    taken, fresh = tree.taken(cursor), dict[str, Case]()
    for doubt, cited in sorted(heard, key=lambda pair: not pair[1]):
        if doubt.refuted and doubt.wrong and cited and can_retract(cursor):
            fresh.setdefault("", Case(Answer("retract", reason=doubt.deeper_claim), cited))
        elif (
            doubt.refuted
            and (key := gist(doubt.deeper_claim or "")) not in taken
            and doubt.deeper_claim not in non_claims
        ):
            fresh.setdefault(key, Case(Answer("descend", doubt.deeper_claim, reason=doubt.reason), cited))
    return list(fresh.values())


def move_of(cursor: Node, case: Case) -> Move:
    """Of any answer but a bedrock."""
    answer = case.answer
    if answer.kind == "stop" and (missing := one_line(answer.missing or "", 1000)):
        return Move(Verdict.STOP, f"more evidence is needed: {missing}", missing=missing)
    if answer.kind == "stop":
        why = answer.reason or answer.claim or "it gave no reason"
        return Move(Verdict.STOP, f"the agent cannot go deeper: {why}")
    if answer.kind == "retract":
        grounds = [one_line(answer.reason or answer.claim or "", 400)]
        grounds += [f'{cited.place}: "{one_line(cited.quote, 200)}"' for cited in case.evidence[:2]]
        return Move(Verdict.RETRACT, " ".join(filter(None, grounds)) or "its experiment failed")
    verdict = Verdict.BRANCH if answer.kind == "branch" and cursor.parent is not None else Verdict.DESCEND
    return case.move(verdict, one_line(answer.claim or ""))
