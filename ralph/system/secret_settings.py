"""Secrets that are known by the name in front of them: `password: x`, `API_KEY=x`, `--token x`, `<secret>x</secret>`.

Code and prose have the same shapes, so the name, the punctuation and the value are weighed together.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from ralph.system.secret_values import NAMES_A_SECRET, WORD, could_be_secret, is_random, is_words, looks_generated

_QUOTE = r"""(?:\\{0,3}["'`]|&quot;)"""
_GAP = r"[ \t]{0,40}"
_AFTER_NAME = rf"""(?P<suffix>[a-z0-9_-]{{0,30}}+)(?:
    (?P<pair>{_QUOTE}?,?\s{{1,40}}{_QUOTE}?value{_QUOTE}?{_GAP}[:=] | ","value": | </key>\s{{0,40}}<string>)
  | (?P<block>:[ ][|>]-?\n\n?)
  | (?:{_QUOTE}\]?|\*\*)? (?::[ ]?&?str(?:ing)?(?=[ ]=))?
    (?P<sign>{_GAP}(?:=>|:=|\?=|=(?![=~])|:(?!:)|：)) (?:\*\*(?=[ ]))?
  | (?P<tag>(?:"|(?:[ ]\w{{1,20}}="[^"<>\n]{{0,200}}"){{1,4}})?>(?:<!\[cdata\[)?)
  | (?P<loose>[ ](?:is|was|to):?[ ] | {_QUOTE},(?=[ ]?["']) | \((?=["']) | {_GAP}\| | [ \t])
){_GAP}(?=\S)"""
# One pattern for each word, since a search for a literal is many times faster than one for alternatives.
_NAMES = [re.compile(word + _AFTER_NAME, re.X) for word in ("pass", "pwd", "secret", "token", "key", "auth", "credent")]
_NAME_BACKWARDS = re.compile(r"[\w.-]*")
_VALUE = re.compile(
    r"""(?P<open>\\{1,3}["']|&quot;)(?P<escaped>[^\r\n]{0,4000}?)(?P=open)
      | [bru]?(?P<quote>["'`])(?P<quoted>(?:\\[^\r\n]|(?!(?P=quote))[^\\\r\n]){0,4000}+)(?P=quote)
      | ["']?(?P<bare>(?:(?![,;&][\w.-]{1,40}[=:]|;[\w ]{1,30}=|\\[nrt"]|</|\]\]>|&amp;)[^\s"'`\x1b])++)""",
    re.X,
)
_ANY_VALUE = re.compile(r"""[=:][ \t]?["']?(?!//)([^\s"',]+)""")
_CODE = re.compile(r"[*&@!(\[]*[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*(?:[(\[<]|!\()|\(|\[")
_TYPE = re.compile(r"_?[A-Z][a-z]+[A-Z]|.*[!?]$")

_STAGE = r"(?: (?:prod|production|live|dev|test|staging|old|new|value|base|data|confirmation|plain))*$"
_PASSWORD = re.compile(rf"(?:pass(?:wor[dt]|wd|phrase|code)|\w (?:pass|pwd)|(?:require|ssh|store|key)pass){_STAGE}")
_SECRET = re.compile(
    r"(?:secret|(?:api|access|secret|private|account|auth|app|application|client|master|signing|encryption|license"
    rf"|subscription|shared) ?key|(?:api|access|auth|refresh|bearer|session|bot) ?token){_STAGE}"
)
_TOKEN = re.compile(rf"(?:token|\b(?:pass|pwd|masterauth)|credentials?){_STAGE}")
_MAYBE = re.compile(r"\b(?:password|secret|token|api ?key)s?\b|\bauth$|\w key$")
_HARMLESS = re.compile(
    r"\b(?:next|page|pagination|continuation|sync|resume|cancel\w*|lock|lease|fencing|idempotency|cache|partition|sort"
    r"|primary|foreign|public|pub|publishable|routing|object|dedup\w*|gpg|unexpected|[be]os|pad|first|second|single"
    r"|last) (?:token|key|pass)$|public key token|(?:existing|pull|tls) secret$| (?:ids?|name|file|path|dir|url|uri"
    r"|endpoint|env|ref|arn|type|at|time|version|count|sha|hash|commit|fingerprint|address)$"
)


def find_settings(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each. `lower` is the text in lower case."""
    for pattern in _NAMES:
        position = 0
        while found := pattern.search(lower, position):
            position = found.end()
            before = text[max(found.start() - 80, 0) : found.start()].replace("\r", "\n").rpartition("\n")[2]
            before = before[1:] if re.match(r"\+|-(?!-)", before) else before  # a line of a diff
            lead = before[: len(before) - len(_NAME_BACKWARDS.findall(before[::-1])[0])]
            name = before[len(lead) :] + text[found.start() : found.end("suffix")]
            if not (kind := _kind(name, lead[-1:])) or not (match := _VALUE.match(text, position)):
                continue
            group = next(group for group in ("escaped", "quoted", "bare") if match[group] is not None)
            value = match[group].rstrip(",;:)]}.") if group == "bare" else match[group]
            end = match.start(group) + len(value)
            if _Setting(kind, lead, name, found, value, group != "bare", text[end : end + 80]).is_secret():
                yield match.start(group), end, "password" if kind == "password" else "secret"
                position = match.end()
            elif len(match[0]) > 200:  # or a long line of names would be read once for each
                position = match.end() - 200


def find_generated_values(text: str) -> Iterator[tuple[int, int, str]]:
    """Values with a random part, whatever their names."""
    for found in _ANY_VALUE.finditer(text):
        if could_be_secret(found[1]) and is_random(found[1], 10):
            yield *found.span(1), "secret"


@lru_cache(1024)
def _kind(name: str, previous: str) -> str | None:
    """From `password`, where any word may be the secret, down to `maybe`, where only a long random one is."""
    words = " ".join(WORD.findall(name)).lower()
    if _HARMLESS.search(words) or name == "NOPASSWD":
        return None
    if name.lower() == "pwd" and previous == ";":
        return "password"
    for kind, pattern in (("password", _PASSWORD), ("secret", _SECRET), ("token", _TOKEN), ("maybe", _MAYBE)):
        if pattern.search(words):
            return kind
    return "maybe" if name == "key" and previous in ("?", "&") else None


@dataclass(frozen=True)
class _Setting:
    kind: str
    lead: str
    """What stands before the name on its line."""
    name: str
    between: re.Match[str]
    value: str
    is_quoted: bool
    rest: str
    """What follows the value."""

    def is_secret(self) -> bool:
        value = self.value
        if not could_be_secret(value) or self.lead.endswith(("${", "--- ")) or value.startswith("--"):
            return False
        if (self.between["tag"] and not self._is_element()) or (not self.is_quoted and _CODE.match(value)):
            return False
        if self.between["loose"] and not self._is_command():  # such as a sentence, or a row of a table
            return self.kind == "password" and looks_generated(value, 7) and value[0].isalnum() and "|" not in value
        if self.kind == "maybe":
            return is_random(value, 16) and (self.name.isupper() or not value.islower() or "secret" in self.name)
        if " " in value:  # a passphrase, unless it is a label or a message
            is_phrase = value[0].islower() and value.count(" ") > 1 and not NAMES_A_SECRET.search(value)
            return self.kind != "token" and (is_phrase or (self.kind == "password" and value[-1].isdigit()))
        if is_words(value) or value.isalpha():
            return looks_generated(value, 24) or (self._is_long_enough() and self._is_literal())
        if self.kind == "password":
            return not re.match(r"[a-z]+=[a-z]+$", value)
        return (looks_generated(value, 6 if self.kind == "secret" else 8) and "[" not in value) or (
            value.isdigit() and len(value) > 15
        )

    def _is_element(self) -> bool:
        return self.rest.startswith(("</", "]]>")) and bool(re.search(r'(?:<(?:\w+:)?|key=")$', self.lead))

    def _is_command(self) -> bool:
        """Whether a space or a comma is enough here to give a name its value."""
        if self.between["loose"].strip() not in ("", '",', "',"):
            return False
        if self.name.startswith("--") or self.name == "requirepass" or self.lead == "ENV ":
            return True
        is_sql = self.name == "PASSWORD" and self.between["loose"] == " "
        return self.is_quoted and (is_sql or self.lead[:-1].endswith(("getenv(", "environ.get(")))

    def _is_long_enough(self) -> bool:
        """A parser has tokens too, and a cluster has secrets with names."""
        if self.kind == "password":
            return True
        if "cred" in self.value or self.rest.startswith(" not "):
            return False
        if self.kind == "secret" or self.name.isupper() or self.lead.endswith(("?", "&")):
            return len(self.value) >= 6
        return len(self.value) >= 10 and not re.search("[_.:]|^same-", self.value) and not self.lead[-2:-1].isalpha()

    def _is_literal(self) -> bool:
        """Whether plain words are the value itself, rather than a variable, a type or the start of a sentence."""
        word, sign = self.value, self.between["sign"] or ""
        if re.sub(r"[\W_]", "", self.name.lower()).endswith(re.sub(r"[\W_]", "", word.lower())):
            return False
        if self.is_quoted or self.between["pair"] or self.between["block"] or self.between["tag"]:
            return word.lower() != "password"
        ends_line = bool(re.match(r"[ \t]*(?:[\r\n#]|$)", self.rest))
        if self.between["loose"]:
            return not word.isupper() and (ends_line or bool(re.match(r" (-|\w+://)", self.rest)))
        in_list = self.rest.startswith((",", ")", "}", "]", "."))
        is_hyphenated = re.fullmatch(r"\w+(-\w+)+", word) and not self.lead.endswith("$")  # as PowerShell's calls are
        if is_hyphenated or (sign == "=" and not in_list and self._is_variable()):
            return True
        if _TYPE.match(word) or re.search(r"\.|^[*&@:+!]", word) or self._names_a_variable():
            return False
        if word[-1].isdigit():
            return True
        if sign == "=":
            return not in_list or (bool(self.lead.strip()) and "(" not in self.lead and "_" not in word)
        if sign.strip() == "=":
            return ends_line and not self.lead and "_" not in word and not self.name.startswith(("self.", "this."))
        if self.kind == "password" and self.lead.strip() and "(" not in self.lead:
            return ends_line or bool(re.match(r" \w+=", self.rest))
        return ends_line and not self.lead.strip(" \t-")

    def _is_variable(self) -> bool:
        """Of the environment, or a flag."""
        return self.name.isupper() or self.name.startswith("--")

    def _names_a_variable(self) -> bool:
        return any(NAMES_A_SECRET.fullmatch(word) for word in WORD.findall(self.value))
