"""Secrets known by their own form: tokens with a vendor's prefix, and parts of URLs, headers and commands."""

import re
from collections.abc import Callable, Iterator

from ralph.system.secret_values import NAMES_A_SECRET, could_be_secret, is_placeholder, looks_generated

_PREFIXED = {
    "_": {
        r"[sr]k_(?:live|test)_": r"\w{10,}",
        r"gh[pousr]_": r"\w{20,}",
        r"github_pat_": r"\w{20,}",
        r"whsec_": r"\w{20,}",
        r"npm_": r"[A-Za-z0-9]{30,}",
        r"hf_": r"[A-Za-z0-9]{30,}",
        r"dop_v1_": r"\w{30,}",
        r"shpat_": r"\w{30,}",
    },
    "-": {
        r"sk-": r"[\w-]{20,}",
        r"glpat-": r"[\w-]{20,}",
        r"xox[abeprs]-": r"[\w-]{10,}",
        r"GOCSPX-": r"[\w-]{20,}",
        r"pypi-": r"AgE[\w-]{30,}",
        r"AGE-SECRET-KEY-": r"1\w{20,}",
    },
    r"\.": {r"ya29\.": r"[\w.-]{20,}", r"SG\.": r"[\w-]{16,}+\.[\w-]{16,}", r"hvs\.": r"[\w-]{20,}"},
    "I": {r"A[KS]I": r"A[A-Z0-9]{16}\b", r"AI": r"za[\w-]{30,}"},
    "J": {
        r"eyJ": r"[\w-]{8,}+\.[\w-]{8,}+\.[\w.-]*[\w-]",
        r"LS0tLS1CRUdJ": r"TiB(?:QUklW|SU0EgUFJJ|FQyBQUkl|PUEVOU1NI)[\w+/=]+",  # a private key in base64 once more
    },
}
"""A token's prefix and its rest, by the prefix's last character: a search for that is what makes this fast."""


def _token_pattern(last: str, forms: dict[str, str]) -> re.Pattern[str]:
    starts_word = r"(?:(?<![\w-]{0})|(?<=\\[nt]{0}))"
    each = (f"(?<=({prefix})){starts_word.format(prefix)}{rest}" for prefix, rest in forms.items())
    return re.compile(rf"{last}(?=[\w.-]{{10}})(?:{'|'.join(each)})", re.A)


_TOKENS = [_token_pattern(last, forms) for last, forms in _PREFIXED.items()]

_WORD = r"""[^\s"'`\\<>,;&]"""
_HEADER = r"""(?:\\?["'])?\]?[ ]?(?:[:=]|=>|,(?=[ ]?["'](?:basic|bearer) ))[ ]{0,9}\[?(?:\\?["'])?"""


def _is_given(value: str) -> bool:
    """Where only a secret can stand."""
    return not is_placeholder(value) and not re.fullmatch("pass|password|PASS|PASSWORD|TOKEN", value)


def _is_credential(value: str) -> bool:
    return len(value) > 5 and could_be_secret(value) and not NAMES_A_SECRET.fullmatch(value)


def _is_token(value: str) -> bool:
    return could_be_secret(value) and looks_generated(value, 8) and "(" not in value and "[" not in value


def _is_bearer(value: str) -> bool:
    """The word is common in prose too."""
    return _is_token(value) or (could_be_secret(value) and bool(re.match(r"[A-Z]{3,}[a-z]{4}|\w+-\w+-\w", value)))


