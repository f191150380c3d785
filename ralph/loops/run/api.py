"""`ralph.run`: the coding loop."""

import os
import posixpath
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar, cast, get_args

import msgspec
from msgspec.structs import replace

from ralph.agents.replies import flaw_of
from ralph.api.launch import Amendment, Job, Plan, Target, configure, plan, start
from ralph.api.options import Options, texts, whole
from ralph.engine.recording import round_message
from ralph.errors import RalphError, UsageError
from ralph.loops.run import announce, holdout
from ralph.loops.run.amend import with_commands
from ralph.loops.run.effects import prompt_text
from ralph.loops.run.existing_branch import require_its_tasks
from ralph.loops.run.loop import CodingLoop
from ralph.loops.run.records import Call
from ralph.loops.run.settings import ON_FAIL, PROMISE, OnFail, RunSettings
from ralph.loops.run.state import State
from ralph.loops.run.stored import settings_of
from ralph.protocol import Failure, Reply, Usage
from ralph.state_file import STATE, dump_state, load_state
from ralph.store.folder import RunFolder, round_folder
from ralph.store.home import Home
from ralph.store.journal import JournalReader
from ralph.store.records import Limits, Outcome
from ralph.system.globs import normalized
from ralph.system.text import encodable, one_line, read_text
from ralph.tasks.file import READER, read_task_file
from ralph.tasks.task import Task
from ralph.workspace.project.layout import Layout, is_copy_with_run

T = TypeVar("T")

_AGENT_CLIS = ("claude", "codex", "gemini", "opencode")
MOST_JOBS = 32
LIMITS = Limits(max_rounds=20, time_box=4 * 3600)
_WRAPPED_LINE = re.compile(r"^([^#\n].{39,}[\w,`])\n(?=[^\W\d]|`)", re.M)
"""A long line that ends in the middle of a sentence."""


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """The flags of `ralph run`."""

    verify: Sequence[str] = ()
    tasks: str | Path | None = None
    completion_promise: str | None = None
    until_verified: bool = False
    protect: Sequence[str] = ()
    on_fail: str | None = None
    branch: str | None = None
    worktree: bool = False
    freeze: Sequence[str] = ()
    holdout: Sequence[str] = ()
    review: bool | None = None
    setup: Sequence[str] = ()
    copy: Sequence[str] = ()
    task: str | None = None
    jobs: int | None = None


CONFIG = {
    **dict.fromkeys(("verify", "protect", "freeze", "holdout", "setup", "copy"), list[str]),
    "on_fail": str,
    "completion_promise": str,
    "review": bool,
}


def run(prompt: str | Path | None = None, options: RunOptions | None = None) -> Outcome:
    """Have an agent work in the current git work tree, prompted by the file `prompt`, until the work is verified."""
    return start(plan_one(prompt, options or RunOptions()))


def plan_one(prompt: str | Path | None, options: RunOptions) -> Plan:
    config = configure(options)
    jobs = whole(options.jobs, "--jobs", 1, most=MOST_JOBS)
    has_new_trees = options.worktree or jobs > 1
    _check_flags(options, has_new_trees=has_new_trees)
    given, options = options, config.fill(options, "run", but=() if has_new_trees else ("setup", "copy"))
    layout = Layout.find(Path.cwd())
    path = _prompt_path(prompt, config.home, is_needed=options.task is None and options.tasks is None)
    listed = None if options.tasks is None else read_task_file(_regular(Path(options.tasks)))
    tasks = listed.tasks if listed else []
    if options.on_fail not in (None, *get_args(OnFail)):
        raise UsageError(f"--on-fail must be keep or revert, not {options.on_fail!r}.")
    folder = Path.cwd().relative_to(layout.top).as_posix()
    hidden = texts(options.holdout, "--holdout")

    def globs(typed: Sequence[str], flag: str) -> list[str]:
        return [project_glob(glob, flag, layout.top, folder) for glob in texts(typed, flag)]

    settings = RunSettings(
        top=str(layout.top),
        folder=folder,
        prompt=str(path.resolve()),
        tasks=None if options.tasks is None else str(Path(options.tasks).resolve()),
        verify=texts(options.verify, "--verify"),
        promise=_promise(options.completion_promise),
        until_verified=options.until_verified,
        protect=globs(options.protect, "--protect"),
        on_fail=cast(OnFail, options.on_fail or ON_FAIL),
        branch=listed.branch if listed and options.branch is None else options.branch,
        worktree=options.worktree,
        origin=encodable(layout.branch()),
        guarded=True,
        freeze=globs(options.freeze, "--freeze"),
        holdout=list(map(holdout.name_of, _storable(hidden))),
        review=bool(options.review),
        setup=texts(options.setup, "--setup"),
        copy=globs(options.copy, "--copy"),
        task=(options.task or "").strip(),
        jobs=jobs,
        task_reader=READER,
    )
    text = prompt_text(settings)
    if not text.strip():
        raise UsageError(f"{path} is empty. Write in it what the agent should do.")
    _check(settings, tasks)
    layout.check_start(settings.branch, worktree=settings.worktree)
    require_its_tasks(settings, tasks, layout)
    if options.agent is None and "work" not in config.roles:
        raise _no_agent()
    job = Job(
        loop=CodingLoop(settings, config.home.path, _Unrecorded(config.home.runs), text, tasks, hidden),
        title=_title(settings, text),
        defaults=LIMITS,
        settings=msgspec.to_builtins(settings),
        notices=[
            *announce.about_the_setup(settings, tasks, layout),
            *announce.unused_validation(listed, settings),
            *_unused_judge(settings, given),
            *announce.exposed_checks(hidden, settings),
        ],
        outline=[
            *announce.outline(settings, tasks),
            *(f"warning: {text}" for text in (listed.warnings if listed else ())),
        ],
    )
    return plan(job, options, config)


