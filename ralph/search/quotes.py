"""Whether a quote stands in the file that it names, or in a text that ralph made and showed."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from ralph.looks import Located, Passage
from ralph.search.index import ContextIndex
from ralph.search.matching import Quote
from ralph.search.passages import GENERATED_PATHS, Span, joined, tidy
from ralph.search.surroundings import around

_COMMIT_ID = re.compile(r"(?:commit[: ] ?)?([0-9a-f]{4,64})(?:[: ].*)?", re.IGNORECASE)
_FILE_DIFF = re.compile(r"^diff --git .*|^--- .*\n\+\+\+ .*", re.MULTILINE)
_PIECE = 500_000
_MARGIN = 20_000
"""Characters on both sides of a quote that tell whether it cuts a word, and what it is part of."""


def locate(index: ContextIndex | None, path: str, quote: str, shown: Sequence[Passage]) -> Located | None:
    """A file is the judge of its own text. What was shown of it only says which of several places is meant."""
    wanted = Quote(tidy(quote))
    made = joined(p for p in shown if p.path.startswith(GENERATED_PATHS) and not (index and p.path in index.files))
    exact = (_in_made(p, wanted, (0, len(p.text))) for p in made if p.path == path)
    names = (index.named(path) or index.named(path.removeprefix("patterns:"))) if index else []
    names.sort(key=lambda name: all(p.path != name for p in shown))
    real = (_in_file(index, name, wanted, len(quote), shown) for name in names if index)
    loose = (_in_made(p, wanted, part) for p in made for part in _parts_meant(p, path, names))
    return next(filter(None, chain(exact, real, loose)), None)


def _located(piece: Passage, span: Span) -> Located:
    line = piece.line + piece.text.count("\n", 0, span[0])
    return Located(piece.path, line, piece.text[span[0] : span[1]], around(piece.text, span, piece.path))


def _in_made(made: Passage, quote: Quote, part: Span) -> Located | None:
    return next((_located(made, span) for span in quote.spans(made.text, *part)), None)


def _parts_meant(made: Passage, path: str, names: Sequence[str]) -> Iterator[Span]:
    """The parts of a made text that a loose name may stand for."""
    kind, _, name = made.path.partition(":")
    path = re.sub(r":\d{1,6}(?:-\d+)?$", "", path.strip()).removeprefix("./")
    given = path.removeprefix(f"{kind}:").strip()
    if kind == "patterns":
        if name in names or f"/{name}".endswith(f"/{given}"):
            yield 0, len(made.text)
        return
    commit = _COMMIT_ID.fullmatch(path)
    own = name if kind == "commit" else next(iter(re.findall(r"\b[0-9a-f]{7,64}\b", made.text[:200])), "")
    is_commit = commit and own and name != "output" and own[: len(commit[1])] == commit[1].lower()[: len(own)]
    if is_commit or path in (kind, f"{kind} {name}") or given == name:
        yield 0, len(made.text)
    elif path and name != "output":
        headers = list(_FILE_DIFF.finditer(made.text))
        ends = [*(header.start() for header in headers[1:]), len(made.text)]
        for header, end in zip(headers, ends, strict=False):
            changed = re.findall(r' "?[ab](/.+?)"?(?= "?b/|\t|$)', header[0], re.MULTILINE)
            if any(file.endswith(f"/{path}") or f"/{path}".endswith(file) for file in changed):
                yield header.start(), end


def _in_file(index: ContextIndex, name: str, quote: Quote, length: int, shown: Sequence[Passage]) -> Located | None:
    """The first place that was shown, since a log may repeat a line many times. Or else the first in the file."""
    likely = [p for p in joined(shown) if p.path == name and quote.may_be_in(p.text)]
    first = None
    for piece, start, end in _pieces(index, name, _MARGIN + 12 * length):
        if first and all(p.line + p.text.count("\n") < piece.line for p in likely):
            break
        for low, high in filter(None, (_place(passage, piece) for passage in likely)):
            if span := next(quote.spans(piece.text, max(low, start), min(high, end)), None):
                return _located(piece, span)
        if not first and (span := next(quote.spans(piece.text, start, end), None)):
            first = _located(piece, span)
    return first


def _place(passage: Passage, piece: Passage) -> Span | None:
    """Where the passage's lines lie in the piece, or its very text if they still hold that."""
    skipped, count = passage.line - piece.line, passage.text.rstrip("\n").count("\n") + 1
    if not -count < skipped <= piece.text.count("\n"):
        return None
    lines = piece.text.split("\n", skipped + count)
    low, high = (sum(len(line) + 1 for line in lines[:number]) for number in (max(skipped, 0), skipped + count))
    exact = piece.text.find(passage.text, low, high)
    return (low, high) if exact < 0 else (exact, exact + len(passage.text))


def _pieces(index: ContextIndex, name: str, reach: int) -> Iterator[tuple[Passage, int, int]]:
    """Overlapping pieces of a file, each with the bounds within which a quote is far enough from its cut ends."""
    line, text, start = 1, "", 0
    for block in index.blocks(name):
        if len(text) >= _PIECE + 2 * reach:
            end = len(text) - reach
            yield Passage(name, line, text), start, end
            line, text, start = line + text.count("\n", 0, end - _MARGIN), text[end - _MARGIN :], _MARGIN
        text += block
    yield Passage(name, line, text), start, len(text)
