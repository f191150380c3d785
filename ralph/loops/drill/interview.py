"""`--interactive`: what the person is shown, and what their lines mean."""

import difflib
import re
from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

from ralph.loops.drill.cases import Case
from ralph.loops.drill.replies import Answer
from ralph.loops.drill.terminal import read_line, show
from ralph.loops.drill.tree import MOST_CHILDREN, Category, Citation, Node, Tree, Vote, gist
from ralph.protocol import Context, Ending, Halt, Status
from ralph.system.text import encodable, one_line
from ralph.workspace.repro.experiments import Trial

_LONGEST = 2000
_CATEGORIES: tuple[Category, ...] = get_args(Category)
_MEANINGS = (
    "a limit of physics, money or time",
    "a preference that someone chose",
    "settled, and not to be reopened",
    "a law, a contract or a standard",
    "true by definition",
    "measured or observed",
    "a specific mistake that someone can fix",
)
_HELP = {
    "TEXT": "your answer: the cause of the current claim",
    "NUMBER": "take that proposed answer",
    "/bedrock [KIND] [WHY]": "declare the current claim a root cause; the skeptics will try to refute that",
    "/branch TEXT": "a second cause of the claim one level up",
    "/overrule": "keep a bedrock that the skeptics did not uphold",
    "/undo": "undo the last step",
    "/quit": "leave; `ralph resume` continues from here",
}
_COMMANDS = ("bedrock", "branch", "overrule", "undo", "quit", "leave", "exit", "help")


