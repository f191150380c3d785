"""Asking the writers, and turning each reply into a candidate that is fit to be scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from ralph.looks import Seen
from ralph.loops.refine.content.losses import Losses
from ralph.loops.refine.markdown import find_scope
from ralph.loops.refine.replies import (
    EarlierRevision,
    EarlierRewrite,
    Need,
    Revision,
    Rewrite,
    needs_in,
    offered,
    texts_in,
)
from ralph.loops.refine.scoring.decision import Rejection, Ruling, Verdict, crash
from ralph.loops.refine.scoring.scores import Scorecard
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import State
from ralph.loops.refine.writing import guards, needs, new_facts
from ralph.loops.refine.writing.edits import new_text
from ralph.loops.refine.writing.looking import Project
from ralph.loops.refine.writing.prompt_values import loss_values, writer_values
from ralph.protocol import Ask, Context, Failure
from ralph.system.text import MB, one_line
from ralph.workspace.onefile.draft import LARGEST, Draft

SHRUNK = crash("shrunk", "it is under half the original's length, which nothing asks for (see --allow-shrink)").ruling
_REPLIES: dict[tuple[str, bool], Any] = {
    ("revise", True): offered(Revision, "description"),
    ("rewrite", True): offered(Rewrite, "description", "text"),
    ("revise", False): EarlierRevision,
    ("rewrite", False): EarlierRewrite,
}


@dataclass
class Candidate:
    slot: int
    description: str = ""
    draft: Draft | None = None
    file: str | None = None
    ruling: Ruling | None = None
    """Set already if it is not to be scored."""
    shrunk: bool = False
    is_duplicate: bool = False
    """An earlier slot has the same text, and speaks for both."""
    mends: list[str] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    notes: str = ""
    seen: list[Seen] = field(default_factory=list)

    @property
    def tag(self) -> str:
        return f"candidate{self.slot}"


class Writers:
    def __init__(
        self, ctx: Context, settings: RefineSettings, state: State, base: Draft, sources: Mapping[str, str]
    ) -> None:
        original = ctx.read(settings.original)
        self.original = Draft.of(original) if original else base
        self._ctx, self._settings, self._state, self.base, self._sources = ctx, settings, state, base, sources
        self._scope = find_scope(base.text, settings.section, settings.file)
        self.losses = Losses(settings, state, self._scope, self.original.text)
        self._slots: dict[str, int] = {}

    def propose(self, role: str, project: Project) -> list[Candidate]:
        candidates = [Candidate(slot) for slot in range(1, self._settings.candidates + 1)]
        file_map = project.file_map(self._ctx, self._state.written)
        replies = self._ctx.parallel([partial(self._ask, role, one, project, file_map) for one in candidates])
        for candidate, reply in zip(candidates, replies, strict=True):
            try:
                self._inspect(candidate, self._build(candidate, self._record_reply(candidate, reply)), role)
            except Rejection as rejection:
                candidate.ruling = rejection.ruling
        return candidates

    def new_facts(self, text: str, seen: Sequence[Seen] = ()) -> list[str]:
        """Those that come from neither the user, the sources, the criteria nor what was `seen`."""
        checks = [check for criterion in self._settings.checklist.scored for check in criterion.checks]
        asked = [value for check in checks if check.kind == "contains" for value in check.values]
        known = [self.original.text, *self._sources.values(), *(p.text for one in seen for p in one.passages)]
        return new_facts.new_facts(text, [*known, *self._state.user_facts, *asked])

    def _ask(self, role: str, candidate: Candidate, project: Project, file_map: str) -> Revision | Failure:
        settings, state = self._settings, self._state
        sources = needs.sources_with_answers(self._sources, state.asked)
        values = writer_values(role, settings, state, self.base, self._scope, sources, candidate.slot)
        values |= loss_values(role, settings, self.losses) | {"file_map": file_map}
        looking = project.looking(self._ctx, state.memory.looks)
        unasked = ["all"] if not settings.informed else ["mends"] if settings.checklist.metric else []
        ask = Ask(role, _REPLIES[role, settings.informed], values, candidate.slot, unasked=unasked, looking=looking)
        reply = self._ctx.ask(ask)
        candidate.seen = looking.seen if looking else []
        return reply if isinstance(reply, Failure) else Revision(**msgspec.structs.asdict(reply))

    def _record_reply(self, candidate: Candidate, reply: Revision | Failure) -> Revision:
        """Records all that it says besides the change. Raises `Rejection` if it has none."""
        if isinstance(reply, Failure):
            if reply.kind in ("invalid", "cut-off"):
                fault = "invalid-reply" if reply.kind == "invalid" else "cut-off"
                raise crash(fault, f"the reply could not be used: {reply.message}")
            raise Rejection(Verdict.ERROR, f"the writer gave no answer: {reply.message}")
        checklist, card = self._settings.checklist, self._state.card or Scorecard()
        failing = [criterion for criterion in checklist.scored if card.fails(criterion)]
        candidate.description = one_line(" ".join(texts_in(reply.description)), 200)
        candidate.notes = " ".join(texts_in(reply.notes))
        candidate.mends = [] if checklist.metric else [c.id for c in needs.named_in(texts_in(reply.mends), failing)]
        candidate.needs = [needs.attributed(need, checklist.scored) for need in needs_in(reply.needs)]
        if reply.only_asks:
            raise self._asking(candidate)
        return reply

    def _asking(self, candidate: Candidate) -> Rejection:
        return Rejection(Verdict.NEEDS, f"it asks: {' '.join(need.question for need in candidate.needs)}")

    def _build(self, candidate: Candidate, reply: Revision) -> Draft:
        try:
            draft = self.base.with_text(
                new_text(self._scope, reply, self._settings.section, loosely=self._settings.informed)
            )
        except UnicodeEncodeError as error:
            lacking = f"the file's encoding, {self.base.encoding}, has no {error.object[error.start]!r}"
            raise crash("cannot-be-saved", lacking) from None
        if not draft.reads_back():
            raise crash("cannot-be-saved", f"saved as {draft.encoding}, it would be read back in another encoding")
        candidate.draft = draft
        if len(draft.data) > LARGEST:
            raise crash("cannot-be-saved", f"it is larger than the limit of {LARGEST / MB:g} MB")
        suffix = self._settings.name.rpartition(".")[2]
        candidate.file = (
            f"{candidate.tag}.{suffix if suffix.isascii() and suffix.isalnum() and len(suffix) < 9 else 'txt'}"
        )
        self._ctx.save(candidate.file, draft.data)
        return draft

    def _check_length(self, candidate: Candidate, text: str) -> None:
        settings, state = self._settings, self._state
        if settings.harm_guards:
            candidate.shrunk = self.losses.is_shrunk(text)
            asked = candidate.shrunk and self.losses.is_cut_asked(text)
        else:
            candidate.shrunk = self.losses.is_under_half(text)
            asked = guards.shrinking_is_asked(settings.checklist, state.card or Scorecard(), state.extent)
        # Whether a metric asks for less text shows only once it has been read.
        if candidate.shrunk and not (asked or settings.checklist.metric):
            raise crash(SHRUNK.fault, self.losses.why_too_short(text) or SHRUNK.reason)

    def _inspect(self, candidate: Candidate, draft: Draft, role: str) -> None:
        settings, state = self._settings, self._state
        if draft.text == self.base.text:
            raise self._asking(candidate) if candidate.needs else Rejection(Verdict.REVERT, "it changes nothing")
        guards.inspect(self.base.text, draft.text, settings.name)
        if not settings.allow_shrink:
            self._check_length(candidate, draft.text)
        if settings.harm_guards:
            self._ctx.check()
            self.losses.check_variables(draft.text)
            if role == "rewrite" and not settings.allow_shrink:
                self.losses.check_rewrite(draft.text)
        if settings.no_new_facts and (facts := self.new_facts(draft.text, candidate.seen)):
            raise crash("new-facts", f"it adds facts that no source has: {one_line(', '.join(facts), 200)}")
        if draft.digest in state.seen and draft.digest not in state.undecided:
            raise Rejection(Verdict.REVERT, f"the same text was scored in round {state.seen[draft.digest]}")
        if (first := self._slots.setdefault(draft.digest, candidate.slot)) != candidate.slot:
            candidate.is_duplicate = True
            raise Rejection(Verdict.REVERT, f"the same text as candidate {first}")