def job_of(folder: RunFolder) -> Job:
    settings = settings_of(folder)
    top = settings.top
    loop = CodingLoop(settings, Home.of(folder).path, _Unrecorded(folder.path.parent, folder.path.name))
    commands = [*_verify_of(folder, settings), *settings.setup]
    return Job(
        loop=loop,
        title=folder.info.title,
        defaults=LIMITS,
        settings=msgspec.to_builtins(settings),
        target=Target(Path(top), commands, partial(is_copy_with_run, Path(top), folder.info.id)),
        amend=partial(_amend, folder, settings, loop),
    )


def _verify_of(folder: RunFolder, settings: RunSettings) -> list[str]:
    with suppress(RalphError):  # a state that is missing or broken is told of where it is needed
        return load_state(folder.read(STATE), State).corrected(settings).verify
    return settings.verify


def _amend(folder: RunFolder, settings: RunSettings, loop: CodingLoop, options: Options) -> Amendment:
    """Corrected commands, and a task that has been unticked since the run was done."""
    verify, hidden = (_storable(texts(getattr(options, name, ()), f"--{name}")) for name in ("verify", "holdout"))
    notices = [*_unused_judge(settings, options), *announce.exposed_checks(hidden, settings)]
    try:
        stored = loop.state(folder.info.id, folder.read(STATE))
    except RalphError:  # the run itself ends on a broken state, with the line and the next step
        return Amendment(notices=notices)
    holdout.put_away(hidden)
    state = with_commands(settings, stored, verify, list(map(holdout.name_of, hidden)))
    if (jobs := getattr(options, "jobs", None)) is not None:
        if settings.jobs == 1 and jobs != 1:
            raise UsageError(
                "This run was started without --jobs, so it cannot use it. Start a new run with --jobs on this branch."
            )
        state = replace(state, most_jobs=whole(jobs, "--jobs", 1, most=MOST_JOBS) if settings.jobs > 1 else 0)
    if state.done and loop.was_unticked(folder.info.id, state):
        state = replace(state, done="", verified=False)
    for name in () if state.done else state.corrected(settings).holdout:
        holdout.command_named(name)
    if state == stored:
        return Amendment(notices=notices)
    trailers = {"Verify": " ; ".join(verify), "Holdout": "replaced" if hidden else ""}
    return Amendment({STATE: dump_state(state)}, {key: text for key, text in trailers.items() if text}, notices)


@dataclass(frozen=True)
class _Unrecorded:
    """The journal of a round that is under way, or was when its ralph died."""

    runs: Path
    folder_name: str | None = None

    def effect(self, run: str, number: int, name: str, kind: type[T]) -> T | None:
        saved = self._journal(run, number).effect(name, kind)
        return saved.result if saved else None

    def prompt(self, run: str, number: int, slot: int = 1) -> str | None:
        data = self._journal(run, number).read(f"work-{slot}.prompt.md")
        return None if data is None else data.decode(errors="replace")

    def began(self, run: str) -> float:
        return datetime.fromisoformat(RunFolder(self.runs / (self.folder_name or run)).info.created).timestamp()

    def most_rounds(self, run: str) -> int:
        return RunFolder(self.runs / (self.folder_name or run)).current().limits.max_rounds

    def reply(self, run: str, number: int, slot: int = 1) -> Reply | Failure | None:
        saved = self._journal(run, number).call(f"work-{slot}")
        return saved and (flaw_of(saved[1]) or saved[1])

    def message(
        self, run: str, number: int, call: Call, verdict: str, score: str | None, summary: str, caveats: Sequence[str]
    ) -> str:
        saved = self._journal(run, call[0]).call(f"work-{call[1]}")
        agents, usage = ([saved[0].agent], saved[0].usage) if saved else ([], Usage())
        return round_message(run, number, verdict, score or None, summary, agents, usage, caveats=caveats)

    def _journal(self, run: str, number: int) -> JournalReader:
        return JournalReader(self.runs / (self.folder_name or run) / round_folder(number))