class Choice(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the person decided. It holds the answer itself, since a resume may bring other proposals."""

    action: Literal["own", "take", "overrule", "undo"]
    answer: Answer | None = None
    evidence: tuple[Citation, ...] = ()
    trial: Trial | None = None


class _BadInput(Exception):
    """A line that cannot be used. The person is told why, and asked again."""


class Interview:
    def __init__(self, ctx: Context, tree: Tree, cursor: Node, can_undo: bool) -> None:
        self._ctx, self._tree, self._cursor, self._can_undo = ctx, tree, cursor, can_undo
        self._key = repr(tree.chain_and_siblings(cursor))

    def answer(self, turn: int, question: str, offers: Sequence[Choice]) -> Choice:
        def act() -> Choice:
            self._show_chain()
            show(question, style="bold")
            return self._listen("your answer", "Also: /bedrock /branch /undo /quit /help", offers, challenged=False)

        return self._ctx.effect(f"person-{turn}", Choice, act, self._key)

    def challenge(self, turn: int, vote: Vote, unheard: int, offers: Sequence[Choice]) -> Choice:
        """After a bedrock that the skeptics did not uphold. Here, `undo` withdraws that bedrock."""

        def act() -> Choice:
            silent = f" ({unheard} did not reply)" if unheard else ""
            show()
            show(f"“{one_line(self._cursor.claim, 300)}”")
            show(f"As bedrock, this survived only {vote.upheld} of {vote.skeptics} skeptics{silent}.", style="bold")
            hint = "/overrule keeps the bedrock; /undo withdraws it."
            return self._listen("a deeper cause", hint, offers, challenged=True)

        return self._ctx.effect(f"person-{turn}-challenged", Choice, act, self._key)

    def _show_chain(self) -> None:
        show()
        for depth, node in enumerate(self._tree.chain(self._cursor)):
            style: Literal["plain", "dim"] = "plain" if node is self._cursor else "dim"
            show(f"{one_line(node.claim, 300)} [{node.basis}]", "└ " if depth else "", style)
        show()

    def _show_offers(self, offers: Sequence[Choice]) -> None:
        for number, (offer, answer) in enumerate(((o, o.answer) for o in offers if o.answer), 1):
            text = {
                "descend": answer.claim,
                "branch": f"(a parallel cause) {answer.claim}",
                "bedrock": f"(this is bedrock: {answer.category}) {answer.reason or ''}",
                "retract": f"(the current claim is wrong) {answer.reason or ''}",
                "stop": f"(end the drill) {answer.missing or answer.reason or ''}",
            }[answer.kind]
            basis = Case(answer, offer.evidence, offer.trial).basis
            show(f"{one_line(text or '', 600)} [{basis}]", f"  {number}. ")
            for cited in offer.evidence:
                show(f"{cited.place}: “{cited.in_context}”", " " * 5, "dim")
            if offer.trial:
                show(offer.trial.message, " " * 5, "dim")

    def _listen(self, wanted: str, hint: str, offers: Sequence[Choice], *, challenged: bool) -> Choice:
        self._show_offers(offers)
        show(f"Type {wanted}{', or a number' if offers else ''}. {hint}", style="dim")
        while True:
            try:
                if choice := self._understand(self._read("> "), offers, challenged):
                    return choice
            except _BadInput as problem:
                show(str(problem))

    def _read(self, prompt: str) -> str:
        with self._ctx.off_the_clock():
            line = read_line(prompt, self._ctx.check)
        if line is None:
            raise Halt(Ending(Status.STOPPED, "the input ended before the interview did"))
        line = one_line(encodable(line))
        if line.lower() in ("/quit", "/leave", "/exit", "/q"):
            raise Halt(Ending(Status.STOPPED, "you left the interview"))
        return line

    def _understand(self, line: str, offers: Sequence[Choice], challenged: bool) -> Choice | None:
        if number := re.fullmatch(r"(\d{1,2})[.)]?", line):
            if not 1 <= int(number[1]) <= len(offers):
                raise _BadInput(f"There is no proposed answer {number[1]}. Pick one of those shown, or use words.")
            return offers[int(number[1]) - 1]
        command, rest = _command(line)
        if command == "help":
            for usage, meaning in _HELP.items():
                show(meaning, f"  {usage:<23}")
        elif command == "undo":
            if not (challenged or self._can_undo):
                raise _BadInput("There is no step to undo.")
            return Choice("undo")
        elif command in ("overrule", "bedrock") and challenged:
            return Choice("overrule")
        elif command == "overrule":
            raise _BadInput("There is nothing to overrule. Declare /bedrock first.")
        elif command == "bedrock":
            return self._bedrock(rest)
        elif command == "branch":
            return self._claim("branch", rest)
        elif command:
            raise _BadInput(f"/{command} takes no text.")
        elif line:
            return self._claim("descend", line)
        return None

    def _claim(self, kind: Literal["descend", "branch"], text: str) -> Choice:
        if kind == "branch" and self._cursor.parent is None:
            raise _BadInput("The starting claim has no parallel causes. Answer the question first.")
        if kind == "branch" and not self._tree.can_branch(self._cursor):
            raise _BadInput(f"The claim above has {MOST_CHILDREN} causes already, which is the limit.")
        if kind == "branch" and not text:
            text = self._read("The other cause: ")
        if not gist(text):
            raise _BadInput("Give the cause in words.")
        if len(text) > _LONGEST:
            raise _BadInput(f"That is longer than {_LONGEST:,} characters. Say it in a sentence or two.")
        if gist(text) in self._tree.taken(self._cursor):
            raise _BadInput("The tree says that already. Give a cause that it does not have yet.")
        return Choice("own", Answer(kind, text))

    def _bedrock(self, text: str) -> Choice:
        category, reason = _category(text)
        if category is None:
            for number, (name, meaning) in enumerate(zip(_CATEGORIES, _MEANINGS, strict=True), 1):
                show(f"{name}: {meaning}", f"  {number}. ")
        while category is None:
            line = self._read("Which kind of bedrock (Enter to go back)? ")
            if line in ("", "/undo"):
                raise _BadInput("No bedrock was declared.")
            category, more = _category(dict(zip("1234567", _CATEGORIES, strict=True)).get(line, line))
            reason = text or more
        if category == "defect" and not self._cursor.has_proof:
            raise _BadInput(
                "A defect needs a claim that is cited or tested. Take such an answer, or pick another kind."
            )
        return Choice("own", Answer("bedrock", category=category, reason=reason[:_LONGEST] or None))


def _command(line: str) -> tuple[str, str]:
    """A line such as "/tmp was full" is an answer, and a misspelt command is neither."""
    found = re.fullmatch(r"/([a-z]*):?(?: (.*))?", "/help" if line in ("?", "/?") else line, re.I)
    if not found:
        return "", line
    word, rest = found[1].lower(), found[2] or ""
    if word in _COMMANDS:
        return word, rest
    if near := difflib.get_close_matches(word, _COMMANDS, 1, 0.7):
        raise _BadInput(f"There is no command /{word}. Did you mean /{near[0]}?")
    if not rest:
        raise _BadInput(f"There is no command /{word}. See /help.")
    return "", line


def _category(text: str) -> tuple[Category | None, str]:
    """The category that the text starts with, and the rest of it."""
    for name in _CATEGORIES:
        if found := re.match(name.replace("-", "[-_ ]") + r"\b[ :,.-]*", text, re.I):
            return name, text[found.end() :]
    return None, text
