"""A coding run's result as text, and typed readers of what it stores."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ralph.errors import RalphError
from ralph.loops.run import backlog, holdout, left_out
from ralph.loops.run.backlog import Entry
from ralph.loops.run.flags import WORDING, Key, flagged
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import Details, State
from ralph.loops.run.verification import outcome_of
from ralph.state_file import STATE, load_state
from ralph.store.folder import RunFolder, round_folder
from ralph.system.text import count, one_line, some_of
from ralph.views.flags import Flag, flag_lines
from ralph.views.text import shell_path

_MOST_TASKS = 30


def state_of(folder: RunFolder) -> State:
    state = load_state(folder.read(STATE), State)
    return msgspec.structs.replace(state, worktree=folder.move.follow(state.worktree))


def details_of(folder: RunFolder, number: int) -> Details:
    record = folder.round(number)
    try:
        return msgspec.convert(record.details, Details) if record and record.details else Details()
    except msgspec.ValidationError as error:
        raise RalphError(f"Round {number} of {folder.path} is damaged ({error}). Restore it with git.") from None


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
    warnings = flag_lines(flags(folder, folder.settings(RunSettings), state))
    facts = [_verification(folder, state), *record(folder.settings(RunSettings), state), *warnings]
    parts = [_tasks(state), facts, next_steps(folder)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _verification(folder: RunFolder, state: State) -> str:
    if state.done and not state.verified:
        return "NOT verified: there was no verify command, so this is only the agent's word."
    if state.checked is None:
        return "Not verified: no verify command has run."
    checks = details_of(folder, state.checked).checks
    if state.verified:
        return f"Verified in round {state.checked}: {some_of([check.command for check in checks])}"
    red = [f"{one_line(check.command, 80)} ({outcome_of(check)})" for check in checks if not check.ok]
    return f"Not verified. The last check, in round {state.checked}, {'failed: ' + some_of(red) if red else 'passed.'}"


def record(settings: RunSettings, state: State) -> Iterator[str]:
    """What else `done` rests on."""
    if settings.review:
        yield "The whole branch was reviewed." if state.reviewed else "The whole branch has not been reviewed."
    before = settings.verify, settings.holdout
    for one in state.corrections:
        if one.verify != before[0]:
            was = f" in place of {some_of(before[0])}" if before[0] else ""
            yield f"After round {one.after} you gave the verify commands {some_of(one.verify)}{was}."
        if one.holdout != before[1]:
            yield f"After round {one.after} you gave other hidden checks."
        before = one.verify, one.holdout


def flags(folder: RunFolder, settings: RunSettings, state: State) -> Iterator[Flag]:
    """What needs a person's eye, in the summary and in the report."""
    for key, items in flagged(state).items():
        if wording := WORDING.get(Key(key)):
            output = f"ls {shell_path(holdout.output_folder(folder.info.id))}" if key == Key.HOLDOUT_FAILED else ""
            yield Flag("warn", *wording, items, output)
    for kind, paths in left_out.by_kind(state.left_out).items():
        yield Flag("warn", *left_out.WORDING[kind], paths)
    if state.changed_by_others:
        title = "Commits that are not the agent's changed files under --protect or --freeze"
        yield Flag("warn", title, "They are kept, and the checks ran with them.", state.changed_by_others)
    if state.tests_changed:
        advice = "" if settings.protect or settings.freeze else " --freeze prevents such changes."
        yield Flag("warn", "Tests were changed or deleted", f"See that none was weakened.{advice}", state.tests_changed)
    if swept := [str(event.round) for event in folder.events() if "over-broad-commit" in event.violations]:
        title = f"Your uncommitted files are in the agent's commits of round {', '.join(swept)}"
        yield Flag("warn", title, "Squash, do not push.")
    if folder.read(f"{round_folder(state.round + 1)}/work-1.call.json") and not folder.is_live():
        title = f"The edit of round {state.round + 1} is in the work tree, unchecked"
        yield Flag("warn", title, "A resume finishes that round.")


def steps(settings: RunSettings, state: State) -> dict[str, str]:
    """The branch, and the commands to review it and to merge it, by label."""
    branch, origin = shlex.quote(state.branch), shlex.quote(settings.origin)
    where = f"{state.branch}, in {shell_path(Path(state.worktree))}" if state.worktree else state.branch
    if state.tip == state.base:
        back = f" To go back: git switch {origin}" if state.base and settings.origin not in ("", state.branch) else ""
        return {"Branch": f"{where} (no commits).{'' if state.worktree else back}"}
    found = {"Branch": where, "Review": f"git log -p {f'{state.base[:12]}..' if state.base else ''}{branch}"}
    if settings.origin != state.branch:
        switch = f"git switch {origin if settings.origin else f'--detach {state.base[:12]}'} && "
        squash = f"{'' if state.worktree else switch}git merge --squash {branch} && git commit"
        found["Merge"] = squash if state.base else f"git branch -m {branch} {origin}"
    if state.worktree:
        found["Clean up"] = f"git worktree remove {shell_path(Path(state.worktree))}"
    return found


def next_steps(folder: RunFolder) -> list[str]:
    return [f"{label + ':':11}{text}" for label, text in steps(folder.settings(RunSettings), state_of(folder)).items()]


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
