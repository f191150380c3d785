"""What a call can ask the runner to show it of the user's files, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec


class Passage(msgspec.Struct, frozen=True):
    path: str
    """A file's name, or the name of a text that ralph made, such as `patterns:app.log` or `commit:3f2a1c9`."""
    line: int
    """Of its first character."""
    text: str


class Located(msgspec.Struct, frozen=True, omit_defaults=True):
    """A quote that was found."""

    path: str
    line: int
    text: str
    """The quote in the source's own spelling."""
    around: str = ""
    """The sentence, line or record that holds it, where the quote is only a part of that."""


class Look(msgspec.Struct, frozen=True, omit_defaults=True):
    tool: str
    path: str | None = None
    query: str | None = None
    line: int | None = None


class Seen(msgspec.Struct, frozen=True, omit_defaults=True):
    """The result of a look."""

    look: Look
    passages: tuple[Passage, ...] = ()
    """What may be quoted as evidence."""
    note: str = ""
    """What may not: a listing, how much more there is, or an error."""


@dataclass(frozen=True)
class Looking:
    """Lets a call see the results of earlier looks, and make its own."""

    seen: list[Seen] = field(default_factory=list)
    """The runner adds the call's own."""
    show: Callable[[Look, int], Seen] | None = None
    """Does one look, in so many bytes. `turns` and `first` need it."""
    turns: int = 0
    """How many times the call may answer with looks."""
    first: Sequence[Look] = ()
    """Done unasked, before the call."""
