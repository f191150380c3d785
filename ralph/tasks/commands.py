"""Whether the text after `verify:` is a command or a sentence. In doubt it is a sentence, and is not run.

Nearly any sentence is valid shell, and the program may not be written yet, so this goes by the words alone.
"""

import re
from itertools import dropwhile, pairwise

from ralph.tasks.command_words import OUTCOMES, PROGRAMS, SENTENCE_WORDS, SUBCOMMANDS, SUBJECTS

_SPAN = re.compile(r"(\*\*|__)?(`++)(.+?)(?<!`)\2(?!`)(?(1)\1)\.?", re.S)
_COMPOUNDS = (("; do ", "; done"), ("; then ", "; fi"), ("case ", "; esac"))
_HERE_DOCUMENT = re.compile(r"""<<-? ?['"]?\w+['"]?""")
_LITERAL = re.compile(
    r"""
      \\.
    | (?: (?<![^\W\d_]) | (?<=-\w) ) '[^']*+'       # after a letter, it is an apostrophe
    | "(?:[^"\\]|\\.)*+"
    | [$<>]\( (?:[^()]|\([^()]*+\))*+ \)
    | `[^`]*+`
    | (?<!\S)\#(?!\S)[^\n]*                         # a comment, unlike #12
    """,
    re.S | re.X,
)
_COMPARISON = re.compile(r"(?:test|\[\[?) (?:.* )?(?:-(?:eq|ne|[gl][te]|[zn])|!?==?) ")
_SEPARATOR = re.compile(r"[|;\n]|(?<![<>])&(?!>)")
_BEFORE_PROGRAM = re.compile(r"[!{}]|\w+=.*")
_NOTATION = re.compile(r"""['"()]| - [a-z]+ [a-z]|[-=]>|[<>]=|[<>] *\d+(?:\.\d+)?(?:%|[a-zA-Z]{0,3})(?!\S)""")
"""What people write and the shell would misread: an apostrophe, a remark, an arrow, `time < 5s`."""
_PROGRAM = re.compile(r"[a-z_][\w.+-]*|\S*[/$]\S*", re.A)
_SCRIPT = re.compile(r"^\.$|^(?:\.\.?|~|scripts?|tools)/|\bbin/|\.sh$")
_DOCUMENT = re.compile(r"://|(?:/|\.(?:md|rst|txt|html?|css|json|ya?ml|toml|ini|xml|csv|log|pdf|png|lock))$", re.I)
_OPTION = re.compile(r"--?\w[\w-]*|!?==?")
_OPTION_AND_WORDS = re.compile(r" --?\w[\w-]*+ ([a-z]++) ([a-z]++)(?!\S)")
_SHELL_WORD = re.compile(r"^--?\w|[/$=<>*]|\.[a-zA-Z]|^\.+$")
_PUNCTUATED = re.compile(r"(?<!^-[dFts])(?<=[^\W_])[,.:!?]$|[$][,.]$|[，。、；：！？…]")
_MOST_PLAIN_WORDS = 3


def command_in(text: str) -> str | None:
    return code_span(text) or (text if _is_command(text) else None)


def code_span(text: str) -> str | None:
    """Its content, if the text is just one. That is a command, whatever it holds."""
    span = _SPAN.fullmatch(text)
    return span[3].strip() if span and span[2] not in span[3] else None


def _is_command(text: str) -> bool:
    script = "; ".join(line.strip() for line in text.split("\n")).replace("do;", "do").replace("then;", "then")
    if any(start in script and end in script for start, end in _COMPOUNDS):
        return True
    if "\n" in text:
        text = _HERE_DOCUMENT.split(text)[0]
    masked = _LITERAL.sub(lambda literal: " " if literal[0].startswith(("#", "\\\n")) else "$", text)
    has_span = any(found[0] not in "'#" and "`" in found.replace("\\`", "") for found in _LITERAL.findall(text))
    # The shell would run a code span. Only a comparison, as in test `cat n` -eq 3, surely means that.
    if "`" in masked or (has_span and not _COMPARISON.match(masked)) or masked.strip() == "$":
        return False
    parts = [part.strip() for part in _SEPARATOR.split(masked) if part.strip()]
    if any(part.startswith("(") for part in parts):
        parts = [part.lstrip("( ").replace(")", " ") for part in parts]
    in_script = len(parts) > 1 and any(operator in masked for operator in ("&&", "|", "\n"))
    return any(map(_words_of, parts)) and all(_is_simple_command(part, in_script=in_script) for part in parts)


def _words_of(text: str) -> list[str]:
    """The program and its arguments."""
    return list(dropwhile(_BEFORE_PROGRAM.fullmatch, text.split()))


def _is_simple_command(text: str, *, in_script: bool) -> bool:
    """`text` has a `$` in place of each quoted string."""
    program, *arguments = _words_of(text) or [""]
    if not program or text.startswith("}"):
        return True
    if program in ("[", "[["):
        return "]" in arguments[1:] or "]]" in arguments[1:]
    if _NOTATION.search(text) or _DOCUMENT.search(program) or _PUNCTUATED.search(program):
        return False
    if program in ("echo", "printf") and (in_script or ">" in text):
        return True
    if arguments and arguments[-1] in OUTCOMES and arguments[-2:-1] not in (["-f"], ["-k"]):
        return False
    if not program.endswith("grep") and any(_is_verb(*words) for words in _OPTION_AND_WORDS.findall(text)):
        return False
    operands = _operands(program, arguments)
    if any(word.lower() in SENTENCE_WORDS or _PUNCTUATED.search(word) for word in operands):
        return False
    plain = [word for word in operands if not (_SHELL_WORD.search(word) or word in SUBCOMMANDS or word in PROGRAMS)]
    if not all(word.isascii() for word in plain):
        return False
    is_known = program.rstrip("0123456789.") in PROGRAMS or _SCRIPT.search(program)
    if not is_known and not _may_be_program(program, arguments):
        return False
    if is_known or in_script:
        return sum(word.isalpha() for word in plain) <= _MOST_PLAIN_WORDS
    return len(plain) <= any(map(_OPTION.fullmatch, arguments)) + any(map(_SHELL_WORD.search, arguments))


def _may_be_program(word: str, arguments: list[str]) -> bool:
    if not _PROGRAM.fullmatch(word) or word in SENTENCE_WORDS:
        return False
    starts_sentences = word in SUBJECTS or (word.isalpha() and word.endswith(("ing", "ed")))
    return not starts_sentences or any(map(_OPTION.fullmatch, arguments[:1]))


def _operands(program: str, arguments: list[str]) -> list[str]:
    """The arguments but for those that may be any word: an option's value, and grep's pattern."""
    if program.endswith("grep"):
        return [word for word in arguments if not word.startswith("-")][1:]
    return [word for before, word in pairwise([program, *arguments]) if not _OPTION.fullmatch(before)]


def _is_verb(value: str, after: str) -> bool:
    """Whether what looks like an option's value goes on as a sentence: git reset --hard discards edits."""
    return value in SENTENCE_WORDS or (value.endswith("s") and SUBCOMMANDS.isdisjoint((value, after)))
