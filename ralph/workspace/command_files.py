"""The files that shell commands name, also through the scripts, make targets and npm scripts that they run."""

import contextlib
import glob
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.text import read_text
from ralph.workspace.makefiles import Makefile

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*) | (?P<operator>&&|\|\||[|;\n()]|\d?>&\d|&?\d?>>?|<+|&)
    | (?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s|&;()<>])+""",
    re.X | re.S,
)
_QUOTES = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)""", re.S)
_CAPTURE = re.compile(r"[$<]\(([^()]*)\)|`([^`]*)`")
_SHELL = re.compile(r"(ba|da|z|k)?sh")
_INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|node|nodejs|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|julia|java|bats"
)
_READS_ONLY = re.compile(r"[ef]?grep|rg|test|\[\[?|echo|printf|sed|awk|cat|which|pytest|mypy|ruff|pylint|flake8|eslint")
_PASSES_ON = re.compile(r"\s*(tee|tail|head|cat)\b[^|;&\n]*(?:[;&\n]|$)")
_WRAPPER = re.compile(
    r"if|then|else|elif|do|while|until|!|\{|env|exec|command|time|timeout|nice|nohup|sudo|xargs|stdbuf|xvfb-run|valgrind"
    r"|uv|uvx|poetry|pipenv|pdm|hatch|pixi|conda|coverage|bundle|npx|go|cross-env|run"
)
_TAKES_VALUE = {"-W", "-X", "-o", "-O", "-r", "--require", "--import", "--loader", "-cp", "-euo", "-eo"}
_MOST_SCRIPTS = 200


def script_text(path: Path) -> str:
    """Empty for what is missing, large or not text."""
    with contextlib.suppress(UsageError):
        return read_text(path) if os.path.isfile(path) else ""
    return ""


def is_shell_script(path: Path) -> bool:
    if path.suffix in (".sh", ".bash", ".zsh", ".bats"):
        return True
    first = script_text(path).partition("\n")[0]
    return bool(re.search(r"\b(ba|da|z|k)?sh\b", first)) if first.startswith("#!") else not path.suffix


def npm_scripts(text: str) -> dict[str, str]:
    with contextlib.suppress(ValueError, AttributeError):
        return {name: str(command) for name, command in json.loads(text).get("scripts", {}).items()}
    return {}


