"""The error family. Each message names the cause and the next step."""

import errno
from typing import Any


class RalphError(Exception):
    """Something that ralph cannot recover from. Inside a run, it ends the run as `failed`."""


class UsageError(RalphError):
    """Bad usage or input, found before anything ran."""


class AgentError(RalphError):
    """One call failed. The round continues without its reply."""

    usage: Any = None
    """The `Usage` of what the call had spent before it failed, if anything."""


class OutageError(AgentError):
    """A rate limit, an overload or a lost connection. It is waited out and costs no round."""

    def __init__(self, message: str, reset_at: float | None = None) -> None:
        super().__init__(message)
        self.reset_at = reset_at
        """When the service said that it will be back, in seconds since the epoch."""


class FatalAgentError(AgentError):
    """No later call can succeed either: a bad key, an unknown model or a spending cap."""


def explain(error: Exception) -> str:
    """One line for a `RalphError` or an `OSError`."""
    if not isinstance(error, OSError):
        return str(error)
    advice = {
        errno.ENOSPC: "Free some space and try again.",
        errno.EDQUOT: "Free some space and try again.",
        errno.EROFS: "Use a folder that can be written to; --home moves ralph's own files.",
        errno.EACCES: "Check its permissions; --home moves ralph's own files.",
    }.get(error.errno or 0, "Fix that and try again.")
    return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}. {advice}"
