"""Which passages to show for a claim.

BM25 alone fails a drill in two ways. It fills the budget with routine text that repeats the claim's words, so a passage
counts for less the less it says that the other matches do not. And a cause is seldom written in the words of its
effect, so the search goes on from the best passages: their rare words, such as a ticket, a host or a setting, lead to
those that explain them. Source code is another matter: its words recur without being routine, and what counts is
whether a function is named in the claim's words.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ralph.search.file_kinds import Role, suffix_of
from ralph.search.passages import words
from ralph.search.source_code import head_of
from ralph.search.store import ROUTINE, Store

_DIGIT = re.compile(r"\d")
_NAME = re.compile(r"(?<![a-zA-Z\d])(?:[a-zA-Z\d]+(?:[_-][a-zA-Z\d]+)+|(?:[a-z]*[A-Z]|[a-z]+\d)[a-zA-Z\d]+)")
_CANDIDATES = 1000
_MOST_WORDS = 48
_MOST_NAMES = 200
_STEM = 5
_LEADS = 4
_RARE_WORDS = 16
_RARE = 30
"""A word in more passages than this leads nowhere in particular."""
_MOST_SCORED = 40_000
"""Passages in one search. The commonest words, which say least, are left out to stay near it."""
_WEIGHTS = {Role.TEST: 0.6, Role.GENERATED: 0.3, Role.LICENCE: 0.3}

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
    path: str
    text: str
    words: frozenset[str]
    """Without those that hold digits, which make every line of a log look new."""
    fit: float | None
    """For source code, what stands in for its novelty."""


class Ranker:
    """One search."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._scores: dict[int, float] = {}
        self._matches: dict[int, _Match] = {}
        self._asked: set[str] = set()
        self._routine: set[int] = set()
        self._spread: Counter[str] = Counter()
        """In how many of the matches each word stands."""

    def best(self, chain: Sequence[str], hints: Sequence[str]) -> list[tuple[int, bool]]:
        """The ids of passages, the best first, each with whether it only repeats earlier text."""
        self._asked = {word[:_STEM] for word in telling_words([chain[-1], *hints])}
        direct = self._search(terms([chain[-1], *hints]))
        self._add(direct, 1.0)
        self._add(self._search(terms(reversed(chain[:-1]))), 0.3)
        self._add(self._search(self._rare(_names(" ".join([chain[-1], *hints]))[:_MOST_NAMES])), 0.5)
        leads = self._ranked()[:_LEADS]
        for number, score in leads:
            text, pull = self._matches[number].text, 0.1 if self._matches[number].fit else 0.4
            for some in (_names(text), words(text)):
                found = [pair for pair in self._search(self._rare(some)) if pair[0] != number]
                self._add(found, pull * (score / leads[0][1]) ** 2)
        # A small context is shown as far as it fits, even where no word matches.
        files = self._store.files
        if sum(map(len, files.values())) <= _CANDIDATES:
            plain = [name for name in files if self._store.roles[name] < Role.GENERATED]
            self._add([(number, 1.0) for name in plain for number in files[name]], 0.001)
        # The closest match is shown however common it is: it may be an error that fills the log.
        return [(number, number in self._routine) for number, _ in [*direct[:1], *self._ranked()]]

    def _search(self, some: list[str]) -> list[tuple[int, float]]:
        found, routine = matches(self._store, some, range(ROUTINE))
        self._routine |= routine
        return found

    def _add(self, found: list[tuple[int, float]], weight: float) -> None:
        """Add one ranking to the scores, scaled so that its best passage gets `weight`."""
        for number, score in found:
            self._scores[number] = self._scores.get(number, 0) + weight * score / found[0][1]
            if number not in self._matches:
                path, _, _, text = self._store.passage(number)
                plain = frozenset(word for word in words(text) if not _DIGIT.search(word))
                self._matches[number] = _Match(path, text, plain, self._fit(path, text))
                self._spread.update(plain)

    def _fit(self, path: str, text: str) -> float | None:
        if self._store.kinds[path] != "code":
            return None
        heads = (head_of(line, suffix_of(path)) for line in text.split("\n") if "(" in line or "def " in line)
        named = {word[:_STEM] for head in heads if head and head.kind == "function" for word in words(head.name)}
        return 0.5 + 0.15 * min(len(named & self._asked), 2)

    def _ranked(self) -> list[tuple[int, float]]:
        """Best first. Each further passage of one file or folder counts for less, or one would fill the budget."""
        weighted = {
            number: self._scores[number]
            * (match.fit or self._novelty(number))
            * _WEIGHTS.get(self._store.roles[match.path], 1)
            for number, match in self._matches.items()
        }
        seen: Counter[str] = Counter()
        for number in sorted(weighted, key=weighted.__getitem__, reverse=True):
            path = self._matches[number].path
            folder = path.rpartition("/")[0]
            decay = 0.95 if self._matches[number].fit else 0.85
            weighted[number] *= decay ** seen[path] * 0.9 ** min(seen[folder], 10)
            seen.update((path, folder))
        return sorted(weighted.items(), key=lambda pair: -pair[1])

    def _novelty(self, number: int) -> float:
        """From 0.1, for a passage whose every word is in many other matches, to 1 for a few words of its own."""
        own = sum(1 / self._spread[word] ** 2 for word in sorted(self._matches[number].words))
        return min(0.1 + own / 2, 1)

    def _rare(self, some: Iterable[str]) -> list[str]:
        query = "SELECT count(*) FROM (SELECT 1 FROM search WHERE search MATCH ? LIMIT ?)"
        spreads = {
            term: self._store.db.execute(query, (f'"{term}"', _RARE + 1)).fetchone()[0]
            for term in dict.fromkeys(some)
            if term not in _EMPTY and not (term.isdigit() and len(term) < 3)
        }
        shared = sorted((word for word, found in spreads.items() if 1 < found <= _RARE), key=spreads.__getitem__)
        return [f'"{word}"' for word in shared[:_RARE_WORDS]]


