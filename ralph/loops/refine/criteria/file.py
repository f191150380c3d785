"""From a criteria file to a `Checklist`, or to a message that names the file, the line and the cause."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath

import yaml
from msgspec.structs import replace

from ralph.errors import UsageError
from ralph.loops.refine.criteria.entries import MEASURES, read_item
from ralph.loops.refine.criteria.markdown_lists import read_list
from ralph.loops.refine.criteria.metric_fields import read_metric
from ralph.loops.refine.criteria.model import MOST_CRITERIA, Checklist, Criterion
from ralph.loops.refine.criteria.yaml_values import Fields, Source
from ralph.system.front_matter import front_matter
from ralph.system.text import encodable, one_line
from ralph.system.yaml_nodes import compose, line

_LISTS = ("criteria", "checklist", "checks", "items", "questions", "rubric", "dimensions", "assert")
_SETTINGS = ("goal", "metric", "protect")
_PROSE = (".md", ".markdown", ".txt", ".text", ".rst")
_FENCED = re.compile(r"(\s*+)```\w*(\n.*\n)```", re.S)
_CHECKBOX = re.compile(r"^[ \t]*[-*+] \[[ xX]\] ", re.M)
_STRUCTURED = re.compile(
    rf"""\A\s*(?:\{{|\[\s*["{{])|^(?:{"|".join((*_LISTS, "metric"))}):|^ *- (?:id|name|type|question): """, re.M
)


def parse_criteria(text: str, name: str) -> tuple[Checklist, list[str]]:
    """The checklist, and warnings about whatever in the file is not used."""
    if fenced := _FENCED.fullmatch(text.rstrip()):  # as pasted from a chat
        text = fenced[1] + fenced[2]
    if re.match(r"\s*(?:\{\s*\"|\[\s*[\"{])", text):
        text = _json_as_yaml(text)
    source = Source(name, text)
    root = _document(source, text)
    settings: Fields = {}
    if isinstance(root, yaml.MappingNode):
        holder = _gather(source, root, settings)
        criteria = _criteria(source, holder) if holder else []
    else:
        criteria = _criteria(source, root)
    if len(criteria) > MOST_CRITERIA:
        raise UsageError(f"{name} has {len(criteria):,} criteria, and the limit is {MOST_CRITERIA}. Use fewer.")
    checklist = Checklist(
        criteria=_with_ids(source, criteria),
        metric=read_metric(source, settings["metric"][1]) if "metric" in settings else None,
        protect=tuple(source.texts(settings["protect"][1], "`protect`")) if "protect" in settings else (),
    )
    if not checklist.scored and not checklist.metric:
        raise UsageError(f"{name} has no criterion that earns a point, and no metric. List some under `criteria:`.")
    checklist = replace(checklist, goal=len(checklist.scored))
    if "goal" in settings:
        key, value = settings["goal"]
        if checklist.metric and checklist.metric.goal is not None:
            raise source.error(key, "the metric has a `goal` already. Keep one of them.")
        checklist = checklist.with_goal(source.text(value, "`goal`"), f"{source.where(key)}: `goal`")
    return checklist, list(dict.fromkeys(source.warnings))


def _json_as_yaml(text: str) -> str:
    """YAML reads JSON, with line numbers, once tabs and escaped surrogate pairs are gone."""
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return text
    pairs = r"\\\\|(?:\\u[dD][89a-fA-F]\w\w)+"
    text = re.sub(pairs, lambda m: m[0] if m[0] == "\\\\" else encodable(json.loads(f'"{m[0]}"')), text)
    return text.replace("\t", " ")


def _document(source: Source, text: str) -> yaml.Node:
    suffix = PurePath(source.name).suffix.lower()
    if not text.strip():
        raise UsageError(f"{source.name} is empty. Write one criterion to a line, each starting with `- `.")
    structured = _STRUCTURED.search(text)
    if not structured and (suffix in _PROSE or _CHECKBOX.search(text)):
        return read_list(source, text)
    try:
        root = compose(text, source.name)
    except UsageError:
        # Front matter or a code block can look like YAML, and a file with no suffix can be either.
        if (suffix in _PROSE and (front_matter(text) or "```" in text)) or not (suffix or structured):
            return read_list(source, text)
        raise
    return root if isinstance(root, yaml.CollectionNode) else read_list(source, text)


def _gather(source: Source, root: yaml.MappingNode, settings: Fields) -> yaml.Node | None:
    """The node that holds the criteria. `settings` gets those that lie on the way to it."""
    paths = list(_find_lists(source, root, ()))
    if len(paths) > 1:
        places = " and ".join(f"`{path[-1][0].value}` on line {line(path[-1][0])}" for path in paths[:4])
        raise UsageError(f"{source.name} has several lists of criteria: {places}. Merge them into one.")
    path = paths[0] if paths else ()
    if not path and "metric" not in (top := source.fields(root)):
        if "evals" in top:
            raise source.error(
                top["evals"][0],
                "the statements in a skill's evals.json are about what the skill produces, not about its text. Give a "
                "`metric` whose command runs the evals and prints the pass rate, or list questions under `criteria:`.",
            )
        for word, (key, _) in top.items():
            if word not in (*_SETTINGS, *MEASURES):
                source.refuse_typo(key, (*_LISTS, *_SETTINGS))
        settings |= {word: top.pop(word) for word in _SETTINGS if word in top}
        if not all(word in MEASURES or _asks(value) for word, (_, value) in top.items()):
            raise source.error(root, "found no list of criteria here. Put it under `criteria:`.")
        return yaml.MappingNode(root.tag, list(top.values()), root.start_mark, root.end_mark)
    on_the_way = [key for key, _ in path]
    for holder in (root, *(value for _, value in path[:-1])):
        for mapping in holder.value if isinstance(holder, yaml.SequenceNode) else [holder]:
            for word, (key, value) in source.fields(mapping).items() if isinstance(mapping, yaml.MappingNode) else ():
                if word in settings:
                    raise source.error(key, f"`{word}` is given twice. Keep one of them.")
                if word in _SETTINGS:
                    settings[word] = (key, value)
                elif not any(key is step for step in on_the_way):
                    source.warn_unused(key, (*_LISTS, *_SETTINGS) if word not in _LISTS else ())
    return path[-1][1] if path else None


def _asks(node: yaml.Node) -> bool:
    return not isinstance(node, yaml.ScalarNode) or node.value.rstrip().endswith(("?", "？"))


_KeyPath = tuple[tuple[yaml.Node, yaml.Node], ...]


def _find_lists(source: Source, node: yaml.Node, path: _KeyPath) -> Iterator[_KeyPath]:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _find_lists(source, item, path)
    elif isinstance(node, yaml.MappingNode):
        for word, (key, value) in source.fields(node).items():
            here = (*path, (key, value))
            listed = word in _LISTS and (isinstance(value, yaml.CollectionNode) or "\n" in value.value.strip())
            if listed and value.value:
                # `rubric:` may itself be a wrapper around `criteria:`.
                wraps = isinstance(value, yaml.MappingNode) and list(_find_lists(source, value, here))
                yield from wraps or [here]
            elif word not in _SETTINGS:
                yield from _find_lists(source, value, here)


def _criteria(source: Source, node: yaml.Node) -> list[Criterion]:
    if isinstance(node, yaml.ScalarNode):
        node = read_list(source, node.value, line(node)).value[-1][1]
    if len(node.value) > MOST_CRITERIA:
        raise source.error(
            node, f"there are {len(node.value):,} criteria, and the limit is {MOST_CRITERIA}. Use fewer."
        )
    criteria = []
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            if item.value == "":
                source.warn(item, "this entry is empty, and is left out.")
            else:
                criteria += _group(source, item) or read_item(source, item)
        return criteria
    assert isinstance(node, yaml.MappingNode)
    for word, (key, value) in source.fields(node).items():
        if word in _SETTINGS and not (isinstance(value, yaml.ScalarNode) and _asks(value)):
            raise source.error(key, f"`{word}` is inside the list of criteria. Move it to the left margin.")
        if word in MEASURES and not (isinstance(value, yaml.ScalarNode) and _asks(value) and "regex" not in word):
            criteria += read_item(source, yaml.MappingNode(node.tag, [(key, value)], key.start_mark, value.end_mark))
            continue
        if isinstance(value, yaml.ScalarNode) and not _asks(value):
            source.refuse_typo(key, MEASURES)
        criteria += _group(source, value) or read_item(source, value, key.value)
    return criteria


def _group(source: Source, node: yaml.Node) -> list[Criterion]:
    """The criteria of an entry that only gathers others, such as `{name: Style, checks: [...]}`."""
    found = source.fields(node) if isinstance(node, yaml.MappingNode) else {}
    inner = [value for word, (_, value) in found.items() if word in _LISTS and isinstance(value, yaml.SequenceNode)]
    for word, (key, value) in found.items() if inner else ():
        if value not in inner and word not in ("name", "title", "id"):
            source.warn_unused(key, ())
    return [criterion for value in inner for criterion in _criteria(source, value)]


def _with_ids(source: Source, criteria: list[Criterion]) -> tuple[Criterion, ...]:
    """Those without an id get one from their wording, so that it stays the same when the list is reordered."""
    given = [one_line(criterion.id, 60) for criterion in criteria]
    if twice := next((name for name in given if name and given.count(name) > 1), None):
        raise UsageError(f"{source.name}: two criteria have the id `{twice}`. Give each its own.")
    taken, named, wordings = set(given), [], set()
    for criterion, name in zip(criteria, given, strict=True):
        if not name:
            words = re.findall(r"[^\W_]+", (criterion.question or criterion.wording)[:200].lower())
            stem = "-".join(word for word in words if word not in ("a", "an", "the", "it", "is", "are", "does"))
            stem = (stem if len(stem) <= 32 else stem[:33].rpartition("-")[0] or stem[:32]) or "criterion"
            name = next(n for n in (stem, *(f"{stem}-{i}" for i in range(2, len(criteria) + 2))) if n not in taken)
        if criterion.wording in wordings:
            source.warnings.append(
                f"{source.name}: this criterion is listed twice, and counts twice: {one_line(criterion.wording, 80)}"
            )
        taken.add(name)
        wordings.add(criterion.wording)
        named.append(replace(criterion, id=name))
    return tuple(named)
