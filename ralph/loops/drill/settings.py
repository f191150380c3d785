"""A drill's own settings, as stored in `run.json`."""

import msgspec


class DrillSettings(msgspec.Struct, frozen=True, kw_only=True):
    claim: str
    answers: int
    skeptics: int
    min_depth: int
