"""`tree.json`, which people may edit between rounds."""

import dataclasses
import json
import re
from typing import Any

import msgspec

from ralph.errors import RalphError
from ralph.loops.drill.tree import Node, Tree
from ralph.system.text import decode, encodable

TREE = "tree.json"

_FIELDS = {field.name: field.type for field in dataclasses.fields(Node) if field.name != "extra"}
_LATER = ("upheld_because", "diff", "tested_in", "attempts", "looks", "retracted", "missing")
"""A person may have used these names for fields of their own before ralph did."""
_ALWAYS = ("id", "parent", "claim", "state", "category")


def dump_tree(tree: Tree) -> str:
    nodes = []
    for node in tree.nodes:
        known = {key: getattr(node, key) for key in _FIELDS}
        written = {key: value for key, value in known.items() if key in _ALWAYS or value not in (None, ())}
        nodes.append({**written, **node.extra})
    return msgspec.json.format(msgspec.json.encode({"nodes": nodes, **tree.extra}), indent=2).decode() + "\n"


def load_tree(data: bytes | None) -> Tree:
    text = decode(data or b"", TREE).text
    try:
        whole = json.loads(encodable(json.dumps(json.loads(text), ensure_ascii=False)) if "\\u" in text else text)
    except json.JSONDecodeError as error:
        spare_comma = re.search(r",\s*[]}]$", text[max(error.pos - 200, 0) : error.pos + 1])
        why = "a comma follows the last item" if spare_comma else error.msg
        raise _broken(error.lineno, f"not valid JSON ({why})") from None
    except (ValueError, RecursionError):
        raise _broken(1, "not valid JSON") from None
    if not isinstance(whole, dict) or not isinstance(whole.get("nodes"), list) or not whole["nodes"]:
        raise _broken(1, 'expected {"nodes": [...]} with at least the root')
    nodes = []
    for index, raw in enumerate(whole.pop("nodes")):
        try:
            nodes.append(_node(raw))
        except msgspec.ValidationError as error:
            raise _broken(_line_of(text, index), f"the node that starts here is not valid ({error})") from None
    tree = Tree(tuple(nodes), whole)
    if fault := _fault(tree):
        raise _broken(_line_of(text, fault[0]), fault[1])
    return tree


def _node(raw: Any) -> Node:
    if isinstance(raw, dict):
        extra = {key: value for key, value in raw.items() if not _is_ours(key, value)}
        known = {
            key: value for key, value in raw.items() if key not in extra and (value is not None or key == "parent")
        }
        for key in ("state", "category", "basis"):
            if isinstance(known.get(key), str):
                known[key] = re.sub(r"[\s_]+", "-", known[key].strip().lower())
        raw = known | {"extra": extra}
    return msgspec.convert(raw, Node)


def _is_ours(key: str, value: Any) -> bool:
    if key in _LATER and value is not None:
        try:
            msgspec.convert(value, _FIELDS[key])
        except msgspec.ValidationError:
            return False
    return key in _FIELDS


def _fault(tree: Tree) -> tuple[int, str] | None:
    seen = set()
    for index, node in enumerate(tree.nodes):
        if node.id in seen:
            return index, f"the id {node.id!r} is used twice"
        seen.add(node.id)
        if not node.claim.strip():
            return index, f"node {node.id!r} has an empty claim"
        if node.parent is None and node is not tree.children(None)[0]:
            return index, f"node {node.id!r} is a second root, and only one node may have `parent: null`"
        if node.parent is not None and node.parent not in tree.by_id:
            return index, f"the parent {node.parent!r} of node {node.id!r} does not exist"
    circular = (index for index, node in enumerate(tree.nodes) if node.id not in tree.depths)
    return next(((index, f"the parents of node {tree.nodes[index].id!r} form a cycle") for index in circular), None)


def _line_of(text: str, index: int) -> int:
    """Where the node at `index` starts."""
    opening = re.search(r'"nodes"\s*:\s*\[\s*', text)
    position = opening.end() if opening else 0
    try:
        for _ in range(index):
            end = json.JSONDecoder().raw_decode(text, position)[1]
            position = len(text) - len(text[end:].lstrip(", \t\r\n"))
    except ValueError:
        return 1
    return text.count("\n", 0, position) + 1


def _broken(line: int, problem: str) -> RalphError:
    return RalphError(f"{TREE}, line {line}: {problem}. The edit is still in place: fix it, then run `ralph resume`.")
