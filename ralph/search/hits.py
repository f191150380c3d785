"""The look `search`: the lines that hold a text, the most telling first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ralph.looks import Look, Passage, Seen
from ralph.search.file_kinds import Role
from ralph.search.line_kinds import kind_of
from ralph.search.names import Definition, definitions_of
from ralph.search.passages import cost, folded, tidy, words
from ralph.search.ranking import matches, telling_words, terms
from ralph.search.reading import bare_name
from ralph.search.repeats import Repeats
from ralph.search.scan import LONGEST_QUERY, MOST_HITS, WIDTH, Hit, Scan, clipped, scanned
from ralph.search.store import Store
from ralph.search.structure import first_part, size
from ralph.system.text import count, one_line

_FEW = 5
"""More lines of one kind than this are folded."""


def search(store: Store, names: Sequence[str], look: Look, budget: int) -> Seen:
    query = tidy(look.query or "").strip()[:LONGEST_QUERY]
    name = bare_name(query)
    hits = [_defining(one) for one in definitions_of(store, name, set(names))] if name else []
    scan = scanned(store, names, query)
    if hits or scan.hits:
        defined, lines = {(hit.path, hit.line) for hit in hits}, {(hit.path, hit.line) for hit in scan.hits}
        scan.counts.update(path for path, _ in defined - lines)
        hits += _ordered(store, _folded(store, [hit for hit in scan.hits if (hit.path, hit.line) not in defined]))
        return _exact(look, hits, scan, budget)
    asked = f"No line holds `{one_line(query, 80)}`"
    if not (hits := _by_words(store, names, query)):
        return Seen(look, note=f"{asked}, or any of its words. Try another word, or `list` the files.")
    shown = _fitting(hits[: MOST_HITS // 3], budget - min(250, budget // 3))
    passages = tuple(Passage(hit.path, hit.line, hit.text) for hit in shown)
    return Seen(look, passages, f"{asked}. These hold the most of its words.")


def _defining(one: Definition) -> Hit:
    region, at = one.region, one.unit.head
    return Hit(region.path, region.line_at(at), first_part(region.text[at:].partition("\n")[0], WIDTH), 0)


def _folded(store: Store, hits: list[Hit]) -> list[Hit]:
    """Many lines of one kind become their first and last. Rows and fields differ in what matters, so they may stay."""
    kinds: dict[object, list[Hit]] = {}
    are_few, repeats = sum(hit.alike for hit in hits) <= MOST_HITS, Repeats()
    for number, hit in enumerate(hits):
        kind = store.kinds[hit.path]
        is_entry = kind == "log" or (kind == "json" and hit.text.startswith("{") and hit.text.endswith("}"))
        folds = is_entry or (kind in ("json", "table") and not are_few)
        key = (hit.path, kind_of(hit.text)) if folds else number
        if is_entry and not are_few and key not in kinds and not repeats.is_new(hit.text):
            continue  # it differs from many others in a name or two
        kinds.setdefault(key, []).append(hit)
    kept: list[Hit] = []
    for some in kinds.values():
        first = min(some, key=lambda hit: hit.line)
        alike, last = sum(hit.alike for hit in some), max(max(hit.line, hit.last) for hit in some)
        if alike <= _FEW or last == first.line:
            kept += [replace(hit, alike=1) for hit in some]
            continue
        kept.append(replace(first, alike=alike, last=last))
        if len(kept) < MOST_HITS and store.line_length(first.path, last) <= WIDTH:
            at = store.offset(first.path, last)
            kept.append(Hit(first.path, last, store.stretch(first.path, at, at + WIDTH)[1].partition("\n")[0], 3))
    return kept


def _ordered(store: Store, hits: list[Hit]) -> list[Hit]:
    """Each further hit in one file counts for less, so that a test or a page is seen before a source's tenth use."""
    seen: Counter[str] = Counter()
    keyed = []
    for hit in sorted(hits, key=lambda hit: (hit.rank, hit.alike > 1, hit.line)):
        role = store.roles[hit.path]
        late = seen[hit.path] + 4 * role + (6 if hit.rank >= 2 else 0)
        keyed.append(((role >= Role.GENERATED, hit.rank > 0, late), hit))
        seen[hit.path] += 1
    return [hit for _, hit in sorted(keyed, key=lambda pair: pair[0])]


def _by_words(store: Store, names: Sequence[str], query: str) -> list[Hit]:
    wanted, within = [word[: max(4, len(word) - 3)] for word in telling_words([query])], set(names)
    ids = range(min(store.files[name][0] for name in names), max(store.files[name][-1] for name in names) + 1)
    found = []
    for number, _ in matches(store, terms([query]), ids)[0][:300]:
        path, first, _, text = store.passage(number)
        if path in within:
            lines = text.split("\n")
            held = [[stem for stem in wanted if f" {stem}" in f" {' '.join(words(line))}"] for line in lines]
            best = max(range(len(lines)), key=lambda n: len(held[n]))
            if held[best]:
                at = max(folded(lines[best]).find(held[best][0]), 0)
                found.append(Hit(path, first + best, clipped(lines[best], at, at)[0], -len(held[best])))
    once: dict[tuple[str, str], Hit] = {}
    for hit in found:
        once.setdefault((hit.path, kind_of(hit.text)), hit)
    return sorted(once.values(), key=lambda hit: (store.roles[hit.path] >= Role.GENERATED, hit.rank))


def _fitting(hits: Sequence[Hit], budget: int) -> list[Hit]:
    shown = []
    for hit in hits[:MOST_HITS]:
        price = cost(Passage(hit.path, 0, hit.text)) + (size(_repeated(hit)) + 1 if hit.alike > 1 else 0)
        if price <= budget:
            shown.append(hit)
            budget -= price
    return shown


def _repeated(hit: Hit) -> str:
    return f"{one_line(hit.path)}:{hit.line} is the first of {hit.alike:,} like it, up to line {hit.last}."


def _passages(hits: Sequence[Hit]) -> tuple[Passage, ...]:
    """Definitions first, and the rest by file."""
    order = {path: number for number, path in enumerate(dict.fromkeys(hit.path for hit in hits))}
    ordered = sorted(hits, key=lambda hit: (hit.rank != 0, order[hit.path], hit.line))
    return tuple(dict.fromkeys(Passage(hit.path, hit.line, hit.text) for hit in ordered))


def _exact(look: Look, hits: list[Hit], scan: Scan, budget: int) -> Seen:
    counts, shown = scan.counts, _fitting(hits, budget - min(400, budget // 4))
    notes = [f"{count(counts.total(), 'matching line')} in {count(len(counts), 'file')}."]
    rest = counts - Counter(path for path, _ in {(hit.path, hit.line) for hit in shown})
    if rest:
        notes[0] += f" {rest.total():,} more are not shown."
    elif len(shown) < len(hits):
        notes[0] += " Long lines hold more hits than are shown."
    if scan.is_full:
        notes[0] += " The search stopped there, before the end."
    notes += [_repeated(hit) for hit in shown if hit.alike > 1]
    for hit in shown:
        rest[hit.path] -= hit.alike - 1
    if rest := +rest:
        most = ", ".join(f"{one_line(path, 80)} ({number:,})" for path, number in rest.most_common(4))
        notes.append(f"Give a `path` or a longer `query` for the rest. Most are in {most}.")
    return Seen(look, _passages(shown), "\n".join(notes))
