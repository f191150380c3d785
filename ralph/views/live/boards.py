"""What each loop has made so far, as rows for the live view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ralph.errors import RalphError
from ralph.store.folder import RunFolder
from ralph.system.text import count
from ralph.views.text import Tone


@dataclass(frozen=True)
class Row:
    mark: str
    text: str
    tone: Tone = "plain"
    tag: str = ""
    """A word or two at the right edge."""
    indent: str = ""
    current: bool = False
    """The work is here, so this row stays in sight."""


@dataclass(frozen=True)
class Board:
    headline: str = ""
    rows: Sequence[Row] = ()


def read_board(folder: RunFolder) -> Board | None:
    """None while the state cannot be read, as in the middle of a hand edit."""
    try:
        return _BOARDS.get(folder.info.loop, lambda _: Board())(folder)
    except (RalphError, OSError):
        return None


def _drill(folder: RunFolder) -> Board:
    from ralph.loops.drill.tree_file import TREE, load_tree
    from ralph.views.lanes import FORK, LAST_FORK, lay_out

    tree = load_tree(folder.read(TREE))
    cursor, rows = tree.cursor(), []
    for place in lay_out(tree):
        node = place.node
        indent = "".join(lane + ("─" if lane in (FORK, LAST_FORK) else " ") for lane in place.lanes)
        if node.state == "bedrock":
            vote = f" {node.vote.upheld}/{node.vote.skeptics}" if node.vote else ""
            rows.append(Row("◆", node.claim, "good", f"{node.category or 'bedrock'}{vote} · {node.basis}", indent))
        elif place.leaf:
            rows.append(Row("○", node.claim, "step", f"open · {node.basis}", indent, node is cursor))
        else:
            rows.append(Row("●", node.claim, "plain", node.basis, indent))
    depth = max(tree.depths.values())
    return Board(f"depth {depth} · {count(len(tree.bedrocks()), 'bedrock')} · {len(tree.open_leaves())} open", rows)


def _refine(folder: RunFolder) -> Board:
    from ralph.loops.refine.cards import figure, score_text
    from ralph.loops.refine.settings import STATE, RefineSettings
    from ralph.loops.refine.state import load_state

    settings, state = folder.settings(RefineSettings), load_state(folder.read(STATE))
    checklist, metric, start, card = settings.checklist, settings.checklist.metric, state.start, state.card
    if not (start and card):
        return Board(settings.name, [Row("·", criterion.wording) for criterion in checklist.scored])
    failing = [criterion for criterion in checklist.scored if not card.passes(criterion)]
    rows = [
        Row("✗", c.wording, "warn", "required" * c.required, current=c is failing[0])
        if c in failing
        else Row("✓", c.wording, "good", "" if start.passes(c) else "gained")
        for c in checklist.scored
    ]
    scores = " → ".join(dict.fromkeys(score_text(checklist, version) for version in (start, card)))
    goal = metric.goal if metric else checklist.goal
    parts = [
        f"{metric.name or 'metric'} {scores}" if metric else scores,
        "" if goal is None else f"goal {figure(goal)}",
        f"{len(state.kept)} kept",
        "rewriting" if 0 < settings.plateau <= state.flat else "",
        settings.name,
    ]
    return Board(" · ".join(filter(None, parts)), rows)


def _run(folder: RunFolder) -> Board:
    from ralph.loops.run import backlog
    from ralph.loops.run.verification import outcome_of
    from ralph.views.run import details_of, standing, state_of

    state = state_of(folder)
    current, tally = backlog.choose(state.tasks), backlog.counts(state.tasks)
    rows = []
    for index, entry in enumerate(state.tasks):
        word = "now" if index == current else standing(entry)
        mark, tone = _TASK_MARKS.get(word, ("○", "plain"))
        tag = (
            f"failed {entry.failures}×"
            if word == "now" and entry.failures
            else ""
            if word in ("open", "done")
            else word
        )
        rows.append(Row(mark, entry.task.name, tone, tag, current=index == current))
    checks = [
        Row("✓", f"$ {check.command}", "good", "passed")
        if check.ok
        else Row("✗", f"$ {check.command}", "bad", outcome_of(check), "  " if state.tasks else "")
        for check in details_of(folder, state.round).checks
        if not (check.ok and state.tasks)
    ]
    under_current = len(rows) if current is None else current + 1
    rows[under_current:under_current] = checks
    done = f"{tally['done']} of {count(sum(tally.values()), 'task')} done · " if state.tasks else ""
    return Board(done + state.branch, rows)


_TASK_MARKS: dict[str, tuple[str, Tone]] = {"done": ("✓", "good"), "now": ("●", "step"), "parked": ("‖", "warn")}
_BOARDS: dict[str, Callable[[RunFolder], Board]] = {"drill": _drill, "refine": _refine, "run": _run}
