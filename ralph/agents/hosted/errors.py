"""From a server's error to what ralph does about it: wait, fail the call, or end the run."""

import contextlib
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from ralph.agents.backend import UnreachableError
from ralph.errors import AgentError, FatalAgentError, OutageError, UsageError
from ralph.system.durations import parse_duration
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
_CAP_CODE = re.compile("spend_limit|insufficient_quota|billing|budget_exceeded|on_hold")
# Servers give these causes no code of their own, only the status 400.
_CAP_WORDS = re.compile("credit balance|specified (?:workspace )?API usage limits|budget has been exceeded", re.I)
_KEY_WORDS = re.compile("(?:invalid|incorrect|valid) api.key|api.key (?:is )?(?:not valid|invalid)", re.I)
_MODEL_WORDS = re.compile(r"(?:invalid|unknown|valid) model|model\b.{0,120}\b(?:not found|not exist)", re.I)
_LONG_WORDS = re.compile("context.(?:length|size|window)|prompt is too long|request.too.large", re.I)


@dataclass(frozen=True)
class Problem:
    status: int
    message: str
    codes: tuple[object, ...] = ()
    """The error's type and code, as far as it has them."""
    headers: Mapping[str, str] = field(default_factory=dict)


class RejectedError(AgentError):
    """The server will not take the request in this form. It may take a plainer one."""


class TooLongError(AgentError):
    """The prompt does not fit the model's context."""


def classify(problem: Problem, name: str, key_advice: str, model_advice: str) -> AgentError:
    codes = [str(code) for code in problem.codes if code]
    status = problem.status
    if status < 400:
        stated = (int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF.get(code) for code in codes)
        status = next(filter(None, stated), 400)
    words = one_line(redact(problem.message), 300).rstrip(".")
    said = f"{status}: {words}" if words else str(status)
    rejected = status in (400, 422)
    if status == 402 or _CAP_CODE.search(" ".join(codes)) or (rejected and _CAP_WORDS.search(words)):
        return FatalAgentError(f"{name} has reached a spending cap ({said}). Raise it, then `ralph resume`.")
    if status == 401 or (rejected and _KEY_WORDS.search(words)):  # without its words, which may quote part of the key
        return FatalAgentError(f"{name} was refused for its key (status {status}). {key_advice}")
    if status == 403:
        return FatalAgentError(f"{name} was refused ({said}). {key_advice}")
    if status in (404, 405) or "model_not_found" in codes or (rejected and _MODEL_WORDS.search(words)):
        return FatalAgentError(f"The server does not know {name} ({said}). {model_advice}")
    if status == 413 or (status <= 500 and _LONG_WORDS.search(" ".join([words, *codes]))):
        return TooLongError(f"the prompt does not fit the context of {name} ({said})")
    if status == 500:
        return UnreachableError(f"the server fails with {said}. See its log", reset_time(problem.headers))
    if status in (408, 409, 429) or status > 501:
        return OutageError(said, reset_time(problem.headers))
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
