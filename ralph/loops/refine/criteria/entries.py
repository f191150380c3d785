"""One entry of a criteria file, in any of the shapes that people and other tools give it."""

import re
from typing import Any

import yaml
from msgspec.structs import replace

from ralph.loops.refine.criteria.model import MOST_CRITERIA, Criterion, TextCheck
from ralph.loops.refine.criteria.patterns import compile_pattern
from ralph.loops.refine.criteria.yaml_values import Fields, Source, spelling
from ralph.system.text import one_line

MEASURES = ("contains", "not_contains", "regex", "not_regex", "min_words", "max_words", "keywords", "command")

_IDS = ("id", "name", "key", "label", "title")
_QUESTIONS = ("question", "rule", "criterion", "check", "pass", "prompt", "text", "description")
_GUIDANCE = ("fail", "guidance")
_KEYS = (*MEASURES, *_IDS, *_QUESTIONS, *_GUIDANCE, "type", "value", "required", "hidden")
_SCALES = ("scale", "levels", "max_score", "rating")
_JUDGED_TYPES = ("llm", "llm_judge", "judge", "judged", "model", "binary", "boolean", "bool", "yes_no", "question")
_CODE_TYPES = ("code", "script", "shell", "measured", *MEASURES)
_ASSERTIONS = re.compile(
    r"(not_)?(?:(i)?(contains)(?:_(any|all))?|(equals|starts_with|regex|is_json|llm_rubric))",
)
_RATING = re.compile(
    r"^(?:(?:please )?(?:rate|score|grade|rank) (?:the|this|it|its|how|from|each|on|overall)\b|on a scale\b"
    r"|how (?:well|good|\w+ (?:is|are))\b|to what (?:extent|degree)\b)"
    r"|^(?:rate|score|grade)\b.{0,200}\b(?:[01] ?(?:-|–|to) ?|out of )(?:5|10|100)\b"
    r"|\((?:score |rate )?[01] ?(?:-|–|to) ?(?:5|7|10|100)\)[.?]?$",
    re.I,
)
_MOST_REPEATS = 100_000


def read_item(source: Source, node: yaml.Node, name: str = "") -> list[Criterion]:
    """`name` is its key, where the criteria are a mapping. An id that is not given is left empty."""
    if isinstance(node, yaml.SequenceNode):
        if node.flow_style and not name:
            raise source.error(node, "a criterion cannot be a list. Put it in quotes if it starts with [.")
        return [criterion for item in node.value for criterion in read_item(source, item)]
    if not isinstance(node, yaml.MappingNode):
        return [judged(source, node, source.prose(node, "a criterion"), name)]
    found = source.fields(node)
    if len(found) == 1:
        [(word, (key, value))] = found.items()
        if isinstance(value, yaml.ScalarNode) and _is_sentence(source, word, key, value):
            return [judged(source, node, f"{key.value}: {source.prose(value, f'the text after `{key.value}`')}", name)]
        if word not in _KEYS and not isinstance(value, yaml.ScalarNode):  # a name, or the heading of a group
            source.refuse_typo(key, MEASURES)
            return read_item(source, value, key.value)
    return _from_fields(source, node, found, name)


def judged(source: Source, node: yaml.Node, question: str, name: str = "") -> Criterion:
    question = " ".join(question.split())
    if not any(character.isalpha() for character in question):
        raise source.error(
            node, f"{one_line(question, 40)!r} is not a question. Write one that has a yes or no answer."
        )
    if slip := re.match(rf"({'|'.join(MEASURES)}) ?[:=：](?!.*\?$)", question):
        raise source.error(
            node,
            f"this looks like a `{slip[1]}` check, but would be read as a question for the judge. "
            f"Write `{slip[1]}: VALUE`, with a colon and a plain space.",
        )
    if _RATING.search(question) or _RATING.search(question.partition(": ")[2]):
        raise _no_ratings(source, node)
    return Criterion(name, question)


def _no_ratings(source: Source, node: yaml.Node) -> Exception:
    return source.error(
        node,
        "this asks for a rating, and ralph needs yes or no, or a number that a command prints. "
        'Ask what a good text has, such as "Does the first sentence give the result?"',
    )


