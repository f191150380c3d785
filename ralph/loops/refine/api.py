"""`ralph.refine`: one file, up to a score."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from ralph.agents.roles import RoleAgents
from ralph.api.launch import Amendment, Job, Plan, Target, configure, plan, start
from ralph.api.options import Options, limits_of, paths, texts, whole
from ralph.engine.base_context import FAN_OUT
from ralph.engine.budget import Budget
from ralph.engine.live_context import WORK_TIMEOUT
from ralph.engine.progress import Progress
from ralph.errors import UsageError
from ralph.loops.refine.criteria.file import parse_criteria
from ralph.loops.refine.criteria.model import Checklist
from ralph.loops.refine.loop import Preview, Refine
from ralph.loops.refine.markdown import find_scope
from ralph.loops.refine.round import source_files
from ralph.loops.refine.scoring.scores import amount
from ralph.loops.refine.settings import CANDIDATES, LOG, PLATEAU, RefineSettings
from ralph.loops.refine.state import State
from ralph.loops.refine.writing.withholding import held_out_sources, withheld
from ralph.protocol import Status
from ralph.search.context_files import checked_context
from ralph.search.files import short_name
from ralph.state_file import STATE, dump_state, load_state
from ralph.store.folder import RunFolder
from ralph.store.home import Home
from ralph.store.records import Limits, Outcome
from ralph.system.files import read_if_there, real_place
from ralph.system.globs import matching
from ralph.system.redaction import redact
from ralph.system.text import MB, encodable, read_text, some_of
from ralph.workspace.cluster.connection import check_address
from ralph.workspace.onefile.commits import check_repository
from ralph.workspace.onefile.scratch import names_file, places_in
from ralph.workspace.onefile.sources import list_sources, read_sources
from ralph.workspace.onefile.user_file import UserFile

LIMITS = Limits(max_rounds=8, time_box=10 * 60)
_JUDGING = ("grade", "compare")


@dataclass(frozen=True, kw_only=True)
class RefineOptions(Options):
    """The flags of `ralph refine`."""

    criteria: str | Path | None = None
    """The argument of `refine` takes its place."""
    goal: str | float | None = None
    section: str | None = None
    sources: Sequence[str | Path] = ()
    context: Sequence[str | Path] = ()
    plateau: int | None = None
    candidates: int | None = None
    no_new_facts: bool = False
    allow_shrink: bool = False
    allow_self_judge: bool = False
    commit: bool = False
    score_only: bool = False
    ray: str | None = None


OPTIONS = RefineOptions
CONFIG = {"plateau": int, "candidates": int}


def refine(file: str | Path, criteria: str | Path, options: RefineOptions | None = None) -> Outcome:
    """Change one file round by round, keeping only confirmed gains, until it meets the goal or a limit is reached."""
    options = replace(options or RefineOptions(), criteria=criteria)
    planned = plan_one(file, options)
    if not options.score_only:
        return start(planned)
    with scored(planned) as outcome:
        return msgspec.structs.replace(outcome, dir="")


@contextlib.contextmanager
def scored(planned: Plan, progress: Progress | None = None, shared_budget: Budget | None = None) -> Iterator[Outcome]:
    """Play round 0 alone, in a home that is gone on leaving."""
    with tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as folder:
        Path(folder, "prompts").symlink_to(planned.home.path / "prompts")
        info = msgspec.structs.replace(planned.info, limits=msgspec.structs.replace(planned.info.limits, max_rounds=0))
        outcome = start(replace(planned, home=Home(Path(folder)), info=info), progress, shared_budget)
        below = outcome.status == Status.LIMIT and RunFolder(Path(outcome.dir)).events()  # else cut off unscored
        yield msgspec.structs.replace(outcome, reason="the file does not meet the goal") if below else outcome


def plan_one(file: str | Path, options: RefineOptions) -> Plan:
    if not options.criteria:
        raise UsageError("Name the criteria with --criteria FILE. `ralph init` can write a starter checklist.")
    cwd, path, criteria = Path.cwd(), _absolute(file), _absolute(options.criteria)
    config = configure(options)
    options = config.fill(options, "refine")
    draft = UserFile(path).preview()
    if not draft.text.strip():
        raise UsageError(f"{file} is empty. refine improves a text that exists: write a first draft, then run it.")
    checklist, notices = parse_criteria(read_text(criteria, MB), encodable(str(options.criteria)))
    if options.goal is not None:
        checklist = checklist.with_goal(str(options.goal), "--goal")
    if options.section is not None:
        find_scope(draft.text, texts([options.section], "--section")[0], str(file))
    given = paths(options.sources or (), "--source")
    settings = RefineSettings(
        file=str(path),
        cwd=str(cwd),
        criteria_file=encodable(str(criteria)),
        checklist=checklist,
        section=options.section,
        source_folders=tuple(str(_absolute(name)) for name in given if _absolute(name).is_dir()),
        context=paths(options.context or (), "--context"),
        plateau=whole(options.plateau, "--plateau", PLATEAU, least=0),
        candidates=1 if options.score_only else whole(options.candidates, "--candidates", CANDIDATES, most=FAN_OUT),
        no_new_facts=options.no_new_facts,
        allow_shrink=options.allow_shrink,
        allow_self_judge=options.allow_self_judge,
        commit=options.commit and not options.score_only,
        score_only=options.score_only,
        ray=options.ray,
        harm_guards=True,
        informed=True,
        sequential=True,
        compares=not options.score_only and bool(checklist.judged),
    )
    sources, left_out = _sources(settings, given)
    settings = msgspec.structs.replace(settings, sources=tuple(sources))
    _refuse_unfit(settings)
    context = [checked_context(settings.context, cwd, partial(withheld, settings, ()))] if settings.context else []
    notices += left_out + _warnings(settings) + (check_repository(path) if settings.commit else [])
    preview = (draft, read_sources(settings.sources, settings.cwd))
    if "grade" in config.roles:
        config = replace(config, roles={"compare": config.roles["grade"], **config.roles})

    def planned(settings: RefineSettings) -> Plan:
        job = _job(settings, config.home, limits_of(options, LIMITS), preview)
        job = replace(job, notices=[*notices, *_fallback_warning(settings, options)], outline=[*job.outline, *context])
        return plan(job, options, config)

    # Measured criteria need no judge. A named agent CLI, command or Python object still compares ties, if it is allowed
    # to. A model does not, since it would first have to be downloaded or connected to.
    if not (settings.compares or settings.score_only) and (options.judge is not None or "compare" in config.roles):
        with contextlib.suppress(UsageError):
            with_judge = planned(msgspec.structs.replace(settings, compares=True))
            if with_judge.agents.roles["compare"].can_edit:
                return with_judge
    return planned(settings)


def batch_subjects(files: Sequence[str]) -> tuple[list[str], list[str]]:
    """A pattern such as *.md can match a file twice through a link, and matches the log of an earlier run."""
    seen: dict[str, str] = {}
    notices = []
    for path in files:
        real = os.path.realpath(path)
        if Path(path).name == LOG:
            notices.append(f"{path} is skipped: it is ralph's own log.")
        elif real in seen:
            notices.append(f"{path} is skipped: it is the same file as {seen[real]}.")
        else:
            seen[real] = path
    return list(seen.values()), notices


def job_of(folder: RunFolder) -> Job:
    stored, follow = folder.settings(RefineSettings), folder.move.follow
    moved = {name: tuple(map(follow, getattr(stored, name))) for name in ("sources", "source_folders", "context")}
    settings = msgspec.structs.replace(stored, file=follow(stored.file), cwd=follow(stored.cwd), **moved)
    reach = [*settings.checklist.commands, *settings.checklist.protect]
    target = Target(Path(settings.file), reach, partial(_has_copy, settings, folder))
    job = _job(settings, Home.of(folder), folder.current().limits, formerly=Path(stored.file))
    return replace(job, target=target, amend=lambda options: Amendment(_with_new_sources(settings, folder, options)))


def _sources(settings: RefineSettings, given: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files, and warnings."""
    cwd = Path(settings.cwd)
    files, warnings = list_sources(given, cwd, Path(settings.file)) if given else ([], [])
    if held := held_out_sources(settings, files):
        names = some_of([short_name(Path(file), cwd) for file in held])
        warnings.append(f"Left out of --source, as they may hold the metric's `validate` or `test` data: {names}.")
    return [file for file in files if file not in held], warnings


