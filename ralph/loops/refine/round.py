"""One round: re-read the file, ask for candidates, score them, and keep at most one."""

from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph.errors import RalphError
from ralph.loops.refine import log, updates
from ralph.loops.refine.content.losses import Losses, still_missing
from ralph.loops.refine.criteria.checks import count_words
from ralph.loops.refine.criteria.readings import GUESSED, GUESSED_ADVICE
from ralph.loops.refine.markdown import Scope, find_scope
from ralph.loops.refine.scoring.decision import Rejection, Ruling, Verdict
from ralph.loops.refine.scoring.earlier_selection import EarlierSelector
from ralph.loops.refine.scoring.measuring import KEPT, read_test
from ralph.loops.refine.scoring.scorer import RoundScorer
from ralph.loops.refine.scoring.scores import Scorecard, delta_text, score_text, size_of, with_delta
from ralph.loops.refine.scoring.selection import Selector
from ralph.loops.refine.scoring.ties import check_tie
from ralph.loops.refine.settings import LOG, RefineSettings
from ralph.loops.refine.state import Attempt, Details, Extent, State, removed_labels
from ralph.loops.refine.writing import needs, new_facts
from ralph.loops.refine.writing.candidates import SHRUNK, Candidate, Writers
from ralph.loops.refine.writing.looking import Project
from ralph.loops.refine.writing.memory import Scored, remembered
from ralph.protocol import Context, Ending, Round, Status, Violation
from ralph.state_file import STATE, dump_state, load_state
from ralph.system.text import clip, count, one_line
from ralph.workspace.onefile.commands import CommandRunner
from ralph.workspace.onefile.commits import commit_file
from ralph.workspace.onefile.draft import Draft
from ralph.workspace.onefile.sources import read_sources

_NO_RESULT = (Verdict.ERROR, Verdict.SUPERSEDED)
_SUPERSEDED = Ruling(Verdict.SUPERSEDED, "the file was edited during the round, and the edit wins")


