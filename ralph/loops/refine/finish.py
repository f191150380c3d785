"""The end of a run: hidden criteria, the metric's last figures, and the log beside the file."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from ralph.errors import RalphError, explain
from ralph.loops.refine import log
from ralph.loops.refine.criteria.model import Split
from ralph.loops.refine.round import sources_of
from ralph.loops.refine.scoring.decision import Rejection
from ralph.loops.refine.scoring.measuring import KEPT, Scorer, read, read_alternately, read_test
from ralph.loops.refine.scoring.scorer import RoundScorer
from ralph.loops.refine.scoring.scores import Scorecard
from ralph.loops.refine.scoring.selection import Selector
from ralph.loops.refine.settings import LOG, RefineSettings
from ralph.loops.refine.state import FinalScores, State
from ralph.loops.refine.writing.needs import sources_with_answers
from ralph.protocol import Context, Ending, Halt, Status
from ralph.state_file import STATE, dump_state, load_state
from ralph.workspace.onefile.commands import CommandRunner
from ralph.workspace.onefile.draft import Draft

_ORIGINAL = "original"
_PAIRS: dict[Split, int] = {"command": 15, "validate": 6, "test": 6}
_SECONDS = 45.0
"""Past that time, `repeats` pairs are enough."""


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
    last = _LastSteps(settings, replace(state, closing=closing), changed=copy != original)
    if ending.status not in (Status.FAILED, Status.STOPPED):
        with suppress(Halt, Rejection, RalphError):
            sources = sources_with_answers(sources_of(ctx, settings, state), state.asked)
            scorer = RoundScorer(ctx, settings, commands, sources, state.first_reading)
            scorer.drafts |= {KEPT: draft, _ORIGINAL: Draft.of(original)}
            last.take(scorer)
    return {STATE: dump_state(last.state)}


class _LastSteps:
    """`state` has what each step found, also if a later one is cut off."""

    def __init__(self, settings: RefineSettings, state: State, *, changed: bool) -> None:
        assert state.start and state.card and state.closing
        self.state, self._checklist = state, settings.checklist
        self._start, self._card, self._closing = state.start, state.card, state.closing
        noisy: dict[Split, bool] = {
            "test": len(set(state.start_test)) > 1,
            "command": state.card.varies,
            "validate": len(set(state.card.validate)) > 1,
        }
        self._compared = [split for split in noisy if noisy[split] and changed and settings.sequential]

    def take(self, scorer: Scorer) -> None:
        in_pairs = [partial(self._read_pairs, split=split) for split in self._compared]
        steps: list[Callable[[Scorer], None]] = [self._read_test, *in_pairs, self._read_afresh, self._score_hidden]
        for step in steps:
            with suppress(Rejection):
                step(scorer)

    def _read_test(self, scorer: Scorer) -> None:
        if not self._closing.test and "test" not in self._compared:
            self._found(test=read_test(scorer, self._checklist.metric, KEPT, varies=self._card.varies))

    def _read_pairs(self, scorer: Scorer, split: Split) -> None:
        """Figures from the start and the end of a run do not compare, since the machine has changed meanwhile."""
        assert self._checklist.metric
        least, started = self._checklist.metric.repeats, scorer.seconds
        pairs: list[tuple[float, float]] = []
        for pair in read_alternately(scorer, _ORIGINAL, KEPT, split):
            pairs.append(pair)
            if len(pairs) > 1:
                self._found(pairs={**self._closing.pairs, split: tuple(pairs)})
            if len(pairs) >= least and (len(pairs) >= _PAIRS[split] or scorer.seconds - started > _SECONDS):
                return

    def _read_afresh(self, scorer: Scorer) -> None:
        metric = self._checklist.metric
        if metric and self._card.varies and not (self._closing.readings or "command" in self._closing.pairs):
            self._found(readings=read(scorer, KEPT, metric.repeats))

    def _score_hidden(self, scorer: Scorer) -> None:
        if self._closing.hidden:
            return
        selector = Selector(self._checklist, scorer, {KEPT: Scorecard(), _ORIGINAL: self._start})
        hidden, cards = self._checklist.hidden, selector.cards
        selector.mark(KEPT, hidden)
        selector.settle([_ORIGINAL, KEPT], [c for c in hidden if cards[KEPT].passes(c) != cards[_ORIGINAL].passes(c)])
        self.state = replace(self.state, start=cards[_ORIGINAL])
        self._found(hidden=cards[KEPT].marks)

    def _found(self, **changes: Any) -> None:
        self._closing = replace(self._closing, **changes)
        self.state = replace(self.state, closing=self._closing)
