"""A drill's result as text: the conclusion, the chain of causes, and what is still open."""

import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ralph.loops.drill.tree import Node, NodeId, Tree
from ralph.loops.drill.tree_file import TREE, load_tree
from ralph.loops.drill.views.findings import Findings
from ralph.store.folder import RunFolder
from ralph.system.text import count, one_line, some_of
from ralph.views.flags import Flag, flag_lines
from ralph.views.summary import Summary
from ralph.views.text import wrapped

SUBJECT = "CLAIM"
_ROWS, _COLUMNS = 18, 100
"""The part of a screen that the tree may fill."""


def summary(folder: RunFolder) -> Summary:
    tree = load_tree(folder.read(TREE))
    found = Findings.read(folder, tree)
    notes = flag_lines(only_guesses(tree, folder))
    notes += [f"{found.skipped.title}: {some_of(found.skipped.items, 3)}"] if found.skipped else []
    lead = f"{found.title}: {one_line(found.text)}" if found.node else ""
    details = [_for_terminal("\n".join(lines)) for lines in (_tree_lines(tree, found), notes)]
    return Summary(_for_terminal(lead), details, {"Fix": found.apply_command} if found.fix else {})


def only_guesses(tree: Tree, folder: RunFolder) -> Iterator[Flag]:
    causes = [node for node in tree.nodes if node.parent is not None]
    if causes and all(node.basis == "conjecture" for node in causes):
        advice = (
            "" if folder.info.settings.get("context") else " Give the drill your notes, logs or code with --context."
        )
        yield Flag("warn", "Every cause is conjecture", f"No quote backs any of them, so they are guesses.{advice}")


def _tree_lines(tree: Tree, found: Findings) -> list[str]:
    """In as much detail as fits. Quotes go first, then the ends of claims, and last the claims in between."""
    rows = outline(tree)
    for quotes, width in ((_ROWS, None), (1, None), (1, 160), (0, 160), (0, 70)):
        lines = [line for prefix, node in rows for line in _node_lines(tree, found, prefix, node, quotes, width)]
        if sum(1 + len(line) // _COLUMNS for line in lines) <= _ROWS:
            return lines
    ends = [node for _, node in rows if not tree.children(node.id)]
    shown = sorted(ends, key=lambda node: (node is not found.node, node.state != "bedrock"))[: _ROWS // 4]
    lines = [f"The report has all {len(rows):,} claims. {'These' if shown == ends else 'Some'} end a chain:"]
    for node in shown:
        lines += _node_lines(tree, found, f"  depth {tree.depths[node.id]}: ", node, 0, 160)
    return lines


def _node_lines(tree: Tree, found: Findings, prefix: str, node: Node, quotes: int, width: int | None) -> list[str]:
    is_lead = node is found.node and node.claim == found.text
    claim = f"(the {found.title.lower()} above)" if is_lead else one_line(node.claim, width)
    vote = f", {standing(node)}" if node.state == "bedrock" else ""
    cited = list(dict.fromkeys(f"{one.place}: “{one_line(one.in_context, width)}”" for one in node.evidence))
    below = [*cited[:quotes], *(f"Ruled out: {one_line(str(one), width)}" for one in node.retracted)]
    if node.state == "open" and not tree.children(node.id):
        below += [f"Next question: {one_line(node.next_question, width)}"] if node.next_question else []
        below += [f"Missing evidence: {one_line(node.missing)}"] if node.missing else []
    indent = re.sub(r"[^│├]", " ", prefix).replace("├", "│") + ("│ " if tree.children(node.id) else "  ")
    return [f"{prefix}{claim} [{tags(tree, node)}{vote}]", *(indent + line for line in below)]


def _for_terminal(text: str) -> str:
    return wrapped(text, shutil.get_terminal_size().columns - 1) if sys.stdout.isatty() else text


def batch_row(subject: str, result: Mapping[str, Any]) -> tuple[str, str, list[str]]:
    """An item's subject and result for the batch's table, and remarks to go below it."""
    return one_line(subject, 50), count(len(result["bedrocks"]), "bedrock") if "bedrocks" in result else "", []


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
    if node.state == "bedrock":
        state = f"bedrock: {node.category}" if node.category else "bedrock"
    else:
        state = "" if tree.children(node.id) else "open"
    return ", ".join(filter(None, (node.basis, state, "hypothesis to check" if node.is_hypothesis else "")))


def standing(node: Node) -> str:
    return str(node.vote or "declared by hand")


def grounds(node: Node) -> str:
    """All that a bedrock rests on."""
    return f"{node.category or 'no category'}; {node.basis}; {standing(node)}"


def next_question(node: Node) -> str:
    """The last one asked of this claim, else the plain "why?": no call is spent on it."""
    claim = one_line(node.claim, 120)
    return one_line(node.next_question or (claim if claim.endswith(("?", "？")) else f"Why is this so: “{claim}”?"))
