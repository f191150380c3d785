"""Wrapping by the columns that text takes on a terminal. rich is imported on use: a piped run needs none."""


def hanging(text: str, width: int, lead: str, hang: str) -> str:
    """A paragraph after `lead`, broken between words, with `hang` before each further line."""
    from rich.console import Console
    from rich.text import Text

    if Text(lead + text).cell_len <= width:
        return lead + text
    return lead + f"\n{hang}".join(line.plain.rstrip() for line in Text(text).wrap(Console(), width - len(hang)))
