"""What a round keeps in its `round.json`, for reports."""

import msgspec

from ralph.looks import Look
from ralph.loops.drill.interview import Choice
from ralph.loops.drill.replies import Answer, Doubt
from ralph.loops.drill.tree import Citation
from ralph.workspace.repro.experiments import Trial


class AnswerRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """One answer, for the record."""

    angle: str
    answer: Answer | None = None
    dropped: str | None = None
    error: str | None = None
    evidence: tuple[Citation, ...] = ()
    """Those of its quotes that were found."""
    trial: Trial | None = None


class Details(msgspec.Struct):
    """A drill round's `details`."""

    cursor: int | str
    question: str | None = None
    answers: list[AnswerRecord] = []
    picked: int | None = None
    """An index into `answers`."""
    reason: str | None = None
    skeptics: list[Doubt | None] = []
    """`null` for one who could not be heard."""
    person: list[Choice] = []
    """In an interview, what the person decided."""
    looks: list[Look] = []
    """Those that came before the question."""
    challenged: int | str | None = None
    """The claim that the skeptics voted on."""
    skeptics_evidence: list[tuple[Citation, ...]] = []
    """For each skeptic, the quotes that were found."""