class Named:
    """It errs towards too many: a name is sought in every folder that the commands enter."""

    def __init__(self, top: Path, cwd: Path, commands: Iterable[str]) -> None:
        self.runs: dict[Path, bool] = {}
        """The scripts and programs, each with whether only its output is used and not its exit code."""
        self.arguments: set[Path] = set()
        self.compared: set[Path] = set()
        """The arguments that hold what is expected, as those of `diff` do."""
        self.words: set[str] = set()
        self.inline: list[str] = []
        """Code that follows `-c` or `-e`."""
        self.make: dict[Path, set[str]] = defaultdict(set)
        self.npm: dict[Path, set[str]] = defaultdict(set)
        self.folders = {cwd: None}
        self._top, self._cwd = top, cwd
        self._variables = {"HOME": os.path.expanduser("~")}
        self._read: set[tuple[str, bool]] = set()
        self._piped: list[Path] = []
        for command in commands:
            self._shell(command)

    def find(self, word: str) -> list[Path]:
        """The files that a word may stand for."""
        word = os.path.expanduser(word.partition("::")[0].replace("\0", ""))
        folders = list(self.folders)
        if "$" in word:  # such as "$(dirname "$0")/check.sh"
            word, folders = word.rpartition("$")[2].partition("/")[2], [*folders, self._top]
        names = {word}
        if "*" in word and not word.startswith("/"):
            names |= {name for folder in folders for name in glob.glob(word, root_dir=folder)}  # noqa: PTH207
        return [Path(os.path.realpath(at / name)) for at in folders for name in names if os.path.isfile(at / name)]

    def _shell(self, text: str, *, observed: bool = False) -> None:
        if (text, observed) in self._read or len(self._read) > _MOST_SCRIPTS * 50:
            return
        self._read.add((text, observed))
        captured: list[str] = []
        while inner := _CAPTURE.findall(text):
            captured += map("".join, inner)
            text = _CAPTURE.sub("$_", text)
        for words, is_observed in _simple_commands(text):
            self._command(words, observed or is_observed)
        for command in captured:
            self._shell(command, observed=True)

    def _command(self, given: Sequence[str], observed: bool) -> None:
        words = [re.sub(r"\$\{?(\w+)\}?", lambda name: self._variables.get(name[1], name[0]), word) for word in given]
        self.words.update(word.rpartition("/")[2] for word in words)
        self.arguments.update(path for word in words for path in self.find(word.rpartition("=")[2]))
        is_program, is_wrapped = True, False
        for index, word in enumerate(words):
            name, rest = word.rpartition("/")[2], words[index + 1 :]
            if assignment := re.fullmatch(r"(\w+)=(.*)", word, re.S):
                self._variables[assignment[1]] = assignment[2][:1000]
                self._enter(assignment[2].split(":") if assignment[1].endswith("PATH") else ())
            elif is_program and name in ("cd", "pushd"):
                return self._enter(rest)
            elif name in ("make", "gmake"):
                return self._make(rest)
            elif name in ("npm", "pnpm", "yarn") or (name == "bun" and rest[:1] == ["run"]):
                self._npm(rest)
                is_wrapped = True
            elif name in ("diff", "cmp", "comm", "sha256sum", "md5sum") or (name == "grep" and _has_option(rest, "f")):
                return self.compared.update(path for one in rest for path in self.find(one))
            elif _SHELL.fullmatch(name) or (is_program and word in (".", "source")):
                return self._interpret(rest, observed, is_shell=True)
            elif _INTERPRETER.fullmatch(name) or (is_program and re.fullmatch(r"\$\{?\w+\}?", word)):
                return self._interpret(rest, observed)
            elif is_wrapped and word == "-m":
                return self._interpret(words[index:], observed)
            elif is_program and _WRAPPER.fullmatch(name):
                is_wrapped = True
            elif _READS_ONLY.fullmatch(name):
                self._piped = [path for one in rest for path in self.find(one)] if name == "cat" else []
                break
            elif is_program and (found := self._programs(word, is_wrapped)):
                return self._run(found, observed)
            else:
                is_program = is_wrapped
        return None

    def _programs(self, word: str, is_wrapped: bool) -> list[Path]:
        if "/" in word or is_wrapped:
            return self.find(word)
        folders = [*(folder for folder in self.folders if folder != self._cwd), *map(Path, os.get_exec_path())]
        found = (Path(os.path.realpath(folder / word)) for folder in folders if os.path.isfile(folder / word))
        return [path for path in found if path.is_relative_to(self._top)]

    def _interpret(self, words: Sequence[str], observed: bool, *, is_shell: bool = False) -> None:
        for index, (before, word) in enumerate(pairwise(["", *words])):
            if is_shell and re.fullmatch(r"-[a-z]*c", before):
                return self._shell(word, observed=observed)
            if not is_shell and re.fullmatch(r"-[A-Za-z]?c|-e|-p|--eval", before):
                return self.inline.append(word)
            if not is_shell and (re.fullmatch(r"-[A-Za-z]?m", before) or re.fullmatch(r"-m[\w.]+", word)):
                module = word.removeprefix("-m")
                self.words.add(module)
                stems = [f"{start}{module.replace('.', '/')}" for start in ("", "src/")]
                found = [path for stem in stems for end in (".py", "/__main__.py") for path in self.find(stem + end)]
                if not found and module in ("coverage", "pdb", "cProfile", "trace", "runpy"):
                    return self._interpret(words[index + 1 :], observed)
                return self._run(found, observed)
            if not word.startswith("-") and before not in _TAKES_VALUE and (found := self.find(word)):
                return self._run(found, observed)
        return self._run(self._piped if set(words) <= {"-"} else (), observed)

    def _run(self, paths: Iterable[Path], observed: bool) -> None:
        for path in paths:
            if len(self.runs) < _MOST_SCRIPTS and (text := script_text(path)):
                self.runs[path] = self.runs.get(path, True) and observed
                self.folders[path.parent] = None
                if is_shell_script(path):
                    self._shell(text, observed=observed)
                elif (text, observed) not in self._read:
                    self._read.add((text, observed))
                    for name in re.findall(r"[\w./-]+\.(?:sh|bash)\b", text):
                        self._run(self.find(name), observed=True)

    def _enter(self, words: Iterable[str]) -> None:
        for word in words:
            name = os.path.expanduser(word.rpartition("$")[2].partition("/")[2] if "$" in word else word)
            found = (Path(os.path.realpath(at / name)) for at in list(self.folders) if os.path.exists(f"{at / name}/"))
            self.folders.update(dict.fromkeys(path for path in found if path.is_relative_to(self._top)))

    def _make(self, words: Sequence[str]) -> None:
        folders, files = _values(words, "-C", "--directory"), _values(words, "-f", "--file", "--makefile")
        self._enter(folders)
        values = {*files, *folders}
        targets = {word for word in words if word not in values and not re.match(r"-|\d+$|\w+=", word)} or {""}
        for path in (path for name in files or MAKEFILES for path in self.find(name)):
            included = re.findall(r"^-?include\s+(.*)", script_text(path), re.M)
            for file in (path, *(file for name in " ".join(included).split() for file in self.find(name))):
                self.make[file] |= targets
                makefile = Makefile(script_text(file), targets)
                targets = targets | makefile.targets
                for command in makefile.commands:
                    self._shell(command)

    def _npm(self, words: Sequence[str]) -> None:
        self._enter(_values(words, "--prefix", "-w", "--workspace", "-C", "--dir", "--cwd"))
        names = {"test" if word in ("t", "tst") else word for word in words}
        names |= {f"{hook}{name}" for name in names for hook in ("pre", "post")}
        for path in {*self.find("package.json"), *self.find(str(self._top / "package.json"))}:
            self.npm[path] |= names
            self.folders[path.parent] = None
            for name, command in npm_scripts(script_text(path)).items():
                if name in names:
                    self._shell(command)


def _simple_commands(text: str) -> Iterator[tuple[list[str], bool]]:
    """Each one's words, and whether a later command may look at its output."""
    words: list[str] = []
    is_saved = is_target = False
    text = text.replace("\\\n", " ").rstrip() + "\n"
    for token in _TOKEN.finditer(text):
        operator = token["operator"] or ""
        if operator.endswith(">"):
            is_target = True
        elif operator and "<" not in operator and ">" not in operator:
            is_piped = operator == "|" and not _PASSES_ON.match(text, token.end())
            yield words, is_piped or (is_saved and token.end() < len(text))
            words, is_saved = [], False
        elif is_target:
            is_saved, is_target = is_saved or token[0] != "/dev/null", False
        elif not (operator or token["comment"]):
            words.append(_QUOTES.sub(lambda quoted: "".join(quoted.groups("")), token[0]))


def _values(words: Sequence[str], *options: str) -> list[str]:
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [value for option, value in pairwise(parts) if option in options]


def _has_option(words: Sequence[str], letter: str) -> bool:
    return any(re.fullmatch(f"-[A-Za-z]*{letter}", word) for word in words)
