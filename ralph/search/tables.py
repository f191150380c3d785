"""Whether records are a table of numbers, what each column is for, and their cells. No I/O."""

import csv
import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any

import msgspec

from ralph.search.line_kinds import time_in
from ralph.search.records import Batch

Row = Sequence[Any]
Column = Sequence[Any]

_SAMPLE = 3000
_MISSING = frozenset({"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "+inf", "-inf"})
_NUMBER = re.compile(r"([-+−]?)[$€£¥]? ?([-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?) ?([%$€£¥]|[a-zA-Zµ°/]{0,5})")
_DECIMAL_COMMA = re.compile(r"\d,(?:\d{1,2}|\d{4,})(?![\d,.])|\b0,\d|\.\d{3},")
_DATE = re.compile(
    r"\d{4}-\d\d\b|\d{1,4}([-/.])\w{1,3}\1\d{2,4}(?![\d.])|\d\d?:\d\d\b|(?:\d\d? )?[A-Z][a-z]+ \d\d?,? \d{4}"
)
_TIME_NAME = re.compile(
    r"[@_]?(?:ts|t|time(?:stamp)?|date(?:time)?|day|week|month|year|step|epoch|iter\w*|index|)", re.I
)
_LABEL_NAME = re.compile(r".*[_. -]id|(?:.*[_. -])?(?:pid|port|status|code|version)|.*[a-z](?-i:Id|ID)", re.I)
_LOG_NAME = re.compile(r"(?:.*[_.@])?(?:msg|message|level|levelname|severity(?:_?text)?|lvl|log)", re.I)
_EVENT_NAME = re.compile(r"(?:.*[_.])?(?:status(?:_?code)?|event|err(?:or)?)", re.I)
_WORD = re.compile(r"\d{4}-\d\d-\d\d \d\d:\S+|\S+")
_LEVELS = frozenset({"DEBUG", "INFO", "WARN", "WARNING", "FATAL"})


@dataclass(frozen=True)
class Table:
    names: list[str]
    times: list[int]
    labels: list[int]
    measures: dict[int, Callable[[Any], float]]
    """With the way to read a cell of each."""
    is_plain: bool
    """Whether a number that Python can read means what Python reads."""
    split: Callable[[list[str]], list[Row]]
    delimiter: str
    """Nothing for JSON."""
    first_line: int

    def columns(self, batch: Batch) -> tuple[list[int], list[Column]]:
        """Of the rows that have them all."""
        (numbers, texts), width, mark = batch, len(self.names), self.delimiter
        is_even = mark.strip(" ") and numbers and numbers[0] >= self.first_line
        if (
            is_even
            and set(map(str.count, texts, repeat(mark))) == {width - 1}
            and '"' not in (flat := mark.join(texts))
        ):
            cells = flat.split(mark)
            return numbers, [cells[at::width] for at in range(width)]
        rows = self.split(texts)
        kept = [at for at, row in enumerate(rows) if len(row) == width and numbers[at] >= self.first_line]
        return [numbers[at] for at in kept], list(zip(*(rows[at] for at in kept), strict=True)) or [()] * width

    def time(self, columns: list[Column], row: int) -> str:
        return " ".join(str(columns[at][row]).strip() for at in self.times if columns[at][row] is not None)

    def keys(self, columns: list[Column]) -> Iterable[tuple[str, ...]]:
        """The labels of each row."""
        labels = [map(str.strip if self.delimiter else _text, columns[at]) for at in self.labels]
        return zip(*labels, strict=True) if labels else repeat((), len(columns[0]))


def recognize(batch: Batch) -> Table | None:
    """From the first records. `None` means that they are better taken as a log."""
    sample = [(number, text) for number, text in zip(*batch, strict=True) if text.strip()][:_SAMPLE]
    numbers, texts = [number for number, _ in sample], [text for _, text in sample]
    if sum(text.lstrip().startswith("{") for text in texts) > len(texts) / 2:
        names = list(dict.fromkeys(name for text in texts for name in _fields(text)))
        split = functools.partial(_split_json, names)
        rows = [list(map(_text, row)) for row in split(texts) if row]
        has_events = any(
            _EVENT_NAME.fullmatch(name) and (name.endswith(("status", "ode")) or not _reader(cells, ""))
            for name, cells in zip(names, zip(*rows, strict=True), strict=False)
        )
        return None if has_events or not rows else _table(names, rows, split, 0, "")
    tables = [table for delimiter in "\t;,| " if (table := _delimited(numbers, texts, delimiter))]
    return max(tables, key=lambda table: len(table.measures) + len(table.times), default=None)


def _delimited(numbers: list[int], texts: list[str], delimiter: str) -> Table | None:
    split = functools.partial(_split_text, delimiter)
    rows = split(texts)
    width, number = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    if number < 3 or number < 0.8 * (len(rows) - 5) or (width == 1 and delimiter != " "):
        return None
    full = [at for at, row in enumerate(rows) if len(row) == width and any(row)]
    data = next((at for at in full if any(_NUMBER.fullmatch(cell.strip()) for cell in rows[at][width > 1 :])), None)
    if data is None:
        return None
    # The header is the fullest row above the numbers: there may be a title, too.
    header = max((rows[at] for at in full if at < data), key=lambda row: sum(map(bool, row)), default=None)
    names = [name.strip() for name in header] if header else [f"column {at + 1}" for at in range(width)]
    body = [[cell.strip() for cell in rows[at]] for at in full if at >= data and rows[at] != header]
    table = _table(names, body, split, numbers[data], delimiter)
    # Words between spaces or bars, with a number among them, are a line of a log.
    if table and (delimiter == " " or (delimiter == "|" and not header)):
        return table if 3 * (len(table.measures) + len(table.times)) > 2 * width + (not header) - 1 else None
    return table


def _table(
    names: list[str], rows: list[list[str]], split: Callable[[list[str]], list[Row]], first_line: int, delimiter: str
) -> Table | None:
    columns = list(zip(*rows, strict=True))
    readers = {at: reader for at, cells in enumerate(columns) if (reader := _reader(cells, delimiter))}
    times = [at for at, cells in enumerate(columns) if _is_time(names[at], cells, at in readers)]
    texts = [at for at in range(len(columns)) if at not in readers and at not in times]
    if any(_LOG_NAME.fullmatch(names[at]) or _is_prose(columns[at]) for at in texts):
        return None
    if any(_LOG_NAME.fullmatch(names[at]) and names[at].lower() != "level" for at in readers):
        return None
    moments = len(set(zip(*(columns[at] for at in times), strict=True))) or len(rows)
    named = [at for at in readers if at not in times and _LABEL_NAME.fullmatch(names[at])]
    labels = [
        at
        for at in sorted(texts + named)
        if sum(map(bool, columns[at])) > len(rows) / 2
        and (len(set(columns[at])) <= len(rows) / 3 or moments < len(rows) / 10)
    ]
    measures = {
        at: reader for at, reader in readers.items() if at not in times + named and not _counts_rows(columns[at])
    }
    if times and (numbered := _numbered_label(columns, times + labels, list(measures))) is not None:
        labels.append(numbered)
        del measures[numbered]
    if not any(cell.lower() not in _MISSING for at in measures for cell in columns[at]):
        return None
    is_plain = not any(reader.keywords["comma"] for reader in measures.values())
    shown = times[:2] if len(times) > 1 and not any(":" in cell for cell in columns[times[0]]) else times[:1]
    return Table(names, shown, labels, dict(measures), is_plain, split, delimiter, first_line)


def _numbered_label(columns: list[tuple[str, ...]], keys: list[int], measures: list[int]) -> int | None:
    """A column such as a shard's number: it has few values, and tells apart the rows of one moment."""
    size = len(columns[0])

    def distinct(chosen: list[int]) -> int:
        return len(set(zip(*(columns[at] for at in chosen), strict=True)))

    if distinct(keys) > 0.9 * size:
        return None
    few = (at for at in measures[:-1] if len(set(columns[at])) <= size / 3 and all(map(str.isdigit, columns[at])))
    return next((at for at in few if distinct([*keys, at]) == size), None)


def _counts_rows(cells: Sequence[str]) -> bool:
    return all(map(str.isdecimal, cells)) and all(float(b) - float(a) == 1 for a, b in pairwise(cells))


def _is_time(name: str, cells: Sequence[str], is_numeric: bool) -> bool:
    filled = [cell for cell in cells[:50] if cell]
    if filled and sum(bool(_DATE.match(cell) or time_in(cell) == cell) for cell in filled) > 0.8 * len(filled):
        return not is_numeric or cells[0] != cells[-1] or bool(_TIME_NAME.fullmatch(name))
    if not (filled and _TIME_NAME.fullmatch(name)):
        return False
    values = [_number(cell, comma=False, unit="") for cell in cells]  # `time` may also be how long something took
    return not is_numeric or sum(a > b for a, b in pairwise(values)) < len(values) / 5


def _is_prose(cells: Sequence[str]) -> bool:
    """A label may be wordy too, but its values come by turns."""
    counts = Counter(cells).values()
    by_turns = len(counts) > 1 and min(counts) >= max(0.9 * max(counts), 3)
    return sum((cell.count(" ") >= 4 and not by_turns) or cell.upper() in _LEVELS for cell in cells) > len(cells) / 3


def _reader(cells: Sequence[str], delimiter: str) -> "functools.partial[float] | None":
    """For a column of numbers."""
    filled = [cell for cell in cells[:: len(cells) // 300 + 1] if cell.lower() not in _MISSING]
    units = Counter(found[3] for cell in filled if (found := _NUMBER.fullmatch(cell)))
    comma = any(map(_DECIMAL_COMMA.search, filled)) or (delimiter == ";" and "." not in "".join(filled))
    reader = functools.partial(_number, comma=comma, unit=max(units, key=units.__getitem__, default=""))
    return reader if sum(not math.isnan(reader(cell)) for cell in filled) >= 0.8 * len(filled) else None


def _number(cell: Any, *, comma: bool, unit: str) -> float:
    if not (found := _NUMBER.fullmatch(str(cell).strip())) or found[3] != unit:
        return math.nan
    digits = re.sub(r"(?<=\d)[.' ](?=\d{3}\b)" if comma else r"(?<=\d)[,' ](?=\d{3}\b)", "", found[2])
    try:
        return float(found[1].replace("−", "-") + digits.replace(",", "." if comma else "?"))
    except ValueError:
        return math.nan


def _split_text(delimiter: str, texts: list[str]) -> list[Row]:
    if delimiter == " ":
        return [_WORD.findall(text) for text in texts]
    if '"' not in "".join(texts):
        return [text.split(delimiter) for text in texts]
    # Closing each line keeps a stray quote from swallowing the next.
    closed = (text[:100_000] + '"' * (text.count('"', 0, 100_000) % 2) for text in texts)
    try:
        rows: list[Row] = list(csv.reader(closed, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        rows = []
    return rows if len(rows) == len(texts) else [text.replace('"', "").split(delimiter) for text in texts]


def _split_json(names: list[str], texts: list[str]) -> list[Row]:
    return [list(map(fields.get, names)) if fields else [] for fields in map(_fields, texts)]


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _fields(text: str) -> dict[str, Any]:
    try:
        record = msgspec.json.decode(text, type=dict)
    except (msgspec.MsgspecError, RecursionError):
        return {}
    return dict(_flat(record, "")) if text.count("{") > 1 or "[" in text else record


def _flat(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and len(prefix) < 100:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value) if isinstance(value, list | dict) else value
