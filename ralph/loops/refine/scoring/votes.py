"""What to ask the judge next about a candidate (`new`) and the kept version (`old`). Pure rules."""

from collections.abc import Collection

from ralph.loops.refine.criteria.model import Checklist, Criterion
from ralph.loops.refine.scoring.decision import lost, may_win
from ralph.loops.refine.scoring.scores import Scorecard, measured

LOSS_LEAD = 2
"""A loss needs fewer votes than a gain: believing a false one only costs a round."""

Asks = tuple[list[Criterion], list[Criterion]]
"""About the kept version, and about the candidate."""


def first_asks(checklist: Checklist, old: Scorecard, new: Scorecard, mends: Collection[str]) -> list[Criterion]:
    """What the change was meant to fix, and then what it may have broken. Nothing once it cannot win."""
    if not is_promising(checklist, old, new, mends):
        return []
    unasked = [criterion for criterion in checklist.scored if criterion.id not in new.marks]
    aimed_at = [c for c in unasked if not old.passes(c) and (c.id in mends or not mends)]
    return aimed_at or [criterion for criterion in unasked if old.passes(criterion)]


def is_promising(checklist: Checklist, old: Scorecard, new: Scorecard, mends: Collection[str]) -> bool:
    """Whether it may win, if the failing criteria that it was not meant to fix still fail."""
    others = [c.id for c in checklist.scored if mends and c.id not in (*mends, *new.marks) and not old.passes(c)]
    return may_win(checklist, old, new.marked(dict.fromkeys(others, measured(False))), LOSS_LEAD)


def repeats(checklist: Checklist, old: Scorecard, new: Scorecard, lead: int, wavering: Collection[str]) -> Asks:
    """The further answers that a keep would rest on. On the `wavering` criteria, the judge has contradicted itself."""
    losses = lost(checklist, old, new)
    if unsure := [criterion for criterion in losses if new.marks[criterion.id].lacks(LOSS_LEAD)]:
        return [], unsure
    if unsure := [criterion for criterion in losses if old.marks[criterion.id].lacks(LOSS_LEAD)]:
        return unsure, []
    gains = [criterion for criterion in checklist.scored if old.fails(criterion) and new.passes(criterion)]
    gains.sort(key=lambda c: (old.marks[c.id].lacks(lead) + new.marks[c.id].lacks(lead), c.id in wavering))
    needed = gains if checklist.metric else gains[: len(losses) + 1]
    if len(gains) > len(needed) and not wavering:  # a spare gain, from a steady judge, is as good as one more vote
        lead -= 1
    checked = [criterion for criterion in gains if criterion in needed or criterion.id in wavering]
    on_old, on_new = ([c for c in checked for _ in range(card.marks[c.id].lacks(lead))] for card in (old, new))
    return on_old, on_new
