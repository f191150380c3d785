"""Find a quote in a text, whatever escapes, typography or markup either of them has. No I/O."""

import re
from collections.abc import Iterator
from functools import cached_property

from ralph.search.folding import Folded, decoded, letters, without_diff_marks, without_markup, without_wrapping
from ralph.search.passages import LETTER, UNSPACED, UNSPACED_RUN, Span
from ralph.search.word_bounds import is_inside_word

_WRAPPED = re.compile(r"""```\w*\n(.+)```|["'“”„‘’«»「『](.+)["'“”‘’«»」』]""", re.DOTALL)
_ELLIPSIS_AT_END = re.compile(r"\A\[?(?:\.\.\.|…)\]?|\[?(?:\.\.\.|…)\]?\Z")
_FIRST_MARK = re.compile(r'(?:^|\A"|": ?")([-+])', re.MULTILINE)
_TOKEN = re.compile(rf"( ?)(-+|[^\W{UNSPACED}]+|\S)")
_STRUCK = re.compile(
    r"~~(?<!~~~)(?=[^\s~^])((?:[^~\n]|\n(?!\n)){1,1000}+)(?<=\S)~~(?!~)"
    r"|<(?:del|s|strike)(?: [^<>]{0,200}+)?>((?:[^<]|<(?!/?(?:del|s|strike)\b)){1,1000}+)</(?:del|s|strike)>"
)


class Quote:
    def __init__(self, quote: str) -> None:
        forms = [quote.strip()]
        if wrapped := _WRAPPED.fullmatch(forms[0]):
            forms.append((wrapped[1] or wrapped[2]).strip())
        forms.append(_ELLIPSIS_AT_END.sub("", forms[-1]))
        plain = [decoded(Folded(form)) for form in forms]
        forms += [form.text for form in (*plain, *map(without_markup, plain))]
        self._forms = list(dict.fromkeys(" ".join(form.split()) for form in forms if form.strip()))
        self._letters = {kept for form in self._forms for kept in letters(form)}

    def may_be_in(self, text: str) -> bool:
        """A quick test that rules out most texts."""
        return any(wanted in kept for kept in letters(text) for wanted in self._letters)

    def spans(self, text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
        """Its places that begin within the bounds and cut no word or number. Closest spelling first, with repeats."""
        if not self.may_be_in(text):
            return
        source = Folded(text)
        plain = decoded(source)
        marked = without_markup(plain)
        unmarked = without_diff_marks(marked)
        bare = without_wrapping(unmarked)
        struck = _struck_out(text)
        for reading in {id(one): one for one in (source, plain, marked, unmarked, bare)}.values():
            lost_marks = reading is not marked and reading in (unmarked, bare)
            for span in self._matches(reading):
                if span[0] < start or (end is not None and span[0] >= end):
                    continue
                if any(is_inside_word(*bare.from_source(at)) for at in span):
                    continue
                if any(low <= span[0] and span[1] <= high for low, high in struck):
                    continue
                if not (lost_marks and _joins_old_and_new(marked, span)):
                    yield span

    def _matches(self, reading: Folded) -> Iterator[Span]:
        for pattern in self._patterns:
            at = 0
            while found := pattern.search(reading.text, at):
                yield reading.to_source(*found.span())
                at = found.start() + 1

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        return [_pattern(form) for form in self._forms]


def _struck_out(text: str) -> list[Span]:
    if "~~" not in text and "</" not in text:
        return []
    return [found.span(1 if found[1] else 2) for found in _STRUCK.finditer(text)]


def _joins_old_and_new(diff: Folded, span: Span) -> bool:
    (text, start), (_, end) = diff.from_source(span[0]), diff.from_source(span[1])
    return len(set(_FIRST_MARK.findall(text[text.rfind("\n", 0, start) + 1 : end]))) > 1


def _pattern(quote: str) -> re.Pattern[str]:
    """It has no choice to go back on but the few spellings of a dash, and those are atomic."""
    tokens: list[tuple[str, str]] = _TOKEN.findall(quote)
    parts, before = [], ["", ""]
    for (space, token), (space_after, following) in zip(tokens, [*tokens[1:], ("", "")], strict=True):
        if before[-1]:
            parts.append(_gap(before[-2], before[-1], space, token))
        is_sign = following[:1].isdigit() and not space_after and (space or not before[-1])
        if token in ("'", '"'):
            parts.append("['\"]")
        elif token == "—":
            parts.append(r"(?>—|---?|-(?!\d)|(?<=\d)-)")
        elif token in ("-", "--", "---") and before[-1] and not is_sign:
            parts[-1] = rf"(?>\s*+—\s*+|{parts[-1]}{token})"
        else:
            parts.append(re.escape(token))
        before.append(token)
    # These rule out most cut words early. The look-behind comes second, since a leading literal is found faster.
    if re.match(LETTER, first := tokens[0][1]):
        parts[0] += f"(?<!{LETTER}{re.escape(first)})"
    if re.match(LETTER, tokens[-1][1][-1]):
        parts.append(f"(?!{LETTER})")
    return re.compile("".join(parts))


def _gap(earlier: str, left: str, space: str, right: str) -> str:
    """A space counts, except where it is a matter of layout."""
    in_number = earlier[-1:].isdigit() and right[0].isdigit()
    if left in "([{—" or right in ")]}—" or (left in ",:;" and not in_number) or UNSPACED_RUN.search(left + right):
        return r"\s*+"
    if left in "+-" and not right[0].isdigit():  # after the mark of a diff
        return r"\s*+"
    if not space:
        return ""
    return r"(?:\s++|(?<=[—\s]))" if left[0] == "-" else r"\s++"
