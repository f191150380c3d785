"""`gemini[:MODEL]`: Google's Gemini CLI."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any

from ralph.agents.clis.base import TYPED_SYSTEM_PROMPT, CliAgent, Launch, Program, flag, overlay
from ralph.agents.clis.events import CallFailure, Event, EventReader, describe, number
from ralph.agents.failures import Cause, cause_of
from ralph.errors import FatalAgentError
from ralph.protocol import Request
from ralph.system.durations import seconds_in
from ralph.system.files import read_if_there
from ralph.system.process import Finished
from ralph.system.text import MB, clip

_NO_TOOLS = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
# At the lowest priority, so that each of the user's own rules wins.
_SHELL = """[[rule]]
toolName = "run_shell_command"
decision = "allow"
priority = 0
allowRedirection = true
allowCommandSubstitution = true
"""
_TYPED_SETTINGS = {
    "experimental": {"enableAgents": False},
    "skills": {"enabled": False},
    "context": {"memoryBoundaryMarkers": []},  # no GEMINI.md from the folders above
}
_APPROVAL_FLAGS = ("--approval-mode", "--yolo", "-y")
_LOGIN_SETTINGS = ("security", "model", "modelConfigs", "privacy", "billing", "advanced")
_LOGIN_FILE = re.compile(r"cred|account|token|installation_id|^\.env$")
_NOT_LINKED = ("settings.json", "policies", "tmp", "history", "projects.json")
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)

_API_KEY, _GOOGLE_LOGIN = "gemini-api-key", "oauth-personal"
_PAYERS = {
    _API_KEY: "a key that it has stored or finds in a .env file, if any, since GEMINI_API_KEY is not set",
    _GOOGLE_LOGIN: "its Google sign-in, which needs a Gemini Code Assist licence",
    "vertex-ai": "its Vertex AI project",
}
_CHOSEN_BY = {"GOOGLE_GENAI_USE_GCA": _GOOGLE_LOGIN, "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai"}

_NO_LOGIN = 41
_INELIGIBLE = re.compile(r"[^:\n]{0,200}Gemini Code Assist for individuals")
_FINISH = re.compile(rb'"finish_reasons": \[\s*"(\w+)"')
_FINISHES = {b"length": Cause.CUT_OFF, b"content_filter": Cause.REFUSED}
_STATUS = re.compile(r"^  (?:status|code): (\d{3}),?$", re.M)
_NETWORK = re.compile(r"fetch failed|ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|UND_ERR|terminated")
_WAIT = re.compile(r"retryDelayMs: ([\d.]+)|(?:reset after|retry in) ([\d.hms]+)")
_DENIALS = ("policy_violation", "tool_not_registered", "path_not_in_workspace")


class GeminiAgent(CliAgent):
    program = Program(
        name="gemini",
        package="@google/gemini-cli",
        login="run `gemini` and choose an API key or Vertex AI",
        key_variables=("GEMINI_API_KEY",),
        provider="google",
        permissions={_APPROVAL_FLAGS: ("--approval-mode=auto_edit",)},
        work_only=("--include-directories", "--allowed-tools", "--policy", "--admin-policy", "--extensions", "-e"),
        efforts=("minimal", "low", "medium", "high"),
    )

    def _sign_in_method(self) -> str:
        """Unlike the other CLIs, Gemini puts the method in its settings before a key in the environment."""
        theirs = _read_settings(_settings_file())
        match overlay(theirs, self._sign_in_override(theirs)):
            case {"security": {"auth": {"selectedType": str(method)}}} if method:
                return method
        return next((method for name, method in _CHOSEN_BY.items() if os.environ.get(name) == "true"), _API_KEY)

    def _who_pays(self) -> str:
        if self._key:
            return super()._who_pays()
        method = self._sign_in_method()
        payer = _PAYERS.get(method, f"its `{method}` sign-in")
        if method != _API_KEY:
            return f"gemini pays with {payer}. {_how_to_use_a_key()}"
        return (
            f"gemini pays with {keys[0].what if (keys := self._credentials()) else payer}. To use Vertex AI or a "
            "Gemini Code Assist licence, run `gemini` and choose it with /auth."
        )

    def _how_to_sign_in(self) -> str:
        method = self._sign_in_method()
        if method == _API_KEY:
            return super()._how_to_sign_in()
        if method == _GOOGLE_LOGIN:
            return f"Google no longer serves Gemini CLI to free, AI Pro or AI Ultra accounts. {_how_to_use_a_key()}"
        return f"Check your Google Cloud credentials. {_how_to_use_a_key()}"

    def _launch(self, request: Request, scratch: Path) -> Launch:
        typed, log = request.schema is not None, scratch / "requests.log"
        self._make_home(scratch / "home", log, typed=typed)
        args = ["--output-format", "stream-json", "--skip-trust", *flag("--model", self._model)]
        env = {"GEMINI_CLI_HOME": str(scratch / "home"), "GEMINI_CLI_NO_RELAUNCH": "1"}
        if self._settings.base_url:
            env["GOOGLE_GEMINI_BASE_URL"] = self._settings.base_url
        if self._key:
            env["GEMINI_API_KEY"] = self._key
        if typed:
            # @path needs no guard of its own: Gemini reads only within its folder, and that is empty.
            (scratch / "system.md").write_text(TYPED_SYSTEM_PROMPT)
            env |= {"GEMINI_SYSTEM_MD": str(scratch / "system.md"), "TMPDIR": str(scratch)}
        return Launch(args, env, _GeminiReader(request, log))

    def _make_home(self, home: Path, log: Path, *, typed: bool) -> None:
        """Gemini takes settings only from files, so a call gets a home of its own with links to the user's."""
        theirs, ours = _settings_file().parent, home / ".gemini"
        real = theirs.parent
        (ours / "policies").mkdir(parents=True)
        linked = [path for path in theirs.glob("*") if path.name not in _NOT_LINKED]
        linked += [*theirs.glob("policies/*"), real / ".env", real / ".agents"]
        for path in linked:
            if path.exists() and (not typed or (path.parent.name != "policies" and _LOGIN_FILE.search(path.name))):
                (home / path.relative_to(real)).symlink_to(path)
        if typed or self._flags.isdisjoint(_APPROVAL_FLAGS):
            (ours / "policies" / f"{home.parent.name}.toml").write_text(_NO_TOOLS if typed else _SHELL)
        settings = _read_settings(_settings_file())
        if typed:
            settings = {name: settings[name] for name in _LOGIN_SETTINGS if name in settings} | _TYPED_SETTINGS
        (ours / "settings.json").write_text(json.dumps(overlay(settings, self._overrides(settings, log))))

    def _overrides(self, theirs: dict[str, Any], log: Path) -> dict[str, object]:
        settings: dict[str, object] = {
            "general": {"maxAttempts": 1, "enableAutoUpdate": False},
            # Its events do not say why a reply ended. This local file does.
            "telemetry": {"enabled": True, "target": "local", "outfile": str(log), "logPrompts": False},
        }
        if self._settings.effort:
            config = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": self._settings.effort.upper()}}}
            settings["modelConfigs"] = {"customOverrides": [{"match": {"isChatModel": True}, "modelConfig": config}]}
        return settings | self._sign_in_override(theirs)

    def _sign_in_override(self, theirs: dict[str, Any]) -> dict[str, object]:
        own_server = self._settings.base_url or (os.environ.get("GOOGLE_GEMINI_BASE_URL") and "security" not in theirs)
        return {"security": {"auth": {"selectedType": _API_KEY}}} if self._key or own_server else {}