def _with_new_sources(settings: RefineSettings, folder: RunFolder, options: Options) -> dict[str, bytes]:
    """Those that a resume names, and, while questions are open, those that have been put into a folder of sources."""
    given = [str(_absolute(name)) for name in paths(getattr(options, "sources", None) or (), "--source")]
    if not (given or settings.source_folders):
        return {}
    state, cwd = load_state(folder.read(STATE), State), Path(settings.cwd)
    given += [name for name in settings.source_folders if state.asked.needs and Path(name).is_dir()]
    found = [short_name(Path(file), cwd) for file in _sources(settings, given)[0] if file not in settings.sources]
    added = tuple(dict.fromkeys((*state.added_sources, *found)))
    if added == state.added_sources:
        return {}
    state = msgspec.structs.replace(state, added_sources=added)
    read_sources(source_files(settings, state), settings.cwd)  # they must fit together
    return {STATE: dump_state(state)}


def _has_copy(settings: RefineSettings, folder: RunFolder, here: Path) -> bool:
    """Whether another file of that name lies here, with this run's log or, before there is one, with its text."""
    file = Path(settings.file)
    for other in {here / os.path.relpath(file, settings.cwd), here / file.name}:
        if other.is_file() and other.resolve() != file.resolve() and not other.is_relative_to(folder.path):
            logged = folder.info.id.encode() in (read_if_there(other.with_name(LOG)) or b"")
            if logged or (folder.outcome() is None and other.read_bytes() == folder.read(settings.copy)):
                return True
    return False


