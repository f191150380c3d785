"""The look `read`: about 100 lines of a file, as whole functions or records."""

from ralph.looks import Look, Passage, Seen
from ralph.search.names import NAME, definitions_of
from ralph.search.passages import cost, folded, trimmed
from ralph.search.source_code import Unit
from ralph.search.store import Store
from ralph.search.structure import Region
from ralph.system.text import count, one_line

_LINES = 100
_BEFORE = 35
_NOTE = 300
"""Bytes kept for the note."""


def read(store: Store, name: str, look: Look, line: int | None, budget: int) -> Seen:
    total = store.line_counts[name]
    if line is not None and not 0 <= line <= total:
        return Seen(look, note=f"{one_line(name)} has {count(total, 'line')}. Give a `line` from 1 to {total}.")
    room = budget - min(_NOTE, budget // 3) - cost(Passage(name, 0, ""))
    query, unit, more = (look.query or "").strip(), None, ""
    at = store.offset(name, line or 1)
    if query and not line and (found := definitions_of(store, bare_name(query), [name]) if bare_name(query) else []):
        region, unit = found[0].region, found[0].unit
        at = region.offset + unit.head
        others = ", ".join(str(one.region.line_at(one.unit.head)) for one in found[1:6])
        more = f" Also defined at line {others}." if others else ""
    elif query and (not line or store.line_length(name, line) > room):
        if (place := _find(store, name, query, line or 1)) is not None:
            at = place
        elif not line:
            return Seen(
                look, note=f"{one_line(name)} does not hold `{one_line(query, 80)}`. `search` all files for it."
            )
    region = store.region(name, at)
    at -= region.offset
    here = region.line_at(at)
    before = 0 if unit else min(max(_BEFORE, _LINES - (total - here + 1)), here - 1)
    start, end = _span(region, at, unit, before, room)
    if start >= end:
        return Seen(look, note="There is no room left to show it.")
    passage = Passage(name, region.line_at(start), region.text[start:end])
    return Seen(look, (trimmed(passage),), _note(store, region, at, start, end) + more)


def bare_name(query: str) -> str:
    """The name in `Foo.bar`, `bar()` or `def bar(`, or else nothing."""
    *before, last = query.strip("` ").partition("(")[0].split() or [""]
    is_keyword = all(word in ("async", "def", "class", "function", "func", "fn", "struct", "type") for word in before)
    return last if is_keyword and len(last) < 200 and NAME.fullmatch(last) else ""


def _find(store: Store, name: str, query: str, line: int) -> int | None:
    """A heading is preferred to a mention."""
    region = store.region(name, 0)
    heads = (unit.head for unit in region.units if unit.kind == "section" and folded(query) in folded(unit.name))
    head = next(heads, None) if line == 1 else None
    return store.find(name, query, line, folded) if head is None else head


def _span(region: Region, at: int, unit: Unit | None, before: int, room: int) -> tuple[int, int]:
    if not (unit and region.size(unit.start, unit.end) <= room):
        unit = region.whole(at, room)
    low, high = (unit.start, unit.end) if unit else region.line_span(at)
    if region.size(low, high) > room:  # a long line
        return region.grown_whole(at, at, (1, 3), room)
    long = next((one for one in region.around(at) if one.kind == "function" and not unit), None)
    if long:  # it does not fit, so the room goes to it rather than to its neighbours
        start, end = region.grown(low, high, (min(2 * before, region.text.count("\n", long.start, low)), _LINES), room)
        return start, min(end, long.end)
    ahead = _LINES - before - region.text.count("\n", at, high)
    lines = max(before - region.text.count("\n", low, at), 0), max(ahead, 0)
    if "\n" not in region.text[high - 1 : high]:  # a record within a long line
        lines = 1, 3
    return region.grown_whole(low, high, lines, room)


def _note(store: Store, region: Region, at: int, start: int, end: int) -> str:
    first, last = region.line_at(start), region.line_at(end - 1)
    note = f"Lines {first}-{last} of {store.line_counts[region.path]}."
    length = store.lengths[region.path]
    if (start and region.text[start - 1] != "\n") or (region.text[end - 1] != "\n" and region.offset + end < length):
        note += " A long line is shown in part: give a `query` to read around other words of it."
    if named := [unit for unit in region.around(at) if unit.name]:
        unit = named[-1]
        known = unit.end < len(region.text) or region.offset + unit.end == length
        extent = f"lines {region.line_at(unit.start)}-{region.line_at(unit.end - 1) if known else ''}"
        part = "" if start <= unit.start and unit.end <= end else ", shown in part"
        note += f" Line {region.line_at(at)} is in {one_line(region.full_name(unit), 100)} ({extent}{part})."
    return note
