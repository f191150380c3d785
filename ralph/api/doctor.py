"""`ralph doctor`: each thing that a run needs, checked, with the fix for what is wrong."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from ralph.agents.backend import Backend, BackendSettings
from ralph.agents.prices import PriceList
from ralph.agents.replies import read_reply
from ralph.agents.schema import schema_of
from ralph.agents.specs import danger_of, default_spec
from ralph.api.choose_agents import backend_for
from ralph.api.config import SIDES, VARIABLES, Config, from_variables, load_config
from ralph.api.requirements import check_libraries, check_python
from ralph.api.trust import run_content, trust
from ralph.errors import OutageError, RalphError, UsageError, explain
from ralph.protocol import Ask, Failure, Request, Side
from ralph.store import records
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.system import redaction
from ralph.system.durations import format_duration
from ralph.system.git import require_git
from ralph.system.process import end_strays
from ralph.system.text import count, one_line

_CALL_TIMEOUT = 120.0
_PROMPT = 'This is a test of the connection. Reply with this JSON object and nothing else: {"ok": true}\n'

Say = Callable[[str], None]


class Finding(msgspec.Struct, frozen=True):
    check: str
    ok: bool
    detail: str
    """What was found, and for a problem its fix."""


class _Pong(msgspec.Struct):
    ok: bool


def examine(given_home: str | None, flags: Mapping[str, str], *, call: bool, say: Say) -> Iterator[Finding]:
    """`flags` holds the agents named on the command line, by side."""
    redaction.guard()
    yield _finding("git", _git)
    yield _finding("python", check_python)
    yield _finding("libraries", check_libraries)
    try:
        home = Home.locate(given_home)
    except UsageError as error:
        yield Finding("home", False, str(error))
        return
    yield _finding("home", partial(_home, home))
    config = Config(home)
    try:
        config = load_config(home)
    except UsageError as error:
        yield Finding("config", False, str(error))
    else:
        yield _finding("config", partial(_config, config))
    for (spec, side), (label, from_file) in _agents(config, flags).items():
        yield _finding(label, partial(_agent, spec, side, config, from_file=from_file, say=say if call else None))


def allow(path: Path) -> list[str]:
    """Trust a config file or a run folder as it is now. Returns what that allows."""
    path = path.absolute()
    if (path / records.RUN).is_file():
        folder = RunFolder(path.resolve())
        trust(folder.path, run_content(folder))
        return [f"resume the {folder.info.loop} run {folder.info.id}"]
    home = Home(path if path.is_dir() else path.parent)
    if path not in (home.path, home.config) or not home.config.exists():
        raise UsageError(f"{path} is neither a config.yaml nor a run folder. Give the path from the error message.")
    config = load_config(home)
    trust(home.config, config.content)
    return config.dangers()


def _finding(check: str, look: Callable[[], str]) -> Finding:
    try:
        ok, detail = True, look()
    except (RalphError, OSError) as error:
        ok, detail = False, explain(error)
    return Finding(check, ok, one_line(redaction.redact(detail)))


def _git() -> str:
    return f"git version {'.'.join(map(str, require_git()))}"


def _home(home: Home) -> str:
    nearest = next(path for path in (home.runs, *home.runs.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UsageError(f"Cannot write runs into {nearest}. Make it a folder that you can write to, or use --home.")
    return f"{home.path}, with {count(len(home.all_runs()), 'run')}"


def _config(config: Config) -> str:
    if not config.home.config.exists():
        return f"none at {config.home.config}, and none is needed"
    config.allow(" and would ".join(config.dangers()))
    return str(config.home.config)


def _agents(config: Config, flags: Mapping[str, str]) -> dict[tuple[str, Side], tuple[str, bool]]:
    """Each agent that a run could use, once: where it is named, and whether that is in the file."""
    named = [(side, f"{side} (--{side})", spec, False) for side, spec in flags.items()]
    variables = {side: spec for side, spec in from_variables().items() if side not in flags}
    named += [(side, f"{side} ({VARIABLES[side]})", spec, False) for side, spec in variables.items()]
    for loop, settings in {"": config.common, **config.sections}.items():
        sides = (side for side in SIDES if side in settings and side not in {*flags, *variables})
        named += [(side, f"{loop} {side} (config)".strip(), settings[side], True) for side in sides]
    if not {*flags, *variables, *config.common} & {"agent"}:
        named.insert(0, ("agent", "agent (default)", default_spec(), False))
    if not flags:
        named += [("agent", f"role {role}", spec, True) for role, spec in config.roles.items()]
        named += [("agent", f"agents: {name}", name, True) for name in config.agents]
    found: dict[tuple[str, Side], tuple[str, bool]] = {}
    for side, label, spec, from_file in named:
        has_default = ":" not in config.agents.get(spec, BackendSettings(spec)).spec
        found.setdefault((spec, "judge" if side == "judge" and has_default else "agent"), (label, from_file))
    return found


def _agent(spec: str, side: Side, config: Config, *, from_file: bool, say: Say | None) -> str:
    if from_file:
        config.allow(danger_of(BackendSettings(spec)))
    backend = backend_for(spec, side, config, Path.cwd())
    prices = PriceList(config.prices)
    try:
        found = [backend.diagnose()]
        if backend.reports_tokens and not prices.knows(backend):
            found.append("no price is known, so --max-cost needs one under `prices:`")
        if say:
            backend.prepare(say)
            found.append(_call(backend, prices))
    except OutageError as error:
        raise RalphError(f"{backend.name} is unavailable: {error}.") from None
    finally:
        backend.close()
    return "; ".join(filter(None, [backend.name, *found]))


def _call(backend: Backend, prices: PriceList) -> str:
    """Without the retry policy: an outage is to be told here, not waited out."""
    started, family = time.monotonic(), os.urandom(8).hex()
    request = Request(
        role="doctor",
        prompt=_PROMPT,
        schema=schema_of(_Pong),
        timeout=_CALL_TIMEOUT,
        cancelled=lambda: time.monotonic() - started > _CALL_TIMEOUT,
        family=family,
    )
    try:
        reply = backend.call(request)
    finally:
        end_strays(family)
    answer = read_reply(replace(reply, text=redaction.redact(reply.text)), Ask("doctor", _Pong))
    if isinstance(answer, Failure):
        raise RalphError(f'{backend.name} gave no usable reply: {answer.message}. It was asked for {{"ok": true}}.')
    usage = prices.apply(backend, reply.usage)
    spent = [count(usage.tokens, "token")] if usage.tokens else []
    if usage.cost_usd is not None:
        spent.append(f"{'about ' if usage.estimated else ''}${usage.cost_usd:.5f}")
    return ", ".join([f"answered in {format_duration(time.monotonic() - started)}", *spent])
