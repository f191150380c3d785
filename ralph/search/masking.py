"""The text of the user's files as a model may see it, and what to tell the user about that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from ralph.system.private_keys import LONGEST_KEY
from ralph.system.redaction import redact
from ralph.system.secrets import MARK, find_secrets, replace_secrets, without_colours
from ralph.system.text import count, one_line

_WINDOW = 1 << 20
_MOST_NAMES = 5


class Masker:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        """Of the secrets masked, by file."""

    def masked(self, name: str, blocks: Iterable[str], *, is_key_file: bool) -> Iterator[str]:
        """A secret may lie across two blocks, so each window is searched along with the text on both its sides."""
        before = waiting = ""
        for block in chain(blocks, [None]):
            waiting += block or ""
            if block is not None and len(waiting) < _WINDOW:
                continue
            text = before + redact(without_colours(waiting))
            start, end = len(before), len(text) if block is None else max(len(text) - LONGEST_KEY, len(before))
            found = [s for s in find_secrets(text, any_name=is_key_file) if start <= s.start < end]
            end = max([end, *(secret.end for secret in found)])
            from_environment = text.count(MARK, start) - waiting.count(MARK)
            if number := sum(secret.counts for secret in found) + from_environment:
                self.counts[name] += number
            yield replace_secrets(text[:end], found)[start:]
            before, waiting = text[max(end - LONGEST_KEY, 0) : end], text[end:]

    def notice(self, flag: str, key_files: Sequence[str]) -> str | None:
        """`key_files` are those that were left out."""
        done = []
        if self.counts:
            done.append(f"masked {count(self.counts.total(), 'secret')} in {_names(list(self.counts))}")
        if key_files:
            done.append(f"skipped {count(len(key_files), 'key file')}: {_names(key_files)}")
        return f"In {flag}, ralph {', and '.join(done)}." if done else None


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(one_line(name, 100) for name in names[:_MOST_NAMES]) + more
