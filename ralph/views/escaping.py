"""Text from users and models, made inert for Markdown, Mermaid and spreadsheets.

Secrets are redacted first, since escaping can change their spelling.
"""

import re
import unicodedata
from collections.abc import Sequence

from ralph.system.redaction import redact
from ralph.system.text import newlines, one_line, printable
from ralph.views.text import filled_columns

_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&$#@{]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word an underscore is plain
    r"|^[+=-]"
    r"|:(?=//)|(?<=www)\.",  # bare links
    re.I,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# Mermaid's lexer acts on `direction TB` anywhere in a line, and reads labels as Markdown.
_MERMAID = re.compile(r"[^\w ,.?'()/-]|_|^\W|^\d|(?<=direction) |(?<=www)\.", re.I)


def markdown_text(text: str, width: int | None = None) -> str:
    """One line that reads as itself in a paragraph, heading, list item or table cell."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", one_line(redact(text), width)))


def markdown_block(text: str, language: str = "") -> str:
    """A fenced block that nothing inside can close."""
    body = printable(newlines(text)).rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Without the columns that are empty."""
    head, *body = (f"| {' | '.join(map(markdown_text, row))} |" for row in filled_columns(header, rows))
    return "\n".join([head, "|" + "---|" * (head.count(" | ") + 1), *body])


def mermaid_label(*lines: str) -> str:
    """A quoted label with these lines."""
    coded = (_MERMAID.sub(lambda found: f"#{ord(found[0])};", one_line(redact(line), 200)) for line in lines)
    return '"' + ("<br>".join(filter(None, coded)) or " ") + '"'


def sheet_cell(value: str | float | None) -> str:
    """Numbers stay numbers. Text that a spreadsheet would compute gets a leading apostrophe."""
    if not isinstance(value, str):
        return "" if value is None else f"{value:.12g}"
    line = one_line(redact(value))
    visible = "".join(char for char in unicodedata.normalize("NFKC", line) if unicodedata.category(char) != "Cf")
    return f"'{line}" if visible.lstrip().startswith(("=", "+", "-", "@")) else line
