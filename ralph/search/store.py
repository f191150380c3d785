"""The text of the context, masked and as a model is shown it, by file, line and offset."""

import functools
import os
import re
import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ralph.errors import RalphError
from ralph.search.file_kinds import Kind, Role, suffix_of
from ralph.search.source_code import head_of
from ralph.search.structure import Region, units_of
from ralph.system.text import one_line

SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE passages (id INTEGER PRIMARY KEY, path TEXT, line INTEGER, start INTEGER, text TEXT);
    CREATE VIRTUAL TABLE search USING fts5(
        text, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
    );
    INSERT INTO search (search, rank) VALUES ('hashsize', 16000000);
"""
ROUTINE = 1 << 40
"""In the table `search`, this is added to the id of a passage that says nothing new, so that it can be sought apart."""
_MOST_NAMESAKES = 20
_WHOLE = 256_000
"""Characters. The parts of a longer file are found in a stretch around the place of interest."""
_STRETCH = 40_000
_RESTART = {
    "json": re.compile(r'[{,]\s*"\w'),
    "code": re.compile(r"(?<=\n\n)[ \t]*(?:def |class |func |fn |pub|static |/\*)"),
}


class Store:
    """It lives in a temporary file that SQLite unlinks at once, so that not even `kill -9` leaves it behind."""

    def __init__(self, paths: dict[str, Path], cwd: Path, check: Callable[[], None], batch: int) -> None:
        self.paths, self.cwd, self.check, self._batch = paths, cwd, check, batch
        self.files: dict[str, range] = {}
        """The ids of each file's passages."""
        self.kinds: dict[str, Kind] = {}
        self.roles: dict[str, Role] = {}
        self.lengths: dict[str, int] = {}
        """In characters. An empty file has one too, though it is not among `files`."""
        self.line_counts: dict[str, int] = {}
        self.db = sqlite3.connect("", check_same_thread=False)
        self._region = functools.lru_cache(maxsize=32)(self._parse)

    def close(self) -> None:
        self._region.cache_clear()
        self.db.close()

    def blocks(self, name: str, line: int = 1) -> Iterator[str]:
        """A file's text from `line` on, in pieces of up to 300 KB that may end anywhere."""
        with explained():
            first, skip = self._line_start(name, line)
            query = "SELECT text FROM passages WHERE id BETWEEN ? AND ? ORDER BY id"
            rows = self.db.execute(query, (first, self.files[name][-1]))
            while batch := rows.fetchmany(self._batch):
                self.check()
                yield "".join([row[0] for row in batch])[skip:]
                skip = 0

    def passage(self, number: int) -> tuple[str, int, int, str]:
        """Its file, line, offset and text."""
        query = "SELECT path, line, start, text FROM passages WHERE id = ?"
        path, line, start, text = self.db.execute(query, (number,)).fetchone()
        return path, line, start, text

    def offset(self, name: str, line: int) -> int:
        number, skip = self._line_start(name, line)
        return self.passage(number)[2] + skip

    def line_length(self, name: str, line: int) -> int:
        end = self.offset(name, line + 1) if line < self.line_counts[name] else self.lengths[name]
        return end - self.offset(name, line)

    def find(self, name: str, text: str, line: int = 1, fold: Callable[[str], str] = str) -> int | None:
        """The offset of the first `text` from `line` on. `fold` must keep the length of a text."""
        at, carried, text = self.offset(name, line), "", fold(text)
        for block in self.blocks(name, line):
            both = carried + fold(block)
            if (found := both.find(text)) >= 0:
                return at + found
            carried = both[-len(text) :]
            at += len(both) - len(carried)
        return None

    def stretch(self, name: str, start: int, end: int) -> tuple[int, str]:
        """The text between two offsets, with its first line."""
        first, last = (self._last_before(name, 2, at + 1) for at in (start, end))
        _, line, base, _ = self.passage(first)
        rows = self.db.execute("SELECT text FROM passages WHERE id BETWEEN ? AND ? ORDER BY id", (first, last))
        text = "".join(row[0] for row in rows)
        return line + text.count("\n", 0, start - base), text[start - base : end - base]

    def region(self, name: str, at: int) -> Region:
        """The text around an offset, with its parts."""
        return self._region(name, at // _STRETCH if self.lengths[name] > _WHOLE else None)

    def parse_size(self, name: str) -> int:
        """How many characters it takes to find the parts around one place."""
        return self.lengths[name] if self.lengths[name] <= _WHOLE else 3 * _STRETCH

    def _parse(self, name: str, part: int | None) -> Region:
        self.check()
        start, end = (0, _WHOLE) if part is None else (max(part - 1, 0) * _STRETCH, (part + 2) * _STRETCH)
        line, text = self.stretch(name, start, end)
        # A stretch must not begin inside a string.
        restart = _RESTART.get(self.kinds[name], re.compile("(?<=\n)")).search(text, 0, _STRETCH // 2)
        if start and restart:
            skip = restart.start()
            start, line, text = start + skip, line + text.count("\n", 0, skip), text[skip:]
        units = units_of(text, self.kinds[name], suffix_of(name))
        return Region(name, start, line, text, units, self._owner(name, start) if self.kinds[name] == "code" else "")

    def _owner(self, name: str, at: int) -> str:
        """The name of the last definition that begins at the margin before an offset."""
        for line in reversed(re.findall(r"^\w.*", self.stretch(name, max(at - 4 * _WHOLE, 0), at)[1], re.M)):
            if head := head_of(line, suffix_of(name)):
                return head.name if head.kind == "type" else ""
        return ""

    def _line_start(self, name: str, line: int) -> tuple[int, int]:
        """A passage, and the place in it."""
        if line <= 1:
            return self.files[name][0], 0
        number = self._last_before(name, 1, line)
        _, first, _, text = self.passage(number)
        return number, len(text) - len(text.split("\n", line - first)[-1])

    def _last_before(self, name: str, column: int, value: int) -> int:
        ids = self.files[name]
        return ids[max(bisect_left(ids, value, key=lambda number: int(self.passage(number)[column])) - 1, 0)]

    def named(self, path: str) -> list[str]:
        """The files of the context that a model may mean: it often adds line numbers, or leaves out folders."""
        if path in self.files:
            return [path]
        plain = os.path.normpath(re.sub(r"(?::\d+(?:-\d+)?)?$", "", one_line(path), count=1))
        if exact := [name for name in self.files if one_line(name) == plain]:
            return exact
        whole = Path(os.path.normpath(self.cwd / plain))
        found = [name for name in self.files if self.paths[name] == whole or name.endswith(f"/{plain}")]
        return found[:_MOST_NAMESAKES]


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise RalphError(
            f"Cannot index the context: {error}. It needs a Python whose SQLite has FTS5, "
            "and about twice the context's size free in TMPDIR."
        ) from None
