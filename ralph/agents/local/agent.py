"""`local[:HUB_REPO or PATH]`: the embedded model, with the reply's shape enforced while it decodes."""

import importlib.util
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from ralph.agents.backend import Backend, BackendSettings, Speed
from ralph.agents.forms import FormRequest
from ralph.agents.local import models
from ralph.agents.local.filling import fill_in
from ralph.agents.local.guidance import guided
from ralph.agents.local.server import Server, serving
from ralph.errors import AgentError, UsageError
from ralph.protocol import Reply, Request, Usage
from ralph.system.text import one_line

# In parameters.
_TINY, _SMALL = 10**9, 3 * 10**9
# The tokens that a drill's round reads and writes with the full prompts, and the longest that a newcomer should wait.
_FULL_ROUND, _LONGEST_ROUND = (2500, 500), 120.0

_finding = threading.Lock()


class LocalAgent(Backend):
    reports_cost = True
    _server: Server

    def __init__(self, settings: BackendSettings) -> None:
        if importlib.util.find_spec("xllamacpp") is None:
            raise UsageError("`local` needs xllamacpp, which has no build for this machine. Use --agent ollama:MODEL.")
        models.check_name(settings.argument, settings.cwd)
        self.name = f"local:{settings.argument or models.DEFAULTS[settings.side][0]}"
        self._settings = settings
        self._stack = ExitStack()
        self._context = models.CONTEXT
        self._tiny = False

    def prepare(self, say: Callable[[str], None]) -> None:
        with _finding:  # the runs of a batch must not each download it
            model = models.find_model(self._settings.argument, self._settings.side, self._settings.cwd, say)
        self.name, self._context = f"local:{model.name}", model.context
        say(f"Loading {model.name}.")
        self._server = self._stack.enter_context(serving(model.path, model.context))
        self.speed = self._server.speed
        self._tiny, small = (self._server.parameters < size for size in (_TINY, _SMALL))
        self.short_prompts = small or (not self._settings.argument and _is_slow(self.speed))
        say(f"It reads about {self.speed.reads:,.0f} tokens a second here, and writes {self.speed.writes:,.0f}.")
        if self._tiny:
            say(f"{model.name} is a tiny model. It shows the mechanics only: do not trust its output.")
        elif small:
            say("It is a small model, so it gets short prompts. Take what it says as a guess.")
        elif self.short_prompts:
            say(f"That is slow, so it gets short prompts. To use the full prompts, name the model: {self.name}")

    def context_tokens(self) -> int:
        return self._context

    def close(self) -> None:
        self._stack.close()

    def turn(self, request: Request, check: Callable[[], None]) -> AbstractContextManager[None]:
        return self._server.queue.turn(request.prompt, check)

    def call(self, request: Request) -> Reply:
        if isinstance(request, FormRequest):
            return fill_in(request, partial(self._post, request))
        assert request.schema is not None
        body = {
            "messages": [{"role": "user", "content": request.prompt}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"schema": guided(request.schema, tiny=self._tiny)},
            },
            "max_tokens": 400 if self._tiny else self._context // 2,
            "temperature": 0.7,
            "chat_template_kwargs": {"enable_thinking": False},
        }
        found = self._post(request, "/v1/chat/completions", body)
        choice, usage = found["choices"][0], found["usage"]
        return Reply(
            choice["message"].get("content") or "",
            Usage(usage["prompt_tokens"], usage["completion_tokens"], 0.0),
            None if choice["finish_reason"] == "stop" else "cut-off",
        )

    def _post(self, request: Request, path: str, body: Mapping[str, Any]) -> Any:
        status, found = self._server.post(path, body, request.cancelled)
        if status == 200:
            return found
        error = found.get("error", {})
        if "n_ctx" in error:
            raise AgentError(
                f"the prompt of {error.get('n_prompt_tokens')} tokens is longer than the local model's context "
                f"of {error['n_ctx']} tokens; use less text or another agent"
            )
        raise AgentError(f"the local model failed: {one_line(str(error.get('message', status)), 200)}")


def _is_slow(speed: Speed) -> bool:
    return speed.seconds(*_FULL_ROUND) > _LONGEST_ROUND
