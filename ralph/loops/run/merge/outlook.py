"""How a run's branch stands towards the user's, for the summary and the report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import RalphError
from ralph.loops.run.merge.runs import CodingRun, Family
from ralph.store.folder import RunFolder
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.unmerged import count_new, unmerged


@dataclass(frozen=True)
class Outlook:
    into: str
    """Empty if the user has to name a branch."""
    merged: bool = False
    moved: int = 0
    """How many commits that branch has got which the run has not seen."""
    users_files: Sequence[str] = ()


def outlook_of(folder: RunFolder) -> Outlook:
    run = CodingRun(folder)
    family = Family(run)
    into = family.base_branch
    with suppress(RalphError, OSError):  # a run can be shown without its project, and without git
        if into not in ("", run.branch) and run.state.tip != run.state.base:
            repo = Repository(Layout.find(Path(run.settings.top)))
            tip, onto = repo.resolve(f"refs/heads/{run.branch}") or run.state.tip, repo.resolve(f"refs/heads/{into}")
            if not (commits := {commit.id for commit in unmerged(repo, tip, onto, family.start).commits}):
                return Outlook(into, merged=True)
            return Outlook(into, moved=count_new(repo, onto, tip), users_files=run.users_files(repo, commits))
    return Outlook(into)
