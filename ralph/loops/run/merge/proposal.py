"""The commits that a merge would make. Working them out runs no command, and changes no file and no ref."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ralph.loops.run.merge import messages
from ralph.loops.run.merge.options import MergeOptions
from ralph.loops.run.merge.result import Refusal, Status
from ralph.loops.run.merge.runs import CodingRun, Family
from ralph.loops.run.merge.work import Work, runs_in, standing_steps
from ralph.loops.run.stored import details_of
from ralph.system.text import some_of
from ralph.tasks.task import Task
from ralph.views.text import command_for, shell_path
from ralph.workspace.project.landing import checked_out
from ralph.workspace.project.markers import left_by_merges
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.series import Part, split, without
from ralph.workspace.project.three_way import merge
from ralph.workspace.project.unmerged import Author, trailer, unmerged


@dataclass(frozen=True)
class Planned:
    tree: str
    message: str
    author: Author | None = None


@dataclass(frozen=True)
class Proposal:
    commits: list[Planned]
    runs: list[CodingRun]
    """The earlier ones that it brings whole, and then the one that is merged."""
    left_out: list[str]
    """Their prompts and task files that only the run's branch tracks."""
    notes: list[str]


def propose(repo: Repository, family: Family, tip: str, into: str, onto: str, options: MergeOptions) -> Proposal:
    """`tip` is the commit of the run's branch, and `onto` that of the branch `into`."""
    run, found = family.run, unmerged(repo, tip, onto, family.start)
    runs = runs_in(family, found.commits)
    inputs = sorted({path for one in runs for path in one.inputs})
    ids = {commit.id for commit in found.commits}
    runs = [one for one in runs if one is run or one.state.tip in ids]
    untracked = [path for path, item in repo.commits.items(onto, inputs).items() if not item]
    left_out = [path for path, item in repo.commits.items(tip, untracked).items() if item]
    steps, unfinished = standing_steps(repo, family, found.commits, onto, inputs), []
    while not run.is_done and steps and (last := steps[-1].owner) and not last.finished:
        tip = steps.pop().before
        unfinished += [] if last.task.name in unfinished else [last.task.name]
    notes = [f"The unfinished work on {some_of(unfinished)} is left out."] if unfinished else []
    if not found.commits or (unfinished and not steps):
        return Proposal([], runs, left_out, notes)
    _require_current(repo, tip, into, onto)
    start = repo.commits.tree(onto)
    merged = merge(repo, without(repo, found.base, untracked), start, without(repo, tip, untracked))
    if merged.conflicts:
        problem = f"The run's work conflicts with {into} in {some_of(merged.conflicts)}."
    elif marked := left_by_merges(repo, found.commits, start, merged.tree):
        problem = f"A merge on the run's branch has left conflict markers in {some_of(marked)}."
    if paths := merged.conflicts or marked:
        raise Refusal(Status.CONFLICT, f"{problem} {way_forward(repo, run, into, options, 'Resolve that')}", paths)
    parts = split(repo, start, merged.tree, steps, inputs)
    if not run.is_done:
        _require_finished(run, [part.owner for part in parts])
    if parts and parts[-1].owner.original:  # the ticks are not that person's
        parts[-1] = Part(parts[-1].owner, repo.commits.tree_with(merged.tree, repo.commits.items(start, inputs)))
    if rest := repo.commits.differing(parts[-1].tree if parts else start, merged.tree):
        parts.append(Part(Work(_the_rest(run, is_code=bool(rest.keys() - set(inputs)))), merged.tree))
    if family.start and not repo.descends(onto, family.start):
        notes.append(f"{into} lacks the commit {family.start[:7]}, where the run started. Only later work is merged.")
    if stopped := [one.id for one in runs if one is not run and not one.is_done]:
        notes.append(f"This includes the work of {some_of(stopped)}, which is not done.")
    if mixed := sorted({path for one in runs for path in one.users_files(repo, ids)}):
        notes.append(f"This includes your uncommitted work in files that the agent changed: {some_of(mixed, 20)}.")
    return Proposal(_described(run, tip, parts, options), runs, left_out, notes)


