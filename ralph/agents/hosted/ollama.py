"""`ollama:MODEL`: Ollama's native API, the only one of its three that can size the context and forbid truncation."""

import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from ralph.agents.backend import BYTES_PER_TOKEN, BackendSettings
from ralph.agents.failures import ErrorResponse, TooLongError
from ralph.agents.hosted.base import CONNECT_TIMEOUT, NO_KEY, HostedAgent, PartialReply, number
from ralph.agents.schema import for_grammar
from ralph.errors import AgentError, UsageError
from ralph.protocol import Reply, Request, Usage

if TYPE_CHECKING:
    import ollama

_LEAST_SERVER = "0.12.6"  # the first that heeds `truncate`
_ROOM_TO_ANSWER = 2048
_ROOM_TO_THINK = 8192
_ASSUMED_CONTEXT = 131_072
_NO_REQUEST = Request(role="", prompt="", timeout=CONNECT_TIMEOUT)
_SWITCHES: dict[str, bool | str] = {"none": False, "off": False, "false": False, "on": True, "true": True}


@dataclass(frozen=True)
class ModelInfo:
    """What the server says about a model."""

    context: int
    thinks: bool


class OllamaAgent(HostedAgent):
    kind = "ollama"
    url_variable = "OLLAMA_HOST"
    key_variable = "OLLAMA_API_KEY"
    default_url = "http://127.0.0.1:11434"
    url_advice = "Start it with `ollama serve`, or check its address"
    example_model = "qwen3"
    where_models_are_listed = "See `ollama list`."

    def __init__(self, settings: BackendSettings) -> None:
        super().__init__(settings)
        self.model_advice = f"Get it with `ollama pull {self._model}`, or check its name"
        self._info: ModelInfo | None = None
        self._context = 0

    def diagnose(self) -> str:
        found = super().diagnose()
        info = self._model_info(_NO_REQUEST)
        version = self._server_version()
        if version and _numbers(version) < _numbers(_LEAST_SERVER):
            raise UsageError(
                f"The Ollama at {self._address} is {version}, which cuts a long prompt short without saying so. "
                f"Update it to {_LEAST_SERVER} or newer."
            )
        return f"{found}, with a context of up to {info.context:,} tokens; Ollama {version or 'of unknown version'}"

    def _server_version(self) -> str | None:
        """None where a gateway hides it, or for a build from source, which calls itself 0.0.0."""
        try:
            reply = self._client._client.get("/api/version")  # the SDK has no method for it
            found = re.match(r"\d{1,9}(\.\d{1,9}){2}", reply.json()["version"])
        except Exception:  # whatever a strange reply sets off
            return None
        return found[0] if found and found[0] != "0.0.0" else None

    def context_tokens(self) -> int | None:
        try:
            return self._model_info(_NO_REQUEST).context
        except AgentError:  # the call that follows meets it too, and is retried or told
            return None

    def _checked_address(self, url: str) -> str:
        """OLLAMA_HOST may be a bare host or port."""
        if "://" not in url:
            url = f"http://{'127.0.0.1' if url.startswith(':') else ''}{url}"
            url = re.sub(r"^(http://(?:\[.*\]|[^:/]*))(/|$)", r"\1:11434\2", url)
        return super()._checked_address(url)

    @cached_property
    def _client(self) -> "ollama.Client":
        key = self._key()
        import ollama

        # Without a header of ours, the SDK sends OLLAMA_API_KEY to whatever the address is.
        headers = {"authorization": f"Bearer {key or NO_KEY}"} if key or not self._key_source else {}
        url = self._url and self._url.rstrip("/").removesuffix("/v1")
        return ollama.Client(url or self.default_url, headers=headers, timeout=3 * CONNECT_TIMEOUT)

    def _model_info(self, request: Request) -> ModelInfo:
        if self._info is None:
            try:
                shown = self._client.show(self._model)
            except Exception as error:
                raise self._translate(error, request) from None
            metadata = shown.modelinfo or {}
            context = number(metadata.get(f"{metadata.get('general.architecture')}.context_length"))
            self._info = ModelInfo(context or _ASSUMED_CONTEXT, "thinking" in (shown.capabilities or ()))
        return self._info

    def call(self, request: Request) -> Reply:
        info = self._model_info(request)
        guess = len(request.prompt.encode()) // BYTES_PER_TOKEN
        room = self._settings.max_output_tokens or guess + _ROOM_TO_ANSWER + (_ROOM_TO_THINK if info.thinks else 0)
        wanted = guess + room
        while True:
            # Each new size makes Ollama load the model again, so the size only grows, and by doubling.
            size = self._context = min(max(self._context, 1 << (wanted - 1).bit_length()), info.context)
            try:
                return self._exchange(request, partial(self._talk, info, size, room))
            except TooLongError:
                if size >= info.context:
                    raise TooLongError(self._too_long(size)) from None
                wanted = size * 2

    def _talk(self, info: ModelInfo, size: int, room: int, pending: PartialReply) -> None:
        import httpx
        import ollama

        request, effort = pending.request, self._settings.effort or "on"
        chat = ollama._types.ChatRequest(
            model=self._model,
            messages=[ollama.Message(role="user", content=request.prompt)],
            options=ollama.Options(num_ctx=size, num_predict=room),
            stream=True,
            format=for_grammar(request.schema) if request.schema else None,
            think=_SWITCHES.get(effort.lower(), effort) if info.thinks else None,
        )
        # `Client.chat` has no way to pass these two.
        body = chat.model_dump(exclude_none=True) | {"truncate": False, "shift": False}
        timeout = httpx.Timeout(request.timeout, connect=CONNECT_TIMEOUT)
        parts = self._client._request(ollama.ChatResponse, "POST", "/api/chat", json=body, stream=True, timeout=timeout)
        with closing(cast(Generator[ollama.ChatResponse, None, None], parts)):
            for part in parts:
                pending.add(part.message.content, part.message.thinking)
                if part.done:
                    pending.flaw = None if part.done_reason == "stop" else "cut-off"
                    pending.usage = Usage(number(part.prompt_eval_count), number(part.eval_count))
                    if pending.usage.tokens > size:  # an older server ignores both settings
                        pending.fail(self._too_long(size))
                if pending.unwanted:
                    break

    def _too_long(self, size: int) -> str:
        return f"the prompt does not fit the context of {self.name}, {size} tokens; use a model with a larger one"

    def _error_response(self, error: Exception) -> ErrorResponse | None:
        import ollama

        return ErrorResponse(error.status_code, str(error.error)) if isinstance(error, ollama.ResponseError) else None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
