"""`claude[:MODEL]`: Claude Code."""

import json
import os
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from ralph.agents.clis.base import TYPED_SYSTEM_PROMPT, CliAgent, Launch, Program, flag
from ralph.agents.clis.claude_settings import BASE_URL, BEFORE_THE_LOGIN, HELPER, TOKEN, ClaudeSettings, user_file
from ralph.agents.clis.credentials import Credential
from ralph.agents.clis.events import CallFailure, Event, EventReader, describe, number
from ralph.agents.failures import Cause, cause_of
from ralph.protocol import Request, Usage

_ALIASES = {
    "opus": "claude-opus-5-6",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
_ALWAYS = ("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence")
# Not --bare, which would also leave out a subscription's login. Nor --json-schema: the prompt asks for plain JSON, and
# with that flag Claude Code answers plain JSON with a second request, to have it again through a tool.
_TYPED = ("--safe-mode", "--disable-slash-commands", "--tools", "", "--system-prompt", TYPED_SYSTEM_PROMPT)
_TYPED_VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or @path reads that file, even with no tools
    "DISABLE_PROMPT_CACHING": "1",  # it would pay extra to cache the whole request, which no later one starts with
}
_ERRORS = {
    "authentication_failed": Cause.KEY,
    "no_credential": Cause.KEY,
    "billing_error": Cause.CAP,
    "model_not_found": Cause.MODEL,
    "max_output_tokens": Cause.CUT_OFF,
    "error_max_turns": Cause.CUT_OFF,
    "error_max_budget_usd": Cause.CUT_OFF,
}
_OUTAGES = ("rate_limit", "server_error", "usage_limit_reached")
_RESUMING = ("Output token limit hit", "Your response above was cut off")


