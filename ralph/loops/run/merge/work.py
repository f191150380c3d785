"""Whose work each commit on a run's branch is: a task's, a whole run's, or a person's."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ralph.loops.run.completion import read_completion
from ralph.loops.run.merge.runs import CodingRun, Family
from ralph.loops.run.state import Details
from ralph.loops.run.stored import details_of
from ralph.tasks.task import Task
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.series import Step, without
from ralph.workspace.project.unmerged import Logged

_ROUND_SUBJECT = re.compile(r"round \d+: [A-Z]+ (\d+/\d+ )?")


@dataclass(eq=False)
class Work:
    """What one commit of the merge is about."""

    task: Task
    run: CodingRun | None = None
    original: Logged | None = None
    """A person's commit, which keeps its message and its author."""
    finished: bool = True
    caveats: list[str] = field(default_factory=list)
    also: list[str] = field(default_factory=list)
    """Other tasks that its rounds finished."""
    said: list[str] = field(default_factory=list)
    """In a run without tasks, how the agent summed up each round that stands."""


def runs_in(family: Family, commits: Sequence[Logged]) -> list[CodingRun]:
    """Those that have played on the branch. The one that is merged comes last."""
    names = dict.fromkeys(commit.trailer("Ralph-Run") for commit in commits)
    return [*(run for name in names if name != family.run.id and (run := family.named(name))), family.run]


def standing_steps(
    repo: Repository, family: Family, commits: Sequence[Logged], onto: str, inputs: Collection[str]
) -> list[Step[Work]]:
    """Without the detours: a revert that leads back to an earlier state stands for the way that first led there."""
    steps: list[Step[Work]] = []
    ways = {without(repo, commit.parent, inputs): steps for commit in commits[:1]}
    for commit, owner in zip(commits, _Owners(repo, family, onto).of(commits), strict=True):
        tree, step = without(repo, commit.id, inputs), Step(commit.parent, commit.id, owner)
        steps = ways[tree] if owner is None and tree in ways and len(commit.parents) < 2 else [*steps, step]
        ways[tree] = steps
    return steps


class _Owners:
    def __init__(self, repo: Repository, family: Family, onto: str) -> None:
        self._repo, self._family, self._onto = repo, family, onto
        self._works: dict[tuple[str, int], Work] = {}
        self._ticks: Counter[str] = Counter()
        self._last: Work | None = None

    def of(self, commits: Sequence[Logged]) -> list[Work | None]:
        owners: list[Work | None] = []
        by_the_agent: list[int] = []
        for index, commit in enumerate(commits):
            run, number = commit.trailer("Ralph-Run"), commit.trailer("Ralph-Round")
            owners.append(None)
            if run and number.isdecimal():
                self._last = self._of_round(commit, run, int(number))
                for place in (*by_the_agent, index):
                    owners[place] = self._last
                by_the_agent = []
            elif run or self._only_catches_up(commit):
                continue
            elif commit.committer.startswith("ralph agent "):
                by_the_agent.append(index)
            else:
                owners[index] = Work(Task(title=commit.message.partition("\n")[0]), original=commit)
        interrupted = Work(Task(title="An interrupted round"), finished=False)
        return [interrupted if index in by_the_agent else owner for index, owner in enumerate(owners)]

    def _only_catches_up(self, commit: Logged) -> bool:
        return len(commit.parents) > 1 and all(self._repo.descends(self._onto, one) for one in commit.parents[1:])

    def _of_round(self, commit: Logged, name: str, number: int) -> Work:
        if not (run := self._family.named(name)):  # its folder is gone, and the subject is all that is known
            title = _ROUND_SUBJECT.sub("", commit.message.partition("\n")[0])
            return self._works.setdefault((name, 0), Work(Task(title=title)))
        details = details_of(run.folder, number)
        if details.task or details.ticked:
            work = self._of_task(run, details)
        elif run.state.tasks and self._last:  # it fixed what the last checks or the review found
            work = self._last
        else:
            title, _, rest = run.settings.task.partition("\n")
            task = Task(title=title or run.folder.info.title, body=rest)
            work = self._works.setdefault((task.title, 0), Work(task, run))
        if not (run.state.tasks or details.reverted) and all(check.ok for check in details.checks):
            work.said += filter(None, [read_completion(details.message, run.settings.promise, ()).gist])
        work.caveats = details.caveats if details.task or not run.state.tasks else [*work.caveats, *details.caveats]
        return work

    def _of_task(self, run: CodingRun, details: Details) -> Work:
        name = details.task if details.task in details.ticked or not details.ticked else details.ticked[0]
        namesakes = _named(self._family.run, name) or _named(run, name)
        # Tasks of one name are done in their order.
        key = name, min(self._ticks[name], max(len(namesakes) - 1, 0))
        self._ticks.update(() if details.reverted else details.ticked)
        if not _named(run, details.task) and (reworded := self._works.pop((details.task, 0), None)):
            self._works.setdefault(key, reworded)
        task = namesakes[key[1]] if namesakes else Task(title=name)
        work = self._works.setdefault(key, Work(task))
        work.task, work.run = task, run
        work.finished = task.progress == "done" if namesakes else bool(self._ticks[name])
        work.also += [other for other in details.ticked if other != name]
        return work


def _named(run: CodingRun, name: str) -> list[Task]:
    return [entry.task for entry in run.state.tasks if entry.task.name == name]
