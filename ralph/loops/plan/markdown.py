"""A plan as a task file, in which the agent's text stays text, and the check that it reads back as it was meant."""

import re
from collections.abc import Collection, Iterator

from ralph.errors import UsageError
from ralph.loops.plan.draft import Draft, DraftTask
from ralph.system.text import newlines, one_line, printable
from ralph.tasks.file import TaskFile, parse_tasks

PLAN = "plan.md"
"""The state file that holds an accepted plan."""
_LONGEST_SECTION = 8000

# Escaping every mark would be safe too, but agents read the file as it is typed, and `\_\_init\_\_` misleads them.
_FENCED = re.compile(r"^(```[\w+-]*\n(?:(?![ >]*```).*\n)*```)$", re.M)
_STRUCTURE = re.compile(
    r"""
      ^(?:[^\w`]|[\d_])*? (?: \[ [^\]\w]* \w? [^\]\w]* \] | \# | ``` | ~~~ | <[!?/a-z] )  # box, heading, fence or HTML
    | ^(?:[^\w`]|[\d_])*+ (?: verify | depend[\w -]{1,8} | blocked.by ) [*_\ ]* :
    | ^[\s>]*[-=_*][-=_*\s]*$  # rule or underline
    | ^[^`]* (?: \[\s+\] | [☐□⬜◻🔲] | <!-- | <input )
    """,
    re.I | re.X,
)


def render(draft: Draft, new_files: Collection[str]) -> str:
    assumed = [_line(f"Assumed: {text}") for text in draft.assumptions if one_line(text)]
    validation = "\n".join(f"- {_code(command)}" for command in draft.commands)
    blocks = [f"# Plan: {one_line(draft.title)}", _line(draft.goal), *assumed]
    blocks += ["## Validation Commands", validation] if validation else []
    return "\n\n".join([*blocks, "## Tasks", *(_section(task, new_files) for task in draft.tasks)]) + "\n"


def read_back(data: bytes, reader: int) -> TaskFile:
    return parse_tasks(data, PLAN, reader)


def misreadings(draft: Draft, new_files: Collection[str], reader: int) -> Iterator[str]:
    """How `ralph run` would take the file for something else than the draft."""
    text, advice = render(draft, new_files), "Reword it as plain sentences."
    try:
        read = read_back(text.encode(), reader)
    except UsageError as error:
        yield f"The plan cannot be read as a task file: {error}"
        return
    for warning in read.warnings:
        number = re.search(r"line (\d+)", warning)
        line = one_line(text.split("\n")[int(number[1]) - 1], 200) if number else ""
        yield f"The line “{line}” would be misread. {advice}" if line else warning
    if list(read.validation) != draft.commands:
        yield f"The validation commands would be read as {list(read.validation)}. Name none in the prose."
    if len(read.tasks) != len(draft.tasks):
        yield f"The file would be read as {len(read.tasks)} tasks, not {len(draft.tasks)}. {advice}"
        return
    for task, place in zip(draft.tasks, read.placed, strict=True):
        found, needs = place.task, {read.tasks[number - 1].key for number in task.depends_on}
        if len(_section(task, new_files).encode()) > _LONGEST_SECTION:
            yield f"Task {task.number} is longer than {_LONGEST_SECTION:,} bytes. Split it, or say less."
        elif found.progress != "open" or found.optional or not found.name.endswith(one_line(task.title)):
            yield f"Task {task.number} would be read as done, optional or renamed. Reword its title, or the plan's."
        elif (set(found.needs), found.verify, len(place.marks)) != (needs, (task.verify.strip(),), len(task.criteria)):
            yield f"Task {task.number} would be read with other dependencies, commands or criteria. {advice}"


def _section(task: DraftTask, new_files: Collection[str]) -> str:
    files = (_code(one_line(path)) + (" (new)" if path in new_files else "") for path in task.paths)
    needs = ", ".join(f"Task {number}" for number in sorted(set(task.depends_on)))
    blocks = [
        f"### Task {task.number}: {one_line(task.title)}",
        _line(task.summary),
        _prose(task.description),
        f"Files: {', '.join(files)}",
        needs and f"Depends on: {needs}",
        "\n".join(f"- [ ] {_line(criterion)}" for criterion in task.criteria),
        f"Verify: {_code(task.verify.strip())}",
    ]
    return "\n\n".join(filter(None, blocks))


def _prose(text: str) -> str:
    """Whole code blocks stay. A paragraph with a line that could pass for a part of the plan becomes one."""
    blocks: list[str] = []
    for place, part in enumerate(_FENCED.split(printable(newlines(text)).strip())):
        blocks += [part] if place % 2 else [_paragraph(one.strip("\n")) for one in re.split(r"\n\s*\n", part)]
    return "\n\n".join(block for block in blocks if block.strip())


def _paragraph(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}\n{text}\n{fence}" if any(map(_STRUCTURE.search, text.split("\n"))) else text


def _line(text: str) -> str:
    line = one_line(text)
    return _code(line.replace("`", "'")) if _STRUCTURE.search(line) else line


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _ticks(text: str, least: int) -> str:
    """So many that nothing in the text can close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
