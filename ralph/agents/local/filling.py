"""Filling in a form, one blank after the other. Each sees what was written before it."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from ralph.agents.forms import Blank, FormRequest, filled
from ralph.protocol import Reply, Usage

Post = Callable[[str, Mapping[str, Any]], Any]

_TEMPERATURES = {"statement": 0.4, "question": 0.2, "choice": 0.0, "line": 0.6, "text": 0.6}
# Where a statement has said its thing, and would go on to repeat the question.
_AFTERTHOUGHTS = [
    *(
        f", {word} "
        for word in ("leading", "causing", "resulting", "making", "which", "such as", "especially", "particularly")
    ),
    *(f" {words} " for words in ("because", "leading to", "resulting in")),
]
_GRAMMAR_WORDS = {"been", "being", "does", "from", "have", "that", "their", "there", "they", "were", "with", "your"}
# One sentence, which does not begin with "of". A full stop within a word, as in 2.4, does not end it.
_SENTENCE = r"""
root ::= " " ([^o .] | "o" [^f] | "of" [a-z]) char{8,} end
char ::= [^\n.?!:] | "." [0-9a-z]
"""
_LINE = r'root ::= " " [^ \n] [^\n]{3,} "\n"'
# A small model likes to number a line or to quote it. Barring that in the grammar makes it write nonsense instead.
_NUMBERED_OR_QUOTED = re.compile(r'(?:[0-9]\. |- )?(?:"([^"]+)"|(.+))', re.S)


class _CutOffError(Exception):
    """The model ran on past the blank's length."""


def fill_in(request: FormRequest, post: Post) -> Reply:
    """The reply's transcript is what the model read and wrote after the prompt."""
    parts = {"system": request.prompt[: request.shared].strip(), "user": request.prompt[request.shared :].strip()}
    chat = {"messages": [{"role": role, "content": text} for role, text in parts.items() if text]}
    prompt = post("/apply-template", chat | {"chat_template_kwargs": {"enable_thinking": False}})["prompt"]
    written, counts = "", []

    def fill(blank: Blank) -> Any:
        nonlocal written
        written += "\n" if written else ""
        written += " ".join(filter(None, (blank.lead, blank.start)))
        barred = [[post("/tokenize", {"content": f" {word}"})["tokens"][0], False] for word in _avoided(blank)]
        found = post("/completion", {"prompt": prompt + written, "logit_bias": barred, **_decoding(blank)})
        counts.append((found["tokens_evaluated"], found["tokens_predicted"]))
        written += found["content"]
        if found["stop_type"] == "limit":
            raise _CutOffError
        return _value(blank, found["content"])

    try:
        text, whole = json.dumps(filled(request.form, fill), ensure_ascii=False), True
    except _CutOffError:
        text, whole = "", False
    usage = Usage(counts[0][0] if counts else 0, sum(count[1] for count in counts), 0.0)
    return Reply(text, usage, None if whole else "cut-off", transcript=written)


def _avoided(blank: Blank) -> set[str]:
    words = set(re.findall(r"\b[a-z]{4,}\b", blank.avoid)) - _GRAMMAR_WORDS
    return words | {word.capitalize() for word in words}


def _decoding(blank: Blank) -> dict[str, Any]:
    settings = {"temperature": _TEMPERATURES[blank.kind], "n_predict": blank.longest // 3 + 4}
    if blank.kind == "text":
        return settings
    if blank.kind == "line":
        return settings | {"grammar": _LINE, "stop": ["\n"]}
    if blank.kind == "choice":
        return settings | {"grammar": "root ::= " + " | ".join(json.dumps(f" {word}") for word in blank.options)}
    end = "?" if blank.kind == "question" else "."
    return settings | {"grammar": f'{_SENTENCE}end ::= "{end}"', "stop": _AFTERTHOUGHTS}


def _value(blank: Blank, written: str) -> Any:
    if blank.kind == "choice":
        return blank.options[written.strip()]
    text = (blank.start + written).strip()
    if blank.kind == "line" and (line := _NUMBERED_OR_QUOTED.fullmatch(text)):
        return line[1] or line[2]
    if blank.kind in ("line", "text"):
        return text
    return text[:1].upper() + text[1:].rstrip(".?,") + ("?" if blank.kind == "question" else ".")