def _is_sentence(source: Source, word: str, key: yaml.Node, value: yaml.Node) -> bool:
    """Whether `key: value` is really one question with a colon in it, like `Tone: is it free of blame?`."""
    asks = value.value.rstrip().endswith(("?", "？"))
    if word in _KEYS:
        return word != "question" and key.value[:1].isupper() and asks and word not in ("regex", "not_regex", "rule")
    if not asks or "_" in key.value:
        source.refuse_typo(key, MEASURES)
    return (
        asks
        or not value.value.isascii()
        or (len(f"{key.value} {value.value}".split()) > 2 and not re.fullmatch(r"[a-z]+(_[a-z]+)+", key.value))
    )


def _from_fields(source: Source, node: yaml.Node, found: Fields, name: str) -> list[Criterion]:
    unknown = [(word, key, value) for word, (key, value) in found.items() if word not in _KEYS]
    for word, key, value in unknown:
        if word in _SCALES:
            raise _no_ratings(source, key)
        if value.value == "" and getattr(node, "flow_style", False):
            raise source.error(key, f"a comma cuts off `{one_line(key.value, 60)}`. Put the whole text in quotes.")
        source.warn_unused(key, _KEYS)

    def given(words: tuple[str, ...]) -> list[str]:
        present = (word for word in words if word in found and found[word][1].value != "")
        return [" ".join(source.prose(found[word][1], f"`{word}`").split()) for word in present]

    names, prose = given(_IDS), given(_QUESTIONS)
    checks = [_check(source, word, found[word][1]) for word in MEASURES[:6] if word in found]
    command = source.text(found["command"][1], "`command`").strip() if "command" in found else ""
    words = _keywords(source, found["keywords"][1]) if "keywords" in found else []
    kind = spelling(source.text(found["type"][1], "`type`")) if "type" in found else "llm"
    base = Criterion(
        id=names[0] if names else name,
        checks=tuple(checks),
        command=command,
        required="required" in found and source.flag(found["required"][1], "`required`"),
        hidden="hidden" in found and source.flag(found["hidden"][1], "`hidden`"),
    )
    if base.required and base.hidden:
        raise source.error(node, "a hidden criterion earns no point, so it cannot be required. Choose one of the two.")
    if (assertion := _ASSERTIONS.fullmatch(kind)) and ("value" in found or not (checks or command or words)):
        return [_assertion(source, node, found, assertion, base)]
    if kind not in (*_JUDGED_TYPES, *_CODE_TYPES):
        if kind in ("score", "likert", *_SCALES):
            raise _no_ratings(source, node)
        typed = one_line(found["type"][1].value, 40)
        raise source.error(found["type"][1], f"ralph cannot check the type `{typed}`. Use a `command` or a question.")
    if "value" in found:
        raise source.error(found["value"][0], "`value` needs a `type` such as contains, regex or llm-rubric.")
    if words:
        if checks or command:
            raise source.error(node, "`keywords` makes one criterion of each word. Give it an entry of its own.")
        return [
            replace(
                base,
                id=f"{base.id}-{word}" if base.id else word,
                checks=(TextCheck("keyword", (word,), any_case=True),),
            )
            for word in words
        ]
    if checks or command:
        _check_bounds(source, node, checks)
        return [replace(base, question=" ".join(prose))]
    if kind in _CODE_TYPES:
        raise source.error(
            node, f"this is a `{kind}` check, but has no `command`. Add one, or a measure like max_words."
        )
    if not prose and names and names[-1].endswith("?"):
        prose, base = names[-1:], replace(base, id=names[0] if len(names) > 1 else name)
    if not prose:
        what = f"`{one_line(unknown[0][1].value, 60)}` is not a kind of criterion" if unknown else "this checks nothing"
        raise source.error(node, f"{what}. Give a `question`, or one of: {', '.join(MEASURES)}.")
    guidance = [*prose[1:], *(f"It fails if: {text}" for text in given(("fail",))), *given(("guidance",))]
    return [replace(base, question=judged(source, node, prose[0]).question, guidance=" ".join(guidance))]