class RefineRound:
    def __init__(self, ctx: Context, settings: RefineSettings, commands: CommandRunner, project: Project) -> None:
        self._ctx, self._settings, self._checklist = ctx, settings, settings.checklist
        self._file, self._project = commands.file, project
        self._state = replace(load_state(ctx.read(STATE), State), closing=None)
        self._copy = Draft.of(copy) if (copy := ctx.read(settings.copy)) is not None else None
        self._draft = self._reread()
        self._sources = sources_of(ctx, settings, self._state)
        edited = self._state.digest != self._draft.digest
        self._state = updates.with_answers(self._state, ctx.note, self._sources, edited=edited)
        known = needs.sources_with_answers(self._sources, self._state.asked)
        self._scorer = RoundScorer(ctx, settings, commands, known, self._state.first_reading)
        self._scorer.drafts[KEPT] = self._draft
        self._files: dict[str, bytes] = {}
        self._violations: list[Violation] = []
        self._edited = False

    def play(self) -> Round:
        if self._state.card is None or self._state.digest != self._draft.digest:
            try:
                self._score_baseline()
            except Rejection as rejection:
                return self._unscored(rejection.ruling)
        assert self._state.card is not None
        if self._ctx.round == 0 or self._state.goal_met:
            verdict = Verdict.BASELINE if self._ctx.round else Verdict.START
            what = "Your edit meets the goal" if self._edited else self._settings.name
            summary = logged = what
            if reading := self._state.first_reading if verdict == Verdict.START else None:
                summary, logged = f"{what}, first measurement: {reading.line}", f"{what}, read from: {reading.line}"
            return self._round(verdict, summary, logged, score_text(self._checklist, self._state.card))
        return self._improve("rewrite" if 0 < self._settings.plateau <= self._state.flat else "revise")

    def _reread(self) -> Draft:
        copy, parents = self._copy, self._state.replaces

        def read() -> Draft | None:
            found = self._file.read()
            if copy and found.digest == parents and self._file.swap(found, copy):
                return None
            find_scope(found.text, self._settings.section, self._settings.file)  # fail now, so a resume reads again
            return None if found == copy else found  # a large text is not stored again in every round

        kind: Any = Draft | None
        draft: Draft | None = self._ctx.effect("read", kind, read) or copy
        if draft is None:
            raise RalphError(f"{self._settings.copy} is missing from the run folder. Restore it with `git checkout`.")
        if copy and self._state.digest == draft.digest != copy.digest:
            self._ctx.say(f"Edits to the copy in the run folder are ignored. Edit {self._settings.file}.", warning=True)
        self._update(replaces=None)
        return draft

    def _score_baseline(self) -> None:
        draft, first = self._draft, self._state.start is None
        if not draft.text.strip():
            raise Rejection(Verdict.ERROR, "the file is empty", "setup")
        extent = self._extent(draft)
        selector = self._selector({KEPT: Scorecard(size_of(draft.text))})
        written = self._project.watch(self._ctx) if first else tuple
        selector.baseline()
        selector.cards[KEPT] = replace(selector.cards[KEPT], unit=self._scorer.unit)
        selector.mark(KEPT, self._checklist.hidden if first else [])
        goal_met, card = selector.reaches_goal(KEPT), selector.cards[KEPT]
        if first:
            test = read_test(self._scorer, self._checklist.metric, KEPT, varies=card.varies)
            self._files[self._settings.original] = draft.data
            self._update(start=card, start_test=test, written=written(), first_reading=self._scorer.first_reading)
        else:
            self._edited = True
            self._ctx.save(f"your-edit-{self._settings.copy}", draft.data)  # a keep may replace it in this very round
            score = score_text(self._checklist, card)
            self._ctx.say(f"Round {self._ctx.round} starts from your edit, which scores {score}.")
            added = new_facts.new_facts(draft.text, [self._copy.text if self._copy else ""])
            present = set(new_facts.facts(draft.text))
            self._update(
                edits=(*self._state.edits, self._ctx.round),
                user_facts=tuple(dict.fromkeys((*self._state.user_facts, *added))),
                facts_to_check=tuple(fact for fact in self._state.facts_to_check if fact in present),
                removed=still_missing(self._state.removed, draft.text, self._settings.name),
            )
        # What lost against the old baseline may win against this one.
        self._update(digest=draft.digest, card=card, goal_met=goal_met, flat=0, extent=extent)
        self._update(seen={draft.digest: self._ctx.round}, undecided={}, wavering=selector.wavering)
        if self._settings.informed:
            self._update(memory=replace(self._state.memory, output=self._scorer.output(KEPT), last=None))
        if self._checklist.metric and (failing := [c.id for c in self._checklist.gates if card.fails(c)]):
            rule = "With a metric, a change is kept only if it passes every criterion"
            self._ctx.say(f"The file fails {', '.join(failing)}. {rule}.", warning=True)

    def _unscored(self, ruling: Ruling) -> Round:
        """The next round tries again, unless it would fail in the same way."""
        self._update(goal_met=False)
        reason = one_line(clip(f"{self._settings.name} could not be scored as it is: {ruling.reason}", 800))
        ending = None
        if self._settings.score_only:
            ending = Ending(Status.FAILED, f"{reason}. Fix that and try again.")
        elif ruling.fault and self._state.card is None:
            ending = Ending(Status.FAILED, f"{reason}. Fix that and resume. If you edit the criteria, start a new run.")
        if self._copy and self._state.card:
            self._draft = self._copy
        return self._round(Verdict.ERROR, reason, reason, ending=ending)

    def _improve(self, role: str) -> Round:
        assert self._state.card is not None
        writers = Writers(self._ctx, self._settings, self._state, self._draft, self._sources)
        candidates = writers.propose(role, self._project)
        entered = {p.tag: p.draft for p in candidates if p.draft and not p.ruling}
        self._scorer.drafts |= entered
        selector = self._selector({KEPT: self._state.card, **{tag: self._new_card(d) for tag, d in entered.items()}})
        selector.mends = {candidate.tag: candidate.mends for candidate in candidates}
        scored = selector.run(self._settings.candidates, partial(self._vet_tie, role, candidates, writers.losses))
        rulings = {p.tag: p.ruling or self._unless_shrunk(p, scored[p.tag]) for p in candidates}
        old, new = selector.cards[KEPT], {tag: selector.cards[tag] for tag in entered}

        lead = min(
            candidates, key=lambda p: (p.is_duplicate, list(Verdict).index(rulings[p.tag].verdict), p.tag not in new)
        )
        keeps = rulings[lead.tag].verdict == Verdict.KEEP
        try:
            goal_met = selector.reaches_goal(lead.tag if keeps else KEPT)
        except Rejection:
            goal_met = False  # not confirmed, so the next round asks again
        if rulings[lead.tag].verdict not in _NO_RESULT and not self._write(lead, keeps):
            rulings[lead.tag], keeps = _SUPERSEDED, False

        ordered = [lead, *(candidate for candidate in candidates if candidate is not lead)]
        attempts = tuple(self._attempt(p, rulings[p.tag], old, new.get(p.tag)) for p in ordered)
        ruling = rulings[lead.tag]
        if ruling.verdict not in _NO_RESULT:
            card = selector.cards[lead.tag if keeps else KEPT]
            self._update(goal_met=goal_met, card=card, wavering=selector.wavering)
            results = [
                Scored(one, rulings[one.tag], attempt, new.get(one.tag), self._scorer.output(one.tag))
                for one, attempt in zip(ordered, attempts, strict=True)
                if not one.is_duplicate and attempt.verdict not in _NO_RESULT
            ]
            self._record_results(results, role, writers, old, card)
        first, details = attempts[0], Details(role=role, attempts=attempts)
        summary = _summary(first.description, first.reason, role, self._edited)
        logged = _summary(first.description, _brief(ruling.reason), role, self._edited)
        return self._round(ruling.verdict, summary, logged, first.score, first.delta, details, self._blocked())

    def _record_results(
        self, results: list[Scored], role: str, writers: Writers, old: Scorecard, card: Scorecard
    ) -> None:
        """The first result speaks for the round. `old` is the kept version's card before it, and `card` after."""
        ruling, number = results[0].ruling, self._ctx.round
        if not (only_asked := ruling.verdict == Verdict.NEEDS):
            self._update(flat=0 if ruling.higher or role == "rewrite" else self._state.flat + 1)
        self._correct_start(old)
        for result in sorted(results, key=lambda result: result.candidate.slot):
            self._state, violations = updates.with_attempt(self._state, self._settings, number, result, old)
            self._violations += violations
        if ruling.verdict == Verdict.KEEP:
            self._keep(results[0], role, writers)
        self._state = remembered(self._state, self._settings, number, writers.base, old, results)
        asked = [need for result in results for need in result.candidate.needs]
        self._update(asked=needs.after_round(self._state.asked, asked, self._checklist, card, only_asked=only_asked))

    def _blocked(self) -> Ending | None:
        if self._state.goal_met or not self._state.asked.blocked:
            return None
        answers = count(len(needs.questions(self._state.asked)), "answer")
        return Ending(Status.BLOCKED, f"the writer needs {answers} from you")

    def _selector(self, cards: dict[str, Scorecard]) -> Selector:
        kind = Selector if self._settings.sequential else EarlierSelector
        return kind(self._checklist, self._scorer, cards, self._state.wavering)

    def _new_card(self, draft: Draft) -> Scorecard:
        return Scorecard(size_of(draft.text), unit=self._scorer.unit, pairs=self._state.undecided.get(draft.digest, ()))

    def _vet_tie(self, role: str, candidates: list[Candidate], losses: Losses, tag: str) -> None:
        candidate = next(candidate for candidate in candidates if candidate.tag == tag)
        if not self._settings.harm_guards or (candidate.shrunk and self._checklist.metric):  # the latter is a crash
            return
        if role == "rewrite":
            shown = "no gain, and a rewrite is kept only for a better score"
            raise Rejection(Verdict.REVERT, "no gain, and a rewrite never wins a tie", shown=shown)
        if self._scorer.guessed:
            reason = "no gain, and no tie is kept while the figure is only the last number"
            shown = "no gain, and being shorter does not count unless the metric has a `name` or a `pattern`"
            raise Rejection(Verdict.REVERT, reason, shown=shown)
        check_tie(self._ctx, self._settings, losses, self._draft, self._scorer.drafts[tag], candidate.slot)

    def _unless_shrunk(self, candidate: Candidate, ruling: Ruling) -> Ruling:
        unasked = self._checklist.metric and candidate.shrunk and not ruling.higher
        return SHRUNK if unasked and ruling.verdict in (Verdict.KEEP, Verdict.REVERT) else ruling

    def _write(self, lead: Candidate, keeps: bool) -> bool:
        """False if the user has edited the file since the round began."""
        wanted = lead.draft if keeps and lead.draft else self._draft
        act = partial(self._file.swap, self._draft, wanted)
        return self._ctx.effect("write" if keeps else "unchanged", bool, act, key=wanted.digest)

    def _keep(self, result: Scored, role: str, writers: Writers) -> None:
        winner, number = result.candidate, self._ctx.round
        assert winner.draft is not None
        self._draft = winner.draft
        self._state = updates.with_keep(self._state, self._settings, number, result, writers)
        if role == "rewrite":
            self._update(rewrites=(*self._state.rewrites, number))
        if winner.shrunk:
            self._update(extent=self._extent(self._draft))
        if self._settings.commit:
            subject = f"{winner.description or 'Refine'} ({result.attempt.score})"
            act = partial(commit_file, self._file.path, subject, self._ctx.run, number)
            if problem := self._ctx.effect("commit", str, act, key=self._draft.digest):
                self._ctx.say(f"Round {number} was kept but not committed: {problem}", warning=True)

    def _attempt(self, candidate: Candidate, ruling: Ruling, old: Scorecard, card: Scorecard | None) -> Attempt:
        card = old if candidate.draft == self._draft else card
        shown = card if ruling.verdict in (Verdict.KEEP, Verdict.REVERT) else None
        return Attempt(
            slot=candidate.slot,
            verdict=ruling.verdict,
            description=candidate.description,
            reason=_brief(ruling.shown or ruling.reason),
            score=score_text(self._checklist, shown) if shown else "",
            delta=delta_text(self._checklist, old, shown) if shown else "",
            card=card,
            file=candidate.file,
        )

    def _correct_start(self, old: Scorecard) -> None:
        """Asking again can show that the first answer about the original was wrong."""
        if self._state.start and not self._state.kept and not self._state.edits:
            self._update(start=self._state.start.marked(old.marks))

    def _extent(self, draft: Draft) -> Extent:
        return extent_of(draft, find_scope(draft.text, self._settings.section, self._settings.file))

    def _update(self, **changes: Any) -> None:
        self._state = replace(self._state, **changes)

    def _round(
        self,
        verdict: Verdict,
        summary: str,
        logged: str,
        score: str = "",
        delta: str = "",
        details: Details | None = None,
        ending: Ending | None = None,
    ) -> Round:
        """`logged` is the summary for the log. Replay compares the log, so that wording is part of the rules."""
        row = log.with_row(self._ctx.read(LOG), self._settings, self._ctx.round, score, delta, verdict, logged)
        row = log.with_removed(row, removed_labels(self._state))
        if self._scorer.guessed and not self._settings.score_only:
            self._ctx.say(f"{GUESSED}. {GUESSED_ADVICE}", warning=True)
        return Round(
            verdict,
            summary,
            {**self._files, self._settings.copy: self._draft.data, STATE: dump_state(self._state), LOG: row},
            score=with_delta(score, delta) or None,
            violations=self._violations,
            details=replace(details or Details(), edited=self._edited, kept=self._state.card),
            ending=ending,
        )


def extent_of(draft: Draft, scope: Scope) -> Extent:
    return Extent(size_of(scope.body), count_words(draft.text))


def sources_of(ctx: Context, settings: RefineSettings, state: State) -> dict[str, str]:
    if not (settings.sources or state.added_sources):
        return {}
    return ctx.effect("sources", dict[str, str], lambda: read_sources(source_files(settings, state), settings.cwd))


def source_files(settings: RefineSettings, state: State) -> list[str]:
    """A file may leave a folder of sources, but one that the run was started with by name must stay."""
    named = {file for file in settings.sources if not any(map(Path(file).is_relative_to, settings.source_folders))}
    files = [*settings.sources, *(str(Path(settings.cwd, name)) for name in state.added_sources)]
    written = {str(Path(settings.cwd, name)) for name in state.written}
    return [file for file in files if file not in written and (file in named or Path(file).exists())]


def _brief(reason: str) -> str:
    return one_line(clip(reason, 600))


def _summary(description: str, reason: str, role: str, edited: bool) -> str:
    marks = ("After your edit: " if edited else "") + ("Rewrite: " if role == "rewrite" else "")
    return marks + (f"{description} ({reason})" if description and reason else description or reason)
