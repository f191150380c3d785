"""What a value looks like on its own: a placeholder, a name, or something random."""

import re

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
NAMES_A_SECRET = re.compile(r"pass(?:word|wd|phrase)?|pwd?|secret|token|key|auth|cred(?:ential)?s?", re.I)

_ENOUGH = 200
"""Characters that tell what a value is."""
_PLACEHOLDER = re.compile(
    r"""\$(?:[{(]|[A-Z_][A-Z\d_]*$|[a-z_]+(?:[A-Z][a-z]+)*$|\d$|env:) | [#%]?\{ | %(?:\(|\w+%$|[a-z]$)
    | <.*>$ | <[a-z%]+$ | \[[A-Za-z ]+[]:] | [\W_]*$ | x+$ | .*(?:\[redacted:|\*\*\*|\.\.\.|…|(?i:xxxx)|\$\{|\{\{)
    | (?i:your[a-z_ -]*|[a-z_ -]*[_ -]here|(?:change|replace)[_-]?me)$""",
    re.X,
)
_REFERENCE = re.compile(
    r"(?:[~.]{0,2}/[a-z.][\w.-]*(?:/[\w.-]+)+$|/[a-z]+$|[A-Z]:\\|\w+://|(?:env|file|vault|arn|ssm|secret):|![A-Za-z]+$)"
    r"|[A-Z]+\d{0,2}(?:_[A-Z]+\d?)+$|\d{4}-\d\d-\d\d|v?\d+(?:\.\d+)+$|[\^~]\d+\.|\d{1,4}(?:ms|[smhd])$"
)
_STATES = frozenset(
    """none null undefined true false string bytes bool boolean text varchar object optional required empty unset
    missing invalid incorrect wrong expired valid changed rotated rotation reset hidden masked redacted removed filtered
    unknown unchanged failed error denied rejected accepted mismatch timeout enabled disabled default inherit value data
    await todo option options flag flags argument header tokens include requires""".split()  # noqa: SIM905
)
_NUMBER_IN_A_NAME = re.compile(r"(?<=[A-Za-z])(?:\d|32|64|256|509)(?![a-z\d])|_\d\d?_")
_LETTERS = re.compile(r"[*&@+!]{0,2}[A-Za-z_./:?-]+!?")


def is_placeholder(value: str) -> bool:
    """`${VAR}`, `<password>`, `****` and the like."""
    return bool(_PLACEHOLDER.match(value[:_ENOUGH]))


def could_be_secret(value: str) -> bool:
    """Not a placeholder, a word such as `missing`, a path, a version or the name of a variable."""
    if len(value) < 4 or value.lower().rstrip("!?") in _STATES:
        return False
    return not is_placeholder(value) and not _REFERENCE.match(value[:_ENOUGH])


def is_words(value: str) -> bool:
    """`tls.TokenProvider` or `made-up-word`. Random letters change their case far more often."""
    letters = _NUMBER_IN_A_NAME.sub("_", value[:_ENOUGH])
    words = WORD.findall(letters)
    return bool(_LETTERS.fullmatch(letters)) and sum(map(len, words)) >= 3.2 * len(words) - 3


def looks_generated(value: str, shortest: int) -> bool:
    """Whether it is one long word that neither a language nor a programmer would make."""
    if len(value) < shortest or " " in value or not value.isascii():
        return False
    if is_words(value):
        return any(len(word) >= 24 for word in WORD.findall(value))
    return bool(re.search("[A-Za-z]", value) and re.search(r"\d|[a-z][A-Z]", value))


def is_random(value: str, shortest: int) -> bool:
    """Whether it has that many generated characters in a row. A host name, a date or a UUID has breaks."""
    return " " not in value and any(looks_generated(part, shortest) for part in re.split(r"[^A-Za-z0-9+]", value))
