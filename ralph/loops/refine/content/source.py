"""The key content of source code and data files."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Name, String

from ralph.loops.refine.content.items import Item
from ralph.loops.refine.content.variables import variables

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DECLARING = {
    *("fn", "fun", "func", "function", "sub", "procedure", "class", "struct", "enum", "union", "interface", "trait"),
    *("type", "object", "record", "module", "mod", "namespace", "const", "let", "var", "val", "mut", "table", "view"),
}
_NAME = re.compile(r"[\w.$-]*\w[?!]?")
_AT_THE_MARGIN = re.compile(r"^[\w.$*@].{0,300}", re.M)
_BLOCK_COMMENT = re.compile(r"^/\*(?:(?!\*/|^/\*).)*+\*/", re.M | re.S)
_TOP_KEY = re.compile(r"""^(?:\[\[?([^\[\]\n]{1,200})\]\]?[ \t]*$|["']?(\w[\w.-]{0,200})["']?[ \t]{0,40}[:=])""", re.M)


def of_python(text: str) -> list[Item] | None:
    """None if it does not parse. Only constants hold template variables: a function's strings are its own business."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_definitions(ast.parse(text).body, "", text.split("\n")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def of_code(text: str, lexer: Lexer) -> Iterator[Item]:
    """Each line at the margin is lexed by itself, since some lexers are quadratic on a whole file."""
    for line in dict.fromkeys(_AT_THE_MARGIN.findall(_BLOCK_COMMENT.sub("", text))):
        if name := _defined(line, lexer):
            yield Item("definition", name, signature=line.rstrip(" {"))


def of_data(text: str) -> Iterator[Item]:
    """The keys at the top of JSON, and those at the margin of YAML, TOML and the like."""
    try:
        top = json.loads(text, parse_int=str)
        keys = list(top) if isinstance(top, dict) else []
    except (ValueError, RecursionError):
        keys = ["".join(found) for found in _TOP_KEY.findall(text)]
    return (Item("definition", key.encode(errors="replace").decode()) for key in keys)


def _definitions(body: Iterable[ast.AST], prefix: str, lines: list[str]) -> Iterator[Item]:
    for node in body:
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield Item("definition", prefix + node.name, signature=lines[node.lineno - 1][:300].strip())
            if isinstance(node, ast.ClassDef):
                yield from _definitions(node.body, f"{prefix}{node.name}.", lines)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found = (part for target in targets for part in ast.walk(target) if isinstance(part, ast.Name))
            names = [prefix + name.id for name in found if isinstance(name.ctx, ast.Store)]
            yield from (Item("definition", name) for name in names)
            for string in _strings(node) if names else ():
                yield from variables(string.encode(errors="replace").decode(), names[0])
        elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler) and not _is_script_part(node):
            yield from _definitions(ast.iter_child_nodes(node), prefix, lines)


def _is_script_part(node: ast.AST) -> bool:
    left = node.test.left if isinstance(node, ast.If) and isinstance(node.test, ast.Compare) else None
    return isinstance(left, ast.Name) and left.id == "__name__"


def _strings(node: ast.AST) -> Iterator[str]:
    """The plain ones. The braces of an f-string are code."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not isinstance(node, ast.JoinedStr | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _strings(child)


def _defined(line: str, lexer: Lexer) -> str:
    """The name that follows a word such as `class`, that the lexer marks, or that is assigned to."""
    tokens = [(kind, word.strip()) for kind, word in lexer.get_tokens(line) if word.strip() and not _is(kind, Comment)]
    words = [word for _, word in tokens]
    if not words or words[0] in ("import", "from", "use", "using", "package", "impl"):
        return ""
    if words[:2] in (["func", "("], ["pub", "("]) and ")" in words:  # a receiver in Go, or a visibility in Rust
        del tokens[1 : words.index(")") + 1]
    is_c_function = lexer.name in ("C", "C++") and not line.endswith(";")
    previous = ""
    for (kind, word), (_, following) in pairwise([*tokens, (Comment, "")]):
        if word in ("=", "{", "("):
            break
        is_name = _NAME.fullmatch(word) and not _is(kind, Keyword, String) and not _is_declaring(word)
        is_marked = _is(kind, Name.Function, Name.Class, Name.Label) or _is_declaring(previous)
        if is_name and (is_marked or following in ("=", "<-") or (is_c_function and following == "(")):
            return word
        previous = word
    found = re.match(r"([\w.$-]+)(?: ?\(\) ?\{| ?=(?!=))", line)  # as in a shell
    return found[1] if found else ""


def _is_declaring(word: str) -> bool:
    return (word.lower() if word.isupper() else word) in _DECLARING


def _is(kind: Any, *families: Any) -> bool:
    return any(kind in family for family in families)
