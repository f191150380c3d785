"""One round: the agent reads the project and drafts a plan, and the rules accept it or send it back."""

import os
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from ralph.looks import Looking
from ralph.loops.plan.draft import MOST_TASKS, Draft, faults_of
from ralph.loops.plan.markdown import PLAN, misreadings, render
from ralph.loops.plan.overview import Overview, overview_of
from ralph.loops.plan.settings import PlanSettings
from ralph.loops.plan.state import State
from ralph.protocol import ERROR, Ask, Context, Failure, Round
from ralph.search.context_files import ContextFiles
from ralph.state_file import STATE, dump_state, load_state
from ralph.system.text import count, one_line

_TURNS = 8
_KEPT_LOOKS = 6
_MOST_FAULTS = 20


def play(ctx: Context, settings: PlanSettings, files: ContextFiles, cwd: Path) -> Round:
    state = load_state(ctx.read(STATE), State)
    overview = ctx.effect("overview", Overview, lambda: overview_of(files.index(ctx), settings.idea))
    turns = _TURNS if overview.file_map else 0
    looking = Looking(list(overview.matches), partial(files.show, ctx), turns, state.looks or overview.first_looks)
    draft = ctx.ask(Ask("plan", Draft, values(settings, overview, state), looking=looking))
    if isinstance(draft, Failure):
        return Round(ERROR, draft.message)

    named = sorted({path for task in draft.tasks for path in task.paths})
    new = ctx.effect("new-files", list[str], lambda: [p for p in named if not os.path.lexists(cwd / p)], repr(named))
    faults = faults_of(draft, new, has_tests=overview.has_tests) or list(misreadings(draft, new, settings.reader))
    if faults:
        looks = [one.look for one in looking.seen[len(overview.matches) :] if one.passages]
        state = State(draft=draft, faults=faults[:_MOST_FAULTS], looks=list(dict.fromkeys(looks))[-_KEPT_LOOKS:])
        return Round("FAIL", faults[0], {STATE: dump_state(state)}, score=count(len(faults), "fault"))
    written: dict[str, str | bytes] = {STATE: dump_state(State(draft=draft)), PLAN: render(draft, new)}
    return Round("PASS", one_line(draft.title), written, score=count(len(draft.tasks), "task"))


def values(settings: PlanSettings, overview: Overview, state: State) -> dict[str, Any]:
    return {
        "idea": settings.idea,
        "file_map": overview.file_map,
        "guides": overview.guides,
        "programs": overview.programs,
        "most_tasks": MOST_TASKS,
        "draft": msgspec.json.encode(state.draft).decode() if state.draft else "",
        "faults": state.faults,
        "tag": sha256(msgspec.json.encode([settings.idea, overview.guides])).hexdigest()[:8],
    }
