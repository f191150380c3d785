"""`opencode[:PROVIDER/MODEL]`: OpenCode."""

import json
import os
import re
import time
from pathlib import Path

from ralph.agents.backend import BackendSettings
from ralph.agents.clis.base import TYPED_SYSTEM_PROMPT, CliAgent, Launch, Program, flag, overlay
from ralph.agents.clis.events import CallFailure, Event, EventReader, describe, number
from ralph.agents.failures import Cause, cause_of, reset_time
from ralph.errors import UsageError
from ralph.protocol import Request
from ralph.system.process import Finished

# With no title, it would ask a model for one.
_ALWAYS = ("run", "--format", "json", "--title", "ralph", "--print-logs", "--log-level", "ERROR")
_CONFIG = {"snapshot": False, "share": "disabled", "experimental": {"continue_loop_on_deny": True}}
_TYPED_AGENT = {"mode": "primary", "prompt": TYPED_SYSTEM_PROMPT, "permission": {"*": "deny"}}

_ERRORS = {
    "ProviderAuthError": Cause.KEY,
    "ProviderModelNotFoundError": Cause.MODEL,
    "ContentFilterError": Cause.REFUSED,
    "MessageOutputLengthError": Cause.CUT_OFF,
}
_LOG = re.compile(r'timestamp=\S+ level=ERROR run=\S+ message=("[^"]*"|\S+)')
_LOGGED_ERROR = re.compile(r' error(?:\.\w+)*="(?:\w+Error: )?((?:[^"\\]|\\.)*)"')
_DENIAL = re.compile("The user (?:rejected permission|has specified a rule)|Model tried to call unavailable tool")
# It reports an error that it will not retry within milliseconds, and otherwise waits 2 seconds at the least.
_PATIENCE = 1.2


class OpenCodeAgent(CliAgent):
    # It reports a cost of 0 for a model whose price it does not know, so its figure cannot hold up a budget.
    reports_cost = False
    program = Program(
        name="opencode",
        package="opencode-ai",
        login="run `opencode auth login`",
        key_variables=(),
        provider=None,
        permissions={},  # by default it edits and runs commands in its folder, and is refused the rest
        work_only=("--auto", "--agent", "--dir", "--file", "-f", "--command"),
        logs_matter=True,
    )

    def __init__(self, settings: BackendSettings) -> None:
        super().__init__(settings)
        self._provider, _, bare = self._model.partition("/")
        if (self._model or settings.base_url or settings.key_env) and not (self._provider and bare):
            raise UsageError("OpenCode needs its model as opencode:PROVIDER/MODEL. `opencode models` lists them.")
        self.priced_as = (self._provider, bare) if bare else None
        try:
            self._their_config = json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")
        except ValueError as error:
            raise UsageError(f"OPENCODE_CONFIG_CONTENT is not plain JSON ({error}). Fix it or unset it.") from None

    @property
    def model(self) -> str:
        return self._model.partition("/")[2] or self.name

    def _stored_login(self) -> object:
        """The kind that `opencode auth login` stored for the provider, if any."""
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        try:
            return json.loads((data / "opencode/auth.json").read_bytes())[self._provider]["type"]
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def _who_pays(self) -> str:
        if self._key:
            return super()._who_pays()
        provider, stored = self._provider, self._stored_login()
        if not provider:
            return "opencode picks the provider that is paid. To choose one, use opencode:PROVIDER/MODEL."
        if stored and (provider, stored) != ("anthropic", "oauth"):  # it passes over a Claude subscription
            return (
                f"opencode pays with its login for {provider}, unless its config sets a key. "
                "To choose a key, name its variable as `key_env`."
            )
        return (
            f"opencode pays with any key for {provider} in the environment or its config, since it has no login "
            "there that it can use. To choose a key, name its variable as `key_env`."
        )

    def _launch(self, request: Request, scratch: Path) -> Launch:
        args = [*_ALWAYS, *flag("--model", self._model), *flag("--variant", self._settings.effort)]
        env = {"OPENCODE_DB": ":memory:", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        config = overlay(self._their_config, _CONFIG)
        options = {
            "baseURL": self._settings.base_url,
            "apiKey": self._settings.key_env and f"{{env:{self._settings.key_env}}}",
        }
        if options := {name: value for name, value in options.items() if value}:
            config = overlay(config, {"provider": {self._provider: {"options": options, "models": {self.model: {}}}}})
        if self._key and self._stored_login() == "oauth":
            env["OPENCODE_AUTH_CONTENT"] = "{}"  # or the subscription would take the place of the key and the address
        if request.schema is not None:
            args += ["--pure", "--agent", "ralph-typed"]
            config = overlay(config, {"agent": {"ralph-typed": _TYPED_AGENT}})
            env |= {"OPENCODE_DISABLE_PROJECT_CONFIG": "1", "OPENCODE_DISABLE_CLAUDE_CODE": "1"}
        return Launch(args, env | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}, _OpenCodeReader(request))


