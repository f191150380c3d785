"""What all agent CLIs share: checking their settings, running one call, and reading how it ended."""

import os
import re
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ralph.agents.backend import Backend, BackendSettings, UnreachableError
from ralph.agents.clis.credentials import Credential, exported, undo_all
from ralph.agents.clis.events import CallFailure, EventReader
from ralph.agents.failures import Cause
from ralph.errors import AgentError, FatalAgentError, OutageError, UsageError
from ralph.protocol import Reply, Request
from ralph.system.durations import format_duration
from ralph.system.process import CANNOT_RUN, Finished, run_command
from ralph.system.redaction import guard
from ralph.system.text import clip, one_line

TYPED_SYSTEM_PROMPT = "Answer the request from its own text alone, with the one JSON value that it asks for."

_BAD_START = re.compile(
    r"^.*(?:unknown (?:option|argument)|unexpected argument|invalid values?\b|is invalid|cannot be used"
    r"|error loading config|invalid config).*",
    re.I | re.M,
)


@dataclass(frozen=True, kw_only=True)
class Program:
    """The facts about one CLI."""

    name: str
    package: str
    """On npm."""
    login: str
    """How to sign in."""
    key_variables: tuple[str, ...]
    """Those that it takes in place of its login. The first is the one to advise."""
    provider: str | None
    """Whose price list applies."""
    permissions: Mapping[tuple[str, ...], tuple[str, ...]]
    """Arguments that let it edit and run commands, each under the flags by which the user decides that instead."""
    work_only: tuple[str, ...]
    """More flags that grant tools or files. A typed call gets none of these, nor of those above."""
    login_check: tuple[str, ...] = ()
    """Arguments that make it fail if it has no login, with no request."""
    efforts: tuple[str, ...] = ()
    """The levels that it knows, where it would pass over a wrong one in silence."""
    logs_matter: bool = False
    """Its reader needs stderr while the call runs."""


@dataclass(frozen=True)
class Launch:
    args: Sequence[str]
    env: Mapping[str, str | None]
    reader: EventReader
    final_args: Sequence[str] = ()
    """They follow the user's, and so replace them."""


