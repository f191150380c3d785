"""A coding run's result as text."""

import fnmatch
import shlex
from collections.abc import Iterator
from pathlib import Path

from ralph.loops.run import backlog, holdout, left_out
from ralph.loops.run.backlog import Entry
from ralph.loops.run.endings import ALL_PARKED
from ralph.loops.run.flags import WORDING, Key, flagged
from ralph.loops.run.merge.outlook import Outlook, outlook_of
from ralph.loops.run.records import JOIN
from ralph.loops.run.settings import RunSettings
from ralph.loops.run.state import State
from ralph.loops.run.stored import details_of, state_of
from ralph.loops.run.verification import outcome_of
from ralph.store.folder import RunFolder, round_folder
from ralph.system.text import count, one_line, some_of
from ralph.views.flags import Flag, flag_lines
from ralph.views.summary import Summary
from ralph.views.text import command_for, passed_text, shell_path

_MOST_TASKS = 10


def standing(entry: Entry) -> str:
    """`done`, `open`, `parked`, `optional` or `cancelled`."""
    if not entry.is_open:
        return entry.task.progress
    return "parked" if entry.parked else "optional" if entry.task.optional else "open"


def remark(entry: Entry) -> str:
    """Why a task cannot be worked on, if so."""
    return entry.parked or ("deleted from the file" if entry.missing and entry.is_open else "")


def summary(folder: RunFolder) -> Summary:
    settings, state, outlook = folder.settings(RunSettings), state_of(folder), outlook_of(folder)
    facts = [_verification(folder, state), *record(settings, state)]
    parts = (_tasks(state), facts, flag_lines(flags(folder, settings, state, outlook)))
    reason = ALL_PARKED if (outcome := folder.outcome()) and outcome.reason.startswith(ALL_PARKED) else ""
    return Summary(details=["\n".join(lines) for lines in parts], steps=steps(folder, state, outlook), reason=reason)


def _verification(folder: RunFolder, state: State) -> str:
    if state.done and not state.verified:
        return "NOT verified: there was no verify command, so this is only the agent's word."
    if state.checked is None:
        return "Not verified: no verify command has run."
    checks = details_of(folder, state.checked).checks
    if state.verified:
        return f"Verified in round {state.checked}: {passed_text([check.command for check in checks])}"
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


def flags(folder: RunFolder, settings: RunSettings, state: State, outlook: Outlook) -> Iterator[Flag]:
    """What the user should review, in the summary and in the report."""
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
        yield Flag(
            "warn", "Tests were changed or deleted", f"Check that none was weakened.{advice}", state.tests_changed
        )
    if swept := [str(event.round) for event in folder.events() if "over-broad-commit" in event.violations]:
        title = f"Your uncommitted files are in the agent's commits of round {', '.join(swept)}"
        yield Flag("warn", title, "Do not push this branch. `ralph merge` leaves them out.")
    if not folder.is_live():
        yield from _unfinished(folder, state)
    if outlook.users_files:
        title = "The agent changed files in which you had uncommitted work"
        yield Flag("warn", title, "That work is in the branch too, and a merge brings it.", outlook.users_files)
    if outlook.moved:
        title = f"{outlook.into} has moved by {count(outlook.moved, 'commit')} that the run has not seen"
        yield Flag("plain", title, "`ralph merge` verifies the two together before it changes anything.")


def _unfinished(folder: RunFolder, state: State) -> Iterator[Flag]:
    """Work that is paid for, and is not on the branch."""
    number = state.round + 1
    journal = {path.name for path in (folder.path / round_folder(number)).glob("*.json")}
    in_jobs = any(name.startswith("job-") for name in journal)
    if f"{JOIN}.effect.json" in journal or ("work-1.call.json" in journal and not in_jobs):
        yield Flag(
            "warn",
            f"The edit of round {number} is in the working tree, not yet verified",
            "A resume finishes that round.",
        )
    elif replies := len(fnmatch.filter(journal, "work-*.call.json")):
        yield Flag(
            "warn", f"The work of {count(replies, 'job')} is saved, and not checked yet", "A resume verifies it."
        )
    if jobs := [job for job in state.jobs if job.commit]:
        saved = [f"{one_line(job.task.name, 100)}: git diff {job.base[:12]} {job.commit[:12]}" for job in jobs]
        yield Flag(
            "warn", "The work on unfinished tasks is saved outside the branch", "A resume continues from it.", saved
        )


def revert_lines(folder: RunFolder) -> list[str]:
    """What a revert that is about to be made means for the user's branches."""
    state, outlook = state_of(folder), outlook_of(folder)
    lines = [] if state.worktree else [f"You are on the run's branch, {one_line(state.branch)}."]
    if outlook.merged:
        merge = command_for("merge", folder.path)
        lines.append(f"{one_line(outlook.into)} still has that work. To take it out there too: {merge} --unfinished")
    return lines


def steps(folder: RunFolder, state: State, outlook: Outlook, program: str = "") -> dict[str, str]:
    """The branch, and the commands to review it and to merge it, by label."""
    branch, origin = shlex.quote(state.branch), folder.settings(RunSettings).origin
    where = f"{state.branch}, in {shell_path(Path(state.worktree))}" if state.worktree else state.branch
    if state.tip == state.base:
        can_go_back = state.base and origin not in ("", state.branch) and not state.worktree
        return {
            "Branch": f"{where} (no commits).{f' To go back: git switch {shlex.quote(origin)}' if can_go_back else ''}"
        }
    found = {"Branch": where, "Review": f"git log -p {f'{state.base[:12]}..' if state.base else ''}{branch}"}
    has_finished_work = state.done or not state.tasks or backlog.counts(state.tasks)["done"]
    if outlook.merged:
        found["Merged"] = f"into {outlook.into}"
    elif outlook.into != state.branch and has_finished_work:
        options = ("" if state.done else " --unfinished") + ("" if outlook.into else " --into BRANCH")
        found["Merge"] = command_for("merge", folder.path, program) + options
    if state.worktree:
        found["Clean up"] = f"git worktree remove {shell_path(Path(state.worktree))}"
    return found


def _tasks(state: State) -> list[str]:
    if not state.tasks:
        return []
    tally = backlog.counts(state.tasks)
    lines = [f"Tasks: {', '.join(f'{number} {name}' for name, number in tally.items() if number) or 'none required'}"]
    shown = state.tasks
    if len(shown) > _MOST_TASKS:
        shown = sorted((entry for entry in shown if entry.is_open), key=lambda entry: not entry.parked)[:_MOST_TASKS]
    for entry in shown:
        why = remark(entry)
        lines.append(f"  {standing(entry):9} {one_line(entry.task.name, 100)}{f' ({one_line(why)})' if why else ''}")
    return lines + ([f"  and {rest:,} more in the report"] if shown and (rest := len(state.tasks) - len(shown)) else [])