def _the_rest(run: CodingRun, *, is_code: bool) -> Task:
    """Describes changes that are no task's work: ticks, or the taking back of what an earlier merge brought."""
    title = messages.subject_of(run.folder.info.title)
    if not is_code:
        return Task(title=f"Update the plan: {title}")
    ticked = {name for event in run.folder.events() for name in details_of(run.folder, event.round).ticked}
    names = [messages.subject_of(e.task.title) for e in run.state.tasks if e.is_open and e.task.name in ticked]
    if len(names) < 2:
        return Task(title=f'Revert "{names[0]}"' if names else f"Revise: {title}")
    return Task(title=f"Revert {len(names)} tasks", body="\n".join(f"- {name}" for name in names))


def way_forward(repo: Repository, run: CodingRun, into: str, options: MergeOptions, what: str) -> str:
    """How to bring the two branches together on the run's, so that the next merge takes the outcome."""
    place, has_commits = checked_out(repo).get(run.branch), bool(repo.resolve(f"refs/heads/{into}"))
    go = f"cd {shell_path(place)}" if place else f"git switch {shlex.quote(run.branch)}"
    there = [] if place and Path.cwd().is_relative_to(place) else [go]
    is_apart = has_commits and not repo.descends(repo.resolve(f"refs/heads/{run.branch}"), f"refs/heads/{into}")
    unrelated = "" if not is_apart or repo.merge_base(into, run.branch) else "--allow-unrelated-histories "
    commands = [*there, *([f"git merge {unrelated}{shlex.quote(into)}"] if is_apart else [])]
    again = f"{command_for('merge', run.folder.path)} {options.as_typed()}".rstrip()
    back = f"cd {shlex.quote(str(Path.cwd()))} && " if place and there else ""
    first = f"\n  {' && '.join(commands)}" if commands else ""
    return f"{what} on the run's branch:{first}\n  (edit, and commit)\n  {back}{again}"


def _require_current(repo: Repository, tip: str, into: str, onto: str) -> None:
    """Other people's commits would be made again as the user's."""
    upstream = repo.resolve(f"{into}@{{upstream}}") if onto else ""
    shared = repo.merge_base(upstream, tip)
    if shared and not repo.descends(onto, shared):
        raise Refusal(
            Status.BLOCKED,
            f"The run's branch has commits from the upstream of {into}, which {into} lacks. "
            f"Pull them first: git switch {shlex.quote(into)} && git pull",
        )


def _require_finished(run: CodingRun, works: list[Work]) -> None:
    if names := [work.task.name for work in works if not work.finished]:
        raise Refusal(
            Status.BLOCKED,
            f"Later commits build on the unfinished work on {some_of(names)}. Finish it with "
            f"`{command_for('resume', run.folder.path)}`, or undo it with `ralph revert`.",
        )


def _described(run: CodingRun, tip: str, parts: list[Part[Work]], options: MergeOptions) -> list[Planned]:
    works = [part.owner for part in parts]
    if parts and (options.squash or options.message):
        first = next((work.run for work in works if work.run), run)
        title = "" if first.folder.info.title in (Path(path).name for path in first.inputs) else first.folder.info.title
        planned = [Planned(parts[-1].tree, options.message or messages.squashed(title, list(dict.fromkeys(works))))]
    else:
        planned = [
            Planned(part.tree, messages.message_of(work), work.original.author if work.original else None)
            for part, work in zip(parts, works, strict=True)
        ]
    trailers = [trailer(run.id, tip if one is planned[-1] else "") for one in planned]
    return [
        Planned(one.tree, messages.with_trailer(one.message.strip(), line), one.author)
        for one, line in zip(planned, trailers, strict=True)
    ]
