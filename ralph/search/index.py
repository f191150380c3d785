"""The context as it was when the run began: ranked passages from it, and quotes checked against it."""

import itertools
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ralph.errors import RalphError
from ralph.search.files import Listing, read_blocks
from ralph.search.masking import Masker
from ralph.search.passages import Passage, quote_pattern, searchable, split, tidy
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
        self._paths, self._stores, self._cwd, self._check = listing.files, listing.stores, cwd, check
        with _explained():
            self._db = sqlite3.connect("")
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
            return Ranker(self._db, self._check).best(chain, hints, budget)

    def locate(self, path: str, quote: str, shown: Sequence[Passage]) -> Passage | None:
        """Where the quote stands in that file, with the file's own spelling of it."""
        pattern = quote_pattern(quote)
        if pattern is None:
            return None
        anchor = max(re.findall("[A-Za-z0-9]+", tidy(quote)), key=len, default="")  # far quicker to rule out
        with _explained():
            for name in self._named(path):
                # The passages that were shown come first, since a log may repeat a line many times.
                seen = (p for p in shown if p.path == name and pattern.search(p.text) and self._is_whole(p))
                for stretch in itertools.chain(seen, self._stretches(name, len(quote))):
                    if anchor in stretch.text and (found := pattern.search(stretch.text)):
                        return Passage(name, stretch.line + stretch.text.count("\n", 0, found.start()), found[0])
        return None

    def _fill(self) -> None:
        rows = self._rows()
        while batch := list(itertools.islice(rows, _BATCH)):
            self._check()
            self._db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", batch)
            self._db.executemany(
                "INSERT INTO search (rowid, text) VALUES (?, ?)",
                [(number, searchable(f"{text} {path.rpartition('/')[2]}")) for number, path, _, text in batch],
            )
        self._db.commit()

    def _rows(self) -> Iterator[tuple[int, str, int, str]]:
        number = 0
        for name, path in self._paths.items():
            self._check()
            first = number + 1
            blocks = self.masker.masked(name, read_blocks(path, self.skipped), is_key_file=path in self._stores)
            for line, text in split(blocks):
                number += 1
                yield number, name, line, text
            if number >= first:
                self.files[name] = range(first, number + 1)

    def _named(self, path: str) -> list[str]:
        """The files of the context that a model may mean: it often adds line numbers, or leaves out folders."""
        if path in self.files:
            return [path]
        plain = os.path.normpath(re.sub(r"(?::\d+(?:-\d+)?)?$", "", one_line(path), count=1))
        if exact := [name for name in self.files if one_line(name) == plain]:
            return exact
        whole = Path(os.path.normpath(self._cwd / plain))
        found = [name for name in self.files if self._paths[name] == whole or name.endswith(f"/{plain}")]
        return found[:_MOST_NAMESAKES]

    def _stretches(self, name: str, length: int) -> Iterator[Passage]:
        """Overlapping pieces of a file. Each ends at a space, so that a cut word is never taken for a whole one."""
        rows = self._db.execute(
            "SELECT text FROM passages WHERE id BETWEEN ? AND ? ORDER BY id",
            (self.files[name][0], self.files[name][-1]),
        )
        line, carried = 1, ""
        while batch := rows.fetchmany(_BATCH):
            self._check()
            text = carried + tidy("".join(row[0] for row in batch))
            end = len(text) if len(batch) < _BATCH else _last_space(text, len(text))
            yield Passage(name, line, text[:end])
            start = _last_space(text, max(end - 4 * length - 1000, 0))
            line, carried = line + text.count("\n", 0, start), text[start:]
        yield Passage(name, line, carried)

    def _is_whole(self, passage: Passage) -> bool:
        """Whether the file still has this passage there: after a resume, it may come from an earlier index."""
        rows = self._db.execute(
            "SELECT text FROM passages WHERE id BETWEEN ? AND ? AND line = ?",
            (self.files[passage.path][0], self.files[passage.path][-1], passage.line),
        )
        return passage.text[-1:].isspace() and any(tidy(text) == passage.text for (text,) in rows)


def _last_space(text: str, end: int) -> int:
    found = max(text.rfind(space, max(end - 1000, 0), end) for space in " \n")
    return end if found < 0 else found


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise RalphError(
            f"Cannot index the context: {error}. It needs a Python whose SQLite has FTS5, "
            "and about twice the context's size free in TMPDIR."
        ) from None
