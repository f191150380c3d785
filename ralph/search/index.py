"""The context as it was when the run began: its text, and ranked passages from it."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ralph.looks import Passage
from ralph.search.file_kinds import Role, kind_of_file, role_of
from ralph.search.files import Listing, read_blocks
from ralph.search.masking import Masker
from ralph.search.passages import searchable, split, tidy
from ralph.search.repeats import Repeats
from ralph.search.selection import select
from ralph.search.store import ROUTINE, SCHEMA, Store, explained

_BATCH = 500
"""Passages written or read at a time."""


class ContextIndex(Store):
    def __init__(self, listing: Listing, cwd: Path, check: Callable[[], None]) -> None:
        self.skipped: Counter[str] = listing.skipped.copy()
        """How many files were left out, by reason."""
        self.left_out = dict(listing.left_out)
        """The reason for each. The name of a folder that was left out whole ends with `/`."""
        self.folders = listing.folders
        self.masker = Masker()
        self._named_key_files = listing.named_key_files
        with explained():
            super().__init__(listing.files, cwd, check, _BATCH)
            try:
                self.db.executescript(SCHEMA)
                self._fill()
            except BaseException:
                self.close()
                raise

    def search(
        self,
        chain: Sequence[str],
        hints: Sequence[str],
        budget: int,
        *,
        cited: Sequence[tuple[str, int]] = (),
        shown: Sequence[Passage] = (),
    ) -> list[Passage]:
        """The passages most likely to hold the cause of the chain's last claim, in `budget` bytes.

        `cited` has the paths and lines of the chain's evidence, the latest first. Nothing of `shown` is given again.
        """
        with explained():
            return select(self, chain, hints, budget, cited, shown)

    def _fill(self) -> None:
        rows, repeats = self._rows(), Repeats()
        routine: list[int] = []
        while batch := list(itertools.islice(rows, _BATCH)):
            self.check()
            self.db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", batch)
            new = []
            for number, name, _, _, text in batch:
                if self.roles[name] < Role.GENERATED and (self.kinds[name] == "code" or repeats.is_new(text)):
                    new.append((number, name, text))
                else:
                    routine.append(number)
            self._make_searchable(new)
        for at in range(0, len(routine), _BATCH):  # last, since FTS5 is slow unless ids rise
            self.check()
            ids = routine[at : at + _BATCH]
            query = f"SELECT id + {ROUTINE}, path, text FROM passages WHERE id IN ({','.join('?' * len(ids))})"
            self._make_searchable(self.db.execute(f"{query} ORDER BY id", ids))
        self.db.commit()

    def _make_searchable(self, rows: Iterable[tuple[int, str, str]]) -> None:
        self.db.executemany(
            "INSERT INTO search (rowid, text) VALUES (?, ?)",
            [(number, searchable(f"{text} {name.rpartition('/')[2]}")) for number, name, text in rows],
        )

    def _rows(self) -> Iterator[tuple[int, str, int, int, str]]:
        number = 0
        for name, path in self.paths.items():
            self.check()
            first, start = number + 1, 0
            skipped: Counter[str] = Counter()
            blocks = self.masker.masked(name, read_blocks(path, skipped), is_key_file=path in self._named_key_files)
            tidied = map(tidy, blocks)
            top = next(tidied, "")
            self.kinds[name] = kind_of_file(name, top[:4000])
            self.roles[name] = role_of(name, self.kinds[name])
            for line, text in split(itertools.chain([top], tidied)):
                number += 1
                yield number, name, line, start, text
                start += len(text)
            if start:
                self.files[name], self.lengths[name] = range(first, number + 1), start
                self.line_counts[name] = line + text.count("\n", 0, -1)
            elif not skipped:
                self.lengths[name] = 0
            for reason in skipped:
                self.skipped[reason] += 1
                self.left_out[name] = reason