def _check(source: Source, word: str, node: yaml.Node) -> TextCheck:
    negated = word.startswith("not_")
    if word.endswith("_words"):
        limit = str(source.whole(node, f"`{word}`", 1, 10_000_000))
        return TextCheck("min_words" if word == "min_words" else "max_words", (limit,))
    if word.endswith("regex"):
        return TextCheck("regex", (read_pattern(source, node, source.prose(node, f"`{word}`")),), negated=negated)
    values = source.texts(node, f"`{word}`")
    if isinstance(node, yaml.SequenceNode) and node.flow_style and len(values) == 1 and not node.value[0].style:
        source.warn(node, f"read as `{one_line(values[0], 60)}`. To look for the brackets too, put them in quotes.")
    return TextCheck("contains", tuple(values), "any" if negated else "all", negated)


def _check_bounds(source: Source, node: yaml.Node, checks: list[TextCheck]) -> None:
    bounds = [int(check.values[0]) for check in checks if check.kind.endswith("_words")]
    if bounds != sorted(bounds):
        raise source.error(node, "`min_words` is above `max_words`, so no text can pass. Swap them.")


def _keywords(source: Source, node: yaml.Node) -> list[str]:
    words = source.texts(node, "`keywords`")
    words = [word.strip() for word in (words if isinstance(node, yaml.SequenceNode) else re.split("[,\n]", words[0]))]
    if len(words) > MOST_CRITERIA:
        raise source.error(node, f"each keyword is a criterion, and the limit is {MOST_CRITERIA}. Use fewer.")
    if not any(words):
        raise source.error(node, "`keywords` holds no word. Give some, such as [retention, churn].")
    return list(filter(None, words))


def _assertion(source: Source, node: yaml.Node, found: Fields, kind: re.Match[str], base: Criterion) -> Criterion:
    """A promptfoo assertion."""
    negated, any_case, _, needs, other = kind.groups()
    if (other == "is_json") == ("value" in found):
        problem = "cannot check `is-json` against a schema" if "value" in found else "needs a `value` here"
        raise source.error(node, f"ralph {problem}. Give the text to look for, or use a `command`.")
    values = []
    if "value" in found:
        value = found["value"][1]
        values = source.texts(value, "`value`") if needs else [source.prose(value, "`value`")]
        if needs and isinstance(value, yaml.ScalarNode):
            values = [part.strip() for part in values[0].split(",") if part.strip()] or values
        if any(text.startswith("file://") or re.search(r"\{\{.*\}\}", text[:2000]) for text in values):
            raise source.error(value, "ralph fills in no variables and loads no files here. Write the value out.")
    if other == "llm_rubric":
        return replace(base, question=judged(source, node, values[0]).question, inverted=bool(negated))
    if other == "regex":
        pattern = read_pattern(source, node, values[0])
        values = [f"(?-m){pattern}" if re.search(r"[\^$]", pattern) else pattern]
    name: Any = other or "contains"
    check = TextCheck(name, tuple(values), "any" if needs == "any" else "all", bool(negated), bool(any_case))
    return replace(base, checks=(*base.checks, check))


def read_pattern(source: Source, node: yaml.Node, pattern: str) -> str:
    if "\b" in pattern:
        raise source.error(node, r"in double quotes, \b is a backspace. Use single quotes, or write \\b.")
    # Counted repeats are written out when a pattern is compiled, and those of nested groups multiply.
    size, longest = 1, 1
    for group, times in re.findall(r"(\))?\s*\{\s*([0-9]{1,12})", pattern):
        size, longest = (min(size * max(int(times), 1), 10**12), longest) if group else (size, max(longest, int(times)))
    if len(pattern) > 10_000 or size * longest > _MOST_REPEATS:
        raise source.error(node, "this regular expression is too large. Use smaller counts, or `min_words`.")
    try:
        compile_pattern(pattern)
    except Exception as error:  # the library lets out several kinds of error for a bad pattern
        raise source.error(node, f"not a valid regular expression ({error}). For plain text, use `contains`.") from None
    return pattern