def matches(store: Store, some: list[str], ids: range) -> tuple[list[tuple[int, float]], set[int]]:
    """Passages that hold any of `some`, the best first, and which of them are routine.

    Those are sought apart, so that no number of them can crowd out a passage that says something new.
    """
    new = _scored(store, some, ids[0], ids[-1], _CANDIDATES)
    routine = _scored(store, some, ids[0] + ROUTINE, ids[-1] + ROUTINE, _CANDIDATES // 4)
    return sorted([*new, *routine], key=lambda pair: -pair[1]), {number for number, _ in routine}


def _scored(store: Store, some: list[str], first: int, last: int, most: int) -> list[tuple[int, float]]:
    store.check()
    holding = "FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ? LIMIT ?"
    query = f"SELECT count(*) FROM (SELECT 1 {holding})"
    spreads = {term: store.db.execute(query, (term, first, last, _MOST_SCORED)).fetchone()[0] for term in some}
    kept, total = set[str](), 0
    for term in sorted(filter(spreads.__getitem__, some), key=spreads.__getitem__):
        if (total := total + spreads[term]) <= _MOST_SCORED or not kept:
            kept.add(term)
    query = f"SELECT * FROM (SELECT rowid % {ROUTINE}, -bm25(search) AS score {holding}) ORDER BY score DESC LIMIT ?"
    match = " OR ".join(term for term in some if term in kept)
    return store.db.execute(query, (match, first, last, _MOST_SCORED, most)).fetchall() if kept else []


def _names(text: str) -> list[str]:
    """What looks like the name of a thing, as phrases: `orders_it`, `kv-main`, `ReceiptLoader`, `SPF`, `Norvik`."""
    return [" ".join(re.findall(r"[^\W_]+", name.lower())) for name in _NAME.findall(text)]


def telling_words(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(word for text in texts for word in words(text) if word not in _EMPTY))[:_MOST_WORDS]


def terms(texts: Iterable[str]) -> list[str]:
    """Each word, and the start of each long one, since SQLite knows the endings of English only."""
    found = telling_words(texts)
    starts = dict.fromkeys(word[: max(5, len(word) - 4)] for word in found if len(word) > 5 and word.isalpha())
    return [*(f'"{word}"' for word in found), *(f'"{start}"*' for start in starts)]
