"""The passages of a prompt: what the claim names, what the chain has cited, then the best matches, each one whole."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ralph.looks import Passage
from ralph.search.file_kinds import Role
from ralph.search.line_kinds import kind_of
from ralph.search.names import frames_in, names_in
from ralph.search.passages import Span, cost, words
from ralph.search.picks import Picks
from ralph.search.ranking import Ranker, telling_words
from ralph.search.repeats import Repeats
from ralph.search.store import Store
from ralph.search.structure import Region

_MOST_FRAMES = 6
_MOST_PARSED = 450_000
"""Characters of source code that are parsed for matches, which takes about a second."""
_MOST_LOOKED_AT = 300
_REPEATS = {"log": (2, 6), "json": (2, 6), "table": (10, 30)}
"""How many records of one kind are shown at first, and how many if there is room left."""
_FIRST_ROUTINE, _MOST_ROUTINE = 3, 8
"""Of the passages that only repeat others, how many keep their rank, and how many are looked at."""
_LICENCE_TEXT = re.compile(
    r"Permission is hereby granted|Licensed under the |Redistribution and use in|WITHOUT (?:ANY )?WARRANT|[\"`]AS IS"
)


def select(
    store: Store,
    chain: Sequence[str],
    hints: Sequence[str],
    budget: int,
    cited: Sequence[tuple[str, int]],
    shown: Sequence[Passage],
) -> list[Passage]:
    """`budget` is in bytes, which follow tokens better than characters do."""
    picks = Picks(store, budget, shown)
    claim, hinted = chain[-1], "\n".join(hints)
    picks.add_places(frames_in(store, claim)[:_MOST_FRAMES], budget)
    picks.add_definitions(names_in(claim), budget, budget * 3 // 4)
    places = [(path, line) for path, line in cited if 1 <= line <= store.line_counts.get(path, 0)]
    share = budget // 2 if places else budget * 3 // 4
    picks.add_places(frames_in(store, hinted)[:_MOST_FRAMES], min(picks.left, share))
    picks.add_places(places, min(picks.left, budget // 2), hints)
    spare = picks.left // 3
    picks.add_definitions(names_in("\n".join([*reversed(chain[:-1]), hinted])), spare, spare)
    leading = picks.starts()
    _Matches(store, picks, f"{claim} {hinted}").add(Ranker(store).best(chain, hints))
    return picks.passages(leading)


class _Matches:
    """Adds ranked passages to the picks, as whole functions and records, and without repeats."""

    def __init__(self, store: Store, picks: Picks, query: str) -> None:
        self._store, self._picks = store, picks
        self._words = set(telling_words([query]))
        self._values = {word for word in self._words if re.search(r"\d", word) and len(word) > 2}
        self._on_licences = bool(re.search(r"licen[cs]|copyright|\b[AL]?GPL", query, re.I))
        self._texts = {"", *(passage.text.strip() for passage in picks.earlier)}
        self._counts: Counter[object] = Counter()
        for passage in picks.earlier:
            if store.kinds[passage.path] in _REPEATS:
                self._counts.update(map(self._kind, passage.text.splitlines()))
        self._folded: list[tuple[str, int, str]] = []
        self._repeats: defaultdict[frozenset[str], Repeats] = defaultdict(Repeats)
        self._parsed: set[str] = set()

    def add(self, ranked: Sequence[tuple[int, bool]]) -> None:
        store, picks = self._store, self._picks
        wanted = [name for name in store.files if store.roles[name] < Role.GENERATED] if len(store.files) < 200 else []
        if wanted and sum(store.lengths[name] + cost(Passage(name, 0, "")) for name in wanted) <= picks.left:
            for name in wanted:
                picks.add(name, 0, store.stretch(name, 0, store.lengths[name])[1])
        routine = list(dict.fromkeys(number for number, is_routine in ranked if is_routine))
        later = routine[_FIRST_ROUTINE:_MOST_ROUTINE]
        first = [number for number, is_routine in ranked if not is_routine or number in routine[:_FIRST_ROUTINE]]
        for number in [*first[:_MOST_LOOKED_AT], *later]:
            if picks.left < 100:
                break
            path, _, start, text = store.passage(number)
            if text.strip() not in self._texts and self._is_wanted(path, start, text):
                self._texts.add(text.strip())
                self._add(path, start, text)
        for path, start, text in self._folded:
            self._add_record(path, start, text, _REPEATS[store.kinds[path]][1])

    def _is_wanted(self, path: str, start: int, text: str) -> bool:
        store = self._store
        if store.roles[path] == Role.LICENCE or (start < 2000 and _LICENCE_TEXT.search(text)):
            return self._on_licences
        if store.roles[path] == Role.GENERATED:
            self._counts[Role.GENERATED] += 1
            return self._counts[Role.GENERATED] <= 2
        if store.kinds[path] == "code" and path not in self._parsed:
            if sum(map(store.parse_size, self._parsed)) > _MOST_PARSED:
                return False
            self._parsed.add(path)
        return True

    def _add(self, path: str, start: int, text: str) -> None:
        kind = self._store.kinds[path]
        if kind in ("prose", "settings") or self._store.roles[path] == Role.GENERATED:
            self._picks.add(path, start, text)
            return
        region = self._store.region(path, start)
        parts = list(self._parts(region, start - region.offset, start - region.offset + len(text)))
        matches = {part: len(self._words.intersection(words(region.text[slice(*part)]))) for part in parts}
        if kind == "code" and any(matches.values()):
            parts = [part for part in parts if matches[part]]
        for low, high in sorted(parts, key=lambda part: -matches[part]):
            record = path, region.offset + low, region.text[low:high]
            if kind == "code":
                self._picks.add(*record)
            elif self._is_new(kind, record[2]) and not self._add_record(*record, _REPEATS[kind][0]):
                self._folded.append(record)

    def _parts(self, region: Region, start: int, end: int) -> Iterator[Span]:
        """The functions or records that a stretch touches, and what lies between them."""
        room, at, loose = max(self._picks.budget * 2 // 3, 1000), start, start
        while at < end:
            if unit := region.whole(at, room):
                if re.search(r"\w", region.text[loose : unit.start]):
                    yield loose, unit.start
                yield unit.start, unit.end
                at = loose = unit.end
            else:
                at = next((unit.start for unit in region.units if unit.start > at), end)
        if re.search(r"\w", region.text[loose:end]):
            yield loose, end

    def _is_new(self, kind: str, record: str) -> bool:
        """Not if many others differ from it only in a name or two, and hold the same words of the claim."""
        held = frozenset(self._words.intersection(words(record)))
        return kind == "table" or self._repeats[held].is_new(record)

    def _add_record(self, path: str, start: int, text: str, most: int) -> bool:
        kind, left = self._kind(text), self._picks.left
        if self._counts[kind] >= most:
            return False
        self._picks.add(path, start, text)
        self._counts[kind] += self._picks.left < left
        return True

    def _kind(self, record: str) -> object:
        """A record that holds a number or an id from the claim is not folded among those that do not."""
        held = self._values.intersection(words(record)) if self._values else ()
        return "\n".join(map(kind_of, record.strip().split("\n"))), frozenset(held)
