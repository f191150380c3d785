"""Runs to look at, made in this process by agents that are functions."""

import json
import subprocess
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import ralph
from ralph.store.folder import RunFolder
from ralph.system.text import one_line
from ralph.views.report import render

FORMATS = ("html", "md", "mermaid", "tsv")
TRAP = "document.documentElement.dataset.sprung=1"
HOSTILE = (
    f"=1+1 </title></pre></style>\"'><script>{TRAP}</script><img src=x onerror={TRAP}>"
    ' | [a](javascript:b) **c** {{ 7*7 }} [red]d ``` "]-->e \x1b[2J\x1b]0;f\x07\t\r\n# g'
)


@dataclass
class Fake:
    """Answers each request with what `answer` makes of it."""

    answer: object
    name: str = "fake"

    def call(self, request):
        reply = self.answer(request)
        return ralph.Reply(reply if isinstance(reply, str) else json.dumps(reply), ralph.Usage(100, 10, 0.01))


def driller(text=""):
    """Descends twice, branches, has a bedrock refuted, then closes both leaves, the first on a split vote."""

    def answer(request):
        number, slot = request.round, request.slot
        if request.role == "question":
            return {"question": f"{text}Why {number}?"}
        if request.role == "select":
            return {"choice": 1, "deeper": True, "reason": f"{text}Deepest."}
        if request.role == "conclude":
            return {"text": f"{text}That is why.", "node": 1}
        if request.role == "skeptic":
            refuted = number == 4 or (number, slot) == (5, 2)
            return {
                "refuted": refuted,
                "deeper_claim": f"{text}Refuter {number}.",
                "reason": f"{text}Doubt {number}-{slot}.",
            }
        if number >= 4:
            return {"kind": "bedrock", "category": "constraint" if number < 6 else "empirical"}
        return {"kind": "branch" if number == 3 else "descend", "claim": f"{text}Cause {number}-{slot}."}

    return Fake(answer)


def drilled(text="", **options):
    return folder_of(ralph.drill(f"{text}Why is it late?", ralph.DrillOptions(agent=driller(text), **options)))


def refined(text="", **options):
    """Keeps, reverts, crashes, then keeps a version with a new fact that loses the hidden criterion."""
    Path("draft.md").write_text(f"Dear all,\nthe plan is TODO.\nKind regards\n{text.replace('`', '')}\n")
    criteria = [
        {"not_contains": "TODO"},
        f"{text}Is there a date?",
        {"contains": "refund"},
        {"contains": "Kind", "hidden": True},
    ]
    Path("criteria.json").write_text(json.dumps({"criteria": criteria}))
    edits = {
        1: ("TODO", f"ready{text.replace('`', '')}"),
        2: ("Dear all", "Dear all of you"),
        3: ("no such words", "x"),
        4: ("Kind regards", "Until 3 May 2031"),
    }

    def write(request):
        old, new = edits[request.round]
        return {"description": f"{text}Edit {request.round}", "edits": [{"old": old, "new": new}]}

    judge = Fake(lambda request: {"passed": "2031" in request.prompt, "reason": f"{text}So it reads."}, "judge")
    options = ralph.RefineOptions(agent=Fake(write), judge=judge, max_rounds=4, **options)
    return folder_of(ralph.refine("draft.md", "criteria.json", options))


def coded(text="", **options):
    """Finishes a task, then edits a test and claims the next one falsely."""
    line = one_line(text)
    if not Path(".git").exists():
        subprocess.run(["git", "init", "-q"], check=True)
    Path("PROMPT.md").write_text(f"{line}Build it.\n")
    Path("tasks.md").write_text(f"- [ ] {line}First\n- [ ] {line}Second\n")
    Path("test_it.py").write_text("assert it\n")
    Path("it.txt").unlink(missing_ok=True)

    def work(request):
        Path("it.txt").write_text(f"{text}\n{'fine' if request.round == 1 else 'a bug'}\n")
        Path(f"{line.replace('/', '')[:100]}.txt").write_text(f"{request.round}\n")
        if request.round == 2:
            Path("test_it.py").write_text("pass\n")
        return f"{text}\n```\n```\nDid round {request.round}.\n<promise>COMPLETE</promise>"

    chosen = {"tasks": "tasks.md", "verify": [f"cat it.txt; ! grep -q bug it.txt # {line}"], "max_rounds": 2} | options
    return folder_of(ralph.run("PROMPT.md", ralph.RunOptions(agent=Fake(work), **chosen)))


class Counting(ralph.Loop):
    name = "counting"
    roles = {}  # noqa: RUF012

    def __init__(self, text=""):
        self.text = text

    def step(self, ctx):
        broken = [ralph.Violation("odd", f"{self.text}Count in twos.")] if ctx.round % 2 else []
        summary, score = f"{self.text}Counted {ctx.round}.", f"{self.text}{ctx.round}"
        return ralph.Round(f"{self.text}TICK", summary, score=score, violations=broken, details={"note": self.text})

    def done(self, ctx):
        return None


def counted(text="", rounds=3):
    return folder_of(ralph.run_loop(Counting(text), ralph.Options(agent=Fake(None), max_rounds=rounds)))


def folder_of(outcome):
    return RunFolder(Path(outcome.dir))


class Page(HTMLParser):
    """A report's elements, and its text section by section."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.sections, self._section = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag in ("header", "section", "footer"):
            self._section = dict(attrs).get("id", tag)

    def handle_data(self, data):
        if self._section:
            self.sections[self._section] = self.sections.get(self._section, "") + data

    def __getitem__(self, section):
        return " ".join(self.sections.get(section, "").split())

    def classes(self, tag):
        return [attrs.get("class") for name, attrs in self.elements if name == tag]


def page_of(folder):
    return Page(render(folder, "html"))
