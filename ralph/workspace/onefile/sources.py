"""`--source`: read-only facts for the writer and the judge."""

from collections.abc import Sequence
from pathlib import Path

from ralph.errors import UsageError
from ralph.search.files import list_context, short_name, skipped_text
from ralph.search.masking import Masker
from ralph.system.secrets import holds_only_keys, is_key_file
from ralph.system.text import MB, read_text

_LIMIT = 2 * MB


def list_sources(paths: Sequence[str], cwd: Path, draft: Path) -> tuple[list[str], list[str]]:
    """The files that the paths name or hold, and warnings about those that were left out or masked."""
    files: list[str] = []
    warnings: list[str] = []
    keys: list[str] = []
    for path in paths:
        try:
            listing = list_context([path], cwd)
        except UsageError as error:
            raise UsageError(str(error).replace("--context", "--source")) from None
        found = [file for file in listing.files.values() if file != draft.resolve()]
        if (cwd / path).is_dir():
            wanted = [file for file in found if file.name != "refinement_log.md"]
            found = list(filter(_is_text, wanted))
            listing.skipped["not text, or too large"] += len(wanted) - len(found)
        if not found and not listing.keys:
            raise UsageError(f"--source {path} holds no text besides the file to refine. Name a text file.")
        if skipped := +listing.skipped:
            warnings.append(f"Files left out of --source {path}: {skipped_text(skipped)}.")
        files += map(str, found)
        keys += listing.keys
    if keys and not files:
        raise UsageError(f"--source holds only keys, such as {keys[0]}. Those are never sent. Name a text file.")
    files, masker = list(dict.fromkeys(files)), Masker()
    _read(files, cwd, masker)
    if notice := masker.notice("--source", list(dict.fromkeys(keys))):
        warnings.append(notice)
    return files, warnings


def read_sources(files: Sequence[str], cwd: str) -> dict[str, str]:
    """Their texts as they are now, by name, with secrets masked."""
    return _read(files, Path(cwd), Masker())


def _read(files: Sequence[str], cwd: Path, masker: Masker) -> dict[str, str]:
    texts, size = {}, 0
    for path in map(Path, files):
        if holds_only_keys(path):
            continue
        text = read_text(path, _LIMIT)
        if (size := size + len(text)) > _LIMIT:
            raise UsageError(
                f"The sources add up to more than {_LIMIT / MB:g} MB, and each prompt contains them all. "
                "Name fewer files with --source."
            )
        name = short_name(path, cwd)
        texts[name] = "".join(masker.masked(name, [text], is_key_file=is_key_file(path)))
    return texts


def _is_text(path: Path) -> bool:
    try:
        read_text(path, _LIMIT)
    except UsageError:
        return False
    return True
