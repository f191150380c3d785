"""In-process writers and judges, which make a refine cost milliseconds."""

import json
import re
import threading

import ralph
from ralph import RefineOptions, Reply

DRAFT = "# Note\n\nThe service moves to a new host next week.\nNothing changes for its users.\n"
WORDS = "- keywords: [alpha, beta, gamma]\n"
VALUE = "The loss is\nloss: 10\n"


def metric(command="cat note.md", **more):
    fields = {"command": command, "name": "loss", "direction": "lower", **more}
    return "metric:\n" + "".join(f"  {key}: >-\n    {value}\n" for key, value in fields.items())


class Fake:
    """Answers with `script(request)`: a `Reply`, a string, or anything that JSON can hold."""

    def __init__(self, name, script):
        self.name, self.script, self.requests = name, script, []
        self._mutex = threading.Lock()

    def call(self, request):
        with self._mutex:
            self.requests.append(request)
        reply = self.script(request)
        return reply if isinstance(reply, Reply) else Reply(reply if isinstance(reply, str) else json.dumps(reply))

    def prompts(self, **match):
        return [r.prompt for r in self.requests if all(getattr(r, key) == value for key, value in match.items())]


def writer(*replies):
    """One reply for each round. A function is called with the request."""

    def script(request):
        reply = replies[request.round - 1]
        return reply(request) if callable(reply) else reply

    made = Fake("writer", script)
    made.rounds = len(replies)
    return made


def judge(rule=lambda question, text, request: question.split()[-1].rstrip("?") in text):
    """By default a question such as "Does it say alpha?" passes when its last word is in the text."""

    def script(request):
        question = re.search(r"## The criterion\n(.*)", request.prompt)[1]
        answer = rule(question, text_in(request.prompt), request)
        return {"passed": answer, "reason": "because"} if isinstance(answer, bool) else answer

    return Fake("judge", script)


def text_in(prompt):
    return re.search(r"<text-(\w+)>\n(.*)</text-\1>", prompt, re.S)[2]


def edit(old, new, description="Edited"):
    return {"description": description, "edits": [{"old": old, "new": new}]}


def add(words):
    return edit("# Note\n", f"# Note\n{words}\n", f"Added {words}")


def whole(text, description="Wrote it anew"):
    return {"description": description, "text": text}


def refine(box, criteria, agent, draft=DRAFT, name="note.md", **options):
    """`draft=None` leaves the file as it is."""
    if draft is not None:
        box.write(name, draft if isinstance(draft, bytes) else draft.encode())
    options.setdefault("max_rounds", max(getattr(agent, "rounds", 1), 1))
    return ralph.refine(name, box.write("criteria.yaml", criteria), RefineOptions(agent=agent, **options))


def read(box, name="note.md"):
    return (box.cwd / name).read_bytes().decode()


def summary(outcome):
    from ralph.views.summary import summary_text

    return summary_text(outcome)


def scores(box):
    return [event.get("score") for event in box.events()]
