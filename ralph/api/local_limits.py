"""Default limits for a model on this machine, which are known only once it is loaded."""

import math
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from ralph import registry
from ralph.agents.roles import RoleAgents
from ralph.api.options import Options
from ralph.store.prompts import Prompts
from ralph.store.records import Limits, RunInfo
from ralph.system.durations import format_duration

_LEAST_ROUNDS = 3
"""The time box must leave room for this many rounds, at one call for each role."""
_FULL_REPLY, _SHORT_REPLY = 400, 50  # tokens


def fitted_limits(
    info: RunInfo,
    options: Options,
    agents: RoleAgents,
    prompts: Prompts,
    *,
    short_rounds: Mapping[str, int],
    first_prompt: str,
    say: Callable[[str], None],
) -> Limits:
    """A limit that is set in `options` stays as it is."""
    limits = info.limits
    small = [role for role, backend in agents.roles.items() if backend.short_prompts]
    if small and info.loop in registry.LOOPS and (changed := prompts.changed()):
        say(f"{changed[0]} is your own prompt, so the model gets the full prompts instead of the short ones.")
    short = [role for role in small if prompts.short(role)]

    rounds = min((n for role, n in short_rounds.items() if role in short), default=limits.max_rounds)
    if options.max_rounds is None and rounds < limits.max_rounds:
        limits = replace(limits, max_rounds=rounds)
        say(f"With short prompts the run ends after {rounds} rounds. For more, give --max-rounds.")

    replies = {role: _SHORT_REPLY if role in short else _FULL_REPLY for role in agents.roles}
    one_round = sum(agents.seconds_for(role, first_prompt, tokens) for role, tokens in replies.items())
    needed = 60.0 * math.ceil(one_round * min(limits.max_rounds, _LEAST_ROUNDS) / 60)
    if options.time_box is None and needed > limits.time_box:
        limits = replace(limits, time_box=needed)
        say(f"At that speed, ralph raises the time limit to {format_duration(needed)}. To change it, give --time-box.")
    return limits
