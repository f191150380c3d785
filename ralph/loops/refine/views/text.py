"""A refine's result as text, and typed readers of its run folder."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ralph.loops.refine.api import goal_text
from ralph.loops.refine.criteria.model import Criterion
from ralph.loops.refine.loop import final_card
from ralph.loops.refine.scoring import scores
from ralph.loops.refine.scoring.decision import meets_goal
from ralph.loops.refine.scoring.scores import Scorecard
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import State
from ralph.loops.state_file import STATE, load_state
from ralph.store.folder import RunFolder
from ralph.store.records import Outcome
from ralph.system.text import count, one_line
from ralph.views.round import diff
from ralph.views.text import command_for, table
from ralph.workspace.onefile.draft import Draft

SUBJECT = "FILE"
_MOST_DIFF_LINES = 120


@dataclass(frozen=True)
class Standing:
    """Where a run stands, live or ended."""

    settings: RefineSettings
    state: State
    start: Scorecard | None
    now: Scorecard | None
    """With hidden criteria and fresh readings, once the run has ended."""


def read_standing(folder: RunFolder) -> Standing:
    state = load_state(folder.read(STATE), State)
    return Standing(folder.settings(RefineSettings), state, state.start, final_card(state))


def text_diff(before: bytes | None, after: bytes | None, name: str) -> str:
    """The difference between two stored versions, whatever their encoding."""
    old, new = (Draft.of(data or b"").text.encode() for data in (before, after))
    return diff(old, new, name)


def measure_text(standing: Standing, card: Scorecard) -> str:
    """A score, with the spread of a metric that varies."""
    score = scores.score_text(standing.settings.checklist, card)
    if len(set(card.readings)) < 2:
        return score
    return f"{score} ± {statistics.stdev(card.readings):.2g} (median ± SD of {len(card.readings)})"


def cautions(standing: Standing) -> list[str]:
    """What needs a person's eye, a sentence each."""
    state, checklist, start, now = standing.state, standing.settings.checklist, standing.start, standing.now
    if not (start and now):
        return []
    found = []
    if state.facts_to_check:
        listed = ", ".join(one_line(fact, 120) for fact in state.facts_to_check[:40])
        more = f" and {len(state.facts_to_check) - 40} more" if len(state.facts_to_check) > 40 else ""
        found.append(f"Facts to check, in neither the original nor the sources: {listed}{more}")
    if state.rewrites:
        found.append(f"Review the whole text: round {state.rewrites[-1]} kept a rewrite from scratch.")
    if state.echoes:
        found.append(f"Possible gaming: the text now repeats the wording of the criteria {', '.join(state.echoes)}.")
    if dropped := [c.id for c in checklist.hidden if start.passes(c) and now.fails(c)]:
        found.append(f"Possible gaming: the original passed the hidden {', '.join(dropped)}, and this text does not.")
    if state.wavering:
        found.append(f"The judge wavered on {', '.join(state.wavering)}. A sharper question would help.")
    if standing.settings.may_self_judge:
        found.append("With --allow-self-judge, the writer's model may have judged its own work.")
    if closing := state.closing:
        if checklist.hidden and not closing.hidden:
            found.append("The run ended before the hidden criteria could be scored again.")
        if now.varies and not closing.readings:
            found.append("The run ended before the final figure could be measured afresh.")
        if closing.edited:
            found.append(f"{standing.settings.name} has been edited since it was last scored.")
    return found


def result_text(folder: RunFolder) -> str:
    standing = read_standing(folder)
    settings, state, start, now = standing.settings, standing.state, standing.start, standing.now
    if not (start and now):
        return ""
    kept = f"kept {count(len(state.kept), 'change')}" if state.kept else "nothing kept"
    change = f"{measure_text(standing, start)} → {measure_text(standing, now)}"
    parts = [f"{one_line(folder.info.title)}: {change}; goal {goal_text(settings.checklist)}; {kept}"]
    if rows := [(_mark(start, c), _mark(now, c), _label(c)) for c in settings.checklist.criteria]:
        parts.append(table(("Before", "After", "Criterion"), rows))
    if lines := text_diff(folder.read(settings.original), folder.read(settings.copy), settings.name).splitlines():
        rest = len(lines) - _MOST_DIFF_LINES
        shown = [line if len(line) <= 1000 else line[:999] + "…" for line in lines[:_MOST_DIFF_LINES]]
        parts.append("\n".join(shown + [f"[{count(rest, 'more line')}: see `ralph report`]"] * (rest > 0)))
    notes = cautions(standing)
    if state.kept:
        also = " (this also undoes your own edits during the run)" if state.edits else ""
        notes.append(f"To undo: {command_for('revert', folder.path)} --to 0{also}")
    return "\n\n".join(filter(None, (*parts, "\n".join(notes))))


def score_text(folder: RunFolder, outcome: Outcome) -> str:
    """What `--score-only` prints."""
    standing, title = read_standing(folder), one_line(folder.info.title)
    checklist, card = standing.settings.checklist, standing.now
    if card is None:
        return f"{title}: {outcome.status}: {outcome.reason}"
    lines = []
    for criterion in checklist.criteria:
        lines.append(f"{_mark(card, criterion):<4}  {_label(criterion)}")
        reason = card.marks[criterion.id].reason if card.fails(criterion) else ""
        lines += [f"      {line}" for line in reason.splitlines()]
    verdict = "meets" if meets_goal(checklist, card) else "does not meet"
    goal = f"; it {verdict} the goal of {goal_text(checklist)}" if goal_text(checklist) != "none" else ""
    return "\n".join([*lines, f"{title}: {measure_text(standing, card)}{goal}"])


def batch_row(subject: str, result: Mapping[str, Any]) -> tuple[str, str, list[str]]:
    """An item's subject and result for the batch's table, and remarks to go below it."""
    if result.get("score") is None:
        return subject, "", []
    change = " → ".join(f"{score:g}" for score in (result.get("start_score"), result["score"]) if score is not None)
    out_of = f" of {result['max_score']:g}" if result.get("max_score") else ""
    facts = ", ".join(result.get("facts_to_check", ()))
    return subject, change + out_of, [f"facts to check: {facts}"] if facts else []


def _mark(card: Scorecard, criterion: Criterion) -> str:
    return "pass" if card.passes(criterion) else "FAIL" if card.fails(criterion) else "?"


def _label(criterion: Criterion) -> str:
    tag = " [hidden]" if criterion.hidden else " [required]" if criterion.required else ""
    return f"{one_line(criterion.wording, 100)}{tag}"
