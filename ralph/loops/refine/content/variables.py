"""Template variables, told apart from the braces of JSON, CSS and LaTeX."""

import re
from collections.abc import Iterator

from ralph.loops.refine.content.items import Item

_NAME = r"[^\W\d][\w-]{0,80}+(?:\.\w{1,80}+|\[[\w'\"]{1,80}+\]){0,8}+"
# A width alone is left out, since `{margin:0}` has that form too.
_SPEC = r"[^{}\n]?[<>=^][^{}\s;]{0,12}|[+#\d.]{0,8}[,_b-gnosxX]|[+,\d]{0,8}\.\d{1,2}[f%]|%\w[^{}\n]{0,30}"
_FORMAT = rf"(?:![rsa])?(?::(?:{_SPEC}))?"
_FILTERS = r"(?:[|(~+*]|if |or )[^{}\n]{0,200}+"
_GROUP = r"\{(?:[^{}\n]{0,200}+(?:\{[^{}\n]{0,200}+\})?){1,8}+\}"
_LATEX = (
    rf"\\(?:[A-Za-z]{{2,30}}+|[pPN])\*?(?:\[[^\]\n]{{0,80}}+\])?(?:{_GROUP})+|(?:\^|(?<![^\W\d]{{2}})(?<!\}})_){_GROUP}"
    r"|\$\$(?!\{)[^$]{1,1000}+\$\$|\$(?![{\s\d])[^$\n]{1,200}+(?<!\s)\$(?!\{)"
)
_VARIABLE = re.compile(
    rf"{_LATEX}|(?P<variable>"
    rf"\$?\{{\{{\{{?[-~]?\s{{0,8}}[.$]?(?!else\b|end\b){_NAME}\s{{0,8}}(?:{_FILTERS})?[-~]?\}}\}}\}}?"
    rf"|\$\{{{_NAME}(?::[^{{}}\n]{{0,200}}+)?\}}"
    rf"|%\({_NAME}\)[-+#\d.]{{0,8}}[sdrfgi]"
    rf"|(?<!\{{)\{{(?:{_NAME}|(?P<place>\d{{1,2}})){_FORMAT}\}}(?!`\w))"
)


def variables(text: str, owner: str = "") -> Iterator[Item]:
    """Such as `{x}`, `{{ x }}`, `${x}`, `%(x)s`, `{0}` and `{x:>5}`."""
    if "{" not in text and "%(" not in text:
        return
    found = [match for match in _VARIABLE.finditer(text) if match["variable"]]
    # Places count from 0, or in `{1} of {2}` from 1. A lone `{3}` is a regular expression's count.
    numbered = any(match["place"] in ("0", "1") for match in found)
    for match in found:
        if numbered or not match["place"]:
            yield Item("variable", match[0], owner=owner)


def without_variables(text: str) -> str:
    return _VARIABLE.sub(lambda match: "x" if match["variable"] else match[0], text) if "{" in text else text


def is_variable(text: str) -> bool:
    match = _VARIABLE.fullmatch(text.strip())
    return bool(match and match["variable"])
