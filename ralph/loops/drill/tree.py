"""The tree of claims and its rules. No I/O."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import msgspec

from ralph.looks import Look
from ralph.search.passages import GENERATED_PATHS
from ralph.system.text import one_line, printable

NodeId = int | str
Category = Literal["constraint", "stated-value", "prior-decision", "external-rule", "identity", "empirical", "defect"]
Basis = Literal["tested", "cited", "human", "conjecture"]

MOST_CHILDREN = 3


@dataclass(frozen=True)
class Vote:
    upheld: int
    skeptics: int

    def __str__(self) -> str:
        survived = f"survived {self.upheld} of {self.skeptics} skeptics"
        return survived if 2 * self.upheld > self.skeptics else f"{survived}, overruled by hand"


class Citation(msgspec.Struct, frozen=True, omit_defaults=True):
    """A quote that the runner found in the context, in the file's own words."""

    path: str
    line: int
    quote: str
    around: str = ""
    """The sentence or line that it is a part of."""

    @property
    def place(self) -> str:
        """A text that ralph made has no line that a reader could open."""
        return one_line(self.path) if self.path.startswith(GENERATED_PATHS) else f"{one_line(self.path)}:{self.line}"

    @property
    def in_context(self) -> str:
        """Enough of the source to tell what the quote means."""
        return one_line(self.around or self.quote)


class Attempt(msgspec.Struct, frozen=True, omit_defaults=True):
    """An experiment that did not confirm its claim."""

    claim: str
    outcome: str
    message: str
    diff: str = ""
    output: str = ""


class Retraction(msgspec.Struct, frozen=True):
    claim: str
    why: str

    def __str__(self) -> str:
        return f"{one_line(self.claim, 400)} (retracted: {self.why})"


@dataclass(frozen=True, kw_only=True)
class Node:
    id: NodeId
    parent: NodeId | None
    claim: str
    state: Literal["open", "bedrock"] = "open"
    category: Category | None = None
    basis: Basis = "human"
    """A node that says nothing of its basis was added by hand."""
    evidence: tuple[Citation, ...] = ()
    round: int | None = None
    question: str | None = None
    """The question that this claim answers."""
    vote: Vote | None = None
    upheld_because: tuple[str, ...] = ()
    """What the skeptics who let it stand have checked."""
    next_question: str | None = None
    """A question that was asked of this claim and has no answer yet."""
    rejected: tuple[str, ...] = ()
    """Answers that failed to go deeper here."""
    diff: str | None = None
    """The change that tested this claim."""
    tested_in: int | None = None
    """The round that ran it."""
    attempts: tuple[Attempt, ...] = ()
    """The experiments that failed while this was the current claim."""
    looks: tuple[Look, ...] = ()
    """Those that showed something while this was the current claim. Rounds further down see their results too."""
    retracted: tuple[Retraction, ...] = ()
    """Causes of this claim that were shown to be wrong."""
    missing: str | None = None
    """The evidence that it would take to go on from here."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields that a person added, kept as they are."""

    @property
    def has_proof(self) -> bool:
        return self.basis in ("tested", "cited") or bool(self.evidence)

    @property
    def is_hypothesis(self) -> bool:
        """Said to have been observed, with only a model's word for it."""
        return self.state == "bedrock" and self.category == "empirical" and self.basis == "conjecture"


def gist(claim: str) -> str:
    """What is left of a claim without case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", printable(claim)).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMNS" and char != "`")


@dataclass(frozen=True)
class Tree:
    """Flat, in order of creation."""

    nodes: tuple[Node, ...]
    extra: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def by_id(self) -> dict[NodeId, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def _children(self) -> dict[NodeId | None, list[Node]]:
        children: dict[NodeId | None, list[Node]] = {}
        for node in self.nodes:
            children.setdefault(node.parent, []).append(node)
        return children

    @cached_property
    def depths(self) -> dict[NodeId, int]:
        """Of every node that the root reaches, depth-first."""
        depths = {}
        stack = [(node, 0) for node in self.children(None)]
        while stack:
            node, depths[node.id] = stack.pop()
            stack += [(child, depths[node.id] + 1) for child in reversed(self.children(node.id))]
        return depths

    def children(self, parent: NodeId | None) -> list[Node]:
        return self._children.get(parent, [])

    def chain(self, node: Node) -> list[Node]:
        """From the root to `node`."""
        chain = [node]
        while (parent := chain[-1].parent) is not None:
            chain.append(self.by_id[parent])
        return chain[::-1]

    def open_leaves(self) -> list[Node]:
        return [node for node in self.nodes if node.state == "open" and not self.children(node.id)]

    def bedrocks(self) -> list[Node]:
        return [node for node in self.nodes if node.state == "bedrock"]

    def cursor(self) -> Node | None:
        """The deepest open leaf, the newest among equals."""
        return max(reversed(self.open_leaves()), key=lambda node: self.depths[node.id], default=None)

    def taken(self, cursor: Node) -> set[str]:
        """The gists that a new claim here must not repeat: those of the cursor, its ancestors and its siblings."""
        return {gist(node.claim) for node in (*self.chain(cursor), *self.children(cursor.parent))}

    def chain_and_siblings(self, cursor: Node) -> tuple[list[tuple[NodeId, str]], list[str]]:
        """All that a move at the cursor relies on."""
        chain = [(node.id, node.claim) for node in self.chain(cursor)]
        return chain, [node.claim for node in self.children(cursor.parent)]

    def attempts(self, cursor: Node) -> list[Attempt]:
        """The failed experiments of the cursor's chain, the latest last."""
        return [attempt for node in self.chain(cursor) for attempt in node.attempts]

    def can_branch(self, cursor: Node) -> bool:
        return len(self.children(cursor.parent)) < MOST_CHILDREN

    def add(self, parent: Node, claim: str, **fields: Any) -> "Tree":
        number = max((node.id for node in self.nodes if isinstance(node.id, int)), default=len(self.nodes) - 1) + 1
        while str(number) in self.by_id:
            number += 1
        return replace(self, nodes=(*self.nodes, Node(id=number, parent=parent.id, claim=claim, **fields)))

    def remove(self, leaf: Node) -> "Tree":
        return replace(self, nodes=tuple(node for node in self.nodes if node.id != leaf.id))

    def change(self, node: Node, **fields: Any) -> "Tree":
        return replace(self, nodes=tuple(replace(n, **fields) if n.id == node.id else n for n in self.nodes))
