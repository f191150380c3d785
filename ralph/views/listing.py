"""`ralph status` and `ralph log`."""

from typing import Any

import msgspec

from ralph.engine.totals import spent_so_far
from ralph.errors import RalphError
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.system.durations import format_duration
from ralph.system.text import count, one_line
from ralph.views.summary import summary_of, summary_text
from ralph.views.text import command_for, event_line, status_lines, table, usage_text


def status_fields(folder: RunFolder) -> dict[str, Any]:
    """The outcome's fields as far as they are known. `status` may also be running, interrupted or unreadable."""
    try:
        info, state, outcome = folder.info, folder.state(), folder.outcome()
        fields = {"run": info.id, "loop": info.loop, "title": info.title, "created": info.created}
        if outcome and state != "running":
            return {**fields, **msgspec.structs.asdict(outcome)}
        events = folder.events()
        calls, usage = spent_so_far(folder, events)
    except RalphError as error:
        return {"run": folder.path.name, "status": "unreadable", "reason": str(error), "dir": str(folder.path)}
    so_far = {"rounds": max(len(events) - 1, 0), "calls": calls, "usage": usage}
    return {**fields, "status": state, **so_far, "dir": str(folder.path)}


def runs_fields(home: Home) -> list[dict[str, Any]]:
    return [status_fields(folder) for folder in home.all_runs()]


def runs_table(home: Home) -> str:
    runs = sorted(runs_fields(home), key=lambda run: run.get("created", ""))
    if not runs:
        return home.none_yet('Try: ralph drill "why do our releases slip?"')
    rows = []
    for run in runs:
        usage, subject = usage_text(run.get("usage")), one_line(run.get("title") or run["reason"], 70)
        rows.append((run["run"], run["status"], run.get("rounds"), usage, subject))
    return table(("RUN", "STATUS", "ROUNDS", "USAGE", "SUBJECT"), rows)


def status_text(folder: RunFolder) -> str:
    info, agents, outcome, state = folder.info, folder.current().agents, folder.outcome(), folder.state()
    head = f"{info.id}: {info.title}\nagent: {one_line(agents.agent, 100)}"
    if agents.judge != agents.agent:
        head += f"\njudge: {one_line(agents.judge, 100)}"
    if outcome and state != "running":
        return f"{head}\n\n{summary_text(outcome)}"
    steps = {} if state == "running" else {"Continue": command_for("resume", folder.path)}
    return f"{head}\n\n{summary_of(folder).text(_unfinished(folder, state), steps)}"


def _unfinished(folder: RunFolder, state: str) -> str:
    events, live = folder.events(), folder.live()
    calls, usage = spent_so_far(folder, events)
    spent = [count(max(len(events) - 1, 0), "round"), count(calls, "call"), usage_text(usage)]
    lines = [f"Last {event_line(events[-1])}"] if events else []
    if state == "running":
        flights = ", ".join(flight.name for flight in live.flights) if live else ""
        why = f"round {len(events)}{f', waiting for {flights}' if flights else ''}"
        spent.append(format_duration(live.elapsed) if live else "")
    elif state == "interrupted":
        why = "ralph was killed before the run ended"
    else:
        why = "forked or reverted, and not resumed yet"
    return "\n".join([*lines, status_lines(state, why, *spent)])


def round_fields(folder: RunFolder) -> list[dict[str, Any]]:
    return [msgspec.structs.asdict(event) for event in folder.events()]


def rounds_table(folder: RunFolder) -> str:
    rows = []
    for event in folder.events():
        usage, summary, broken = usage_text(event.usage), one_line(event.summary, 100), ", ".join(event.violations)
        rows.append((event.round, event.verdict, event.score, event.calls, usage, summary, broken))
    if not rows:
        return "No rounds yet."
    return table(("ROUND", "VERDICT", "SCORE", "CALLS", "USAGE", "SUMMARY", "VIOLATIONS"), rows)
