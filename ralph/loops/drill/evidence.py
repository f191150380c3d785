"""`--context` within a round: passages to show and quotes to check. Both are effects, so a replay needs no files."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from ralph.looks import Passage
from ralph.loops.drill.replies import Quote
from ralph.loops.drill.tree import Citation, Node, gist
from ralph.protocol import Context
from ralph.search.files import list_context, skipped_text
from ralph.search.index import ContextIndex
from ralph.search.passages import words
from ralph.search.quotes import Located, locate
from ralph.system.text import count, one_line

BUDGET = 8000
"""Bytes of passages in a prompt."""
MOST_QUOTES = 5
"""Kept for one claim. All that an answer gives are checked."""
_LONGEST_QUOTE = 600


class Retrieved(msgspec.Struct, frozen=True):
    """`context.effect.json`."""

    files: int
    skipped: dict[str, int]
    passages: list[Passage]


class Sources:
    """The user's files. Nothing is read before a live round needs it, and then only once."""

    def __init__(self, paths: Sequence[str], cwd: Path) -> None:
        self._paths, self._cwd = paths, cwd
        self._index: ContextIndex | None = None

    def close(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def passages(self, ctx: Context, chain: Sequence[Node]) -> list[Passage]:
        if not self._paths:
            return []
        claims = [node.claim for node in chain]
        hints = [*(cited.quote for cited in chain[-1].evidence), chain[-1].next_question or ""]

        def act() -> Retrieved:
            index = self._open(ctx)
            return Retrieved(len(index.files), dict(index.skipped), index.search(claims, hints, BUDGET))

        return ctx.effect("context", Retrieved, act, key=repr((claims, hints))).passages

    def check(
        self, ctx: Context, slot: int, quotes: Sequence[Quote], shown: Sequence[Passage]
    ) -> tuple[Citation, ...] | None:
        """What an answer's quotes establish, or `None` if any of them is false."""
        quotes = [quote for quote in quotes if quote.quote.strip()]
        if not quotes:
            return ()

        def act() -> list[Located | None]:
            found = []
            for quote in quotes:
                found.append(locate(self._open(ctx), quote.path, quote.quote, shown))
                if found[-1] is None:  # it took a search of the whole file, and settles the matter
                    break
            return found

        found = ctx.effect(f"quotes-{slot}", list[Located | None], act, key=repr(quotes))
        if None in found:
            return None
        cited = (Citation(p.path, p.line, one_line(p.text, _LONGEST_QUOTE)) for p in found if p and _says_much(p.text))
        return tuple(dict.fromkeys(cited))[:MOST_QUOTES]

    def _open(self, ctx: Context) -> ContextIndex:
        if self._index is None:
            listing = list_context(self._paths, self._cwd)
            index = self._index = ContextIndex(listing, self._cwd, ctx.check)
            ctx.say(f"context: {count(len(index.files), 'file')} indexed; skipped: {skipped_text(index.skipped)}")
            if notice := index.masker.notice("--context", listing.keys):
                ctx.say(notice, warning=True)
        return self._index


def _says_much(quote: str) -> bool:
    """A lone short word is in any file: it is not false, but it is no evidence either."""
    size = len(gist(quote).encode())
    return size >= 8 or (size >= 4 and len(words(quote)) > 1)
