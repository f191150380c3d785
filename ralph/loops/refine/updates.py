"""How the state changes with an answer, a scored attempt and a keep. Pure rules."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from ralph.loops.refine import lessons
from ralph.loops.refine.scoring.decision import Verdict, lost, may_win
from ralph.loops.refine.scoring.scores import LEAD, Scorecard
from ralph.loops.refine.scoring.votes import LOSS_LEAD
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import LastAttempt, State
from ralph.loops.refine.writing import needs, new_facts
from ralph.loops.refine.writing.candidates import Writers
from ralph.loops.refine.writing.memory import Scored
from ralph.protocol import Violation

_MOST_UNDECIDED = 10


def with_answers(state: State, note: str, sources: Mapping[str, str], *, edited: bool) -> State:
    """What lost without an answer may win with it."""
    asked = needs.reopened(state.asked, note, sources, edited=edited)
    if asked.needs or not state.asked.needs:
        return replace(state, asked=asked)
    facts = tuple(dict.fromkeys((*state.user_facts, *new_facts.facts(note))))
    return replace(state, asked=asked, user_facts=facts, flat=0, seen={})


def with_attempt(
    state: State, settings: RefineSettings, number: int, result: Scored, old: Scorecard
) -> tuple[State, list[Violation]]:
    """Also gives the rules that the attempt broke."""
    checklist, draft, card, ruling = settings.checklist, result.candidate.draft, result.card, result.ruling
    crashes = [lessons.for_crash(checklist, ruling.fault)] if ruling.verdict == Verdict.CRASH else []
    if not (card and draft):
        return state, crashes
    dropped = lost(checklist, old, card)
    losses = Counter(state.losses) + Counter(criterion.id for criterion in dropped)
    # One unconfirmed "no" from a judge is too little to teach anything.
    lead = LOSS_LEAD if settings.sequential else LEAD
    sure = [c for c in dropped if losses[c.id] > 1 or not card.marks[c.id].lacks(lead)]

    undecided = [(digest, pairs) for digest, pairs in state.undecided.items() if digest != draft.digest]
    is_open = card.standing == "undecided" or (old.varies and not card.standing and may_win(checklist, old, card))
    if is_open and settings.sequential and ruling.verdict == Verdict.REVERT:
        undecided.append((draft.digest, card.pairs))
    is_cut_short = result.candidate.mends and card.is_bound(checklist)  # with other `mends`, it may yet win
    state = replace(
        state,
        losses=dict(losses),
        seen=state.seen if is_cut_short else {**state.seen, draft.digest: number},
        undecided=dict(undecided[-max(_MOST_UNDECIDED, settings.candidates) :]),
    )
    return state, [*(lessons.for_loss(checklist, criterion) for criterion in sure), *crashes]


def with_keep(state: State, settings: RefineSettings, number: int, result: Scored, writers: Writers) -> State:
    draft, first = result.candidate.draft, writers.original.text
    assert draft
    unsourced, unseen = writers.new_facts(draft.text), writers.new_facts(draft.text, result.candidate.seen)
    last, innocent = state.memory.last or LastAttempt(0, ""), [writers.base.text, first]
    copied = new_facts.copied_examples([state.memory.output], draft.text, innocent)
    copied += new_facts.copied_examples([last.output], draft.text, [*innocent, last.diff])
    return replace(
        state,
        digest=draft.digest,
        kept=(*state.kept, number),
        undecided={},
        cut_by_ties=state.cut_by_ties + (0 if result.ruling.higher else writers.losses.words_cut(draft.text)),
        user_facts=(*state.user_facts, *(fact for fact in unsourced if fact not in unseen)),
        facts_to_check=tuple(unseen),
        removed=writers.losses.removed(draft.text, number),
        echoes=tuple(new_facts.echoes(settings.checklist, draft.text, first)),
        copied=tuple(new_facts.copied_examples([*state.copied, *copied], draft.text, [first])),
    )