def _check_flags(options: RunOptions, *, has_new_trees: bool) -> None:
    if (options.setup or options.copy) and not has_new_trees:
        raise UsageError("--setup and --copy prepare a new worktree. Add --worktree or --jobs, or leave them out.")
    if options.task is not None:
        _storable(texts([options.task], "--task"))
        if options.tasks is not None:
            raise UsageError("Give --task or --tasks, not both. To add one task to a plan, write it into that file.")
        if os.path.isfile(options.task):
            raise UsageError(f"--task takes a text, and {options.task} is a file. Did you mean --tasks {options.task}?")
    if (options.jobs or 1) > 1 and options.tasks is None:
        raise UsageError("--jobs works on several tasks at once. Add --tasks FILE; `ralph plan` writes one.")


def _title(settings: RunSettings, prompt: str) -> str:
    path = Path(settings.prompt)
    if settings.tasks and not path.exists():
        path = Path(settings.tasks)
        prompt = "".join(re.findall(r"\A\s*# .*", read_text(path)))
    unwrapped = _WRAPPED_LINE.sub(r"\1 ", (settings.task or prompt).strip()[:2000])
    return unwrapped.partition("\n")[0].strip("# ")[:1000] or path.name


def _prompt_path(given: str | Path | None, home: Home, *, is_needed: bool) -> Path:
    if given is not None:
        if " " in str(given) and not os.path.lexists(given):
            raise UsageError(f"There is no file {one_line(str(given), 60)!r}. To give the prompt as text, use --task.")
        read_text(_regular(Path(given)))
        return Path(given)
    for path in (Path("PROMPT.md"), Path(".ralph/PROMPT.md"), home.path / "PROMPT.md"):
        if os.path.lexists(path):
            return _regular(path)
    if is_needed:
        raise UsageError(
            "There is no PROMPT.md or .ralph/PROMPT.md here. Create one that says what to do, or use --task TEXT."
        )
    return Path("PROMPT.md")


def _regular(path: Path) -> Path:
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):
        raise UsageError(f"{path} is not a regular file, and ralph reads it again each round. Save it as one.")
    return path


def _promise(given: str | None) -> str:
    promise = PROMISE if given is None else given.strip().removeprefix("<promise>").removesuffix("</promise>").strip()
    if not promise or not promise.isprintable():
        raise UsageError("--completion-promise must be one line of text, such as COMPLETE.")
    return promise


def project_glob(given: str, flag: str, top: Path, folder: str) -> str:
    """From the top of the work tree."""
    glob = posixpath.relpath(top / folder / normalized(given), top)
    if glob == ".." or glob.startswith("../"):
        raise UsageError(f"{flag} {given} is outside the project, {top}. Give a path inside it.")
    return "*" if glob == "." else glob


def _storable(given: list[str]) -> list[str]:
    for text in given:
        if encodable(text) != text or "\0" in text:
            raise UsageError(f"{one_line(text)!r} is not valid UTF-8, so it cannot be stored with the run. Rename it.")
    return given


def _check(settings: RunSettings, tasks: Sequence[Task]) -> None:
    names = [settings.top, settings.folder, settings.prompt, settings.tasks or "", settings.branch or ""]
    _storable([*names, *settings.verify, *settings.setup, *settings.freeze, *settings.copy])
    if settings.until_verified and not settings.has_commands(tasks):
        raise UsageError('--until-verified needs a verify command. Add one, such as --verify "make test".')


def _no_agent() -> UsageError:
    found = [name for name in _AGENT_CLIS if shutil.which(name)]
    choice = f"Found on PATH: {', '.join(found)}. Try --agent {found[0]}." if found else ""
    none = f"None of {', '.join(_AGENT_CLIS)} is on PATH. Install one, or use --agent 'cmd:COMMAND'."
    return UsageError(f"`ralph run` needs an agent that can edit files, and has no default one. {choice or none}")


def _unused_judge(settings: RunSettings, given: Options) -> list[str]:
    is_unused = given.judge is not None and not settings.review
    return ["--judge has no effect in a run that was started without --review."] if is_unused else []
