"""Starting a plan: the idea, and a place for the task file."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ralph.api.launch import Job, Plan, Target, configure, plan
from ralph.api.options import Options, paths
from ralph.errors import UsageError
from ralph.loops.plan.loop import Planner
from ralph.loops.plan.markdown import PLAN
from ralph.loops.plan.settings import OUTPUT, PlanSettings
from ralph.search.files import list_context
from ralph.store.folder import RunFolder
from ralph.store.records import Limits
from ralph.system.text import encodable, newlines, one_line, read_text
from ralph.tasks.file import READER

LIMITS = Limits(max_rounds=4, time_box=45 * 60, call_timeout=15 * 60)
CONFIG: dict[str, type] = {}
_LONGEST_IDEA = 60_000
_FILE_NAME = re.compile(r"\S*\.[a-z]\w{0,7}|[!-~]*/[!-~]*|(?:\.{0,2}|~)/.*\.(?:md|txt|rst)", re.I | re.A)


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Options):
    """The flags of `ralph plan`."""

    output: str | Path = OUTPUT


def plan_one(idea: str, options: PlanOptions) -> Plan:
    settings = PlanSettings(idea=_idea(idea), output=_output(options.output), reader=READER)
    config = configure(options)
    outline = [f"output: {settings.output}", f"project: {list_context(['.'], Path.cwd()).summary}"]
    job = _job(settings, Path.cwd(), lambda: _require_free_path(Path(settings.output), "or name another file with -o"))
    return plan(replace(job, outline=outline), config.fill(options, "plan"), config)


def job_of(folder: RunFolder) -> Job:
    stored = folder.settings(PlanSettings)
    settings = msgspec.structs.replace(stored, output=folder.move.follow(stored.output))
    path = folder.cwd / settings.output
    job = _job(settings, folder.cwd, lambda: None if folder.read(PLAN) else _require_free_path(path, "then resume"))
    return replace(job, target=Target(path, [], lambda _: False))


def _job(settings: PlanSettings, cwd: Path, before_calls: Callable[[], None]) -> Job:
    loop, stored = Planner(settings, cwd), msgspec.to_builtins(settings)
    title = settings.idea.lstrip("# ")
    return Job(loop=loop, title=title, defaults=LIMITS, settings=stored, vet=lambda _: before_calls())


def _idea(given: str) -> str:
    if given == "-" or os.path.lexists(given):
        text = read_text(Path("/dev/stdin" if given == "-" else given))
    elif _FILE_NAME.fullmatch(given):
        raise UsageError(f"{one_line(given, 200)} does not exist. Check the path, or give the idea as a sentence.")
    else:
        text = newlines(encodable(given))
    if not one_line(text):
        raise UsageError('The idea is empty. Give one, such as: ralph plan "export the report as CSV"')
    if len(text) > _LONGEST_IDEA:
        raise UsageError(f"The idea is longer than the limit of {_LONGEST_IDEA:,} characters. Plan it in parts.")
    return text.strip()


def _output(given: str | Path) -> str:
    [name] = paths(given, "--output")
    is_markdown = Path(name).suffix.lower() not in (".json", ".yaml", ".yml")
    if name == "-" or name.endswith("/") or not (is_markdown and name.isprintable()):
        raise UsageError(f"A plan is a Markdown file, and cannot be named {name!r}. Give -o a name such as {OUTPUT}.")
    return os.path.expanduser(name)


def _require_free_path(path: Path, otherwise: str) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists, and ralph overwrites nothing. Move it away, {otherwise}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK | os.X_OK)):
        raise UsageError(
            f"Cannot write {path}: its folder is missing or read-only. Create it or make it writable, {otherwise}."
        )
