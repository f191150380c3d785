"""One frame of the live view, as lines that fit the window. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from ralph.store.records import Event, Flight, Limits, Live
from ralph.system.durations import format_duration
from ralph.system.redaction import redact
from ralph.system.text import one_line
from ralph.views.live.rows import Board, Row
from ralph.views.text import Tone, dollars, flight_state, tone_of, usage_text

# The terminal's own palette, so that the view suits light and dark themes.
_STYLES: dict[Tone, str] = {"good": "green", "step": "cyan", "warn": "yellow", "bad": "red", "plain": "dim"}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MOST_ROWS = 14
_MOST_FLIGHTS = 4
_WIDEST = 140


@dataclass(frozen=True)
class Scene:
    loop: str
    board: Board
    limits: Limits
    live: Live
    now: float
    stopping: bool = False


def frame(scene: Scene, width: int, height: int) -> list[Text]:
    """Never taller than the window, since lines that have scrolled away cannot be redrawn."""
    width = min(width, _WIDEST)
    foot = [*_flights(scene, width), *_gauges(scene, width)]
    room = min(height - len(foot) - 5, _MOST_ROWS)
    rows = _rows(scene.board.rows, room, width) if room >= 3 else []
    lines = [Text(), _rule(scene, width), *rows, *([Text()] if rows else []), *foot]
    return [_cut(line, width) for line in lines[-max(height - 1, 1) :]]


def round_line(event: Event, width: int) -> Text:
    line = Text.assemble(
        (f"round {event.round:<2} ", "dim"), (f"{_safe(event.verdict):<8} ", _STYLES[tone_of(event.verdict)])
    )
    if event.score:
        line.append(f"{_safe(event.score)} ", "bold")
    line.append(_safe(event.summary))
    broken = Text(_safe(", ".join(event.violations)), "yellow")
    if tone_of(event.verdict) == "bad":  # the cause of an error is worth a second line
        return Text.assemble(line, "  " if broken else "", broken)
    return _spread(line, broken, min(width, _WIDEST))


def _rule(scene: Scene, width: int) -> Text:
    line = Text.assemble(("── ", "dim"), (_safe(scene.loop), "bold"), " ")
    if scene.board.headline:
        line.append(f" {_safe(scene.board.headline)} ")
    if scene.stopping:
        line.append(" stopping after this round ", "yellow")
    return line.append("─" * (width - line.cell_len), "dim")


def _rows(rows: Sequence[Row], room: int, width: int) -> list[Text]:
    """As many as there is room for, around the current one."""
    if len(rows) <= room:
        return [_row(row, width) for row in rows]
    current = next((index for index, row in enumerate(rows) if row.current), 0)
    start = min(max(current - room // 2, 0), len(rows) - room)
    lines = [_row(row, width) for row in rows[start : start + room]]
    if start:
        lines[0] = Text(f" ⋮ {start + 1:,} more", "dim")
    if rest := len(rows) - start - room:
        lines[-1] = Text(f" ⋮ {rest + 1:,} more", "dim")
    return lines


def _row(row: Row, width: int) -> Text:
    style = _STYLES[row.tone]
    left = Text.assemble(
        (f" {row.indent}", "dim"), (f"{row.mark} ", style), (_safe(row.text), "bold" if row.current else "")
    )
    return _spread(left, Text(_safe(row.tag), style), width)


def _flights(scene: Scene, width: int) -> list[Text]:
    flights = sorted(scene.live.flights, key=lambda flight: (flight.waiting_until is None, flight.name))
    spinner = _SPINNER[int(scene.now * 8) % len(_SPINNER)]
    if not flights:
        return [Text(f" {spinner}", "cyan")]
    shown = flights if len(flights) <= _MOST_FLIGHTS else flights[: _MOST_FLIGHTS - 1]
    lines = [_flight(flight, spinner, scene.now, width) for flight in shown]
    return lines + ([Text(f"   and {len(flights) - len(shown)} more", "dim")] if shown != flights else [])


def _flight(flight: Flight, spinner: str, now: float, width: int) -> Text:
    waiting = flight.waiting_until is not None
    return Text.assemble(
        (" ‖ ", "yellow") if waiting else (f" {spinner} ", "cyan"),
        _cut(Text(_safe(flight.name)), width // 2),
        (f"  {format_duration(int(max(now - flight.since, 0)))}  ", "dim"),
        (_safe(flight_state(flight, now)), "yellow" if waiting else ""),
    )


def _gauges(scene: Scene, width: int) -> list[Text]:
    """What is left of each limit. The bars go first when the window is narrow, then the line wraps."""
    live, limits, usage = scene.live, scene.limits, scene.live.usage
    number, left = min(live.round, limits.max_rounds), max(limits.time_box - live.elapsed, 0)
    gauges: list[tuple[str, float | None]] = [
        (f"round {number:,} of {limits.max_rounds:,}", number / max(limits.max_rounds, 1)),
        (f"{format_duration(int(left))} left", live.elapsed / limits.time_box),
    ]
    if limits.max_cost:
        spent = usage.cost_usd or 0
        about = "about " if usage.estimated else ""
        gauges.append((f"{about}{dollars(max(limits.max_cost - spent, 0))} left", spent / limits.max_cost))
    if limits.max_tokens:
        gauges.append((f"{max(limits.max_tokens - usage.tokens, 0):,} tokens left", usage.tokens / limits.max_tokens))
    if used := usage_text(usage):
        gauges.append((f"used {used}", None))
    room = width - sum(len(label) + 3 for label, _ in gauges)
    bar = min(room // sum(share is not None for _, share in gauges) - 1, 12)
    lines = [Text()]
    for label, share in gauges:
        gauge = Text(label, "dim") if share is None else Text.assemble(_bar(share, bar), label)
        if lines[-1] and lines[-1].cell_len + gauge.cell_len + 3 > width:
            lines.append(Text())
        lines[-1].append("   " if lines[-1] else " ").append(gauge)
    return lines


def _bar(share: float, cells: int) -> Text:
    if cells < 4:
        return Text()
    full = round(min(max(share, 0), 1) * cells)
    return Text.assemble(("━" * full, "yellow" if share >= 0.85 else "cyan"), ("─" * (cells - full), "dim"), " ")


def _spread(left: Text, right: Text, width: int) -> Text:
    right = _cut(right, width // 3 + 4)
    left = _cut(left, width - right.cell_len - (2 if right else 0))
    return Text.assemble(left, " " * (width - left.cell_len - right.cell_len if right else 0), right)


def _cut(text: Text, width: int) -> Text:
    text.truncate(max(width, 1), overflow="ellipsis")
    return text


def _safe(text: str) -> str:
    return one_line(redact(text)[:2000], 400)
