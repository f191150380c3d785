"""What a makefile does for some targets, as far as reading it can tell."""

import re
from collections.abc import Collection
from dataclasses import dataclass

_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)*([\w.-]+)\s*[:+?!]*=\s*(.*)")
_RULE = re.compile(r"([^:=#\s][^:=#]*)::?(?!=)([^;#]*)(?:;(.*))?")
_VARIABLE = re.compile(r"\$[({]([\w.-]+)[)}]")
_COMPILES = re.compile(r"\$[({](CC|CXX|AR|LD|FC)[)}]|(?<![\w./-])(g?cc|[cg]\+\+|clang\S*|ar|rustc|javac|go build)\s")
_BUILD_SETTING = re.compile(r"C|CC|CXX|\w*(C|CXX|CPP|LD)FLAGS|\w*LIBS")


@dataclass
class _Statement:
    lines: list[str]
    targets: list[str]
    needs: list[str]
    variable: str = ""


class Makefile:
    def __init__(self, text: str, targets: Collection[str]) -> None:
        """An empty name among the `targets` stands for the default one."""
        self._statements = _statements(text)
        self._values = {
            found[1]: found[2] for one in self._statements if one.variable if (found := _ASSIGNMENT.match(one.lines[0]))
        }
        rules = [one for one in self._statements if one.targets]
        ordinary = [name for rule in rules for name in rule.targets if not name.startswith(".") and "%" not in name]
        default = self._values.get(".DEFAULT_GOAL") or next(iter(ordinary), "")
        self.targets = {name or default for name in targets}
        """With those that they need, but not those that compile the program."""
        self._rules: list[_Statement] = []
        while more := [rule for rule in rules if rule not in self._rules and self._is_reached(rule)]:
            self._rules += more
            self.targets |= {name for rule in more for name in self._expanded(" ".join(rule.needs)).split()}
            for rest in re.findall(r"(?:\$[({]MAKE[)}]|\bmake)\s([^;&|\n]*)", "\n".join(self.commands)):
                self.targets.update(rest.split())

    @property
    def commands(self) -> list[str]:
        """The shell commands of those targets."""
        lines = (line for rule in self._rules for line in rule.lines[1:])
        return [self._expanded(line).strip().lstrip("@+-").replace("$$", "$") for line in lines]

    @property
    def deciding_lines(self) -> list[str]:
        """All but the rules of other targets, and the variables that only those use."""
        kept = [one for one in self._statements if one in self._rules or _is_directive(one)]
        while True:
            text = "\n".join(line for one in kept for line in one.lines)
            used = {name for name in _VARIABLE.findall(text) if not _BUILD_SETTING.fullmatch(name)}
            if not (more := [one for one in self._statements if one.variable in used and one not in kept]):
                return [line for one in self._statements if one in kept for line in one.lines]
            kept += more

    def _is_reached(self, rule: _Statement) -> bool:
        patterns = [re.escape(name).replace("%", ".+") for name in self._expanded(" ".join(rule.targets)).split()]
        is_named = any(re.fullmatch(pattern, name) for pattern in patterns for name in self.targets)
        recipe = rule.lines[1:]
        only_compiles = recipe and all(
            _COMPILES.search(line) and not re.search(r"[&;|]|^\s*@?-", line) for line in recipe
        )
        return is_named and not only_compiles

    def _expanded(self, text: str) -> str:
        for _ in range(3):
            text = _VARIABLE.sub(lambda name: self._values.get(name[1], name[0]), text)[:100_000]
        return re.sub(r"\$[({]MAKE[)}]", "make", text)


def _is_directive(statement: _Statement) -> bool:
    """It bears on every target, as `SHELL`, `.IGNORE`, `export` and `include` do."""
    if statement.variable:
        is_exported = statement.lines[0].startswith("export")
        return is_exported or statement.variable.startswith((".", "SHELL", "MAKEFLAGS", "PATH", "PYTEST"))
    return not statement.targets or bool(re.fullmatch(r"\.(?!PHONY)[A-Z_]{3,}", statement.targets[0]))


def _statements(text: str) -> list[_Statement]:
    found: list[_Statement] = []
    rule = None
    for line in text.replace("\\\n", " ").split("\n"):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if line.startswith("\t") and rule:
            rule.lines.append(line)
        elif assignment := _ASSIGNMENT.match(line.strip()):
            found.append(_Statement([line.strip()], [], [], assignment[1]))
        elif head := _RULE.match(line):
            rule = _Statement([line, *filter(None, [head[3]])], head[1].split(), head[2].split())
            found.append(rule)
        else:
            found.append(_Statement([line], [], []))
    return found
