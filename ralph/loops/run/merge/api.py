"""A merge from start to end: propose the commits, make and verify them in a tree of their own, and only then land."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ralph.api.options import texts
from ralph.api.stored_job import require_own_project, stored_job
from ralph.api.trust import require_trusted_run
from ralph.engine.signals import stop_on_signals
from ralph.errors import UsageError
from ralph.loops.run.api import project_glob
from ralph.loops.run.merge.checking import Checker, Command, commands_of, tail
from ralph.loops.run.merge.options import MergeOptions
from ralph.loops.run.merge.proposal import Proposal, propose, way_forward
from ralph.loops.run.merge.result import NewCommit, Refusal, Result, Status
from ralph.loops.run.merge.runs import CodingRun, Family, is_ralphs
from ralph.store.folder import RunFolder
from ralph.system import redaction
from ralph.system.git import GitError
from ralph.system.text import count, encodable, one_line, some_of
from ralph.views.text import command_for, shell_path
from ralph.workspace.copies import temporary_folder
from ralph.workspace.project.landing import Landing, Move, checked_out, is_being_rebased, merging
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.merge_tree import HookError, forget_merge_trees, merge_tree, require_identity
from ralph.workspace.project.repository import Repository

_MOST_TRIES = 3


def merge(folder: RunFolder, options: MergeOptions, say: Callable[[str], None]) -> Result:
    """`say` hears of the progress. Raises `UsageError` if the run is not one to merge."""
    if folder.info.loop != "run":
        raise UsageError(f"{folder.info.id} is not a coding run, so it has no branch. `ralph status` lists the runs.")
    require_trusted_run(folder)
    require_own_project(folder, stored_job(folder))
    redaction.guard()
    top = Path(CodingRun(folder).settings.top)
    if (layout := Layout.find(top)).top != top:
        raise UsageError(f"{top} is no longer a git repository. Restore it, and merge again.")
    options = _checked(options, top)
    with merging(layout) as repo:
        forget_merge_trees(layout)
        Landing(repo).recover()
        for _ in range(_MOST_TRIES):
            with temporary_folder() as base:
                attempt = _Attempt(repo, Family(CodingRun(folder)), options, say)
                try:
                    if attempt.play(base):
                        return attempt.result
                except Refusal as refusal:
                    return attempt.refused(refusal)
            say("One of the two branches moved, so the merge starts again.")
    reason = f"A branch moved during each of {_MOST_TRIES} tries. Merge again when nobody is committing."
    return attempt.refused(Refusal(Status.BLOCKED, reason))


def _checked(options: MergeOptions, top: Path) -> MergeOptions:
    if options.message is not None and not options.message.strip():
        raise UsageError("--message is empty. Give the commit's message, or use --squash to have one written.")
    for flag, text in (("--message", options.message), ("--into", options.into)):
        if text and encodable(text) != text:
            raise UsageError(f"{flag} is not valid UTF-8. Type it again.")
    folder = Path.cwd().relative_to(top).as_posix() if Path.cwd().is_relative_to(top) else "."
    globs = [project_glob(glob, "--copy", top, folder) for glob in texts(options.copy, "--copy")]
    verify, setup = texts(options.verify, "--verify"), texts(options.setup, "--setup")
    return replace(options, verify=verify, setup=setup, copy_from_top=globs)


class _Attempt:
    """With the two branches as they are when it begins."""

    def __init__(self, repo: Repository, family: Family, options: MergeOptions, say: Callable[[str], None]) -> None:
        self._repo, self._family, self._run, self._options, self._say = repo, family, family.run, options, say
        self._landing = Landing(repo)
        self._require_ended()
        self._into = self._target()
        self._tip, self._onto = self._tips()
        self.result = Result(run=self._run.id, branch=self._run.branch, into=self._into)

    def play(self, base: Path) -> bool:
        """False if a branch has moved, and nothing was changed."""
        result, into = self.result, self._into
        proposal = propose(self._repo, self._family, self._tip, into, self._onto, self._options)
        result.left_out = proposal.left_out
        result.notes += proposal.notes
        if not proposal.commits:
            result.status, result.reason = Status.UP_TO_DATE, f"{into} already has all of the run's finished work."
            return True
        result.commits = [NewCommit(None, commit.message) for commit in proposal.commits]
        for run in proposal.runs:
            require_trusted_run(run.folder)
        commands = commands_of(proposal.runs, self._options)
        self._clear_move(proposal, proposal.commits[-1].tree)
        require_identity(self._repo.git)
        self._note_gaps(commands)
        if self._options.dry_run:
            checks = some_of([command.shown for command in commands], 20)
            result.notes += [f"It would first verify the result with: {checks}"] if commands else []
            result.status, result.reason = Status.READY, f"{count(len(result.commits), 'commit')} would go onto {into}."
            return True
        made = self._make_and_verify(proposal, commands, base)
        self._require_ended()
        if not self._land(proposal, made[-1].id or ""):
            return False
        result.commits, result.reason = made, f"{count(len(made), 'commit')} went onto {into}."
        return True

    def refused(self, refusal: Refusal) -> Result:
        result = self.result
        result.status, result.reason, result.verified = refusal.status, encodable(refusal.reason), False
        result.paths, result.notes = list(map(encodable, refusal.paths)), []
        return result

    def _require_ended(self) -> None:
        run, later = self._run, self._family.successor()
        if run.folder.is_live():
            raise UsageError(
                f"Run {run.id} is still running. Wait for it, or stop it: {command_for('stop', run.folder.path)}"
            )
        if later and (later.folder.is_live() or (later.folder.events() and later.state.tip != later.state.base)):
            merge_it = command_for("merge", later.folder.path)
            raise UsageError(f"Run {later.id} continued on the branch {run.branch}. Merge that run: {merge_it}")
        resume = command_for("resume", run.folder.path)
        if not run.folder.events():
            raise UsageError(f"Run {run.id} ended before its first round, so it has no work. To continue it: {resume}")
        if not (run.is_done or self._options.unfinished):
            what = "the tasks that are done" if run.state.tasks else "its work as it is"
            raise UsageError(
                f"Run {run.id} is not done ({run.folder.state()}). Finish it with `{resume}`, "
                f"or merge {what} with --unfinished."
            )

    def _target(self) -> str:
        run, first, given = self._run, self._family.first, self._options.into
        into = self._family.base_branch if given is None else given
        advice = "Name the branch to merge into: --into BRANCH"
        if given is None and not into:
            start = f"{first.settings.origin}, whose run is gone" if first.settings.origin else "a detached HEAD"
            raise UsageError(f"Run {first.id} started from {start}, so it has no branch to merge into. {advice}")
        if into == run.branch:
            raise UsageError(f"Run {run.id} worked on {into} itself, so its commits are already there. {advice}")
        if is_ralphs(into):
            raise UsageError(f"{into} is a run's own branch, and ralph does not merge into those. {advice}")
        exists = not self._repo.git.attempt("show-ref", "--verify", "--quiet", f"refs/heads/{into}").returncode
        if not exists and (first.state.base or into != first.settings.origin or not into):
            raise UsageError(f"There is no branch {one_line(into, 100)!r}. {advice}")
        return into

    def _tips(self) -> tuple[str, str]:
        """A run's rounds outlast its branch."""
        repo, run = self._repo, self._run
        tip = repo.resolve(f"refs/heads/{run.branch}") or (run.state.tip and repo.resolve(run.state.tip))
        if not tip:
            advice = "Restore it, for example from a remote" if run.state.tip else "The run committed nothing"
            raise UsageError(f"There is no branch {run.branch} in {repo.layout.top}. {advice}.")
        return tip, repo.resolve(f"refs/heads/{self._into}")

    def _clear_move(self, proposal: Proposal, new: str) -> Move:
        """The move to `new`, if nothing is in its way. A user who was left on the run's branch comes along."""
        repo, into, run = self._repo, self._into, self._run
        if is_being_rebased(repo.layout, into):
            raise UsageError(f"{into} is being rebased. Finish that, or run `git rebase --abort`.")
        if place := checked_out(repo).get(into):
            move = Move(into, self._onto, new, str(place), self._onto)
        elif repo.layout.branch() == run.branch and not run.is_mid_round:
            move = Move(into, self._onto, new, str(repo.layout.top), self._tip, run.branch, proposal.left_out)
        else:
            move = Move(into, self._onto, new)
        if paths := self._landing.in_the_way(move):
            raise Refusal(
                Status.BLOCKED,
                f"The merge would touch your uncommitted work in {move.place}: {some_of(paths)}. "
                "Commit it, stash it or move it away, and merge again.",
                paths,
            )
        return move

    def _note_gaps(self, commands: list[Command]) -> None:
        if not commands:
            self.result.notes.append("NOT verified: the run has no verify command. To give one, use --verify CMD.")
        if lacks := some_of(list(self._run.state.left_out)):
            self.result.notes.append(f"The merge lacks the changes to {lacks}, which the run did not commit.")

    def _make_and_verify(self, proposal: Proposal, commands: list[Command], base: Path) -> list[NewCommit]:
        """The hooks come first, so that what they rewrite is verified too."""
        repo, result, made = self._repo, self.result, []
        top = base / repo.layout.top.relative_to("/")
        with merge_tree(repo, top, self._onto, proposal.commits[-1].tree) as tree:
            checker = Checker(repo, tree.repo, base, self._run, commands, self._options, self._say)
            checker.prepare()
            hooks = None if self._options.no_hooks else checker.environment()
            for commit in proposal.commits:
                try:
                    message = tree.commit(commit.tree, commit.message, commit.author, hooks, checker.timeout)
                except HookError as error:
                    raise self._hook_failed(error, commit.message) from None
                made.append(NewCommit(tree.tip, message))
            tree.check_out(tree.tip)
            checker.redirect_scripts()
            edited = tree.edited()
            result.checks = list(checker.verify())
            if stale := encodable(some_of(sorted(tree.edited() - edited))):
                result.notes.append(f"The verify commands changed {stale}. Those changes are not merged.")
        if failed := [check for check in result.checks if not (check.ok or check.old)]:
            advice = way_forward(repo, self._run, self._into, self._options, "Fix it")
            raise Refusal(
                Status.FAILED,
                f"The merged result fails {count(len(failed), 'check')}. {advice}\n"
                "If a command only lacks files or packages, add --copy GLOB or --setup CMD.",
            )
        result.verified = bool(commands) and all(check.ok for check in result.checks)
        if old := [check.command for check in result.checks if check.old]:
            result.notes.append(
                f"NOT verified by these commands, which fail as they did before the run: {some_of(old)}"
            )
        if rewritten := repo.commits.differing(proposal.commits[-1].tree, tree.tip):
            result.notes.append(f"Your pre-commit hook changed {encodable(some_of(list(rewritten)))}.")
        return made

    def _hook_failed(self, error: HookError, message: str) -> Refusal:
        advice = (
            "Fix that on the run's branch, commit, and merge with --squash"
            if error.hook.name == "pre-commit"
            else "Give a message of your own with -m"
        )
        subject = message.partition("\n")[0]
        problem = f"Your {error.hook.name} hook refused “{subject}”."
        return Refusal(Status.FAILED, f"{problem} {advice}, or skip the hooks with --no-hooks.\n{tail(error.done)}")

    def _land(self, proposal: Proposal, new: str) -> bool:
        notes, top = self.result.notes, self._repo.layout.top
        if self._tips() != (self._tip, self._onto):
            return False
        move = self._clear_move(proposal, new)
        if move.place == str(top) and not (move.leaves or self._run.settings.worktree):
            self._landing.bring_back(self._tip, proposal.left_out)  # they went with the switch of branch
        try:
            with stop_on_signals():  # it takes an instant, so Ctrl-C need not leave it half done
                self._landing.land(move)
        except GitError as error:
            if self._tips() != (self._tip, self._onto):
                return False
            raise Refusal(Status.BLOCKED, f"{error} Fix that, and merge again.") from None
        for path in proposal.left_out:
            show = f"git show {shlex.quote(f'{self._run.branch}:{path}')}"
            is_here = move.place == str(top) and not self._run.settings.worktree
            where = "It is still on disk, untracked." if is_here else f"To see it as the run left it: {show}"
            notes.append(f"{path} is left out, since {self._into} does not track it. {where}")
        if move.leaves:
            notes.append(f"You are on {self._into} again.")
        elif move.place != str(top):
            there = f"is checked out in {shell_path(Path(move.place))}" if move.place else "is not checked out"
            notes.append(f"{self._into} {there}, so no file here has changed.")
        return True
