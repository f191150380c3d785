"""What ralph's own back ends offer beyond the `Agent` protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import AgentError, OutageError
from ralph.protocol import Agent, Reply, Request, Side, Usage
from ralph.system.durations import format_duration

BYTES_PER_TOKEN = 3
"""Fewer than in most text, so that a guess at a count errs on the safe side."""


class UnreachableError(OutageError):
    """No working server at that address. If it has never answered, the address is probably wrong."""


def paid_for(error: AgentError, usage: Usage) -> AgentError:
    """`error`, marked with what the call had used before it came."""
    error.usage = usage
    return error


def usage_of(error: AgentError) -> Usage:
    return error.usage or Usage()


def timeout_message(request: Request) -> str:
    return f"the call timed out after {format_duration(request.timeout)}; see --call-timeout"


@dataclass(frozen=True)
class BackendSettings:
    """All that a back end is made from. An entry under `agents:` in the config gives all but `side` and `cwd`."""

    spec: str
    side: Side = "agent"
    """Decides the default model, so that the two sides differ."""
    cwd: Path = Path()
    """Where the run was started."""
    base_url: str | None = None
    key_env: str | None = None
    """The variable that holds the key."""
    effort: str | None = None
    args: tuple[str, ...] = ()
    """Extra arguments for an agent CLI."""
    max_output_tokens: int | None = None
    """The longest reply that a model server may write."""

    @property
    def argument(self) -> str:
        """What follows the colon in the spec: a model, a path or a command."""
        return self.spec.strip().partition(":")[2]


@dataclass(frozen=True)
class Speed:
    """In tokens a second."""

    reads: float
    writes: float

    def seconds(self, read: int, written: int) -> float:
        return read / self.reads + written / self.writes


class Backend(ABC):
    """Making one checks its settings and is cheap. Anything slow waits for `prepare`."""

    name: str
    can_edit = False
    reports_tokens = True
    reports_cost = False
    priced_as: tuple[str, str] | None = None
    """The provider (its id in genai-prices, or its URL) and the model, for replies that state no cost."""
    speed: Speed | None = None
    """Of a model on this machine. Like `short_prompts`, final only after `prepare`."""
    short_prompts = False
    """Whether it is to get a role's short prompt, in a `FormRequest`."""

    @property
    def model(self) -> str:
        """Equal for two back ends that are the same model. Final only after `prepare`."""
        return self.name

    def diagnose(self) -> str:
        """For `ralph doctor`: what can be checked with no call and no download. Raises `RalphError` with the fix."""
        return ""

    def context_tokens(self) -> int | None:
        """How much a prompt and its reply may hold together, where that is known. Final only after `prepare`."""
        return None

    def prepare(self, say: Callable[[str], None]) -> None:  # noqa: B027 - optional
        """Download or start what calls need, before the run is created."""

    def turn(self, request: Request, check: Callable[[], None]) -> AbstractContextManager[None]:
        """Held around a call, whose timeout starts only once it is entered. `check` raises when a wait must end."""
        return nullcontext()

    @abstractmethod
    def call(self, request: Request) -> Reply:
        """See `Agent.call`."""

    def close(self) -> None:  # noqa: B027 - optional
        """End what `prepare` started."""


class CustomAgent(Backend):
    """An `Agent` that a program passed in. It is trusted to report its own usage."""

    can_edit = reports_cost = True

    def __init__(self, agent: Agent) -> None:
        self.name = agent.name
        self._agent = agent

    def call(self, request: Request) -> Reply:
        return self._agent.call(request)
