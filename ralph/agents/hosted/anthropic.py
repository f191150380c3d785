"""`anthropic[:MODEL]`: the Messages API, with structured output and the shared part of the prompt cached."""

import os
import re
from typing import Any

from ralph.agents.backend import BackendSettings
from ralph.agents.hosted.base import CONNECT_TIMEOUT, NO_KEY, HostedAgent, PartialReply, is_whole, number
from ralph.agents.hosted.errors import ErrorResponse, RejectedError
from ralph.agents.schema import unbounded
from ralph.errors import UsageError
from ralph.protocol import Reply, Request, Usage

# Not Opus 5.6 as the judge: it turns away organisations that keep no data.
DEFAULT_MODELS = {"agent": "claude-sonnet-5-6", "judge": "claude-opus-5-5"}

_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_ABOUT_THE_SCHEMA = re.compile("output.config|format|schema|structured|grammar", re.I)


class AnthropicAgent(HostedAgent):
    kind = "anthropic"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"
    default_url = "https://api.anthropic.com"

    def __init__(self, settings: BackendSettings) -> None:
        super().__init__(settings, settings.argument.strip() or DEFAULT_MODELS[settings.side])
        self.priced_as = ("anthropic", self._model)
        self._takes_schema = True
        if self._key_source == self.key_variable and not self._key() and os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            self._key_source = "ANTHROPIC_AUTH_TOKEN"

    def _connect(self) -> Any:
        key = self._key() or (NO_KEY if self._url else None)
        import anthropic

        # The SDK adds /v1 itself, and people copy the address from settings that have it.
        url = self._url.rstrip("/").removesuffix("/v1") if self._url else None
        if not url and self.url_variable in os.environ:  # set but blank; otherwise a profile may name the address
            url = self.default_url
        try:
            client = anthropic.Anthropic(api_key=key, base_url=url, max_retries=0)
        except anthropic.AnthropicError as error:
            raise UsageError(f"{self.name} cannot sign in ({error}). Set {self.key_variable}.") from None
        if not key and client.credentials is None:  # the SDK also knows profiles and federation
            raise self._no_key()
        return client

    def _answer(self, request: Request) -> Reply:
        with_schema = self._takes_schema
        try:
            return self._exchange(request, lambda pending: self._talk(pending, with_schema))
        except RejectedError as error:
            if not (with_schema and _ABOUT_THE_SCHEMA.search(str(error))):
                raise
        reply = self._exchange(request, lambda pending: self._talk(pending, False))  # the prompt shows the schema too
        self._takes_schema = False
        return reply

    def _talk(self, pending: PartialReply, with_schema: bool) -> None:
        import anthropic

        request = pending.request
        output: dict[str, Any] = {"effort": self._settings.effort} if self._settings.effort else {}
        if request.schema and with_schema:
            output["format"] = {"type": "json_schema", "schema": unbounded(request.schema)}
        stream = self._client.messages.create(
            model=self._model,
            # Room to think, and to write out again a text that fills the prompt.
            max_tokens=self._settings.max_output_tokens or min(16_000 + len(request.prompt.encode()) // 2, 64_000),
            messages=[{"role": "user", "content": _blocks(request)}],
            output_config=output or anthropic.omit,
            stream=True,
            timeout=anthropic.Timeout(request.timeout, connect=CONNECT_TIMEOUT),
        )
        counts: dict[str, int] = {}
        with stream:
            if is_whole(stream.response):
                message = stream.response.json()
                for block in message["content"]:
                    pending.add(block.get("text"), block.get("thinking"))
                _count(pending, counts, message.get("usage"))
                self._end(pending, message)
                return
            ended = False
            for typed in stream:
                event = typed.to_dict(warnings=False)
                part = event.get("delta") or event.get("content_block") or {}
                pending.add(part.get("text"), part.get("thinking"))
                _count(pending, counts, event.get("message", event).get("usage"))
                if part.get("stop_reason"):
                    ended = True
                    self._end(pending, part)
                elif counts:
                    pending.usage = pending.usage_so_far()
                if ended or pending.unwanted:
                    break

    def _end(self, pending: PartialReply, message: dict[str, Any]) -> None:
        reason = message.get("stop_reason")
        if reason == "end_turn":
            pending.flaw = None
        elif reason == "refusal":
            details = message.get("stop_details") or {}
            pending.flaw = "refused"
            pending.complaint = str(details.get("explanation") or details.get("category") or "no reason was given")
        elif reason == "model_context_window_exceeded":
            pending.fail(
                f"the prompt and the reply do not fit the context of {self.name}, {pending.usage.tokens} tokens"
            )

    def _error_response(self, error: Exception) -> ErrorResponse | None:
        import anthropic

        if not isinstance(error, anthropic.APIStatusError):
            return None
        message = str(error.api_message or error.body or "")
        return ErrorResponse(error.status_code, message, (error.type, error.error_code), dict(error.response.headers))


def _blocks(request: Request) -> list[dict[str, Any]]:
    """The API refuses a block of nothing but white space."""
    shared, rest = request.prompt[: request.shared], request.prompt[request.shared :]
    if not (shared.strip() and rest.strip()):
        return [{"type": "text", "text": request.prompt}]
    return [{"type": "text", "text": shared, "cache_control": {"type": "ephemeral"}}, {"type": "text", "text": rest}]


def _count(pending: PartialReply, counts: dict[str, int], usage: dict[str, Any] | None) -> None:
    """Counts are running totals, and each event gives only some of them."""
    counts.update({name: found for name in _COUNTS if (found := number((usage or {}).get(name))) is not None})
    if any(counts.values()):
        fresh, read, written, output = (counts.get(name, 0) for name in _COUNTS)
        pending.usage = Usage(fresh + read + written, output, cached_tokens=read, cache_write_tokens=written)
