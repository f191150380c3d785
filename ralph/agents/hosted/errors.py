"""From a server's error to what ralph does about it: wait, fail the call, or end the run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ralph.agents.backend import UnreachableError
from ralph.agents.failures import Cause, cause_of, reset_time
from ralph.errors import AgentError, FatalAgentError, OutageError
from ralph.system.redaction import redact
from ralph.system.text import one_line

# An error inside a stream arrives under the status 200, with only its type to go by.
_STATUS_OF = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 503,
    "server_error": 503,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_LONG_WORDS = re.compile("context.(?:length|size|window)|prompt is too long|request.too.large", re.I)


@dataclass(frozen=True)
class ErrorResponse:
    status: int
    message: str
    codes: tuple[object, ...] = ()
    """The error's type and code, as far as it has them."""
    headers: Mapping[str, str] = field(default_factory=dict)


class RejectedError(AgentError):
    """The server will not take the request in this form. It may take a plainer one."""


class TooLongError(AgentError):
    """The prompt does not fit the model's context."""


def error_for(response: ErrorResponse, name: str, key_advice: str, model_advice: str) -> AgentError:
    codes = [str(code) for code in response.codes if code]
    status = response.status
    if status < 400:
        stated = (int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF.get(code) for code in codes)
        status = next(filter(None, stated), 400)
    words = one_line(redact(response.message), 300).rstrip(".")
    said = f"{status}: {words}" if words else str(status)
    cause = cause_of(status, words, codes)
    if cause is Cause.CAP:
        return FatalAgentError(f"{name} has reached a spending cap ({said}). Raise it, then `ralph resume`.")
    if cause is Cause.KEY:
        why = f"({said})" if status == 403 else f"for its key (status {status})"  # its words may quote part of the key
        return FatalAgentError(f"{name} was refused {why}. {key_advice}")
    if cause is Cause.MODEL or status == 405:
        return FatalAgentError(f"The server does not know {name} ({said}). {model_advice}")
    if status == 413 or (status <= 500 and _LONG_WORDS.search(" ".join([words, *codes]))):
        return TooLongError(f"the prompt does not fit the context of {name} ({said})")
    if status == 500:
        return UnreachableError(f"the server fails with {said}. See its log", reset_time(response.headers))
    if cause is Cause.OUTAGE and status != 501:  # "not implemented" is about the form of the request
        return OutageError(said, reset_time(response.headers))
    return RejectedError(f"{name} rejected the request ({said})")
