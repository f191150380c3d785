"""Work that is on disk and not on the branch. A run that has any is never reported as plainly done."""

from collections.abc import Mapping
from typing import Literal

from ralph.system.text import MB, encodable, some_of
from ralph.workspace.project.changes import LARGEST_NEW_FILE, Findings
from ralph.workspace.project.nested import is_submodule
from ralph.workspace.project.work_tree import WorkTree

Kind = Literal["key", "large", "history", "nested", "deleted", "edited", "clash"]
LeftOut = Mapping[str, Kind]
"""By path."""

WORDING: Mapping[Kind, tuple[str, str]] = {
    "key": ("New key or credential files are not committed", "Add them to .gitignore, or commit them yourself."),
    "large": (
        f"New files over {LARGEST_NEW_FILE // MB} MB are not committed",
        "Add them to .gitignore, or commit them yourself.",
    ),
    "history": (
        "The agent committed a key or a very large file",
        "ralph removed it from the branch, but it is still in the history. Do not push this branch: use `ralph merge`.",
    ),
    "nested": (
        "Changes in a nested repository or a submodule are not committed",
        "ralph cannot commit or undo them. Review and commit them in that repository.",
    ),
    "deleted": ("A nested repository was deleted", "ralph has no copy of it."),
    "edited": (
        "Files that changed while ralph was not running are not committed",
        "They may hold both your edits and the agent's. Review and commit them.",
    ),
    "clash": (
        "An agent made files of the same name as uncommitted ones of yours, which its work tree lacked",
        "Your files were kept in place of the agent's. To give the agents your files, use --copy.",
    ),
}
"""A title and a text. The title also goes into the state as a remark, so replay compares it."""
_MOST = 100


def newly_left_out(found: Findings, earlier: LeftOut) -> dict[str, Kind]:
    deleted = [folder for folder in found.unnested if encodable(folder) not in earlier]
    groups: list[tuple[list[str], Kind]] = [
        (found.keys, "key"),
        (found.large, "large"),
        (found.in_history, "history"),
        (found.nested, "nested"),
        (deleted, "deleted"),
    ]
    return {encodable(path): kind for paths, kind in groups for path in paths[:_MOST]}


def still_left_out(work: WorkTree, found: Findings, earlier: LeftOut) -> dict[str, Kind]:
    """Without what has been committed, ignored or removed since."""
    now = work.scan()
    uncommitted = {encodable(path).rstrip("/") for path in {*now.dirty, *now.nested} - set(found.changed)}

    def stands(path: str, kind: Kind) -> bool:
        if kind in ("history", "deleted", "clash") or path.rstrip("/") in uncommitted:
            return True
        return kind == "nested" and (work.top / path / ".git").exists() and not is_submodule(work.repo, path)

    return {path: kind for path, kind in earlier.items() if stands(path, kind)}


def by_kind(left_out: LeftOut) -> dict[Kind, list[str]]:
    return {
        kind: [path for path in left_out if left_out[path] == kind] for kind in WORDING if kind in left_out.values()
    }


def caveat(left_out: LeftOut) -> str:
    """To follow the reason that a run is done."""
    return f", but the branch lacks the changes to {some_of(list(left_out))}" if left_out else ""
