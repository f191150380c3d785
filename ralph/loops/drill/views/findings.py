"""What a drill's folder holds besides its tree: the conclusion, the tested fix and the files that were not read."""

from dataclasses import dataclass

import msgspec

from ralph.loops.drill.conclusion import CONCLUSION, conclusion_of
from ralph.loops.drill.evidence import SKIPPED, Skipped
from ralph.loops.drill.proof import FIX
from ralph.loops.drill.tree import Node, Tree
from ralph.store.folder import RunFolder
from ralph.system.text import one_line
from ralph.views.flags import Flag
from ralph.views.text import shell_path


@dataclass(frozen=True)
class Findings:
    title: str
    text: str
    node: Node | None
    """The claim to act on. `None` while no cause has been found."""
    fix: Node | None
    """The claim whose change is in `fix.patch`."""
    apply_command: str
    skipped: Flag | None

    @classmethod
    def read(cls, folder: RunFolder, tree: Tree) -> "Findings":
        conclusion = conclusion_of(tree, folder.read(CONCLUSION))
        node, title = tree.by_id[conclusion.node], "Conclusion"
        if conclusion.stand_in:
            title = "Best guess" if node.basis == "conjecture" else "Deepest supported claim"
        nothing = conclusion.stand_in and node.parent is None and node.state == "open"
        patch = folder.read(FIX)
        tested = [one for one in tree.nodes if one.basis == "tested" and patch]
        fix = max(tested, key=lambda one: one.tested_in or 0, default=None)
        command = f"git apply {shell_path(folder.path / FIX)}"
        return cls(title, conclusion.text, None if nothing else node, fix, command, _skipped(folder))


def _skipped(folder: RunFolder) -> Flag | None:
    try:
        skipped = msgspec.json.decode(folder.read(SKIPPED) or b"{}", type=Skipped)
    except msgspec.DecodeError:
        return None
    names = [f"{one_line(name, 200)} ({reason})" for name, reason in skipped.files.items()]
    names += [f"and {more:,} more"] if (more := skipped.total - len(names)) else []
    advice = "Name an ignored or linked file itself to have it read, and save a binary one as text."
    return Flag("plain", "Skipped in --context", advice, names) if skipped.total else None
