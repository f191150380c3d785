"""The evidence of a round: what to show, looks, and quotes to check. All are effects, so a replay needs no files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

import msgspec

from ralph.looks import Located, Look, Looking, Passage, Seen
from ralph.loops.drill.proof import reproduced
from ralph.loops.drill.replies import Quote
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Citation, Node, gist
from ralph.protocol import Context
from ralph.search.context_files import ContextFiles
from ralph.search.index import ContextIndex
from ralph.search.overview import Material, file_map, largest_records, material
from ralph.search.passages import words
from ralph.system.text import one_line

BUDGET = 8000
"""Bytes of passages in a prompt."""
AFTER_QUESTION = 5000
"""Bytes more, once the question is known."""
MOST_QUOTES = 5
"""Kept for one claim. All that an answer gives are checked."""
SKIPPED = "skipped.json"
_MAP = 1500
_MOST_SUMMARIES = 3
_LONGEST_QUOTE = 600
_MOST_NAMES = 200


class Skipped(msgspec.Struct, frozen=True):
    """`skipped.json`: the files and folders of `--context` that were not read."""

    total: int = 0
    files: dict[str, str] = {}
    """The first of them, each with the reason."""


class Retrieved(msgspec.Struct, frozen=True):
    """`context.effect.json`."""

    files: int
    skipped: dict[str, int]
    passages: list[Passage]
    file_map: str = ""
    material: Material = "prose"
    left_out: Skipped = Skipped()
    records: tuple[str, ...] = ()
    """The largest logs and tables."""


@dataclass(frozen=True)
class Shown:
    """What the calls of a round are shown of the evidence."""

    passages: Sequence[Passage] = ()
    reproduced: Sequence[Passage] = ()
    """What `--repro` and `--good` gave."""
    seen: Sequence[Seen] = ()
    first_looks: Sequence[Look] = ()
    """To be done before the next call."""
    file_map: str = ""
    material: Material = "prose"
    skipped: Skipped | None = None

    def not_looked_at(self) -> list[Passage]:
        """The passages, without those that the result of a look holds too."""
        results = [passage for one in self.seen for passage in one.passages]
        return [p for p in self.passages if not any(p.path == r.path and p.text.strip() in r.text for r in results)]

    def texts(self) -> list[Passage]:
        return [*self.reproduced, *self.passages, *(passage for one in self.seen for passage in one.passages)]


class Sources:
    """The user's files. Nothing is read before a live round needs it, and then only once."""

    def __init__(self, settings: DrillSettings, cwd: Path) -> None:
        self._settings, self._files = settings, ContextFiles(settings.context, cwd)

    def close(self) -> None:
        self._files.close()

    def before_question(self, ctx: Context, chain: Sequence[Node]) -> Shown:
        shown = Shown(reproduced=reproduced(ctx), material="code" if self._settings.repro else "prose")
        if not self._settings.context:
            return shown
        claims = [node.claim for node in chain]
        hints = [*(cited.quote for cited in chain[-1].evidence), chain[-1].next_question or ""]
        hints += [passage.text for passage in shown.reproduced] if len(chain) == 1 else []
        places = [(cited.path, cited.line) for node in reversed(chain) for cited in node.evidence]

        def act() -> Retrieved:
            index = self._files.index(ctx)
            passages = index.search(claims, hints, BUDGET, cited=places)
            left_out = _left_out(index)
            skipped = Skipped(len(left_out), dict(islice(left_out.items(), _MOST_NAMES)))
            overview = file_map(index, _MAP), material(index), skipped, largest_records(index, _MOST_SUMMARIES)
            return Retrieved(len(index.files), dict(index.skipped), passages, *overview)

        found = ctx.effect("context", Retrieved, act, key=repr((claims, hints)))
        shown = replace(shown, passages=found.passages, skipped=found.left_out)
        if not self._settings.investigates:
            return shown
        summaries = [Look("patterns", name) for name in found.records if found.material == "records"]
        looks = next((node.looks for node in reversed(chain) if node.looks), summaries)
        shown = replace(shown, first_looks=looks, file_map=found.file_map)
        return shown if self._settings.repro else replace(shown, material=found.material)

    def after_question(self, ctx: Context, chain: Sequence[Node], question: str, shown: Shown) -> Shown:
        """With more passages, for what the question names."""
        if not (self._settings.context and self._settings.investigates):
            return shown
        claims = [*(node.claim for node in chain), question]

        def act() -> list[Passage]:
            return self._files.index(ctx).search(claims, [], AFTER_QUESTION, shown=shown.texts())

        more = ctx.effect("context-for-question", list[Passage], act, key=repr((claims, shown.texts())))
        return replace(shown, passages=[*shown.passages, *more])

    def looking(self, ctx: Context, shown: Shown, turns: int = 0) -> Looking | None:
        """For one call."""
        if not (self._settings.context and self._settings.investigates):
            return None
        return Looking(list(shown.seen), partial(self._files.show, ctx), turns, shown.first_looks)

    def check(self, ctx: Context, name: str, quotes: Sequence[Quote], shown: Shown) -> tuple[Citation, ...] | None:
        """What the quotes of one reply establish, or `None` if any of them is false."""
        quotes = [quote for quote in quotes if quote.quote.strip()]
        if not (quotes and self._settings.has_sources):
            return ()

        def act() -> list[Located | None]:
            from ralph.search.quotes import locate  # slow to load

            index, found = self._files.index(ctx) if self._settings.context else None, []
            for quote in quotes:
                found.append(locate(index, quote.path, quote.quote, shown.texts()))
                if found[-1] is None:  # it took a search of the whole file, and settles the matter
                    break
            return found

        found = ctx.effect(f"quotes-{name}", list[Located | None], act, key=repr(quotes))
        if None in found:
            return None
        cited = (_citation(one, shown.material) for one in found if one and _says_much(one.text))
        return tuple(dict.fromkeys(cited))[:MOST_QUOTES]


def _citation(found: Located, material: Material) -> Citation:
    """On one line. Code is hard to read without its line ends, so they are marked."""
    quote, around = one_line(found.text, _LONGEST_QUOTE), found.around
    if material == "code" and "\n" in found.text.strip():
        marked = " ⏎ ".join(filter(None, map(one_line, found.text.split("\n"))))
        around = (around or quote).replace(quote, one_line(marked, _LONGEST_QUOTE))
    return Citation(found.path, found.line, quote, around)


def _left_out(index: ContextIndex) -> dict[str, str]:
    """A folder that is ignored whole counts as one. Files come first: someone may have meant them as evidence."""
    read = {folder for name in index.files for folder in PurePosixPath(name).parents}
    folded = {}
    for name, reason in index.left_out.items():
        unread = [folder for folder in PurePosixPath(name).parents if folder not in read and folder.name]
        folded[f"{unread[-1]}/" if unread and reason == "ignored" else name] = reason
    return dict(sorted(folded.items(), key=lambda pair: (pair[0].endswith("/"), pair[0].count("/"))))


def _says_much(quote: str) -> bool:
    """A lone short word is in any file: it is not false, but it is no evidence either."""
    size = len(gist(quote).encode())
    return size >= 8 or (size >= 4 and len(words(quote)) > 1)
