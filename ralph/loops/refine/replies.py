"""What each role of a refine answers."""

import msgspec


class Edit(msgspec.Struct, frozen=True):
    old: str
    new: str


class Revision(msgspec.Struct, frozen=True):
    description: str
    edits: tuple[Edit, ...] = ()
    text: str | None = None

    def __post_init__(self) -> None:
        if self.edits and self.text:
            raise ValueError("give either `edits` or `text`, not both")
        if not self.edits and self.text is None:
            raise ValueError("give either `edits` or `text`")


class Rewrite(msgspec.Struct, frozen=True):
    description: str
    text: str


class Grade(msgspec.Struct, frozen=True, kw_only=True):
    # In this order, so that a model which is held to the schema gives its grounds before its answer.
    quote: str | None = None
    reason: str | None = None
    passed: bool


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    missing: tuple[str, ...] = ()
    keeps_every_fact: bool
