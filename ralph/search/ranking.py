"""Which passages to show for a claim.

BM25 alone fails a drill in two ways. It fills the budget with routine text that repeats the claim's words, so a passage
counts for less the less it says that the other matches do not. And a cause is seldom written in the words of its
effect, so the search goes on from the best passages: their rare words, such as a ticket, a host or a setting, lead to
those that explain them.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ralph.looks import Passage
from ralph.search.passages import tidy, words

_DIGIT = re.compile(r"\d")
_NAME = re.compile(r"(?<![a-zA-Z\d])(?:[a-zA-Z\d]+(?:[_-][a-zA-Z\d]+)+|(?:[a-z]*[A-Z]|[a-z]+\d)[a-zA-Z\d]+)")
_CANDIDATES = 1000
_MOST_WORDS = 48
_LEADS = 4
_RARE_WORDS = 16
_RARE = 30
"""A word in more passages than this leads nowhere in particular."""
_HEADING = 35
"""What a passage costs in a prompt, besides its path and text."""

# Questions are full of these and notes are not, so their rarity would pass for relevance.
_EMPTY = frozenset(
    """a about after again all also an and any are as at away be because been before being but by can cannot could did
    do does each every for from get gets got had has have how if in instead into is it its just keep keeps many more
    most much no nobody not now of off on once only or other our out over own s same should since so some still such
    t than that the their them then there these they this those to too under until up very was we were what when where
    which while who why will with would
    warum wieso weil der die das den dem des ein eine einer und ist sind wird werden wurde nicht im mit von zu auf für
    pourquoi parce le la les un une du de et est sont ne pas que qui dans sur pour par nos notre
    por qué porque el los las una del y es son se no con para en""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class _Match:
    passage: Passage
    words: frozenset[str]
    """Without those that hold digits, which make every line of a log look new."""


class Ranker:
    """One search."""

    def __init__(self, db: sqlite3.Connection, check: Callable[[], None]) -> None:
        self._db, self._check = db, check
        self._scores: dict[int, float] = {}
        self._matches: dict[int, _Match] = {}
        self._spread: Counter[str] = Counter()
        """In how many of the matches each word stands."""

    def best(self, chain: Sequence[str], hints: Sequence[str], budget: int) -> list[Passage]:
        """In the order of the files. `budget` is in bytes, which follow tokens better than characters do."""
        direct = self._search(_terms([chain[-1], *hints]))
        self._add(direct, 1.0)
        self._add(self._search(_terms(reversed(chain[:-1]))), 0.3)
        self._add(self._search(self._rare(_names(" ".join([chain[-1], *hints])))), 0.5)
        leads = self._ranked()[:_LEADS]
        for number, score in leads:
            text = self._matches[number].passage.text
            for terms in (_names(text), words(text)):
                found = [pair for pair in self._search(self._rare(terms)) if pair[0] != number]
                self._add(found, 0.4 * (score / leads[0][1]) ** 2)
        # A small context is shown as far as it fits, even where no word matches.
        if (size := self._db.execute("SELECT coalesce(max(id), 0) FROM passages").fetchone()[0]) <= _CANDIDATES:
            self._add([(number, 1.0) for number in range(1, size + 1)], 0.001)
        chosen: dict[int, Passage] = {}
        texts = {""}
        # The closest match is shown however common it is: it may be an error that fills the log.
        for number, _ in [*direct[:1], *self._ranked()]:
            passage = self._matches[number].passage
            cost = len(f"{passage.path}{passage.text}".encode()) + _HEADING
            if cost <= budget and passage.text.strip() not in texts:
                chosen[number] = passage
                texts.add(passage.text.strip())
                budget -= cost
        return [chosen[number] for number in sorted(chosen)]

    def _search(self, terms: list[str]) -> list[tuple[int, float]]:
        self._check()
        query = "SELECT rowid, -bm25(search) AS score FROM search WHERE search MATCH ? ORDER BY score DESC LIMIT ?"
        return self._db.execute(query, (" OR ".join(terms), _CANDIDATES)).fetchall() if terms else []

    def _add(self, found: list[tuple[int, float]], weight: float) -> None:
        """Add one ranking to the scores, scaled so that its best passage gets `weight`."""
        for number, score in found:
            self._scores[number] = self._scores.get(number, 0) + weight * score / found[0][1]
            if number not in self._matches:
                query = "SELECT path, line, text FROM passages WHERE id = ?"
                path, line, text = self._db.execute(query, (number,)).fetchone()
                plain = frozenset(word for word in words(text) if not _DIGIT.search(word))
                self._matches[number] = _Match(Passage(path, line, tidy(text)), plain)
                self._spread.update(plain)

    def _ranked(self) -> list[tuple[int, float]]:
        """Best first. Each further passage of one file or folder counts for less, or one would fill the budget."""
        weighted = {number: score * self._novelty(number) for number, score in self._scores.items()}
        seen: Counter[str] = Counter()
        for number in sorted(weighted, key=weighted.__getitem__, reverse=True):
            path = self._matches[number].passage.path
            folder = path.rpartition("/")[0]
            weighted[number] *= 0.85 ** seen[path] * 0.9 ** min(seen[folder], 10)
            seen.update((path, folder))
        return sorted(weighted.items(), key=lambda pair: -pair[1])

    def _novelty(self, number: int) -> float:
        """From 0.1, for a passage whose every word is in many other matches, to 1 for a few words of its own."""
        own = sum(1 / self._spread[word] ** 2 for word in sorted(self._matches[number].words))
        return min(0.1 + own / 2, 1)

    def _rare(self, terms: Iterable[str]) -> list[str]:
        query = "SELECT count(*) FROM (SELECT 1 FROM search WHERE search MATCH ? LIMIT ?)"
        spreads = {
            term: self._db.execute(query, (f'"{term}"', _RARE + 1)).fetchone()[0]
            for term in dict.fromkeys(terms)
            if term not in _EMPTY and not (term.isdigit() and len(term) < 3)
        }
        shared = sorted((word for word, found in spreads.items() if 1 < found <= _RARE), key=spreads.__getitem__)
        return [f'"{word}"' for word in shared[:_RARE_WORDS]]


def _names(text: str) -> list[str]:
    """What looks like the name of a thing, as phrases: `orders_it`, `kv-main`, `ReceiptLoader`, `SPF`, `Norvik`."""
    return [" ".join(re.findall(r"[^\W_]+", name.lower())) for name in _NAME.findall(text)]


def _terms(texts: Iterable[str]) -> list[str]:
    """Each word, and the start of each long one, since SQLite knows the endings of English only."""
    found = list(dict.fromkeys(word for text in texts for word in words(text) if word not in _EMPTY))[:_MOST_WORDS]
    starts = dict.fromkeys(word[: max(5, len(word) - 4)] for word in found if len(word) > 5 and word.isalpha())
    return [*(f'"{word}"' for word in found), *(f'"{start}"*' for start in starts)]
