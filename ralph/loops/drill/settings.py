"""A drill's own settings, as stored in `run.json`."""

import msgspec


class DrillSettings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    claim: str
    answers: int
    skeptics: int
    min_depth: int
    context: tuple[str, ...] = ()
    """As they were given: relative ones start from the run's `cwd`."""
    interactive: bool = False
