"""Tasks as Markdown checkboxes."""

import re

from markdown_it import MarkdownIt

from ralph.errors import UsageError
from ralph.loops.run.tasks.task import LONGEST_BODY, LONGEST_TITLE, LocatedTask, Progress, Task, check_count
from ralph.system.text import LINE, clip, one_line, printable

_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_BULLET = r"(?:[-*+•◦–—]|\d{1,9}[.)])"
_BOX = re.compile(
    rf"[\s>\ufeff\u200b]*+(?:(?:{_BULLET}|#{{1,6}})\s*+)*+\\?\[(\s*+[xX✓✔✅☑/>!?~-]?\ufe0f?\s*+)\\?\](?![(\[])"
)
_ITEM = re.compile(rf"[\s>]*+{_BULLET}\s")
_VERIFY = re.compile(rf"[\s>]*+({_BULLET}\s++)?[*_]{{0,2}}(verify)[*_]{{0,2}}\s?:(?:\*\*|__)?\s*+(.*)", re.I)
_LABEL = re.compile(r"(\*\*|__)[^*_]{1,60}\1:?|\w[^:]{0,60}:")
_OPTIONAL = re.compile(r"\b(optional|future|nice to haves?)\b")
# "Future work" is optional, but "Optional arguments" is a feature.
_FILLER = re.compile(
    r"\b(tasks?|work|items?|ideas?|features?|enhancements?|improvements?|extras?|goals?|plans?|steps?|considerations?"
    r"|stretch|later|backlog|low|priority|phase|and|or|the|for|\d+)\b"
)
_MARKS: dict[str, Progress] = {**dict.fromkeys("xX✓✔✅☑", "done"), "~": "cancelled", "-": "cancelled"}
_DEEPER_THAN_ANY_HEADING = 7


def read_checkboxes(text: str, source: str) -> list[LocatedTask]:
    lines = list(LINE.finditer(text))
    boxes = {n: box for n, line in enumerate(lines) if (box := _BOX.match(line[1]))}
    check_count(len(boxes), source)
    hidden, headings = _structure([_SPACES.sub(" ", printable(line[1])) for line in lines])
    boxes = {n: box for n, box in boxes.items() if n not in hidden}
    found: list[LocatedTask] = []
    optional_from: int | None = None
    for number, line in enumerate(lines):
        if box := boxes.get(number):
            below = []
            for later in range(number + 1, len(lines)):
                if later in boxes or later in headings or _ends_task(line[1], lines[later][1], lines[later - 1][1]):
                    break
                below.append((later, lines[later][1]))
            if title := one_line(line[1][box.end() :]):
                task = Task(
                    title=one_line(title, LONGEST_TITLE),
                    body=_body(title, [words for _, words in below]),
                    progress=_MARKS.get(box[1].strip()[:1], "open"),
                    mark=box[1],
                    optional=optional_from is not None,
                    verify=_commands([(n, words) for n, words in below if n not in hidden], source),
                )
                found.append(LocatedTask(task, line.start() + box.start(1), line.start() + box.end(1), "x", " "))
        elif number in headings:
            level = headings[number]
            if optional_from is None or level <= optional_from:
                optional_from = level if _is_optional(printable(line[1])) else None
    return found


def _structure(lines: list[str]) -> tuple[set[int], dict[int, int]]:
    """The lines in code fences and comments, and the level of each heading."""
    hidden: set[int] = set()
    headings = {n: _DEEPER_THAN_ANY_HEADING for n, line in enumerate(lines) if _is_label(line)}
    # People indent plain lists by four spaces, which Markdown would take for code.
    for token in MarkdownIt().disable(["code", "inline", "reference"]).parse("\n".join(lines)):
        if token.map and (token.type == "fence" or token.content.lstrip().startswith("<!--")):
            hidden.update(range(*token.map))
        elif token.map and token.type == "heading_open":
            headings[token.map[0]] = int(token.tag[1])
    return hidden, {number: level for number, level in headings.items() if number not in hidden}


def _is_label(line: str) -> bool:
    """A bold line, or one that ends in a colon, serves as a heading."""
    return bool(_LABEL.fullmatch(line.rstrip())) and not _VERIFY.match(line)


def _is_optional(heading: str) -> bool:
    parts = re.split(r"[():]", heading.lower())
    plain = (re.sub(r"[\W_]+", " ", part) for part in parts)
    return any(_OPTIONAL.search(part) and not _FILLER.sub("", _OPTIONAL.sub("", part)).strip() for part in plain)


def _ends_task(first: str, line: str, previous: str) -> bool:
    if not line.strip() or _indent(line) > _indent(first) or _VERIFY.match(line):
        return False
    return bool(_ITEM.match(line)) or not previous.strip()


def _indent(line: str) -> int:
    wide = line.expandtabs(4)
    return len(wide) - len(wide.lstrip().lstrip(">").lstrip())


def _body(title: str, lines: list[str]) -> str:
    whole = [title] if len(title) > LONGEST_TITLE else []
    return clip("\n".join([*whole, *(line.rstrip() for line in lines if line.strip())]), LONGEST_BODY)


def _commands(lines: list[tuple[int, str]], source: str) -> tuple[str, ...]:
    commands = []
    for number, line in lines:
        if not (found := _VERIFY.match(line)):
            continue
        command = found[3].replace("\u00a0", " ").strip()
        quoted = re.fullmatch(r"(`++)(.+)\1", command)
        if found[1] and found[2] != "verify" and not quoted:
            continue  # "- Verify: the page loads" is a step for the agent, in prose
        if not command:
            raise UsageError(f"{source}, line {number + 1}: `verify:` has no command. Put it on the same line.")
        commands.append(quoted[2].strip() if quoted else command)
    return tuple(commands)
