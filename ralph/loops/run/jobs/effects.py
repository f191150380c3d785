"""All that `--jobs` does to the project and to the jobs' work trees. Each act can be repeated."""

import os
import shutil
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec

from ralph.errors import UsageError
from ralph.loops.run.changes import shown, tasks_committed
from ralph.loops.run.effects import Effects
from ralph.loops.run.records import Records
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Job, State, Waiting
from ralph.loops.run.worktree_setup import prepare
from ralph.protocol import Context, Failure, Reply
from ralph.system.process import children_get
from ralph.system.text import one_line
from ralph.system.xdg import xdg_folder
from ralph.tasks.matching import pair
from ralph.tasks.task import Task
from ralph.workspace.backups import Content
from ralph.workspace.project.job_tree import JobTree
from ralph.workspace.project.joining import as_it_stands, is_unresolved, merged_onto, write_out
from ralph.workspace.project.linked import LinkedTree

CHOICE = "jobs"


class Choice(msgspec.Struct, frozen=True, omit_defaults=True):
    """The round's inputs, and what the agents work on."""

    prompt: str
    tasks: list[Task]
    slots: dict[int, Task] = {}
    base: str = ""
    """The commit that they start from."""
    head: str = ""


class Result(msgspec.Struct, frozen=True):
    base: str
    commit: str
    waiting: Waiting


class Joined(msgspec.Struct, frozen=True, omit_defaults=True):
    reply: Reply | None = None
    failure: Failure | None = None
    conflicts: list[str] = []
    in_the_way: list[str] = []
    alone: bool = True
    """Nothing has changed on the branch since the agent began."""


Choose = Callable[[list[Task], dict[int, Task], int], dict[int, Task]]
"""From the task file, the slots whose reply is paid for and the number of rounds that are left: all slots."""


