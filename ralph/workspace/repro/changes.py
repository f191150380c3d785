"""From an experiment's edits to whole files, and to a patch."""

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ralph.errors import UsageError
from ralph.system.globs import holds_runs, is_cache
from ralph.system.redaction import redact
from ralph.system.replacements import NoSinglePlaceError, Replacement, replaced
from ralph.system.secrets import MARK, is_key_file, mask
from ralph.system.text import clip, encodable, newlines, one_line, printable, read_bytes
from ralph.workspace.copies import is_installed, temporary_folder
from ralph.workspace.onefile.draft import Draft

_LONGEST_DIFF = 4000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Edit(msgspec.Struct, frozen=True):
    """`old` stands exactly once in the file at `path`, or is empty to make that file."""

    path: str
    old: str
    new: str


class RefusedError(Exception):
    """The experiment will not be run. The message is one sentence that says why."""


@dataclass(frozen=True)
class Change:
    path: Path
    name: str
    """Relative to the folder where ralph was started."""
    before: Draft | None
    after: Draft

    @property
    def texts(self) -> tuple[str, str]:
        return self.before.text if self.before else "", self.after.text


def changes_of(cwd: Path, edits: Sequence[Edit]) -> list[Change]:
    """Raises `RefusedError`. Nothing in the project is written."""
    by_file: dict[Path, list[Edit]] = {}
    for edit in edits:
        by_file.setdefault(_place(cwd, edit.path), []).append(edit)
    changes = [_change(path, str(path.relative_to(cwd)), found) for path, found in by_file.items()]
    for change in changes:
        if any(folder in by_file or folder.is_file() for folder in change.path.parents):
            raise RefusedError(f"{change.name} cannot be made, since a file stands where its folder would.")
    if not (changes := [change for change in changes if change.before != change.after]):
        raise RefusedError("The experiment changes nothing.")
    return changes


def patch_of(changes: Sequence[Change]) -> bytes:
    """It has no `diff --git` line, with which `git apply` would take its paths to start at the repository's top.

    A secret from the environment is masked in it, as in all that ralph stores.
    """
    parts = []
    for change in changes:
        old, new = (os.fsdecode(draft.data) if draft else "" for draft in (change.before, change.after))
        diffs = [_diff(change, old, new, context) for context in (3, 2, 1)]
        # As much context as brings in no secret.
        parts.append(min(diffs, key=lambda diff: mask(redact(diff))[0].count(MARK)))
    return os.fsencode(redact("".join(parts)))


def diff_of(changes: Sequence[Change]) -> str:
    """For reading. A secret is known by what stands around it, so the files are masked whole."""
    diffs = (_diff(change, mask(change.texts[0])[0], mask(change.texts[1])[0], 3) for change in changes)
    return clip(redact(printable("".join(diffs))), _LONGEST_DIFF)


def _place(cwd: Path, given: str) -> Path:
    shown = one_line(given, 200)
    if not given.strip() or shown != " ".join(given.split()) or any(len(part) > 200 for part in given.split("/")):
        raise RefusedError(f"`{shown}` is not the path of a file.")
    path = Path(os.path.realpath(cwd / given))
    if not path.is_relative_to(cwd):
        raise RefusedError(
            f"{shown} lies outside the folder where ralph was started, and only files in it can be changed: "
            "to try this change, start ralph in a folder that holds the file."
        )
    name = path.relative_to(cwd)
    folders = [cwd / folder for folder in name.parents[:-1]]
    if any(map(is_installed, folders)):
        raise RefusedError(f"{shown} is part of an installed dependency, not of the project.")
    if is_cache(str(name).lower()) or any(map(holds_runs, folders)):
        raise RefusedError(f"{shown} belongs to git, ralph or a cache, not to the project's own files.")
    if os.path.lexists(path) and not os.path.isfile(path):
        raise RefusedError(f"{shown} is not a file.")
    return path


def _change(path: Path, name: str, edits: Sequence[Edit]) -> Change:
    key_file = RefusedError(f"{name} holds keys or credentials, so no experiment may change it.")
    if is_key_file(path):
        raise key_file
    pairs = [(encodable(edit.old), encodable(edit.new)) for edit in edits]
    if any(MARK in text for pair in pairs for text in pair) and not (path.exists() and MARK in _read(path).text):
        raise RefusedError(f"The edit of {name} has the mark of a masked secret in it: leave that value out.")
    before = _read(path) if path.exists() else None
    text = before.text if before else ""
    if not text and not pairs[0][0]:
        text = newlines(pairs.pop(0)[1]) or ("" if before else "\n")  # a patch cannot make an empty file
    elif before is None:
        raise RefusedError(f"{name} does not exist: give a path relative to the folder where ralph was started.")
    elif not all(old for old, _ in pairs):
        raise RefusedError(f"An empty `old` makes a new file, but {name} exists: quote the text to replace.")
    try:
        text = replaced(text, [Replacement(old, new) for old, new in pairs])
        after = before.with_text(text).unmasked(before) if before else Draft(text)
    except NoSinglePlaceError as error:
        raise RefusedError(mask(f"The change does not apply, since `old` for {name} {error}")[0]) from None
    except (UnicodeEncodeError, UsageError):
        raise RefusedError(f"The new text cannot be saved in the encoding of {name}.") from None
    if "\0" in text:
        raise RefusedError(f"The new text of {name} has a NUL character, which no text file has.")
    if before is None and _would_be_key_file(path, after.data):
        raise key_file
    return Change(path, name, before, after)


def _read(path: Path) -> Draft:
    try:
        return Draft.of(read_bytes(path), path.name)
    except UsageError as error:
        raise RefusedError(f"The change does not apply: {str(error).rpartition('. ')[0]}.") from None


def _would_be_key_file(path: Path, data: bytes) -> bool:
    with temporary_folder() as folder:
        file = folder / path.parent.name / path.name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(data)
        return is_key_file(file)


def _diff(change: Change, old: str, new: str, context: int) -> str:
    names = _header(f"a/{change.name}") if change.before else "/dev/null", _header(f"b/{change.name}")
    lines = difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), *names, n=context)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _header(name: str) -> str:
    if re.search(r'["\\\t\n]', name):
        return msgspec.json.encode(name).decode()
    return f"{name}\t" if " " in name else name
