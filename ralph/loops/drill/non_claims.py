"""Answers that name no cause: a question, an echo of the instructions, or a claim of the chain again. No I/O."""

import re
import unicodedata
from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

_FILLERS = frozenset(
    "a an the this that these those our my your their its we i you they it there is are was were be been being am "  # noqa: SIM905
    "do does did has have had of to for so and why each every very really often simply just also still always".split()
)
_NEGATIONS = frozenset({"no", "not", "never", "none", "without", "cannot"})
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|「[^」]*」|`[^`]*`')
_ASKS = re.compile(r"(?:why|how) (?:is|are|was|were|do|does|did|has|have|can|would)\b", re.I)
_RUN = 4
"""So many words in a row are copied, not chance."""


def objection_to(claim: str, instructions: str, chain: Sequence[str]) -> str | None:
    """As a violation's key."""
    if is_question(claim) or is_echo(claim, instructions, chain):
        return "not-a-claim"
    return "restatement" if any(is_nearly(claim, other) for other in chain) else None


def unquoted(text: str) -> str:
    return _QUOTED.sub("", text)


def is_question(claim: str) -> bool:
    """A question mark that ends a quote or a name in code does not count."""
    said = _QUOTED.sub("Q", claim).strip().rstrip("*!")
    last = said.rpartition(" ")[2]
    marked = last.endswith(("？", "؟")) or (last.endswith("?") and not re.search(r"\w[._/]\w*[a-z]", last))
    return marked or bool(_ASKS.match(said))


def is_echo(claim: str, instructions: str, chain: Sequence[str]) -> bool:
    """It is copied from the instructions, or talks of bedrock in their words alone where the chain does not."""
    words, told = _words(claim), _words(instructions)
    if len(words) < _RUN:
        return False
    runs = {tuple(told[at : at + _RUN]) for at in range(len(told))}
    copied = {
        at + n for at in range(len(words) - _RUN + 1) if tuple(words[at : at + _RUN]) in runs for n in range(_RUN)
    }
    is_jargon = "bedrock" in words and "bedrock" not in _words(" ".join(chain)) and set(words) <= {*told, *_FILLERS}
    return is_jargon or len(copied) >= 0.8 * len(words)


def is_nearly(claim: str, other: str) -> bool:
    """Nearly all of its words, in their order. Another figure, name in code or negation makes it another claim."""
    new, old = _stems(claim), _stems(other)
    if len(new) < 2 or any(not word.isalpha() for word in {*new} - {*old}) or _NEGATIONS & ({*new} ^ {*old}):
        return False
    shared = LCSseq.similarity(new, old)
    adds_nothing = shared == len(new) > 0.6 * len(old)
    return adds_nothing or 2 * shared >= 0.85 * (len(new) + len(old))


def _words(text: str) -> list[str]:
    folded = re.sub("n['’]t\\b", " not", unicodedata.normalize("NFKC", text).casefold())
    return re.findall(r"\w+(?:[./]\w+)*", folded)


def _stems(text: str) -> list[str]:
    words = (word for word in _words(text) if word not in _FILLERS)
    return [word if word in _NEGATIONS else re.sub("(?<=[a-z]{3})(?:ing|ed|es|s|e)$", "", word) for word in words]
