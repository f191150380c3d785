"""The answer to the user's question: one last call, or the deepest supported claim in its place."""

from dataclasses import fields
from hashlib import sha256
from typing import Any

import msgspec

from ralph.errors import explain
from ralph.loops.drill.evidence import Shown, Sources
from ralph.loops.drill.prompt_values import shared_values
from ralph.loops.drill.replies import Conclusion
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Node, NodeId, Tree
from ralph.protocol import Ask, Context, Ending, Failure, Halt
from ralph.system.text import one_line, printable

CONCLUSION = "conclusion.json"
_MOST_CLAIMS = 40


class Concluded(msgspec.Struct, frozen=True, omit_defaults=True):
    """`conclusion.json`."""

    text: str
    node: NodeId
    stand_in: bool = False
    """No call wrote it."""
    tree: str = ""
    """A digest of what it was drawn from. A resume, a revert or an edit outdates it."""


def conclusion_of(tree: Tree, stored: bytes | None) -> Concluded:
    try:
        written = msgspec.json.decode(stored or b"", type=Concluded)
    except msgspec.DecodeError:
        return _stand_in(tree)
    return written if written.tree == _digest(tree) and written.node in tree.by_id else _stand_in(tree)


def conclude(ctx: Context, settings: DrillSettings, sources: Sources, tree: Tree, ending: Ending) -> Concluded | None:
    """Whatever goes wrong here leaves the run's status as it is."""
    root = tree.children(None)[0]
    nothing_found = len(tree.nodes) == 1 and root.state == "open" and not root.missing
    if nothing_found or not conclusion_of(tree, ctx.read(CONCLUSION)).stand_in:
        return None
    ids = {str(node.id): node.id for node in tree.nodes}

    def check(reply: Conclusion) -> str | None:
        return None if str(reply.node) in ids else "`node` must be the id of a node"

    try:
        ctx.check()
        shown = sources.before_question(ctx, tree.chain(tree.by_id[_stand_in(tree).node]))
        values = conclusion_values(settings, tree, ending, shown)
        reply = ctx.ask(Ask("conclude", Conclusion, values, check=check, looking=sources.looking(ctx, shown)))
    except Halt as halt:
        reply = Failure("failed", halt.ending.reason)
    except Exception as error:  # an agent written in Python may raise anything for a role that it does not know
        reply = Failure("failed", explain(error))
    if isinstance(reply, Failure):
        ctx.say(f"No conclusion was written ({one_line(reply.message, 200)}).")
        return None
    return Concluded(printable(reply.text).strip(), ids[str(reply.node)], tree=_digest(tree))


def conclusion_values(settings: DrillSettings, tree: Tree, ending: Ending, shown: Shown) -> dict[str, Any]:
    """This call alone sees every branch. Of a large tree it sees the root and the deepest claims."""
    root, *causes = (tree.by_id[node_id] for node_id in tree.depths)
    kept = {node.id for node in sorted(causes, key=lambda node: _support(tree, node))[-_MOST_CLAIMS:]}
    claims = [
        {**{field.name: getattr(node, field.name) for field in fields(Node)}, "claim": printable(node.claim)}
        for node in (root, *(node for node in causes if node.id in kept))
    ]
    values = shared_values(tree, root, settings, shown)
    return values | {"claims": claims, "status": ending.status, "reason": ending.reason}


def _stand_in(tree: Tree) -> Concluded:
    node = max(tree.nodes, key=lambda node: _support(tree, node))
    found = node.parent is not None or node.state == "bedrock"
    return Concluded(node.claim if found else "No cause was found.", node.id, stand_in=True)


def _support(tree: Tree, node: Node) -> tuple[bool, int, bool, bool]:
    supported = node.parent is not None and node.basis != "conjecture"
    return supported, tree.depths[node.id], node.basis == "tested", node.state == "bedrock"


def _digest(tree: Tree) -> str:
    facts = [(node.id, node.parent, node.claim, node.state, node.basis, node.missing) for node in tree.nodes]
    return sha256(msgspec.json.encode(facts)).hexdigest()[:16]
