"""A drill's tree laid out like a commit graph: a chain runs straight down, and only a fork steps to the right."""

from dataclasses import dataclass

from ralph.loops.drill.tree import Node, NodeId, Tree

THROUGH, BLANK, FORK, LAST_FORK = "│", " ", "├", "└"
_MOST_LANES = 5


@dataclass(frozen=True)
class TreeRow:
    node: Node
    depth: int
    lanes: str
    """One character for each lane to its left."""
    leaf: bool

    @property
    def forks(self) -> bool:
        return self.lanes.endswith((FORK, LAST_FORK))


def lay_out(tree: Tree) -> list[TreeRow]:
    """Depth-first. Deep nesting keeps its innermost lanes, so that the claims keep their room."""
    placed = []
    below: dict[NodeId | None, str] = {None: ""}
    for node_id, depth in tree.depths.items():
        node = tree.by_id[node_id]
        siblings, above = tree.children(node.parent), below[node.parent]
        own, onward = (
            ("", "") if len(siblings) == 1 else (LAST_FORK, BLANK) if node is siblings[-1] else (FORK, THROUGH)
        )
        below[node_id] = (above + onward)[-_MOST_LANES:]
        placed.append(TreeRow(node, depth, (above + own)[-_MOST_LANES:], not tree.children(node_id)))
    return placed
