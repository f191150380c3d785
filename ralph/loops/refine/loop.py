"""Refine as the runner sees it, and its part in `revert` and `fork`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.loops.refine import log
from ralph.loops.refine.content.losses import Losses
from ralph.loops.refine.finish import close
from ralph.loops.refine.markdown import find_scope
from ralph.loops.refine.round import RefineRound, extent_of
from ralph.loops.refine.scoring.scorer import grade_values
from ralph.loops.refine.scoring.ties import comparison_values
from ralph.loops.refine.settings import LOG, RefineSettings
from ralph.loops.refine.state import State, final_card, held_out_figures, removed_labels, start_card
from ralph.loops.refine.writing.looking import Project
from ralph.loops.refine.writing.needs import questions
from ralph.loops.refine.writing.prompt_values import loss_values, writer_values
from ralph.protocol import Context, Ending, Loop, Round, Side
from ralph.state_file import STATE, dump_state, load_state
from ralph.workspace.onefile.commands import CommandRunner, CommandSettings
from ralph.workspace.onefile.draft import Draft
from ralph.workspace.onefile.user_file import UserFile

Files = Mapping[str, bytes]
Preview = tuple[Draft, Mapping[str, str]]
"""The text and the sources, for the first prompt of a dry run."""

_SECONDS_TO_FINISH = 10 * 60.0


class Refine(Loop):
    name = "refine"
    rules_version = 3

    def __init__(
        self, settings: RefineSettings, home: Path, timeout: float, preview: Preview | None, formerly: Path | None
    ) -> None:
        """A cluster is not sent `home`, and ends commands after `timeout`. The file may have moved from `formerly`."""
        self._settings, self._checklist, self._preview = settings, settings.checklist, preview
        self._file = UserFile(Path(settings.file), formerly)
        where = CommandSettings(
            cwd=Path(settings.cwd),
            protect=self._checklist.protect,
            scratch=settings.candidates > 1,
            ray=settings.ray,
            resources=self._checklist.metric.resources if self._checklist.metric else {},
            timeout=timeout,
            home=home,
        )
        self._commands = CommandRunner(self._file, where)
        self._project = Project(settings)
        self.scope = self._checklist.fingerprint
        roles: dict[str, Side] = {} if settings.score_only else {"revise": "agent", "rewrite": "agent"}
        if self._checklist.judged:
            roles["grade"] = "judge"
        if settings.compares:
            roles["compare"] = "judge"
        self.roles = roles

    @contextmanager
    def hold(self, run: str) -> Iterator[None]:
        with self._commands.held(run), closing(self._project):
            yield

    def step(self, ctx: Context) -> Round:
        with self._commands.round():
            return RefineRound(ctx, self._settings, self._commands, self._project).play()

    def done(self, ctx: Context) -> str | None:
        state = load_state(ctx.read(STATE), State)
        return "the file meets the goal" if state.goal_met and state.card and not state.replaces else None

    def seconds_to_finish(self, ctx: Context) -> float:
        """Runs with a metric often end at their time box, and its last readings are their result."""
        if not (self._settings.sequential and (metric := self._checklist.metric)):
            return 0.0
        state = load_state(ctx.read(STATE), State)
        return _SECONDS_TO_FINISH if state.kept and state.card and (state.card.varies or metric.test) else 0.0

    def finish(self, ctx: Context, ending: Ending) -> Mapping[str, str | bytes]:
        with self._commands.round():
            return close(ctx, self._settings, self._commands, ending)

    def result(self, ctx: Context) -> Mapping[str, Any]:
        state, checklist = load_state(ctx.read(STATE), State), self._checklist
        start, card, figures = start_card(state), final_card(state), held_out_figures(state)
        splits = checklist.metric.held_out if checklist.metric else {}
        result = {
            "start_score": start.score(checklist) if start else None,
            "score": card.score(checklist) if card else None,
            "max_score": None if checklist.metric else len(checklist.scored),
            "kept": state.kept,
            "facts_to_check": state.facts_to_check,
            "removed": removed_labels(state),
            "needs": questions(state.asked),
            **{name: {"start": a, "final": b} if name in splits else None for name, (a, b) in figures.items()},
        }
        if not (self._settings.score_only and card):
            return result
        marks = [(criterion, card.marks[criterion.id]) for criterion in checklist.criteria]
        rows = [{"id": c.id, "criterion": c.wording, "passed": mark.passed, "reason": mark.reason} for c, mark in marks]
        return result | {"criteria": rows}

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        draft, sources = self._preview or (Draft("Text.\n"), {})
        scope = find_scope(draft.text, self._settings.section if self._preview else None, self._settings.file)
        writers = [role for role, side in self.roles.items() if side == "agent"]
        settings, state = self._settings, State(extent=extent_of(draft, scope))
        losses = Losses(settings, state, scope, draft.text)
        found = [
            (role, writer_values(role, settings, state, draft, scope, sources, 1) | loss_values(role, settings, losses))
            for role in writers
        ]
        if settings.compares:
            found.append(("compare", comparison_values(draft, draft)))
        return found + [("grade", grade_values(criterion, draft, sources)) for criterion in self._checklist.judged[:1]]

    @contextmanager
    def revert(self, run: str, to: int, now: Files, then: Files, *, force: bool) -> Iterator[Files]:
        copy = self._settings.copy
        wanted = Draft.of(then[copy])
        # The log only grows, like the history, and so do the edits that were saved.
        files = {**then, **{name: data for name, data in now.items() if name == LOG or name.startswith("saved-")}}
        if LOG in files:
            files[LOG] = log.with_removed(files[LOG], removed_labels(load_state(then.get(STATE), State)))
        with self._file.held(run):
            found = self._file.read() if self._file.path.exists() else None
            if found is None or found.data not in (now.get(copy), wanted.data):
                if not force:
                    raise UsageError(
                        f"{self._settings.file} has changed since the run last wrote it. "
                        "Pass --force to save that version in the run folder and revert anyway."
                    )
                files |= {f"saved-{found.digest[:8]}-{copy}": found.data} if found else {}
            data = self._file.restored(wanted, found)
            yield files
            self._file.put_back(found, data)

    def fork(self, run: str, new_run: str, at: int, now: Files, then: Files) -> Files:
        """The user's file is left alone until the fork is resumed."""
        copy = self._settings.copy
        parents = None if now[copy] == then[copy] else Draft.of(now[copy]).digest
        return {**then, STATE: dump_state(replace(load_state(then.get(STATE), State), replaces=parents))}
