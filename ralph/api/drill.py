"""`ralph.drill`: one claim, down to bedrock."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ralph.api.launch import Job, Plan, configure, plan, start
from ralph.api.options import Options, whole
from ralph.engine.asking import FAN_OUT
from ralph.errors import UsageError
from ralph.loops.drill.loop import Drill
from ralph.loops.drill.settings import DrillSettings
from ralph.store.folder import RunFolder
from ralph.store.records import Limits, Outcome
from ralph.system.text import encodable, newlines, one_line

LONGEST_CLAIM = 20_000


@dataclass(frozen=True, kw_only=True)
class DrillOptions(Options):
    """The flags of `ralph drill`."""

    answers: int | None = None
    skeptics: int | None = None
    min_depth: int | None = None
    context: Sequence[str | Path] = ()
    interactive: bool = False


def drill(claim: str, options: DrillOptions | None = None) -> Outcome:
    """Drill one claim depth-first, until every branch rests on bedrock or a limit is reached."""
    return start(plan_drill(claim, options or DrillOptions()))


def plan_drill(claim: str, options: DrillOptions) -> Plan:
    if len(claim) > LONGEST_CLAIM:
        raise UsageError(f"The claim is longer than the limit of {LONGEST_CLAIM:,} characters. State it in a sentence.")
    if not one_line(claim):
        raise UsageError('The claim is empty. Give one, such as: ralph drill "why does our checkout keep regressing?"')
    config = configure(options)
    options = config.fill(options, "drill")
    settings = DrillSettings(
        claim=newlines(encodable(claim)).strip(),
        answers=whole(options.answers, "--answers", 3, most=FAN_OUT),
        skeptics=whole(options.skeptics, "--skeptics", 3, most=FAN_OUT),
        min_depth=whole(options.min_depth, "--min-depth", 2, least=0),
    )
    return plan(_job(settings), options, config)


def job_of(folder: RunFolder) -> Job:
    return _job(folder.settings(DrillSettings))


def _job(settings: DrillSettings) -> Job:
    defaults = Limits(max_rounds=12, time_box=30 * 60)
    return Job(loop=Drill(settings), title=settings.claim, defaults=defaults, settings=msgspec.to_builtins(settings))
