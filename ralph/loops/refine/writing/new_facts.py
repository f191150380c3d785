"""What a person should look at in a kept text: new facts, echoed criteria, and examples copied from the feedback."""

import re
from collections.abc import Iterable

from ralph.loops.refine.criteria.model import Checklist
from ralph.search.passages import UNSPACED

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t(?:ember)?)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_FACT = re.compile(
    r"""(?:https?://|www\.)[^\s<>"'`)\]]*[^\s<>"'`)\].,;:!?*_]"""
    r"|(?<=\]\()[^\s)#][^\s)]{0,500}"
    r"|(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+"
    rf"|\b(?:{_DAY} (?:of )?{_MONTH}\b|{_MONTH}\.? {_DAY}\b)(?:,? \d{{4}}\b)?|\b{_MONTH} \d{{4}}\b"
    r"|\b\d{4}-\d\d-\d\d\b|\b\d{1,4}/\d{1,2}/\d{1,4}\b"
    r"|(?<![A-Za-z\d_])[$€£¥v]?\d+(?:[.,:]\d+)*(?: ?%|[kKMB]\b| (?:thousand|million|billion)\b)?"
)
_NUMBERING = re.compile(r"^[ \t>#]*(?:Step )?\d{1,3}[.):](?=\s)", re.M)
_ECHO_WORDS = 6
_FIELD_END = re.compile(r"""[\n\t"“”|=()\[\]{}]|,(?! )|(?<!\w)'|'(?!\w)|: |-+> |→| {2}""")
_WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"  # slow to compile
_PART_WORDS, _SHORTEST_PART, _SHORTEST_EXAMPLE, _MOST_EXAMPLES = (4, 6), 20, 14, 100


def facts(text: str) -> list[str]:
    """Figures, dates and links, in order. The numbers of list items are none."""
    return list(dict.fromkeys(_FACT.findall(_NUMBERING.sub("", text))))


def new_facts(text: str, known_texts: Iterable[str]) -> list[str]:
    known: set[str] = set()
    for fact in (fact for other in known_texts for fact in facts(other)):
        numbers = re.findall(r"\d+(?:[.,]\d+)*", fact)  # `2024` is known from `May 2024`
        known.update(map(fact_key, (fact, *numbers)))
    return [fact for fact in facts(text) if fact_key(fact) not in known]


def echoes(checklist: Checklist, text: str, original: str) -> list[str]:
    """The ids of questions from which the text, unlike the original, has six words in a row, or all of fewer."""
    questions = {c.id: _words(c.question).split() for c in checklist.scored if c.question}
    now, before = (_words(text), _words(original)) if questions else ("", "")

    def echoed(words: list[str]) -> bool:
        runs = (words[start : start + _ECHO_WORDS] for start in range(max(len(words) - _ECHO_WORDS, 0) + 1))
        return any(phrase in now and phrase not in before for phrase in (f" {' '.join(run)} " for run in runs))

    return [name for name, words in questions.items() if len(words) >= 3 and echoed(words)]


def copied_examples(feedback: Iterable[str], text: str, innocent: Iterable[str]) -> list[str]:
    """The phrases of the feedback that the text has, whole or in a long part, and that no `innocent` text has."""
    now, before = (f" {' '.join(re.findall(_WORD, one.casefold()))} " for one in (text, "\n".join(innocent)))

    def is_copied(field: str) -> bool:
        words = re.findall(_WORD, field.casefold())
        parts = (" ".join(words[at : at + size]) for size in _PART_WORDS for at in range(len(words) - size + 1))
        runs = [part for part in parts if len(part.encode()) >= _SHORTEST_PART]
        if len(words) > 2 and len((whole := " ".join(words)).encode()) >= _SHORTEST_EXAMPLE:
            runs.append(whole)
        return any(f" {run} " in now and f" {run} " not in before for run in runs)

    fields = dict.fromkeys(field.strip() for said in feedback for field in _FIELD_END.split(said))
    return list(filter(is_copied, fields))[:_MOST_EXAMPLES]


def fact_key(fact: str) -> str:
    """The same for `1,000` and `1000`, and for `3rd of May` and `May 3`."""
    if re.search(rf"(?:^| ){_MONTH}\b", fact):
        return " ".join(sorted(re.findall(r"\d+|[A-Z][a-z]{2}", fact)))
    return re.sub(r",(?=\d{3}\b)| |^v(?=\d)", "", fact).rstrip("/")


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])
