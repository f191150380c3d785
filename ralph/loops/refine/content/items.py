"""The things that a text holds, and when another text still holds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Literal

import msgspec

from ralph.loops.refine.writing.new_facts import fact_key
from ralph.system.text import one_line

Kind = Literal["variable", "heading", "definition", "link", "image", "code block", "name", "figure"]
Key = tuple[str, str]

_VARIABLE = re.compile(r"([$%({]+)[-~\s]*([.$]?[\w.\[\]'\"-]*[\w\]]).*", re.S)
"""Its style and its name, without spaces, format or filters."""
_NUMBERING = re.compile(r"^(?:step )?\d{1,3}(?:\.\d{1,3})*[.):]\s+|\s*\{#[^{}]*\}$")


class Item(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Kind
    text: str
    nth: int = 1
    """Which of several headings with this text it is."""
    owner: str = ""
    """The constant that holds a variable, in a source file."""
    signature: str = ""
    """The line that starts a definition."""

    @property
    def label(self) -> str:
        """For people, on one line."""
        first, _, rest = self.text.strip().partition("\n")
        more = " …" if rest else f" (number {self.nth} of that name)" if self.nth > 1 else ""
        return f"{self.kind}: {one_line(first, 300)}{more}"

    @property
    def keys(self) -> tuple[Key, ...]:
        """A text holds the item if it has all of these, in any place and form."""
        text = unicodedata.normalize("NFC", self.text)
        if self.kind in ("code block", "name"):
            return tuple(("code", " ".join(line.split())) for line in text.split("\n") if line.strip())
        if self.kind == "heading":
            return ((f"heading {self.nth}", _NUMBERING.sub("", " ".join(text.casefold().split())).rstrip(":.")),)
        if self.kind == "variable":
            return ((self.kind, _VARIABLE.sub(r"\1\2", text)),)
        return ((self.kind, fact_key(text) if self.kind in ("figure", "link") else text),)


class KeyContent:
    """A text's items in order, each once. Those that it only `mentions` are held, but are no loss when they go."""

    def __init__(self, items: Iterable[Item], mentions: Iterable[Item] = ()) -> None:
        found: dict[tuple[Key, ...], Item] = {}
        headings: Counter[tuple[Key, ...]] = Counter()
        for item in items:
            if item.kind == "heading":
                headings[item.keys] += 1
                item = Item("heading", item.text, headings[item.keys])
            if item.text.strip():
                found.setdefault(item.keys, item)
        self.items = list(found.values())
        self._keys = {key for keys in (*found, *(item.keys for item in mentions)) for key in keys}

    def holds(self, item: Item) -> bool:
        return self._keys.issuperset(item.keys)

    def lacks(self, items: Iterable[Item]) -> list[Item]:
        return [item for item in items if not self.holds(item)]


def listed(items: list[Item], most: int = 4) -> str:
    """For a verdict's reason."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(one_line(item.label, 60) for item in items[:most]) + more
