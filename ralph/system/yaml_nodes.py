"""YAML as nodes: values stay as typed, every node knows its line, and hostile files are refused early."""

from typing import Any

import yaml

from ralph.errors import UsageError

_DEEPEST = 20
_TOO_DEEP = f"nested more than {_DEEPEST} levels deep. Flatten it."
_MOST_NODES = 20_000
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def compose(text: str, source: str) -> yaml.Node | None:
    """The one document in `text`, or None when it is empty."""
    try:
        _check_size(text, source)
        documents = [node for node in yaml.compose_all(text, Loader=_Loader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f"{source}, line {mark.line + 1}" if mark else source
        if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, and can meet its own limit first
            raise UsageError(f"{where}: {_TOO_DEEP}") from None
        raise UsageError(
            f"{where}: not valid YAML ({error.problem}). Indent with spaces, and quote text that holds : # [ or {{."
        ) from None
    except (yaml.YAMLError, UnicodeError) as error:
        problem = str(error).splitlines()[0]
        raise UsageError(f"{source}: not valid YAML ({problem}). Remove that character.") from None
    if len(documents) > 1:
        raise UsageError(f"{source}, line {line(documents[1])}: a second YAML document starts here. Keep just one.")
    return documents[0] if documents else None


def line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def fields(node: yaml.MappingNode, source: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """A mapping's key and value nodes by key, with `<<` merged in. A key given twice is an error."""
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise UsageError(f"{source}, line {line(key)}: a key must be plain text. Put it in quotes.")
        parents = value.value if isinstance(value, yaml.SequenceNode) else [value]
        if key.value == "<<" and all(isinstance(parent, yaml.MappingNode) for parent in parents):
            for parent in reversed(parents):
                merged |= fields(parent, source)
        elif key.value in own:
            raise UsageError(f"{source}, line {line(key)}: `{key.value}` is given twice. Keep one of them.")
        else:
            own[key.value] = (key, value)
    return merged | own


def plain(node: yaml.Node, source: str) -> Any:
    """Dicts, lists, None, and every other scalar as the text that was typed."""
    if isinstance(node, yaml.MappingNode):
        return {key: plain(value, source) for key, (_, value) in fields(node, source).items()}
    if isinstance(node, yaml.SequenceNode):
        return [plain(item, source) for item in node.value]
    return None if node.tag.endswith(":null") else node.value


def _check_size(text: str, source: str) -> None:
    """Count nodes and depth as they will be once aliases are followed, without following any."""
    total = 0
    anchors: dict[str, tuple[int, int]] = {}
    stack: list[list[Any]] = []  # anchor, nodes before it, and deepest level within, for each open collection
    for event in yaml.parse(text, Loader=_Loader):
        where, depth = f"{source}, line {event.start_mark.line + 1 if event.start_mark else 1}", len(stack)
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor or "", None)
            stack.append([event.anchor, total, depth + 1])
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, depth = stack.pop()
            anchors[anchor or ""] = (total - before, depth - len(stack))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise UsageError(
                    f"{where}: *{event.anchor} refers to no earlier anchor. Quote text that starts with *."
                )
            size, height = anchors[event.anchor]
            total, depth = total + size, depth + height
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 200
            anchors[event.anchor or ""] = (size, 0)
            total += size
        if stack:
            stack[-1][2] = max(stack[-1][2], depth)
        if max(depth, len(stack)) > _DEEPEST:
            raise UsageError(f"{where}: {_TOO_DEEP}")
        if total > _MOST_NODES:
            raise UsageError(f"{where}: more than {_MOST_NODES:,} values once aliases are expanded. Use fewer.")
