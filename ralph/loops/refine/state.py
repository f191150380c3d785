"""`state.json`, and what each round keeps in its `round.json`."""

import msgspec

from ralph.looks import Look
from ralph.loops.refine.content.items import Item
from ralph.loops.refine.criteria.readings import Reading
from ralph.loops.refine.replies import Need
from ralph.loops.refine.scoring.decision import Verdict
from ralph.loops.refine.scoring.scores import CriterionScore, Scorecard, Standing, median


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """One candidate of a round."""

    slot: int
    verdict: Verdict
    description: str = ""
    reason: str = ""
    """Why it got that verdict."""
    score: str = ""
    delta: str = ""
    card: Scorecard | None = None
    file: str | None = None
    """Its name in the round's folder, unless the reply gave no text."""


class Details(msgspec.Struct, frozen=True, kw_only=True):
    """The `details` of a round."""

    role: str | None = None
    """`revise` or `rewrite`, if a writer was called."""
    edited: bool = False
    """The user had edited the file, and that version was scored first."""
    attempts: tuple[Attempt, ...] = ()
    """The first one speaks for the round."""
    kept: Scorecard | None = None
    """The card of the kept version after the round."""


class Tried(msgspec.Struct, frozen=True):
    """What later writers are told of an attempt."""

    round: int
    verdict: Verdict
    description: str
    reason: str
    detail: str = ""
    """May quote the text, so a rewrite does not get it."""
    score: str = ""
    standing: Standing | None = None


class LastAttempt(msgspec.Struct, frozen=True):
    """The latest candidate that was not kept, since the kept version last changed."""

    round: int
    diff: str
    output: str = ""


class Memory(msgspec.Struct, frozen=True, kw_only=True):
    """What passes from one writer to the next. Every part is bounded."""

    tried: tuple[Tried, ...] = ()
    forgotten: dict[str, int] = {}
    """How many attempts have left `tried`, by verdict."""
    notes: tuple[str, ...] = ()
    looks: tuple[Look, ...] = ()
    output: str = ""
    """The metric's, for the kept version."""
    last: LastAttempt | None = None


class Asked(msgspec.Struct, frozen=True, kw_only=True):
    """Questions for the owner."""

    needs: tuple[Need, ...] = ()
    sources: str = ""
    """The digest of the sources, which did not answer them."""
    rounds: int = 0
    """How many in a row have only asked."""
    blocked: bool = False
    answers: tuple[str, ...] = ()
    """The notes that came while questions were open, each after those."""


class Extent(msgspec.Struct, frozen=True):
    """The length that a candidate may not fall to half of."""

    size: int = 0
    words: int = 0


class Removal(msgspec.Struct, frozen=True):
    """A thing that a kept version took out."""

    item: Item
    round: int


class FinalScores(msgspec.Struct, frozen=True, kw_only=True):
    """What was found out when the run ended."""

    hidden: dict[str, CriterionScore] = {}
    readings: tuple[float, ...] = ()
    """Taken afresh, after every decision."""
    pairs: dict[str, tuple[tuple[float, float], ...]] = {}
    """Of the original and the final version, for each of the metric's commands that is noisy."""
    test: tuple[float, ...] = ()
    edited: bool = False
    """The user's file has changed since it was last scored."""


class State(msgspec.Struct, frozen=True, kw_only=True):
    digest: str = ""
    """Of the version that `card` is about."""
    card: Scorecard | None = None
    start: Scorecard | None = None
    """The original's, hidden criteria included."""
    goal_met: bool = False
    flat: int = 0
    """Rounds in a row without a higher score."""
    kept: tuple[int, ...] = ()
    rewrites: tuple[int, ...] = ()
    """Those of `kept` that were written from scratch."""
    edits: tuple[int, ...] = ()
    """Rounds that began with an edit by the user."""
    rejected: tuple[Tried, ...] = ()
    """In stored runs without `informed`."""
    memory: Memory = Memory()
    asked: Asked = Asked()
    added_sources: tuple[str, ...] = ()
    """By a resume. Relative to where commands run, or else absolute."""
    written: tuple[str, ...] = ()
    """The files of the sources and the context that scoring writes to. They may hold what `validate` found."""
    undecided: dict[str, tuple[tuple[float, float], ...]] = {}
    """The pairs of readings so far, by the digest of a text that may be measured again."""
    start_test: tuple[float, ...] = ()
    """The original's readings of the metric's `test` command."""
    copied: tuple[str, ...] = ()
    """Examples from the metric's output that the kept version holds."""
    seen: dict[str, int] = {}
    """The round in which each text was scored, by digest."""
    losses: dict[str, int] = {}
    """How often candidates lost each criterion."""
    wavering: tuple[str, ...] = ()
    """The criteria on which the judge gave both answers about one text."""
    extent: Extent = Extent()
    user_facts: tuple[str, ...] = ()
    """Facts that came from the user's edits, answers or context."""
    facts_to_check: tuple[str, ...] = ()
    echoes: tuple[str, ...] = ()
    """Criteria whose own wording the writer put into the text."""
    removed: tuple[Removal, ...] = ()
    """What no later version has brought back."""
    cut_by_ties: int = 0
    """In words."""
    first_reading: Reading | None = None
    replaces: str | None = None
    """In a new fork, the digest of the parent run's version, which gives way to the fork's."""
    closing: FinalScores | None = None


def removed_labels(state: State) -> list[str]:
    return [removal.item.label for removal in state.removed]


def in_turns(state: State, split: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The original's and the final version's readings, if the end of the run took them side by side."""
    pairs = state.closing.pairs.get(split, ()) if state.closing else ()
    return tuple(old for old, _ in pairs), tuple(new for _, new in pairs)


def held_out_readings(state: State) -> dict[str, tuple[tuple[float, ...], tuple[float, ...]]]:
    """The original's and the final version's, for `validate` and for `test`."""
    start, card, closing = state.start or Scorecard(), state.card or Scorecard(), state.closing or FinalScores()
    apart = {"validate": (start.validate, card.validate), "test": (state.start_test, closing.test)}
    if not (state.kept or state.edits):
        return {split: (old, old) for split, (old, _) in apart.items()}
    return {split: in_turns(state, split) if split in closing.pairs else apart[split] for split in apart}


def held_out_figures(state: State) -> dict[str, tuple[float | None, float | None]]:
    return {split: (median(old), median(new)) for split, (old, new) in held_out_readings(state).items()}


def start_card(state: State) -> Scorecard | None:
    return state.start and state.start.read_as(in_turns(state, "command")[0] or state.start.readings)


def final_card(state: State) -> Scorecard | None:
    """The kept version's card, with what the end of the run found out."""
    if not (state.card and state.closing):
        return state.card
    readings = in_turns(state, "command")[1] or state.closing.readings or state.card.readings
    return state.card.marked(state.closing.hidden).read_as(readings)
