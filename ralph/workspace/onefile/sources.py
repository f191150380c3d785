"""`--source`: read-only facts for the writer and the judge."""

from collections.abc import Sequence
from pathlib import Path

from ralph.errors import UsageError
from ralph.search.files import list_context, skipped_text
from ralph.system.redaction import redact
from ralph.system.text import MB, encodable, read_text

_LIMIT = 2 * MB


def list_sources(paths: Sequence[str], cwd: Path, draft: Path) -> tuple[list[str], list[str]]:
    """The files that the paths name or hold, and warnings about those that were left out."""
    files: list[str] = []
    warnings: list[str] = []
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
        if not found:
            raise UsageError(f"--source {path} holds no text besides the file to refine. Name a text file.")
        if skipped := +listing.skipped:
            warnings.append(f"Files left out of --source {path}: {skipped_text(skipped)}.")
        files += map(str, found)
    return list(dict.fromkeys(files)), warnings


def read_sources(files: Sequence[str], cwd: str) -> dict[str, str]:
    """Their texts, by name."""
    texts, size = {}, 0
    for path in map(Path, files):
        text = read_text(path, _LIMIT)
        if (size := size + len(text)) > _LIMIT:
            raise UsageError(f"The sources add up to more than {_LIMIT / MB:g} MB, all for each prompt. Name fewer.")
        texts[encodable(str(path.relative_to(cwd) if path.is_relative_to(cwd) else path))] = redact(text)
    return texts


def _is_text(path: Path) -> bool:
    try:
        read_text(path, _LIMIT)
    except UsageError:
        return False
    return True