class JobEffects:
    def __init__(self, settings: RunSettings, effects: Effects, records: Records) -> None:
        self._settings, self._effects, self._records = settings, effects, records
        self._trees: dict[Path, JobTree] = {}

    def choose(self, ctx: Context, state: State, choose: Choose) -> Choice:
        effects, records = self._effects, self._records
        earlier = records.effect(ctx.run, ctx.round, CHOICE, Choice)
        if earlier and effects.has_its_edit(ctx.run, ctx.round):
            return earlier
        effects.clear_away(ctx, state, ctx.round)
        work, (prompt, tasks) = effects.attached(ctx.run, state), effects.inputs(ctx)
        begun = earlier.slots if earlier else {}
        paid = {slot: task for slot, task in begun.items() if records.reply(ctx.run, ctx.round, slot)}
        if not (slots := choose(tasks, paid, records.most_rounds(ctx.run) - ctx.round + 1)):
            return Choice(prompt, tasks)
        head = work.require().head
        return Choice(prompt, tasks, slots, as_it_stands(work, self._task_file(ctx.run)), head)

    def folder(self, run: str, slot: int) -> Path:
        return self._top(run, slot) / self._settings.folder

    def lay_out(self, ctx: Context, state: State, slot: int, base: str, job: Job) -> list[str]:
        """Get a work tree ready, with the earlier work on its task. Returns the paths in which that conflicts."""
        if self._records.reply(ctx.run, ctx.round, slot):
            earlier = self._records.effect(ctx.run, ctx.round, f"job-{slot}-tree", list[str])
            return earlier or []
        effects, tree = self._effects, self._tree(ctx.run, state, slot)
        self._save_unfinished(ctx, tree)
        merged = merged_onto(effects.work(ctx.run, state), base, job.base, job.commit)
        tree.make(base)
        tree.check_out(base, merged.tree)
        self.folder(ctx.run, slot).mkdir(parents=True, exist_ok=True)
        if not (linked := self._linked(tree)).prepared.exists():
            cwd, commands = self.folder(ctx.run, slot), state.commands(self._settings)
            prepare(ctx, self._settings, linked, cwd, effects.own_places(), commands, f"job-{slot}-setup")
        tree.hand_over(base, merged.tree)
        return shown(merged.conflicts)

    def in_tree(self, run: str, slot: int) -> AbstractContextManager[None]:
        """The environment in which this thread's agent finds its own tree's code."""
        tree = self._trees.get(self._top(run, slot))
        return children_get(self._linked(tree).variables() if tree else {})

    def collect(self, ctx: Context, state: State, slot: int, index: int, *, had_conflicts: bool) -> Result:
        """`index` is the task's position in `state.tasks`."""
        work, tree = self._effects.work(ctx.run, state), self._tree(ctx.run, state, slot)
        ticked, unticked = self._without_ticks(ctx.run, tree, [entry.task for entry in state.tasks])
        subject = f"job: {one_line(state.tasks[index].task.name, 100)}"
        found = tree.collect(subject, work.starts.by_products.new_paths, unticked)
        changed = work.repo.commits.differing(found.base, found.commit) if had_conflicts and found.commit else {}
        marked = shown([path for path in changed if is_unresolved(tree.top / path)])
        nested = shown([str(tree.top / path) for path in found.nested])
        unfit = work.backups.note(found.unfit) if found.unfit else ""
        return Result(
            found.base, found.commit, Waiting(ctx.round, slot, found.changed, index in ticked, marked, unfit, nested)
        )

    def committed_tasks(self, ctx: Context, state: State, since: str) -> list[Task]:
        """The task file, if a commit has changed it while the agents worked."""
        if self._effects.has_its_edit(ctx.run, ctx.round):
            return self._records.effect(ctx.run, ctx.round, "committed-tasks", list[Task]) or []
        path, work = self._effects.task_file(ctx.run), self._effects.work(ctx.run, state)
        work.forget()
        return tasks_committed(work.repo, since, work.require().head, path, self._settings.task_reader) if path else []

    def join(self, ctx: Context, state: State, job: Job) -> Joined:
        assert job.waiting
        work, said = (
            self._effects.work(ctx.run, state),
            self._records.reply(ctx.run, job.waiting.round, job.waiting.slot),
        )
        ctx.save("call.txt", f"Its prompt and reply are work-{job.waiting.slot} of round {job.waiting.round}.\n")
        if said is None:
            said = Failure("failed", f"its reply is gone from the record of round {job.waiting.round}")
        reply, failure = (None, said) if isinstance(said, Failure) else (said, None)
        if job.waiting.marked:
            return Joined(reply, failure, job.waiting.marked)
        before = as_it_stands(work, self._task_file(ctx.run))
        merged = merged_onto(work, before, job.base, job.commit)
        if merged.conflicts:
            return Joined(reply, failure, shown(merged.conflicts))
        unfit = work.backups.recall(job.waiting.unfit, dict[str, Content]) if job.waiting.unfit else {}
        alone = work.repo.commits.tree(before) == work.repo.commits.tree(job.base or before)
        return Joined(reply, failure, [], shown(write_out(work, before, merged.tree, unfit)), alone)

    def remove_trees(self, ctx: Context, state: State, number: int) -> None:
        """But for one whose work a resume of the round `number` has yet to collect."""
        folder = self._top(ctx.run, 1).parent
        for top in sorted(folder.glob(f"{ctx.run}-job*")):
            slot = int(top.name.rpartition("-job")[2])
            tree = self._tree(ctx.run, state, slot)
            is_paid = self._records.reply(ctx.run, number, slot)
            result = self._records.effect(ctx.run, number, f"job-{slot}-result", Result)
            if result or not is_paid:
                self._save_unfinished(ctx, tree)
                tree.remove()
        self._trees.clear()
        if not any(folder.glob("*-job*")):
            shutil.rmtree(folder, ignore_errors=True)

    def _top(self, run: str, slot: int) -> Path:
        """Outside the project, where a verify command would find the tests of unfinished work."""
        key = zlib.crc32(os.fsencode(f"{self._settings.top}/{run}"))
        cache = xdg_folder("XDG_CACHE_HOME", only_absolute=True).resolve()
        return cache / "jobs" / f"{key:08x}" / f"{run}-job{slot}"

    def _tree(self, run: str, state: State, slot: int) -> JobTree:
        top = self._top(run, slot)
        return self._trees.setdefault(top, JobTree(self._effects.work(run, state), top))

    def _linked(self, tree: JobTree) -> LinkedTree:
        return LinkedTree(self._effects.main().top, tree.top, tree.repo.private)

    def _task_file(self, run: str) -> list[str]:
        """Its path, if it is in the work tree."""
        path, top = self._effects.task_file(run), self._effects.top(run)
        return [str(path.relative_to(top))] if path and path.is_relative_to(top) else []

    def _without_ticks(self, run: str, tree: JobTree, known: Sequence[Task]) -> tuple[list[int], dict[str, bytes]]:
        """The tasks that the agent ticked, and its task file without that: ticks on adjacent lines would conflict."""
        for name in self._task_file(run):
            with suppress(UsageError):  # the round that joins it puts a broken file back
                listed = self._effects.listed(tree.top / name)
                done = [old for new, old in pair(known, listed.tasks).items() if listed.tasks[new].progress == "done"]
                if ticked := {index: known[index] for index in done if known[index].progress == "open"}:
                    return list(ticked), {name: listed.marked(known, ticked)}
        return [], {}

    def _save_unfinished(self, ctx: Context, tree: JobTree) -> None:
        if tree.is_in_use and (found := tree.collect("interrupted attempt", (), {})).changed and found.commit:
            ctx.say(f"An agent was interrupted. Its half-finished edit is saved: git show {found.commit[:12]}")
