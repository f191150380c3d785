"""`codex[:MODEL]`: OpenAI's Codex CLI."""

import json
import os
import re
import time
import tomllib
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ralph.agents.backend import BackendSettings
from ralph.agents.clis.base import CliAgent, Launch, Program, flag
from ralph.agents.clis.credentials import Credential
from ralph.agents.clis.events import CallFailure, Event, EventReader, number
from ralph.agents.failures import Cause, cause_of
from ralph.agents.schema import strict
from ralph.protocol import Request
from ralph.system.durations import seconds_in
from ralph.system.files import read_if_there
from ralph.system.process import Finished

_ALWAYS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check")
_SETTINGS = {
    "approval_policy": "never",
    "analytics.enabled": False,
    "features.unbounded_connection_retries": False,
    "features.memories": False,  # no call may see an earlier one
}
# Codex has no switch for "no tools". These leave it only a patch tool, which the read-only sandbox refuses.
_TOOL_FEATURES = (
    *("shell_tool", "unified_exec", "view_image", "image_generation", "browser_use", "computer_use", "multi_agent"),
    *("apps", "plugins", "tool_suggest", "hooks", "goals", "sleep_tool", "shell_snapshot"),
)
_TYPED_SETTINGS = {
    "sandbox_mode": "read-only",
    "project_doc_max_bytes": 0,
    "web_search": "disabled",
    "agents.enabled": False,
    "skills.include_instructions": False,
    **{f"features.{name}": False for name in _TOOL_FEATURES},
}
_NO_RETRIES = {"request_max_retries": 0, "stream_max_retries": 0}

# A failed turn has no status field, only Codex's own wording of the error.
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3})\b")
_WORDINGS = {
    Cause.CUT_OFF: r"reason: max_output_tokens|stream closed before response\.completed",
    Cause.REFUSED: r"reason: content_filter|flagged",
    Cause.CAP: r"^Quota exceeded|out of credits|spend cap|upgrade to Plus:",
    Cause.KEY: r"^Missing environment variable|sign in again|not logged in",
    Cause.UNREACHABLE: r"^Connection failed|error sending request",
    Cause.OUTAGE: r"usage limit|rate limit|high demand|at capacity|stream disconnected|timed out",
}
_RESET = re.compile(r"try again (?:at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M|in ([^,]{1,60}))", re.I)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SHELL = re.compile(r"""\S*sh -l?c (['"]?)(.*)\1""", re.S)


