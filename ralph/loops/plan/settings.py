"""A plan's own settings, as stored in `run.json`."""

import msgspec

OUTPUT = "TASKS.md"


class PlanSettings(msgspec.Struct, frozen=True, kw_only=True):
    idea: str
    """The text itself, also where it came from a file."""
    output: str
    """As it was given: a relative path starts from the run's `cwd`."""
    reader: int
    """The version of the task reader that must read the plan back."""
