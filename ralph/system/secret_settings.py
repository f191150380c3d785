"""Secrets that are known by the name in front of them: `password: x`, `API_KEY=x`, `--token x`, `<secret>x</secret>`.

Code and prose have the same shapes, so the name, the punctuation and the value are weighed together.
"""

import re
from collections.abc import Iterator

_QUOTE = r"""(?:\\{0,3}["'`]|&quot;)"""
_GAP = r"[ \t]{0,40}"
_AFTER_NAME = rf"""(?P<suffix>[a-z0-9_-]{{0,30}}+)(?:
    (?P<pair>{_QUOTE}?,?\s{{1,40}}{_QUOTE}?value{_QUOTE}?{_GAP}[:=]|",?"value":)
  | (?P<block>:[ ][|>]-?\r?\n)
  | (?:{_QUOTE}\]?|\*\*)?(?::[ ]?(?:str|string|&str)(?=[ ]=))?
    (?P<sign>{_GAP}(?:=>|:=|\?=|=(?![=~])|:(?!:)|：))(?:\*\*(?=[ ]))?
  | (?P<tag>>(?:<!\[cdata\[)?)
  | (?P<loose>[ ](?:is|was|to):?[ ]|{_QUOTE},|\(|{_GAP}\||[ \t])
){_GAP}(?=\S)"""
# One pattern for each word, since a search for a literal is many times faster than one for alternatives.
_NAMES = [
    re.compile(word + _AFTER_NAME, re.X) for word in ("pass", "pwd", "secret", "token", "key", "auth", "credential")
]
_BACKWARDS = re.compile(r"[\w.-]*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_VALUE = re.compile(
    r"""(?P<open>\\{1,3}["']|&quot;)(?P<escaped>[^\r\n]{0,4000}?)(?P=open)
      | [bru]?(?P<quote>["'`])(?P<quoted>(?:\\.|(?!(?P=quote))[^\\\r\n]){0,4000}+)(?P=quote)
      | ["']?(?P<bare>(?:(?![,;&][\w.-]{1,40}[=:]|;[\w ]{1,30}=|\\[nrt"]|</|\]\]>|&amp;)[^\s"'`\x1b])++)""",
    re.X,
)
_LINE_END = re.compile(r"[ \t]{0,80}(?:[\r\n#]|\Z)")

_STAGE = r"(?: (?:prod|production|live|dev|test|staging|old|new|value|base|data|confirmation|plain))*"
_PASSWORD = re.compile(
    rf"(?:pass(?:word|wd|phrase|code)|secret|\w (?:pass|pwd)|(?:require|ssh|store|key)pass){_STAGE}$"
)
_KEY_KINDS = (
    "api|access|secret|private|account|auth|app|application|client|master|signing|encryption|license|subscription"
)
_TOKEN = re.compile(rf"(?:token|(?:{_KEY_KINDS}|shared) ?key|\b(?:pass|pwd|masterauth)|credentials?){_STAGE}$")
_MAYBE = re.compile(r"\b(?:password|secret|token|api ?key)s?\b|\bauth$")
_HARMLESS = re.compile(
    r"\b(?:next|page|pagination|continuation|sync|resume|cancel\w*|lock|lease|fencing|idempotency|cache|partition|sort"
    r"|primary|foreign|public|pub|publishable|routing|single|object|dedup\w*|gpg|unexpected|[be]os|pad|first|second|last)"
    r" (?:token|key|pass)$|public key token"
    r"| (?:ids?|name|file|path|dir|url|uri|endpoint|env|ref|arn|type|at|time|version|count|sha|fingerprint|address)$"
)

_PLACEHOLDER = re.compile(
    r"""\$(?:[{(]|[A-Z_][A-Z\d_]*$|[a-z_]+(?:[A-Z][a-z]+)*$|\d$|env:) | [#%]?\{
    | %(?:\(|\w+%$|[a-z]$) | <.*>$ | <[a-z%]+$
    | \[[A-Za-z ]+[]:] | .*(?:\[redacted:|\*\*\*|\.\.\.|…|(?i:xxxx)|\$\{|\{\{) | [\W_]*$ | x+$
    | (?i:your|my)[_ -](?i:[a-z_ -]*)$ | (?i:[a-z_ -]*[_ -]here)$""",
    re.X,
)
_REFERENCE = re.compile(
    r"(?:[~.]{0,2}/[a-z.][\w.-]*(?:/[\w.-]+)+$|/[a-z]+$|[A-Z]:\\|\w+://|(?:env|file|vault|arn|ssm|secret):|![A-Za-z]+$)"
    r"|[A-Z]+(?:_[A-Z]+\d?)+$|\d{4}-\d\d-\d\d|v?\d+(?:\.\d+)+$|[\^~]\d+\.|\d{1,4}(?:ms|[smhd])$"
)
_CODE = re.compile(r"[*&@!(\[]*[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*(?:[(\[<]|!\()|\(|\[")
_NUMBER_IN_A_NAME = re.compile(r"(?<=[A-Za-z])(?:\d|32|64|256|509)(?![a-z\d])|_\d\d?_")
_LETTERS = re.compile(r"[*&@]{0,2}[A-Za-z_./:?-]+")
_NAMES_A_SECRET = re.compile(r"pass|pwd|secret|token|key|auth|cred|^pw$", re.I)
_STATES = frozenset(
    """none null nil undefined true false yes no on off str string bytes int bool boolean any text varchar object
    optional required empty unset set missing invalid incorrect wrong expired valid changed rotated reset hidden
    masked redacted removed filtered unknown unchanged ok failed error denied enabled disabled default inherit
    value data await new not n/a option options flag flags argument todo tbd""".split()  # noqa: SIM905
)


