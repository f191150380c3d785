"""Which text only repeats what came before it, found fast enough to ask of every line of a large log. No I/O."""

import re
from collections import Counter

_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
_OFTEN = 8
_REMEMBERED = 100_000


def shapes(text: str) -> list[bytes]:
    """Each line without its digits, the hexadecimal ones included."""
    return text.encode().translate(None, b"0123456789abcdef").split(b"\n")


class Repeats:
    def __init__(self) -> None:
        self._routine: set[int] = set()
        self._words: Counter[bytes] = Counter()
        self._seen: Counter[int] = Counter()

    def is_new(self, text: str) -> bool:
        """Whether any of its lines is of a kind that has seldom come before."""
        if len(self._seen) + len(self._words) + len(self._routine) > _REMEMBERED:
            self._routine, self._words, self._seen = set(), Counter(), Counter()
        return sum(self._is_new(shape) for shape in shapes(text) if shape and hash(shape) not in self._routine) > 0

    def _is_new(self, shape: bytes) -> bool:
        """A few rare words among common ones are taken for values, such as the names of users or hosts."""
        words = _WORD.findall(shape)
        common = [word if self._words[word] >= _OFTEN else None for word in words]
        self._words.update(words)
        rare = common.count(None)
        if 5 * rare > 2 * len(words):
            return True
        kind = hash(tuple(common))
        self._seen[kind] += 1
        if self._seen[kind] > _OFTEN and not rare:
            self._routine.add(hash(shape))
        return self._seen[kind] <= _OFTEN
