"""Quick keys for log entries, so that the slow search for an entry's kind is made once for all that share a key."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_KEYS = 10_000
_LONGEST = 2000
_LETTERS = bytes(range(65, 91)) + bytes(range(97, 123)) + bytes(range(128, 256)) + b"-_+/."
_ONLY_WORDS = bytes(byte if byte in _LETTERS else 32 for byte in range(256))
_VARIETY = 100
_DIGITS, _HEXADECIMAL = b"0123456789", b"0123456789abcdef"


class KindCache(Generic[T]):
    """Each time that it is emptied, it learns in which places the outlines keep changing, and passes over those."""

    def __init__(self, code: re.Pattern[str]) -> None:
        self._code, self._deleted = code, _DIGITS
        self.exact: dict[bytes, T] = {}
        """For outlines that say it all."""
        self._keyed: dict[Hashable, T] = {}
        self._codes: dict[Hashable, list[tuple[str, int]]] = {}
        self._stable: dict[tuple[bytes, int], Callable[[list[bytes]], Hashable]] = {}

    def outlines(self, texts: list[str]) -> list[bytes]:
        """Each without its digits. Once the cache has overflowed, that includes the hexadecimal ones."""
        return "\0".join(texts).encode().translate(None, self._deleted).split(b"\0") if texts else []

    def get(self, outline: bytes, text: str) -> T | None:
        key = outline if outline in self._codes else self._loose(outline)
        return self._keyed.get(self._with_codes(key, text))

    def put(self, outline: bytes, text: str, value: T) -> None:
        if len(outline) > _LONGEST:
            return
        if len(self.exact) + len(self._keyed) > _MOST_KEYS:
            self.clear()
            self._deleted = _HEXADECIMAL
        key = outline if outline in self._codes else self._loose(outline)
        # A code is found again by the mark before it, since the outline tells how many such marks come first.
        if key not in self._codes and (places := [found.start(1) for found in self._code.finditer(text, 0, _LONGEST)]):
            self._codes[key] = [(text[at - 1], text.count(text[at - 1], 0, at)) for at in places]
        if key is outline and key not in self._codes:
            self.exact[outline] = value
        else:
            self._keyed[self._with_codes(key, text)] = value

    def clear(self) -> None:
        self._learn()
        for table in (self.exact, self._keyed, self._codes):
            table.clear()

    def _with_codes(self, key: Hashable, text: str) -> Hashable:
        return key, *[text.split(mark, number)[-1][:3] for mark, number in self._codes.get(key, ())]

    def _loose(self, outline: bytes) -> Hashable:
        if not self._stable:
            return outline
        shape, words = _parts(outline)
        return (shape, pick(words)) if (pick := self._stable.get(shape)) else outline

    def _learn(self) -> None:
        shapes = defaultdict(list)
        for outline in [*self.exact, *self._codes]:
            if isinstance(outline, bytes):
                shape, words = _parts(outline)
                shapes[shape].append(words)
        for shape, rows in shapes.items():
            places = [len(set(words)) for words in zip(*rows, strict=True)]
            stable = [at for at, variety in enumerate(places) if variety <= min(_VARIETY, len(rows) / 4)]
            if len(rows) > 30 and len(places) < 2 * len(stable) and len(self._stable) < _MOST_KEYS:
                self._stable[shape] = itemgetter(*stable)


def _parts(outline: bytes) -> tuple[tuple[bytes, int], list[bytes]]:
    words = outline.translate(_ONLY_WORDS).split()
    return (outline.translate(None, _LETTERS), len(words)), words
