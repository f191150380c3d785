"""The end of a run: hidden criteria, the metric's last figures, and the log beside the file."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ralph.errors import RalphError, explain
from ralph.loops.refine import log
from ralph.loops.refine.round import sources_of
from ralph.loops.refine.scoring.decision import Rejection
from ralph.loops.refine.scoring.scorer import RoundScorer
from ralph.loops.refine.scoring.scores import Scorecard
from ralph.loops.refine.scoring.selection import KEPT, Scorer, Selector
from ralph.loops.refine.settings import LOG, RefineSettings
from ralph.loops.refine.state import FinalScores, State
from ralph.loops.refine.writing.needs import with_answers
from ralph.protocol import Context, Ending, Halt, Status
from ralph.state_file import STATE, dump_state, load_state
from ralph.workspace.onefile.commands import CommandRunner
from ralph.workspace.onefile.draft import Draft

_Step = Callable[[RefineSettings, Selector, State], State]

_ORIGINAL = "original"
_PAIRS, _SECONDS = 15, 45.0
"""For the headline. Past that time, `repeats` pairs are enough."""


def close(ctx: Context, settings: RefineSettings, commands: CommandRunner, ending: Ending) -> dict[str, bytes]:
    """A run that is out of time, or was stopped, makes no further call, and its summary says what is missing."""
    if not settings.score_only:
        try:  # not an effect: it tells from the file itself what is still to add
            commands.file.append_beside(LOG, partial(log.addition, ctx.read(LOG), settings, ctx.run))
        except (RalphError, OSError) as error:
            ctx.say(f"{LOG} beside the file was not updated, but the run folder has it. {explain(error)}", warning=True)
    state, copy, original = load_state(ctx.read(STATE), State), ctx.read(settings.copy), ctx.read(settings.original)
    if not (state.card and state.start and copy and original):
        return {}
    draft = Draft.of(copy)
    closing = FinalScores(edited=not commands.file.holds(draft))
    if copy == original:
        hidden = {c.id: state.start.marks[c.id] for c in settings.checklist.hidden}
        closing = replace(closing, hidden=hidden, test=state.start_test)
    if ending.status == Status.DONE or settings.score_only:  # confirming the goal has just read it afresh
        closing = replace(closing, readings=state.card.readings)
    start, varies, state = state.start, state.card.varies, replace(state, closing=closing)
    if ending.status not in (Status.FAILED, Status.STOPPED):
        with suppress(Halt, Rejection, RalphError):
            sources = with_answers(sources_of(ctx, settings, state), state.asked)
            scorer = RoundScorer(ctx, settings, commands, sources, state.first_reading)
            scorer.drafts |= {KEPT: draft, _ORIGINAL: Draft.of(original)}
            selector = Selector(settings.checklist, scorer, {KEPT: Scorecard(varies=varies), _ORIGINAL: start})
            steps: list[_Step] = [_read_test, _read_afresh, _score_hidden]
            if settings.sequential and varies and copy != original:
                steps.insert(1, partial(_read_side_by_side, scorer))
            for step in steps:
                with suppress(Rejection):
                    state = step(settings, selector, state)
    return {STATE: dump_state(state)}


def _read_test(settings: RefineSettings, selector: Selector, state: State) -> State:
    if not state.closing or state.closing.test:
        return state
    return replace(state, closing=replace(state.closing, test=selector.test_readings(KEPT)))


def _read_side_by_side(scorer: Scorer, settings: RefineSettings, selector: Selector, state: State) -> State:
    """Figures from the start and the end of a run do not compare, since the machine has changed meanwhile."""
    metric, started = settings.checklist.metric, scorer.seconds
    assert metric and state.closing
    pairs = []
    with suppress(Halt):
        for pair in selector.pairs(_ORIGINAL, KEPT):
            pairs.append(pair)
            if len(pairs) >= (metric.repeats if scorer.seconds - started > _SECONDS else max(_PAIRS, metric.repeats)):
                break
    if len(pairs) < 2:
        return state
    original, readings = zip(*pairs, strict=True)
    return replace(state, closing=replace(state.closing, original=original, readings=readings))


def _read_afresh(settings: RefineSettings, selector: Selector, state: State) -> State:
    metric = settings.checklist.metric
    if not (metric and state.card and state.card.varies and state.closing) or state.closing.readings:
        return state
    selector.read(KEPT, metric.repeats)
    return replace(state, closing=replace(state.closing, readings=selector.cards[KEPT].readings))


def _score_hidden(settings: RefineSettings, selector: Selector, state: State) -> State:
    if not state.closing or state.closing.hidden:
        return state
    hidden, cards = settings.checklist.hidden, selector.cards
    selector.mark(KEPT, hidden)
    selector.settle([_ORIGINAL, KEPT], [c for c in hidden if cards[KEPT].passes(c) != cards[_ORIGINAL].passes(c)])
    return replace(state, start=cards[_ORIGINAL], closing=replace(state.closing, hidden=cards[KEPT].marks))
