"""A reviewer with no history reads each claim that has passed its commands, and the whole branch at the end."""

from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from ralph.looks import Looking, Passage
from ralph.loops.run import holdout
from ralph.loops.run.effects import Effects
from ralph.loops.run.flags import Key
from ralph.loops.run.notes import Notes
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Finding, OpenReview, State
from ralph.protocol import Ask, Context, Ending, Failure, Status
from ralph.search.context_files import ContextFiles
from ralph.system.text import clip, count, encodable, one_line
from ralph.tasks.task import Task

MOST_REVIEWS = 3
"""Of one task: so many refusals let it pass with a flag, and so many failures end the run."""
_MOST_FINDINGS = 10
_MOST_TASKS = 100
_LONGEST_DIFF = 80_000
_TURNS = 3


class Objection(msgspec.Struct, frozen=True, kw_only=True):
    path: str | None = None
    quote: str | None = None
    problem: str


class Review(msgspec.Struct, frozen=True, kw_only=True):
    grounds_first: ClassVar = ("findings",)

    findings: list[Objection] = []
    approved: bool


class Reviewer:
    """For one round. `paths` names what that round changed, and `prompt` is the user's."""

    def __init__(
        self, ctx: Context, settings: RunSettings, effects: Effects, state: State, notes: Notes, prompt: str, paths: str
    ) -> None:
        self._ctx, self._settings, self._effects, self._state, self._notes = ctx, settings, effects, state, notes
        self._prompt, self._paths = prompt, paths
        self.open, self._reviewed = state.review, state.reviewed
        self.ending: Ending | None = None

    def accepts(self, tasks: Sequence[Task]) -> bool:
        return not self._settings.review or self._review("task", tasks, whole=False)

    def accepts_the_branch(self, tasks: Sequence[Task]) -> bool:
        """After the one review of all tasks together, only what was fixed is read."""
        is_settled = self._reviewed and not self.open
        if not self._settings.review or is_settled or not (self._ctx.round and (self._paths or self._state.change)):
            return True
        return self._review("branch", tasks, whole=not (tasks and self._reviewed))

    def recorded_in(self, state: State) -> State:
        return replace(state, review=self.open, reviewed=self._reviewed)

    def _review(self, label: str, tasks: Sequence[Task], *, whole: bool) -> bool:
        notes, details = self._notes, self._notes.details
        before = self.open or OpenReview(task=details.task if label == "task" else "")
        reply = self._ask(label, tasks, before, whole=whole)
        notes.unflag(Key.REVIEW_FAILED)
        if isinstance(reply, Failure):
            details.review, failures = "failed", before.failures + 1
            notes.flag(Key.REVIEW_FAILED, [one_line(reply.message, 300)])
            notes.warn(f"The review failed: {one_line(reply.message, 300)}")
            notes.remarks.append("The review of the last claim could not be had. If the work is done, claim it again.")
            if failures >= MOST_REVIEWS:
                self.ending = Ending(Status.BLOCKED, f"{failures} reviews in a row failed: {one_line(reply.message)}")
            self.open = replace(before, failures=failures % MOST_REVIEWS)
            return False
        approved, details.findings = not reply, reply
        details.review, self._reviewed = "approved" if approved else "refused", self._reviewed or whole
        self.open = None if approved else OpenReview(before.task, details.findings, before.refusals + 1)
        if self.open:
            notes.warn(f"The reviewer has {count(len(details.findings), 'finding')}: {details.findings[0]}")
        if self.open and self.open.refusals >= MOST_REVIEWS:
            notes.flag(Key.REVIEW_OPEN, map(str, details.findings))
            self.open = None
        return self.open is None

    def _ask(self, label: str, tasks: Sequence[Task], before: OpenReview, *, whole: bool) -> list[Finding] | Failure:
        """No findings is an approval, and an approval with findings is none."""
        ctx, state = self._ctx, self._state
        since = (state.base, "") if whole or not state.attempt else (state.attempt.tip, state.attempt.change)
        diff = ctx.effect(f"diff-{label}", str, lambda: self._effects.diff(ctx.run, state, *since, self._paths))
        files = ContextFiles(["."], self._effects.top(ctx.run), self._withheld)
        given = values(self._settings, self._prompt, tasks, diff, self._notes.details.message, before.findings)
        looking = Looking([], partial(files.show, ctx), _TURNS)
        try:
            ask = Ask("review", Review, given | {"whole": label == "branch"}, label=label, check=_flaw, looking=looking)
            if isinstance(reply := ctx.ask(ask), Failure):
                return reply
            said = reply.findings[:_MOST_FINDINGS]
            check = partial(self._checked, said, files, diff)
            return ctx.effect(f"findings-{label}", list[Finding], check, key=repr(said)) if said else []
        finally:
            files.close()

    def _checked(self, objections: Sequence[Objection], files: ContextFiles, diff: str) -> list[Finding]:
        """A quote that stands nowhere is dropped. Its objection stays, or a slip of the pen would approve the work."""
        from ralph.search.quotes import locate  # slow to load

        found = []
        for one in objections:
            path, shown = one_line(one.path or "", 200), [Passage("commit:diff", 1, diff)]
            place = locate(files.index(self._ctx), path, one.quote, shown) if one.quote else None
            finding = Finding(path, one_line(one.problem, 1000), one_line(place.text, 300) if place else "")
            is_in_file = place and place.path != shown[0].path
            found.append(replace(finding, path=place.path, line=place.line) if place and is_in_file else finding)
        return found

    def _withheld(self, files: Sequence[Path]) -> dict[Path, str]:
        """The findings go to the agent."""
        commands, run = list(map(holdout.command_named, self._settings.holdout)), self._ctx.run
        hidden = holdout.in_sight(commands, self._effects.folder(run), self._effects.top(run))
        return {file: "not for review" for file in files if any(map(file.is_relative_to, hidden))}


def values(
    settings: RunSettings, prompt: str, tasks: Sequence[Task], diff: str, message: str, earlier: Sequence[Finding]
) -> dict[str, Any]:
    return {
        "prompt": prompt.strip(),
        "tasks": [{"name": task.name, "body": task.body} for task in tasks[:_MOST_TASKS]],
        "whole": False,
        "verify": list(dict.fromkeys([*settings.verify, *(c for task in tasks[:_MOST_TASKS] for c in task.verify)])),
        "diff": clip(diff, _LONGEST_DIFF).rstrip("\n"),
        "is_cut": len(diff.encode()) > _LONGEST_DIFF,
        "message": message,
        "earlier": list(map(str, earlier)),
        "tag": sha256(encodable(diff + message).encode()).hexdigest()[:8],  # no text can hold its own digest
    }


def _flaw(review: Review) -> str | None:
    if any(not one.problem.strip() for one in review.findings):
        return "Each finding needs a `problem`."
    return None if review.approved or review.findings else "A refusal needs a finding that says what to mend."
