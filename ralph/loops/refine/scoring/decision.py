"""Keep, revert or crash: pure rules over the cards of the kept version (`old`) and a candidate (`new`)."""

from dataclasses import dataclass
from enum import StrEnum

from ralph.loops.refine.criteria.model import Checklist, Criterion, Metric
from ralph.loops.refine.scoring.scores import LEAD, Scorecard, Standing, amount, measured, reaches


class Verdict(StrEnum):
    """Those of candidates come first, in the order in which one of several speaks for its round."""

    KEEP = "KEEP"
    SUPERSEDED = "SUPERSEDED"
    REVERT = "REVERT"
    NEEDS = "NEEDS"
    """The writer changed nothing, and asks the owner for a fact."""
    CRASH = "CRASH"
    ERROR = "ERROR"
    START = "START"
    BASELINE = "BASELINE"
    """The user's own version was scored and meets the goal, so no writer was called."""


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str = ""
    """It goes into the state, the log and later prompts. Replay compares the first two, so it is part of the rules."""
    higher: bool = False
    fault: str = ""
    """The kind of a crash: a key of `lessons.LESSONS`."""
    told: str = ""
    """What the writer hears in place of a reason that it must not see."""
    shown: str = ""
    """What the user reads in place of a reason that is too terse."""


class Rejection(Exception):
    """Ends the scoring of one text, with the ruling on it."""

    def __init__(self, verdict: Verdict, reason: str, fault: str = "", told: str = "", shown: str = "") -> None:
        super().__init__(reason)
        self.ruling = Ruling(verdict, reason, fault=fault, told=told, shown=shown)


def crash(fault: str, reason: str) -> Rejection:
    return Rejection(Verdict.CRASH, reason, fault)


def decide(checklist: Checklist, old: Scorecard, new: Scorecard) -> Ruling:
    dropped = lost(checklist, old, new)
    if broken := [criterion for criterion in checklist.gates if criterion in dropped]:
        return Ruling(Verdict.CRASH, f"it breaks {_ids(broken)}, which must pass", fault="broke-required")
    if checklist.metric and (closed := [criterion for criterion in checklist.gates if new.fails(criterion)]):
        return Ruling(Verdict.REVERT, f"it still fails {_ids(closed)}, which must pass")
    standing, is_noisy = standing_of(checklist, old, new), old.varies or new.varies
    if any(criterion.id not in new.marks for criterion in checklist.scored) and not (is_noisy and standing != "better"):
        return _loses(dropped) if dropped else Ruling(Verdict.REVERT, "it cannot score higher")
    if standing == "better":
        return Ruling(Verdict.KEEP, higher=True)
    # Noisy readings never tie, since equal cannot be told from slightly worse.
    if standing == "level" and not is_noisy and not dropped and new.size < old.size:
        return Ruling(Verdict.KEEP, "as good, and shorter")
    if dropped:
        return _loses(dropped)
    if is_noisy and new.standing == "undecided" and checklist.metric:
        won = f"it won {sum(checklist.metric.gain(*pair) > 0 for pair in new.pairs)} of {len(new.pairs)} pairs"
        shown = f"{won} of measurements, too few to rule out noise"
        return Ruling(Verdict.REVERT, f"{won} of readings, too few to tell", shown=shown)
    return Ruling(Verdict.REVERT, _why_no_gain(old, new, checklist.metric))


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
    if checklist.metric:
        if not all(best.passes(criterion) for criterion in checklist.gates):
            return False
        if old.value is None or new.value is None:
            return True
        if old.varies or new.varies:
            return new.standing in (None, "better")
    return decide(checklist, old, best).verdict == Verdict.KEEP


def lead_for(candidates: int) -> int:
    """More candidates are more chances to be lucky. One more vote offsets about 19 of them, at 5% errors."""
    return LEAD + (candidates > 1) + (candidates > 16)


def is_enough(metric: Metric, old: Scorecard, new: Scorecard) -> bool:
    gain = _gain(metric, old, new)
    return gain > 0 and reaches(gain, metric.min_delta_in(old.unit))


def _gain(metric: Metric, old: Scorecard, new: Scorecard) -> float:
    return 0.0 if old.value is None or new.value is None else metric.gain(old.value, new.value)


def standing_of(checklist: Checklist, old: Scorecard, new: Scorecard) -> Standing:
    """Noisy readings that were not compared in pairs decide nothing."""
    if not (metric := checklist.metric):
        gain = new.points(checklist) - old.points(checklist)
        if new.is_bound(checklist):
            gain = -len(lost(checklist, old, new))
        return "better" if gain > 0 else "worse" if gain < 0 else "level"
    if old.varies or new.varies or old.value is None or new.value is None:
        return new.standing or "undecided"
    return "better" if is_enough(metric, old, new) else "worse" if metric.gain(old.value, new.value) < 0 else "level"


def _why_no_gain(old: Scorecard, new: Scorecard, metric: Metric | None) -> str:
    least = metric.min_delta_in(old.unit) if metric else 0.0
    if metric and new.standing in (None, "level") and 0 < _gain(metric, old, new) < least:
        return f"it gains less than the `min_delta` of {amount(least, old.unit)}"
    if not (metric and (old.varies or new.varies)):
        return "no gain"
    return {"worse": "no gain", None: "another candidate ranked higher"}.get(new.standing, "no gain beyond the noise")


def _loses(criteria: list[Criterion]) -> Ruling:
    return Ruling(Verdict.REVERT, f"it loses {_ids(criteria)}", shown=f"it no longer passes {_ids(criteria)}")


def _ids(criteria: list[Criterion]) -> str:
    return ", ".join(criterion.id for criterion in criteria)
