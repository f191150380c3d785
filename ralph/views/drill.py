"""A drill's result as text: the tree, its bedrocks and what is still open."""

from ralph.loops.drill.tree import Node, NodeId, Tree
from ralph.loops.drill.tree_file import TREE, load_tree
from ralph.store.folder import RunFolder
from ralph.system.text import one_line


def result_text(folder: RunFolder) -> str:
    tree = load_tree(folder.read(TREE))
    lines = [f"{prefix}{one_line(node.claim)} [{tags(tree, node)}]" for prefix, node in outline(tree)]
    for node in tree.bedrocks():
        lines += ["", f"Bedrock ({node.category or 'no category'}; {standing(node)}): {one_line(node.claim)}"]
        lines += ["  Path: " + " → ".join(one_line(link.claim, 60) for link in tree.chain(node))]
    for node in tree.open_leaves():
        lines += ["", f"Open: {one_line(node.claim)}", f"  Next question: {next_question(node)}"]
    return "\n".join(lines)


def outline(tree: Tree) -> list[tuple[str, Node]]:
    """Each node, depth-first, with the lines that lead to it."""
    rows = []
    indents: dict[NodeId | None, str] = {}
    for node in (tree.by_id[node_id] for node_id in tree.depths):
        last = node is tree.children(node.parent)[-1]
        above = indents.get(node.parent)
        rows.append(("" if above is None else above + ("└ " if last else "├ "), node))
        indents[node.id] = "" if above is None else above + ("  " if last else "│ ")
    return rows


def tags(tree: Tree, node: Node) -> str:
    state = f"bedrock: {node.category}" if node.state == "bedrock" else "" if tree.children(node.id) else "open"
    return ", ".join(filter(None, (node.basis, state)))


def standing(node: Node) -> str:
    return f"survived {node.vote.upheld} of {node.vote.skeptics} skeptics" if node.vote else "declared by hand"


def next_question(node: Node) -> str:
    """The last one asked of this claim, else the plain "why?": no call is spent on it."""
    claim = one_line(node.claim, 120)
    return one_line(node.next_question or (claim if claim.endswith(("?", "？")) else f"Why is this so: “{claim}”?"))
