"""What a CLI's stream of JSON events comes to: a final message, its usage, or the failure that ended it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ralph.agents.failures import Cause
from ralph.protocol import Request, Usage
from ralph.system.process import Finished
from ralph.system.text import one_line

Event = Mapping[str, Any]

_MOST_DENIED = 20
_TARGETS = ("command", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query", "description")


@dataclass(frozen=True)
class CallFailure:
    cause: Cause
    message: str
    reset_at: float | None = None


def number(fields: object, name: str) -> int:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, int) and value > 0 else 0


def describe(tool: str, arguments: object) -> str:
    """A tool call in a few words, such as `Bash: make test`."""
    given = arguments if isinstance(arguments, dict) else {}
    target = next((given[name] for name in _TARGETS if given.get(name) and isinstance(given[name], str)), "")
    return f"{tool}: {target}" if target else tool


class EventReader(ABC):
    """One call's events, folded as they arrive, so that memory stays flat however long the agent works."""

    def __init__(self, request: Request) -> None:
        self.typed = request.schema is not None
        self.text = ""
        self.usage = Usage()
        self.denied: list[str] = []
        self.failure: CallFailure | None = None
        self.began = False
        """Some event has come."""
        self.heard = False
        """The model has said or done something."""
        self.ended = False
        """The event that closes a whole reply has come."""
        self._request = request

    def feed(self, line: str) -> None:
        try:
            found = json.loads(line) if line.startswith(("{", "[")) else None
        except (ValueError, RecursionError):
            found = None
        if found is None:
            self.take_log(line)
        for event in found if isinstance(found, list) else [found]:
            if isinstance(event, dict) and isinstance(event.get("type"), str):
                self.began = True
                self.take(event)

    @abstractmethod
    def take(self, event: Event) -> None:
        """Events of an unknown shape are passed over, since each release of a CLI adds some."""

    def take_log(self, line: str) -> None:  # noqa: B027 - optional
        """A line that is no event."""

    def finish(self, done: Finished) -> None:  # noqa: B027 - optional
        """Learn what only the exit code and stderr tell."""

    def given_up(self) -> bool:
        """True to end a CLI that would go on retrying by itself. `failure` says why."""
        return False

    def show(self, doing: str) -> None:
        self.heard |= bool(doing)
        if doing and not self.typed:
            self._request.activity(doing.replace(f"{self._request.cwd}/", "") if self._request.cwd else doing)

    def deny(self, tool: str) -> None:
        if (name := one_line(tool[:400], 120)) not in self.denied and len(self.denied) < _MOST_DENIED:
            self.denied.append(name)

    def spend(self, *, read: int, written: int, cached: int = 0, stored: int = 0, cost: float | None = None) -> None:
        """Add to the usage. `read` includes the input that was `cached`, and that was `stored` in the cache."""
        so_far = self.usage
        self.usage = Usage(
            input_tokens=(so_far.input_tokens or 0) + read,
            output_tokens=(so_far.output_tokens or 0) + written,
            cost_usd=so_far.cost_usd if cost is None else (so_far.cost_usd or 0) + cost,
            cached_tokens=so_far.cached_tokens + cached,
            cache_write_tokens=so_far.cache_write_tokens + stored,
        )
