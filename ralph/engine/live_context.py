"""The context of a live round: it does what the step asks, unless the journal already holds the result."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ralph.agents.forms import FormRequest
from ralph.agents.schema import grounds_of, schema_of, with_grounds_first, without
from ralph.engine.base_context import BaseContext
from ralph.engine.caller import Caller
from ralph.engine.looking import LEAST_ROOM, Turn, do_looks, fitted, or_looks, room_in
from ralph.engine.prompting import Prompter
from ralph.errors import RalphError
from ralph.looks import Seen
from ralph.protocol import Ask, Reply, Request
from ralph.store.checkpoints import Checkpoints
from ralph.store.journal import Journal, JournalReader, fingerprint
from ralph.store.records import CallRecord, Limits
from ralph.system.process import Finished, run_command
from ralph.system.redaction import redact, redact_bytes
from ralph.system.text import one_line

T = TypeVar("T")

TYPED_TIMEOUT = 5 * 60.0
WORK_TIMEOUT = 30 * 60.0


@dataclass(frozen=True)
class Tools:
    """What all rounds of a session work with."""

    checkpoints: Checkpoints
    caller: Caller
    limits: Limits
    say: Callable[[str, bool], None]


class LiveContext(BaseContext):
    def __init__(
        self, tools: Tools, number: int, journal: Journal, prompter: Prompter, earlier: Sequence[JournalReader] = ()
    ) -> None:
        """A reply in an `earlier` journal is reused for the same prompt."""
        super().__init__(tools.checkpoints.folder.info, number, tools.checkpoints.files)
        self.journal = journal
        self.prompter = prompter
        self.agents: dict[str, None] = {}
        """Who answered in this round, as an ordered set."""
        self._tools, self._earlier = tools, earlier
        self._clock = tools.caller.clock
        self._used: dict[str, set[str]] = {}
        """The keys that each name has been used with."""
        self._fan_outs = 0
        """How many calls of `parallel` with several jobs are under way. They can be nested."""

    def seeing(self, files: Mapping[str, str | bytes]) -> "LiveContext":
        """This context, reading `files` as if they had been written already."""
        fresh = {name: data.encode(errors="replace") if isinstance(data, str) else data for name, data in files.items()}
        self._files = {**self._files, **fresh}
        return self

    def reread(self, name: str) -> bytes | None:
        found = self._tools.checkpoints.reread(name)
        found = found and redact_bytes(found)
        if found is not None and (found != self.read(name) or self._saved(f"edited-{name}") is not None):
            self.save(f"edited-{name}", found)
        return found

    def effect(self, name: str, kind: type[T], act: Callable[[], T], key: str = "") -> T:
        with self._once(f"the step `{name}`", "name", key):
            saved = self.journal.effect(name, kind)
            if saved is None or saved.key != fingerprint(key):
                self.journal.save_effect(name, fingerprint(key), act())
                saved = self.journal.effect(name, kind)  # read back, so that a resume sees exactly the same value
                assert saved is not None
            return saved.result

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        if len(jobs) < 2:
            return super().parallel(jobs)
        with self._tools.checkpoints.mutex:
            self._fan_outs += 1
        try:
            return super().parallel(jobs)
        finally:
            with self._tools.checkpoints.mutex:
                self._fan_outs -= 1

    def shell(
        self,
        command: str,
        cwd: Path,
        timeout: float | None = None,
        env: Mapping[str, str | None] | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> Finished:
        self.check()
        name = f"$ {one_line(redact(command), 80)}"
        with self._clock.flight(name):
            done = run_command(
                command,
                cwd=cwd,
                env={"RALPH_ROUND": str(self.round), **(env or {})},
                timeout=timeout or self._tools.limits.call_timeout or WORK_TIMEOUT,
                family=self._clock.family,
                cancelled=self._clock.cancelled,
                on_line=on_line,
                merge=True,
            )
        if done.timed_out:
            self.check()
        return done

    def save(self, name: str, content: str | bytes) -> None:
        self.journal.save(name, content)

    def say(self, message: str, *, warning: bool = False) -> None:
        self._tools.say(message, warning)

    def check(self) -> None:
        self._clock.check()

    def off_the_clock(self) -> AbstractContextManager[None]:
        return self._clock.paused()

    def _typed_reply(self, name: str, ask: Ask[Any], turn: Turn) -> Reply:
        request = self._short_request(ask) or self._full_request(ask, turn)
        allowed = max(TYPED_TIMEOUT, 2 * self._tools.caller.agents.seconds_for(ask.role, request.prompt))
        request = replace(
            request,
            round=self.round,
            slot=ask.slot,
            parallel=self._fan_outs > 0,
            retry=turn.complaint is not None,
            timeout=self._tools.limits.call_timeout or allowed,
        )
        with self._once(f"the call `{name}`", "slot or label", request.prompt):
            saved = self.journal.call(name)
            if saved and saved[0].request == fingerprint(request.prompt):
                return self._reuse(*saved)
            for saved in (journal.call(name) for journal in self._earlier):
                if saved and saved[0].request == fingerprint(request.prompt) and not saved[0].flaw:
                    return self._reuse(*saved)
            return self._call(name, request)

    def _short_request(self, ask: Ask[Any]) -> Request | None:
        backend = self._tools.caller.agents.playing(ask.role)[0]
        if not (backend.short_prompts and (short := self.prompter.short(ask.role, ask.values))):
            return None
        prompt, form = short
        schema = schema_of(ask.reply)
        return FormRequest(role=ask.role, prompt=prompt.text, shared=prompt.shared, schema=schema, form=form)

    def _full_request(self, ask: Ask[Any], turn: Turn) -> Request:
        schema, looks = without(schema_of(ask.reply), ask.unasked), None
        grounds = grounds_of(ask.reply) if self._info.grounds_first else ()
        if self._info.grounds_first:
            schema = with_grounds_first(schema, grounds)
        if ask.looking:
            room = self._room(ask, turn)
            turns = turn.looks_left if room >= LEAST_ROOM else 0
            looks = self.prompter.looks(fitted(ask.looking.seen, room), turns, could_look=ask.looking.turns > 0)
            schema = or_looks(schema, grounds) if turns else schema
        prompt = self.prompter.compose(ask.role, ask.values, schema, turn.complaint, looks, in_order=bool(grounds))
        return Request(role=ask.role, prompt=prompt.text, shared=prompt.shared, schema=schema)

    def _look(self, requested: Sequence[Any], ask: Ask[Any], turn: Turn) -> list[Seen]:
        assert ask.looking
        return do_looks(requested, ask.looking, self._room(ask, turn))

    def _room(self, ask: Ask[Any], turn: Turn) -> int:
        """For the results of looks."""
        offer = self.prompter.looks([], 1, could_look=True)
        rest = self.prompter.compose(ask.role, ask.values, or_looks(schema_of(ask.reply)), None, offer).text
        return min(turn.room, room_in(self._tools.caller.agents.context_tokens(ask.role), rest))

    def _work_reply(self, name: str, role: str, slot: int, values: Mapping[str, Any], cwd: Path) -> Reply:
        with self._once(f"the call `{name}`", "role or slot"):
            if saved := self.journal.call(name):  # its edits are made, even if the prompt has changed since
                return self._reuse(*saved)
            self._tools.caller.agents.require_editor(role)
            prompt = self.prompter.compose(role, values).text
            timeout = self._tools.limits.call_timeout or WORK_TIMEOUT
            return self._call(
                name, Request(role=role, round=self.round, slot=slot, prompt=prompt, cwd=cwd, timeout=timeout)
            )

    @contextmanager
    def _once(self, what: str, remedy: str, key: str | None = None) -> Iterator[None]:
        """Refuse a name whose second use would get the result of its first. One that raised may be used again.

        With another prompt or `key`, the second use does get its own result. Released loops may rely on that.
        """
        problem = f"The loop uses {what} twice in a round"
        advice, mark = f"Give each use a {remedy} of its own.", fingerprint(key or "")
        with self._tools.checkpoints.mutex:
            keys = self._used.setdefault(what, set())
            if mark in keys or (keys and key is None):
                raise RalphError(f"{problem}. {advice}")
            if keys:
                self.say(f"{problem}, so a resume would do it again. {advice}", warning=True)
            keys.add(mark)
        try:
            yield
        except BaseException:
            keys.discard(mark)
            raise

    def _saved(self, name: str) -> bytes | None:
        return self.journal.read(name)

    def _reuse(self, record: CallRecord, reply: Reply) -> Reply:
        self.agents[record.agent] = None
        return reply

    def _call(self, name: str, request: Request) -> Reply:
        self.check()
        self.journal.begin_call(name, request.prompt)
        budget = self._tools.caller.budget

        def record(saved_as: str, agent: str, reply: Reply) -> CallRecord:
            call = CallRecord(
                role=request.role,
                slot=request.slot,
                request=fingerprint(request.prompt),
                agent=agent,
                seconds=round(time.monotonic() - started, 3),
                usage=reply.usage,
                flaw=reply.flaw,
                denied=reply.denied,
            )
            budget.add(reply.usage)
            self.journal.end_call(saved_as, call, reply)
            return call

        def record_unused(agent: str, reply: Reply) -> None:
            record(f"unused-{os.urandom(4).hex()}-{name}", agent, reply)

        with budget.slot(self.check):
            started = time.monotonic()
            agent, reply = self._tools.caller.call(name, request, record_unused)
            return self._reuse(record(name, agent, reply), reply)
