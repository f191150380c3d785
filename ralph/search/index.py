"""The context as it was when the run began: its text, and ranked passages from it."""

import itertools
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ralph.errors import RalphError
from ralph.looks import Passage
from ralph.search.files import Listing, read_blocks
from ralph.search.masking import Masker
from ralph.search.passages import searchable, split, tidy
from ralph.search.ranking import Ranker
from ralph.system.text import one_line

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE passages (id INTEGER PRIMARY KEY, path TEXT, line INTEGER, text TEXT);
    CREATE VIRTUAL TABLE search USING fts5(
        text, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
    );
    INSERT INTO search (search, rank) VALUES ('hashsize', 16000000);
"""
_BATCH = 500
_MOST_NAMESAKES = 20


class ContextIndex:
    """It lives in a temporary file that SQLite unlinks at once, so that not even `kill -9` leaves it behind."""

    def __init__(self, listing: Listing, cwd: Path, check: Callable[[], None]) -> None:
        self.skipped: Counter[str] = listing.skipped.copy()
        self.files: dict[str, range] = {}
        """The ids of each file's passages."""
        self.masker = Masker()
        self.paths, self._stores, self.cwd, self.check = listing.files, listing.stores, cwd, check
        with _explained():
            self._db = sqlite3.connect("", check_same_thread=False)
            try:
                self._db.executescript(_SCHEMA)
                self._fill()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._db.close()

    def search(self, chain: Sequence[str], hints: Sequence[str], budget: int) -> list[Passage]:
        """The passages most likely to hold the cause of the chain's last claim, in `budget` bytes."""
        with _explained():
            return Ranker(self._db, self.check).best(chain, hints, budget)

    def blocks(self, name: str) -> Iterator[str]:
        """A file's whole text, masked and as a model is shown it, in pieces of up to 300 KB that may end anywhere."""
        with _explained():
            rows = self._db.execute(
                "SELECT text FROM passages WHERE id BETWEEN ? AND ? ORDER BY id",
                (self.files[name][0], self.files[name][-1]),
            )
            while batch := rows.fetchmany(_BATCH):
                self.check()
                yield tidy("".join(row[0] for row in batch))

    def _fill(self) -> None:
        rows = self._rows()
        while batch := list(itertools.islice(rows, _BATCH)):
            self.check()
            self._db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", batch)
            self._db.executemany(
                "INSERT INTO search (rowid, text) VALUES (?, ?)",
                [(number, searchable(f"{text} {path.rpartition('/')[2]}")) for number, path, _, text in batch],
            )
        self._db.commit()

    def _rows(self) -> Iterator[tuple[int, str, int, str]]:
        number = 0
        for name, path in self.paths.items():
            self.check()
            first = number + 1
            blocks = self.masker.masked(name, read_blocks(path, self.skipped), is_key_file=path in self._stores)
            for line, text in split(blocks):
                number += 1
                yield number, name, line, text
            if number >= first:
                self.files[name] = range(first, number + 1)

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
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise RalphError(
            f"Cannot index the context: {error}. It needs a Python whose SQLite has FTS5, "
            "and about twice the context's size free in TMPDIR."
        ) from None
