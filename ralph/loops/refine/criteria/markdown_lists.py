"""Checklists in Markdown or plain text. They become the nodes that the same list in YAML would give."""

import re

import yaml

from ralph.errors import UsageError
from ralph.loops.refine.criteria.list_items import Item, criteria_among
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
_GOAL = re.compile(r"\W{0,4}goal\W{0,2}:\W{0,2}?\s*([0-9].*|all)", re.I)
_MOST_WARNINGS = 20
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
    matter_lines = text.count("\n", 0, start) + bool(matter)
    for number, line in enumerate(lines):
        if number >= matter_lines and (goal := _GOAL.fullmatch(line.strip())):
            pairs.append((_scalar("goal", first_line + number), _scalar(goal[1], first_line + number)))
            lines[number] = ""
        elif not line[:indent].strip():
            lines[number] = line[indent:]
    items, others = _split("\n".join(lines), first_line)
    if not items:  # one question to a line
        items, others = [other for other in others if not other.typed.endswith(":")], []
        if not all(item.wording.endswith(("?", "？", ".", "。")) for item in items if item.wording):
            items = []
    remarks = [(other, "not in the list, so not a criterion") for other in others[:_MOST_WARNINGS]]
    found = criteria_among(items, lambda item, remark: remarks.append((item, remark)))
    if not (nodes := [_node(source, item, guidance) for item, guidance in found]):
        raise UsageError(f"{source.name} holds no list of criteria. Write one to a line, each starting with `- `.")
    for item, remark in sorted(remarks[: 2 * _MOST_WARNINGS], key=lambda pair: pair[0].line):
        source.warn(_scalar("", item.line), f"{remark}: {one_line(item.text, 60)}")
    mark = nodes[0].start_mark
    pairs.append((_scalar("criteria", mark.line), yaml.SequenceNode(_LIST, nodes, mark, mark)))
    return yaml.MappingNode(_MAP, pairs, mark, mark)


def _split(text: str, first_line: int) -> tuple[list[Item], list[Item]]:
    """The items of the lists, and the other lines. Headings and comments are neither."""
    root, tokens = Item(0), blocks(text)
    path, others = [root], []
    for index, token in enumerate(tokens):
        if token.type == "list_item_close":
            path.pop()
        if not token.map or token.content.lstrip().startswith("<!--"):
            continue
        line = first_line + token.map[0]
        if token.type == "list_item_open":
            path[-1].children.append(item := Item(line))
            path.append(item)
        elif len(path) > 1 and token.content.strip():
            path[-1].typed = " ".join([path[-1].typed, *token.content.split()]).lstrip()
        elif token.content and (tokens[index - 1].type != "heading_open" or token.content.endswith("?")):
            found = enumerate(token.content.split("\n"), line)
            others += [Item(number, words.strip()) for number, words in found if words.strip()]
    return [item for item in root.children if item.text or item.children], others


def _node(source: Source, item: Item, guidance: list[str]) -> yaml.Node:
    if item.is_measure and (setting := compose("\n" * item.line + item.text, source.name)):
        source.lines[item.line : item.line + 1] = [item.text]  # its values are checked against their line
        return setting
    question = _scalar(item.wording, item.line)
    if not guidance:
        return question
    fields = {"question": question, "guidance": _scalar("; ".join(guidance), item.line)}
    pairs = [(_scalar(key, item.line), value) for key, value in fields.items()]
    return yaml.MappingNode(_MAP, pairs, question.start_mark, question.end_mark)


def _scalar(text: str, line: int) -> yaml.ScalarNode:
    mark = yaml.Mark("", 0, line, 0, None, 0)
    return yaml.ScalarNode(_TEXT, text, mark, mark, style='"')
