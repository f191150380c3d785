"""Choosing the agents of a run, and refusing those that cannot do what it needs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ralph.agents.backend import Backend, BackendSettings, CustomAgent
from ralph.agents.prices import PriceList
from ralph.agents.roles import RoleAgents
from ralph.agents.specs import BACKENDS, danger_of, default_spec, kind_of, make_backend
from ralph.api.config import PRICES, Config, FromFile
from ralph.api.options import Options
from ralph.errors import UsageError
from ralph.protocol import Agent, Side
from ralph.store.records import AgentSpecs, Limits
from ralph.system.text import did_you_mean

_INSTEAD = "the run with --max-rounds or --time-box instead."


def spec_of(agent: str | Agent) -> str:
    return str(agent) if isinstance(agent, str) else agent.name


def choose_specs(options: Options, config: Config, roles: Mapping[str, Side], *, own_judge: bool) -> AgentSpecs:
    """`options` has been filled from `config` already. A side named by a flag or a variable plays all its roles."""
    agent = default_spec() if options.agent is None else spec_of(options.agent)
    judge = spec_of(options.judge) if options.judge is not None else default_spec() if own_judge else agent
    fallback = spec_of(options.fallback) if options.fallback else None
    sides = {"agent": options.agent, "judge": options.judge}
    left_open = {side for side, chosen in sides.items() if chosen is None or isinstance(chosen, FromFile)}
    by_role = {role: spec for role, spec in config.roles.items() if roles.get(role) in left_open}
    for spec in by_role.values():
        config.allow(danger_of(BackendSettings(spec)))
    return AgentSpecs(agent=agent, judge=judge, fallback=fallback, roles=by_role)


def make_agents(
    specs: AgentSpecs, roles: Mapping[str, Side], options: Options, config: Config, cwd: Path, *, own_judge: bool
) -> RoleAgents:
    """Only back ends that a role needs are made. With `own_judge`, a judge's spec defaults to another model."""
    given = {a.name: a for a in (options.agent, options.judge, options.fallback) if a and not isinstance(a, str)}
    made: dict[tuple[str, Side], Backend] = {}

    def backend(spec: str, side: Side) -> Backend:
        key: tuple[str, Side] = (spec, side if own_judge else "agent")
        if key not in made:
            made[key] = CustomAgent(given[spec]) if spec in given else backend_for(spec, key[1], config, cwd)
        return made[key]

    sides = {"agent": specs.agent, "judge": specs.judge}
    agents = RoleAgents(
        {role: backend(specs.roles.get(role, sides[side]), side) for role, side in roles.items()},
        backend(specs.fallback, "agent") if specs.fallback else None,
        PriceList(config.prices),
    )
    if any(agents.prices.override(one) for one in agents.backends()):
        config.allow(PRICES)
    return agents


def backend_for(spec: str, side: Side, config: Config, cwd: Path) -> Backend:
    """`spec` may be the name of an agent in the config."""
    named = config.agents.get(spec.strip())
    if named:
        config.allow(danger_of(named))
    elif config.agents and kind_of(spec) not in BACKENDS:
        raise UsageError(f"Unknown agent {spec!r}. {did_you_mean(kind_of(spec), [*config.agents, *BACKENDS])}")
    return make_backend(replace(named or BackendSettings(spec), side=side, cwd=cwd))


def check_agents(agents: RoleAgents, limits: Limits) -> None:
    for backend in agents.backends():
        if limits.max_cost is not None and not agents.prices.knows(backend):
            fix = "Give its price under `prices:` in config.yaml, or limit" if backend.reports_tokens else "Limit"
            raise UsageError(
                f"--max-cost cannot be enforced, since the cost of {backend.name} is unknown. {fix} {_INSTEAD}"
            )
        if limits.max_tokens is not None and not backend.reports_tokens:
            raise UsageError(
                f"--max-tokens cannot be enforced, since {backend.name} reports no tokens. Limit {_INSTEAD}"
            )
    if "work" in agents.roles:
        agents.require_editor("work")
