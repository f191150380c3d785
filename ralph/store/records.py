"""The stored formats. Fields may be added with a default; none is ever removed or renamed."""

from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from ralph.errors import RalphError
from ralph.protocol import Ending, Flaw, Status, Usage, Violation
from ralph.system.redaction import redact_bytes

FORMAT = 1

RUN = "run.json"
RESUMED = "resumed.json"
EVENTS = "events.jsonl"
OUTCOME = "outcome.json"
ROUND = "round.json"
ATTRIBUTES = ".gitattributes"
OWN_FILES = frozenset({RUN, RESUMED, EVENTS, OUTCOME, ATTRIBUTES})
"""The top-level files that are the runner's. All others are the loop's state."""

T = TypeVar("T")


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """Durations are in seconds."""

    max_rounds: int
    time_box: float
    call_timeout: float | None = None
    max_cost: float | None = None
    max_tokens: int | None = None


class AgentSpecs(msgspec.Struct, frozen=True, kw_only=True):
    """Agent specs, or names of agents in the config."""

    agent: str
    judge: str
    fallback: str | None = None
    roles: dict[str, str] = {}


class RunInfo(msgspec.Struct, frozen=True, kw_only=True):
    """`run.json`: settings, frozen at the start."""

    format: int = FORMAT
    id: str
    loop: str
    rules_version: int = 1
    """Of the loop, when the run began."""
    title: str
    created: str
    cwd: str = ""
    """Where ralph was started."""
    home: str = ""
    """The home that it was made in."""
    seed: int
    limits: Limits
    agents: AgentSpecs
    lessons: list[str] = []
    scope: str = ""
    settings: dict[str, Any] = {}
    """The loop's own."""
    forked_from: str | None = None
    grounds_first: bool = False
    """On in every new run. Earlier runs keep their schemas, so that their saved replies still fit the prompts."""
    on_end: str | None = None


class Resumed(msgspec.Struct, frozen=True, kw_only=True):
    """`resumed.json`: the limits and agents of the latest resume."""

    limits: Limits
    agents: AgentSpecs
    lessons: list[str] = []
    after: int = -1
    """Endings and errors up to this round have been reported already, and do not end the run again."""
    elapsed: float = 0.0
    """The run's time when it was resumed."""
    count: int = 0
    """How often the run has been resumed after an ending."""
    on_end: str | None = None
    """Takes the place of the one in `run.json`. Empty for none."""


class Event(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of `events.jsonl`: one round."""

    round: int
    verdict: str
    score: str | None = None
    summary: str
    violations: list[str] = []
    calls: int = 0
    usage: Usage | None = None
    called_earlier: bool = False
    """It took in work whose call an earlier round made."""
    at: str
    elapsed: float
    """The run's time so far, in seconds."""
    ending: Ending | None = None


class RoundRecord(msgspec.Struct, frozen=True, kw_only=True):
    """`round.json` in a round's folder."""

    verdict: str
    score: str | None = None
    summary: str
    violations: list[Violation] = []
    details: Any = None
    rules_version: int = 1
    """Of the loop, when it played this round. After an upgrade, that is not the one that the run began with."""


class CallRecord(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`<call>.call.json`, written last: a call counts as saved once this exists."""

    role: str
    slot: int
    request: str
    """A hash of the prompt."""
    agent: str
    seconds: float
    usage: Usage
    flaw: Flaw | None = None
    denied: tuple[str, ...] = ()


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    """How a run ended: `outcome.json`, and what `--json` prints."""

    format: int = FORMAT
    run: str
    loop: str
    status: Status
    reason: str
    rounds: int
    calls: int
    usage: Usage
    violations: dict[str, int]
    result: dict[str, Any]
    seconds: float = 0.0
    ended: str = ""
    dir: str = ""
    """The run folder. It is not stored, since folders move."""


class Flight(msgspec.Struct, frozen=True, kw_only=True):
    """A call or command under way. Times are seconds since the epoch."""

    name: str
    since: float
    activity: str = ""
    waiting_until: float | None = None


class Live(msgspec.Struct, frozen=True, kw_only=True):
    """What a running ralph publishes about itself, outside the git history."""

    pid: int
    family: str
    round: int
    elapsed: float
    calls: int
    usage: Usage
    flights: list[Flight] = []


def now() -> str:
    return timestamp(datetime.now(UTC))


def timestamp(moment: datetime) -> str:
    """In UTC and of a fixed length, so that two of them compare as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def dump(value: object) -> bytes:
    """Indented JSON, with secrets redacted."""
    return redact_bytes(msgspec.json.format(msgspec.json.encode(value), indent=2)) + b"\n"


def load(data: bytes, kind: type[T], source: object) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RalphError(f"{source} is damaged ({error}). Restore it with `git checkout` in the run folder.") from None


def add_usage(parts: list[Usage]) -> Usage:
    """The sum of what is known."""
    inputs = [part.input_tokens for part in parts if part.input_tokens is not None]
    outputs = [part.output_tokens for part in parts if part.output_tokens is not None]
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    unpriced = any(part.cost_usd is None and part.tokens for part in parts)
    return Usage(
        sum(inputs) if inputs else None,
        sum(outputs) if outputs else None,
        round(sum(costs), 10) if costs else None,
        (bool(costs) and unpriced) or any(part.estimated for part in parts),
        sum(part.cached_tokens for part in parts),
        sum(part.cache_write_tokens for part in parts),
    )
