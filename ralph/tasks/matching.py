"""Which task is which, after the file was edited. Agents append results to a task's text, so that is no stable id."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice

from ralph.tasks.labels import label_of
from ralph.tasks.task import Task

_ALIKE = 0.8
_MOST_COMPARISONS = 2500
"""With more pairs of changed titles than this, a task is known again only if its words are all still there."""
_MOST_CONTAINED = 20
"""How many old titles are looked for within one new title, and at how many places."""

_Match = tuple[float, str, int]
"""How well they match, an old title, and the position of a new one."""


def pair(old: Sequence[Task], new: Sequence[Task]) -> dict[int, int]:
    """For each new task that was there before, its old position."""
    found: dict[int, int] = {}
    keys: list[Callable[[Task], object]] = [lambda t: t.id or (t.title, t.verify), lambda t: t.id or _words(t)]
    keys.append(_without_number)
    for key in keys:
        waiting: dict[object, list[int]] = {}
        for index in sorted(set(range(len(old))) - set(found.values()), reverse=True):
            waiting.setdefault(key(old[index]), []).append(index)
        for index, task in enumerate(new):
            if index not in found and (same := waiting.get(key(task))):
                found[index] = same.pop()
    taken = set(found.values())
    olds = {index: _words(task) for index, task in enumerate(old) if index not in taken and not task.id}
    news = {index: _words(task) for index, task in enumerate(new) if index not in found and not task.id}
    return found | _pair_changed(olds, news) if olds and news else found


def _pair_changed(olds: Mapping[int, str], news: Mapping[int, str]) -> dict[int, int]:
    found: dict[int, int] = {}
    waiting: dict[str, list[int]] = {}
    for index in reversed(list(olds)):
        waiting.setdefault(olds[index], []).append(index)
    few = len(olds) * len(news) <= _MOST_COMPARISONS
    for search in (_extended, _contained, _reworded) if few else (_extended, _contained):
        titles = sorted(title for title, indexes in waiting.items() if indexes)
        matches = search(titles, {index: text for index, text in news.items() if index not in found})
        for _, title, index in sorted(matches, key=lambda match: (-match[0], waiting[match[1]][-1], match[2])):
            if index not in found and waiting[title]:
                found[index] = waiting[title].pop()
    return found


def _extended(titles: Sequence[str], news: Mapping[int, str]) -> Iterator[_Match]:
    """Words were added at the end. The more of the new text the old one explains, the better."""
    for index, text in news.items():
        for title in islice(_titles_at(titles, text, [0]), _MOST_CONTAINED):
            yield len(title) / len(text), title, index


def _contained(titles: Sequence[str], news: Mapping[int, str]) -> Iterator[_Match]:
    """Words were added in front, and perhaps at the end."""
    first_words = {title.partition(" ")[0] for title in titles}
    for index, text in news.items():
        words = text.split(" ")
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        likely = (start for start, word in zip(starts, words, strict=False) if word in first_words)
        for title in islice(_titles_at(titles, text, islice(likely, _MOST_CONTAINED)), _MOST_CONTAINED):
            yield len(title) / len(text), title, index


def _reworded(titles: Sequence[str], news: Mapping[int, str]) -> Iterator[_Match]:
    from rapidfuzz.distance import Indel  # slow to load

    for index, text in news.items():
        for title in titles:
            if (likeness := Indel.normalized_similarity(title[:-1], text[:-1])) >= _ALIKE:
                yield likeness, title, index


def _titles_at(titles: Sequence[str], text: str, starts: Iterable[int]) -> Iterator[str]:
    """Those of the sorted `titles` that stand in `text` at one of these places, the longest first."""
    from rapidfuzz.distance import Prefix

    for start in starts:
        rest = text[start:]
        while rest and (position := bisect_right(titles, rest)):
            nearest = titles[position - 1]
            shared = Prefix.similarity(nearest, rest)
            if shared == len(nearest):
                yield nearest
                shared -= 1
            rest = rest[: rest.rfind(" ", 0, shared) + 1]


def _without_number(task: Task) -> object:
    """What stays the same when a plan is renumbered."""
    label = label_of(task.title) if task.label else None
    return task.id or (label and label.rest.strip(" .:*")) or task.title


def _words(task: Task) -> str:
    """Each with a space after it, so that one title starts with another only in whole words."""
    return (" ".join(re.findall(r"[^\W_]+", task.title.casefold())) or task.title) + " "
