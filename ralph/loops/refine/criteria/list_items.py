"""Which items of a nested Markdown list are criteria, and which are headings, guidance or struck out."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ralph.loops.refine.criteria.entries import MEASURES

_BOX = re.compile(r"\[([ xX✓~-]?)\](?![(\[])\s*")
_MEASURE = re.compile(rf"(?:{'|'.join(MEASURES)}): |\{{(?=.*:).*\}}$")
_STRUCK = re.compile(r"`[^`]*`|(~~(?=\S)(?:(?!~~).)++~~|<(s|del|strike)>(?:(?!</?\2>).)*+</\2>|^~[^~]+~$)", re.I)
_EXAMPLE = re.compile(
    r"[(*_]*(?:e\. ?g\b|eg\b|i\. ?e\b|for (?:example|instance)\b|such as\b"
    r"|z\. ?b\.|p\. ?e[xj]\b|p[ao]r (?:exemple|ejemplo))"
    r"|[❌✗✘👍👎]|[(*_]*(?:\"[^\"]*\"|“[^”]*”|'[^']*'|`[^`]*`)[.)*_]*$",
    re.I,
)
_LABELLED = re.compile(
    r"[(*_]*(?:(?:(?:good|bad|counter)[ -]?)?examples?|notes?|hint|tip|why|reason|see(?: also)?|good|bad|yes|no"
    r"|pass(?:es)?|fails?|before|after|right|wrong|exceptions?|beispiel|exemple|ejemplo|例)[*_]*[:：]",
    re.I,
)
_LONGEST_HEADING = 4

Warn = Callable[["Item", str], None]


@dataclass
class Item:
    line: int
    typed: str = ""
    children: list["Item"] = field(default_factory=list)

    @cached_property
    def box(self) -> str | None:
        return box[1] if (box := _BOX.match(self.typed)) else None

    @cached_property
    def text(self) -> str:
        return self.typed[box.end() :] if (box := _BOX.match(self.typed)) else self.typed

    @cached_property
    def asks(self) -> bool:
        return _asks(self.wording or self.text)

    @cached_property
    def is_measure(self) -> bool:
        return bool(_MEASURE.match(self.text))

    @cached_property
    def wording(self) -> str:
        """Without the words that are struck out. Empty if only a remark is left, as in `~~Is it short?~~ dropped`."""
        if self.box in ("-", "~"):
            return ""
        if self.is_measure:
            return self.text
        rest = " ".join(_STRUCK.sub(lambda found: "" if found[1] else found[0], self.text).split())
        first = _STRUCK.match(self.text.lstrip("*_"))
        if first and first[1] and not _asks(rest) and (" " in first[1] or not rest[:1].isalpha()):
            return ""
        return rest


def criteria_among(items: Sequence[Item], warn: Warn) -> Iterator[tuple[Item, list[str]]]:
    """Each, with its guidance."""
    for item in _not_struck_out(items, warn):
        children = _not_struck_out(item.children, warn)
        if item.children and _heads_a_group(item, children):
            inner = [child for child in children if not _is_note(child, item)]
            for other in [item, *(child for child in children if _is_note(child, item))]:
                warn(other, "not a criterion, but a heading or a note")
        else:
            inner = [child for child in children if _stands_alone(child, item)]
            notes = [child for child in children if not _stands_alone(child, item)]
            for note in notes:
                if item.is_measure:
                    warn(note, f"not used, as the criterion on line {item.line + 1} is measured, not judged")
                elif not _is_note(note, item):
                    warn(note, f"not a criterion, but guidance for the one on line {item.line + 1}")
            yield item, list(_wordings(notes))
        yield from criteria_among(inner, warn)


def _not_struck_out(items: Sequence[Item], warn: Warn) -> list[Item]:
    remaining = []
    for item in items:
        if item.wording:
            remaining.append(item)
        elif item.text:
            warn(item, "struck out, so not a criterion" + (", and neither are its sub-items" if item.children else ""))
        else:  # an empty bullet
            remaining += _not_struck_out(item.children, warn)
    return remaining


def _wordings(items: Sequence[Item]) -> Iterator[str]:
    for item in items:
        if item.wording:
            yield item.wording
            yield from _wordings(item.children)


def _heads_a_group(item: Item, children: Sequence[Item]) -> bool:
    wording, others = item.wording, [child for child in children if not _is_note(child, item)]
    if item.asks or item.is_measure or (children and not others):
        return False
    if any(_stands_alone(child, item) for child in others or item.children):
        return True
    if all(" " not in child.wording for child in others):  # such as the words to avoid
        return not others and wording.rstrip("*_").endswith((":", "："))
    if wording.rstrip("*_").endswith((":", "：")):
        return True
    return item.box is None and not wording.endswith((".", "。")) and len(wording.split()) <= _LONGEST_HEADING


def _stands_alone(child: Item, parent: Item) -> bool:
    return not _is_note(child, parent) and (child.asks or child.box is not None or child.is_measure)


def _is_note(child: Item, parent: Item) -> bool:
    """Under a heading, `Examples: do they run?` is a question."""
    labelled = _LABELLED.match(child.text) and (parent.asks or not child.asks)
    return bool(labelled or _EXAMPLE.match(child.text))


def _asks(text: str) -> bool:
    """A question mark in quotes, code or a link does not count."""
    return bool(re.search(r"？|\?(?![\w\"'`”])", text))
