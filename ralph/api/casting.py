"""Choosing the agents of a run, and refusing those that cannot do what it needs."""

from collections.abc import Mapping
from pathlib import Path

from ralph.agents.backend import Backend, Foreign, Setup
from ralph.agents.cast import Cast
from ralph.agents.specs import default_spec, make_backend
from ralph.api.config import Config
from ralph.api.options import Options
from ralph.errors import UsageError
from ralph.protocol import Agent, Side
from ralph.store.records import Casting, Limits


def spec_of(agent: str | Agent) -> str:
    return agent if isinstance(agent, str) else agent.name


def choose_casting(options: Options, config: Config, roles: Mapping[str, Side], *, own_judge: bool) -> Casting:
    """`options` has been filled from `config` already."""
    agent = default_spec() if options.agent is None else spec_of(options.agent)
    judge = spec_of(options.judge) if options.judge is not None else default_spec() if own_judge else agent
    fallback = spec_of(options.fallback) if options.fallback else None
    return Casting(
        agent=agent, judge=judge, fallback=fallback, roles={r: a for r, a in config.roles.items() if r in roles}
    )


def make_cast(
    casting: Casting, roles: Mapping[str, Side], options: Options, config: Config, cwd: Path, *, own_judge: bool
) -> Cast:
    """Only back ends that a role needs are made. With `own_judge`, a judge's spec defaults to another model."""
    given = {a.name: a for a in (options.agent, options.judge, options.fallback) if a and not isinstance(a, str)}
    made: dict[tuple[str, Side], Backend] = {}

    def backend(spec: str, side: Side) -> Backend:
        key: tuple[str, Side] = (spec, side if own_judge else "agent")
        if key not in made:
            made[key] = Foreign(given[spec]) if spec in given else make_backend(spec, Setup(side=key[1], cwd=cwd))
        return made[key]

    sides = {"agent": casting.agent, "judge": casting.judge}
    return Cast(
        {role: backend(casting.roles.get(role, sides[side]), side) for role, side in roles.items()},
        backend(casting.fallback, "agent") if casting.fallback else None,
    )


def check_cast(cast: Cast, limits: Limits) -> None:
    for backend in cast.backends():
        if limits.max_cost is not None and not backend.reports_cost:
            raise UsageError(
                f"--max-cost cannot hold, since the cost of {backend.name} is unknown. "
                "Bound the run with --max-rounds or --time-box instead."
            )
        if limits.max_tokens is not None and not backend.reports_tokens:
            raise UsageError(
                f"--max-tokens cannot hold, since {backend.name} reports no tokens. "
                "Bound the run with --max-rounds or --time-box instead."
            )
    if "work" in cast.roles:
        for backend in filter(None, (cast.roles["work"], cast.fallback)):
            if not backend.can_edit:
                raise UsageError(f"{backend.name} cannot edit files. Use an agent CLI such as claude, or cmd:COMMAND.")
