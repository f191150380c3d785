"""What the templates of a round are filled with."""

from typing import Any

from ralph.loops.drill import rules
from ralph.loops.drill.cases import Case, can_retract
from ralph.loops.drill.evidence import Shown
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Node, Tree
from ralph.search.passages import joined
from ralph.system.secrets import mask
from ralph.system.text import one_line, printable

_LONGEST_CHAIN = 40
_LINKS_WITH_QUOTES = 4
_ATTEMPTS = 3


def shared_values(tree: Tree, cursor: Node, settings: DrillSettings, shown: Shown, spins: int = 0) -> dict[str, Any]:
    """What every template of a round gets: the chain, and never anything beside it."""
    nodes, passages = tree.chain(cursor), [*shown.reproduced, *joined(shown.not_looked_at())]
    chain = [
        {
            "depth": depth,
            "claim": printable(node.claim),
            "basis": node.basis,
            "evidence": node.evidence if len(nodes) - depth <= _LINKS_WITH_QUOTES else (),
            "diff": node.diff if node is cursor else None,
        }
        for depth, node in enumerate(nodes)
    ]
    return {
        "chain": chain if len(chain) <= _LONGEST_CHAIN else [chain[0], *chain[1 - _LONGEST_CHAIN :]],
        "claim": cursor.claim,
        "cited": cursor.evidence,
        "passages": [{"path": one_line(p.path), "line": p.line, "text": p.text.strip("\n")} for p in passages],
        "depth": len(chain) - 1,
        "min_depth": settings.min_depth,
        "can_branch": cursor.parent is not None and tree.can_branch(cursor),
        "rejected": rules.rejected_for_prompt(tree, cursor),
        "spins": spins,
        "investigating": settings.investigates,
        "material": shown.material,
        "file_map": shown.file_map,
        "can_close": len(nodes) > settings.min_depth or bool(settings.repro and cursor.parent is not None),
        "can_be_final": len(nodes) >= settings.min_depth or bool(settings.repro),
        "has_guess": any(node.basis == "conjecture" for node in nodes),
        "can_look": settings.investigates and bool(settings.context),
        "can_retract": settings.investigates and can_retract(cursor),
        "repro": settings.repro and mask(settings.repro)[0],
        "verify": [mask(command)[0] for command in settings.verify],
        "attempts": tree.attempts(cursor)[-_ATTEMPTS:],
        "retracted": cursor.retracted,
    }


def option(case: Case) -> dict[str, Any]:
    """An answer as `select` and the skeptics see it."""
    answer = case.answer
    return {
        "kind": answer.kind,
        "claim": one_line(answer.claim or ""),
        "category": answer.category,
        "reason": one_line(answer.reason or "", 500),
        "evidence": case.evidence,
        "final": answer.final and bool(answer.category),
        "missing": one_line(answer.missing or "", 500),
        "trial": case.trial,
    }
