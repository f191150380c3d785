"""The types that loops, agents and the runner share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from random import Random
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

from ralph.looks import Looking
from ralph.system.process import Finished

T = TypeVar("T")
Side = Literal["agent", "judge"]
Flaw = Literal["cut-off", "refused", "failed"]

ERROR = "ERROR"
"""The one verdict that the runner knows: three in a row end a run as `failed`."""


class Status(StrEnum):
    """How a run ended."""

    DONE = "done"
    FAILED = "failed"
    LIMIT = "limit"
    STALLED = "stalled"
    BLOCKED = "blocked"
    STOPPED = "stopped"

    @property
    def exit_code(self) -> int:
        return {"done": 0, "failed": 1, "limit": 3, "stalled": 4, "blocked": 4, "stopped": 130}[self.value]


class Ending(msgspec.Struct, frozen=True):
    """A status with its reason."""

    status: Status
    reason: str


class Halt(Exception):
    """Unwinds a step when the run must end at once: stopped, or out of time or money. Let it pass."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.reason)
        self.ending = ending


class Usage(msgspec.Struct, frozen=True):
    """Tokens and cost. `None` means unknown, never zero."""

    input_tokens: int | None = None
    """All input, cached or not."""
    output_tokens: int | None = None
    cost_usd: float | None = None
    estimated: bool = False
    """A figure comes from a price list or the length of the text, or leaves out calls whose cost is unknown."""
    cached_tokens: int = 0
    """The part of the input that was read from a cache."""
    cache_write_tokens: int = 0
    """The part of the input that was written to one."""

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


@dataclass(frozen=True, kw_only=True)
class Request:
    """One call to an agent, with no history of earlier calls."""

    role: str
    round: int = 0
    slot: int = 1
    prompt: str
    shared: int = 0
    """How many leading characters of the prompt other calls share, and so are worth caching."""
    parallel: bool = False
    """It is part of a fan-out, so calls with the same leading characters may come at the same moment."""
    retry: bool = False
    """A first reply could not be used, and this is the last try."""
    schema: Mapping[str, Any] | None = None
    """The JSON Schema that the reply must fit. `None` asks for work on the files in `cwd`."""
    cwd: Path | None = None
    timeout: float = 300.0
    cancelled: Callable[[], bool] = lambda: False
    """True once the reply is no longer wanted."""
    activity: Callable[[str], None] = lambda _: None
    """Tells the user what the agent is doing."""
    family: str = ""
    """Marks child processes, so that the run can end those left behind."""


@dataclass(frozen=True)
class Reply:
    """What an agent said. For `work`, its final message."""

    text: str
    usage: Usage = field(default_factory=Usage)
    flaw: Flaw | None = None
    """Why this reply must not be used, although it may have been paid for."""
    denied: tuple[str, ...] = ()
    """Tools that the agent was not allowed to use."""
    transcript: str = ""
    """Whatever else it printed, for the record."""


class Agent(Protocol):
    """Anything that answers requests. It is called from several threads at once."""

    @property
    def name(self) -> str:
        """Its name in the run's git history, such as `ollama:qwen3`."""

    def call(self, request: Request) -> Reply:
        """Answer, or raise `AgentError`, `OutageError` or `FatalAgentError`."""


@dataclass(frozen=True)
class Ask(Generic[T]):
    """A call that must answer in JSON: the role's prompt template, filled with `values`, answered with a `reply`."""

    role: str
    reply: type[T]
    """A dataclass or `msgspec.Struct`. A `ValueError` from its `__post_init__` makes a reply invalid."""
    values: Mapping[str, Any] = field(default_factory=dict)
    slot: int = 1
    label: str = ""
    """Tells apart calls of one round that have the same role and slot."""
    check: Callable[[T], str | None] | None = None
    """Says what is wrong with a reply that fits the schema, if anything."""
    unasked: Collection[str] = field(default=(), kw_only=True)
    """Optional fields and choices of `reply` that the schema leaves out: a model uses what it is offered."""
    looking: Looking | None = field(default=None, kw_only=True)
    """For the built-in loops: lets the call look through the user's files before it replies."""


@dataclass(frozen=True)
class Failure:
    """A call that gave no usable reply. It is never a yes and never a no."""

    kind: Literal["invalid", "cut-off", "refused", "failed"]
    message: str


@dataclass(frozen=True)
class Violation:
    """A rule that a round broke. One that recurs across runs becomes a lesson."""

    key: str
    lesson: str
    """An instruction that a model can act on."""
    scope: str = ""
    """If set, the lesson reaches only runs whose loop has the same `scope`."""