def _job(
    settings: RefineSettings, home: Home, limits: Limits, preview: Preview | None = None, formerly: Path | None = None
) -> Job:
    file = Path(settings.file)
    return Job(
        loop=Refine(settings, home.path, limits.call_timeout or WORK_TIMEOUT, preview, formerly),
        title=str(file.relative_to(settings.cwd) if file.is_relative_to(settings.cwd) else file),
        defaults=LIMITS,
        settings=msgspec.to_builtins(settings),
        own_judge=True,
        outline=_outline(settings),
        vet=partial(_refuse_self_judge, settings),
    )


def _absolute(given: str | Path) -> Path:
    if not str(given).strip() or "\0" in str(given):
        raise UsageError(f"{str(given)!r} is not a path. Name a file.")
    return real_place(Path(os.path.expanduser(given)))


def _refuse_unfit(settings: RefineSettings) -> None:
    path, cwd = Path(settings.file), Path(settings.cwd)
    if not all(
        encodable(name) == name
        for name in (settings.file, settings.cwd, settings.section or "", *settings.sources, *settings.source_folders)
    ):
        raise UsageError("A path or heading is not valid UTF-8, so a run cannot record it. Rename it.")
    if settings.ray is not None:
        check_address(settings.ray)
        if not settings.checklist.commands:
            raise UsageError("--ray runs scoring commands, and the criteria have none. Leave out --ray.")
    if leaky := next((redact(c) for c in settings.checklist.commands if redact(c) != c), None):
        raise UsageError(f"The command `{leaky}` holds a secret, which a run cannot store. Write it as $VARIABLE.")
    needs_place = not all(names_file(command) for command in settings.checklist.commands)
    if needs_place and (settings.ray or settings.candidates > 1) and not places_in(cwd, path):
        raise UsageError(
            f"With --candidates or --ray, commands run in a copy of {cwd}, and {path} is outside it. "
            "Start ralph in a folder that contains the file, or use {file} in each command."
        )
    if settings.score_only:
        return
    if path.resolve() == Path(settings.criteria_file).resolve():
        raise UsageError(f"{path.name} is both the file to refine and the criteria. Name two different files.")
    if path.name.lower() == LOG:
        raise UsageError(f"{LOG} is the log that ralph appends to, so it cannot be refined. Leave it out.")
    if not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
        raise UsageError(f"{path} or its folder is read-only. Make it writable, or use --score-only.")


def _refuse_self_judge(settings: RefineSettings, agents: RoleAgents) -> None:
    judges = [backend for role, backend in agents.roles.items() if role in _JUDGING]
    writers = {backend.model for role, backend in agents.roles.items() if role not in _JUDGING}
    if not settings.allow_self_judge and (judge := next((one for one in judges if one.model in writers), None)):
        raise UsageError(
            f"The writer and the judge are both {judge.model}, and a model favours its own work. "
            "Name another model with --judge, or accept that with --allow-self-judge."
        )


def _fallback_warning(settings: RefineSettings, options: RefineOptions) -> list[str]:
    if options.fallback and not settings.allow_self_judge and settings.has_judge:
        return ["During an outage, --fallback replaces both the writer and the judge, so it may judge its own work."]
    return []


def _warnings(settings: RefineSettings) -> list[str]:
    checklist, found = settings.checklist, []
    if checklist.metric and checklist.metric.resources and not settings.ray:
        found.append("The metric's `resources` are ignored without --ray.")
    if checklist.protect:
        unmatched = [pattern for pattern in checklist.protect if not matching(Path(settings.cwd), [pattern])]
        found += [f"`protect` lists {pattern}, which matches no file in {settings.cwd}." for pattern in unmatched]
    return found


def _outline(settings: RefineSettings) -> list[str]:
    checklist = settings.checklist
    lines = [f"goal: {goal_text(checklist) or 'none'}"]
    if metric := checklist.metric:
        what = f"what `{metric.pattern}` finds" if metric.pattern else metric.name or "the last number"
        lines.append(f"metric: {what} from `{metric.command}`, {metric.direction} is better")
        lines += [f"{split}: `{command}`, which the writer never sees" for split, command in metric.held_out.items()]
    for criterion in checklist.criteria:
        tags = ["judged" if criterion.judged else "measured"]
        if criterion.hidden or criterion in checklist.gates:
            tags.append("hidden" if criterion.hidden else "required")
        lines.append(f"  {criterion.id} ({', '.join(tags)}): {criterion.wording} {criterion.guidance}".rstrip())
    extras = {
        "section": settings.section,
        "sources": ", ".join(settings.sources),
        "protect": ", ".join(checklist.protect),
        "candidates": settings.candidates if settings.candidates > 1 else None,
        "ray": settings.ray,
    }
    return lines + [f"{name}: {value}" for name, value in extras.items() if value]


def goal_text(checklist: Checklist, unit: str = "") -> str | None:
    if not (metric := checklist.metric):
        return f"{checklist.goal}/{len(checklist.scored)}"
    return None if metric.goal is None else f"{amount(metric.goal, metric.goal_unit or unit)} or {metric.direction}"
