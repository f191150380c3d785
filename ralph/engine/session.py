"""One live stretch of a run, from its start or resume to its outcome."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from ralph.agents.roles import RoleAgents
from ralph.engine.base_context import NOTE
from ralph.engine.budget import Budget
from ralph.engine.caller import Caller
from ralph.engine.clock import Clock
from ralph.engine.heartbeat import STOPPED, Heartbeat
from ralph.engine.live_context import LiveContext, Tools
from ralph.engine.progress import Progress
from ralph.engine.prompting import Prompter
from ralph.engine.recording import record_round, state_files
from ralph.engine.totals import Totals, spent_so_far
from ralph.errors import RalphError, explain
from ralph.lessons import learning
from ralph.protocol import Ending, Round, Status
from ralph.store import records
from ralph.store.checkpoints import Checkpoints, commit_message, ignore_runs
from ralph.store.folder import ending_stem, round_folder
from ralph.store.home import Home
from ralph.store.journal import Journal, JournalReader
from ralph.store.prompts import Prompts
from ralph.store.records import Live, Outcome, dump, load, now
from ralph.system.process import end_strays
from ralph.system.redaction import redact
from ralph.system.text import encodable, one_line

_LESSONS = "lessons.json"


class Session:
    def __init__(
        self, home: Home, checkpoints: Checkpoints, agents: RoleAgents, progress: Progress, shared_budget: Budget | None
    ) -> None:
        self._home, self._checkpoints, self._progress = home, checkpoints, progress
        self._folder, self._info = checkpoints.folder, checkpoints.folder.info
        self._said: set[str] = set()
        self._current = self._folder.current()
        self._prompts = Prompts.shared(home.path, self._info.loop)
        events = self._folder.events()
        self._totals = Totals(events, self._current.after)
        limits = self._current.limits
        self._budget = Budget(limits, *spent_so_far(self._folder, events), shared_budget=shared_budget)
        self._clock = Clock(limits.time_box, self._folder.elapsed())
        self._tools = Tools(checkpoints, Caller(agents, self._clock, self._budget, progress), limits, self._say)
        self._recorded = False
        self._heartbeat = Heartbeat(checkpoints, self._clock, self._live)

    def reload(self) -> LiveContext:
        """The next round's context, from what is on disk now."""
        journal = self._journal(round_folder(self._totals.next_round))
        for name in self._checkpoints.reconcile():
            self._progress.message(f"{name} was edited by hand. The run continues with the edited version.")
        return LiveContext(self._tools, self._totals.next_round, journal, Prompter(self._prompts))

    def limit(self, *, is_paid_for: bool) -> Ending | None:
        """Why the next round must not start, if so."""
        rounds = self._current.limits.max_rounds
        if self._totals.ending:
            return self._totals.ending
        if self._totals.next_round > rounds:
            return Ending(Status.LIMIT, f"reached --max-rounds {rounds}")
        if self._totals.next_round == 0:
            return None
        ending = self._clock.ending() or (STOPPED if self._folder.stop_request() else None)
        return ending or (None if is_paid_for else self._budget.spent())

    def begin(self, ctx: LiveContext, *, is_paid_for: bool) -> LiveContext:
        """Give the round its lessons and notes. One that is partly paid for keeps those that it began with.

        Anything new would change its prompts, and its saved replies would be paid for again.
        """
        journal = ctx.journal
        saved = journal.read(_LESSONS)
        lessons = load(saved, list[str], journal.path / _LESSONS) if saved else []
        note = ctx.note
        if not journal.has_replies():
            lessons, warnings = learning.for_prompt(
                self._home, self._info.loop, self._info.scope, self._current.lessons
            )
            for warning in warnings:
                ctx.say(warning, warning=True)
            if lessons or saved:
                journal.save(_LESSONS, dump(lessons))
            for path in self._folder.notes() if ctx.round and not is_paid_for else ():
                if (text := path.read_text(encoding="utf-8", errors="replace")) not in note:
                    note = f"{note}\n{text}".strip()
                    journal.save(NOTE, note)
                path.unlink()
        ctx.prompter = Prompter(self._prompts, lessons, note)
        return ctx

    def record(self, ctx: LiveContext, played: Round, rules_version: int, *, is_paid_for: bool) -> None:
        event = record_round(
            self._checkpoints, ctx, played, rules_version, self._clock.elapsed, is_paid_for=is_paid_for
        )
        self._totals.add(event)
        self._progress.round(event)

    def reserve(self, seconds: float) -> None:
        """End the rounds so long before the time box does."""
        self._clock.reserve(seconds)

    def closing(self) -> LiveContext:
        """A context for the loop's last steps, with the reserved time and a journal apart from that of any round."""
        self._clock.reserve(0)
        stem, number = ending_stem(self._totals.next_round), max(self._totals.next_round - 1, 0)
        earlier = [JournalReader(path) for path in sorted(self._folder.path.glob(f"{stem}*"))]
        journal = self._journal(f"{stem}{self._current.count}")
        return LiveContext(self._tools, number, journal, Prompter(self._prompts), earlier)

    def last_played(self) -> Mapping[str, bytes]:
        """The state files as the last round left them, before any hand edit."""
        repo = self._folder.repo
        return repo.files(next((commit.id for commit in repo.log() if commit.round is not None), None))

    def outcome(self, ending: Ending, result: Mapping[str, Any]) -> Outcome:
        return Outcome(
            run=self._info.id,
            loop=self._info.loop,
            status=ending.status,
            reason=one_line(redact(encodable(self._totals.reason_for(ending))), 2000),
            rounds=max(self._totals.next_round - 1, 0),
            calls=self._budget.calls,
            usage=self._budget.usage,
            violations=dict(sorted(self._totals.violations.items())),
            result=msgspec.json.decode(dump(result)),
            seconds=round(self._clock.elapsed, 3),
            ended=now(),
            dir=str(self._folder.path),
        )

    def end(
        self, ctx: LiveContext, ending: Ending, result: Mapping[str, Any], files: Mapping[str, str | bytes]
    ) -> Outcome:
        """Commit the outcome, with whatever an unfinished round had saved, and learn from the run."""
        unfinished = self._journal(round_folder(self._totals.next_round))
        with learning.learning_lock(self._folder.path.parent):
            outcome = self.outcome(ending, result)
            stored = {key: value for key, value in msgspec.to_builtins(outcome).items() if key != "dir"}
            message = commit_message(
                f"end: {ending.status} ({outcome.reason})", {"Run": self._info.id, "Status": ending.status}
            )
            journals = {journal.folder: journal.blobs for journal in (unfinished, ctx.journal)}
            self._checkpoints.commit(
                message, {**state_files(self._checkpoints, files), records.OUTCOME: dump(stored)}, journals
            )
            self._recorded = True
            self._learn()
        if ending.status != Status.STOPPED:
            self._checkpoints.pack()
        return outcome

    def close(self) -> None:
        self._heartbeat.end()
        end_strays(self._clock.family)
        self._checkpoints.close(complete=self._recorded)

    def _learn(self) -> None:
        try:
            for lesson in learning.promote(self._home, self._info.loop):
                self._progress.message(f"New lesson {self._info.loop}/{lesson.key}: {one_line(lesson.text, 200)}")
        except (RalphError, OSError) as error:
            self._say(f"No lesson could be saved. {explain(error)}", True)

    def _journal(self, folder: str) -> Journal:
        def restored() -> None:
            self._home.point_latest(self._folder)
            self._progress.message("The run folder was deleted, and ralph has restored it.", warning=True)

        journal = Journal(self._checkpoints, folder, restored)
        journal.restore_if_deleted()
        if not (self._home.runs / ".gitignore").exists() and self._folder.path.parent == self._home.runs:
            ignore_runs(self._home.runs)  # `git clean` spares the run, being a repository, but not these two
            self._home.point_latest(self._folder)
        return journal

    def _say(self, message: str, warning: bool) -> None:
        if message not in self._said:
            self._said.add(message)
            self._progress.message(redact(message), warning=warning)

    def _live(self) -> Live:
        return Live(
            pid=os.getpid(),
            family=self._clock.family,
            round=self._totals.next_round,
            elapsed=round(self._clock.elapsed, 3),
            calls=self._budget.calls,
            usage=self._budget.usage,
            flights=list(self._clock.flights.copy().values()),
        )