def is_placeholder(value: str) -> bool:
    """`${VAR}`, `<password>`, `****` and the like."""
    return bool(_PLACEHOLDER.match(value[:200]))


def looks_generated(value: str, shortest: int) -> bool:
    """Whether it is one long word that neither a language nor a programmer would make."""
    if len(value) < shortest or " " in value or not value.isascii() or value.isdigit():
        return False
    if _is_words(value):
        return any(len(word) >= 24 for word in _WORD.findall(value))
    return bool(re.search("[A-Za-z]", value) and re.search(r"\d|[a-z][A-Z]", value))


def _is_words(value: str) -> bool:
    """`tls.TokenProvider` or `made-up-word`. Random letters change their case far more often."""
    letters = _NUMBER_IN_A_NAME.sub("_", value)
    words = _WORD.findall(letters)
    return bool(_LETTERS.fullmatch(letters)) and sum(map(len, words)) >= 3.2 * len(words) - 3


def find_settings(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each. `lower` is the text in lower case."""
    for pattern in _NAMES:
        position = 0
        while found := pattern.search(lower, position):
            position = found.end()
            before = text[max(found.start() - 80, 0) : found.start()]
            lead = before[: len(before) - _BACKWARDS.match(before[::-1]).end()]  # type: ignore[union-attr]
            name = before[len(lead) :] + text[found.start() : found.end("suffix")]
            if not (kind := _kind(name, lead)) or not (match := _VALUE.match(text, position)):
                continue
            group = next(group for group in ("escaped", "quoted", "bare") if match[group] is not None)
            value = match[group].rstrip(",;:)]}.") if group == "bare" else match[group]
            start = match.start(group)
            if _is_secret(kind, value, _Setting(text, found, lead, name, group != "bare", start + len(value))):
                yield start, start + len(value), "password" if "pass" in name.lower() else "secret"
                position = match.end()
            elif len(value) > 200:  # or a long line of names would be read once for each
                position = match.end() - 200


def _kind(name: str, lead: str) -> str | None:
    words = " ".join(_WORD.findall(name)).lower()
    if _HARMLESS.search(words) or lead.endswith(("${", "[redacted:")) or name in ("PASS", "PWD", "NOPASSWD"):
        return None
    if _PASSWORD.search(words) or (name in ("Pwd", "pwd") and lead.endswith(";")):
        return "password"
    if _TOKEN.search(words):
        return "token"
    if (
        _MAYBE.search(words)
        or (name.isupper() and words.endswith(" key"))
        or (name == "key" and lead.endswith(("?", "&")))
    ):
        return "maybe"
    return None


class _Setting:
    """How a name and its value stand in the text."""

    def __init__(self, text: str, found: re.Match[str], lead: str, name: str, quoted: bool, end: int) -> None:
        self.name, self.quoted = name, quoted
        self.sign = found["sign"] or ""
        self.next = text[end : end + 1]
        self.ends_line = bool(_LINE_END.match(text, end))
        self.indent = lead.rpartition("\n")[2]
        self.is_flag = name.startswith("--")
        self.is_loose = bool(found["loose"]) and not (self.is_flag or (quoted and name == "PASSWORD"))
        self.is_markup = bool(found["pair"] or found["block"] or (found["tag"] and text.startswith(("</", "]]>"), end)))
        self.is_stray = bool(found["tag"] and not self.is_markup) or (found["loose"] == "(" and not quoted)


def _is_secret(kind: str, value: str, at: _Setting) -> bool:
    if (
        len(value) < 4
        or at.is_stray
        or value.lower() in _STATES
        or is_placeholder(value)
        or _REFERENCE.match(value[:200])
    ):
        return False
    if not at.quoted and _CODE.match(value):
        return False
    if kind == "maybe":
        return not at.is_loose and looks_generated(value, 16)
    if at.is_loose:
        return kind == "password" and looks_generated(value, 7) and value[0].isalnum() and "|" not in value
    if kind == "token":
        return (looks_generated(value, 8) and "[" not in value) or (
            at.name.isupper() and at.sign == "=" and _is_literal(value, at)
        )
    if " " in value:  # a passphrase, unless it is a label or a message
        return value[0].islower() and not _NAMES_A_SECRET.search(value) and value.count(" ") > 1
    return _is_literal(value, at) if _is_words(value) or value.isalpha() else True


def _is_literal(word: str, at: _Setting) -> bool:
    """Whether plain words are the value itself, rather than a variable, a type or the start of a sentence."""
    if word.lower().replace("-", "_").strip("_") in at.name.lower().replace("-", "_") or word.isdigit():
        return False
    if at.quoted or at.is_markup:
        return word.lower() != "password"
    if at.next in (",", ")", "}", "]", "."):
        return False
    if at.sign == "=" and (at.name.isupper() or at.is_flag):
        return True
    if re.search(r"[_.]|^[*&@:]|Str|Field|Type", word) or (_NAMES_A_SECRET.search(word) and not word.islower()):
        return False
    if at.is_flag:
        return not word.startswith("-") and (at.ends_line or "-" in word) and not word.isupper()
    if at.sign == "=":
        return not _NAMES_A_SECRET.fullmatch(word)
    if at.sign.strip() == "=":
        return at.ends_line and not at.indent and not at.name.startswith(("self.", "this."))
    return at.ends_line and not at.indent.strip(" \t-")
