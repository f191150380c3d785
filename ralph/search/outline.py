"""The look `list`, for one file: its definitions, its headings, or the shape of its records."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ralph.search.file_kinds import suffix_of
from ralph.search.overview import size_text
from ralph.search.store import Store
from ralph.search.structure import Region, first_part, size, units_of
from ralph.system.text import count, one_line

_LONGEST = 2_000_000
"""Characters. The outline of a longer file is that of its beginning."""
_MOST_KEYS = 30


class _Entry(NamedTuple):
    text: str
    short: str = ""
    depth: int = 0


def outline(store: Store, name: str, budget: int) -> str:
    kind, lines = store.kinds[name], store.line_counts[name]
    title = f"{one_line(name)}: {count(lines, 'line')}, {size_text(store.lengths[name])}."
    region = store.region(name, 0)
    if len(region.text) < store.lengths[name] and kind not in ("log", "table"):
        text = store.stretch(name, 0, _LONGEST)[1]
        region = Region(name, 0, 1, text, units_of(text, kind, suffix_of(name), lex=False))
        if len(text) < store.lengths[name]:
            title += f" This covers its first {size_text(len(text))}."
    first = one_line(region.text.lstrip().partition("\n")[0], 400)
    if kind == "table":
        return f"{title} A table, which `patterns` sums up. Its header and first row:\n{_top(region.text)}"
    if kind == "log":
        end = store.stretch(name, max(store.lengths[name] - 2000, 0), store.lengths[name])[1]
        last = one_line(end.rstrip().rpartition("\n")[2], 400)
        return f"{title} A log, which `patterns` sums up.\nFirst: {first}\nLast: {last}"
    entries = _json_entries(region) if kind == "json" else _named_entries(region)
    if not entries:
        return f"{title} No definitions or headings were found: `read` it. It begins: {first}"
    return f"{title}\n{_fitted(entries, budget - size(title) - 1)}"


def _top(text: str) -> str:
    return "\n".join(one_line(line, 600) for line in text.split("\n", 2)[:2])


def _named_entries(region: Region) -> list[_Entry]:
    """A value counts as one deeper, so that it is left out sooner."""
    entries, ends, line, at = [], list[int](), 1, 0
    for unit in region.units:
        ends = [end for end in ends if end > unit.head]
        line, at = line + region.text.count("\n", at, unit.head), unit.head
        head = one_line(region.text[unit.head : unit.head + 200].partition("\n")[0], 90).rstrip(" {:")
        lead = f"{line}: {'  ' * len(ends)}"
        entries.append(_Entry(lead + head, lead + one_line(unit.name, 90), len(ends) + (unit.kind == "value")))
        ends.append(unit.end)
    return entries


def _fitted(entries: list[_Entry], budget: int) -> str:
    """First the parameters go, then the deepest entries, unless little would be left, then the last."""
    room, text = budget - 60, "".join(f"{entry.text}\n" for entry in entries)
    for depth in range(min(max(entry.depth for entry in entries), 8), -1, -1):
        fewer = "".join(f"{entry.short or entry.text}\n" for entry in entries if entry.depth <= depth)
        if size(text) <= room or (size(fewer) < room // 4 and fewer.count("\n") < len(entries)):
            break
        text = fewer
    text = first_part(text, room)
    left = len(entries) - text.count("\n")
    return f"{text}And {left:,} more. `search` finds one by its name." if left else text.rstrip("\n")


def _json_entries(region: Region) -> list[_Entry]:
    try:
        return [_Entry(f"JSON: {_shape([json.loads(region.text)], 0)}"), *_first_records(region)]
    except (ValueError, RecursionError):  # one record a line, or the beginning of a long file
        records = [record for _, record in _records(region)]
        found = f"{count(len(records), 'JSON record')}, which `patterns` sums up: {_shape(records, 0)}"
        return [_Entry(found)] if records else []


def _records(region: Region, after: int = 0) -> Iterator[tuple[int, Any]]:
    """The outermost objects that begin `after` an offset."""
    for unit in region.units:
        if unit.start >= after:
            with suppress(ValueError, RecursionError):
                yield unit.start, json.JSONDecoder().raw_decode(region.text, region.text.index("{", unit.start))[0]
            after = unit.end


def _first_records(region: Region) -> Iterator[_Entry]:
    """The beginning of each record of a file that has many lines."""
    line, at = 1, 0
    root = region.text.lstrip().startswith("{")
    for start, record in _records(region, region.text.index("{") + 1 if root else 0):
        line, at = line + region.text.count("\n", at, start), start
        if line > 1:
            values = [one_line(value if isinstance(value, str) else json.dumps(value), 60) for value in record.values()]
            yield _Entry(f"{line}: {one_line(' | '.join(values), 150)}")


def _shape(values: list[Any], depth: int) -> str:
    """Of all the values that stand in one place."""
    if objects := [value for value in values if isinstance(value, dict)]:
        keys = Counter(key for one in objects for key in one)
        if depth > 3:
            return "{...}"
        fields = [
            f"{one_line(key, 40)}{'?' if number < len(objects) else ''}"
            + (f": {inner}" if (inner := _shape([one[key] for one in objects if key in one], depth + 1)) else "")
            for key, number in keys.most_common(_MOST_KEYS)
        ]
        more = [f"and {len(keys) - _MOST_KEYS:,} more"] if len(keys) > _MOST_KEYS else []
        return f"{{{', '.join([*fields, *more])}}}"
    if lists := [value for value in values if isinstance(value, list)]:
        inner = _shape([item for one in lists for item in one], depth + 1) if depth <= 3 else ""
        number = count(len(lists[0]), "record" if inner.startswith("{") else "item") if len(lists) == 1 else ""
        return f"[{' of '.join(filter(None, [number, inner])) or '...'}]"
    return ""
