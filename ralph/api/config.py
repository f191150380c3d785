"""`<home>/config.yaml` and the `RALPH_*` variables. Flags beat variables, which beat the file."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from ralph.agents.backend import BackendSettings
from ralph.agents.prices import Price
from ralph.agents.specs import danger_of
from ralph.api.config_file import read_config
from ralph.api.options import Options
from ralph.api.trust import is_trusted, refusal
from ralph.store.home import Home
from ralph.store.prompts import packaged_prompts
from ralph.system import redaction
from ralph.system.text import MB, decode, newlines, read_bytes

AnyOptions = TypeVar("AnyOptions", bound=Options)

SIDES = ("agent", "judge", "fallback")
VARIABLES = {"agent": "RALPH_AGENT", "judge": "RALPH_JUDGE"}
PRICES = "set the prices used for costs and --max-cost"


class FromFile(str):
    """An agent that the file chose, and which `roles` may therefore override."""


@dataclass(frozen=True)
class Config:
    home: Home
    content: bytes = b""
    """The file as it was read, since that is what the user's trust is for."""
    common: Mapping[str, Any] = field(default_factory=dict)
    sections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    """An agent for single roles."""
    agents: Mapping[str, BackendSettings] = field(default_factory=dict)
    prices: Mapping[str, Price] = field(default_factory=dict)

    def fill(self, options: AnyOptions, loop: str, *, but: Collection[str] = ()) -> AnyOptions:
        """The options, with what they leave open taken from the variables and the file. `but` are of no use now."""

        def left_open(found: Mapping[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in found.items() if getattr(options, key, "") in (None, (), [])}

        options = replace(options, **left_open(from_variables()))
        taken = left_open({**self.common, **self.sections.get(loop, {})})
        taken = {key: value for key, value in taken.items() if key not in but}
        for danger in _dangers(taken, self.agents):
            self.allow(danger)
        taken.update({side: FromFile(taken[side]) for side in SIDES if side in taken})
        return replace(options, **taken)

    @cached_property
    def trusted(self) -> bool:
        return is_trusted(self.home.config, self.content)

    def allow(self, danger: str | None) -> None:
        """Call before acting on what the file says. Only what a run would use is ever refused."""
        if danger and not self.trusted:
            raise refusal(self.home.config, danger)

    def dangers(self) -> list[str]:
        """All in the file that needs the user's trust."""
        found = [danger for settings in (self.common, *self.sections.values()) for danger in _dangers(settings, {})]
        found += filter(None, (danger_of(BackendSettings(spec)) for spec in self.roles.values()))
        found += filter(None, map(danger_of, self.agents.values()))
        if self.prices:
            found.append(PRICES)
        return list(dict.fromkeys(found))


def from_variables() -> dict[str, str]:
    return {key: os.environ[name] for key, name in VARIABLES.items() if os.environ.get(name)}


def load_config(home: Home) -> Config:
    if not os.path.lexists(home.config):
        return Config(home)
    source, content = str(home.config), read_bytes(home.config, MB)
    config = Config(home, content, **read_config(newlines(decode(content, source).text), source, _roles(home)))
    variables = [agent.key_env for agent in config.agents.values() if agent.key_env]
    if variables and config.trusted:  # also those of agents not in use: any child process may print them
        redaction.guard(*variables)
    return config


def _roles(home: Home) -> list[str]:
    """A role is known by its prompt, so those of custom loops count too."""
    folders = (packaged_prompts(), home.path / "prompts")
    return sorted({path.stem for folder in folders for path in folder.glob("*/*.md")} - {"shared", "looks"})


def _dangers(settings: Mapping[str, Any], agents: Mapping[str, BackendSettings]) -> Iterator[str]:
    for spec in (settings[side] for side in SIDES if side in settings):
        if danger := danger_of(agents.get(spec) or BackendSettings(spec)):
            yield danger
    for command in (command for key in ("verify", "holdout", "setup") for command in settings.get(key, ())):
        yield f"run `{command}`"
    if command := settings.get("on_end"):
        yield f"run `{command}`"
    for glob in settings.get("copy", ()):
        yield f"copy `{glob}` to where the agent works"
