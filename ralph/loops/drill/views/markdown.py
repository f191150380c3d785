"""A drill's result as Markdown, to paste into a post-mortem."""

from ralph.loops.drill.tree import Node, Tree
from ralph.loops.drill.views.findings import Findings
from ralph.loops.drill.views.text import grounds, next_question, tags
from ralph.views.escaping import markdown_block, markdown_text

_DEEPEST_INDENT = 8
_REMINDER = 100
"""How much of a claim is repeated after the chain."""


def markdown(tree: Tree, found: Findings, proof: str) -> str:
    """The report's sections, from heading level 2 down."""
    sections = {
        "The tested fix": _fix(found, proof),
        "The chain": _chain(tree),
        "Bedrock": _bedrocks(tree) or ["None that rests on more than a guess." if tree.bedrocks() else "None reached."],
        "Evidence": _evidence(tree) or ["No claim is backed by a quote."],
        "Ruled out": [f"- {markdown_text(str(one))}" for node in tree.nodes for one in node.retracted],
        "Still to check": _unchecked(tree) or ["Nothing: no claim is open or a conjecture."],
    }
    lines = []
    for title, body in sections.items():
        lines += [f"## {title}", "", *body, ""] if body else []
    legend = (
        f"{'*tested*: the failing command passes with the change. ' if found.fix else ''}"
        "*cited*: comes with a quote that was found in the named file. *human*: a person said so. "
        "*conjecture*: a model's guess. *bedrock*: a root cause that separate calls, the skeptics, tried to refute."
    )
    return "\n".join([*lines, legend])


def _fix(found: Findings, proof: str) -> list[str]:
    if not found.fix:
        return []
    blocks = markdown_block(found.fix.diff or "", "diff"), markdown_block(found.apply_command, "sh")
    return [markdown_text(proof), "", blocks[0], "", blocks[1]]


def _chain(tree: Tree) -> list[str]:
    """Renderers give up on deep lists, so the indent stops growing, and the depth is then spelled out."""
    lines = []
    for node_id, depth in tree.depths.items():
        node = tree.by_id[node_id]
        label = f"(depth {depth}) " if depth >= _DEEPEST_INDENT else ""
        lines.append(f"{'  ' * min(depth, _DEEPEST_INDENT)}- {label}{markdown_text(node.claim)} *({tags(tree, node)})*")
    return lines


def _bedrocks(tree: Tree) -> list[str]:
    lines = []
    for node in tree.bedrocks():
        if not node.is_hypothesis:
            lines += [f"- {markdown_text(node.claim, _REMINDER)} *({grounds(node)})*", *_path(tree, node)]
    return lines


def _evidence(tree: Tree) -> list[str]:
    lines = []
    for node in (tree.by_id[node_id] for node_id in tree.depths):
        lines += [f"- {markdown_text(node.claim, _REMINDER)}"] if node.evidence else []
        for cited in node.evidence:
            lines.append(f"  - {markdown_text(cited.place)}: “{markdown_text(cited.quote)}”")
            lines += [f"    - In: {markdown_text(cited.around)}"] if cited.around else []
    return lines


def _unchecked(tree: Tree) -> list[str]:
    lines = []
    for node in (tree.by_id[node_id] for node_id in tree.depths):
        if node.is_hypothesis:
            lines += [f"- [ ] Hypothesis to check: {markdown_text(node.claim)} *({grounds(node)})*"]
            lines += _path(tree, node)
        elif node.state == "open" and not tree.children(node.id):
            lines += [f"- [ ] Open ({node.basis}): {markdown_text(node.claim)}"]
            lines += [f"  - Next question: {markdown_text(next_question(node))}"]
            lines += [f"  - Missing evidence: {markdown_text(node.missing)}"] if node.missing else []
        elif node.basis == "conjecture":
            lines += [f"- [ ] Conjecture: {markdown_text(node.claim)}"]
    return lines


def _path(tree: Tree, node: Node) -> list[str]:
    """Only where the tree branches."""
    path = " → ".join(markdown_text(link.claim, 60) for link in tree.chain(node))
    return [f"  - Path: {path}"] if len(tree.chain(node)) < len(tree.nodes) else []
