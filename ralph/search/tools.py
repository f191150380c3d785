"""Does one look. It reads only the index, so it reaches only what `--context` allows, with secrets masked."""

import difflib
import fnmatch
import os
import re

from ralph.looks import Look, Seen
from ralph.search.history import history
from ralph.search.hits import search
from ralph.search.index import ContextIndex
from ralph.search.names import definitions_of
from ralph.search.outline import outline
from ralph.search.overview import listing
from ralph.search.passages import tidy
from ralph.search.patterns import patterns
from ralph.search.reading import bare_name, read
from ralph.search.store import explained
from ralph.search.structure import first_part, size
from ralph.system.text import count, encodable, one_line, some_of

_TOOLS = ("list", "search", "read", "patterns", "history")
_LONGEST_PATH = 4096
_REASONS = {"secret": "it holds keys", "linked": "it is a link", "binary": "it is not text"}


class _BadLook(Exception):
    """Its message says what to do instead."""


def show(index: ContextIndex, look: Look, budget: int) -> Seen:
    """The passages with their paths, and the note, take at most `budget` bytes. A bad look gets only a note."""
    try:
        with explained():
            seen = _show(index, look, budget)
    except _BadLook as error:
        seen = Seen(look, note=str(error))
    passages = []
    for passage in seen.passages:
        if (price := size(passage.path + passage.text)) <= budget:
            passages.append(passage)
            budget -= price
    return Seen(look, tuple(passages), first_part(encodable(seen.note), budget))


def _show(index: ContextIndex, look: Look, budget: int) -> Seen:
    tool, path, query = look.tool.strip().lower(), (look.path or "").strip(), tidy(look.query or "").strip()
    if tool not in _TOOLS:
        raise _BadLook(f"There is no tool `{one_line(tool, 40)}`. Use one of: {', '.join(_TOOLS)}.")
    if "\0" in path or len(path) > _LONGEST_PATH:
        raise _BadLook("That is not a file's name. `list` shows the files.")
    if tool == "history":
        return history(index, look, budget)
    if tool == "search" and not query:
        raise _BadLook("`search` needs a `query`: a name, a phrase, or `a|b` for either.")
    names, is_file = _resolve(index, look.path if look.path in index.files else path)
    if tool == "search":
        return search(index, names, look, budget)
    if tool == "list" and not (is_file and len(names) == 1):
        return Seen(look, note=_folder(index, names, budget))
    if tool == "read" and len(names) > 1 and (name := bare_name(query)):
        names = [one.region.path for one in definitions_of(index, name, set(names))][:1] or names
    if len(names) > 1:
        if tool == "patterns":
            names = sorted(names, key=lambda n: (index.kinds[n] not in ("log", "table", "json"), -index.lengths[n]))
        raise _BadLook(f"`{tool}` needs the `path` of one file, such as: {some_of(names, 8)}.")
    if tool == "list":
        return Seen(look, note=outline(index, names[0], budget))
    if tool == "patterns":
        return patterns(index, names[0], look, budget)
    in_path = None if path in index.files else re.search(r":(\d{1,9})(?:-\d+)?$", path)
    return read(index, names[0], look, int(in_path[1]) if in_path and look.line is None else look.line, budget)


def _folder(index: ContextIndex, names: list[str], budget: int) -> str:
    title = f"{count(len(names), 'file')}. `list` a folder for its files, or a file for its outline.\n"
    return title + listing(index, names, budget - size(title))


def _resolve(index: ContextIndex, path: str) -> tuple[list[str], bool]:
    """The files that a path means, and whether it is a file's name rather than a folder's or a glob."""
    if path in index.files:
        return [path], True
    plain = os.path.normpath(path.replace("\\", "/"))
    whole = os.path.normpath(index.cwd / plain)
    if not index.files:
        raise _BadLook("The context holds no text.")
    if plain == "." or whole == str(index.cwd):
        return list(index.files), False
    if inside := [name for name in index.files if name.startswith(f"{plain}/")]:
        return inside, False
    # A file that was left out must not be mistaken for a namesake in another folder.
    for name, reason in index.left_out.items():
        if f"{whole}/".startswith(f"{os.path.normpath(index.cwd / name)}/"):
            raise _BadLook(f"{one_line(name, 200)} cannot be shown: {_REASONS.get(reason, f'it is {reason}')}.")
    if plain in index.paths and plain not in index.files:
        raise _BadLook(f"{one_line(plain, 200)} is empty.")
    if named := index.named(plain):
        return named, True
    if not index.cwd.is_relative_to(whole):
        inside = [
            name
            for name in index.files
            if f"/{plain}/" in f"/{name}"
            or f"{index.paths[name]}".startswith(f"{whole}/")
            or ("*" in plain and fnmatch.fnmatchcase(f"/{name}", f"*/{plain.replace('**/', '*')}"))
        ]
    if not inside:
        raise _BadLook(f"`{one_line(path, 120)}` is not among the files that you may see. {_near(index, plain)}")
    return inside, False


def _near(index: ContextIndex, path: str) -> str:
    by_base: dict[str, list[str]] = {}
    for name in index.files:
        by_base.setdefault(name.rpartition("/")[2].lower(), []).append(name)
    close = difflib.get_close_matches(path.rpartition("/")[2].lower()[:100], by_base, n=3, cutoff=0.7)
    near = [name for base in close for name in by_base[base]]
    return f"Near names: {some_of(near)}." if near else "`list` shows them."
