"""The files of `--context`, for any loop: checked when a run is planned, and indexed when a round first needs them."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ralph.errors import UsageError
from ralph.looks import Look, Seen
from ralph.protocol import Context
from ralph.search.files import Listing, list_context, require_text, skipped_text
from ralph.system.text import count, encodable, some_of

if TYPE_CHECKING:  # the search is slow to load, and most runs have no context
    from ralph.search.index import ContextIndex


Withheld = Callable[[Sequence[Path]], dict[Path, str]]
"""Picks the files that are not to be shown, each with the reason."""


def checked_context(paths: Sequence[str], cwd: Path, withheld: Withheld = lambda _: {}) -> str:
    """A line on what will be read. Raises `UsageError` if that is nothing."""
    if odd := next((path for path in paths if encodable(path) != path), None):
        raise UsageError(f"The name --context {encodable(odd)} is not UTF-8. Rename it, or give the folder above it.")
    listing = list_context(paths, cwd)
    require_text(listing)
    _withhold(listing, withheld)
    return f"context: {', '.join(paths)} ({listing.summary})"


class ContextFiles:
    def __init__(self, paths: Sequence[str], cwd: Path, withheld: Withheld = lambda _: {}) -> None:
        self._paths, self._cwd, self._withheld = paths, cwd, withheld
        self._index: ContextIndex | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def index(self, ctx: Context) -> "ContextIndex":
        if self._index is None:
            from ralph.search.index import ContextIndex

            listing = list_context(self._paths, self._cwd)
            names = _withhold(listing, self._withheld)
            index = self._index = ContextIndex(listing, self._cwd, ctx.check)
            ctx.say(f"context: {count(len(index.files), 'file')} indexed; skipped: {skipped_text(index.skipped)}")
            if names:
                ctx.say(f"not shown to the agent: {some_of(names, 10)}")
            if notice := index.masker.notice("--context", listing.keys):
                ctx.say(notice, warning=True)
        return self._index

    def show(self, ctx: Context, look: Look, budget: int) -> Seen:
        """Several calls may look at the same time."""
        from ralph.search import tools

        with self._lock:
            return tools.show(self.index(ctx), look, budget)


def _withhold(listing: Listing, withheld: Withheld) -> list[str]:
    """Takes them out of the listing, and returns their names."""
    reasons = withheld(list(listing.files.values()))
    names = [name for name, path in listing.files.items() if path in reasons]
    for name in names:
        listing.left_out[name] = reasons[listing.files.pop(name)]
        listing.skipped["withheld"] += 1
    return names
