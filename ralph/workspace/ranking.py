"""Which passages to show for a claim.

A cause is seldom written in the words of its effect. So the search goes on from the passages that match the claim:
the rare words in them, such as a ticket, a host or a setting, lead to the passages that explain it.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ralph.workspace.passages import Passage, tidy, words

_CANDIDATES = 200
_MOST_WORDS = 48
_LEADS = 3
_RARE_WORDS = 12
_HEADING = 12
"""What a passage costs in a prompt, besides its path and text."""

# Questions are full of these and notes are not, so their rarity would pass for relevance.
_EMPTY = frozenset(
    """a an and are as at be because been but by can did do does for from had has have how in is it its keep keeps not
    of on or our so than that the their them there they this to was we were what when which who why will with
    warum wieso weil der die das den dem des ein eine einer und ist sind wird werden wurde nicht im mit von zu auf für
    pourquoi parce le la les un une du de et est sont ne pas que qui dans sur pour par nos notre
    por qué porque el los las una del y es son se no con para en""".split()  # noqa: SIM905
)


class Ranker:
    def __init__(self, db: sqlite3.Connection, check: Callable[[], None]) -> None:
        self._db, self._check = db, check
        self._size: int = db.execute("SELECT coalesce(max(id), 0) FROM passages").fetchone()[0]

    def best(self, chain: Sequence[str], hints: Sequence[str], budget: int) -> list[Passage]:
        scores: Counter[int] = Counter()
        self._add(scores, _terms([chain[-1], *hints]), 1.0)
        self._add(scores, _terms(reversed(chain[:-1])), 0.3)
        for number, score in self._varied(scores)[:_LEADS]:
            self._add(scores, self._rare_words(number), 0.5 * score, without=number)
        if self._size <= _CANDIDATES:  # a small context is shown as far as it fits, even where no word matches
            scores.update(dict.fromkeys(range(1, self._size + 1), 0))
        chosen = {}
        for number, _ in self._varied(scores):
            passage = self._passage(number)
            if passage.text.strip() and (cost := len(passage.path) + len(passage.text) + _HEADING) <= budget:
                chosen[number] = passage
                budget -= cost
        return [chosen[number] for number in sorted(chosen)]

    def _add(self, scores: Counter[int], terms: list[str], weight: float, without: int = 0) -> None:
        """Add the BM25 ranking of these terms, scaled so that its best passage gets `weight`."""
        self._check()
        if terms:
            found = self._db.execute(
                "SELECT rowid, rank FROM search WHERE search MATCH ? AND rowid != ? ORDER BY rank LIMIT ?",
                (" OR ".join(terms), without, _CANDIDATES),
            ).fetchall()
            scores.update({number: weight * rank / found[0][1] for number, rank in found})

    def _rare_words(self, number: int) -> list[str]:
        def spread(word: str) -> int:
            query = "SELECT count(*) FROM (SELECT 1 FROM search WHERE search MATCH ? LIMIT 100)"
            found: int = self._db.execute(query, (f'"{word}"',)).fetchone()[0]
            return found

        spreads = {
            word: spread(word) for word in dict.fromkeys(words(self._passage(number).text)) if word not in _EMPTY
        }
        shared = sorted((word for word, found in spreads.items() if 1 < found < 100), key=spreads.__getitem__)
        return [f'"{word}"' for word in shared[:_RARE_WORDS]]

    def _varied(self, scores: Counter[int]) -> list[tuple[int, float]]:
        """Best first, but each further passage of one file counts for less, or one log would fill the budget."""
        seen: Counter[str] = Counter()
        shapes, varied = set(), []
        for number, score in scores.most_common():
            passage = self._passage(number)
            shape = frozenset(re.sub(r"\w*\d\w*", "", passage.text).splitlines())
            varied.append((number, score * 0.7 ** seen[passage.path] * (0.3 if shape in shapes else 1)))
            seen[passage.path] += 1
            shapes.add(shape)
        return sorted(varied, key=lambda pair: -pair[1])

    def _passage(self, number: int) -> Passage:
        path, line, text = self._db.execute("SELECT path, line, text FROM passages WHERE id = ?", (number,)).fetchone()
        return Passage(path, line, tidy(text))


def _terms(texts: Iterable[str]) -> list[str]:
    """Each word, and the start of each long one, since SQLite knows the endings of English only."""
    found = list(dict.fromkeys(word for text in texts for word in words(text) if word not in _EMPTY))[:_MOST_WORDS]
    starts = dict.fromkeys(word[: max(5, len(word) - 4)] for word in found if len(word) > 5 and word.isalpha())
    return [*(f'"{word}"' for word in found), *(f'"{start}"*' for start in starts)]
