"""What a provider's error means, whether it came through an SDK or through an agent CLI."""

import contextlib
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from ralph.agents.backend import UnreachableError
from ralph.errors import AgentError, FatalAgentError, OutageError, UsageError
from ralph.system.durations import parse_duration
from ralph.system.redaction import redact
from ralph.system.text import one_line


class Cause(Enum):
    OUTAGE = auto()
    UNREACHABLE = auto()
    KEY = auto()
    MODEL = auto()
    CAP = auto()
    CUT_OFF = auto()
    REFUSED = auto()
    FAILED = auto()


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
    # Bedrock's
    "throttlingException": 429,
    "internalServerException": 503,
    "modelStreamErrorException": 503,
    "serviceUnavailableException": 503,
    "modelTimeoutException": 504,
}
_LONG_WORDS = re.compile("context.(?:length|size|window)|(?:prompt|input) is too long|request.too.large", re.I)
# It comes as a rate limit, but one request alone is over the limit, so no wait helps.
_OVER_THE_RATE = re.compile(r"request too large.*tokens per (?:min|day)", re.I)
# A filter's verdict on one prompt: Azure gives it the status of a bad request, and OpenRouter that of a bad key.
_FILTERED = re.compile(r"\bcontent_filter\b|input was flagged", re.I)
_CAP_CODE = re.compile("spend_limit|insufficient_quota|billing|budget_exceeded|on_hold")
# Providers give these causes the status of something else: a spending cap comes as 429, and a bad key or model as 400.
# Of each pair, the second pattern is looser, and counts only for a bad request.
_WORDINGS = {
    Cause.CAP: (
        r"insufficient_quota|spend_limit|spend(?:ing)? cap|credit balance",
        r"specified (?:workspace )?API usage limits|budget has been exceeded",
    ),
    Cause.KEY: (
        r"API[_ ]key[_ ](?:not valid|invalid|expired)",
        r"(?:incorrect|valid) api.key|api.key (?:is )?(?:not valid|invalid)",
    ),
    Cause.MODEL: (
        r"model_not_found|\bmodel\b.{0,100}(?:not exist|not found|is not supported when using Codex)",
        r"(?:unknown|valid) model|model\b.{0,120}\b(?:not found|not exist|identifier is invalid|on-demand throughput)",
    ),
}
_STATUSES = {401: Cause.KEY, 402: Cause.CAP, 403: Cause.KEY, 404: Cause.MODEL}


def message_in(body: object) -> str:
    """What an error's body says, however it is wrapped. OpenRouter keeps the words of its provider under `raw`."""
    match body:
        case [inner] | {"error": dict() as inner}:
            return message_in(inner)
        case {"message": said, "metadata": {"raw": raw}}:
            return f"{said}: {raw}"
        case {"message": said} | {"Message": said} if said:
            return str(said)
    return str(body or "")


def cause_of(status: object, message: str, codes: Sequence[str] | None = None) -> Cause:
    """From what the provider said about a failed request, and never from a model's words.

    An SDK gives the error's `codes`. A CLI has none but those in its message, so that counts under more statuses.
    """
    status = status if isinstance(status, int) else 0
    if _CAP_CODE.search(" ".join(codes or ())):
        return Cause.CAP
    if _OVER_THE_RATE.search(message):
        return Cause.FAILED
    bad_request = status in (400, 422)
    if bad_request or (codes is None and status < 500):
        for cause, (sure, loose) in _WORDINGS.items():
            if re.search(f"{sure}|{loose}" if bad_request else sure, message, re.I):
                return cause
    if status in _STATUSES:
        return _STATUSES[status]
    if "model_not_found" in (codes or ()):
        return Cause.MODEL
    return Cause.OUTAGE if status in (408, 409, 429) or status >= 500 else Cause.FAILED


def error_for(response: ErrorResponse, name: str, key_advice: str, model_advice: str) -> AgentError:
    """What ralph does about a server's error: wait, fail the call, or end the run."""
    codes = [str(code) for code in response.codes if code]
    status = response.status
    if status < 400:
        stated = (int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF.get(code) for code in codes)
        status = next(filter(None, stated), 400)
    words = one_line(redact(response.message), 300).rstrip(".")
    said = f"{status}: {words}" if words else str(status)
    if status in (400, 403) and _FILTERED.search(" ".join([words, *codes])):
        return AgentError(f"the content filter of {name} refused the prompt ({said})")
    if _OVER_THE_RATE.search(words):
        return AgentError(
            f"one request is larger than your account's rate limit for {name}, so waiting cannot help. "
            f"Raise that limit, use another model, or send less text ({said})"
        )
    cause = cause_of(status, words, codes)
    if cause is Cause.CAP:
        return FatalAgentError(f"{name} has reached a spending cap ({said}). Raise it, then `ralph resume`.")
    if cause is Cause.KEY:
        if status == 403:
            return FatalAgentError(f"Access to {name} was refused ({said}). {key_advice}")
        # Without the server's words, which may quote part of the key.
        return FatalAgentError(f"The key for {name} was refused (status {status}). {key_advice}")
    if cause is Cause.MODEL or status == 405:
        return FatalAgentError(f"The server does not know {name} ({said}). {model_advice}")
    if status == 413 or (status <= 500 and _LONG_WORDS.search(" ".join([words, *codes]))):
        return TooLongError(f"the prompt does not fit the context of {name} ({said})")
    if status == 500:
        return UnreachableError(f"the server fails with {said}. See its log", reset_time(response.headers))
    if cause is Cause.OUTAGE and status != 501:  # "not implemented" is about the form of the request
        return OutageError(said, reset_time(response.headers))
    return RejectedError(f"{name} rejected the request ({said})")


def reset_time(headers: Mapping[str, str]) -> float | None:
    """When the server says that it will be back: its `retry-after`, else the end of the limits that are used up."""
    if (milliseconds := _amount(headers.get("retry-after-ms", ""))) is not None:
        return time.time() + milliseconds / 1000
    if stated := _moment(headers.get("retry-after", "")):
        return stated
    used_up = (name for name, left in headers.items() if "ratelimit" in name and "remaining" in name and left == "0")
    resets = (_moment(headers.get(name.replace("remaining", "reset"), "")) for name in used_up)
    return max(filter(None, resets), default=None)


def _moment(text: str) -> float | None:
    """Servers write a wait in seconds or as `6m0s`, or a time since the epoch, in ISO form or in HTTP's."""
    if (amount := _amount(text)) is not None:
        return amount / 1000 if amount > 1e12 else amount if amount > 1e9 else time.time() + amount
    with contextlib.suppress(UsageError):
        return time.time() + parse_duration(text, "")
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with contextlib.suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _amount(text: str) -> float | None:
    try:
        amount = float(text)
    except ValueError:
        return None
    return amount if math.isfinite(amount) and amount >= 0 else None
