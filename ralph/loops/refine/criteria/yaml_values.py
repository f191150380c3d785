"""A criteria file's text, with what every part of its reader needs: places, warnings, and values as typed."""

import difflib
import re
from collections.abc import Iterable

import yaml

from ralph.errors import UsageError
from ralph.system.text import did_you_mean, one_line
from ralph.system.yaml_nodes import fields, line

Fields = dict[str, tuple[yaml.Node, yaml.Node]]

_TRUTH = {"true": True, "yes": True, "on": True, "y": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "n": False, "0": False}


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.lines = re.split("[\n\x85\u2028\u2029]", text)  # as YAML counts them
        self.warnings: list[str] = []

    def where(self, node: yaml.Node) -> str:
        return f"{self.name}, line {line(node)}"

    def error(self, node: yaml.Node, message: str) -> UsageError:
        return UsageError(f"{self.where(node)}: {message}")

    def warn(self, node: yaml.Node, message: str) -> None:
        self.warnings.append(f"{self.where(node)}: {message}")

    def fields(self, node: yaml.MappingNode) -> Fields:
        """By key, whatever its letter case and whether it has - or _ or a space."""
        found: Fields = {}
        for typed, (key, value) in fields(node, self.name).items():
            if found.setdefault(spelling(typed), (key, value))[0] is not key:
                raise self.error(key, f"`{one_line(typed, 60)}` is given twice. Keep one of them.")
        return found

    def warn_unused(self, key: yaml.Node, known: Iterable[str]) -> None:
        """A setting that ralph has no use for is named in a warning, unless it looks like a slip of the finger."""
        self.refuse_typo(key, known)
        self.warn(key, f"`{one_line(key.value, 60)}` means nothing to ralph, and is not used.")

    def refuse_typo(self, key: yaml.Node, known: Iterable[str]) -> None:
        typed = spelling(key.value)[:60]
        near = difflib.get_close_matches(typed, list(known), n=1, cutoff=0.8)
        near = near or [word for word in known if sorted(word) == sorted(typed)]
        if near:
            raise self.error(key, f"`{one_line(key.value, 60)}` is not a setting. {did_you_mean(near[0], near)}")

    def text(self, node: yaml.Node, what: str) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(node, f"{what} must be one text. Put it in single quotes if it starts with [ or {{.")
        if not node.tag.startswith("tag:yaml.org") or self._rest(node.start_mark).startswith("!"):
            raise self.error(node, f"YAML reads the ! in {what} as a tag. Put the text in single quotes.")
        if node.value == "":
            raise self.error(node, f"{what} is empty. Give it a value, in quotes if that starts with #.")
        return str(node.value)

    def prose(self, node: yaml.Node, what: str) -> str:
        """Like `text`, but `ticket #482` is not cut short by being taken for a comment."""
        text, rest = self.text(node, what), self._rest(node.end_mark)
        if getattr(node, "style", None) or not re.match(r"\s+#", rest) or text.endswith(("?", "？")):
            return text
        if re.match(r"\s+#[^\s#]", rest):
            whole = text + re.split(r"\s+#\s", rest)[0].rstrip()
            if not whole.endswith("?"):
                self.warn(node, f"read as `{one_line(whole, 80)}`. If # starts a comment there, put a space after it.")
            return whole
        if rest.rstrip().endswith("?"):
            self.warn(node, f"cut at the #, to `{one_line(text, 80)}`. Put it in quotes to keep the rest.")
        return text

    def texts(self, node: yaml.Node, what: str) -> list[str]:
        if not isinstance(node, yaml.SequenceNode):
            return [self.prose(node, what)]
        if not node.value:
            raise self.error(node, f"{what} is an empty list. Fill it, or leave it out.")
        return [self.prose(item, f"each of {what}") for item in node.value]

    def flag(self, node: yaml.Node, what: str) -> bool:
        typed = self.text(node, what)
        if typed.lower() not in _TRUTH:
            raise self.error(node, f"{what} must be true or false, not {one_line(typed, 40)!r}.")
        return _TRUTH[typed.lower()]

    def whole(self, node: yaml.Node, what: str, least: int, most: int) -> int:
        typed = self.text(node, what).removesuffix(".0")
        if re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}(?:[,_ ][0-9]{3}){1,2}", typed):
            number = int(re.sub("[,_ ]", "", typed))
            if least <= number <= most:
                return number
        raise self.error(node, f"{what} must be a whole number from {least} to {most:,}, not {one_line(typed, 40)!r}.")

    def _rest(self, mark: yaml.Mark) -> str:
        """The line from that mark on. A value that is missing at the end of the file lies past its last line."""
        return self.lines[mark.line][mark.column :] if mark.line < len(self.lines) else ""


def spelling(key: str) -> str:
    return re.sub(r"[- ]", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.strip())).lower()
