"""What ralph's own back ends offer beyond the `Agent` protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ralph.protocol import Agent, Reply, Request, Side


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that a back end is made from."""

    argument: str = ""
    """What follows the colon in the spec: a model, a path or a command."""
    side: Side = "agent"
    """Decides the default model, so that the two sides differ."""
    cwd: Path = field(default_factory=Path.cwd)
    """Where the run was started."""
    base_url: str | None = None
    key_env: str | None = None
    """The variable that holds the key."""
    effort: str | None = None
    args: tuple[str, ...] = ()
    """Extra arguments for an agent CLI."""


class Backend(ABC):
    """Making one checks its settings and is cheap. Anything slow waits for `prepare`."""

    name: str
    can_edit = False
    reports_tokens = True
    reports_cost = False

    @property
    def model(self) -> str:
        """Equal for two back ends that are the same model. Final only after `prepare`."""
        return self.name

    def prepare(self, say: Callable[[str], None]) -> None:  # noqa: B027 - optional
        """Download or start what calls need, before the run is created."""

    @abstractmethod
    def call(self, request: Request) -> Reply:
        """See `Agent.call`."""

    def close(self) -> None:  # noqa: B027 - optional
        """End what `prepare` started."""


class Foreign(Backend):
    """An `Agent` that a program passed in. It is trusted to report its own usage."""

    can_edit = reports_cost = True

    def __init__(self, agent: Agent) -> None:
        self.name = agent.name
        self._agent = agent

    def call(self, request: Request) -> Reply:
        return self._agent.call(request)
