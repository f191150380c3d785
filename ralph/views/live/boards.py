"""What each loop has made so far, as rows for the live view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ralph.errors import RalphError
from ralph.store.folder import RunFolder
from ralph.system.text import count
from ralph.views.text import Tone


@dataclass(frozen=True)
class Row:
    mark: str
    text: str
    tone: Tone = "plain"
    tag: str = ""
    """A word or two at the right edge."""
    indent: str = ""
    current: bool = False
    """The work is here, so this row stays in sight."""


@dataclass(frozen=True)
class Board:
    headline: str = ""
    rows: Sequence[Row] = ()


def read_board(folder: RunFolder) -> Board | None:
    """None while the state cannot be read, as in the middle of a hand edit."""
    try:
        return _BOARDS.get(folder.info.loop, lambda _: Board())(folder)
    except (RalphError, OSError):
        return None


def _drill(folder: RunFolder) -> Board:
    from ralph.loops.drill.tree_file import TREE, load_tree
    from ralph.views.lanes import FORK, LAST_FORK, lay_out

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


_BOARDS: dict[str, Callable[[RunFolder], Board]] = {"drill": _drill}