class ClaudeAgent(CliAgent):
    reports_cost = True
    program = Program(
        name="claude",
        package="@anthropic-ai/claude-code",
        login="run `claude auth login`",
        key_variables=("ANTHROPIC_API_KEY",),
        provider="anthropic",
        permissions={
            ("--permission-mode", "--dangerously-skip-permissions"): ("--permission-mode", "acceptEdits"),
            ("--permission-prompts", "--permission-prompt-tool"): ("--permission-prompts", "none"),
            ("--allowedTools", "--allowed-tools"): ("--allowedTools=Bash",),
        },
        work_only=("--tools", "--add-dir", "--mcp-config", "--plugin-dir", "--agent", "--agents", "--chrome"),
        login_check=("auth", "status"),
        efforts=("low", "medium", "high", "xhigh", "max"),
    )

    @property
    def model(self) -> str:
        name = self._typed_model().removesuffix("[1m]")
        return os.environ.get(f"ANTHROPIC_DEFAULT_{name.upper()}_MODEL") or _ALIASES.get(name, name)

    def _typed_model(self) -> str:
        """Never the CLI's own default, which cannot be known, so that a writer and its judge are sure to differ."""
        return self._model or (
            "opus" if self._settings.side == "judge" else os.environ.get("ANTHROPIC_MODEL") or "sonnet"
        )

    def _answered_by(self, model: str) -> None:
        self.priced_as = ("anthropic", model)  # for a call that is ended before it can state its cost

    @cached_property
    def _their_settings(self) -> ClaudeSettings:
        given, sources = self._value_of("--settings"), self._value_of("--setting-sources")
        return ClaudeSettings(self._settings.cwd, given=given, sources=sources)

    def _value_of(self, name: str) -> str | None:
        words = [word for arg in self._settings.args for word in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
        return dict(pairwise(words)).get(name)

    def _own_credentials(self) -> list[Credential]:
        return self._their_settings.credentials()

    def _who_pays(self) -> str:
        return super()._who_pays() + self._left_out()

    def _how_to_sign_in(self) -> str:
        advice = super()._how_to_sign_in()
        if os.environ.get("CLAUDECODE") and not self._credentials():
            advice = (
                f"Claude Code hides {TOKEN} from the commands that it runs. To sign in, {self.program.login} in a "
                f'terminal, or add {{"env": {{"{TOKEN}": "YOUR-TOKEN"}}}} to {user_file()}.'
            )
        return advice + self._left_out()

    def _left_out(self) -> str:
        if self._key or not (files := self._their_settings.left_out):
            return ""
        return (
            f" Only the agent that edits files in `ralph run` uses the credentials in {files[0]}, since that file may "
            f"have come with the project. To use them for all calls, move them to {user_file()}."
        )

    def _forced(self) -> dict[str, str]:
        """What `base_url` and `key_env` stand for."""
        forced = {BASE_URL: self._settings.base_url} if self._settings.base_url else {}
        if self._key:
            is_token = self._settings.key_env == TOKEN or self._key.startswith("sk-ant-oat")
            forced |= dict.fromkeys(BEFORE_THE_LOGIN, "") | {TOKEN if is_token else "ANTHROPIC_API_KEY": self._key}
        return forced

    def _launch(self, request: Request, scratch: Path) -> Launch:
        model = self._model if request.schema is None else self._typed_model()
        args = [*_ALWAYS, *flag("--model", model), *flag("--effort", self._settings.effort)]
        env: dict[str, str | None] = {
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # no call may see an earlier one
            "CLAUDECODE": None,  # set when Claude Code started ralph, but this session is one of its own
        }
        if "--fallback-model" not in self._flags:
            env["CLAUDE_CODE_NO_MODEL_FALLBACK"] = "1"  # or another model would answer under this one's name
        if request.schema is not None:
            args += _TYPED
            env |= _TYPED_VARIABLES
        forced, final_args = self._forced(), []
        env |= {name: value or None for name, value in forced.items() if name != HELPER}
        if settings := self._their_settings.for_call(forced):
            (scratch / "settings.json").write_text(json.dumps(settings))
            final_args = ["--settings", str(scratch / "settings.json")]
        return Launch(args, env, _ClaudeReader(request, self._answered_by), final_args)


class _ClaudeReader(EventReader):
    def __init__(self, request: Request, answered_by: Callable[[str], None]) -> None:
        super().__init__(request)
        self._answered_by = answered_by
        self._error = ""
        self._reset_at: float | None = None
        self._message: object = None
        self._mid_reply = self._resumed = False

    def take(self, event: Event) -> None:
        match event:
            case {"type": "assistant", "error": str(error)}:
                self._error = error
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                self._mid_reply = True
                if message.get("id") != self._message:  # each block repeats its message's usage
                    self._message = message.get("id")
                    self._count(message.get("usage"))  # all that is known of a call that never gets to its result
                if isinstance(model := message.get("model"), str) and not event.get("parent_tool_use_id"):
                    self._answered_by(model)
                for block in blocks:
                    self._take_block(block)
            case {"type": "user"}:
                self._mid_reply = False
                match event:
                    case {"isSynthetic": True, "message": {"content": [{"text": str(text)}]}}:
                        self._resumed |= text.startswith(_RESUMING)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                stopped = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
                self._reset_at = (number(limit, "resetsAt") or None) if stopped else None
            case {"type": "result"}:
                self._take_totals(event)
                self._take_result(event)

    def _take_block(self, block: object) -> None:
        match block:
            case {"type": "text", "text": str(text)}:
                self.show(text)
            case {"type": "tool_use", "name": str(name), "input": arguments}:
                self.show(describe(name, arguments))

    def _count(self, usage: object) -> None:
        if isinstance(usage, dict):
            cached, stored = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
            read = number(usage, "input_tokens") + cached + stored
            self.spend(read=read, written=number(usage, "output_tokens"), cached=cached, stored=stored)

    def _take_totals(self, result: Event) -> None:
        self.usage = Usage()
        models = result.get("modelUsage")
        if models and isinstance(models, dict):  # unlike `usage`, it includes sub-agents
            for usage in models.values():
                cached, stored = number(usage, "cacheReadInputTokens"), number(usage, "cacheCreationInputTokens")
                read = number(usage, "inputTokens") + cached + stored
                self.spend(read=read, written=number(usage, "outputTokens"), cached=cached, stored=stored)
        else:
            self._count(result.get("usage"))
        if isinstance(cost := result.get("total_cost_usd"), int | float) and cost >= 0:
            self.spend(read=0, written=0, cost=cost)
        for denial in denials if isinstance(denials := result.get("permission_denials"), list) else ():
            if isinstance(denial, dict):
                self.deny(describe(str(denial.get("tool_name")), denial.get("tool_input")))

    def _take_result(self, result: Event) -> None:
        said, value = result.get("result"), result.get("structured_output")
        self.ended, self.failure = True, None
        self.text = json.dumps(value, ensure_ascii=False) if value is not None else str(said or "")
        subtype, stop = str(result.get("subtype", "success")), result.get("stop_reason")
        if stop == "refusal":
            self.failure = CallFailure(Cause.REFUSED, self.text)
        elif result.get("is_error") or subtype != "success":  # a failed request still has the subtype `success`
            match result.get("errors"):
                case [str(first), *_]:
                    self.text = self.text or first
            self.failure = CallFailure(self._cause(result, subtype), self.text or subtype, self._reset_at)
        elif stop in ("max_tokens", "model_context_window_exceeded") or (
            self.typed and self._resumed and value is None
        ):
            self.failure = CallFailure(Cause.CUT_OFF, self.text)  # after a resume, `result` holds only the last part

    def _cause(self, result: Event, subtype: str) -> Cause:
        codes, status = (str(result.get("api_error")), self._error, subtype), result.get("api_error_status")
        if known := next((_ERRORS[code] for code in codes if code in _ERRORS), None):
            return known
        if self._reset_at and status == 429:
            return Cause.OUTAGE
        if status:
            return cause_of(status, f"{result.get('api_error_code')} {self.text}")
        if "connection_failed" in codes:
            return Cause.CUT_OFF if self._mid_reply else Cause.UNREACHABLE
        return Cause.OUTAGE if any(code in _OUTAGES for code in codes) else Cause.FAILED
