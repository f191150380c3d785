"""The commands of a merge, and the surroundings in which they test the merged code rather than the user's."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.engine.live_context import WORK_TIMEOUT
from ralph.loops.run import backlog, holdout, old_failures
from ralph.loops.run.merge.options import MergeOptions
from ralph.loops.run.merge.result import Check, Refusal, Status
from ralph.loops.run.merge.runs import CodingRun
from ralph.loops.run.runner_output import how_it_ended
from ralph.loops.run.verification import every_command
from ralph.store.home import Home
from ralph.system.git_files import list_files
from ralph.system.globs import is_cache
from ralph.system.process import Finished, run_command
from ralph.system.text import encodable, newlines, one_line, printable
from ralph.workspace.command_files import is_shell_script
from ralph.workspace.copies import is_installed
from ralph.workspace.project.linked import LinkedTree
from ralph.workspace.project.paths import is_test, within
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.run_inputs import own_places
from ralph.workspace.repro.scratch import Scratch

_LINES, _TAIL = 30, 4000
_GIT_PLACES = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"))


@dataclass(frozen=True)
class Command:
    text: str
    folder: str
    hidden: bool = False

    @property
    def shown(self) -> str:
        return holdout.SHOWN_AS if self.hidden else encodable(self.text)


def commands_of(runs: Sequence[CodingRun], options: MergeOptions) -> list[Command]:
    """Hidden checks are for the whole goal, so they wait while tasks are open, or once a later run has taken over."""
    found = [Command(text, runs[-1].settings.folder) for text in options.verify]
    for run in reversed(runs):
        settings, tasks = run.state.corrected(run.settings), run.state.tasks
        shown = [] if options.verify else every_command(settings.verify, tasks)
        is_whole = not backlog.required(tasks) and (run.is_done or run is runs[-1])
        hidden = map(holdout.command_named, settings.holdout if is_whole else ())
        found += [Command(text, settings.folder) for text in shown]
        found += [Command(text, settings.folder, hidden=True) for text in hidden]
    return sorted(dict.fromkeys(found), key=lambda command: command.hidden)


def tail(done: Finished) -> str:
    lines = printable(newlines(done.stdout[-_TAIL:])).strip().split("\n")[-_LINES:]
    return "\n".join([*lines, f"({how_it_ended(done)})"]).strip()


class Checker:
    """With a set-up, the tree gets its dependencies as `--worktree` does. Without one, it borrows the user's."""

    def __init__(
        self,
        main: Repository,
        tree: Repository,
        base: Path,
        run: CodingRun,
        commands: Sequence[Command],
        options: MergeOptions,
        say: Callable[[str], None],
    ) -> None:
        """`tree` lies at the project's path under `base`."""
        self._main, self._top, self._base = main, tree.layout.top, base
        self._run, self._commands, self._say = run, commands, say
        self._setup = options.setup or run.settings.setup
        self._copy = [*run.settings.copy, *options.copy_from_top]
        self._linked = LinkedTree(main.layout.top, self._top, tree.layout.git_dir)
        texts = [command.text for command in commands] or ["true"]
        cwd = main.layout.top / run.settings.folder  # the branch that the user is on may lack it
        self._scratch = Scratch(next(filter(Path.is_dir, (cwd, *cwd.parents))), texts, None)
        self._redirect = self._scratch.redirect(base)
        self.timeout = run.folder.current().limits.call_timeout or WORK_TIMEOUT

    def prepare(self) -> None:
        main, cwd = self._main.layout.top, self._top / self._run.settings.folder
        own = own_places(main, Home.of(self._run.folder).path)
        self._scratch.furnish(self._redirect, self._borrowed(own))
        for warning in self._linked.copy_in(self._copy, own):
            self._say(f"warning: {warning}")
        for text in self._setup:
            self._say(f"setup: {one_line(text, 200)}")
            if not (done := self._shell(text, self._run.settings.folder)).ok:
                advice = "Fix that, or give another command with --setup."
                raise Refusal(Status.FAILED, f"--setup `{one_line(text, 200)}` failed. {advice}\n{tail(done)}")
        shown = [command.text for command in self._commands if not command.hidden]
        if self._setup and (leak := next(self._linked.leaks(cwd, shown), None)):
            raise Refusal(
                Status.FAILED, f"The verify commands would test the code in {main}, not the merged code. {leak}"
            )

    def environment(self) -> Mapping[str, str | None]:
        linked = self._linked.variables() if self._setup else self._redirect.environment(self._main.layout.top)
        return {**linked, **_GIT_PLACES, "PWD": None}

    def redirect_scripts(self) -> None:
        named = self._scratch.checks.named
        for path in () if self._setup else {*named.runs, *named.make, *named.npm}:
            if Path(os.path.realpath(place := self._redirect.place(path))).is_relative_to(self._base):
                self._redirect.file(place, is_shell=path not in named.runs or is_shell_script(path))

    def verify(self) -> Iterator[Check]:
        for number, command in enumerate(self._commands, 1):
            self._say(f"verify: {one_line(command.shown, 200)}")
            done = self._shell(command.text if not self._setup else self._linked.command(command.text), command.folder)
            if done.ok:
                yield Check(command.shown, True)
            elif command.hidden:
                path = holdout.keep_output(self._run.id, f"merge-{number}", command.text, done)
                yield Check(command.shown, False, output=f"Its output is in {path}")
            else:
                yield Check(command.shown, False, self._failed_before(command, done), tail(done))

    def _shell(self, text: str, folder: str) -> Finished:
        (cwd := self._top / folder).mkdir(parents=True, exist_ok=True)
        line = text if self._setup else self._redirect.shell(text)
        done = run_command(line, cwd=cwd, env=self.environment(), timeout=self.timeout, merge=True)
        return Finished(done.code, done.stdout.replace(str(self._base), ""), timed_out=done.timed_out)

    def _borrowed(self, own: set[str]) -> list[Path]:
        """What no commit holds, and the commands had in the run: scripts, tests, submodules, and what git ignores."""
        main, named, settings = self._main.layout.top, self._scratch.checks.named, self._run.settings
        ignored = [name for name in list_files(main, "--ignored", "--directory").names if not within(name, own)]
        paths = [main / name for name in ignored if not is_cache(name)]
        untracked = (main / name for name in list_files(main, "--directory").names)
        installed = list(filter(is_installed, {*untracked, *(main / name for name in ignored)}))
        wanted = [*([] if self._setup else installed), *([] if settings.worktree else set(paths) - set(installed))]
        tests = (path for path in named.arguments if is_test(os.path.relpath(path, main)))
        hidden = holdout.in_sight([one.text for one in self._commands if one.hidden], self._scratch.cwd, main)
        files = {*named.runs, *named.make, *named.npm, *named.compared, *tests, *hidden}
        files |= {main / name for name in self._run.inputs}
        tracked = set(os.fsdecode(self._main.git("ls-files", "-z")).split("\0")) - set(self._run.inputs)
        for path in (path for path in files if path.is_relative_to(main) and not any(map(is_installed, path.parents))):
            wanted += [] if str(path.relative_to(main)) in tracked else [path]
        wanted = [path for path in wanted if not os.path.isfile(self._redirect.place(path))]
        return sorted({*wanted, *(main / name for name in tracked if name and (main / name / ".git").exists())})

    def _failed_before(self, command: Command, done: Finished) -> bool:
        old = None if done.timed_out else self._run.state.old_failures.get(command.text)
        now = old_failures.first_seen(done.stdout, ())
        return bool(old and old_failures.is_within(now, old) and (now.parts or now.whole == old.whole))