class _OpenCodeReader(EventReader):
    """OpenCode's retries cannot be turned off, so it is ended when it is about to make one."""

    _give_up_at: float | None = None
    _lost = False

    def take(self, event: Event) -> None:
        if self._lost:
            return
        match event:
            case {"type": "step_start"}:
                self.text, self.ended, self.failure, self._give_up_at = "", False, None, None
            case {"type": "text", "part": {"text": str(text)}}:
                self.text = f"{self.text}\n{text}" if self.text else text
                self.show(text)
            case {"type": "tool_use", "part": {"tool": str(name), "state": dict(state)}}:
                self.show(describe(name, state.get("input")))
                if _DENIAL.match(str(state.get("error"))):
                    self.deny(describe(name, state.get("input")))
            case {"type": "step_finish", "part": dict(part)}:
                self._count(part)
                self._take_finish(str(part.get("reason")))
            case {"type": "error", "error": dict(error)}:
                data = error.get("data")
                self.failure = _failure(str(error.get("name")), data if isinstance(data, dict) else {})
                self._give_up_at = None

    def _count(self, step: Event) -> None:
        tokens, cost = step.get("tokens"), step.get("cost")
        cache = tokens.get("cache") if isinstance(tokens, dict) else None
        cached, stored = number(cache, "read"), number(cache, "write")
        read = number(tokens, "input") + cached + stored
        written = number(tokens, "output") + number(tokens, "reasoning")
        known = cost if isinstance(cost, int | float) and cost > 0 else None
        if read or written:
            self.spend(read=read, written=written, cached=cached, stored=stored, cost=known)

    def _take_finish(self, reason: str) -> None:
        if reason in ("stop", "tool-calls"):  # it ends on a tool call when that was denied
            self.ended = reason == "stop" or bool(self.denied)
            self.text = self.text if reason == "stop" else ""
        elif reason == "content-filter":
            self.failure = CallFailure(Cause.REFUSED, "a content filter stopped the reply")
        else:
            self.failure = self.failure or CallFailure(Cause.CUT_OFF, "the reply was stopped before its end")
            self._lost = reason == "unknown"  # it would ask again at once, and without end

    def take_log(self, line: str) -> None:
        log = _LOG.match(line)
        if not log or self._lost:
            return
        said = found[1] if (found := _LOGGED_ERROR.search(line)) else "the request failed"
        if log[1] == '"stream error"' and " small=false " in line:
            # The log has no status. That OpenCode means to retry is the sign of an outage.
            cause = Cause.UNREACHABLE if said.startswith("Cannot connect") else cause_of(429, said)
            if " providerID=openai " in line and "exceeded your current quota" in said:
                cause = Cause.CAP
            if self.failure is None:
                self.failure = CallFailure(cause, said)
                self._give_up_at = time.monotonic() + _PATIENCE
        elif log[1] == "process":
            self._give_up_at = None
        elif "ProviderModelNotFoundError" in line:
            self.failure, self._lost = CallFailure(Cause.MODEL, said), True

    def given_up(self) -> bool:
        return self._lost or (self._give_up_at is not None and time.monotonic() > self._give_up_at)

    def finish(self, done: Finished) -> None:
        if not self.began and done.code == 0:
            self.began = "level=ERROR" in done.stdout  # its log is no reply in plain text


def _failure(name: str, data: Event) -> CallFailure:
    message = str(data.get("message") or name)
    cause = _ERRORS.get(name) or cause_of(data.get("statusCode"), f"{message} {data.get('responseBody', '')}")
    if cause is Cause.FAILED and data.get("isRetryable") is True:
        cause = Cause.OUTAGE
    headers = found.items() if isinstance(found := data.get("responseHeaders"), dict) else ()
    return CallFailure(cause, message, reset_time({name: str(value) for name, value in headers}))
