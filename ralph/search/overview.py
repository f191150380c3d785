"""What the context holds, at a glance."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from ralph.search.file_kinds import Role, suffix_of
from ralph.search.store import Store
from ralph.search.structure import first_part, size
from ralph.system.text import count, one_line, shared_ends

Material = Literal["code", "records", "prose"]
_MATERIALS: dict[str, Material] = {"code": "code", "json": "records", "table": "records", "log": "records"}
_JSON_LINES = ("jsonl", "ndjson")
_READABLE = 4000


def material(index: Store) -> Material:
    """A file weighs the root of its size, so that neither one huge log nor many tiny files decide alone."""
    weights: dict[Material, float] = {"prose": 0, "records": 0, "code": 0}
    for name, length in index.lengths.items():
        if index.roles[name] < Role.CHANGELOG and index.kinds[name] != "settings":
            weights[_MATERIALS.get(index.kinds[name], "prose")] += length**0.5
    weights["code"] *= 2  # a project's manual and test data are often larger than its source
    return max(weights, key=weights.__getitem__)


def largest_records(index: Store, most: int) -> tuple[str, ...]:
    """Logs and tables that are too long to read whole."""
    names = [name for name, kind in index.kinds.items() if kind in ("log", "table") or suffix_of(name) in _JSON_LINES]
    long = (name for name in names if index.lengths.get(name, 0) > _READABLE and index.roles[name] == Role.MAIN)
    return tuple(sorted(long, key=index.lengths.__getitem__, reverse=True)[:most])


def file_map(index: Store, budget: int) -> str:
    """The files with their sizes, in `budget` bytes."""
    return listing(index, list(index.files), budget)


def listing(index: Store, names: Sequence[str], budget: int) -> str:
    """A line for each folder. Folders are opened while they fit: source before tests and docs, and from the top."""
    if not names:
        return ""
    shown = {name.rpartition("/")[0] for name in names}
    names = [
        *names,
        *(name for name, length in index.lengths.items() if not length and name.rpartition("/")[0] in shown),
    ]
    first, last = min(names).split("/")[:-1], max(names).split("/")[:-1]
    top = "".join(f"{part}/" for part in first[: shared_ends(first, last)[0]])
    roles = index.roles
    lines: dict[str, str] = {}
    closed = {top: list(names)}
    while closed:
        folder = min(closed, key=lambda f: (min(roles[name] for name in closed[f]), "/." in f"/{f}", f.count("/")))
        inside, lines_before = closed.pop(folder), dict(lines)
        files, folders = _children(folder, inside)
        lines.pop(folder, None)
        lines |= {inner: _summary(index, inner, held) for inner, held in folders.items()}
        if files:
            lines[folder] = _files_line(index, folder, files, len(files))
        if _size(lines) <= budget:
            closed |= folders
            continue
        files.sort(key=lambda name: (roles[name], -index.lengths[name]))
        if files:
            lines[folder] = _files_line(index, folder, files, 0)
        spare = (budget - _size(lines)) // (2 if closed or folders else 1)
        if spare < 0:
            if folder == top:
                return _cut(lines, budget)
            lines = lines_before
            continue
        most, spare = 0, spare - len(" more .suffix-of-all")
        while most < len(files) and (spare := spare - size(_entry(index, files[most])) - 2) > 0:
            most += 1
        if files:
            lines[folder] = _files_line(index, folder, files, most)
        closed |= folders
    return "\n".join(lines[folder] for folder in sorted(lines))


def _children(folder: str, names: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    files, folders = [], dict[str, list[str]]()
    for name in names:
        if (slash := name.find("/", len(folder))) < 0:
            files.append(name)
        else:
            folders.setdefault(name[: slash + 1], []).append(name)
    return files, folders


def _size(lines: dict[str, str]) -> int:
    return size("\n".join(lines.values()))


def _cut(lines: dict[str, str], budget: int) -> str:
    kept = first_part("".join(f"{lines[folder]}\n" for folder in sorted(lines)), budget - 30)
    left = len(lines) - kept.count("\n")
    return first_part(f"{kept}and {count(left, 'more folder')}", budget)


def _summary(index: Store, folder: str, names: Sequence[str]) -> str:
    return f"{one_line(folder)} ({count(len(names), 'file')}, {size_text(sum(index.lengths[n] for n in names))})"


def _files_line(index: Store, folder: str, files: Sequence[str], most: int) -> str:
    entries = [_entry(index, name) for name in sorted(files[:most])]
    if rest := files[most:]:
        suffix, number = Counter(map(suffix_of, rest)).most_common(1)[0]
        sort = f" .{one_line(suffix, 12)}" if suffix and number == len(rest) else ""
        entries.append(count(len(rest), f"more{sort} file" if most else f"{sort} file".strip()))
    return f"{one_line(folder) or './'}: {', '.join(entries)}"


def _entry(index: Store, name: str) -> str:
    return f"{one_line(name.rpartition('/')[2])} {size_text(index.lengths[name])}"


def size_text(length: int) -> str:
    if length < 1000:
        return f"{length}B"
    return f"{length / 1e3:.0f}KB" if length < 999_500 else f"{length / 1e6:.1f}MB"
