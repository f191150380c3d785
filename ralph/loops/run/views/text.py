"""A coding run's result as text, and typed readers of what it stores."""

import shlex
from pathlib import Path

import msgspec

from ralph.errors import RalphError
from ralph.loops.run.prompt_values import listed
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import DIFF, Details, State, VerifyResult
from ralph.loops.run.tasks import backlog
from ralph.loops.run.tasks.backlog import Entry
from ralph.loops.run.verification import outcome_of
from ralph.loops.state_file import STATE, load_state
from ralph.store.folder import RunFolder, round_folder
from ralph.system.text import count, one_line
from ralph.views.text import shell_path

_MOST_TASKS = 30


def state_of(folder: RunFolder) -> State:
    return load_state(folder.read(STATE), State)


def details_of(folder: RunFolder, number: int) -> Details:
    record = folder.round(number)
    try:
        return msgspec.convert(record.details, Details) if record and record.details else Details()
    except msgspec.ValidationError as error:
        raise RalphError(f"Round {number} of {folder.path} is damaged ({error}). Restore it with git.") from None


def output_of(folder: RunFolder, number: int, check: VerifyResult) -> str:
    return (folder.read(f"{round_folder(number)}/{Path(check.name).name}.output.txt") or b"").decode(errors="replace")


def diff_of(folder: RunFolder, number: int) -> str:
    """What the round committed in the project."""
    return (folder.read(f"{round_folder(number)}/{DIFF}") or b"").decode(errors="replace")


def standing(entry: Entry) -> str:
    """`done`, `open`, `parked`, `optional` or `cancelled`."""
    if not entry.is_open:
        return entry.task.progress
    return "parked" if entry.parked else "optional" if entry.task.optional else "open"


def remark(entry: Entry) -> str:
    """Why a task cannot be worked on, if so."""
    return entry.parked or ("deleted from the file" if entry.missing and entry.is_open else "")


def result_text(folder: RunFolder) -> str:
    state = state_of(folder)
    parts = [_tasks(state), [verification_text(folder), *concerns(folder)], next_steps(folder)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def verification_text(folder: RunFolder) -> str:
    state = state_of(folder)
    if state.done and not state.verified:
        return "NOT verified: there was no verify command, so this is only the agent's word."
    if state.checked is None:
        return "Not verified: no verify command has run."
    checks = details_of(folder, state.checked).checks
    if state.verified:
        return f"Verified in round {state.checked}: {listed([check.command for check in checks])}"
    red = [f"{one_line(check.command, 80)} ({outcome_of(check)})" for check in checks if not check.ok]
    return f"Not verified. The last check, in round {state.checked}, {'failed: ' + listed(red) if red else 'passed.'}"


def concerns(folder: RunFolder, *, tests: bool = True) -> list[str]:
    """What needs a person's eye."""
    state, settings, lines = state_of(folder), folder.settings(RunSettings), []
    if tests and state.tests_changed and not settings.protect:
        lines.append(
            f"Test files changed or deleted (--protect prevents that): {one_line(', '.join(state.tests_changed))}"
        )
    swept = [str(event.round) for event in folder.events() if "over-broad-commit" in event.violations]
    if swept:
        lines.append(
            f"Your uncommitted files are in the agent's commits of round {', '.join(swept)}. Squash, do not push."
        )
    if folder.read(f"{round_folder(state.round + 1)}/work-1.call.json") and not folder.is_live():
        lines.append(
            f"The edit of round {state.round + 1} is in the work tree, unchecked. A resume finishes that round."
        )
    return lines


def next_steps(folder: RunFolder) -> list[str]:
    """The commands to review the branch and to merge it."""
    state, settings = state_of(folder), folder.settings(RunSettings)
    branch, origin = shlex.quote(state.branch), shlex.quote(settings.origin)
    lines = [f"Branch:    {state.branch}" + (f", in {shell_path(Path(state.worktree))}" if state.worktree else "")]
    if state.tip == state.base:
        back = f" To go back: git switch {origin}" if state.base and settings.origin not in ("", state.branch) else ""
        return [f"{lines[0]} (no commits).{'' if state.worktree else back}"]
    lines.append(f"Review:    git log -p {f'{state.base[:12]}..' if state.base else ''}{branch}")
    if settings.origin != state.branch:
        switch = f"git switch {origin if settings.origin else f'--detach {state.base[:12]}'} && "
        squash = f"{'' if state.worktree else switch}git merge --squash {branch} && git commit"
        lines.append(f"Merge:     {squash if state.base else f'git branch -m {branch} {origin}'}")
    if state.worktree:
        lines.append(f"Clean up:  git worktree remove {shell_path(Path(state.worktree))}")
    return lines


def _tasks(state: State) -> list[str]:
    if not state.tasks:
        return []
    tally = backlog.counts(state.tasks)
    lines = [f"Tasks: {', '.join(f'{number} {name}' for name, number in tally.items() if number) or 'none required'}"]
    shown = state.tasks if len(state.tasks) <= _MOST_TASKS else [e for e in state.tasks if e.is_open][:_MOST_TASKS]
    for entry in shown:
        why = remark(entry)
        lines.append(f"  {standing(entry):9} {one_line(entry.task.name, 100)}{f' ({one_line(why)})' if why else ''}")
    return lines + ([f"  and {count(len(state.tasks) - len(shown), 'other')}"] if len(shown) < len(state.tasks) else [])
