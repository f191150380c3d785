"""ralph, a loop runner for AI agents: the agent proposes, the runner decides, git remembers.

The Python API is what `__all__` lists. Each name is imported on first use, which keeps the command quick to start.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ralph.version import __version__ as __version__

if TYPE_CHECKING:
    from ralph.api.launch import run_loop
    from ralph.api.options import Options
    from ralph.api.resume import resume
    from ralph.errors import AgentError, FatalAgentError, OutageError, RalphError, UsageError
    from ralph.loops.drill.api import DrillOptions, drill
    from ralph.loops.refine.api import RefineOptions, refine
    from ralph.loops.run.api import RunOptions, run
    from ralph.protocol import (
        Agent,
        Ask,
        Context,
        Ending,
        Failure,
        Loop,
        Reply,
        Request,
        Round,
        Status,
        Usage,
        Violation,
    )
    from ralph.store.records import Outcome

__all__ = [
    "Agent",
    "AgentError",
    "Ask",
    "Context",
    "DrillOptions",
    "Ending",
    "Failure",
    "FatalAgentError",
    "Loop",
    "Options",
    "OutageError",
    "Outcome",
    "RalphError",
    "RefineOptions",
    "Reply",
    "Request",
    "Round",
    "RunOptions",
    "Status",
    "Usage",
    "UsageError",
    "Violation",
    "drill",
    "refine",
    "resume",
    "run",
    "run_loop",
]

_MODULES = (
    "errors",
    "protocol",
    "store.records",
    "api.options",
    "api.launch",
    "api.resume",
    "loops.drill.api",
    "loops.refine.api",
    "loops.run.api",
)


def __getattr__(name: str) -> Any:
    for path in _MODULES if name in __all__ else ():
        module = importlib.import_module(f"ralph.{path}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module 'ralph' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
