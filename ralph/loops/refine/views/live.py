"""The score and the criteria, as rows for the live view."""

from ralph.loops.refine.scoring.scores import figure, score_text
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import State
from ralph.state_file import STATE, load_state
from ralph.store.folder import RunFolder
from ralph.views.live.rows import Board, Row


def board(folder: RunFolder) -> Board:
    settings, state = folder.settings(RefineSettings), load_state(folder.read(STATE), State)
    checklist, metric, start, card = settings.checklist, settings.checklist.metric, state.start, state.card
    if not (start and card):
        return Board(settings.name, [Row("·", criterion.wording) for criterion in checklist.scored])
    failing = [criterion for criterion in checklist.scored if not card.passes(criterion)]
    rows = [
        Row("✗", c.wording, "warn", "required" if c.required else "", current=c is failing[0])
        if c in failing
        else Row("✓", c.wording, "good", "" if start.passes(c) else "gained")
        for c in checklist.scored
    ]
    scores = " → ".join(dict.fromkeys(score_text(checklist, version) for version in (start, card)))
    goal = metric.goal_in(card.unit) if metric else checklist.goal
    parts = [
        f"{metric.name or 'metric'} {scores}" if metric else scores,
        "" if goal is None else f"goal {figure(goal)}",
        f"{len(state.kept)} kept",
        "rewriting" if 0 < settings.plateau <= state.flat else "",
        settings.name,
    ]
    return Board(" · ".join(filter(None, parts)), rows)
