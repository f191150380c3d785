"""The block of settings at the top of a Markdown file."""

import re

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*$", re.S | re.M)


def front_matter(text: str) -> re.Match[str] | None:
    """Group 1 is its fence, and group 2 its content."""
    return _FRONT_MATTER.match(text)