@dataclass(frozen=True)
class Round:
    """What a step decided. The runner records it as one commit."""

    verdict: str
    summary: str
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    """State files to write, by plain name, at the top of the run folder."""
    score: str | None = None
    """As it should read in the commit's subject, such as `4/6 (+1)`."""
    violations: Sequence[Violation] = ()
    details: Any = None
    """Anything JSON can hold, kept in the round's `round.json` for reports."""
    ending: Ending | None = None
    """Ends the run after this round, as `stalled` or `blocked`. A resume continues from there."""


class Context(Protocol):
    """A step's only way to the world. Whatever passes through it is journalled, for resume and replay.

    A call is named by its role, label and slot. Names must be the same each time that a round is run, and a name
    that is used twice in a round is an error.
    """

    @property
    def run(self) -> str:
        """The run's id."""

    @property
    def round(self) -> int:
        """The round's number. Round 0 sets up the starting state."""

    @property
    def note(self) -> str:
        """What the user left for this round with `ralph note`. Prompts get it anyway."""

    def read(self, name: str) -> bytes | None:
        """A state file as it was when the round began."""

    def reread(self, name: str) -> bytes | None:
        """A state file as it is now. The step takes on any edit in it, since its `Round` may overwrite the file."""

    def random(self, label: str) -> Random:
        """Random numbers that depend only on the run's seed, the round and `label`."""

    def ask(self, ask: Ask[T]) -> T | Failure:
        """Make a call that must answer in JSON."""

    def work(self, values: Mapping[str, Any], cwd: Path, *, role: str = "work", slot: int = 1) -> Reply | Failure:
        """Have the role's agent edit files in `cwd`, prompted by the role's template."""

    def parallel(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run the jobs at the same time, and return their results in order."""

    def command(self, name: str, command: str, cwd: Path, timeout: float | None = None) -> Finished:
        """Run a shell command once. Its `stdout` holds both streams."""

    def effect(self, name: str, kind: type[T], act: Callable[[], T], key: str = "") -> T:
        """Do anything else that touches the world. A resume reuses the saved result if `key` is unchanged.

        A crash can come between the act and its record, so the act must be safe to repeat.
        """

    def shell(
        self,
        command: str,
        cwd: Path,
        timeout: float | None = None,
        env: Mapping[str, str | None] | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> Finished:
        """Run a shell command without a record. For use inside an `effect`."""

    def save(self, name: str, content: str | bytes) -> None:
        """Keep a file with this round, such as a candidate."""

    def say(self, message: str, *, warning: bool = False) -> None:
        """Tell the user something, once per process."""

    def check(self) -> None:
        """Raise `Halt` if the run must end now. For long waits of the loop's own."""

    def off_the_clock(self) -> AbstractContextManager[None]:
        """Time spent inside does not count against the time box."""


class Loop(Protocol):
    """A kind of run. It keeps no state in memory: each step reads files and returns a `Round`.

    Subclass it to inherit the defaults of everything but `name`, `roles`, `step` and `done`.
    """

    name: str
    roles: Mapping[str, Side]
    """Whether the agent or the judge takes each role. Its prompt is `<home>/prompts/<name>/<role>.md`."""
    scope: str = ""
    """Keeps this run's scoped lessons apart from those of other runs."""
    rules_version: int = 1
    """Raise it when the same replies would give other state files or scores. It is stored with each run and round."""

    def step(self, ctx: Context) -> Round:
        """Run one round."""

    def done(self, ctx: Context) -> str | None:
        """Why the goal is met, if it is."""

    def result(self, ctx: Context) -> Mapping[str, Any]:
        """The outcome's `result`."""
        return {}

    def samples(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        """Roles with template values, to check the prompts before a run. `--dry-run` shows the first."""
        return ()

    def mirror(self, run: str) -> Path | None:
        """A safe place for a second copy of the run's history, if agents might delete the run folder."""
        return None

    def hold(self, run: str) -> AbstractContextManager[object]:
        """Entered before a run is created or resumed and left when it ends: take locks, and undo what a crash left."""
        return nullcontext()

    def finish(self, ctx: Context, ending: Ending) -> Mapping[str, str | bytes]:
        """Last steps when a run ends, whatever its status. Returns state files to write."""
        return {}


def rules_version_of(loop: Loop) -> int:
    """A loop need not subclass `Loop`, and so may lack the attribute."""
    return getattr(loop, "rules_version", Loop.rules_version)
