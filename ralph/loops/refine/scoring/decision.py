"""Keep, revert or crash: pure rules over the cards of the kept version (`old`) and a candidate (`new`)."""

from dataclasses import dataclass
from enum import StrEnum

from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric
from ralph.loops.refine.scoring import noise
from ralph.loops.refine.scoring.scores import LEAD, Scorecard, measured


class Verdict(StrEnum):
    """Those of candidates come first, in the order in which one of several speaks for its round."""

    KEEP = "KEEP"
    SUPERSEDED = "SUPERSEDED"
    REVERT = "REVERT"
    CRASH = "CRASH"
    ERROR = "ERROR"
    START = "START"
    BASELINE = "BASELINE"
    """The user's own version was scored and meets the goal, so no writer was called."""


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str = ""
    higher: bool = False
    fault: str = ""
    """The kind of a crash: a key of `lessons.LESSONS`."""


class Rejection(Exception):
    """Ends the scoring of one text, with the ruling on it."""

    def __init__(self, verdict: Verdict, reason: str, fault: str = "") -> None:
        super().__init__(reason)
        self.ruling = Ruling(verdict, reason, fault=fault)


def crash(fault: str, reason: str) -> Rejection:
    return Rejection(Verdict.CRASH, reason, fault)


def decide(checklist: Checklist, old: Scorecard, new: Scorecard) -> Ruling:
    dropped = lost(checklist, old, new)
    if broken := [criterion for criterion in checklist.gates if criterion in dropped]:
        return Ruling(Verdict.CRASH, f"it breaks {_ids(broken)}, which must pass", fault="broke-required")
    if checklist.metric and (closed := [criterion for criterion in checklist.gates if new.fails(criterion)]):
        return Ruling(Verdict.REVERT, f"it still fails {_ids(closed)}, which must pass")
    if any(criterion.id not in new.marks for criterion in checklist.scored):
        return Ruling(Verdict.REVERT, f"it loses {_ids(dropped)}" if dropped else "it cannot score higher")
    if checklist.metric:
        standing = _standing(checklist.metric, old, new)
    else:
        standing = new.points(checklist) - old.points(checklist)
    if standing > 0:
        return Ruling(Verdict.KEEP, higher=True)
    if standing == 0 and not dropped and new.size < old.size:
        return Ruling(Verdict.KEEP, "as good, and shorter")
    if dropped:
        return Ruling(Verdict.REVERT, f"it loses {_ids(dropped)}")
    return Ruling(Verdict.REVERT, "no gain beyond the noise" if old.varies or new.varies else "no gain")


def lost(checklist: Checklist, old: Scorecard, new: Scorecard) -> list[Criterion]:
    return [criterion for criterion in checklist.scored if old.passes(criterion) and new.fails(criterion)]


def meets_goal(checklist: Checklist, card: Scorecard) -> bool:
    if not all(card.passes(criterion) for criterion in checklist.gates):
        return False
    if metric := checklist.metric:
        goal = metric.goal_in(card.unit)
        return goal is not None and card.value is not None and metric.gain(goal, card.value) >= 0
    return card.points(checklist) >= checklist.goal


def may_win(checklist: Checklist, old: Scorecard, new: Scorecard, lead: int = LEAD) -> bool:
    """Whether it would be kept if all that is unscored, and each loss that may be noise, went its way."""
    doubtful = [c for c in lost(checklist, old, new) if new.marks[c.id].lacks(lead) or old.marks[c.id].lacks(lead)]
    best = new.marked({c.id: measured(True) for c in checklist.scored if c.id not in new.marks or c in doubtful})
    if metric := checklist.metric:
        if not all(best.passes(criterion) for criterion in checklist.gates):
            return False
        if old.value is None or new.value is None:
            return True
        if old.varies:
            return metric.gain(old.value, new.value) > 0
    return decide(checklist, old, best).verdict == Verdict.KEEP


def lead_for(candidates: int) -> int:
    """More candidates are more chances to be lucky. One more vote offsets about 19 of them, at 5% errors."""
    return LEAD + (candidates > 1) + (candidates > 16)


def disputes(checklist: Checklist, old: Scorecard, new: Scorecard, lead: int) -> list[Criterion]:
    """The criteria to ask about again, on both texts. Gains come first: if none is real, losses do not matter."""
    unsettled = [
        criterion
        for criterion in checklist.scored
        if criterion.id in new.marks
        and old.passes(criterion) != new.passes(criterion)
        and (old.marks[criterion.id].lacks(lead) or new.marks[criterion.id].lacks(lead))
    ]
    if not may_win(checklist, old, new, lead):
        return [criterion for criterion in unsettled if criterion in checklist.gates and new.fails(criterion)]
    return [criterion for criterion in unsettled if new.passes(criterion)] or unsettled


def _standing(metric: Metric, old: Scorecard, new: Scorecard) -> int:
    """1 for a gain and 0 for a tie. Noisy readings never tie, since equal cannot be told from slightly worse."""
    if old.value is None or new.value is None:
        return -1
    gain = metric.gain(old.value, new.value)
    enough = gain > 0 and gain >= metric.min_delta_in(old.unit) * (1 - 1e-9)  # 1.0 - 0.9 is a little under 0.1
    if old.varies or new.varies:
        return 1 if enough and noise.is_gain(metric, old.readings, new.readings) else -1
    return 1 if enough else 0 if gain >= 0 else -1


def _ids(criteria: list[Criterion]) -> str:
    return ", ".join(criterion.id for criterion in criteria)
