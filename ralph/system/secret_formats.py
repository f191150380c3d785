"""Secrets known by their own form: private keys, tokens with a vendor's prefix, and parts of URLs and headers."""

import re
from collections.abc import Callable, Iterator

from ralph.system.secret_settings import is_placeholder, looks_generated

LONGEST_KEY = 16_000
"""Characters from a private key's first line to its last."""

_EDGE = re.compile(r"---- ?(BEGIN|END) [A-Z0-9 ]{0,30}(?:PRIVATE KEY|Static key V1)(?: BLOCK)? ?-{4,5}")
_BASE64 = re.compile(r"\\+[nr]|((?:[A-Za-z0-9+/=]|\\/)++)")
_BREAK = r"(?:\s|\\+[nr])"
_ONLY_BASE64 = re.compile(rf"(?:{_BREAK}|[A-Za-z0-9+/=-])*+")
_ENDS_LINE = re.compile(r"""["',; +]{0,4}(?:[\r\n]|\\+[nr]|-----)""")
_FULL_LINE = 40
_BETWEEN_LINES = 200

_PREFIXED = [
    (r"sk-", r"[\w-]{20,}"),
    (r"k_", r"(?<=\b[sr]k_)(?:live|test)_\w{10,}"),
    (r"whsec_", r"\w{20,}"),
    (r"gh", r"[pousr]_\w{20,}"),
    (r"github_pat_", r"\w{20,}"),
    (r"glpat-", r"[\w-]{20,}"),
    (r"xox", r"[abeprs]-[\w-]{10,}"),
    (r"A", r"(?:[KS]IA[A-Z0-9]{16}\b|Iza[\w-]{30,}|GE-SECRET-KEY-1\w{20,})"),
    (r"GOCSPX-", r"[\w-]{20,}"),
    (r"ya29\.", r"[\w.-]{20,}"),
    (r"SG\.", r"[\w-]{16,}+\.[\w-]{16,}"),
    (r"npm_", r"[A-Za-z0-9]{30,}"),
    (r"pypi-", r"AgE[\w-]{30,}"),
    (r"hf_", r"[A-Za-z0-9]{30,}"),
    (r"hvs\.", r"[\w-]{20,}"),
    (r"dop_v1_", r"\w{30,}"),
    (r"shpat_", r"\w{30,}"),
    (r"eyJ", r"[\w-]{8,}+\.[\w-]{8,}+\.[\w.-]*[\w-]"),
    (r"LS0tLS1CRUdJTiB", r"(?:QUklW|SU0EgUFJJ|FQyBQUkl|PUEVOU1NI)[\w+/=]+"),  # a private key in base64 once more
]
# The prefix comes before the test for a word's start, since a search for a literal is many times faster.
_TOKENS = [
    re.compile(prefix + ("" if prefix == "k_" else rf"(?:(?<![\w-]{prefix})|(?<=\\[nt]{prefix}))") + rest, re.A)
    for prefix, rest in _PREFIXED
]

_WORD = r"""[^\s"'`\\<>,;&]"""
_HEADER = r"""(?:\\?["'])?\]?[ ]?(?:[:=]|=>|,(?=[ ]?["'](?:basic|bearer) ))[ ]{0,9}\[?(?:\\?["'])?"""
_ARGUMENT = r"""["']?((?<=")[^"\n]{1,200}|(?<=')[^'\n]{1,200}|[^\s"'`]{1,200})"""
_SAME_COMMAND = r"\b(?:[^\n|;]|(?<=\\)\n){0,300}?\s"


def _is_password(value: str) -> bool:
    return value.lower() not in ("password", "pass", "passwd", "pwd", "pw", "secret", "token")


def _is_token(value: str) -> bool:
    return looks_generated(value, 8) and "(" not in value and "[" not in value


