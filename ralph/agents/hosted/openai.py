"""`openai:MODEL`: Chat Completions, at OpenAI or at any server that speaks it."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from ralph.agents.backend import BackendSettings, UnreachableError, paid_for, usage_of
from ralph.agents.failures import ErrorResponse, RejectedError, message_in
from ralph.agents.hosted.base import CONNECT_TIMEOUT, NO_KEY, HostedAgent, PartialReply, is_whole, number
from ralph.agents.schema import strict
from ralph.errors import AgentError
from ralph.protocol import Reply, Request, Usage
from ralph.store.records import add_usage

if TYPE_CHECKING:
    import openai
    from openai.types.chat import ChatCompletionChunk
    from openai.types.chat.completion_create_params import ResponseFormat

# From the most that a server may enforce to the least. The prompt shows the schema, and the reply is checked here.
_FORMATS = ("bounded schema", "schema", "json", "text")
_ABOUT_THE_FORMAT = re.compile("response.format|schema|grammar", re.I)
_FINISHED = ("stop", "eos", "eos_token", "end_turn")


@dataclass(frozen=True)
class Dialect:
    """The form of request that one server takes."""

    format: str
    limit_field: str
    asks_for_usage: bool = True
    streams: bool = True

    def plainer(self, complaint: str) -> "Dialect | None":
        if self.asks_for_usage and re.search("stream_options|include_usage", complaint):
            return replace(self, asks_for_usage=False)
        if self.streams and re.search(r"\bstream(?:ing)?\b", complaint, re.I):  # as for an unverified organisation
            return replace(self, streams=False, asks_for_usage=False)
        if self.limit_field == "max_tokens" and "max_completion_tokens" in complaint:
            return replace(self, limit_field="max_completion_tokens")
        rest = _FORMATS[_FORMATS.index(self.format) + 1 :]
        return replace(self, format=rest[0]) if rest else None


class OpenAIAgent(HostedAgent):
    kind = "openai"
    url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"
    default_url = "https://api.openai.com/v1"
    model_advice = "Check the model's name, that the address ends in /v1"
    example_model = "gpt-6-luna"

    def __init__(self, settings: BackendSettings) -> None:
        super().__init__(settings)
        self._at_openai = urlsplit(self._address).hostname == "api.openai.com"
        self.priced_as = ("openai" if self._at_openai else self._address, self._model)
        self._dialect = (
            Dialect("schema", "max_completion_tokens") if self._at_openai else Dialect("bounded schema", "max_tokens")
        )

    @cached_property
    def _client(self) -> "openai.OpenAI":
        key = self._key()
        if not key and not self._url:
            raise self._no_key()
        import openai

        return openai.OpenAI(api_key=key or NO_KEY, base_url=self._url or self.default_url, max_retries=0)

    def call(self, request: Request) -> Reply:
        reply = self._negotiate(request)
        seen = reply.usage.input_tokens or 0
        if reply.flaw or self._at_openai or not _may_be_truncated(request.prompt, seen):
            return reply
        # Some servers silently drop what does not fit. If a longer prompt counts the same, this one does.
        try:
            again = self._negotiate(replace(request, prompt=f"{request.prompt}\nThat is the end of the request.\n"))
        except AgentError as error:
            raise paid_for(error, add_usage([reply.usage, usage_of(error)])) from None
        usage = add_usage([reply.usage, again.usage])
        if again.usage.input_tokens != seen:
            return replace(again, usage=usage)
        advice = "give the server a larger context, or for Ollama use ollama:MODEL"
        return Reply(f"{self.name} cut the prompt down to its context of {seen} tokens; {advice}", usage, "failed")

    def _negotiate(self, request: Request) -> Reply:
        """A rejected request costs nothing, so plainer ones are tried. The first that is taken is remembered."""
        dialect = self._dialect
        while True:
            try:
                reply = self._exchange(request, partial(self._talk, dialect))
            except (RejectedError, UnreachableError) as error:  # some servers answer 500 to a schema
                plainer = dialect.plainer(str(error))
                if not plainer or not (isinstance(error, RejectedError) or _ABOUT_THE_FORMAT.search(str(error))):
                    raise
                dialect = plainer
            else:
                self._dialect = dialect
                return reply

    def _talk(self, dialect: Dialect, pending: PartialReply) -> None:
        import openai

        request, limit = pending.request, self._settings.max_output_tokens or openai.omit
        with self._client.chat.completions.create(
            model=self._model,
            messages=[{"role": "user", "content": request.prompt}],
            stream=True,
            extra_body={"stream": dialect.streams},  # either way the SDK hands over the response unread
            timeout=openai.Timeout(request.timeout, connect=CONNECT_TIMEOUT),
            response_format=_response_format(dialect.format, request) or openai.omit,
            stream_options={"include_usage": True} if dialect.asks_for_usage else openai.omit,
            reasoning_effort=cast(Any, self._settings.effort) or openai.omit,  # the server checks the level
            max_tokens=limit if dialect.limit_field == "max_tokens" else openai.omit,
            max_completion_tokens=limit if dialect.limit_field == "max_completion_tokens" else openai.omit,
        ) as stream:
            as_chunk = openai.types.chat.ChatCompletionChunk.construct
            for chunk in [as_chunk(**stream.response.json())] if is_whole(stream.response) else stream:
                if error := getattr(chunk, "error", None):  # gateways send errors under the status 200
                    raise openai.APIError("", stream.response.request, body=error)
                _read(chunk, pending)
                if pending.unwanted:
                    break

    def _error_response(self, error: Exception) -> ErrorResponse | None:
        import openai

        if not isinstance(error, openai.APIError) or isinstance(error, openai.APIConnectionError):
            return None
        message = message_in(error.body)
        if isinstance(error, openai.APIStatusError):
            return ErrorResponse(error.status_code, message, (error.code, error.type), dict(error.response.headers))
        return ErrorResponse(200, message, (error.code, error.type))


def _response_format(form: str, request: Request) -> "ResponseFormat | None":
    if request.schema is None or form == "text":
        return None
    if form == "json":
        return {"type": "json_object"}
    schema = strict(request.schema, bounded=form == "bounded schema")
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, "strict": True}}


def _read(chunk: "ChatCompletionChunk", pending: PartialReply) -> None:
    """The SDK checks nothing: any field may be missing, and servers add their own."""
    for choice in (chunk.choices or [])[:1]:
        sent: dict[str, Any] = choice.to_dict(warnings=False)  # untyped, since this is where servers differ most
        part = sent.get("delta") or sent.get("message") or {}
        content = part.get("content")
        if isinstance(content, list):
            content = "".join(block["text"] for block in content if block.get("type") == "text")
        pending.add(content, part.get("reasoning_content") or part.get("reasoning"))
        if part.get("refusal") or choice.finish_reason == "content_filter":
            pending.flaw = "refused"
            pending.complaint = pending.complaint + (part.get("refusal") or "") or "the server's content filter"
        elif choice.finish_reason and pending.flaw != "refused":
            pending.flaw = None if choice.finish_reason in _FINISHED else "cut-off"
    usage = chunk.usage
    if usage and (prompt := number(usage.prompt_tokens)):  # no prompt has none: a server that says so does not count
        details, cost = usage.prompt_tokens_details, getattr(usage, "cost", None)
        cached = (details and details.cached_tokens) or getattr(usage, "prompt_cache_hit_tokens", None)
        pending.usage = Usage(
            prompt,
            # Some servers count reasoning only in the total.
            max(number(usage.completion_tokens) or 0, (number(usage.total_tokens) or 0) - prompt),
            cost if isinstance(cost, int | float) and math.isfinite(cost) and cost >= 0 else None,
            cached_tokens=number(cached) or 0,
            cache_write_tokens=number(details and details.cache_write_tokens) or 0,
        )


def _may_be_truncated(prompt: str, seen: int) -> bool:
    """The count is just the size of a usual context, or too low for so much text."""
    size = len(prompt.encode())
    round_size = any(count.bit_count() == 1 for count in (seen, seen + 1))
    return (seen >= 511 and round_size and size > seen) or (seen > 1024 and size > 7 * seen)
