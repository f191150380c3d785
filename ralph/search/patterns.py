"""The look `patterns`: a log's kinds of line, or where the series of a table shift."""

from collections.abc import Iterator

from ralph.looks import Look, Passage, Seen
from ralph.search import log_kinds, records
from ralph.search.index import ContextIndex

_NOTE = 200
"""Bytes kept for the note."""


def patterns(index: ContextIndex, name: str, look: Look, budget: int) -> Seen:
    """`name` is the file that the look's path stands for."""
    if name not in index.files:
        return Seen(look, note="That file has no text. Use `list` to see the files.")
    path, query = f"patterns:{name}", (look.query or "").strip().casefold()
    room = budget - len(path.encode()) - _NOTE
    start = records.start_of_objects(next(index.blocks(name)))
    batches = records.entries(index.blocks(name)) if start is None else records.objects(index.blocks(name), start)
    text, note = log_kinds.describe(_holding(query, batches) if query else batches, room)
    if not text:
        return Seen(look, note="No line holds that. Try a shorter `query`, or none." if query else "The file is blank.")
    return Seen(look, (Passage(path, 1, text),), note)


def _holding(query: str, batches: Iterator[records.Batch]) -> Iterator[records.Batch]:
    for numbers, texts in batches:
        kept = [at for at, text in enumerate(texts) if query in text.casefold()]
        yield [numbers[at] for at in kept], [texts[at] for at in kept]
