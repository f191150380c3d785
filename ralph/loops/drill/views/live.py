"""The tree, as rows for the live view."""

from ralph.loops.drill.tree_file import TREE, load_tree
from ralph.loops.drill.views.tree_layout import FORK, LAST_FORK, lay_out
from ralph.store.folder import RunFolder
from ralph.system.text import count
from ralph.views.live.rows import Board, Row


def board(folder: RunFolder) -> Board:
    tree = load_tree(folder.read(TREE))
    cursor, rows = tree.cursor(), []
    for place in lay_out(tree):
        node = place.node
        indent = "".join(lane + ("─" if lane in (FORK, LAST_FORK) else " ") for lane in place.lanes)
        if node.state == "bedrock":
            vote = f" {node.vote.upheld}/{node.vote.skeptics}" if node.vote else ""
            rows.append(Row("◆", node.claim, "good", f"{node.category or 'bedrock'}{vote} · {node.basis}", indent))
        elif place.leaf:
            rows.append(Row("○", node.claim, "step", f"open · {node.basis}", indent, node is cursor))
        else:
            rows.append(Row("●", node.claim, "plain", node.basis, indent))
    depth = max(tree.depths.values())
    return Board(f"depth {depth} · {count(len(tree.bedrocks()), 'bedrock')} · {len(tree.open_leaves())} open", rows)
