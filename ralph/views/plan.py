"""What `--dry-run` prints."""

from typing import Any

import msgspec

from ralph.api.launch import Plan
from ralph.system.durations import format_duration
from ralph.system.text import count


def plan_fields(plan: Plan) -> dict[str, Any]:
    return {
        "loop": plan.info.loop,
        "home": str(plan.home.path),
        "agents": {role: backend.name for role, backend in plan.agents.roles.items()},
        "limits": plan.info.limits,
        "settings": plan.info.settings,
        "outline": list(plan.job.outline),
        "notices": list(plan.notices),
        "prompt": plan.first_prompt,
    }


def plan_text(plan: Plan) -> str:
    limits = plan.info.limits
    bounds = [count(limits.max_rounds, "round"), format_duration(limits.time_box)]
    bounds += [f"${limits.max_cost:g}"] if limits.max_cost else []
    bounds += [count(limits.max_tokens, "token")] if limits.max_tokens else []
    lines = [f"{plan.info.loop}: {plan.info.title}", f"home: {plan.home.path}", f"limits: {', '.join(bounds)}"]
    lines += [f"{role}: {backend.name}" for role, backend in plan.agents.roles.items()]
    lines += plan.job.outline or [
        f"{key}: {msgspec.json.encode(value).decode()}"
        for key, value in plan.info.settings.items()
        if value != plan.info.title
    ]
    lines += [
        *plan.notices,
        "",
        "--- the first prompt ---",
        plan.first_prompt,
        "Dry run: nothing was called or written.",
    ]
    return "\n".join(lines)
