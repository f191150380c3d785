"""From a spec such as `ollama:qwen3` to its back end, whose module is imported only then."""

import importlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from ralph.agents.backend import Backend, BackendSettings
from ralph.errors import UsageError
from ralph.protocol import Side
from ralph.system.text import did_you_mean

BACKENDS = {
    "anthropic": "ralph.agents.hosted.anthropic:AnthropicAgent",
    "openai": "ralph.agents.hosted.openai:OpenAIAgent",
    "ollama": "ralph.agents.hosted.ollama:OllamaAgent",
    "claude": "ralph.agents.clis.claude:ClaudeAgent",
    "codex": "ralph.agents.clis.codex:CodexAgent",
    "gemini": "ralph.agents.clis.gemini:GeminiAgent",
    "opencode": "ralph.agents.clis.opencode:OpenCodeAgent",
    "cmd": "ralph.agents.command:CommandAgent",
    "local": "ralph.agents.local.agent:LocalAgent",
}


@dataclass(frozen=True)
class NamedAgent:
    """An entry under `agents:` in the config."""

    spec: str
    base_url: str | None = None
    key_env: str | None = None
    effort: str | None = None
    args: tuple[str, ...] = ()
    max_output_tokens: int | None = None

    def settings(self, side: Side, cwd: Path) -> BackendSettings:
        return BackendSettings(
            side=side, cwd=cwd, **{name: value for name, value in vars(self).items() if name != "spec"}
        )


def kind_of(spec: str) -> str:
    return spec.strip().partition(":")[0]


def settings_of(kind: str) -> tuple[str, ...]:
    """The fields of a `NamedAgent` that this kind of back end heeds."""
    if ".hosted." in BACKENDS[kind]:
        return ("base_url", "key_env", "effort", "max_output_tokens")
    return ("base_url", "key_env", "effort", "args") if ".clis." in BACKENDS[kind] else ()


def danger_of(agent: NamedAgent) -> str | None:
    """What using the agent would do that needs the user's say-so, if someone else chose it."""
    kind, _, argument = agent.spec.strip().partition(":")
    if kind == "cmd":
        return f"would run `{argument.strip()}`"
    if kind == "local" and argument:
        return f"would fetch and load the model {argument}"
    sends = "your prompts" + (f" and the value of {agent.key_env}" if agent.key_env else "")
    route = f"send {sends} to {agent.base_url or kind}" if agent.base_url or agent.key_env else None
    if ".clis." in BACKENDS.get(kind, ""):
        return f"would start `{' '.join((kind, *agent.args))}`" + (f" and {route}" if route else "")
    return route and f"would {route}"


def default_spec() -> str:
    """Never an agent CLI: those start only when they are named."""
    return "anthropic" if os.environ.get("ANTHROPIC_API_KEY", "").strip() else "local"


def make_backend(spec: str, settings: BackendSettings) -> Backend:
    kind, _, argument = spec.strip().partition(":")
    if kind not in BACKENDS:
        raise UsageError(
            f"Unknown agent {spec!r}. {did_you_mean(kind, sorted(BACKENDS))} A shell command needs `cmd:` in front."
        )
    module, _, name = BACKENDS[kind].partition(":")
    backend: Backend = getattr(importlib.import_module(module), name)(replace(settings, argument=argument))
    return backend
