"""The places that a text points at: the definitions of its names, and the lines of a traceback."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ralph.search.file_kinds import suffix_of
from ralph.search.source_code import KEYWORDS, Unit, head_of
from ralph.search.store import Store
from ralph.search.structure import Region

NAME = re.compile(r"(?<![\w$])(?!\d)[\w$]++(?:(?:\.|::|#|->)(?!\d)[\w$]++)*+")
_SORT = r"(?:function|method|class|filter|helper|property|decorator|macro|struct)\b"
_CALLED_BEFORE, _CALLED_AFTER = re.compile(rf"(?:`|\b{_SORT} )\Z"), re.compile(rf"[(`]| {_SORT}")
_FRAME = re.compile(
    r'File "([^"\n]{1,300})", line (\d{1,9})'
    r"|(?<![\w./\\@+-])([\w./\\@+-]{1,300}+)(?::|\(|:? line |, line )(\d{1,9})"
)
_MOST_PASSAGES = 3000
_MOST_FILES = 3
_MOST_PLACES = 20


@dataclass(frozen=True)
class Definition:
    region: Region
    unit: Unit

    @property
    def identity(self) -> tuple[str, str]:
        """The same for overloads."""
        return self.region.path, self.region.full_name(self.unit)


def names_in(text: str) -> list[str]:
    """What is written as a name from code: `Foo.bar`, `parse_x`, `retryCount`, `close()`, "the urlize filter"."""
    found = [
        name[0]
        for name in NAME.finditer(text)
        if re.search(r"[_.:#>]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}", name[0])
        or _CALLED_AFTER.match(text, name.end())
        or _CALLED_BEFORE.search(text, max(name.start() - 12, 0), name.start())
    ]
    return [name for name in dict.fromkeys(found) if not re.fullmatch(r"\w(?:\.\w)*", name)]


def definitions_of(
    store: Store, name: str, within: Collection[str] | None = None, *, most_files: int | None = None
) -> list[Definition]:
    """The best matches of `bar` or `Foo.bar`, where `Foo` may be a type, a module or only a variable.

    There are none if more than `most_files` files are equally likely. Of overloads, the longest comes first.
    """
    *owners, last = re.split(r"\.|::|#|->", name)
    owner = owners[-1].lower() if owners else ""
    places = _likely_places(store, last, within)
    homes = _likely_places(store, owners[-1], places) if owners and len(places) > 1 else {}
    promise = {path: (path not in homes, not _is_module(owner, path), store.roles[path]) for path in places}
    likeliest = min(promise.values(), default=None)
    paths = [path for path in places if promise[path] == likeliest]
    if most_files and len(paths) > most_files:
        return []
    found: dict[tuple[str, int], tuple[tuple[bool, bool], Definition]] = {}
    for path in paths[:_MOST_FILES]:
        for region in {(r := store.region(path, at)).offset: r for at in places[path][:_MOST_PLACES]}.values():
            for unit in region.units:
                if unit.name.endswith(last) and (parts := region.full_name(unit).split("."))[-1] == last:
                    rank = (owner not in map(str.lower, parts[:-1]), unit.kind == "value")
                    found[path, region.offset + unit.head] = rank, Definition(region, unit)
    best = min((rank for rank, _ in found.values()), default=None)
    chosen = [definition for rank, definition in found.values() if rank == best]
    order = list(dict.fromkeys(one.identity for one in chosen))
    return sorted(chosen, key=lambda one: (order.index(one.identity), one.unit.start - one.unit.end))


def _is_module(owner: str, path: str) -> bool:
    return bool(owner) and owner in re.split(r"[/.]", path.lower())[-3:-1]


def _likely_places(store: Store, name: str, within: Collection[str] | None) -> dict[str, list[int]]:
    """By file, the offsets of lines that seem to define a name."""
    code = [store.files[path] for path in (store.files if within is None else within) if store.kinds[path] == "code"]
    places: dict[str, list[int]] = {}
    if not code:
        return places
    query = "SELECT rowid FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ? LIMIT ?"
    bounds = min(ids[0] for ids in code), max(ids[-1] for ids in code), _MOST_PASSAGES
    # A name may be used too often to look at every use, so those after a keyword are looked at first.
    matches = (" OR ".join(f'"{keyword} {name}"' for keyword in KEYWORDS), f'"{name}"')
    word = re.compile(rf"{re.escape(name)}(?![\w$])")
    for number in dict.fromkeys(row[0] for match in matches for row in store.db.execute(query, (match, *bounds))):
        path, _, start, text = store.passage(number)
        if store.kinds[path] == "code" and (within is None or path in within):
            for line in filter(word.search, text.split("\n")):
                if (head := head_of(line, suffix_of(path))) and re.split(r"[.:]", head.name)[-1] == name:
                    places.setdefault(path, []).append(start)
    return places


def frames_in(store: Store, text: str) -> list[tuple[str, int]]:
    """The lines of the context that a traceback or a claim gives, the innermost first and those of tests last."""
    found = list(_FRAME.finditer(text))
    if any(frame[1] for frame in found) or re.search(r"^E  ", text, re.M):  # Python puts the innermost last
        found.reverse()
    by_base: dict[str, list[str]] = {}
    for name in store.files if found else ():
        by_base.setdefault(name.rpartition("/")[2], []).append(name)
    places = []
    for path, line in dict.fromkeys((frame[1] or frame[3], int(frame[2] or frame[4])) for frame in found):
        parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")] or [""]
        shared = {name: _shared_end(parts, name.split("/")) for name in by_base.get(parts[-1], ())}
        best = [name for name in shared if shared[name] == max(shared.values()) > 0]
        places += [(name, line) for name in best if len(best) <= 2 and 1 <= line <= store.line_counts[name]]
    return sorted(dict.fromkeys(places), key=lambda place: store.roles[place[0]])


def _shared_end(path: list[str], name: list[str]) -> int:
    """A command may have run in a copy. A file's name alone is not enough if both have folders, and those differ."""
    most = min(len(path), len(name))
    shared = next((n for n in range(most) if path[-1 - n] != name[-1 - n]), most)
    return shared if shared > 1 or shared == most else 0
