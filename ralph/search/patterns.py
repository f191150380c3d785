"""The look `patterns`: a log's kinds of line, or where the series of a table shift."""

from collections.abc import Callable, Iterator

from ralph.looks import Look, Passage, Seen
from ralph.search import log_kinds, records, tables
from ralph.search.index import ContextIndex

_NOTE = 200
"""Bytes kept for the note."""


def patterns(index: ContextIndex, name: str, look: Look, budget: int) -> Seen:
    """`name` is the file that the look's path stands for."""
    if name not in index.files:
        return Seen(look, note="That file has no text. Use `list` to see the files.")
    path, query = f"patterns:{name}", (look.query or "").strip().casefold()
    room = budget - len(path.encode()) - _NOTE
    head = next(index.blocks(name))
    start = records.start_of_objects(head)

    def read(split: Callable[[Iterator[str]], Iterator[records.Batch]]) -> Iterator[records.Batch]:
        return split(index.blocks(name)) if start is None else records.objects(index.blocks(name), start)

    text = note = ""
    if table := tables.recognize(next((batch for batch in read(records.lines) if batch[0]), ([], []))):
        from ralph.search import series  # numpy is slow to load

        text, note = series.describe(table, lambda: read(records.lines), query, room, index.check)
    if not text:
        text, note = log_kinds.describe(_holding(query, read(records.entries)), head[:2000].partition("\n")[0], room)
    if not text:
        return Seen(look, note="No line holds that. Try a shorter `query`, or none." if query else "The file is blank.")
    if len(text.encode()) > room:
        return Seen(look, note="No room is left for this look."[: max(budget, 0)])
    return Seen(look, (Passage(path, 1, text),), note)


def _holding(query: str, batches: Iterator[records.Batch]) -> Iterator[records.Batch]:
    if not query:
        yield from batches
    for numbers, texts in batches:
        kept = [at for at, text in enumerate(texts) if query in text.casefold()]
        yield [numbers[at] for at in kept], [texts[at] for at in kept]
