"""The key content of a file, found by the reader that its name calls for."""

import functools
import re
from pathlib import PurePath

from ralph.loops.refine.content import prose
from ralph.loops.refine.content.items import KeyContent
from ralph.loops.refine.content.variables import variables

_MARKDOWN = (".md", ".markdown", ".mdx", ".qmd", ".rmd")
_MARKUP = (".html", ".htm", ".xhtml", ".xml")
_DATA = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".properties", ".po")
_PLAIN = (".txt", ".text", ".rst", ".tex", ".org", ".adoc", ".prompt", ".tpl", ".tmpl", ".j2", ".jinja", ".jinja2")
_DOCUMENT = re.compile(r"readme|changelog|changes|history|news|contributing|\.rst$", re.I)
_TEMPLATE = re.compile(r"prompt|template", re.I)


@functools.lru_cache(maxsize=8)
def key_content(text: str, name: str) -> KeyContent:
    """The time is linear in the size of the text."""
    suffix = PurePath(name).suffix.lower()
    if suffix in _MARKDOWN:
        return prose.of_markdown(text, template=bool(_TEMPLATE.search(name)))
    if suffix in _MARKUP:
        return prose.of_html(text)
    if suffix not in _PLAIN and (found := _of_source(text, name, suffix)):
        return found
    return prose.of_plain_text(text, template=not _DOCUMENT.search(name), rst=suffix == ".rst")


def is_prose(name: str) -> bool:
    return PurePath(name).suffix.lower() in (*_MARKDOWN, *_MARKUP, *_PLAIN)


def _of_source(text: str, name: str, suffix: str) -> KeyContent | None:
    from pygments.lexers import find_lexer_class_for_filename

    from ralph.loops.refine.content import source

    if suffix == ".ipynb":
        return KeyContent(source.of_data(text))
    if suffix in _DATA:
        return KeyContent([*variables(text), *source.of_data(text), *prose.links(text)])
    if not suffix and text.startswith("#!"):
        name = "script.py" if re.match(r"#!.*python", text) else "script.sh"
    if name.lower().endswith((".py", ".pyi")) and (items := source.of_python(text)) is not None:
        return KeyContent([*items, *prose.links(text)], variables(text))
    lexer = find_lexer_class_for_filename(name)
    if lexer is None or lexer.__module__.endswith((".templates", ".markup")):
        return None
    return KeyContent([*source.of_code(text, lexer()), *prose.links(text)], variables(text))
