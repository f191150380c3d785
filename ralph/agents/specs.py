"""From a spec such as `ollama:qwen3` to its back end, whose module is imported only then."""

import importlib
import os
from dataclasses import replace

from ralph.agents.backend import Backend, Setup
from ralph.errors import UsageError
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


def default_spec() -> str:
    """Never an agent CLI: those start only when they are named."""
    return "anthropic" if os.environ.get("ANTHROPIC_API_KEY", "").strip() else "local"


def make_backend(spec: str, setup: Setup) -> Backend:
    kind, _, argument = spec.strip().partition(":")
    if kind not in BACKENDS:
        raise UsageError(
            f"Unknown agent {spec!r}. {did_you_mean(kind, sorted(BACKENDS))} A shell command needs `cmd:` in front."
        )
    module, _, name = BACKENDS[kind].partition(":")
    backend: Backend = getattr(importlib.import_module(module), name)(replace(setup, argument=argument))
    return backend
