"""The commands that a Markdown plan gives for checking all of the work. ralph offers them, and never runs them."""

import re
from collections.abc import Container, Iterator

from ralph.tasks.commands import code_span, command_in
from ralph.tasks.markdown import ITEM, Markdown

_HEADING = re.compile(
    r"[\W\d_]*+(?:(?:final )?(?:validation|verification)(?: commands?\b.*)?|(?:verify|test|check) commands?)[\W_]*",
    re.I,
)
_SPAN = re.compile(r"`([^`]++)`")
_FENCE = re.compile(r"\s*+(?:`{3,}+|~{3,}+)\s*+(\w*+)")
_SHELLS = ("", "sh", "bash", "zsh", "shell", "console")
_NEEDS_ONE_SHELL = re.compile(
    r"(?:cd|export|source|set|for|while|if|case|\.) (?!.*(?:&&|; *(?:done|fi)$))|\w+=\S*$|.*<<"
)


def validation_commands(page: Markdown, in_tasks: Container[int]) -> list[str]:
    found: list[str] = []
    level, language = 0, None
    block: list[str] = []
    for number, line in enumerate(page.lines):
        if not line or number in in_tasks:
            continue
        if here := page.level(number):
            level = level if 0 < level < here else here if _HEADING.fullmatch(page.title(number)) else 0
        elif not level:
            continue
        elif not page.is_hidden(number):
            found += _in_line(page.title(number), is_item=bool(ITEM.match(line)))
        elif fence := _FENCE.match(line):
            found += _in_block(block) if language in _SHELLS else []
            language, block = fence[1].lower() if language is None else None, []
        else:
            block.append(line.strip())
    return list(dict.fromkeys(found))


def _in_line(text: str, *, is_item: bool) -> Iterator[str]:
    if whole := code_span(text):
        yield whole
    elif is_item:
        yield from filter(None, map(command_in, _SPAN.findall(text)[:1] or [text]))


def _in_block(lines: list[str]) -> list[str]:
    """A command for each line, or one for all where a line changes the shell for the next."""
    prompted = any(line.startswith("$ ") for line in lines)
    joined = re.sub(r"\s*\\\n", " ", "\n".join(lines)).split("\n")
    kept = [line.removeprefix("$ ") for line in joined if line[:1] not in "#" and (line[:2] == "$ " or not prompted)]
    if any(map(_NEEDS_ONE_SHELL.match, kept)):
        return ["\n".join(["set -e", *kept])]
    return kept
