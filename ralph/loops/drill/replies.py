"""What each role of a drill answers."""

from typing import Annotated, Literal

import msgspec

from ralph.loops.drill.tree import Category, gist

# A claim is meant to be a sentence or two. The bound is generous, and keeps the chain in every prompt small.
Sentence = Annotated[str, msgspec.Meta(max_length=2000)]


class Question(msgspec.Struct, frozen=True):
    question: Sentence

    def __post_init__(self) -> None:
        if not gist(self.question):
            raise ValueError("`question` is empty")


class Answer(msgspec.Struct, frozen=True):
    kind: Literal["descend", "bedrock", "branch", "stop"]
    claim: Sentence | None = None
    category: Category | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.kind in ("descend", "branch") and not gist(self.claim or ""):
            raise ValueError(f"an answer of the kind `{self.kind}` needs a `claim`")
        if self.kind == "bedrock" and not self.category:
            raise ValueError("an answer of the kind `bedrock` needs a `category`")


class Selection(msgspec.Struct, frozen=True):
    choice: int
    deeper: bool
    violations: tuple[str, ...] = ()
    reason: str | None = None


class Doubt(msgspec.Struct, frozen=True):
    refuted: bool
    deeper_claim: Sentence | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.refuted and not gist(self.deeper_claim or ""):
            raise ValueError("`refuted` is true, so `deeper_claim` is needed")
