"""What the back ends for model servers share: the address, the key, and a reply that arrives in pieces."""

import os
import traceback
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from ralph.agents.backend import BYTES_PER_TOKEN, Backend, BackendSettings, UnreachableError, paid_for, timeout_message
from ralph.agents.failures import ErrorResponse, error_for
from ralph.errors import AgentError, OutageError, UsageError
from ralph.protocol import Flaw, Reply, Request, Usage
from ralph.system.redaction import redact
from ralph.system.text import MB, one_line

if TYPE_CHECKING:
    import httpx2

NO_KEY = "none"
"""Sent to a server that has no key of its own, since the SDKs would otherwise send the vendor's."""
CONNECT_TIMEOUT = 10.0


@dataclass
class PartialReply:
    """A reply under way. It counts as cut off until the server says that it is whole."""

    request: Request
    flaw: Flaw | None = "cut-off"
    usage: Usage = field(default_factory=Usage)
    complaint: str = ""
    """Stands in for the text of a reply that was refused or failed."""
    _text: str = ""
    _thoughts: str = ""

    def add(self, text: str | None, thought: str | None = None) -> None:
        self._text += text or ""
        self._thoughts += thought or ""

    @property
    def unwanted(self) -> bool:
        """Leaving the stream closes the connection, which tells the server to stop."""
        return len(self._text) + len(self._thoughts) > 2 * MB or self.request.cancelled()

    def fail(self, complaint: str) -> None:
        self.flaw, self.complaint = "failed", complaint

    def reply(self) -> Reply:
        if self.complaint:
            return Reply(self.complaint, self.usage, self.flaw, transcript=self._thoughts + self._text)
        return Reply(self._text, self.usage, self.flaw, transcript=self._thoughts)

    def usage_so_far(self) -> Usage:
        """With a guess at what servers count only at the end."""
        if not (size := len(self._text) + len(self._thoughts)):
            return self.usage
        read = self.usage.input_tokens or len(self.request.prompt.encode()) // BYTES_PER_TOKEN
        written = max(self.usage.output_tokens or 0, size // BYTES_PER_TOKEN)
        return msgspec.structs.replace(self.usage, input_tokens=read, output_tokens=written, estimated=True)


class HostedAgent(Backend):
    kind: str
    url_variable: str
    key_variable: str
    default_url: str
    url_advice = "Check that it runs, and its address"
    model_advice = "Check the model's name"
    example_model: str
    """For the error when a spec names no model and the back end has no default."""
    where_models_are_listed = ""

    def __init__(self, settings: BackendSettings, default_model: str = "") -> None:
        model = settings.argument.strip() or default_model
        if not model:
            example = f"--agent {self.kind}:{self.example_model}"
            raise UsageError(f"`{self.kind}:` needs a model, such as {example}. {self.where_models_are_listed}".strip())
        self.name = f"{self.kind}:{model}"
        self._settings, self._model = settings, model
        self._url_source = "the config's `base_url`" if settings.base_url else self.url_variable
        self._url = settings.base_url or os.environ.get(self.url_variable, "").strip() or None
        # The vendor's key is not for a server of another name, unless the config says so.
        self._key_source = settings.key_env or (None if settings.base_url else self.key_variable)
        self._address = self._checked_address(self._url or self.default_url)

    @property
    def model(self) -> str:
        """Without a gateway's prefix or Ollama's default tag."""
        return self._model.rpartition("/")[2].removesuffix(":latest").lower()

    def diagnose(self) -> str:
        self.prepare(lambda _: None)
        return f"at {self._address}" + (f", with the key in {self._key_source}" if self._key() else "")

    def prepare(self, say: Callable[[str], None]) -> None:
        """Importing an SDK takes seconds, which must not count against a call's timeout."""
        _ = self._client

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    @property
    @abstractmethod
    def _client(self) -> object:
        """The SDK's client, as a `cached_property` that imports the SDK."""

    @abstractmethod
    def _error_response(self, error: Exception) -> ErrorResponse | None:
        """What the server said, if `error` is the SDK's report of that."""

    def _exchange(self, request: Request, talk: Callable[[PartialReply], None]) -> Reply:
        """One request. Whatever goes wrong after tokens were counted, their count is kept."""
        pending = PartialReply(request)
        try:
            talk(pending)
        except Exception as error:  # the SDKs pass on whatever a strange reply sets off inside them
            _release_stream(error)
            raise paid_for(self._translate(error, request), pending.usage_so_far()) from None
        return pending.reply()

    def _translate(self, error: Exception, request: Request) -> AgentError:
        if response := self._error_response(error):
            return error_for(response, self.name, self._key_advice(), f"{self.model_advice}, and {self._url_source}.")
        # By name, since the SDKs use two HTTP libraries, with the same classes.
        cause = error.__cause__ or error
        kinds = {kind.__name__ for one in (error, cause) for kind in type(one).__mro__}
        detail = one_line(redact(str(cause)), 120) or type(cause).__name__
        if kinds & {"ConnectError", "ConnectTimeout", "ProxyError", "ConnectionError"}:
            why = "" if type(error) is ConnectionError else f": {detail}"  # Ollama's SDK gives no cause
            return UnreachableError(
                f"no server answers at {self._address}{why}. {self.url_advice} in {self._url_source}"
            )
        if kinds & {"TimeoutException", "APITimeoutError"}:
            return AgentError(timeout_message(request))
        if kinds & {"TransportError", "APIConnectionError"}:
            return OutageError(f"the connection to {self._address} was lost: {detail}")
        return AgentError(
            f"{self._address} does not answer like the {self.kind} API ({detail}); check {self._url_source}"
        )

    def _key(self) -> str | None:
        key = os.environ.get(self._key_source or "", "").strip()
        if not key and self._settings.key_env:
            raise self._no_key()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(
                f"{self._key_source} contains a character that is not valid in a key. Copy the key into it again."
            )
        return key or None

    def _no_key(self) -> UsageError:
        return UsageError(f"{self.name} needs a key, and {self._key_source} is not set. Export it and try again.")

    def _key_advice(self) -> str:
        if self._key_source:
            return f"Check the key in {self._key_source}."
        return "An agent with a `base_url` gets a key only if `key_env` in the config names its variable."

    def _checked_address(self, url: str) -> str:
        """The address as it may be shown: without a password or a query."""
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url == one_line(url):
                return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
        except ValueError:
            pass
        raise UsageError(f"{self._url_source} is not a web address. Give one such as {self.default_url}.")


def _release_stream(error: BaseException | None) -> None:
    """The frames of a traceback hold the SDK's half-read generators, which end in order once they are let go.

    The garbage collector would end them in any order and in any thread, with an "Exception ignored" on stderr.
    """
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def is_whole(response: "httpx2.Response") -> bool:
    """Whether a server ignored the wish for a stream, and sent one JSON document."""
    kind = response.headers.get("content-type", "")
    if "html" in kind:
        raise ValueError("it sent a web page")
    return "json" in kind and bool(response.read().lstrip().startswith(b"{"))


def number(value: object) -> int | None:
    """A count of tokens, from a server that may have sent anything."""
    return value if isinstance(value, int) and 0 <= value < 10**12 else None
