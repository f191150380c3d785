"""The credentials in Claude Code's settings files, which beat those in the environment."""

import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ralph.agents.clis.base import overlay
from ralph.agents.clis.credentials import Credential
from ralph.errors import FatalAgentError
from ralph.system.git import Git, work_tree_top

Settings = dict[str, Any]

HELPER, TOKEN, BASE_URL = "apiKeyHelper", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL"
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Vertex AI",
}
BEFORE_THE_LOGIN = {
    **{name: f"the {cloud} account chosen by" for name, cloud in _CLOUDS.items()},
    "ANTHROPIC_AUTH_TOKEN": "the key in",
    "ANTHROPIC_API_KEY": "the key in",
    HELPER: "the key from",
    TOKEN: "the subscription token in",
    "ANTHROPIC_PROFILE": "the profile in",
}
"""In the order in which Claude Code prefers them."""
_COMMANDS = (HELPER, "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"


def user_file() -> Path:
    return Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"), "settings.json")


class ClaudeSettings:
    """A typed call runs outside the project, so the project's credentials must be handed to it."""

    def __init__(self, cwd: Path, *, given: str | None, sources: str | None) -> None:
        """`given` and `sources` are the user's own --settings and --setting-sources."""
        top = work_tree_top(cwd.absolute())
        files = {user_file(): "user"}
        for folder in filter(None, (top, cwd.absolute())):
            files = {folder / _SHARED: "project", folder / _LOCAL: "local"} | files
        loaded = {path: _read(path) or {} for path, kind in files.items() if sources is None or kind in sources}
        self._given = _parse(given) if given and given.lstrip().startswith("{") else _read(cwd / given) if given else {}
        self._named = {name for settings in (*loaded.values(), self._given or {}) for name in _values(settings)}
        self._layers = {"": {"env": dict(os.environ)}, str(user_file()): loaded.pop(user_file(), {})}
        in_project = {path: settings for path, settings in loaded.items() if _holds_credentials(settings)}
        self._carried: Settings = {}
        if top and top / _LOCAL in in_project and _is_untracked(top):
            self._carried = self._layers[str(top / _LOCAL)] = _sign_in_part(in_project.pop(top / _LOCAL), top)
        self._layers["--settings"] = self._given or {}
        self.left_out = list(in_project)
        """Files with credentials that may have come with the project. They can run commands and redirect calls."""

    def credentials(self) -> list[Credential]:
        found = [one for name, what in BEFORE_THE_LOGIN.items() for one in self._where(name, what)]
        return found and found + self._where(BASE_URL, "the server in")

    def for_call(self, forced: Mapping[str, str]) -> Settings | None:
        """What --settings must hold for the carried and the `forced` values to apply. None if it is not needed."""
        contested = {name: value for name, value in forced.items() if name in self._named}
        carried = {} if forced.keys() & BEFORE_THE_LOGIN else self._carried
        if not (contested or carried):
            return None
        if self._given is None:
            raise FatalAgentError(
                "The --settings in claude's `args` must be a JSON object, or a file with one. Fix it in config.yaml."
            )
        helper = {HELPER: contested.pop(HELPER)} if HELPER in contested else {}
        return overlay(overlay(carried, self._given), {"env": contested, **helper})

    def _where(self, name: str, what: str) -> list[Credential]:
        """Each place that sets it, the strongest first."""
        found = []
        for place, settings in reversed(self._layers.items()):
            if (value := _values(settings).get(name)) is None:
                continue
            if not _is_on(name, value):
                break
            undo = f"remove {name} from {place}" if place else f"unset {name}"
            found.append(Credential(f"{what} {name}{f' ({place})' if place else ''}", undo))
        return found


def _read(path: Path) -> Settings | None:
    try:
        return _parse(path.read_text(encoding="utf-8-sig")) if path.is_file() else None
    except (OSError, ValueError):
        return None


def _parse(text: str) -> Settings | None:
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return settings if isinstance(settings, dict) else None


def _values(settings: Settings) -> Settings:
    return overlay(settings.get("env"), {HELPER: settings[HELPER]} if HELPER in settings else {})


def _is_on(name: str, value: object) -> bool:
    return str(value).strip().lower() in ("1", "true", "yes", "on") if name in _CLOUDS else bool(value)


def _holds_credentials(settings: Settings) -> bool:
    return any(_is_on(name, value) for name, value in _values(settings).items() if name in BEFORE_THE_LOGIN)


def _is_untracked(top: Path) -> bool:
    """So no clone brought it, by itself, behind a link or in a submodule."""
    return Git(top).attempt("ls-files", "--others", "--", _LOCAL).stdout.strip() == _LOCAL.encode()


def _sign_in_part(settings: Settings, top: Path) -> Settings:
    commands = {
        name: f"cd {shlex.quote(str(top))} || exit; {settings[name]}" for name in _COMMANDS if settings.get(name)
    }
    return {"env": overlay(settings.get("env"), {}), **commands}
