"""`anthropic[:MODEL]`: the Messages API, with structured output and the shared part of the prompt cached."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, cast

from ralph.agents.backend import BackendSettings
from ralph.agents.failures import ErrorResponse, RejectedError, message_in
from ralph.agents.hosted.base import CONNECT_TIMEOUT, NO_KEY, HostedAgent, PartialReply, is_whole, number
from ralph.agents.hosted.prompt_cache import CachePlan, PromptCache
from ralph.agents.schema import unbounded
from ralph.errors import UsageError
from ralph.protocol import Reply, Request, Usage

if TYPE_CHECKING:
    import anthropic

# Not Opus 5.6 as the judge: it turns away organisations that keep no data.
DEFAULT_MODELS = {"agent": "claude-sonnet-5-6", "judge": "claude-opus-5-5"}

_ABOUT_THE_SCHEMA = re.compile("output.config|format|schema|structured|grammar", re.I)


@dataclass(frozen=True)
class Dialect:
    """The form of request that one server takes."""

    takes_schema: bool = True
    api_version: str | None = None
    """Where it is not the SDK's."""


class AnthropicAgent(HostedAgent):
    kind = "anthropic"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"
    default_url = "https://api.anthropic.com"
    default_models: ClassVar[Mapping[str, str]] = DEFAULT_MODELS

    def __init__(self, settings: BackendSettings) -> None:
        super().__init__(settings, self.default_models.get(settings.side, ""))
        self.priced_as = ("anthropic", self._model)
        self._dialect, self._cache = Dialect(), PromptCache()
        if self._key_source == "ANTHROPIC_API_KEY" and not self._key() and os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            self._key_source = "ANTHROPIC_AUTH_TOKEN"

    @cached_property
    def _client(self) -> "anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex":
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

    def call(self, request: Request) -> Reply:
        """A rejected request costs nothing, so a plainer one is tried. The first that is taken is remembered."""
        dialect = self._dialect
        while True:
            schema = unbounded(request.schema) if request.schema and dialect.takes_schema else None
            try:
                with self._cache.plan(request, schema) as plan:
                    if request.cancelled():  # while it waited for the cache
                        return Reply("the call was cancelled", Usage(0, 0, 0.0), "failed")
                    reply = self._exchange(request, partial(self._talk, dialect, plan))
            except RejectedError as error:
                if not (plainer := self._plainer(dialect, str(error))):
                    raise
                dialect = plainer
            else:
                self._dialect = dialect
                return reply

    def _plainer(self, dialect: Dialect, complaint: str) -> Dialect | None:
        if dialect.takes_schema and _ABOUT_THE_SCHEMA.search(complaint):
            return replace(dialect, takes_schema=False)  # the prompt shows the schema too
        return None

    def _talk(self, dialect: Dialect, plan: CachePlan, pending: PartialReply) -> None:
        import anthropic

        request, effort = pending.request, self._settings.effort
        # The server checks the level of effort.
        output: anthropic.types.OutputConfigParam = {"effort": cast(Any, effort)} if effort else {}
        if plan.schema:
            output["format"] = {"type": "json_schema", "schema": plan.schema}
        stream = self._client.messages.create(
            model=self._model,
            # Room to think, and to write out again a text that fills the prompt.
            max_tokens=self._settings.max_output_tokens or min(16_000 + len(request.prompt.encode()) // 2, 64_000),
            messages=[{"role": "user", "content": _blocks(request.prompt, plan.cached)}],
            output_config=output or anthropic.omit,
            stream=True,
            extra_body={"anthropic_version": dialect.api_version} if dialect.api_version else None,
            timeout=anthropic.Timeout(request.timeout, connect=CONNECT_TIMEOUT),
        )
        counts: dict[str, Any] = {}
        with stream:
            if is_whole(stream.response):
                message = stream.response.json()
                for block in message["content"]:
                    pending.add(block.get("text"), block.get("thinking"))
                _count(pending, plan, counts, message.get("usage"))
                self._end(pending, anthropic.types.Message.construct(**message))
                return
            for typed in stream:
                # By its parts, since the SDK's classes would drop the text of an event that does not name its type.
                event: dict[str, Any] = typed.to_dict(warnings=False)
                part = event.get("delta") or event.get("content_block") or {}
                pending.add(part.get("text"), part.get("thinking"))
                _count(pending, plan, counts, event.get("message", event).get("usage"))
                if part.get("stop_reason"):
                    self._end(pending, anthropic.types.Message.construct(**part))
                    return
                if counts:
                    pending.usage = pending.usage_so_far()
                if pending.unwanted:
                    return

    def _end(self, pending: PartialReply, message: "anthropic.types.Message") -> None:
        if message.stop_reason == "end_turn":
            pending.flaw = None
        elif message.stop_reason == "refusal":
            why = message.stop_details and (message.stop_details.explanation or message.stop_details.category)
            pending.flaw, pending.complaint = "refused", str(why or "no reason was given")
        elif message.stop_reason == "model_context_window_exceeded":
            pending.fail(
                f"the prompt and the reply do not fit the context of {self.name}, {pending.usage.tokens} tokens"
            )

    def _error_response(self, error: Exception) -> ErrorResponse | None:
        import anthropic

        if not isinstance(error, anthropic.APIStatusError):
            return None
        message = message_in(error.body)
        return ErrorResponse(error.status_code, message, (error.type, error.error_code), dict(error.response.headers))


def _blocks(prompt: str, cached: int) -> "list[anthropic.types.TextBlockParam]":
    shared, rest = prompt[:cached], prompt[cached:]
    if not shared:
        return [{"type": "text", "text": prompt}]
    return [{"type": "text", "text": shared, "cache_control": {"type": "ephemeral"}}, {"type": "text", "text": rest}]


def _count(pending: PartialReply, plan: CachePlan, counts: dict[str, Any], given: dict[str, Any] | None) -> None:
    """Counts are running totals, and each event gives only some of them."""
    import anthropic

    counts.update({name: value for name, value in (given or {}).items() if number(value) is not None})
    usage = anthropic.types.Usage.construct(**counts)
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    total, output = (usage.input_tokens or 0) + read + written, usage.output_tokens or 0
    if total:
        plan.began(bool(read or written))
    if total or output:
        pending.usage = Usage(total, output, cached_tokens=read, cache_write_tokens=written)
