"""All that a coding round does to the project. The step calls it only inside effects, and each act can be repeated."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.loops.run import holdout
from ralph.loops.run.backlog import Entry
from ralph.loops.run.changes import Changes, shown, summarize, tasks_by_others
from ralph.loops.run.completion import surroundings, unstressed
from ralph.loops.run.original_checks import ChangedChecks, OriginalChecks
from ralph.loops.run.records import JOIN, Call, Committed, Records, Start, StartingState
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import DIFF, Attempt, State
from ralph.loops.run.worktree_setup import prepare
from ralph.protocol import Context
from ralph.system.text import encodable, one_line, read_text
from ralph.system.variables import variables_set
from ralph.tasks.file import TaskFile, read_task_file
from ralph.tasks.task import Task
from ralph.workspace.project.branch import Branch
from ralph.workspace.project.changes import Findings
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.linked import LinkedTree
from ralph.workspace.project.lock import WorkTreeLock
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.revert import bring_back_uncommitted, changed_since, plan_revert, revert_to
from ralph.workspace.project.run_inputs import RunInputs, own_places
from ralph.workspace.project.stash import hold_stash, release_stash
from ralph.workspace.project.work_tree import WorkTree
from ralph.workspace.project.worktrees import add_worktree

_WITHOUT_A_PROMPT = "Work on this project. Follow its conventions, and test what you change."


def prompt_text(settings: RunSettings) -> str:
    path = Path(settings.prompt)
    is_needed = not (settings.task or (settings.tasks and settings.task_reader > 1))
    standing = read_text(path) if is_needed or os.path.lexists(path) else ""
    if settings.task:
        return f"{standing.rstrip()}\n\n## What to do now\n\n{settings.task}" if standing.strip() else settings.task
    return standing if is_needed or standing.strip() else _WITHOUT_A_PROMPT


class Effects:
    def __init__(self, settings: RunSettings, home: Path, records: Records) -> None:
        self.process_key = os.urandom(6).hex()
        """Differs for each ralph process, so an effect with this key is done again after a crash."""
        self._settings, self._home, self._records = settings, home, records
        self._held = ExitStack()
        self._layout: Layout | None = None
        self._locked: tuple[Repository, WorkTreeLock] | None = None
        self._work: WorkTree | None = None
        self._linked: LinkedTree | None = None
        self._attached = False
        self._ctx: Context | None = None

    def warn_through(self, ctx: Context) -> None:
        self._ctx = ctx

    def began(self, run: str) -> float:
        return self._records.began(run)

    def top(self, run: str) -> Path:
        return self._home / "worktrees" / run if self._settings.worktree else Path(self._settings.top)

    def folder(self, run: str) -> Path:
        return self.top(run) / self._settings.folder

    def task_file(self, run: str) -> Path | None:
        if self._settings.tasks is None:
            return None
        path, top = Path(self._settings.tasks), self._settings.top
        return self.top(run) / path.relative_to(top) if path.is_relative_to(top) else path

    def input_names(self, run: str) -> set[str]:
        """The prompt and the task file, from the top of the work tree."""
        return {str(path).removeprefix(f"{self.top(run)}/") for path in (self._settings.prompt, self.task_file(run))}

    def tasks(self, run: str) -> list[Task]:
        return self.listed(path).tasks if (path := self.task_file(run)) else []

    def listed(self, path: Path) -> TaskFile:
        return read_task_file(path, self._settings.task_reader)

    def unread_lines(self, run: str) -> list[int]:
        return list(self.listed(path).unread) if (path := self.task_file(run)) else []

    def inputs(self, ctx: Context) -> tuple[str, list[Task]]:
        """The prompt and the tasks, as they are now."""
        return prompt_text(self._settings), self._tasks_to_work_on(ctx)

    def own_places(self) -> set[str]:
        return own_places(self.main().top, self._home)

    def _tasks_to_work_on(self, ctx: Context) -> list[Task]:
        if not (path := self.task_file(ctx.run)):
            return []
        listed = self.listed(path)
        for warning in listed.warnings:
            ctx.say(warning, warning=True)
        return listed.tasks

    def main(self) -> Layout:
        self._layout = self._layout or Layout.find(Path(self._settings.top))
        if self._layout.top != Path(self._settings.top):
            raise UsageError(f"{self._settings.top} is no longer a git repository. Restore it, or start a new run.")
        return self._layout

    @contextmanager
    def hold(self, run: str) -> Iterator[None]:
        try:
            with self._held:
                if not self._settings.worktree:
                    self._lock_work_tree(self.main(), run)
                yield
        finally:
            self._locked, self._work, self._linked, self._attached = None, None, None, False

    def work(self, run: str, state: State) -> WorkTree:
        if self._work is None:
            if self._settings.worktree:
                add_worktree(self.main(), self.top(run), state.tip)
                self.folder(run).mkdir(parents=True, exist_ok=True)
                self._lock_work_tree(Layout.find(self.top(run)), run)
            assert self._locked
            inputs = [path for path in (Path(self._settings.prompt), self.task_file(run)) if path]
            run_inputs = RunInputs(self.top(run), self._home, inputs, self._settings.protect, self._settings.freeze)
            if self._settings.worktree and self._settings.guarded:
                self._linked = LinkedTree(self.main().top, self.top(run), self._locked[0].private)
            branch = Branch(self._locked[0], run, state.branch)
            self._work = WorkTree(branch, self._locked[1], run_inputs, self._settings.origin)
        if self._ctx:
            self._work.backups.warn = partial(self._ctx.say, warning=True)
        return self._work

    def attached(self, run: str, state: State) -> WorkTree:
        """The work tree, on the run's branch."""
        work = self.work(run, state)
        if not self._attached:
            fork = state.forked_at is not None and not work.repo.resolve(work.branch.ref)
            work.attach(state.tip or (work.branch.empty_root() if fork and state.forked_at else ""))
            if fork and not self._settings.worktree:
                bring_back_uncommitted(work, state.forked_at or "", state.change)
            if self._settings.worktree and (path := self.task_file(run)) and not path.exists():
                self._copy_tasks(work, path)
            if self._ctx:  # a revert calls no agent
                hold_stash(work.branch)
            self._attached = True
        return work

    def set_up(self, ctx: Context, state: State) -> StartingState:
        work = self.attached(ctx.run, state)
        if self._settings.worktree and (path := self.task_file(ctx.run)):
            self._copy_tasks(work, path)
        if hook := work.repo.git.hook("pre-commit"):
            advice = f"To have it check each round, add: --verify {hook}"
            ctx.say(f"ralph's commits skip hooks, and this repository has a pre-commit hook. {advice}", warning=True)
        worktree = encodable(str(work.top)) if self._settings.worktree else ""
        tasks = self._tasks_to_work_on(ctx)
        self._prepare(ctx, work, replace(state, tasks=list(map(Entry, tasks))))
        return StartingState(work.scan().head, worktree, tasks)

    def start(self, ctx: Context, state: State, joins: Call | None = None) -> Start:
        earlier = self._records.effect(ctx.run, ctx.round, "start", Start)
        if earlier and self.has_its_edit(ctx.run, ctx.round):
            return replace(earlier, mark=self.work(ctx.run, state).take_up(earlier.mark))
        self.clear_away(ctx, state, ctx.round)
        work = self.attached(ctx.run, state)
        prompt, tasks = self.inputs(ctx)
        self._prepare(ctx, work, state)
        if not self._settings.guarded:
            return Start(work.begin(), prompt, tasks)
        checks = self.original_checks(ctx.run, state, state.checks).before_the_agent(state.commands(self._settings))
        return Start(work.begin(), prompt, tasks, checks, self._hidden_files(ctx.run, state), joins)

    def release_stash(self, ctx: Context) -> None:
        for warning in release_stash(self._work.branch) if self._work else ():
            ctx.say(warning, warning=True)

    def has_its_edit(self, run: str, number: int) -> bool:
        """Whether the work of an unfinished round is whole, and in the run's work tree."""
        start = self._records.effect(run, number, "start", Start)
        if start and start.joins:
            return self._records.effect(run, number, JOIN, dict[str, Any]) is not None
        return bool(start and self._records.reply(run, number))

    def clear_away(self, ctx: Context, state: State, number: int) -> None:
        """Set aside the edit of a call that never came back."""
        if self.has_its_edit(ctx.run, number):
            return
        ref, patch = self.abandon(ctx.run, state, number)
        if ref:
            ctx.save(f"{ref.rpartition('/')[2]}.diff", patch)
            ctx.say(f"Round {number} was interrupted. Its half-finished edit is undone, and saved: git show {ref}")

    def abandon(self, run: str, state: State, number: int) -> tuple[str, bytes]:
        earlier = self._records.effect(run, number, "start", Start)
        if earlier is None or (self._records.prompt(run, number) is None and not earlier.joins):
            return "", b""
        return self.work(run, state).abandon(earlier.mark)

    def find_changes(self, ctx: Context, state: State, start: Start) -> Changes:
        work, mark = self.work(ctx.run, state), start.mark
        work.forget()
        if work.strayed(mark):
            return Changes(strayed=True)
        if obstacle := work.obstacle():
            work.restore_inputs(mark)
            by_user = not work.repo.layout.under_way() and work.history.last_moved_by_user()
            return Changes(obstacle=encodable(obstacle), by_user=by_user)
        broken, path = "", self.task_file(ctx.run)
        try:
            self.tasks(ctx.run)
        except UsageError as error:
            broken = encodable(str(error))
        added = self.original_checks(ctx.run, state, start.checks).added
        found = work.find_changes(mark, [path] if broken and path else [], state.base, added)
        sent, promise = self._records.prompt(ctx.run, *(start.joins or (ctx.round, 1))) or "", self._settings.promise
        prompts = {sent, start.prompt, unstressed(sent), unstressed(start.prompt)}
        echoes = sorted({echo for prompt in prompts for echo in surroundings(prompt, promise)})
        theirs = tasks_by_others(work, mark, path, self._settings.task_reader) if path else []
        changes = summarize(work, mark, found, [*self._settings.protect, *self._settings.freeze], state)
        changes = replace(changes, hidden_changed=start.hidden != self._hidden_files(ctx.run, state))
        return replace(changes, broken_tasks=broken, echoes=echoes, tasks_by_others=theirs)

    def repair(self, ctx: Context, state: State, start: Start, changes: Changes) -> str:
        work = self.work(ctx.run, state)
        ref, patch = work.repair(start.mark, work.backups.recall(changes.findings, Findings), "protected")
        if ref:
            ctx.save("protected.diff", patch)
        return ref

    def mark_tasks(self, run: str, state: State, known: Sequence[Task], wanted: Mapping[int, Task]) -> None:
        if path := self.task_file(run):
            work = self.work(run, state)
            work.backups.rewrite(path, self.listed(path).marked(known, wanted))
            work.forget()

    def marking_commits(self) -> AbstractContextManager[None]:
        return self._work.history.agent_mark.applied() if self._work else nullcontext()

    def in_this_tree(self) -> AbstractContextManager[None]:
        """The environment in which the agent and the commands find a linked work tree's own code."""
        return variables_set(self._linked.variables() if self._linked else {})

    def for_this_tree(self, command: str) -> str:
        return self._linked.command(command) if self._linked else command

    def original_checks(self, run: str, state: State, record: str) -> OriginalChecks:
        return OriginalChecks(self.work(run, state), self.folder(run), record)

    def changed_checks(self, ctx: Context, state: State, start: Start, changes: Changes) -> ChangedChecks:
        checks, commands = self.original_checks(ctx.run, state, start.checks), state.commands(self._settings)
        paths = self._paths(ctx.run, state, changes.findings)
        return checks.after_the_agent(list(map(self.for_this_tree, commands)), start.mark, paths, self._settings.freeze)

    def checks_as_left(self, run: str, state: State, record: str) -> ChangedChecks:
        return self.original_checks(run, state, record).after_the_commands(state.commands(self._settings))

    def diff(self, run: str, state: State, commit: str, change: str, findings: str) -> str:
        """All that the run has done since a change, which `commit` holds, up to what it has not committed yet."""
        work = self.work(run, state)
        paths = {*changed_since(work, state.change, change), *self._paths(run, state, findings)}
        return work.patch_to_now(commit, paths - self.input_names(run)).decode(errors="replace")

    def edited_since(self, run: str, state: State, attempt: Attempt) -> list[str]:
        work, inputs = self.work(run, state), self.input_names(run)
        return shown(plan_revert(work, state.tip, state.change, attempt.change, inputs)[1])

    def set_aside(self, run: str, state: State, attempt: Attempt) -> tuple[str, str]:
        """Returns the ref that keeps the work, and the branch's tip."""
        work, inputs = self.work(run, state), self.input_names(run)
        ref, subject = work.branch.keep(state.tip, "parked"), f"set aside: {one_line(attempt.task, 100)}"
        return ref, revert_to(work, state.tip, state.change, attempt.change, subject, force=True, but=inputs)

    def commands_run(self) -> None:
        """A hint that saves scans. In a replay there is no work tree to tell."""
        if self._work:
            self._work.commands_run()

    def message(
        self, ctx: Context, start: Start, verdict: str, score: str | None, summary: str, caveats: Sequence[str]
    ) -> str:
        return self._records.message(
            ctx.run, ctx.round, start.joins or (ctx.round, 1), verdict, score, summary, caveats
        )

    def commit(self, ctx: Context, state: State, start: Start, paths: str, message: str, *, marked: bool) -> Committed:
        """`paths` names the round's findings."""
        work, tasks = self.work(ctx.run, state), self.task_file(ctx.run)
        found = work.backups.recall(paths, Findings)
        if marked and tasks and tasks.is_relative_to(work.top):
            found.changed.append(str(tasks.relative_to(work.top)))
        change = work.commit(start.mark, found, message, state.change)
        unproven = set(work.starts.recall(start.mark).unproven)
        edited = shown([path for path in found.changed if path in unproven and path in work.scan().dirty])
        if change is None:
            return Committed(edited=edited)
        ctx.save(DIFF, work.patch(change.mark.head, change.commit, change.paths))
        return Committed(change.commit, work.backups.note(change), edited)

    def _hidden_files(self, run: str, state: State) -> str:
        names = state.corrected(self._settings).holdout if self._settings.guarded else []
        return holdout.fingerprint(names, self.folder(run), self.top(run))

    def _paths(self, run: str, state: State, findings: str) -> list[str]:
        return self.work(run, state).backups.recall(findings, Findings).changed if findings else []

    def _prepare(self, ctx: Context, work: WorkTree, state: State) -> None:
        if self._linked and not self._linked.prepared.exists():
            commands = state.commands(self._settings)
            prepare(ctx, self._settings, self._linked, self.folder(ctx.run), self.own_places(), commands)
            work.forget()

    def _lock_work_tree(self, layout: Layout, run: str) -> None:
        repo = Repository(layout)
        self._locked = repo, WorkTreeLock(repo, run)
        self._held.callback(self._locked[1].end)
        self._held.callback(repo.commits.remove_indexes)

    def _copy_tasks(self, work: WorkTree, path: Path) -> None:
        """A new work tree has only what is committed, and the task file may not be."""
        work.backups.put_back(path, work.backups.keep(Path(self._settings.tasks or "").resolve()))
        work.forget()
