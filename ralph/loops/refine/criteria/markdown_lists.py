"""Checklists in Markdown or plain text. They become the nodes that the same list in YAML would give."""

import re

import yaml

from ralph.errors import UsageError
from ralph.loops.refine.criteria.entries import MEASURES
from ralph.loops.refine.criteria.model import MOST_CRITERIA
from ralph.loops.refine.criteria.yaml_values import Source
from ralph.loops.refine.markdown import blocks
from ralph.system.front_matter import front_matter
from ralph.system.text import one_line, printable
from ralph.system.yaml_nodes import compose

_OTHER_BULLETS = re.compile(
    r"^([ \t]*)(?:[•◦▪‣·–—☐☑☒□✓✔✅][ \t\xa0]*|(?:\[[ xX]?\]|\(\d{1,3}\)|[a-z]\)|\d{1,3}[.):]|[-*+])[ \t\xa0]+"
    r"|(?:\d{1,3}[.)]|-)(?=[^\W\d]))",
    re.M,
)
_BOX = re.compile(r"^\[[ xX✓-]?\]\s*")
_SETTING = re.compile(rf"(?:{'|'.join(MEASURES)}): |\{{.*:.*\}}$")
_GOAL = re.compile(r"\W{0,4}goal\W{0,2}:\W{0,2}?\s*([0-9].*|all)", re.I)
_TEXT, _LIST, _MAP = (f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map"))


def read_list(source: Source, text: str, first_line: int = 0) -> yaml.MappingNode:
    """A mapping with `criteria`, and with `goal` if a line gives one."""
    if text.count("\n") > 10 * MOST_CRITERIA:
        raise UsageError(f"{source.name} is too long for a list of at most {MOST_CRITERIA} criteria. Use fewer.")
    text = printable(text.replace("\f", " ").replace("\v", " ").replace("\u2028", " "))
    matter = front_matter(text)
    settings = compose("\n" + matter[2], source.name) if matter else None
    if matter and not isinstance(settings, yaml.MappingNode):  # a list between two rules
        text, matter = "\n" + text, None
    pairs = list(settings.value) if isinstance(settings, yaml.MappingNode) else []
    start = matter.end() if matter else 0
    lines = (text[:start] + _OTHER_BULLETS.sub(r"\1- ", text[start:])).split("\n")
    indent = min((len(line) - len(line.lstrip()) for line in lines if line.lstrip().startswith("- ")), default=0)
    for number, line in enumerate(lines):
        if number > text.count("\n", 0, start) - (not matter) and (goal := _GOAL.fullmatch(line.strip())):
            pairs.append((_scalar("goal", first_line + number), _scalar(goal[1], first_line + number)))
            lines[number] = ""
        elif not line[:indent].strip():
            lines[number] = line[indent:]
    items, others = _split("\n".join(lines))
    if not items:  # one question to a line
        items = [(number, line) for number, line in others if not line.endswith(":")]
        others = []
        if not items or not all(line.endswith(("?", "？", ".", "。")) for _, line in items):
            raise UsageError(f"{source.name} holds no list of criteria. Write one to a line, each starting with `- `.")
    for number, line in others[:20]:
        source.warn(_scalar(line, first_line + number), f"not in the list, so not a criterion: {one_line(line, 60)}")
    nodes = [_item(source, wording, first_line + number) for number, wording in items]
    mark = nodes[0].start_mark
    pairs.append((_scalar("criteria", mark.line), yaml.SequenceNode(_LIST, nodes, mark, mark)))
    return yaml.MappingNode(_MAP, pairs, mark, mark)


def _split(text: str) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """The list items and the other lines, each with its line number. Headings and comments are neither."""
    items: list[tuple[int, str]] = []
    others: list[tuple[int, str]] = []
    tokens, depth = blocks(text), 0
    for index, token in enumerate(tokens):
        depth += {"list_item_open": 1, "list_item_close": -1}.get(token.type, 0)
        if not (token.map and token.content.strip()) or token.content.lstrip().startswith("<!--"):
            continue
        wording = " ".join(token.content.split())
        opens_item = any(t.type == "list_item_open" for t in tokens[max(index - 2, 0) : index])
        if depth and (opens_item or not items):
            heads_a_group = (
                index + 2 < len(tokens) and tokens[index + 2].type.endswith("list_open") and "?" not in wording
            )
            (others if heads_a_group else items).append((token.map[0], _BOX.sub("", wording)))
        elif depth:
            items[-1] = (items[-1][0], f"{items[-1][1]} {wording}")
        elif tokens[index - 1].type != "heading_open" or wording.endswith("?"):
            found = enumerate(token.content.split("\n"), token.map[0])
            others += [(number, line.strip()) for number, line in found if line.strip()]
    return [item for item in items if item[1]], others


def _item(source: Source, wording: str, line: int) -> yaml.Node:
    setting = compose("\n" * line + wording, source.name) if _SETTING.match(wording) else None
    if setting:  # its values are checked against the text that they were read from
        source.lines[line : line + 1] = [wording]
    return setting or _scalar(wording, line)


def _scalar(text: str, line: int) -> yaml.ScalarNode:
    mark = yaml.Mark("", 0, line, 0, None, 0)
    return yaml.ScalarNode(_TEXT, text, mark, mark, style='"')
