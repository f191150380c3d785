"""The user's regular expressions, which run under a time limit."""

from typing import Any

REGEX_SECONDS = 1.0


def compile_pattern(pattern: str) -> Any:
    import regex

    return regex.compile(pattern, regex.MULTILINE)