class CliAgent(Backend):
    can_edit = True
    program: ClassVar[Program]

    def __init__(self, settings: BackendSettings) -> None:
        program, model = self.program, settings.argument.strip()
        self.name = f"{program.name}:{model}" if model else program.name
        path = shutil.which(program.name)
        if not path:
            raise UsageError(
                f"The program `{program.name}` is not on PATH. "
                f"Install it (npm install -g {program.package}), or choose another agent."
            )
        if model.startswith("-"):
            raise UsageError(f"`{model}` is not a model's name. Give extra arguments as `args` in config.yaml.")
        self._flags = {arg.partition("=")[0] for arg in settings.args}
        if self._flags & {"--model", "-m"}:
            raise UsageError(f"Name the model as {program.name}:MODEL, not in `args`, so that ralph knows it.")
        self._key = os.environ.get(settings.key_env or "", "").strip()
        if settings.key_env and not self._key:
            raise UsageError(f"{self.name} takes its key from {settings.key_env}, which is not set. Set it to the key.")
        if settings.effort and program.efforts and settings.effort not in program.efforts:
            known = ", ".join(program.efforts)
            raise UsageError(f"{self.name} has no effort `{settings.effort}`. Use one of: {known}.")
        guard(*filter(None, [settings.key_env]))
        self._path = str(Path(path).absolute())  # calls run in other folders
        self._settings, self._model = settings, model
        self.priced_as = (program.provider, self.model) if program.provider and model else None

    @property
    def model(self) -> str:
        return self._model or self.name

    def diagnose(self) -> str:
        program = self.program
        version = run_command([self._path, "--version"], timeout=60)
        if not version.ok:
            why = one_line(version.stderr or version.stdout, 200) or "no answer"
            raise UsageError(f"{self._path} does not run ({why}). Install it again: npm install -g {program.package}")
        found = f"version {one_line(version.stdout, 60)}"
        if program.login_check and not (self._settings.base_url or self._credentials()):
            with tempfile.TemporaryDirectory(prefix="ralph-") as empty:  # as for a typed call
                if not run_command([self._path, *program.login_check], cwd=Path(empty), timeout=60).ok:
                    raise UsageError(f"{program.name} has no login. {self._how_to_sign_in()}")
            found += ", signed in"
        return f"{found}; {self._who_pays().removesuffix('.')}"

    def prepare(self, say: Callable[[str], None]) -> None:
        say(self._who_pays())

    def _credentials(self) -> list[Credential]:
        """All that go before the login. The first one pays."""
        key_env, own = self._settings.key_env, self._own_credentials()
        return [Credential(f"the key in {key_env}", "remove `key_env` from config.yaml"), *own] if key_env else own

    def _own_credentials(self) -> list[Credential]:
        """Those that the CLI finds by itself."""
        return exported(self.program.key_variables)

    def _who_pays(self) -> str:
        """And how to choose the other."""
        program, base_url = self.program, self._settings.base_url
        if credentials := self._credentials():
            undo = undo_all(credentials) + (" and remove `base_url`" if base_url else "")
            return f"{program.name} pays with {credentials[0].what}, not with its login. To use the login, {undo}."
        if base_url:
            return f"{program.name} calls {base_url}. To pay there with a key, name its variable as `key_env`."
        status = " ".join((program.name, *program.login_check))
        return f"{program.name} pays with its login (see `{status}`). To use a key, set {program.key_variables[0]}."

    @abstractmethod
    def _launch(self, request: Request, scratch: Path) -> Launch:
        """The call's own arguments and variables. Files that it needs go in `scratch`."""

    def call(self, request: Request) -> Reply:
        typed = request.schema is not None
        with tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as scratch:
            empty = Path(scratch, "empty")
            empty.mkdir()
            launch = self._launch(request, Path(scratch))
            reader = launch.reader
            done = run_command(
                [self._path, *launch.args, *self._user_args(typed), *launch.final_args],
                stdin=_not_a_command(request.prompt) if typed else request.prompt,
                cwd=empty if typed else request.cwd or self._settings.cwd,
                env=launch.env,
                timeout=request.timeout,
                family=request.family,
                cancelled=lambda: request.cancelled() or reader.given_up(),
                on_line=reader.feed,
                merge=self.program.logs_matter,
            )
            reader.finish(done)
        return self._reply_from(request, reader, done)

    def _user_args(self, typed: bool) -> list[str]:
        args, permissions = self._settings.args, self.program.permissions
        if not typed:
            undecided = (ours for flags, ours in permissions.items() if self._flags.isdisjoint(flags))
            return [*(arg for ours in undecided for arg in ours), *args]
        granting = {*self.program.work_only, *(flag for flags in permissions for flag in flags)}
        kept, keeping = [], True
        for arg in args:
            if arg.startswith("-"):  # a flag's values go with it
                keeping = arg.partition("=")[0] not in granting
            if keeping:
                kept.append(arg)
        return kept

    def _reply_from(self, request: Request, reader: EventReader, done: Finished) -> Reply:
        failure = reader.failure or self._unexplained(request, reader, done)
        transcript = clip(done.stdout + done.stderr) if failure or not reader.typed else ""
        denied = tuple(reader.denied)
        if failure is None:
            # With no events, the user's arguments or wrapper chose plain text, which is the final message alone.
            return Reply(reader.text if reader.began else done.stdout, reader.usage, None, denied, transcript)
        if failure.cause is Cause.CUT_OFF:
            return Reply(reader.text or failure.message, reader.usage, "cut-off", denied, transcript)
        if failure.cause in (Cause.REFUSED, Cause.FAILED):
            refused = failure.cause is Cause.REFUSED
            return Reply(failure.message, reader.usage, "refused" if refused else "failed", denied, transcript)
        error = self._error(failure, reader)
        error.usage = reader.usage if reader.usage.tokens else None
        raise error

    def _unexplained(self, request: Request, reader: EventReader, done: Finished) -> CallFailure | None:
        """What is wrong with a call whose events named no failure."""
        name, output = self.program.name, done.stderr.strip() or ("" if reader.began else done.stdout.strip())
        if done.timed_out:
            if reader.ended:  # it had answered, and was only slow to exit
                return None
            return CallFailure(Cause.FAILED, f"{name} timed out after {format_duration(request.timeout)}")
        if done.code == 0:
            whole = reader.ended if reader.began else bool(done.stdout.strip()) and not done.clipped
            return None if whole else CallFailure(Cause.CUT_OFF, f"{name} ended before its reply was complete")
        output_tail = one_line(output[-300:])
        if complaint := _BAD_START.search(output[:4000]):
            why = one_line(complaint[0], 300)
        elif "\nOptions:\n" in output:  # it only printed its help
            why = "it did not accept its arguments"
        else:
            why = output_tail if done.code in CANNOT_RUN else ""
        if why and not reader.began:
            raise FatalAgentError(
                f"{name} did not start ({why}). Check its "
                f"settings and `args`, or update it: npm install -g {self.program.package}"
            )
        return CallFailure(Cause.FAILED, f"{name} exited {done.code}{f': {output_tail}' if output_tail else ''}")

    def _error(self, failure: CallFailure, reader: EventReader) -> AgentError:
        said, program = one_line(failure.message[:2000], 300).rstrip("."), self.program
        if failure.cause is Cause.UNREACHABLE and not reader.heard:
            return UnreachableError(f"{said}. Check {self._settings.base_url or 'the network'}")
        if failure.cause in (Cause.OUTAGE, Cause.UNREACHABLE):
            return OutageError(said, failure.reset_at)
        if failure.cause is Cause.CAP:
            return FatalAgentError(f"{self.name} has reached a spending cap ({said}). Raise the cap or add credit.")
        if failure.cause is Cause.MODEL:
            also = ", and check `base_url`" if self._settings.base_url else ""
            return FatalAgentError(
                f"{self.name} cannot use its model ({said}). Name one that you have, as {program.name}:MODEL{also}."
            )
        return FatalAgentError(f"{self.name} has no valid key or login ({said}). {self._how_to_sign_in()}")

    def _how_to_sign_in(self) -> str:
        login, variables = self.program.login, self.program.key_variables
        if self._settings.key_env:
            return f"Check the key in {self._settings.key_env}."
        if credentials := self._credentials():
            return f"Check {credentials[0].what}, or {undo_all(credentials)} and {login}."
        return f"To sign in, {login}{f', or set {variables[0]}' if variables else ''}."


def flag(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


def overlay(base: object, changes: Mapping[str, object]) -> dict[str, object]:
    """The user's settings, with ralph's laid over them at every depth."""
    merged = dict(base) if isinstance(base, dict) else {}
    for name, value in changes.items():
        merged[name] = overlay(merged.get(name), value) if isinstance(value, dict) else value
    return merged


def _not_a_command(prompt: str) -> str:
    """A CLI takes a prompt that starts with a sign such as `/` for one of its own commands."""
    return prompt if prompt[:1].isalnum() else f"Request:\n\n{prompt}"