_URL = r""":\\?/\\?/[^\s:/"'<>\[]{0,100}:(?!\d{1,5}[/?#,;])([^\s"<>]{1,200}?)@(?![^\s/"'<>,;?]{0,100}@)"""
_SCHEME = r"(?:basic|bearer|token|bot|api-?key|negotiate|ntlm)"
_IN_CONTEXT: list[tuple[str, re.Pattern[str], Callable[[str], bool]]] = [
    (kind, re.compile(pattern), is_secret)
    for kind, pattern, is_secret in (
        ("password", _URL, _is_given),
        ("token", r"://(?<!ssh://)([\w-]{20,200})(?::|:x-oauth-basic)?@", _is_token),
        ("password", r"%3a%2f%2f[\w.-]{0,100}%3a((?:(?!%2f)[\w%.-]){1,200}?)%40", _is_given),
        ("password", r"jdbc:oracle:\w{1,9}:\w{1,100}/([^\s@]{1,200})@", _is_given),
        ("password", r"\$\{\w{0,60}(?:password|secret|token|api_key):[-=]?([^\s}$?+]{1,200})\}", _is_credential),
        ("token", rf"sig(?:(?<=[?&; ]sig)|(?<=amz-sig)|(?<=goog-sig))(?:nature)?=({_WORD}+)", _is_token),
        ("token", r"/(?:services/t\w{1,20}/b\w{1,20}/|api/webhooks/\d{9,30}/|bot\d{6,12}:)([\w-]+)", _is_token),
        ("token", r"bearer[ :]{1,9}([\w.~+/=|-]*[\w=])", _is_bearer),
        ("token", rf"authorization{_HEADER}{_SCHEME} +({_WORD}+)", _is_credential),
        ("token", rf"authorization{_HEADER}({_WORD}{{16,}}+)(?! {_WORD}{{12}})", _is_token),
        ("password", r"identified (?:with \w{1,40} )?by '([^'\n]{1,200})'", _is_given),
    )
]
_FLAG = re.compile(r"-(?<=\s-)(?:[upa]|-(?:proxy-)?user)")
_COMMAND = re.compile(
    r"\b(?:curl|mysql|mysqldump|mysqladmin|sshpass|docker login|redis-cli) (?:[^\n|;]|(?<=\\)\n\n?)*+\Z"
)
_ARGUMENT = r"""["']?((?<=")[^"\r\n]{1,200}|(?<=')[^'\r\n]{1,200}|[^\s"'`]{1,200})"""
_PASSWORD_FLAGS = {
    "curl": re.compile(r"""(?:-u ?|--(?:proxy-)?user[ =])["']?[^\s:"']{0,100}:([^\s"'`]{1,200})"""),
    "mysql": re.compile(rf"-p{_ARGUMENT}"),
    "sshpass": re.compile(rf"-p(?<=sshpass -p) ?{_ARGUMENT}"),
    "docker": re.compile(rf"-p {_ARGUMENT}"),
    "redis-cli": re.compile(rf"-a {_ARGUMENT}"),
}
_GO_ADDRESS = re.compile(r"""(?<=\w):(?!//)([^\s:"'@]{1,200})@(?:tcp|unix)\(""")
_COOKIES = re.compile(rf"""cookie{_HEADER}((?:[\w.-]{{1,100}}="?[^\s;"'\\]*+"?(?:; ?)?)++)""")
_COOKIE = re.compile(r"""([\w.-]+)="?([^\s;"]*)""")


def find_formats(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each. `lower` is the text in lower case."""
    for pattern in _TOKENS:
        for found in pattern.finditer(text):
            if not is_placeholder(found[0]) and re.search("[A-Z0-9]", found[0]):
                yield found.start(found.lastindex or 0), found.end(), "token"
    for kind, pattern, is_secret in _IN_CONTEXT:
        for found in pattern.finditer(lower):
            if is_secret(text[slice(*found.span(1))]):
                yield *found.span(1), kind
    yield from _find_flags(text, lower)
    if re.search(r"@(?:tcp|unix)\(", text):
        yield from ((*found.span(1), "password") for found in _GO_ADDRESS.finditer(text) if _is_given(found[1]))
    for header in _COOKIES.finditer(lower):
        for cookie in _COOKIE.finditer(text, *header.span(1)):
            name, value = cookie[1].lower(), cookie[2]
            is_telling = re.search("sess|sid|auth|token", name) or looks_generated(value, 12)
            if is_telling and name not in ("domain", "path") and _is_credential(value):
                yield *cookie.span(2), "cookie"


def _find_flags(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """A short flag takes a password only in certain commands."""
    for flag in _FLAG.finditer(lower):
        if command := _COMMAND.search(lower, max(flag.start() - 500, 0), flag.start()):
            pattern = next(pattern for name, pattern in _PASSWORD_FLAGS.items() if command[0].startswith(name))
            if (found := pattern.match(text, flag.start())) and _is_given(found[1]):
                yield *found.span(1), "password"
