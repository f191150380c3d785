"""A drill's result as text: the conclusion, the tree, its bedrocks and what is still open."""

import shutil
import sys
from collections.abc import Mapping
from typing import Any

from ralph.loops.drill.tree import Node, NodeId, Tree
from ralph.loops.drill.tree_file import TREE, load_tree
from ralph.loops.drill.views.findings import Findings
from ralph.store.folder import RunFolder
from ralph.system.text import count, one_line, some_of
from ralph.views.text import wrapped

SUBJECT = "CLAIM"


def result_text(folder: RunFolder) -> str:
    tree = load_tree(folder.read(TREE))
    found, lines = Findings.read(folder, tree), []
    if found.node:
        lines += [f"{found.title}: {one_line(found.text)}", ""]
    for prefix, node in outline(tree):
        lines.append(f"{prefix}{one_line(node.claim)} [{tags(tree, node)}]")
        below = prefix.replace("├", "│").replace("└", " ") + ("│ " if tree.children(node.id) else "  ")
        quotes = [f"{cited.place}: “{cited.in_context}”" for cited in node.evidence]
        lines += [f"{below}{quote}" for quote in dict.fromkeys(quotes)]
        lines += [f"{below}Ruled out: {one_line(str(retraction))}" for retraction in node.retracted]
    for node in tree.bedrocks():
        title = "Hypothesis to check" if node.is_hypothesis else "Bedrock"
        lines += ["", f"{title} ({grounds(node)}): {one_line(node.claim, 200)}"]
        if len(tree.chain(node)) < len(tree.nodes):
            lines.append("  Path: " + " → ".join(one_line(link.claim, 60) for link in tree.chain(node)))
    for node in tree.open_leaves():
        lines += ["", f"Open ({node.basis}): {one_line(node.claim)}", f"  Next question: {next_question(node)}"]
        lines += [f"  Missing evidence: {one_line(node.missing)}"] if node.missing else []
    if found.skipped:
        lines += ["", f"{found.skipped.title}: {some_of(found.skipped.items)}"]
    text = "\n".join(lines)
    text = wrapped(text, shutil.get_terminal_size().columns - 1) if sys.stdout.isatty() else text
    return f"{text}\n\nThe tested fix: {found.apply_command}" if found.fix else text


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
