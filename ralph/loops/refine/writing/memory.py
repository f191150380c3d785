"""What a round leaves for later writers: its attempts, their notes and looks, and the metric's output. Pure rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ralph.loops.refine.criteria.model import Checklist
from ralph.loops.refine.scoring.decision import Ruling, Verdict, lost, standing_of
from ralph.loops.refine.scoring.scores import Scorecard, with_delta
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import Attempt, LastAttempt, Memory, State, Tried
from ralph.loops.refine.writing.candidates import Candidate
from ralph.loops.refine.writing.prompt_values import MOST_REJECTED
from ralph.system.diffs import hunks, marked_lines
from ralph.system.text import clip, one_line
from ralph.workspace.onefile.draft import Draft

_MOST_TRIED, _MOST_KEPT, _WITH_DETAIL = 40, 20, 10
_LONGEST_NOTE, _ALL_NOTES = 1500, 5000
_MOST_LOOKS = 10
_LONGEST_DIFF = 4000


@dataclass(frozen=True)
class Scored:
    """A candidate, with how it fared."""

    candidate: Candidate
    ruling: Ruling
    attempt: Attempt
    card: Scorecard | None
    output: str


def remembered(
    state: State, settings: RefineSettings, number: int, base: Draft, old: Scorecard, results: Sequence[Scored]
) -> State:
    """The first of the `results` speaks for the round. `base` and `old` are the version that they had to beat."""
    by_slot = sorted(results, key=lambda result: result.candidate.slot)
    tried = [_tried(settings.checklist, number, old, result) for result in by_slot]
    if not settings.informed:
        rejected = (*state.rejected, *(one for one in tried if one.verdict != Verdict.KEEP))
        return replace(state, rejected=rejected[-max(MOST_REJECTED, settings.candidates) :])
    memory = _with_notes(_with_attempts(state.memory, tried), number, [result.candidate.notes for result in by_slot])
    lead = results[0]
    looks = dict.fromkeys(one.look for one in lead.candidate.seen if one.passages)
    memory = replace(memory, looks=tuple(looks)[-_MOST_LOOKS:])
    if lead.ruling.verdict == Verdict.KEEP:
        memory = replace(memory, output=lead.output, last=None)
    elif (draft := lead.candidate.draft) and draft.text != base.text:
        memory = replace(memory, last=LastAttempt(number, _diff(base.text, draft.text), lead.output))
    return replace(state, memory=memory)


def _tried(checklist: Checklist, number: int, old: Scorecard, result: Scored) -> Tried:
    ruling, card, attempt = result.ruling, result.card, result.attempt
    reason, _, detail = (ruling.told or ruling.reason).partition(": ")
    if card and not detail and ruling.verdict != Verdict.KEEP:
        unmended = [c for c in checklist.scored if c.id in result.candidate.mends and card.fails(c)]
        detail = "; ".join(card.marks[criterion.id].reason for criterion in (*lost(checklist, old, card), *unmended))
    score = with_delta(attempt.score, attempt.delta)
    standing = (
        standing_of(checklist, old, card) if card and attempt.score and ruling.verdict == Verdict.REVERT else None
    )
    detail = one_line(clip(detail, 600))
    return Tried(number, ruling.verdict, attempt.description, reason[:200], detail, score, standing)


def _with_attempts(memory: Memory, attempts: Sequence[Tried]) -> Memory:
    """The oldest give way, kept ones last."""
    tried, forgotten = [*memory.tried, *attempts], Counter(memory.forgotten)
    while len(tried) > max(_MOST_TRIED, _MOST_KEPT + len(attempts)):
        many_kept = sum(one.verdict == Verdict.KEEP for one in tried) > _MOST_KEPT
        oldest = next(at for at, one in enumerate(tried) if (one.verdict == Verdict.KEEP) == many_kept)
        forgotten[tried.pop(oldest).verdict.value] += 1
    old = len(tried) - max(_WITH_DETAIL, len(attempts))
    brief = (replace(one, detail="") if at < old else one for at, one in enumerate(tried))
    return replace(memory, tried=tuple(brief), forgotten=dict(forgotten))


def _with_notes(memory: Memory, number: int, notes: Iterable[str]) -> Memory:
    """The oldest give way. One that is left again counts as new."""
    kept = list(memory.notes)
    for note in (one_line(note, _LONGEST_NOTE) for note in notes if note):
        kept = [*(old for old in kept if old.partition(": ")[2] != note), f"Round {number}: {note}"]
    while sum(map(len, kept)) > _ALL_NOTES:
        del kept[0]
    return replace(memory, notes=tuple(kept))


def _diff(before: str, after: str) -> str:
    old, new, lines = before.split("\n"), after.split("\n"), []
    for hunk in hunks(old, new, 1):
        lines += ["@@", *marked_lines(hunk, old, new)]
    return clip("\n".join(lines), _LONGEST_DIFF)