class CodexAgent(CliAgent):
    _assumed = ""
    """The model that the user's config.toml chooses, when the spec names none."""
    program = Program(
        name="codex",
        package="@openai/codex",
        login="run `codex login`",
        key_variables=("CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
        provider="openai",
        permissions={
            ("-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo"): (
                "--sandbox=workspace-write",
            )
        },
        work_only=("--add-dir", "--enable", "-C", "--cd"),
        login_check=("login", "status"),
    )

    def __init__(self, settings: BackendSettings) -> None:
        super().__init__(settings)
        chosen = (_user_config() or {}).get("model")
        overridden = self._model or self._flags & {"-p", "--profile", "-c", "--config"}
        if isinstance(chosen, str) and not overridden:
            self._assumed, self.priced_as = chosen, ("openai", chosen)

    @property
    def model(self) -> str:
        return self._assumed or super().model

    def _own_credentials(self) -> list[Credential]:
        provider, keys = (_user_config() or {}).get("model_provider", "openai"), super()._own_credentials()
        if provider == "openai" or self._settings.base_url:
            return keys
        own = Credential(
            f"your account at the provider `{provider}`", "remove `model_provider` from Codex's config.toml"
        )
        return [own, *keys]

    def _launch(self, request: Request, scratch: Path) -> Launch:
        args = [*_ALWAYS, *flag("--model", self._model)]
        theirs = _user_config()
        settings: dict[str, object] = _SETTINGS | self._provider(theirs or {})
        if self._settings.effort:
            settings["model_reasoning_effort"] = self._settings.effort
        if request.schema is not None:
            (scratch / "schema.json").write_text(json.dumps(strict(request.schema)))
            args += ["--output-schema", str(scratch / "schema.json")]
            settings |= _TYPED_SETTINGS
            if theirs is None:
                args.append("--ignore-user-config")  # the only other way to keep its MCP servers out
            elif isinstance(servers := theirs.get("mcp_servers"), dict):
                settings["mcp_servers"] = {name: {"enabled": False} for name in servers}
        args += [part for name, value in settings.items() for part in ("-c", f"{name}={_toml(value)}")]
        return Launch(args, {"CODEX_API_KEY": self._key} if self._key else {}, _CodexReader(request))

    def _provider(self, theirs: Mapping[str, Any]) -> dict[str, object]:
        """Retries are a setting of the provider, and the built-in one takes no settings: see `_CodexReader`."""
        if self._settings.base_url:
            provider = {"name": "ralph", "base_url": self._settings.base_url, "wire_api": "responses"} | _NO_RETRIES
            if self._settings.key_env or os.environ.get("CODEX_API_KEY"):
                provider["env_key"] = "CODEX_API_KEY"
            return {"model_provider": "ralph", "model_providers.ralph": provider}
        if not isinstance(providers := theirs.get("model_providers"), dict):
            return {}
        own = [name for name, provider in providers.items() if isinstance(provider, dict) and "base_url" in provider]
        key = {"env_key": "CODEX_API_KEY"} if self._key else {}
        return {"model_providers": dict.fromkeys(own, _NO_RETRIES | key)}


def _user_config() -> dict[str, Any] | None:
    """None if it cannot be read here, although Codex, which knows a newer TOML, may."""
    path = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    try:
        return tomllib.loads((read_if_there(path) or b"").decode("utf-8-sig"))
    except (OSError, ValueError):
        return None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(name)}={_toml(inner)}" for name, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class _CodexReader(EventReader):
    _retrying = False

    def take(self, event: Event) -> None:
        match event:
            case {"type": "item.started" | "item.completed", "item": dict(item)}:
                self._take_item(item, started=event["type"] == "item.started")
            case {"type": "turn.completed"}:
                self.ended, self.failure = True, None
                if isinstance(usage := event.get("usage"), dict):
                    self.spend(
                        read=number(usage, "input_tokens"),
                        written=number(usage, "output_tokens"),
                        cached=number(usage, "cached_input_tokens"),
                        stored=number(usage, "cache_write_input_tokens"),
                    )
            case {"type": "turn.failed"}:
                error = event.get("error")
                self.failure = _failure(str(error.get("message") if isinstance(error, dict) else error))
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                # A broken WebSocket is left to Codex, which falls back to HTTPS. An answer of the service is final.
                status = _STATUS.search(message)
                if status and (status[1] == "401" or not re.search("wss?://", message)):
                    self.failure, self._retrying = _failure(message.partition("(")[2].removesuffix(")")), True

    def given_up(self) -> bool:
        return self._retrying

    def _take_item(self, item: Event, *, started: bool) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.text = text
                self.show(text)
                return
            case {"type": "command_execution", "command": str(command)}:
                doing = f"shell: {inner[2] if (inner := _SHELL.fullmatch(command)) else command}"
            case {"type": "file_change", "changes": list(changes)}:
                doing = "edit: " + ", ".join(str(change.get("path")) for change in changes if isinstance(change, dict))
            case {"type": "mcp_tool_call", "server": str(server), "tool": str(tool)}:
                doing = f"{server}: {tool}"
            case {"type": "web_search", "query": str(query)}:
                doing = f"search: {query}"
            case _:
                return
        if started:
            self.text = ""  # what it said before a tool call is not its final message
            self.show(doing)
        if item.get("status") == "declined":
            self.deny(doing)

    def finish(self, done: Finished) -> None:
        if "error=patch rejected" in done.stderr:
            self.deny("apply_patch")


def _failure(message: str) -> CallFailure:
    status = _STATUS.search(message)
    cause = cause_of(int(status[1]) if status else None, message)
    if cause is Cause.FAILED and not status:
        cause = next((cause for cause, wording in _WORDINGS.items() if re.search(wording, message, re.I)), cause)
    return CallFailure(cause, message, _reset_time(message))


def _reset_time(message: str) -> float | None:
    """Codex gives local time, with the seconds cut off, and with no date if it is today."""
    if not (found := _RESET.search(message)):
        return None
    month, day, year, hour, minute, half, wait = found.groups()
    if wait:
        return time.time() + seconds_in(wait)
    try:
        date = datetime(int(year), _MONTHS.index(month) + 1, int(day)) if month else datetime.now()
        reset = date.replace(hour=int(hour) % 12 + 12 * (half in "Pp"), minute=int(minute), second=0, microsecond=0)
        return (reset + timedelta(minutes=1)).timestamp()
    except (ValueError, OverflowError):
        return None