def _settings_file() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", "settings.json").absolute()


def _how_to_use_a_key() -> str:
    return (
        f'To use a key, set GEMINI_API_KEY, and set security.auth.selectedType to "{_API_KEY}" in {_settings_file()}.'
    )


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else "{}"
        return dict(json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)))
    except (OSError, ValueError, TypeError) as error:
        raise FatalAgentError(f"Cannot read Gemini CLI's settings in {path} ({error}). Fix that file.") from None


class _GeminiReader(EventReader):
    def __init__(self, request: Request, log: Path) -> None:
        super().__init__(request)
        self._log = log
        self._calls: dict[str, str] = {}
        self._complaint = ""
        self._error: str | None = None

    def take(self, event: Event) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.text += text
                if len(self.text) > 2 * MB:
                    self.text = clip(self.text, 3 * MB // 2)
            case {"type": "tool_use", "tool_name": str(name), "tool_id": str(call)}:
                self._calls[call] = describe(name, event.get("parameters"))
                self.show(self.text)  # only when it is whole, since redaction cannot know half of a key
                self.show(self._calls[call])
                self.text = ""
            case {"type": "tool_result", "tool_id": str(call)}:
                doing = self._calls.pop(call, call)
                match event.get("error"):
                    case {"type": code, "message": str(why)} if code in _DENIALS or why.startswith("Path not in"):
                        self.deny(doing)
            case {"type": "error", "severity": "error", "message": str(message)}:
                self._complaint = message
            case {"type": "result"}:
                self.show(self.text)
                self._take_result(event)

    def _take_result(self, result: Event) -> None:
        if isinstance(stats := result.get("stats"), dict):
            read = number(stats, "input_tokens")
            written = max(number(stats, "total_tokens") - read, number(stats, "output_tokens"))  # with its thinking
            self.spend(read=read, written=written, cached=number(stats, "cached"))
        match result:
            case {"status": "success"}:
                self.ended = True
            case {"error": {"message": str(message)}}:
                self._error = message
            case _:
                blocked = "blocked" in self._complaint.lower()
                self.failure = CallFailure(
                    Cause.REFUSED if blocked else Cause.CUT_OFF, self._complaint or "no reply came"
                )

    def finish(self, done: Finished) -> None:
        if done.code == _NO_LOGIN:
            self.failure = CallFailure(Cause.KEY, self._error or done.stderr.strip().rpartition("\n")[2])
        elif not self.began and (refusal := _INELIGIBLE.search(done.stderr)):
            self.failure = CallFailure(Cause.KEY, refusal[0])
        elif self._error is not None:
            self.failure = _failure(self._error, done)
        elif self.ended:
            reasons = _FINISH.findall(read_if_there(self._log) or b"")
            if reasons and reasons[-1] in _FINISHES:
                self.failure = CallFailure(_FINISHES[reasons[-1]], "the reply was stopped before its end")


def _failure(message: str, done: Finished) -> CallFailure:
    last_report = "".join(done.stderr.rpartition("Error when talking to Gemini API")[1:])
    report = last_report if message.startswith("[API") else ""
    found = _STATUS.findall(report)
    # The exit code is the HTTP status modulo 256.
    cause = cause_of(int(found[-1]) if found else done.code + 256 if done.code >= 144 else None, message)
    if cause is Cause.FAILED and "QuotaError: " in report:
        cause = Cause.OUTAGE
    elif cause is Cause.FAILED and not found and _NETWORK.search(message + report):
        cause = Cause.UNREACHABLE
    wait = _WAIT.search(report + message)
    return CallFailure(cause, message, time.time() + seconds_in(wait[2] or f"{wait[1]}ms") if wait else None)
