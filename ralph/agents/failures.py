"""What a provider's error means, whether it came through an SDK or through an agent CLI."""

import contextlib
import math
import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from ralph.errors import UsageError
from ralph.system.durations import parse_duration


class Cause(Enum):
    OUTAGE = auto()
    UNREACHABLE = auto()
    KEY = auto()
    MODEL = auto()
    CAP = auto()
    CUT_OFF = auto()
    REFUSED = auto()
    FAILED = auto()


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
        r"(?:unknown|valid) model|model\b.{0,120}\b(?:not found|not exist)",
    ),
}
_STATUSES = {401: Cause.KEY, 402: Cause.CAP, 403: Cause.KEY, 404: Cause.MODEL}


def cause_of(status: object, message: str, codes: Sequence[str] | None = None) -> Cause:
    """From what the provider said about a failed request, and never from a model's words.

    An SDK gives the error's `codes`. A CLI has none but those in its message, so that counts under more statuses.
    """
    status = status if isinstance(status, int) else 0
    if _CAP_CODE.search(" ".join(codes or ())):
        return Cause.CAP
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
