"""`local[:HUB_REPO or PATH]`: the embedded model, with the schema enforced while it decodes."""

import importlib.util
import threading
from collections.abc import Callable
from contextlib import ExitStack

from ralph.agents.backend import Backend, BackendSettings
from ralph.agents.local import models
from ralph.agents.local.guidance import guided
from ralph.agents.local.server import Server, serving
from ralph.errors import AgentError, UsageError
from ralph.protocol import Reply, Request, Usage
from ralph.system.text import one_line

_CONTEXT, _TINY_CONTEXT = 16384, 8192

_finding = threading.Lock()


class LocalAgent(Backend):
    reports_cost = True

    def __init__(self, settings: BackendSettings) -> None:
        if importlib.util.find_spec("xllamacpp") is None:
            raise UsageError("`local` needs xllamacpp, which has no build for this machine. Use --agent ollama:MODEL.")
        models.check_name(settings.argument, settings.cwd)
        self.name = f"local:{settings.argument or models.DEFAULTS[settings.side][0]}"
        self._settings = settings
        self._stack = ExitStack()
        self._server: Server | None = None
        self._tiny = False

    def prepare(self, say: Callable[[str], None]) -> None:
        with _finding:  # the runs of a batch must not each download it
            model = models.find_model(self._settings.argument, self._settings.side, self._settings.cwd, say)
        self.name, self._tiny = f"local:{model.name}", model.name == models.TINY
        if self._tiny:
            say(f"{model.name} is a tiny model. It shows the mechanics only: do not trust its output.")
        else:
            say(f"Loading {model.name}.")
        self._server = self._stack.enter_context(serving(model.path, self.context_tokens()))

    def context_tokens(self) -> int:
        return _TINY_CONTEXT if self._tiny else _CONTEXT

    def close(self) -> None:
        self._stack.close()

    def call(self, request: Request) -> Reply:
        assert self._server and request.schema is not None
        body = {
            "messages": [{"role": "user", "content": request.prompt}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"schema": guided(request.schema, tiny=self._tiny)},
            },
            "max_tokens": 400 if self._tiny else _CONTEXT // 2,
            "temperature": 0.7,
            "chat_template_kwargs": {"enable_thinking": False},
        }
        status, found = self._server.post("/v1/chat/completions", body, request.cancelled)
        if status != 200:
            error = found.get("error", {})
            if "n_ctx" in error:
                raise AgentError(
                    f"the prompt of {error.get('n_prompt_tokens')} tokens is longer than the local model's context "
                    f"of {error['n_ctx']} tokens; use less text or another agent"
                )
            raise AgentError(f"the local model failed: {one_line(str(error.get('message', status)), 200)}")
        choice, usage = found["choices"][0], found["usage"]
        return Reply(
            choice["message"].get("content") or "",
            Usage(usage["prompt_tokens"], usage["completion_tokens"], 0.0),
            None if choice["finish_reason"] == "stop" else "cut-off",
        )
