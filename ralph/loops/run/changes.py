"""What happened in the work tree during a round, as the round's record has it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from ralph.errors import UsageError
from ralph.loops.run.left_out import Kind, newly_left_out, still_left_out
from ralph.loops.run.state import State
from ralph.system.globs import is_cache, matches
from ralph.system.text import encodable
from ralph.tasks.file import parse_tasks
from ralph.tasks.task import Task
from ralph.workspace.project.changes import Findings
from ralph.workspace.project.paths import is_test
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.starting_point import StartingPoint
from ralph.workspace.project.work_tree import WorkTree

MOST_PATHS = 100


class Changes(msgspec.Struct, frozen=True, omit_defaults=True):
    """Its lists are for people, and are cut short. `findings` names the exact ones."""

    findings: str = ""
    obstacle: str = ""
    by_user: bool = False
    """It was the user who switched away."""
    strayed: bool = False
    worked: bool = False
    changed: list[str] = []
    tests: list[str] = []
    protected: list[str] = []
    restored: list[str] = []
    swept_in: list[str] = []
    broken_tasks: str = ""
    needs_repair: bool = False
    echoes: list[int] = []
    in_the_way: list[str] = []
    unprotected: list[str] = []
    modules: list[str] = []
    """The submodules among `changed`."""
    left_out: dict[str, Kind] = {}
    left_out_earlier: dict[str, Kind] = {}
    others: list[str] = []
    """The subjects of commits that are not the agent's."""
    changed_by_others: list[str] = []
    tasks_by_others: list[Task] = []
    """The task file as those commits have it, if they changed it."""
    tampered: list[str] = []
    """The `protected` files, without the caches that running the tests leaves."""
    new_tests: list[str] = []
    """Those of them that are tests which the agent wrote."""
    hidden_changed: bool = False


def summarize(work: WorkTree, mark: StartingPoint, found: Findings, protect: Sequence[str], state: State) -> Changes:
    before, others, head, commits = work.starts.recall(mark), work.others(mark), work.scan().head, work.repo.commits
    tests = commits.items(others.base, list(filter(is_test, found.changed)))
    tampered = [path for path in found.protected if not is_cache(path)]
    old = commits.items(others.base, list(filter(is_test, tampered)))
    left_out = newly_left_out(found, state.left_out)
    moved = head != mark.head and not (head == others.base and work.history.last_moved_by_user())
    return Changes(
        findings=work.backups.note(found),
        worked=bool(found.changed or left_out) or moved,
        changed=shown(found.changed),
        tests=shown([path for path, item in tests.items() if item or path in before.dirty]),
        protected=shown(found.protected),
        tampered=shown(tampered),
        new_tests=shown([p for p, item in old.items() if not (item or p in before.dirty or p in before.controls)]),
        restored=shown(sorted({*found.wiped, *found.controls})),
        swept_in=shown(found.swept_in),
        needs_repair=found.needs_repair,
        in_the_way=shown(found.in_the_way),
        unprotected=shown(found.unprotected),
        modules=shown([f"{path}/" for path in found.changed if (work.top / path / ".git").exists()]),
        left_out=left_out,
        left_out_earlier=still_left_out(work, found, state.left_out),
        others=shown([commit.subject for commit in reversed(others.commits)]),
        changed_by_others=shown([path for path in commits.differing(mark.head, others.base) if matches(path, protect)]),
    )


def tasks_by_others(work: WorkTree, mark: StartingPoint, task_file: Path, reader: int) -> list[Task]:
    name, start = str(task_file).removeprefix(f"{work.top}/"), work.with_others(mark)
    is_edited = name in work.starts.recall(start).dirty
    return [] if is_edited else tasks_committed(work.repo, mark.head, start.head, task_file, reader)


def tasks_committed(repo: Repository, old: str, new: str, task_file: Path, reader: int) -> list[Task]:
    """As the commit `new` has them, if `old` has another version of the file."""
    name = str(task_file).removeprefix(f"{repo.layout.top}/")
    _, item = repo.commits.differing(old, new).get(name, ("", ""))
    if not item:
        return []
    try:
        return parse_tasks(repo.git("cat-file", "blob", item.split()[1]), name, reader).tasks
    except UsageError:
        return []


def shown(paths: Sequence[str]) -> list[str]:
    return [encodable(path) for path in paths[:MOST_PATHS]]
