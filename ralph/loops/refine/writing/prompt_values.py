"""What a writer is told. Hidden criteria and held-out figures never get here."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ralph.loops.refine.content.items import Item
from ralph.loops.refine.content.losses import Losses
from ralph.loops.refine.criteria.checks import count_words
from ralph.loops.refine.markdown import Scope
from ralph.loops.refine.scoring.decision import Verdict
from ralph.loops.refine.scoring.scores import Scorecard, score_text
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import Memory, State, Tried
from ralph.loops.refine.writing.sentences import sentence_task
from ralph.system.text import clip
from ralph.workspace.onefile.draft import Draft

APPROACHES = ("smallest", "restructure", "remove", "concrete", "contrary", "combine", "bold", "overlooked")
"""The template says what each one means."""

MOST_REJECTED = 10
_LIST_CHARACTERS, _ITEM_CHARACTERS = 24_000, 2_000
_MOST_VARIABLES = 100
_QUOTED_WORDS = 4


def writer_values(
    role: str, settings: RefineSettings, state: State, draft: Draft, scope: Scope, sources: Mapping[str, str], slot: int
) -> dict[str, Any]:
    """A rewrite gets none of the current prose, nor any reason or output that could quote it."""
    checklist, card, sees_text = settings.checklist, state.card or Scorecard(), role == "revise"
    waiting = {need.criterion for need in state.asked.needs}
    failing = [criterion for criterion in checklist.scored if card.fails(criterion) and criterion.id not in waiting]
    tried = [_attempt(attempt, sees_text) for attempt in (*state.rejected, *state.memory.tried)]
    rejected = [attempt for attempt in tried if attempt["verdict"] != Verdict.KEEP]
    several = settings.candidates > 1
    values = {
        "name": settings.name,
        "section": scope.heading.strip(),
        "words": count_words(scope.body),
        "score": score_text(checklist, card) if state.card else "",
        "unit": card.unit,
        "goal": checklist.goal,
        "metric": checklist.metric,
        "criteria": [
            {
                "id": criterion.id,
                "wording": criterion.wording,
                "required": criterion in checklist.gates,
                "passes": card.passes(criterion),
                "fails": card.fails(criterion),
                "waits": criterion.id in waiting,
                "why": card.marks[criterion.id].reason if sees_text and card.fails(criterion) else "",
            }
            for criterion in checklist.scored
        ],
        "rejected": rejected[-max(MOST_REJECTED, settings.candidates) :],
        "informed": settings.informed,
        "tried": tried,
        **_remembered(state.memory, None if sees_text else draft.text),
        "needs": state.asked.needs,
        "file_map": "",
        "sources": sources,
        "tag": draft.digest[:8],
        "no_new_facts": settings.no_new_facts,
        "slot": slot,
        "candidates": settings.candidates,
        "focus": failing[(slot - 1) % len(failing)].id if several and failing else "",
        "approach": APPROACHES[(slot - 1) // max(len(failing), 1) % len(APPROACHES)] if several else "",
    }
    if not sees_text:
        return values
    turn = len(tried) + sum(state.memory.forgotten.values()) + slot - 1
    task = partial(sentence_task, settings.name, scope.body, failing, turn)
    return values | {"text": scope.body, "before": scope.before, "after": scope.after, "sentence_task": task}


def _attempt(attempt: Tried, sees_text: bool) -> dict[str, Any]:
    return {
        "round": attempt.round,
        "verdict": attempt.verdict.value,
        "description": attempt.description,
        "reason": f"{attempt.reason}: {attempt.detail}" if sees_text and attempt.detail else attempt.reason,
        "score": attempt.score,
        "standing": attempt.standing or "",
    }


def _remembered(memory: Memory, unseen: str | None) -> dict[str, Any]:
    """With nothing that quotes the text `unseen`."""
    if unseen is None:
        return {"forgotten": memory.forgotten, "notes": memory.notes, "output": memory.output, "last": memory.last}
    notes = _without_quotes("\n".join(memory.notes), unseen).splitlines()
    return {
        "forgotten": memory.forgotten,
        "notes": notes,
        "output": _without_quotes(memory.output, unseen),
        "last": None,
    }


def _without_quotes(said: str, text: str) -> str:
    """Without the lines that are the text's, or have a few words in a row from it."""
    words, lines = " ".join(["", *re.findall(r"\w+", text), ""]), {line.strip() for line in text.split("\n")}

    def quotes(line: str) -> bool:
        own = re.findall(r"\w+", line)
        runs = (own[at : at + _QUOTED_WORDS] for at in range(len(own) - _QUOTED_WORDS + 1))
        return line.strip() in lines or any(f" {' '.join(run)} " in words for run in runs)

    return "\n".join(line for line in said.split("\n") if not quotes(line))


def loss_values(role: str, settings: RefineSettings, losses: Losses) -> dict[str, Any]:
    """What must not be lost. Only a rewrite gets the whole list, since any other writer sees the text."""
    if not settings.harm_guards:
        return {"bounds": None, "stock": [], "stock_left_out": 0}
    to_keep = losses.to_keep if role == "rewrite" else []
    shown = _bounded(to_keep)
    bounds = {
        "variables": [item.text for item in losses.variables_to_keep[:_MOST_VARIABLES]],
        "tie_words": losses.tie_allowance,
        "may_shrink": settings.allow_shrink,
        "least_words": losses.least_words,
        "must_cut": losses.forced_cut > 0,
    }
    stock = [{"kind": item.kind, "text": _shown(item)} for item in shown]
    return {"bounds": bounds, "stock": stock, "stock_left_out": len(to_keep) - len(shown)}


def _bounded(items: Sequence[Item]) -> list[Item]:
    """In the text's order. Where they do not all fit, the kinds take turns, so that none is crowded out."""
    seen: Counter[str] = Counter()
    turns = []
    for place, item in enumerate(items):
        seen[item.kind] += 1
        turns.append((seen[item.kind], place))
    room, chosen = _LIST_CHARACTERS, []
    for _, place in sorted(turns):
        if (room := room - len(_shown(items[place])) - len(items[place].kind) - 5) < 0:
            break
        chosen.append(place)
    return [items[place] for place in sorted(chosen)]


def _shown(item: Item) -> str:
    return clip(item.signature or item.text, _ITEM_CHARACTERS)
