"""Starting a run: check every input, then create the run and hand it to the runner."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace as replace_fields

from ralph import registry
from ralph.agents.roles import RoleAgents
from ralph.api import on_end
from ralph.api.choose_agents import check_agents, choose_specs, make_agents
from ralph.api.config import Config, load_config
from ralph.api.local_limits import fitted_limits
from ralph.api.options import Options, limits_of, texts
from ralph.engine.budget import Budget
from ralph.engine.progress import Progress
from ralph.engine.prompting import Prompter
from ralph.engine.session import Session
from ralph.engine.signals import stop_on_signals
from ralph.errors import UsageError
from ralph.lessons import learning
from ralph.protocol import Loop, rules_version_of
from ralph.runner import drive
from ralph.store.checkpoints import Checkpoints
from ralph.store.home import Home, new_run_id
from ralph.store.prompts import Prompts
from ralph.store.records import Limits, Outcome, RunInfo, dump, load, now
from ralph.system import redaction
from ralph.system.git import require_git
from ralph.system.text import encodable, one_line


@dataclass(frozen=True)
class Target:
    """What a run changes outside its own folder."""

    path: Path
    commands: Sequence[str]
    has_copy_in: Callable[[Path], bool]
    """Whether a folder is in another copy of the project, made since the run began."""


@dataclass(frozen=True)
class Amendment:
    """What the options of a resume change."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    trailers: Mapping[str, str] = field(default_factory=dict)
    """For the commit that holds those state files."""
    notices: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a loop adds to the common options."""

    loop: Loop
    title: str
    defaults: Limits
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Stored in `run.json`, and enough to make the loop again."""
    target: Target | None = None
    """Set for a stored run."""
    own_judge: bool = False
    """Whether the judge defaults to another model than the agent."""
    notices: Sequence[str] = ()
    """Warnings about the inputs."""
    outline: Sequence[str] = ()
    """Lines that tell `--dry-run` how the inputs were read."""
    vet: Callable[[RoleAgents], None] = lambda _: None
    """Refuses a choice of agents. Called before the back ends are prepared, and again after."""
    amend: Callable[[Options], Amendment] = lambda _: Amendment()
    short_rounds: Mapping[str, int] = field(default_factory=dict)
    """The default of --max-rounds where that role gets short prompts."""


@dataclass(frozen=True)
class Plan:
    """A run whose inputs have all been checked. Nothing has been called or written yet."""

    job: Job
    home: Home
    info: RunInfo
    agents: RoleAgents
    first_prompt: str
    notices: Sequence[str]
    options: Options


def configure(options: Options) -> Config:
    require_git()
    redaction.guard()
    return load_config(Home.locate(options.home))


def plan(job: Job, options: Options, config: Config) -> Plan:
    """`options` has been filled from `config` already."""
    specs = choose_specs(options, config, job.loop.roles, own_judge=job.own_judge)
    info = RunInfo(
        id=new_run_id(job.loop.name),
        loop=job.loop.name,
        rules_version=rules_version_of(job.loop),
        title=one_line(redaction.redact(job.title), 200),
        created=now(),
        cwd=encodable(str(Path.cwd())),
        home=encodable(str(config.home.path)),
        seed=_seed(),
        limits=limits_of(options, job.defaults),
        agents=specs,
        lessons=[encodable(text) for text in texts(options.lessons, "--lesson")],
        scope=job.loop.scope,
        settings=dict(job.settings),
        grounds_first=True,
        on_end=on_end.checked(options.on_end) or None,
    )
    agents = make_agents(info.agents, job.loop.roles, options, config, Path.cwd(), own_judge=job.own_judge)
    check_agents(agents, info.limits)
    job.vet(agents)
    notices = list(job.notices)
    if options.agent is None and any(side == "agent" and r not in specs.roles for r, side in job.loop.roles.items()):
        if specs.agent == "anthropic":
            advice = "To use another model, give --agent anthropic:MODEL."
        else:
            advice = "To use another, set ANTHROPIC_API_KEY, or give --agent claude or --agent ollama:MODEL."
        notices.append(f"No agent was named, so ralph chose `{specs.agent}`. {advice}")
    if info.on_end:
        notices.append(f"When the run ends, ralph runs: {info.on_end}")
    first = check_prompts(job.loop, config.home, info.lessons)
    return Plan(job, config.home, load(dump(info), RunInfo, "The run's settings"), agents, first, notices, options)


def check_prompts(loop: Loop, home: Home, extra_lessons: Sequence[str]) -> str:
    """Render every template once, so that a broken one is found before any call. Returns the first."""
    lessons, _ = learning.for_prompt(home, loop.name, loop.scope, extra_lessons)
    prompter = Prompter(Prompts.shared(home.path, loop.name), lessons)
    rendered = [prompter.compose(role, values).text for role, values in loop.samples()]
    return rendered[0] if rendered else ""


def start(planned: Plan, progress: Progress | None = None, shared_budget: Budget | None = None) -> Outcome:
    progress, loop = progress or Progress(), planned.job.loop
    for notice in planned.notices:
        progress.message(notice, warning=notice in planned.job.notices)
    with loop.hold(planned.info.id), planned.agents.prepared(progress.message):
        planned.job.vet(planned.agents)
        limits = fitted_limits(
            planned.info,
            planned.options,
            planned.agents,
            Prompts.shared(planned.home.path, loop.name),
            short_rounds=planned.job.short_rounds,
            first_prompt=planned.first_prompt,
            say=progress.message,
        )
        info = replace_fields(planned.info, limits=limits)
        with stop_on_signals():
            folder, lock = planned.home.create(info)
            with lock:
                outcome = play(loop, planned.home, Checkpoints(folder, lock), planned.agents, progress, shared_budget)
    on_end.run_on_end(planned.options.on_end, outcome, planned.home, Path(info.cwd), info.limits.call_timeout, progress)
    return outcome


def play(
    loop: Loop,
    home: Home,
    checkpoints: Checkpoints,
    agents: RoleAgents,
    progress: Progress,
    shared_budget: Budget | None,
) -> Outcome:
    checkpoints.mirror_to(loop.mirror(checkpoints.folder.info.id))
    session = Session(home, checkpoints, agents, progress, shared_budget)
    try:
        progress.started(checkpoints.folder)
        return drive(loop, session)
    finally:
        session.close()
        progress.ended()


def run_loop(loop: Loop, options: Options | None = None) -> Outcome:
    """Run a loop of your own, by default for at most 20 rounds and 30 minutes."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", loop.name) or loop.name in registry.LOOPS:
        raise UsageError(f"A loop cannot be named {loop.name!r}. Use a name of its own, in a-z, 0-9, - and _.")
    config = configure(options or Options())
    job = Job(loop=loop, title=loop.name, defaults=Limits(max_rounds=20, time_box=30 * 60))
    return start(plan(job, config.fill(options or Options(), loop.name), config))


def _seed() -> int:
    chosen = os.environ.get("RALPH_SEED", "")
    if chosen and not re.fullmatch("[0-9]{1,15}", chosen):
        raise UsageError(f"RALPH_SEED must be a whole number, not {chosen!r}.")
    return int(chosen) if chosen else int.from_bytes(os.urandom(6))
