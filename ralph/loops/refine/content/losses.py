"""What a candidate may lose of the version that it would replace."""

import re
from collections import Counter
from functools import cached_property

from ralph.loops.refine.content import requests
from ralph.loops.refine.content.extract import key_content
from ralph.loops.refine.content.items import Item, KeyContent, listed
from ralph.loops.refine.criteria.checks import count_words
from ralph.loops.refine.markdown import Scope
from ralph.loops.refine.scoring.decision import crash
from ralph.loops.refine.scoring.scores import size_of
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import Removal, State
from ralph.system.text import count

_TIE_WORDS = 30


class Losses:
    """`scope` is the kept version, and `original` the text of round 0."""

    def __init__(self, settings: RefineSettings, state: State, scope: Scope, original: str) -> None:
        self._settings, self._state, self._scope, self._original = settings, state, scope, original
        self._text = scope.before + scope.body + scope.after
        scored = settings.checklist.scored
        self._failing = [c for c in scored if state.card and state.card.fails(c)]
        # A limit or a removal that an earlier round has met still says how short the text may be.
        self._once_failing = [c for c in scored if c in self._failing or (state.start and state.start.fails(c))]

    def lost(self, text: str) -> list[Item]:
        return self._content(text).lacks(self._content(self._text).items)

    def removed(self, text: str, number: int) -> tuple[Removal, ...]:
        """All that kept versions have taken out, once round `number` keeps this text."""
        lost = [item for item in self.lost(text) if self._is_the_users(item)]
        before, after = (sum(item.kind == "figure" for item in self._content(t).items) for t in (self._text, text))
        is_tuned = self._settings.checklist.metric and after >= before  # its numbers have changed, and none has gone
        new = (Removal(item, number) for item in lost if not (is_tuned and item.kind == "figure"))
        return (*still_missing(self._state.removed, text, self._settings.name), *new)

    def check_variables(self, text: str) -> None:
        now = self._content(text)
        lost = [
            item
            for item in self.lost(text)
            if item.kind == "variable"
            and (not item.owner or now.holds(Item("definition", item.owner)))
            and self._is_the_users(item)
            and self._is_wanted(item)
        ]
        if lost:
            names = ", ".join(item.text for item in lost[:20])
            raise crash("lost-variable", f"it loses {names}: a template variable that no criterion asks to remove")

    def check_rewrite(self, text: str) -> None:
        """It may drop a third of the list and half of any one kind, and beyond that the share that a limit cuts."""
        counted = [item for item in self.to_keep if not self._is_internal(item)]
        lost = self._content(text).lacks(counted)
        had, gone = Counter(item.kind for item in counted), Counter(item.kind for item in lost)
        of_one_kind = any(gone[kind] > max(had[kind] * (1 / 2 + self.forced_cut), 2) for kind in gone)
        if of_one_kind or len(lost) > max(len(counted) * (1 / 3 + self.forced_cut), 1):
            what = f"it drops {len(lost):,} of the {count(len(counted), 'thing')} that it was to keep"
            raise crash("gutted", f"{what} (see --allow-shrink): {listed(lost)}")

    @cached_property
    def to_keep(self) -> list[Item]:
        """A rewrite's list: what would go with the part that may change, less what the criteria ask to remove."""
        return [item for item in self._in_scope if self._is_wanted(item)]

    @cached_property
    def variables_to_keep(self) -> list[Item]:
        return [item for item in self._in_scope if item.kind == "variable" and self._is_wanted(item)]

    @property
    def forced_cut(self) -> float:
        """The share of the present words that a limit leaves no room for."""
        words = count_words(self._wanted_text) - self._words_outside
        return max(1 - self._limit / max(words, 1), 0) if self._limit else 0

    def is_under_half(self, text: str) -> bool:
        outside = size_of(self._scope.before) + size_of(self._scope.after)
        return 2 * (size_of(text) - outside) < self._state.extent.size

    def is_shrunk(self, text: str) -> bool:
        """Whether it is under half the length, and also shorter than a word limit needs."""
        if not self.is_under_half(text):
            return False
        return not self._limit_lowers_the_guard or count_words(text) - self._words_outside < self.least_words

    def why_too_short(self, text: str) -> str:
        """Empty unless a word limit has moved the bound."""
        if not (self._settings.harm_guards and self._limit_lowers_the_guard):
            return ""
        words = count(count_words(text) - self._words_outside, "word")
        return f"it has {words}, and the word limit needs no cut below {self.least_words:,} (see --allow-shrink)"

    def is_cut_asked(self, text: str) -> bool:
        """A question such as "Is it concise?" allows a tenth of the length, and an unwanted section half the rest."""
        words, before = (total - self._words_outside for total in (count_words(text), self._state.extent.words))
        if requests.asks_for_brevity(self._failing) and 10 * words >= before:
            return True
        wanted = count_words(self._wanted_text) - self._words_outside
        return self._wanted_text != self._text and 2 * words >= wanted

    @property
    def least_words(self) -> int:
        """A writer cannot hit a limit exactly, so it gets room below: half the limit, or a quarter of the text."""
        words = self._state.extent.words - self._words_outside
        if self._limit:
            return min(words // 2, max((self._limit + 1) // 2, self._limit - words // 4))
        return words // 2

    def words_cut(self, text: str) -> int:
        return max(count_words(self._text) - count_words(text), 0)

    @property
    def tie_allowance(self) -> int:
        """The words that a tie may still cut without a judge."""
        cut = self._state.cut_by_ties
        words = min(self._state.extent.words, count_words(self._text) + cut) - self._words_outside
        return max(max(words // 10, _TIE_WORDS) - cut, 0)

    @property
    def _limit_lowers_the_guard(self) -> bool:
        return 0 < self._limit < self._state.extent.words - self._words_outside

    @cached_property
    def _limit(self) -> int:
        """On the part that may change, or 0. A limit that the rest of the file already breaks asks nothing of it."""
        limit = requests.word_limit(self._settings.checklist.scored, self._once_failing)
        return max((limit or 0) - self._words_outside, 0)

    @cached_property
    def _in_scope(self) -> list[Item]:
        return self.lost(self._scope.before + self._scope.heading + self._scope.after)

    @cached_property
    def _words_outside(self) -> int:
        return count_words(self._scope.before) + count_words(self._scope.after)

    @cached_property
    def _wanted_text(self) -> str:
        has_headings = any(item.kind == "heading" for item in self._content(self._text).items)  # a comment is none
        return requests.without_unwanted_sections(self._text, self._failing) if has_headings else self._text

    def _is_wanted(self, item: Item) -> bool:
        in_a_wanted_section = self._content(self._wanted_text).holds(item)
        return in_a_wanted_section and not any(requests.asks_to_remove(c, item) for c in self._failing)

    def _is_the_users(self, item: Item) -> bool:
        """What a writer added, another may remove. After an edit by the user, the whole text is theirs."""
        return bool(self._state.edits) or self._content(self._original).holds(item)

    def _is_internal(self, item: Item) -> bool:
        """Private names are, and with a metric so are the numbers that it tunes and the helpers that the file calls."""
        metric, name = self._settings.checklist.metric, item.text.rpartition(".")[2]
        if item.kind == "definition":
            return name.startswith("_") or bool(metric and self._uses[name] > 1)
        return bool(item.owner or (metric and item.kind == "figure"))

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self._text))

    def _content(self, text: str) -> KeyContent:
        return key_content(text, self._settings.name)


def still_missing(removed: tuple[Removal, ...], text: str, name: str) -> tuple[Removal, ...]:
    return tuple(removal for removal in removed if not key_content(text, name).holds(removal.item))