_IN_CONTEXT: list[tuple[str, re.Pattern[str], Callable[[str], bool]]] = [
    (kind, re.compile(pattern), is_secret)
    for kind, pattern, is_secret in (
        (
            "password",
            r""":\\?/\\?/[^\s:/"'<>\[]{0,100}:(?!\d{1,5}[/?#,;])([^\s"'<>]{1,200}?)@(?![^\s/"'<>,;?]{0,100}@)""",
            _is_password,
        ),
        ("token", r"://(?<!ssh://)([\w-]{20,200})(?::|:x-oauth-basic)?@", _is_token),
        ("password", r"%3a%2f%2f[\w.-]{0,100}%3a((?:(?!%2f)[\w%.-]){1,200}?)%40", _is_password),
        ("password", r"jdbc:oracle:\w{1,9}:\w{1,100}/([^\s@]{1,200})@", _is_password),
        ("token", rf"sig(?:(?<=[?&;]sig)|(?<=amz-sig)|(?<=goog-sig))(?:nature)?=({_WORD}+)", _is_token),
        ("token", r"hooks\.slack\.com/services/\w{1,20}/\w{1,20}/(\w+)", _is_token),
        ("token", r"/api/webhooks/\d{9,30}/([\w-]+)", _is_token),
        ("token", r"/bot\d{6,12}:([\w-]+)", _is_token),
        ("token", r"bearer[ :]{1,9}([\w.~+/=|-]*[\w=])", _is_token),
        (
            "token",
            rf"authorization{_HEADER}(?:basic|bearer|token|bot|api-?key|negotiate|ntlm) +({_WORD}++)(?! [a-z]+ )",
            lambda value: len(value) > 5 and _is_password(value) and not re.fullmatch(r"[a-z_]{1,14}|[A-Z_]+", value),
        ),
        (
            "token",
            rf"authorization{_HEADER}({_WORD}++)(?! {_WORD}{{12}})",
            lambda value: _is_token(value) and len(value) > 15,
        ),
        (
            "password",
            rf"""curl{_SAME_COMMAND}(?:-u ?|--(?:proxy-)?user[ =])["']?[^\s:"']{{0,100}}:([^\s"'`]+)""",
            _is_password,
        ),
        ("password", rf"mysql(?:dump|admin)?{_SAME_COMMAND}-p(?!\d+\b|ort\b){_ARGUMENT}", _is_password),
        ("password", rf"sshpass -p ?{_ARGUMENT}", _is_password),
        ("password", rf"docker login{_SAME_COMMAND}-p {_ARGUMENT}", _is_password),
        ("password", rf"redis-cli{_SAME_COMMAND}-a {_ARGUMENT}", _is_password),
        ("password", r"identified (?:with \w{1,40} )?by '([^'\n]{1,200})'", _is_password),
    )
]
_COOKIES = re.compile(rf"""cookie{_HEADER}((?:[\w.-]{{1,100}}="?[^\s;"'\\]*+"?(?:; ?)?)++)""")
_COOKIE = re.compile(r"""([\w.-]+)="?([^\s;"]*)""")


def find_formats(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each. `lower` is the text in lower case."""
    for pattern in _TOKENS:
        for found in pattern.finditer(text):
            if not is_placeholder(found[0]) and re.search("[A-Z0-9]", found[0][3:]):
                yield found.start() - found[0].startswith("k_"), found.end(), "token"
    for kind, pattern, is_secret in _IN_CONTEXT:
        for found in pattern.finditer(lower):
            if not is_placeholder(value := text[slice(*found.span(1))]) and is_secret(value):
                yield *found.span(1), kind
    for header in _COOKIES.finditer(lower):
        for cookie in _COOKIE.finditer(text, *header.span(1)):
            shortest = 6 if re.search("sess|sid|auth|token", cookie[1], re.I) else 12
            is_attribute = cookie[1].lower() in ("domain", "path", "expires")
            if not is_attribute and not is_placeholder(cookie[2]) and looks_generated(cookie[2], shortest):
                yield *cookie.span(2), "cookie"


def find_private_keys(text: str) -> Iterator[list[tuple[int, int]]]:
    """For each key, where its lines are. A log may put a prefix on each, or have lost the key's start or end."""
    edges = list(_EDGE.finditer(text))
    for before, after in zip([None, *edges], [*edges, None], strict=True):
        start, end = before.end() if before else 0, after.start() if after else len(text)
        opened, closed = bool(before and before[1] == "BEGIN"), bool(after and after[1] == "END")
        if opened and closed and end - start < LONGEST_KEY:
            lines = _whole_key(text, start, end)
        elif opened:
            lines = _lines_next_to(start, _runs(text, start, min(end, start + LONGEST_KEY)))
        elif closed:
            lines = _lines_next_to(end, _runs(text, max(start, end - LONGEST_KEY), end)[::-1])[::-1]
        else:
            continue
        if lines:
            yield lines


def _runs(text: str, start: int, end: int) -> list[re.Match[str]]:
    return [run for run in _BASE64.finditer(text, start, end) if run[1]]


def _whole_key(text: str, start: int, end: int) -> list[tuple[int, int]]:
    runs = _runs(text, start, end)
    if _ONLY_BASE64.fullmatch(text, start, end) and not re.search(r"\b[a-z]+ [a-z]+\b", text[start:end]):
        return [run.span() for run in runs]
    lines, previous = [], None
    for run in runs:
        if _is_full(run):
            previous = run
        elif previous and _ENDS_LINE.match(text, run.end()) and len(run[0]) % 4 == 0:
            previous = None  # the last line is shorter
        else:
            continue
        lines.append(run.span())
    return lines


def _lines_next_to(edge: int, runs: list[re.Match[str]]) -> list[tuple[int, int]]:
    lines = []
    for run in runs:
        distance = min(abs(run.start() - edge), abs(run.end() - edge))
        if distance > _BETWEEN_LINES:
            break
        if _is_full(run) or (distance <= 4 and looks_generated(run[0], 8)):
            lines.append(run.span())
            edge = run.end() if run.start() >= edge else run.start()
    return lines


def _is_full(run: re.Match[str]) -> bool:
    return len(run[0]) >= _FULL_LINE and not re.fullmatch("[0-9a-f]+|=+", run[0])
