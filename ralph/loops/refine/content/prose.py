"""The key content of Markdown, HTML, reStructuredText and plain text."""

import html
import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ralph.loops.refine.content.items import Item, KeyContent, Kind
from ralph.loops.refine.content.variables import is_variable, variables, without_variables
from ralph.loops.refine.writing.new_facts import facts
from ralph.system.front_matter import front_matter

# The inline parser is quadratic in the length of a paragraph, so it gets a long one in pieces.
_PIECE = re.compile(r".{1,5000}(?:\Z|\n)|.{1,5000}\s|.{1,5000}", re.S)
_MARKUP = re.compile(r"[\[`<*_\\&]")
_LINK = re.compile(r"https?://|www\.|\S+@")
_FIGURE = re.compile(r"(?!www\.)(?=.*\d)(?:[^/@]*|[\d/]*)")
_NO_CODE = ("", "text", "txt", "plaintext", "json", "xml", "yaml", "markdown", "md", "jinja", "jinja2")
_SPAN = re.compile(r"(?<!`)(`{1,3}+)(?:[^`\n]|\n(?!\n)){1,500}+\1")

_UNSEEN = re.compile(r"<(style|script)\b(?:(?!</?\1\b).)*+</\1\s*>", re.I | re.S)
_ELEMENT = re.compile(r"<(h[1-6]|pre|code)\b[^<>]*+>((?:(?!</?\1\b).)*+)</\1\s*>", re.I | re.S)
_TAG = re.compile(r"</?[A-Za-z!][^<>]*+>")
_TARGET = re.compile(r"""\s(href|src)\s{0,8}=\s{0,8}(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.I)
_HTML_KINDS: dict[str, Kind] = {"pre": "code block", "code": "name", "href": "link", "src": "image"}

_UNDERLINED = re.compile(r"^(?:([=~^\"'*+#-])\1{3,}+\n[ \t]*+)?(\w.{0,200})\n(([=~^\"'*+#-])\4{3,}+)[ \t]*$", re.M)
_PLAIN_HEADING = re.compile(r"^(?:={1,6} (\S.*)|\\(?:sub)*section\*?\{(.*)\}|([A-Z][A-Z ]{2,60}[A-Z]):?)$", re.M)
_DIRECTIVE = re.compile(r"^[ \t]*+\.\. (?:\|[^|\n]*+\| )?(?:image|figure):: *(\S+)", re.M)
_LITERAL = re.compile(
    r"^([ \t]*+)(?:\.\. (?:code|code-block|sourcecode)::.*|((?!\.\. ).*)::)\n(?:[ \t]++:.*\n)*+\n"
    r"((?:\1[ \t].*\n?|\n)++)",
    re.M,
)
_RST_LINK = re.compile(r"`([^`<]{0,300}+)<([^`<>\s]{1,2000})>`__?")
_RST_NAME = re.compile(r"(?<![`\w])`([^`\n]{1,300})`__?")


def of_markdown(text: str, *, template: bool) -> KeyContent:
    """In a `template`, variables count inside code too. So they do in any text that has one in its prose."""
    reader = _Reader()
    reader.markdown(text)
    return reader.content(template=template)


def of_plain_text(text: str, *, template: bool, rst: bool) -> KeyContent:
    """The forms of reStructuredText and the like are read as the Markdown that means the same."""
    text = _LITERAL.sub(lambda found: f"{found[2] or ''}\n\n~~~~~~code\n{found[3]}\n~~~~~~\n\n", text)
    text = _UNDERLINED.sub(r"# \2", text)
    text = _PLAIN_HEADING.sub(r"# \1\2\3", text)
    text = _DIRECTIVE.sub(r"\n![](<\1>)\n", text)
    text = _RST_NAME.sub(r"\1", _RST_LINK.sub(r"[\1](<\2>)", text))
    text = re.sub(r"^[ \t]++(?=:target:)", "", text, flags=re.M)
    reader = _Reader(indented_code=not rst)
    reader.markdown(text)
    return reader.content(template=template)


def of_html(text: str) -> KeyContent:
    reader = _Reader()
    reader.html(text)
    return KeyContent([*variables(_ELEMENT.sub(_without_code, _UNSEEN.sub("", text))), *reader.items])


def links(text: str) -> Iterator[Item]:
    found = facts(text) if any(sign in text for sign in ("://", "www.", "@")) else ()
    return (Item("link", fact) for fact in found if _LINK.match(fact))


class _Reader:
    def __init__(self, *, indented_code: bool = True) -> None:
        self.items: list[Item] = []
        self._mentions: list[Item] = []
        self._prose: list[str] = []
        self._code: list[Token] = []
        self._references: dict[str, Any] = {}
        self._parser = MarkdownIt().disable([] if indented_code else ["code"])
        self._parser.normalizeLink = lambda url: url  # type: ignore[method-assign]  # as typed, like a bare link

    def markdown(self, text: str) -> None:
        if matter := front_matter(text):
            self._prose.append(matter[0])
            self._facts(matter[0])
            text = text[matter.end() :]
        with self._parser.reset_rules():
            tokens = self._parser.disable("inline").parse(text, self._references)
        self._prose += [reference["href"] for reference in self._references.get("references", {}).values()]
        for index, token in enumerate(tokens):
            if token.type in ("fence", "code_block"):
                self._code.append(token)
                self.items.append(Item("code block", token.content.strip("\n")))
                self._mentions += _facts_of(token.content)
            elif token.type == "html_block":
                self._prose.append(_UNSEEN.sub("", token.content))
                self.html(token.content)
            elif token.type == "inline":
                self._prose.append(token.content)
                place, words = len(self.items), "".join(map(self._inline, _PIECE.findall(token.content)))
                if tokens[index - 1].type == "heading_open":
                    self.items.insert(place, Item("heading", words.strip()))

    def html(self, text: str) -> None:
        text = _UNSEEN.sub("", text)
        for found in _ELEMENT.finditer(text):
            kind, words = _HTML_KINDS.get(found[1].lower(), "heading"), html.unescape(_TAG.sub("", found[2]))
            self.items.append(Item(kind, words.strip("\n") if kind == "code block" else " ".join(words.split())))
        for tag in _TAG.findall(text):
            for attribute, *target in _TARGET.findall(tag):
                self.items.append(Item(_HTML_KINDS[attribute.lower()], html.unescape("".join(target))))
        self._facts(html.unescape(_TAG.sub(" ", _ELEMENT.sub(_without_code, text))))

    def content(self, *, template: bool) -> KeyContent:
        prose = "\n\n".join(self._prose)
        found = list(variables(_SPAN.sub("` `", prose)))
        if found or template:
            filled = [block.content for block in self._code if block.info.strip().lower() in _NO_CODE]
            found = list(variables("\n\n".join([prose, *filled])))
        found += [Item("variable", block.content.strip()) for block in self._code if is_variable(block.content)]
        anywhere = variables("\n\n".join([prose, *(block.content for block in self._code)]))
        return KeyContent([*found, *self.items], [*self._mentions, *anywhere])

    def _inline(self, text: str) -> str:
        """Returns its words without markup."""
        if not _MARKUP.search(text):
            self._facts(text)
            return text
        words, prose = [], []
        for token in self._parser.parseInline(text, self._references)[0].children or ():
            if token.type == "link_open":
                self.items.append(Item("link", str(token.attrs["href"]).removeprefix("mailto:")))
            elif token.type == "image":
                self.items.append(Item("image", str(token.attrs["src"])))
            elif token.type == "html_inline":
                self.html(token.content)
            elif token.type == "code_inline":
                self.items.append(Item("name", token.content))
                self._mentions += _facts_of(token.content)
            prose.append(token.content if token.type == "text" else "\n")
            words.append(
                token.content if token.type in ("text", "code_inline") else " " if "break" in token.type else ""
            )
        self._facts("".join(prose))
        return "".join(words)

    def _facts(self, text: str) -> None:
        self.items += _facts_of(text)


def _facts_of(text: str) -> list[Item]:
    figures = (Item("figure", fact) for fact in facts(without_variables(text)) if _FIGURE.fullmatch(fact))
    return [*links(text), *figures]


def _without_code(element: re.Match[str]) -> str:
    return " " if element[1].lower() in _HTML_KINDS else element[0]
