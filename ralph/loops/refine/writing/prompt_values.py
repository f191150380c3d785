"""What a writer is told. Hidden criteria never get here."""

from collections.abc import Mapping
from typing import Any

from ralph.loops.refine.criteria.checks import count_words
from ralph.loops.refine.markdown import Scope
from ralph.loops.refine.scoring.scores import Scorecard, score_text
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import State
from ralph.workspace.onefile.draft import Draft

APPROACHES = ("smallest", "restructure", "remove", "concrete", "contrary", "combine", "bold", "overlooked")
"""The template says what each one means."""


def writer_values(
    role: str, settings: RefineSettings, state: State, draft: Draft, scope: Scope, sources: Mapping[str, str], slot: int
) -> dict[str, Any]:
    """A rewrite gets none of the current text, nor any reason or output that could quote it."""
    checklist, card, sighted = settings.checklist, state.card or Scorecard(), role == "revise"
    failing = [criterion for criterion in checklist.scored if card.fails(criterion)]
    several = settings.candidates > 1
    values = {
        "name": settings.name,
        "section": scope.heading.strip(),
        "words": count_words(scope.body),
        "score": score_text(checklist, card) if state.card else "",
        "goal": checklist.goal,
        "metric": checklist.metric,
        "criteria": [
            {
                "id": criterion.id,
                "wording": criterion.wording,
                "required": criterion in checklist.gates,
                "passes": card.passes(criterion),
                "fails": card.fails(criterion),
                "why": card.marks[criterion.id].reason if sighted and card.fails(criterion) else "",
            }
            for criterion in checklist.scored
        ],
        "rejected": [
            {
                "round": attempt.round,
                "verdict": attempt.verdict.value,
                "description": attempt.description,
                "reason": f"{attempt.reason}: {attempt.detail}" if sighted and attempt.detail else attempt.reason,
            }
            for attempt in state.rejected
        ],
        "sources": sources,
        "tag": draft.digest[:8],
        "no_new_facts": settings.no_new_facts,
        "slot": slot,
        "candidates": settings.candidates,
        "focus": failing[(slot - 1) % len(failing)].id if several and failing else "",
        "approach": APPROACHES[(slot - 1) // max(len(failing), 1) % len(APPROACHES)] if several else "",
    }
    return values | {"text": scope.body, "before": scope.before, "after": scope.after} if sighted else values
