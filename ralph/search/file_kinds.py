"""What a file holds, told from its name and its start. No I/O."""

import re
from enum import IntEnum
from typing import Literal

from ralph.search.repeats import shapes

Kind = Literal["code", "json", "table", "log", "settings", "prose"]

_SUFFIXES: dict[Kind, str] = {
    "code": """py pyi pyx js jsx mjs cjs ts tsx mts cts vue svelte go rs java kt kts scala groovy gradle c h cc cpp cxx
        hh hpp cu m mm cs fs swift dart zig nim rb rake php pl pm lua r jl ex exs erl hs ml clj sh bash zsh ksh ps1 sql
        proto sol tf css scss""",
    "json": "json jsonl ndjson har ipynb",
    "table": "csv tsv",
    "log": "log",
    "settings": "yaml yml toml ini cfg conf properties env xml lock",
    "prose": "md markdown mdx rst adoc org tex html htm eml",
}
_BY_SUFFIX = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_STAMPED = re.compile(r"\d\d:\d\d|\d{4}[-/]\d\d|^\W?\d+\b(?![.)] )|\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b")
_LICENCE = re.compile(
    r"(?:^|/)(?:(?:(?:UN)?LICEN[CS]E|COPYING|COPYRIGHT|NOTICE|THIRD.PARTY.\w+)(?:[-_.][^/]*)?|LICEN[CS]ES/[^/]+"
    r"|(?i:(?:mit-)?licen[cs]es?(?:\.(?:txt|md|rst))?))$"
)
_GENERATED = re.compile(r"(?:[.-]lock(?:\.json|\.yaml|\.hcl|file)?|shrinkwrap\.json|\bgo\.sum|\.min\.\w+|s\.map)$")
_TEST = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__|testdata)/|(?:^|/)(?:test_|conftest)|[._](?:test|spec)\.\w+$")
_CHANGES = re.compile(r"(?:^|/)(?:changelog|changes|history|news)(?:\.\w+)?$")


class Role(IntEnum):
    """The likeliest to hold a cause comes first."""

    MAIN = 0
    TEST = 1
    DOCS = 2
    CHANGELOG = 3
    GENERATED = 4
    LICENCE = 5


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def kind_of_file(name: str, start: str) -> Kind:
    known = _BY_SUFFIX.get(suffix_of(name))
    if known and known != "log":
        return known
    if start.startswith("#!") or name.rpartition("/")[2] in ("Makefile", "Dockerfile", "Rakefile"):
        return "code"
    if _JSON.match(start):
        return "json"
    lines = [line for line in start.splitlines() if line[:1].strip()]
    stamped = sum(bool(_STAMPED.search(line[:60])) for line in lines)
    repeats = len(lines) > 3 * len(set(shapes(start)))
    return "log" if known or repeats or 2 * stamped > len(lines) else "prose"


def role_of(name: str, kind: Kind) -> Role:
    lower = name.lower()
    if _BY_SUFFIX.get(suffix_of(name), "prose") == "prose" and _LICENCE.search(name):
        return Role.LICENCE
    if _GENERATED.search(lower):
        return Role.GENERATED
    if kind == "prose":
        return Role.CHANGELOG if _CHANGES.search(lower) else Role.DOCS
    if kind == "code" and (_TEST.search(lower) or re.search(r"[a-z]Tests?\.\w+$", name)):
        return Role.TEST
    return Role.MAIN
