"""What is left of a log line without its variable parts. No I/O."""

import re

_LONGEST = 2000
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d\b| [AP]M\b)?"
_DATE = rf"\d{{1,4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d{{2,4}}[T :_]|(?:\d\d? )?{_MONTH} +\d{{1,4}},? (?:\d{{4}} )?"
_TIME = re.compile(rf"\b(?:(?:{_DATE})?{_CLOCK}|(?:{_DATE})\d\d:\d\dZ?)")
_EPOCH = re.compile(r"(?:^\W?|\b(?:ts|t|time\w*)\"?[=:] ?\"?)(1\d{9}(?:\d{3}){0,3}(?:\.\d+)?)\b", re.I)
_NAMED_DATE = re.compile(rf"\b(?:{_DAY},? +)?(?:\d\d?[ /-])?{_MONTH}(?=[ /-]+\d)")
_VARIABLE = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
        | [0-9a-fA-F]{1,4}(?::{1,2}[0-9a-fA-F]{1,4}){3,7}\b
        | [A-Za-z]*+\d[A-Za-z0-9]*+
        | [a-f]{7,}\b
    )""",
    re.X,
)
_NAME = re.compile(r"[A-Za-z]\d[a-z]{1,2}|[A-Z][a-z]*\d{1,2}(?:[A-Z][a-z]{2,})+|(?:[A-Z][a-z]{2,}){2,}\d{1,2}")
_ID_FIELD = re.compile(r"""((?:[_.-]id|Id|ID|\bid)"?(?:=|: ?)"?)[\w+/#-]+""")
_ADDRESS = re.compile(r"(?<![\w.+#-])[\w.+#-]+@[\w.#-]+")
_RUN = re.compile(r"-?#(?:[-+.,:/_ ]*#)*")
_SPACES = re.compile(r"[ \t]+")
_CODE = re.compile(
    r"""(?: HTTP(?:/[\d.]+)?"?
        | (?:[sS]tatus|STATUS|[cC]ode|errno|Errno|signal|level|exit(?:ed)?(?:\ with)?)\\?"?\ ?[=:]?
        | (?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)[ ,;]+/[^\s,;]*+(?:\ ->|\ -|[,;])?(?=\ ?[1-5]\d\d\b)
        | returned | responded(?:\ with)? | Completed(?=\ \d+\ [A-Z]) | \|(?=\ [1-5]\d\d\ \|)
    )\ *\\?"?(-?\d{1,3})(?![\w.:/]\w|\w|\ (?:ms|rows|items|results|records|bytes)\b(?!=))""",
    re.X,
)


def kind_of(line: str) -> str:
    """The line with `#` for each time, number, id, hash and address. Status and exit codes follow it, as they count."""
    codes = codes_in(line)
    return f"{wording_of(line)} [{' '.join(codes)}]" if codes else wording_of(line)


def wording_of(line: str) -> str:
    text = _NAMED_DATE.sub("#", line[:_LONGEST])
    text = _VARIABLE.sub(lambda word: word[0] if _NAME.fullmatch(word[0]) else "#", text)
    text = _ID_FIELD.sub(r"\1#", text)
    if "@" in text:
        text = _ADDRESS.sub("#", text)
    return _RUN.sub("#", _SPACES.sub(" ", text)).strip()


def codes_in(line: str, code: re.Pattern[str] = _CODE) -> tuple[str, ...]:
    """The numbers that say how something ended: an HTTP status, an exit code, a level."""
    return tuple(code.findall(line, 0, _LONGEST))


def code_pattern(first_line: str) -> re.Pattern[str]:
    """What finds the codes in a file: their column, if the line is a header that names one."""
    for mark in ",;\t":
        names = [name.strip('" ') for name in first_line.split(mark)]
        if len(names) > 2 and all(re.fullmatch(r"[^\d=:{]*", name) for name in names):
            for at, name in enumerate(names):
                if re.fullmatch(r"(?:.*[-_. ])?(?:status(?:.?code)?|(?:exit|response).?code)", name, re.I):
                    return re.compile(rf'^(?:(?:"[^"]*"|[^{mark}"])*+{mark}){{{at}}}[ "]*(\d{{1,3}})\b')
    return _CODE


def time_in(line: str) -> str:
    """The first time in it, as it is written, or nothing."""
    if found := _TIME.search(line, 0, _LONGEST):
        return found[0]
    return found[1] if (found := _EPOCH.search(line, 0, _LONGEST)) else ""
